"""`collapsescope audit`."""

import argparse

from collapsescope.app.api.auditing import audit
from collapsescope.app.gate import exit_status

from .arguments import earlier_options, recipe_options
from .console import ProgressLines, emit, tell
from .outcomes import check_names, report_options, tell_saved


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
        for note in [*found.notes, *found._judged.dataset.hints]:
            tell(f"note: {note}")
        emit(found.to_text())
    return exit_status(found._judged, args.fail_on)
