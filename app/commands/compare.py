"""`collapsescope compare`."""

import argparse

from collapsescope.app.api.comparing import ComparisonResult, compare
from collapsescope.app.api.fleets import FleetComparison
from collapsescope.app.findings.cautions import all_notes
from collapsescope.app.gate import exit_status

from .arguments import keywords
from .console import ProgressLines, emit, tell
from .outcomes import check_names, tell_notes


def run(args: argparse.Namespace) -> int:
    check_names(args.report, None, [*args.inputs, args.thresholds])
    found = compare(args.inputs, progress=ProgressLines(), **keywords(args))
    for path in args.report:
        found.save_report(path)
    emit(found.to_json() if args.json else found.to_text())
    if isinstance(found, FleetComparison):
        for note in [] if args.json else found.notes:
            tell(f"note: {note}")
        return found.exit_status(args.fail_on)
    if not args.json:
        notes = found.notes if isinstance(found, ComparisonResult) else all_notes(found._judged)
        tell_notes(found._judged.dataset, notes, verbose=args.verbose)
    return exit_status(found._judged, args.fail_on)
