"""Checking any number of logs: a few at a time, on every core, and none that was checked before.

Only each run's result is kept, never its turns.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

from collapsescope.app.errors import InputError, bare, counted, quote
from collapsescope.app.models.cache import DiskCache
from collapsescope.app.models.embedding import cores
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.read.transcripts.folders import PIECE_BYTES, Log, Piece, find_logs, pieces
from collapsescope.app.read.transcripts.read import EXAMPLE, in_file, unique_names
from collapsescope.app.versions import versions
from collapsescope.core.agent.policy import NamedPolicy
from collapsescope.core.agent.transcript import Transcript
from collapsescope.core.agent.triggers import Readings

from . import pipeline
from .fleet import AgentAudit, CheckedRuns
from .pipeline import AgentResult, AgentRun
from .result import TranscriptAudit

CACHE_FORMAT = 2
BATCH_FILES = 50
# Starting the workers takes a few seconds, which less work than this would not win back.
PARALLEL_BYTES, PARALLEL_FILES = 3_000_000, 300
MAX_SKIPPED_NAMED = 20


@dataclass
class _Task:
    """A piece of the log numbered `at`, and then the `problem` with it or its `packed` runs.

    The whole job's progress goes from `start` to `end` while it is checked.
    """

    at: int
    piece: Piece
    start: float
    end: float
    problem: InputError | None = None
    packed: bytes = b""

    @property
    def key(self) -> str:
        return f"{self.piece.source.sha256} {self.piece.first_line} {self.piece.source.name}"

    def runs(self) -> dict[int, TranscriptAudit]:
        """By their numbers in the log."""
        listed = json.loads(zlib.decompress(self.packed)) if self.packed else []
        return {number: TranscriptAudit.from_dict(json.loads(run)) for number, run in listed}


@dataclass(frozen=True)
class _Checker:
    policy: NamedPolicy
    window: int | None
    cache: DiskCache | None

    def judged(self, file: str, transcript: Transcript) -> AgentResult:
        run, policy = AgentRun(file, Readings(transcript)), self.policy.policy
        pipeline.measure_all(run, policy, no_progress, use_cache=bool(self.cache))
        return pipeline.judge(run, policy, self.window)

    def judged_again(self, piece: Piece, number: int, name: str) -> AgentResult:
        return self.judged(piece.source.name, replace(piece.read()[number], name=name))

    def check(self, batch: list[_Task], progress: Progress = no_progress) -> list[_Task]:
        known = self.cache.get([task.key for task in batch]) if self.cache else {}
        new = {}
        for task in batch:
            task.packed = known.get(task.key, b"")
            if task.packed or task.problem:
                continue
            try:
                task.packed, complete = self._read_and_judged(task, progress)
            except InputError as error:
                task.problem = error
                continue
            if complete:
                new[task.key] = task.packed
        if self.cache and new:
            self.cache.put(new)
        return batch

    def _read_and_judged(self, task: _Task, progress: Progress) -> tuple[bytes, bool]:
        """Also whether every model could be used. One that could not may work the next time."""
        transcripts, runs, complete = task.piece.read(), list[tuple[int, str]](), True
        for number, transcript in transcripts.items():
            share = len(runs) / len(transcripts)
            progress(task.start + share * (task.end - task.start), "Checking runs")
            result = self.judged(task.piece.source.name, transcript)
            runs.append((number, TranscriptAudit.of(result, self.policy).to_json()))
            complete &= not result.run.obstacles
        return zlib.compress(json.dumps(runs).encode()), complete


def _tasks(logs: Sequence[Log], sources: dict[int, Source]) -> Iterator[_Task]:
    """Notes each log's name and digest in `sources` as it goes."""
    for at, log in enumerate(logs):
        start = at / len(logs)
        try:
            source = log.open()
            source = replace(source, digest=source.sha256)
            # Its path keeps a report from being written over a file that was named.
            is_named = isinstance(source.content, Path) and not log.folder
            sources[at] = source if is_named else source.without_content()
            for piece, share in pieces(source):
                end = (at + share) / len(logs)
                yield _Task(at, piece, start, end)
                start = end
        except InputError as error:
            yield _Task(at, Piece(Source(log.name)), start, start, error)
        except OSError as error:
            yield _Task(at, Piece(Source(log.name)), start, start, InputError(f"{error.strerror}."))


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
    sizes = (log.path.stat().st_size for log in logs if log.path.is_file())
    if cores() > 1 and (len(logs) > PARALLEL_FILES or sum(sizes) > PARALLEL_BYTES):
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
    given = repr((policy.policy, policy.notes, window))
    scope = f"agent runs {CACHE_FORMAT}", versions()["build"], version("genai-prices"), given
    checker = _Checker(policy, window, DiskCache(scope) if use_cache else None)
    logs, sources = find_logs(paths), dict[int, Source]()
    runs, skipped, fruitful = list[TranscriptAudit](), [], set()
    worst: tuple[int, Piece, int] | None = None  # its place in `runs`, and where to read it again
    for at, tasks in groupby(_checked(logs, checker, sources, progress), lambda task: task.at):
        log, first, ids = logs[at], len(runs), {}
        for task in tasks:
            if task.problem and log.folder is None:
                raise in_file(log.name, task.problem)
            if task.problem:
                skipped.append(f"Skipped {bare(log.name)}: {task.problem.cause}")
            for number, run in task.runs().items():
                if worst is None or run.rank > runs[worst[0]].rank:
                    worst = len(runs), task.piece, number
                runs.append(run)
                ids[number] = run.name
        if not ids:
            sources.pop(at, None)
            continue
        fruitful.add(log.folder or log.path)
        # A log that was read in pieces names its runs as if it had been read whole.
        if task.piece.first_line:
            for place, name in enumerate(unique_names(ids).values(), first):
                runs[place] = replace(runs[place], name=name)
    for path in paths:
        if path not in fruitful:
            nothing = f"There is no transcript in {quote(path, 200)}."
            raise InputError(" ".join([nothing, *skipped[:3]]), EXAMPLE)
    assert worst is not None
    if len(skipped) > MAX_SKIPPED_NAMED + 1:
        more = counted(len(skipped) - MAX_SKIPPED_NAMED, "more file")
        skipped[MAX_SKIPPED_NAMED:] = [f"Skipped {more}."]
    runs[0] = replace(runs[0], notes=(*skipped, *runs[0].notes))
    place, piece, number = worst
    focus = partial(checker.judged_again, piece, number, runs[place].name)
    return CheckedRuns(AgentAudit(policy.name, runs), list(sources.values()), policy, focus)
