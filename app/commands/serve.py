"""`collapsescope serve`."""

import argparse

from collapsescope.app.dashboard.server import serve


def run(args: argparse.Namespace) -> int:
    serve(args.file, args.host, args.port)
    return 0
