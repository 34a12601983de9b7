"""The `collapsescope` command. Results go to standard output; notes and errors do not."""

import argparse
import io
import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from collapsescope.app import arguments, files
from collapsescope.app.analysis import output, overview, pipeline, summary
from collapsescope.app.analysis.case import Case, Particulars, rejudger
from collapsescope.app.analysis.cautions import all_notes
from collapsescope.app.analysis.embedder import Embedder
from collapsescope.app.analysis.lock import track
from collapsescope.app.errors import InputError, printable, quote
from collapsescope.app.readers.read import read
from collapsescope.app.readers.source import Source
from collapsescope.core.collapse import Verdict

if TYPE_CHECKING:
    from collapsescope.app.reports.document import Document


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
        return {
            "serve": _serve,
            "audit": _audit,
            "verify": _verify,
            "agent": _agent,
            "watch": _watch,
            "approve": _approve,
        }[args.command](args)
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
    options, (settings, lock) = arguments.read_options(args), arguments.settings(args)
    _check_outputs(args, [*args.files, args.trials, args.thresholds])
    sources = [Source.from_path(path) for path in args.files]
    trials = Source.from_path(args.trials) if args.trials else None
    progress = _Progress()
    dataset = read(sources, options, trials, progress)
    embedder = Embedder(progress, use_cache=not args.no_cache)
    audit = pipeline.judge_runs(
        pipeline.measure_runs(dataset, settings.measuring, embedder), settings
    )

    if args.report or args.bundle:
        about = _particulars(args)
        lock = lock and track(lock, audit, about.date, rejudger(audit, embedder))
        _write_reports(args, Case(tuple(sources), trials, options, audit, about, lock))
    if args.json:
        _emit(output.dumps(output.to_json(audit)))
    else:
        for note in all_notes(audit):
            print(f"note: {printable(note)}", file=sys.stderr)
        _emit(summary.to_text(audit))
    return int(bool(args.fail_on) and overview.worst(audit) >= Verdict[args.fail_on.upper()])


def _check_outputs(args: argparse.Namespace, inputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, [*args.report, vars(args).get("bundle")]):
        if path.resolve() in taken or not path.name:
            raise InputError(
                f"{quote(path, 200)} is an input, or another output. Choose another name."
            )
        taken.add(path.resolve())


def _particulars(args: argparse.Namespace) -> Particulars:
    """SOURCE_DATE_EPOCH is the usual way to ask a tool for the same bytes on another day."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    today = datetime.fromtimestamp(int(epoch[:11]), UTC) if epoch.isdecimal() else datetime.now()
    given = {name: getattr(args, name) for name in ("system", "owner", "rationale", "examples")}
    return Particulars(date=args.date or today.date().isoformat(), **given)


def _write_reports(args: argparse.Namespace, case: Case) -> None:
    from collapsescope.app.reports import bundle, evidence, report
    from collapsescope.app.reports.confidential import without_texts

    case = without_texts(case) if args.confidential else case
    if args.report:
        _write_document(args.report, report.compose(case, evidence.gather(case)))
    if args.bundle:
        with files.whole(args.bundle) as file:
            bundle.write(case, file)


def _verify(args: argparse.Namespace) -> int:
    from collapsescope.app.reports import bundle, verify

    found = verify.verify(bundle.open_archive(Source.from_path(args.bundle)))
    if found.differences:
        lines = ["NOT VERIFIED", *(f"- {each}" for each in found.differences)]
    else:
        lines = ["Verified.", f"Digest: {found.digest}", *found.notes, verify.LIMITS]
    _emit("\n".join(map(printable, lines)))
    return int(bool(found.differences))


def _agent(args: argparse.Namespace) -> int:
    from collapsescope.app.analysis.agents import output as agent_output
    from collapsescope.app.analysis.agents import pipeline as agents

    policy, progress = arguments.policy(args), _Progress()
    _check_outputs(args, [*args.files, Path(args.policy)])
    sources = [Source.from_path(path) for path in args.files]
    runs = agents.read_runs(sources)
    for run in runs:
        for check in run.pending(policy.policy):
            agents.measure(run, check, policy.policy, progress, use_cache=not args.no_cache)
    results = [agents.judge(run, policy.policy, args.context_window) for run in runs]

    if args.report:
        from collapsescope.app.reports.agents import compose

        _write_document(args.report, compose(sources, results, policy, _particulars(args)))
    found = agent_output.to_json(results, policy)
    if args.json:
        _emit(output.dumps(found))
    else:
        for note in dict.fromkeys(note for each in found["transcripts"] for note in each["notes"]):
            print(f"note: {printable(note)}", file=sys.stderr)
        _emit(agent_output.to_text(results))
    return int(args.fail_on_trigger and any(each.triggered for each in results))


def _watch(args: argparse.Namespace) -> int:
    from collapsescope.app.watch.command import watch

    return watch(args, _Progress(), _emit)


def _approve(args: argparse.Namespace) -> int:
    from collapsescope.app.watch.command import approve

    _emit(approve(args.by))
    return 0


def _write_document(paths: list[Path], document: "Document") -> None:
    from collapsescope.app.reports.render import render

    for path in paths:
        with files.whole(path) as file:
            file.write(render(document, path.suffix))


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
