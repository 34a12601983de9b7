"""The `collapsescope` command. Results go to standard output; notes and errors do not."""

import argparse
import io
import os
import sys
import time

from collapsescope.app import arguments
from collapsescope.app.analysis import output, overview, pipeline, summary
from collapsescope.app.analysis.cautions import all_notes
from collapsescope.app.analysis.embedder import Embedder
from collapsescope.app.errors import InputError, printable
from collapsescope.app.readers.read import read
from collapsescope.app.readers.source import Source
from collapsescope.core.collapse import Verdict


def main(argv: list[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        args = arguments.parse(sys.argv[1:] if argv is None else argv)
        if args.version:
            from importlib.metadata import version

            print(f"collapsescope {version('collapsescope')}")
            return 0
        return {"serve": _serve, "audit": _audit}[args.command](args)
    except InputError as error:
        print(f"collapsescope: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _serve(args: argparse.Namespace) -> int:
    from collapsescope.app.dashboard.server import serve

    serve(args.file, args.host, args.port)
    return 0


def _audit(args: argparse.Namespace) -> int:
    options, settings = arguments.read_options(args), arguments.settings(args)
    sources = [Source.from_path(path) for path in args.files]
    trials = Source.from_path(args.trials) if args.trials else None
    progress = _Progress()
    dataset = read(sources, options, trials, progress)
    embedder = Embedder(progress, use_cache=not args.no_cache)
    audit = pipeline.judge_runs(
        pipeline.measure_runs(dataset, settings.measuring, embedder), settings
    )

    if args.json:
        _emit(output.dumps(output.to_json(audit)))
    else:
        for note in all_notes(audit):
            print(f"note: {printable(note)}", file=sys.stderr)
        _emit(summary.to_text(audit))
    return int(bool(args.fail_on) and overview.worst(audit) >= Verdict[args.fail_on.upper()])


def _emit(text: str) -> None:
    """A reader that stops early, as `head` does, must not change the exit status."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _Progress:
    """A line on standard error every two seconds, so short jobs print none."""

    def __init__(self) -> None:
        self._shown = time.monotonic()

    def __call__(self, fraction: float, doing: str) -> None:
        if time.monotonic() - self._shown > 2:
            self._shown = time.monotonic()
            print(f"{fraction:4.0%} {printable(doing)}", file=sys.stderr)
