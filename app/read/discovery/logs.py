"""Which of some files are runs, what each is called, and why the rest are not used."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Literal

import numpy as np

from collapsescope.app.errors import InputError, bare, listing, quote
from collapsescope.app.read.cells.timeline import natural_key
from collapsescope.app.read.dataset import Unread
from collapsescope.app.read.guessing import names
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import peek, try_reading
from collapsescope.app.read.run_folders import run_settings
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.read.trainers import trackers
from collapsescope.core.collapse import Trajectory
from collapsescope.core.series import Floats

from .families import TRAINER_STATE, as_logs
from .files import Listing, could_be_log
from .versions import as_versions

_TABLE_SUFFIX = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|xlsx|xls|ods|log|out|err|txt)")
# A larger file is not read twice: its names alone say whether it is a log.
LARGEST_TRIED = 30 * 10**6
# A console log keeps three decimals, or in Stable-Baselines3 three digits. Two logs are of one run
# if so many values agree that far.
RELATIVE_ROUNDING, ROUNDING, LEAST_ALIKE = 6e-3, 6e-4, 4

_ARCHIVE = re.compile(r"(.+?)\.(?:zip|tar|tar\.gz|tgz)(?:/|$)")

Content = Literal["entropy", "scores", "states", "other table", "outputs", "nothing"]


@dataclass(frozen=True)
class Found:
    """`given` is what to name in a command that finds the same `logs`.

    `unread` are the files that look like a run's log, and were left out as they cannot be read.
    """

    logs: tuple[Source, ...]
    given: tuple[str, ...]
    notes: tuple[str, ...] = ()
    unread: tuple[Unread, ...] = ()


@dataclass(frozen=True, eq=False)
class _Look:
    """What a file that was `size` bytes long held. `sole` is its run, if it has just one.

    Of an error only the line is kept: notes reach reports, and must not quote an unused file.
    """

    size: int
    content: Content
    bad_line: str = ""
    sole: Trajectory | None = None


@dataclass(eq=False)
class Finder:
    """It remembers what each file held, so that looking through a growing folder again is cheap."""

    options: ReadOptions = field(default_factory=ReadOptions)
    progress: Progress = no_progress
    _looks: dict[str, _Look] = field(default_factory=dict)

    def find(self, files: Listing) -> Found:
        """A file that the user named is always read, unless its name shows that it is no log."""
        configs = list(filter(run_settings.is_config, (*files.named, *files.found)))
        named = [file for file in files.named if not run_settings.is_config(file)]
        if not named and not files.found:
            named = list(files.named)
        usable = [file for file in named if could_be_log(PurePosixPath(file.name).name)] or named
        notes, unread = list[str](), list[Unread]()
        passed = [file.name for file in named if file not in usable]
        if passed:
            notes.append(Routine(f"Not logs, and so left out: {listing(passed)}."))
        versions = None if files.found else as_versions(usable, self.options)
        if versions:
            return Found((versions,), files.given, tuple(notes))
        chosen = as_logs(usable, self.options)
        candidates = [log for log in as_logs(files.found, self.options) if _is_table(log)]
        self.options = run_settings.without_settings(self.options, [*configs, *candidates])
        if len(candidates) > 1 or (chosen and candidates):
            candidates = self._usable(candidates, notes, unread)
        if not (logs := [*chosen, *candidates]):
            raise InputError(
                f"No log was found in {listing(files.given, 3)}. What works: TensorBoard, W&B or "
                "MLflow logs, trainer_state.json, console logs, and CSV, JSON or Parquet tables."
            )
        logs = _with_configs(logs, configs)
        if not files.found:
            bare = Counter(PurePosixPath(log.name).name for log in logs)
            if len(logs) == len(files.named) == len(bare) and not any(log.kind for log in logs):
                # Files of different names go by those names, wherever they lie.
                plain = tuple(replace(log, name=PurePosixPath(log.name).name) for log in logs)
                return Found(plain, tuple(log.name for log in plain))
        logs = list(_with_runs(logs, files))
        return Found(named_after_archives(logs), files.given, tuple(notes), tuple(unread))

    def _usable(
        self, candidates: list[Source], notes: list[str], unread: list[Unread]
    ) -> list[Source]:
        looks = {}
        for at, source in enumerate(sorted(candidates, key=lambda log: natural_key(log.name))):
            self.progress(at / len(candidates), f"Looking at {source.name}")
            looks[source] = self._look(source)
        held = {look.content for look in looks.values()}
        # Beside a trainer's log lie its data sets and side tables, which can be counted too.
        wanted = {"entropy", "states"} if "entropy" in held else {"states", "other table"}
        if "scores" in held and not held & {"entropy", "states"}:
            wanted = {"scores"}
        # A run that logs no entropy writes the same file as the runs that do.
        logs = {_log_name(source) for source, look in looks.items() if look.content == "entropy"}
        for source, look in looks.items():
            if look.content == "scores" and _log_name(source) in logs:
                looks[source] = replace(look, content="entropy")
        wanted = wanted & held or {"outputs"} & held
        if not wanted:
            # Reading the likeliest of them gives the message that says what to change.
            return [max(looks, key=lambda log: (bool(log.kind), self._is_timed(log), log.size))]
        twins = _twins({log: look for log, look in looks.items() if look.content in wanted})
        kept = [log for log, look in looks.items() if look.content in wanted and log not in twins]
        for source, twin in twins.items():
            notes.append(
                Routine(f"{quote(source.name, 200)} logs the same run as {quote(twin.name, 200)}.")
            )
        others = []
        for source, look in looks.items():
            if look.content == "nothing" and self._is_a_runs_log(source, look, kept):
                reason = f"{look.bad_line or 'It'} cannot be read. Audit the file alone to see why."
                unread.append(Unread(source.name, reason))
                notes.append(f"Left out {quote(source.name, 200)}: {reason}")
            elif look.content not in wanted and (
                look.content != "nothing" or self._is_timed(source)
            ):
                others.append(source)
        if others:
            named = listing(source.name for source in others)
            note = f"Left out, as files of another kind: {named}. Name one to audit it."
            # Beside a run's log they are its side tables. Elsewhere, one may be a run.
            homes = set(map(_home, kept))
            apart = (log for log in others if homes.isdisjoint(PurePosixPath(log.name).parents))
            notes.append(note if any(apart) else Routine(note))
        return kept

    def _look(self, source: Source) -> _Look:
        known = self._looks.get(source.name)
        short = known and known.sole and len(known.sole.measured) < 2 * LEAST_ALIKE
        if known is None or (known.size != source.size and (short or known.content == "nothing")):
            try:
                known = self._try(source)
            except InputError as error:
                line = re.match(rf"{re.escape(bare(source.name))}: (Line [\d,]*\d)", str(error))
                known = _Look(source.size, "nothing", bad_line=line[1] if line else "")
            self._looks[source.name] = known
        return known

    def _by_names(self, source: Source) -> Content:
        if source.kind in trackers.KINDS:
            return "entropy" if self.options.entropy or _mentions_entropy(source) else "scores"
        header = peek(source, self.options).header
        if any("entropy" in names.words(title) for title in header):
            return "entropy"
        if not self._is_timed(source):
            return "nothing"
        if sum(map(names.is_metric, header)) * 2 > len(header):
            return "scores"
        return "other table" if names.likeliest(header, names.TEXT) is None else "outputs"

    def _try(self, source: Source) -> _Look:
        if source.size > LARGEST_TRIED:
            return _Look(source.size, self._by_names(source))
        dataset = try_reading(source, self.options)
        [reading] = dataset.readings
        if reading.layout == "metrics":
            sole = dataset.runs[0].run.trajectory if len(dataset.runs) == 1 else None
            logged = "entropy" in reading.guesses.columns
            return _Look(source.size, "entropy" if logged else "scores", sole=sole)
        if dataset.outputs is not None:
            return _Look(source.size, "outputs")
        states = [title for title, role in reading.columns if role == "state"]
        plain = len(states) == 1 and names.is_one_of(states[0], names.STATE)
        return _Look(source.size, "states" if plain else "other table")

    def _is_a_runs_log(self, source: Source, look: _Look, kept: list[Source]) -> bool:
        """Whether a file that cannot be read would have been a run, and not a side table."""
        name = PurePosixPath(source.name).name
        if TRAINER_STATE.fullmatch(source.name):
            return True
        if source.kind in trackers.KINDS:
            return _mentions_entropy(source)
        if any(PurePosixPath(log.name).name == name for log in kept):
            return True
        header = self._header(source)
        if not header:
            return bool(look.bad_line) and _mentions_entropy(source)
        return any(map(names.is_entropy_key, header)) and self._is_timed(source)

    def _is_timed(self, source: Source) -> bool:
        header = self._header(source)
        return self.options.time in header or any(map(names.mentions_time, header))

    def _header(self, source: Source) -> list[str]:
        try:
            return peek(source, self.options).header
        except InputError:
            return []


def _mentions_entropy(log: Source) -> bool:
    """Searching the bytes is far quicker than decoding them."""
    for file in log.leaves:
        with file.raw() as raw:
            blocks = iter(partial(raw.read, 1 << 24), b"")
            if "entropy" in file.name.lower() or any(b"ntropy" in block for block in blocks):
                return True
    return False


def _is_table(source: Source) -> bool:
    path = PurePosixPath(source.name.lower().removesuffix(".gz").removesuffix(".zst"))
    # `watch` keeps its own checkpoints in the working folder.
    is_other = run_settings.is_config(source) or path.match("collapse-*z-*.json")
    return bool(source.kind or _TABLE_SUFFIX.fullmatch(path.suffix)) and not is_other


def _fullness(look: _Look) -> tuple[bool, int]:
    return (False, 0) if look.sole is None else (bool(look.sole.score), len(look.sole.measured))


def _log_name(log: Source) -> str:
    return log.kind if log.kind in trackers.KINDS else PurePosixPath(log.name).name


def _home(log: Source) -> PurePosixPath:
    folder = PurePosixPath(log.leaves[0].name).parent
    return folder.parent if folder.name.startswith("checkpoint-") else folder


def _twins(looks: dict[Source, _Look]) -> dict[Source, Source]:
    """The logs that repeat a fuller one's run, each with that one.

    A trainer often writes one run in several formats at once, in one folder or below it.
    """
    if len(set(map(_format, looks))) == 1:
        return {}
    twins = {}
    inside = defaultdict[PurePosixPath, list[Source]](list)
    below = defaultdict[PurePosixPath, list[Source]](list)
    for log in sorted(looks, key=lambda log: _fullness(looks[log]), reverse=True):
        home = _home(log)
        near = [
            *below[home],
            *(other for folder in (home, *home.parents) for other in inside[folder]),
        ]
        unlike = (other for other in near if _format(other) != _format(log))
        twin = next(
            (other for other in unlike if _is_one_run(looks[other].sole, looks[log].sole)), None
        )
        if twin:
            twins[log] = twin
            continue
        inside[home].append(log)
        for folder in home.parents:
            below[folder].append(log)
    return twins


def _format(log: Source) -> str:
    return log.kind or log.name.rpartition(".")[2]


def _is_one_run(one: Trajectory | None, other: Trajectory | None) -> bool:
    if one is None or other is None or min(len(one.measured), len(other.measured)) < LEAST_ALIKE:
        return False
    if not _begin_alike(*(run.judged_values[run.measured] for run in (one, other))):
        return False
    scores = [score for score in (one.score, other.score) if score]
    # Formats prefix a score's name in their own ways.
    if len(scores) < 2 or len({score.name.rpartition("/")[2] for score in scores}) > 1:
        return True
    return _begin_alike(*(score.values[~np.isnan(score.values)] for score in scores))


def _begin_alike(one: Floats, other: Floats) -> bool:
    length = min(len(one), len(other))
    return np.allclose(one[:length], other[:length], RELATIVE_ROUNDING, ROUNDING)


def _with_configs(logs: list[Source], configs: list[Source]) -> list[Source]:
    """A config belongs to the only log in the nearest folder that has any, or to its namesake."""
    below = defaultdict(list)
    for at, log in enumerate(logs if configs else ()):
        for folder in PurePosixPath(log.leaves[0].name).parents:
            below[folder].append(at)
    own = defaultdict(list)
    for config in configs:
        path = PurePosixPath(config.name)
        near = next((below[folder] for folder in path.parents if folder in below), [])
        if len(near) > 1:
            stems = path.stem, re.sub(r"[_.-][a-z]+$", "", path.stem)
            near = [at for at in near if logs[at].stem in stems]
        # A checkpoint's config describes the model, not the training.
        if len(near) == 1 and not path.parent.name.startswith("checkpoint-"):
            own[near[0]].append(config)
    return [replace(log, configs=(*log.configs, *own[at])) for at, log in enumerate(logs)]


def _with_runs(logs: list[Source], files: Listing) -> Iterator[Source]:
    """A log that is alone in its folder is called after the folder, and any other by its path."""

    def place(log: Source) -> PurePosixPath:
        path = PurePosixPath(log.name)
        if log.kind in ("steps", "parquet") and "*" in path.name:
            return path.with_name(path.name.split("*")[0].strip("-_.") or "steps")
        return path if log.kind else _home(log) / log.stem

    places = [place(log) for log in logs]
    inside = Counter(path.parent for path in places)
    root = files.given[0] if len(files.given) == 1 else ""
    called = Counter(log.run for log in logs)
    for log, path in zip(logs, places, strict=True):
        alone = inside[path.parent] == 1 and str(path.parent) not in (".", root)
        name = str(path.parent if alone and not log.run else path)
        name = log.run if log.run and called[log.run] == 1 else name
        yield replace(log, run=name.removeprefix(f"{root}/"))


def named_after_archives(logs: Sequence[Source]) -> tuple[Source, ...]:
    """Beside other runs, an archive's only run is called after it: the folders inside are alike."""
    archives = [_ARCHIVE.match(log.name) for log in logs]
    held = Counter(archive[1] for archive in archives if archive)
    return tuple(
        replace(log, run=archive[1]) if archive and held[archive[1]] == 1 < len(logs) else log
        for log, archive in zip(logs, archives, strict=True)
    )
