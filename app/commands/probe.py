"""`collapsescope probe`."""

import argparse
import shlex

from collapsescope.app.api.probing import probe, reasons
from collapsescope.app.errors import InputError, counted, printable

from .arguments import keywords
from .console import ProgressLines, emit, stoppable


def run(args: argparse.Namespace) -> int:
    with stoppable("Stopped. The answers so far are saved: run the same command to carry on."):
        found = probe(args.inputs, progress=ProgressLines(), **keywords(args))
    written = (
        f"Wrote {counted(found.answers, 'answer')} from {counted(len(found.steps), 'version')}"
    )
    if found.missing:
        raise InputError(
            f"{written}, but {found.missing:,} more are missing ({reasons(found.failures)}). Run "
            "the same command to ask for those alone."
        )
    emit(printable(f"{written}. Next: collapsescope audit {shlex.quote(str(found.out))}"))
    return 0
