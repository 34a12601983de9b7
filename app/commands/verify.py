"""`collapsescope verify`."""

import argparse

from collapsescope.app.api.verifying import verify

from .arguments import keywords
from .console import emit


def run(args: argparse.Namespace) -> int:
    found = verify(args.bundle, **keywords(args))
    emit(str(found))
    return int(not found.ok)
