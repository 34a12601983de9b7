"""A growing file of either kind, turned into events. It changes nothing but the saved orders."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from collapsescope.app.errors import InputError, NotTranscript, NotYet, quote
from collapsescope.app.read.growing.logs import LogsTail
from collapsescope.app.read.growing.tail import Growth, Tail
from collapsescope.app.read.source import Source
from collapsescope.app.read.trainers import trackers
from collapsescope.app.read.transcripts.read import read_transcripts
from collapsescope.app.texts.embedder import Embedder

from . import orders
from .agents import AgentWatch
from .events import Event
from .folder import STATE, Folder, identity
from .orders import Orders
from .trajectories import TrajectoryWatch

_LARGEST_TRANSCRIPT_GUESSED = 200_000_000
_TELLING_BYTES = 100
# A log's opening lines: a header, settings, a system prompt.
_OPENING_LINES, _OPENING_BYTES = 8, 500_000


def source_name(file: Path, folder: Path) -> str:
    """Relative where it can be, so that the folder can move without its events counting as new."""
    file, folder = file.resolve(), folder.resolve()
    return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()


def saved_orders(file: Path, folder: Path) -> Path:
    return folder / STATE / f"watch-{identity(source_name(file, folder))[:8]}.json"


def _is_transcript(source: Source) -> bool:
    with suppress(InputError):
        return source.size < _LARGEST_TRANSCRIPT_GUESSED and bool(read_transcripts(source))
    return False


class Follower:
    """`problem` says why the latest content gave no result; `watch` is the kind that it proved.

    A file that has `just_begun` may not be readable yet, which is not its writer's fault.
    """

    def __init__(
        self, tail: Tail | LogsTail, trajectory: TrajectoryWatch, agent: AgentWatch
    ) -> None:
        self._tail, self.trajectory, self._agent = tail, trajectory, agent
        self._last: Growth | None = None
        self._looked = False
        self._trials_seen: list[int] = []
        self.watch: TrajectoryWatch | AgentWatch | None = None
        self.problem: InputError | None = None
        self.just_begun = False

    @classmethod
    def of(
        cls,
        file: Path,
        folder: Folder,
        told: Orders | None,
        embedder: Embedder | None = None,
        *,
        once: bool = False,
    ) -> "Follower":
        """With no orders it is an onlooker: it takes the saved ones, and judges the whole file."""
        source, onlooker = source_name(file, folder.path), told is None
        # Loading comes first either way: it refuses a newer release's file.
        saved, embedder = orders.load(saved_orders(file, folder.path)), embedder or Embedder()
        if told is not None:
            with folder.locked():
                orders.save(saved_orders(file, folder.path), told)
        told = told or saved
        policy, window = told.policy.policy, told.context_window
        return cls(
            Tail(file, once=once),
            TrajectoryWatch(source, folder, told, embedder, thorough=onlooker, once=once),
            AgentWatch(source, policy, window, embedder.progress, thorough=onlooker, once=once),
        )

    def poll(self) -> Iterator[list[Event]]:
        """Every event so far, after each stage of measuring; nothing for an unchanged file."""
        try:
            if growth := self._growth():
                self.problem = None
                if not growth.whole.size:
                    raise NotYet("The file has no complete line yet.")
                yield from self._update(growth)
        except FileNotFoundError:
            self._tail.forget()
            self.problem = NotYet(f"{quote(self._tail.path, 200)} is not there yet.")
        except OSError as error:
            self.problem = InputError(
                f"Cannot read {quote(self._tail.path, 200)}: {error.strerror}."
            )
        except InputError as error:
            self.problem = error

    def _growth(self) -> Growth | None:
        trials, seen = self.trajectory.trials, self._trials_seen
        self._trials_seen = [each.stat().st_mtime_ns for each in trials if each.exists()]
        if not self._looked and self._holds_logs():
            reading, once = self.trajectory.orders.recipe.reading, self.trajectory.once
            self._tail = LogsTail(self._tail.path, reading, once=once)
        growth = self._tail.poll()
        self._last = growth or self._last
        if self._last and seen != self._trials_seen:
            return replace(self._last, new=growth.new if growth else b"", review=True)
        return growth

    def _holds_logs(self) -> bool:
        """Whether the path, once it is there, is a folder, a pattern or a trainer's binary log."""
        path = self._tail.path
        if path.is_dir() or (glob.has_magic(str(path)) and not path.exists()):
            self._looked = True
            return True
        self._looked = path.stat().st_size > _TELLING_BYTES
        found = path.is_file() and bool(trackers.gather([Source.from_path(path)])[0])
        self._looked |= found
        return found

    def _update(self, growth: Growth) -> Iterator[list[Event]]:
        was_agent, small = self.watch is self._agent, growth.whole.size < _OPENING_BYTES
        head = b"" if growth.logs else growth.whole.head(_OPENING_BYTES if small else 100)
        self.just_begun = small and not growth.logs and head.count(b"\n") < _OPENING_LINES
        is_json, refusal = head.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"{", b"[")), None
        # What a harness logs before the first reply can pass for a trajectory.
        settled = was_agent or (self.trajectory.audit and not (is_json and small and growth.review))
        if growth.logs or growth.new is None or not settled:
            self.watch = self.trajectory
            if not growth.logs and growth.whole.size < _LARGEST_TRANSCRIPT_GUESSED:
                try:
                    read_transcripts(growth.whole)
                    self.watch = self._agent
                except InputError as error:
                    refusal = error
        try:
            yield from (self.watch or self.trajectory).update(growth)
        except InputError as error:
            if growth.logs and not self.trajectory.audit and _is_transcript(growth.logs[0].whole):
                raise InputError(
                    f"{quote(self._tail.path, 200)} holds transcripts, which are followed one file "
                    "at a time. Start a watcher for each; they can share a working folder."
                ) from None
            if refusal is None or self.trajectory.audit:
                raise
            raise self._reason(error, refusal, is_json=is_json) from None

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
