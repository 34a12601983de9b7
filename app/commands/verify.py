"""`collapsescope verify`."""

import argparse

from collapsescope.app.api.verifying import verify

from .console import emit


def run(args: argparse.Namespace) -> int:
    found = verify(
        args.bundle, signed_by=args.signed_by, digest=args.digest, original=args.original
    )
    emit(str(found))
    return int(not found.ok)
