"""`collapsescope trials`."""

import argparse

from collapsescope.app.api.trials import run_trials

from .arguments import keywords
from .console import ProgressLines, emit, stoppable, tell


def run(args: argparse.Namespace) -> int:
    with stoppable("Stopped. Finished trials are saved: run the same command to carry on."):
        found = run_trials(
            args.inputs, args.template, tell=tell, progress=ProgressLines(), **keywords(args)
        )
    emit(found.audit.to_json() if args.json else found.to_text())
    return 0
