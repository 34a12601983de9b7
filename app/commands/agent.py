"""`collapsescope agent`."""

import argparse
from pathlib import Path

from collapsescope.app import tables
from collapsescope.app.api.agents import check_agent

from .console import ProgressLines, emit, tell
from .outcomes import check_names, report_options, tell_saved, trigger_status


def run(args: argparse.Namespace) -> int:
    check_names(args.report, None, [*args.files, Path(args.policy)])
    checks = check_agent(
        args.files,
        policy=args.policy,
        context_window=args.context_window,
        coherence=args.coherence,
        by=args.by,
        no_cache=args.no_cache,
        progress=ProgressLines(),
        **report_options(args),
    )
    tell_saved(checks._saved)
    for path in args.report:
        checks.save_report(path)
    if args.json:
        emit(tables.dumps(checks.to_dict()))
    else:
        emit(str(checks))
        for note in checks.notes:
            tell(f"note: {note}")
    if not args.fail_on_trigger:
        return 0
    return trigger_status(checks.unchecked, checks.gaps, triggered=checks.triggered)
