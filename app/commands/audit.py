"""`collapsescope audit`."""

import argparse

from collapsescope.app.api.auditing import audit
from collapsescope.app.gate import exit_status
from collapsescope.app.reports import overview

from .arguments import keywords
from .console import ProgressLines, emit, tell
from .outcomes import check_names, tell_notes, tell_saved


def run(args: argparse.Namespace) -> int:
    check_names(args.report, args.bundle, [*args.inputs, *args.trials, args.thresholds, args.since])
    found = audit(args.inputs, progress=ProgressLines(), **keywords(args))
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
        emit(overview.to_text(found._judged, verbose=args.verbose))
        tell_notes(found._judged.dataset, found.notes, verbose=args.verbose)
    return exit_status(found._judged, args.fail_on)
