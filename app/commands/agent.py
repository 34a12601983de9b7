"""`collapsescope agent`."""

import argparse
from pathlib import Path

from collapsescope.app.api.agents import check_agent

from .arguments import keywords
from .console import ProgressLines, emit, tell
from .outcomes import check_names, tell_saved, trigger_status


def run(args: argparse.Namespace) -> int:
    check_names(args.report, None, [*args.inputs, Path(args.policy)])
    checks = check_agent(args.inputs, progress=ProgressLines(), **keywords(args))
    tell_saved(checks._saved)
    for path in args.report:
        checks.save_report(path)
    if args.json:
        emit(checks.to_json())
    else:
        emit(str(checks))
        for note in checks.notes:
            tell(f"note: {note}")
    return trigger_status(checks._audit) if args.fail_on_trigger else 0
