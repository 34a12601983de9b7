"""`collapsescope compare`."""

import argparse

from collapsescope.app.api.comparing import ComparisonResult, compare
from collapsescope.app.api.fleets import FleetComparison
from collapsescope.app.findings.cautions import all_notes
from collapsescope.app.gate import exit_status

from .arguments import recipe_options
from .console import ProgressLines, emit, tell
from .outcomes import check_names, tell_notes


def run(args: argparse.Namespace) -> int:
    check_names(args.report, None, [*args.files, args.thresholds])
    found = compare(
        args.files,
        group=args.group,
        date=args.date,
        trials=args.trials,
        thresholds=args.thresholds,
        confidential=args.confidential,
        no_cache=args.no_cache,
        progress=ProgressLines(),
        **recipe_options(args),
    )
    for path in args.report:
        found.save_report(path)
    if args.json:
        emit(found.to_json())
    elif isinstance(found, FleetComparison):
        emit(found.to_text())
        for note in found.notes:
            tell(f"note: {note}")
    else:
        emit(found.to_text())
        notes = found.notes if isinstance(found, ComparisonResult) else all_notes(found._judged)
        tell_notes(found._judged.dataset, notes, verbose=args.verbose)
    if isinstance(found, FleetComparison):
        return found.exit_status(args.fail_on)
    return exit_status(found._judged, args.fail_on)
