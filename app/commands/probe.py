"""`collapsescope probe`."""

import argparse
import shlex

from collapsescope.app.api.probing import probe, reasons
from collapsescope.app.errors import InputError, counted, printable

from .console import ProgressLines, emit, tell

_OPTIONS = ("out", "prompts", "samples", "max_tokens", "seed", "endpoint", "jobs", "timeout")


def run(args: argparse.Namespace) -> int:
    given = {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
    try:
        found = probe(args.models, progress=ProgressLines(), **given)
    except KeyboardInterrupt:
        tell("Stopped. The answers so far are saved: run the same command to carry on.")
        raise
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
