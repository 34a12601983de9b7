"""Checking any number of logs: a few at a time, on every core, and none that was checked before.

Only each run's result is kept, never its turns.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

from collapsescope.app.errors import InputError, bare, counted, quote
from collapsescope.app.models.cache import DiskCache
from collapsescope.app.models.embedding import cores
from collapsescope.app.read.policy_file import NamedPolicy
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.read.transcripts.folders import PIECE_BYTES, Log, Piece, find_logs, pieces
from collapsescope.app.read.transcripts.read import EXAMPLE, unique_names
from collapsescope.app.versions import versions
from collapsescope.core.agent.transcript import Transcript
from collapsescope.core.agent.triggers import Readings

from . import pipeline
from .pipeline import AgentResult, AgentRun
from .result import AgentAudit, CheckedRuns, TranscriptAudit

CACHE_FORMAT = 1
BATCH_FILES = 50
# Starting the workers takes a few seconds, which less work than this would not win back.
PARALLEL_BYTES, PARALLEL_FILES = 3_000_000, 300
MAX_SKIPPED_NAMED = 20


@dataclass(frozen=True)
class _Task:
    """A piece of the log numbered `at`, or the `problem` with it, and then its numbered runs.

    The whole job's progress goes from `start` to `end` while it is checked.
    """

    at: int
    log: Log
    piece: Piece
    start: float
    end: float
    problem: str = ""
    runs: dict[int, TranscriptAudit] = field(default_factory=dict)


@dataclass(frozen=True)
class _Checker:
    """`scope` is all that a result depends on, beside the log. Without one, nothing is cached."""

    policy: NamedPolicy
    window: int | None
    scope: tuple[str, ...]

    def judged(self, file: str, transcript: Transcript) -> AgentResult:
        run, policy = AgentRun(file, Readings(transcript)), self.policy.policy
        pipeline.measure_all(run, policy, no_progress, use_cache=bool(self.scope))
        return pipeline.judge(run, policy, self.window)

    def check(self, batch: list[_Task], progress: Progress = no_progress) -> list[_Task]:
        cache = DiskCache(self.scope) if self.scope else None
        known = cache.get([_key(task.piece) for task in batch]) if cache else {}
        done, new = [], {}
        for task in batch:
            key = _key(task.piece)
            try:
                if key in known:
                    task = replace(task, runs=_unpacked(known[key]))
                elif not task.problem:
                    runs, complete = self._read_and_judged(task, progress)
                    task = replace(task, runs=runs)
                    if complete:
                        new[key] = _packed(runs)
            except InputError as error:
                task = replace(task, problem=str(error))
            done.append(task)
        if cache and new:
            cache.put(new)
        return done

    def _read_and_judged(
        self, task: _Task, progress: Progress
    ) -> tuple[dict[int, TranscriptAudit], bool]:
        """Also whether every model could be used. One that could not may work the next time."""
        transcripts, runs, complete = task.piece.read(), dict[int, TranscriptAudit](), True
        for number, transcript in transcripts.items():
            share = len(runs) / len(transcripts)
            progress(task.start + share * (task.end - task.start), "Checking runs")
            result = self.judged(task.log.name, transcript)
            runs[number] = TranscriptAudit.of(result, self.policy)
            complete &= not result.run.obstacles
        return runs, complete


def _key(piece: Piece) -> str:
    return f"{piece.source.sha256} {piece.first_line} {piece.source.name}"


def _packed(runs: dict[int, TranscriptAudit]) -> bytes:
    return zlib.compress(json.dumps([[at, asdict(run)] for at, run in runs.items()]).encode())


def _unpacked(value: bytes) -> dict[int, TranscriptAudit]:
    return {at: TranscriptAudit.from_dict(run) for at, run in json.loads(zlib.decompress(value))}


def _tasks(logs: Sequence[Log], sources: dict[int, Source]) -> Iterator[_Task]:
    """Notes each log's name and digest in `sources` as it goes."""
    for at, log in enumerate(logs):
        start = at / len(logs)
        try:
            source = log.open()
            source = replace(source, digest=source.sha256)
            sources[at] = source if isinstance(source.content, Path) else source.without_content()
            for piece, share in pieces(source):
                end = (at + share) / len(logs)
                yield _Task(at, log, piece, start, end)
                start = end
        except (InputError, OSError) as error:
            problem = f"{error.strerror}." if isinstance(error, OSError) else str(error)
            yield _Task(at, log, Piece(Source(log.name)), start, start, problem)


def _batches(tasks: Iterable[_Task]) -> Iterator[list[_Task]]:
    batch, size = [], 0
    for task in tasks:
        batch.append(task)
        size += task.piece.source.size
        if size >= PIECE_BYTES or len(batch) == BATCH_FILES:
            yield batch
            batch, size = [], 0
    yield batch


def _checked(
    logs: Sequence[Log], checker: _Checker, sources: dict[int, Source], progress: Progress
) -> Iterator[_Task]:
    batches = _batches(_tasks(logs, sources))
    size = sum(log.path.stat().st_size for log in logs if log.path.is_file())
    if cores() > 1 and (size > PARALLEL_BYTES or len(logs) > PARALLEL_FILES):
        # Unlike multiprocessing, it does not run the user's script again in each worker.
        from joblib import Parallel, delayed

        pool = Parallel(min(cores(), 8), return_as="generator", batch_size=1)
        done = pool(delayed(checker.check)(batch) for batch in batches)
    else:
        done = (checker.check(batch, progress) for batch in batches)
    for batch in done:
        for task in batch:
            progress(task.end, "Checking runs")
            yield task


def check_paths(
    paths: Sequence[Path],
    policy: NamedPolicy,
    window: int | None,
    progress: Progress = no_progress,
    *,
    use_cache: bool = True,
) -> CheckedRuns:
    """A file that the user named must be a transcript. One in a folder is named and skipped."""
    scope = (f"agent runs {CACHE_FORMAT}", versions()["build"], version("genai-prices"))
    given = repr((policy.policy, policy.notes, window))
    checker = _Checker(policy, window, (*scope, given) if use_cache else ())
    logs, sources = find_logs(paths), dict[int, Source]()
    runs, skipped, fruitful = list[TranscriptAudit](), [], set()
    worst: tuple[tuple[int, ...], int, Callable[[str], AgentResult]] | None = None
    for at, tasks in groupby(_checked(logs, checker, sources, progress), lambda task: task.at):
        log, first, numbers = logs[at], len(runs), []
        for task in tasks:
            if task.problem and log.folder is None:
                raise InputError(task.problem)
            if task.problem:
                reason = task.problem.removeprefix(f"{bare(log.name)}: ")
                skipped.append(f"Skipped {bare(log.name)}: {reason.removesuffix(f' {EXAMPLE}')}")
            for number, run in task.runs.items():
                if worst is None or run.rank > worst[0]:
                    worst = run.rank, len(runs), partial(_again, checker, task.piece, number)
                runs.append(run)
                numbers.append(number)
        if not numbers:
            sources.pop(at, None)
            continue
        fruitful |= {log.folder, log.path}
        if task.piece.first_line:
            runs[first:] = _named(dict(zip(numbers, runs[first:], strict=True)))
    for path in paths:
        if path not in fruitful:
            nothing = f"There is no transcript in {quote(path, 200)}."
            raise InputError(" ".join([nothing, *skipped[:3], EXAMPLE]))
    assert worst is not None
    if len(skipped) > MAX_SKIPPED_NAMED + 1:
        more = counted(len(skipped) - MAX_SKIPPED_NAMED, "more file")
        skipped[MAX_SKIPPED_NAMED:] = [f"Skipped {more}."]
    runs[0] = replace(runs[0], notes=[*skipped, *runs[0].notes])
    _, place, reopen = worst
    audit = AgentAudit(policy.name, runs)
    return CheckedRuns(audit, list(sources.values()), policy, partial(reopen, runs[place].name))


def _named(runs: dict[int, TranscriptAudit]) -> list[TranscriptAudit]:
    """As if their file had been read whole."""
    names = unique_names({number: run.name for number, run in runs.items()})
    return [replace(run, name=names[number]) for number, run in runs.items()]


def _again(checker: _Checker, piece: Piece, number: int, name: str) -> AgentResult:
    return checker.judged(piece.source.name, replace(piece.read()[number], name=name))
