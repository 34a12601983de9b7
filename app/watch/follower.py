"""A growing file of either kind, turned into events; and the settings that it is followed with."""

import glob
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from collapsescope.app import files, thresholds_file
from collapsescope.app.errors import InputError, NotTranscript, NotYet, check_format, quote
from collapsescope.app.read.growing.reader import GrowingReader, LogsReader
from collapsescope.app.read.growing.tail import Growth, LogsTail, Tail
from collapsescope.app.read.run_folders.run_folder import with_run_folders
from collapsescope.app.read.source import Source
from collapsescope.app.read.trainers import trackers
from collapsescope.app.read.transcripts.read import read_transcripts
from collapsescope.app.recipe import Recipe
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.validation import Invalid, plain, validated
from collapsescope.core.agent.policy import BUILT_IN, NamedPolicy

from .agents import AgentWatch
from .folder import STATE, Folder, LoggedEvent, identity, load, save
from .trajectories import TrajectoryWatch

SETTINGS_FORMAT = 3

# A long run takes longer to judge, so a watcher rests this many times as long as its last look
# took, within these seconds.
REST_FACTOR, MIN_REST_SECONDS, MAX_REST_SECONDS = 3, 0.25, 5.0

_MAX_TRANSCRIPT_BYTES = 200_000_000
# Enough to tell a file's format by.
_HEAD_BYTES = 100
# A log's opening lines: a header, settings, a system prompt.
_OPENING_LINES, _OPENING_BYTES = 8, 500_000


@dataclass(frozen=True, kw_only=True)
class WatchSettings:
    """All that a watcher's results depend on. `trials` are paths from the working folder."""

    recipe: Recipe = field(default_factory=Recipe)
    trials: tuple[str, ...] = ()
    fail_on: tuple[str, ...] = ()
    policy: NamedPolicy = BUILT_IN["calibrated"]
    context_window: int | None = None

    def save(self, path: Path) -> None:
        save(path, {"format": SETTINGS_FORMAT, "orders": plain(self)})
        files.write(thresholds_path(path), thresholds_file.dump(self.recipe))

    @classmethod
    def load(cls, path: Path) -> "WatchSettings":
        """The defaults, where nothing usable is saved."""
        record = load(path) or {}
        version = record.get("format", SETTINGS_FORMAT)
        if isinstance(version, int):
            check_format(version, SETTINGS_FORMAT, quote(path, 200))
        try:
            if version == 1:
                reading = validated(Recipe, {"reading": record["reading"]})
                return cls(recipe=reading.with_file(thresholds_file.layer_of(record["asked"])))
            return validated(cls, record["orders"])
        except (Invalid, LookupError, TypeError, AttributeError):
            return cls()


def source_name(file: Path, folder: Path) -> str:
    """Relative where it can be, so that the folder can move without its events counting as new."""
    file, folder = file.resolve(), folder.resolve()
    return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()


def settings_path(file: Path, folder: Path) -> Path:
    return folder / STATE / f"watch-{identity(source_name(file, folder))[:8]}.json"


def thresholds_path(settings: Path) -> Path:
    return settings.with_suffix(".thresholds.json")


def rest_after(started: float) -> float:
    """The seconds until the next look, after one that began at this `time.monotonic()`."""
    return min(max(REST_FACTOR * (time.monotonic() - started), MIN_REST_SECONDS), MAX_REST_SECONDS)


class Follower:
    """`watch` is the kind that the file proved to be; `problem` says why it gave no result.

    Without `settings` it is an onlooker, such as the Live page, and takes the watcher's. A file
    that has `just_begun` may not be readable yet, which is not its writer's fault.
    """

    def __init__(
        self,
        file: Path,
        folder: Folder,
        settings: WatchSettings | None = None,
        embedder: Embedder | None = None,
        *,
        once: bool = False,
    ) -> None:
        source, onlooker = source_name(file, folder.path), settings is None
        # Loading comes first either way: it refuses a newer release's file.
        saved = WatchSettings.load(settings_path(file, folder.path))
        settings, embedder = settings or saved, embedder or Embedder()
        self.trajectory = TrajectoryWatch(
            source, folder.about, settings.recipe, settings.fail_on, embedder, once
        )
        self._agent = AgentWatch(
            source,
            folder,
            settings.policy.policy,
            settings.context_window,
            embedder.progress,
            once,
            onlooker,
        )
        self.watch: TrajectoryWatch | AgentWatch | None = None
        self.problem: InputError | None = None
        self.just_begun = False
        self._file, self._folder, self._once = file, folder, once
        self._reading = settings.recipe.reading
        self._tail: Tail | LogsTail = Tail(file, once=once)
        self._tail_is_chosen = False
        self._reader, self._logs = GrowingReader(self._reading), LogsReader(self._reading)
        self._trials = [folder.path / name for name in settings.trials]
        self._trials_seen: list[int] = []
        self._last: Growth | None = None

    def poll(self) -> Iterator[list[LoggedEvent]]:
        """The events so far, after each stage of measuring; nothing for an unchanged file."""
        try:
            if growth := self._growth():
                self.problem = None
                if not growth.whole.size:
                    raise NotYet("The file has no complete line yet.")
                yield from self._update(growth)
        except FileNotFoundError:
            self._tail.forget()
            self.problem = NotYet(f"{quote(self._file, 200)} is not there yet.")
        except OSError as error:
            self.problem = InputError(f"Cannot read {quote(self._file, 200)}: {error.strerror}.")
        except InputError as error:
            self.problem = error

    def _growth(self) -> Growth | None:
        trials = [path.stat().st_mtime_ns for path in self._trials if path.exists()]
        has_new_trials, self._trials_seen = trials != self._trials_seen, trials
        if not self._tail_is_chosen:
            self._choose_tail()
        growth = self._tail.poll()
        if growth is None and self._last and has_new_trials:
            return replace(self._last, new=b"")
        self._last = growth or self._last
        return growth

    def _choose_tail(self) -> None:
        """A folder, a pattern or a trainer's binary log is not followed line by line."""
        path = self._file
        holds_logs = path.is_dir() or (glob.has_magic(str(path)) and not path.exists())
        if not holds_logs:
            self._tail_is_chosen = path.stat().st_size > _HEAD_BYTES
            holds_logs = path.is_file() and bool(trackers.gather([Source.from_path(path)])[0])
        if holds_logs:
            self._tail, self._tail_is_chosen = LogsTail(path, self._reading, once=self._once), True

    def _update(self, growth: Growth) -> Iterator[list[LoggedEvent]]:
        if growth.logs:
            self.just_begun = False
            yield self._judge_logs(growth)
            return
        is_small = growth.whole.size < _OPENING_BYTES
        head = growth.whole.head(_OPENING_BYTES if is_small else _HEAD_BYTES)
        self.just_begun = is_small and head.count(b"\n") < _OPENING_LINES
        is_json = head.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"{", b"["))
        # What a harness logs before the first reply can pass for a trajectory.
        is_trajectory = self.trajectory.judged is not None and not (is_json and is_small)
        refusal = None
        if growth.new is None or not (self.watch is self._agent or is_trajectory):
            refusal = _refusal_as_transcript(growth.whole)
            self.watch = self.trajectory if refusal else self._agent
        if self.watch is self._agent:
            yield from self._agent.update(growth, self._file.stat().st_mtime_ns)
            return
        try:
            self._reader.add(growth)
            yield self._judge(self._reader, growth)
        except InputError as error:
            if refusal is None or self.trajectory.judged:
                raise
            raise self._reason(error, refusal, is_json=is_json) from None

    def _judge_logs(self, growth: Growth) -> list[LoggedEvent]:
        self.watch = self.trajectory
        try:
            return self._judge(self._logs, growth)
        except InputError:
            if self.trajectory.judged or _refusal_as_transcript(growth.logs[0].whole):
                raise
            raise InputError(
                f"{quote(self._file, 200)} holds transcripts, which are followed one file at a "
                "time. Start a watcher for each; they can share a working folder."
            ) from None

    def _judge(self, reader: GrowingReader | LogsReader, growth: Growth) -> list[LoggedEvent]:
        trials = [Source.from_path(path) for path in self._trials if path.exists()]
        logs = [log.whole for log in growth.logs or [growth]]
        dataset = with_run_folders(reader.whole(growth, trials), logs)
        self._folder.refresh()
        return self.trajectory.update(dataset, finished=growth.finished)

    def _reason(self, error: InputError, refusal: InputError, *, is_json: bool) -> InputError:
        """The `error` of reading a trajectory, or the `refusal` as a transcript: whichever fits."""
        if not isinstance(refusal, NotTranscript) and (is_json or self.just_begun):
            no_reply = isinstance(refusal, NotYet)
            return NotYet("The agent has not replied yet.") if no_reply else refusal
        if is_json and self._agent.results:
            return refusal
        if is_json and self.just_begun:
            return NotYet("So far it holds neither an agent's reply nor enough steps of a run.")
        return error


def _refusal_as_transcript(source: Source) -> InputError | None:
    if source.size >= _MAX_TRANSCRIPT_BYTES:
        return NotTranscript("It is too large to be a transcript.")
    try:
        read_transcripts(source)
    except InputError as error:
        return error
    return None
