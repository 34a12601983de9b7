"""`collapsescope audit`."""

import argparse

from collapsescope.app.api.auditing import audit
from collapsescope.app.findings.cautions import all_notes
from collapsescope.app.gate import exit_status
from collapsescope.app.reports import overview

from .arguments import earlier_options, recipe_options
from .console import ProgressLines, emit, tell
from .outcomes import check_names, report_options, tell_notes, tell_saved


def run(args: argparse.Namespace) -> int:
    check_names(args.report, args.bundle, [*args.files, *args.trials, args.thresholds, args.since])
    found = audit(
        args.files,
        trials=args.trials,
        thresholds=args.thresholds,
        confidential=args.confidential,
        period=args.period,
        no_cache=args.no_cache,
        progress=ProgressLines(),
        **earlier_options(args),
        **report_options(args),
        **recipe_options(args),
    )
    tell_saved(found._saved)
    for path in args.report:
        found.save_report(path)
    if args.bundle:
        from collapsescope.app.store.signing import own_fingerprint

        found.save_bundle(args.bundle)
        if key := own_fingerprint():
            tell(f"note: The bundle is signed with the key {key}.")
    if args.json:
        emit(found.to_json())
    else:
        judged = found._judged
        emit(overview.to_text(judged, verbose=args.verbose))
        tell_notes(judged.dataset, all_notes(judged), verbose=args.verbose)
    return exit_status(found._judged, args.fail_on)
