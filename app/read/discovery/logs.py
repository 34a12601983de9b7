"""Which of some files are runs, what each is called, and why the rest are not used."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

import numpy as np

from collapsescope.app.errors import InputError, bare, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.timeline import natural_key
from collapsescope.app.read.dataset import Unread
from collapsescope.app.read.guessing import names
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import peek, try_reading
from collapsescope.app.read.run_folders import run_settings
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.read.tables.table import is_entropy_key
from collapsescope.app.read.trainers import trackers
from collapsescope.core.collapse import Trajectory

from .files import Listing, could_be_log
from .versions import as_versions

_TABLE_SUFFIX = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|xlsx|xls|ods|log|out|err|txt)")
# A larger file is not read twice: its names alone say whether it is a log.
LARGEST_TRIED = 30 * 10**6
# A console log keeps three decimals, or in Stable-Baselines3 three digits. Two logs are of one run
# if so many values agree that far.
RELATIVE_ROUNDING, ROUNDING, LEAST_ALIKE = 6e-3, 6e-4, 4

# Our callback keeps the best step's checkpoint in _collapsescope/.
_STATE = re.compile(r"(.*?)(?:(?:^|/)(?:_collapsescope/)?checkpoint-(\d+))?/?trainer_state\.json")
_PARTITION = re.compile(r"(.*?)/(?:[^/]+=[^/]*/)+[^/]+\.parquet|(?:(.*)/)?part[-_.]\d[^/]*")
_ARCHIVE = re.compile(r"(.+?)\.(?:zip|tar|tar\.gz|tgz)(?:/|$)")
_HISTORY_ENTRY = re.compile(rb'\{[^{}]*"step":[^{}]*\}')
_STATE_END_BYTES = 1 << 16
_SAVE_STEPS = re.compile(rb'"save_steps": ?(\d+)')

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
        chosen = self._grouped(usable)
        candidates = [log for log in self._grouped(list(files.found)) if _is_table(log)]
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

    def _grouped(self, files: list[Source]) -> list[Source]:
        logs, rest = trackers.gather(files)
        return [*logs, *_joined(_latest_states(rest), self.options)]

    def _usable(
        self, candidates: list[Source], notes: list[str], unread: list[Unread]
    ) -> list[Source]:
        looks = {}
        for at, source in enumerate(
            sorted(candidates, key=lambda source: natural_key(source.name))
        ):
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

    def _try(self, source: Source) -> _Look:
        if source.size > LARGEST_TRIED and source.kind in trackers.KINDS:
            if self.options.entropy or any(map(_mentions_entropy, source.leaves)):
                return _Look(source.size, "entropy")
            return _Look(source.size, "scores")
        if source.size > LARGEST_TRIED:
            header = peek(source, self.options).header
            if any("entropy" in names.words(title) for title in header):
                return _Look(source.size, "entropy")
            if not self._is_timed(source):
                return _Look(source.size, "nothing")
            if sum(map(names.is_metric, header)) * 2 > len(header):
                return _Look(source.size, "scores")
            texts = any(names.rank(title, names.TEXT) is not None for title in header)
            return _Look(source.size, "outputs" if texts else "other table")
        dataset = try_reading(source, self.options)
        [reading] = dataset.readings
        if reading.layout == "metrics":
            sole = dataset.runs[0].run.trajectory if len(dataset.runs) == 1 else None
            logged = "entropy" in reading.guesses.columns
            return _Look(source.size, "entropy" if logged else "scores", sole=sole)
        if dataset.outputs is not None:
            return _Look(source.size, "outputs")
        states = [title for title, role in reading.columns if role == "state"]
        plain = len(states) == 1 and names.rank(states[0], names.STATE) is not None
        return _Look(source.size, "states" if plain else "other table")

    def _is_a_runs_log(self, source: Source, look: _Look, kept: list[Source]) -> bool:
        """Whether a file that cannot be read would have been a run, and not a side table."""
        name = PurePosixPath(source.name).name
        if _STATE.fullmatch(source.name):
            return True
        if source.kind in trackers.KINDS:
            return any(map(_mentions_entropy, source.leaves))
        if any(PurePosixPath(log.name).name == name for log in kept):
            return True
        try:
            header = peek(source, self.options).header
        except InputError:
            return bool(look.bad_line) and any(map(_mentions_entropy, source.leaves))
        return any(map(is_entropy_key, header)) and self._is_timed(source)

    def _is_timed(self, source: Source) -> bool:
        try:
            header = peek(source, self.options).header
        except InputError:
            return False
        return any(
            names.words(title) & set(names.TIME) or title == self.options.time for title in header
        )


def _mentions_entropy(file: Source) -> bool:
    """Searching the bytes is far quicker than decoding them."""
    with file.raw() as raw:
        blocks = iter(lambda: raw.read(1 << 24), b"")
        return "entropy" in file.name.lower() or any(b"ntropy" in block for block in blocks)


def _is_table(source: Source) -> bool:
    path = PurePosixPath(source.name.lower().removesuffix(".gz").removesuffix(".zst"))
    # `watch` keeps its own checkpoints in the working folder.
    if run_settings.is_config(source):
        return False
    return bool(source.kind) or (
        bool(_TABLE_SUFFIX.fullmatch(path.suffix)) and not path.match("collapse-*z-*.json")
    )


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
        twin = next((other for other in unlike if _is_one_run(looks[other], looks[log])), None)
        if twin:
            twins[log] = twin
            continue
        inside[home].append(log)
        for folder in home.parents:
            below[folder].append(log)
    return twins


def _format(log: Source) -> str:
    return log.kind or log.name.rpartition(".")[2]


def _is_one_run(seen: _Look, other: _Look) -> bool:
    if seen.sole is None or other.sole is None:
        return False
    a, b = (run.judged_values[run.measured] for run in (seen.sole, other.sole))
    length = min(len(a), len(b))
    if length < LEAST_ALIKE or not np.allclose(a[:length], b[:length], RELATIVE_ROUNDING, ROUNDING):
        return False
    if not (seen.sole.score and other.sole.score):
        return True
    # Formats prefix a score's name in their own ways.
    x, y = (score.values[~np.isnan(score.values)] for score in (seen.sole.score, other.sole.score))
    alike = (
        len({score.name.rpartition("/")[2] for score in (seen.sole.score, other.sole.score)}) == 1
    )
    length = min(len(x), len(y))
    return not alike or np.allclose(x[:length], y[:length], RELATIVE_ROUNDING, ROUNDING)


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


def _latest_states(files: Sequence[Source]) -> list[Source]:
    """Each checkpoint repeats the history so far, so one state of each run is enough."""
    states: dict[str, list[Source]] = defaultdict(list)
    for source in files:
        if found := _STATE.fullmatch(source.name):
            states[found[1]].append(source)
    kept = {id(_live_state(own)) for own in states.values()}
    return [file for file in files if id(file) in kept or not _STATE.fullmatch(file.name)]


def _live_state(states: list[Source]) -> Source:
    """The fullest, unless the run was rolled back and has not come so far again.

    On its way, the fullest's branch wrote every regular checkpoint. So one of those that holds
    another history was written later. File times would not tell, as copies lose them.
    """
    live, *earlier = sorted(states, key=lambda state: state.size, reverse=True)
    content = live.head(limits.JSON_OBJECT_BYTES) if earlier else b""
    for state in earlier:
        regular = re.search(r"(?<!_collapsescope/)checkpoint-(\d+)/[^/]*$", state.name)
        interval = _SAVE_STEPS.search(content[-_STATE_END_BYTES:])
        if not (regular and interval) or int(regular[1]) % max(int(interval[1]), 1):
            continue
        own = state.head(limits.JSON_OBJECT_BYTES)
        entries = _HISTORY_ENTRY.findall(own[-_STATE_END_BYTES:])
        if entries and entries[-1] not in content:
            # The state beside the checkpoints, or one saved at a stop, may carry it further.
            live = next(
                other for other in earlier if entries[-1] in other.head(limits.JSON_OBJECT_BYTES)
            )
            content = live.head(limits.JSON_OBJECT_BYTES)
    return live


def _joined(files: Sequence[Source], options: ReadOptions) -> list[Source]:
    """Each family as one source, where its first file stood."""
    families: dict[tuple[str, str], list[Source]] = defaultdict(list)
    for source in files:
        path = PurePosixPath(source.name)
        if found := _PARTITION.fullmatch(source.name):
            families[found[1] or found[2] or ".", ""].append(source)
        else:
            families[str(path.parent), re.sub(r"\d+", "#", path.name)].append(source)
    joint: dict[int, Source | None] = {}
    for (folder, pattern), family in families.items():
        parts = sorted(family, key=lambda part: natural_key(part.name))
        if not pattern or (len(parts) > 1 and _is_a_file_a_step(parts, pattern, options)):
            kind = "parquet" if parts[0].name.endswith(".parquet") else "steps"
            name = str(PurePosixPath(folder, pattern.replace("#", "*")))
            joint |= dict.fromkeys(map(id, family))
            joint[id(family[0])] = Source(name, parts=tuple(parts), kind=kind)
    return [kept for file in files if (kept := joint.get(id(file), file))]


def _is_a_file_a_step(parts: list[Source], pattern: str, options: ReadOptions) -> bool:
    """Numbered files may be seeds too. Those have a clock that moves, or a row for each step."""
    if "#" not in pattern or names.words(pattern) & set(names.RUN):
        return False
    for part in parts[:2]:
        try:
            table = peek(part, options)
        except InputError:
            return False
        clocks = sorted(
            (-1 if title == options.time else rank, at)
            for at, title in enumerate(table.header)
            if (rank := names.rank(title, names.TIME)) is not None or title == options.time
        )
        if clocks and len({row[clocks[0][1]] for row in table.sample}) > 1:
            return False
        if not clocks and len(table.sample) > 1 and not _has_outputs(table.header, options):
            return False
    return True


def _has_outputs(header: list[str], options: ReadOptions) -> bool:
    usual = names.TEXT + names.STATE + names.LIKELY_STATE
    return any(
        names.rank(title, usual) is not None or title in (options.text, options.state)
        for title in header
    )
