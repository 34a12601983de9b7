"""What watching leaves in the working folder: the log, checkpoints and the pause marker.

The log is the record of what has been dealt with, and is written last. So a kill at any moment
loses nothing and repeats no line, and a write that failed can simply be tried again.

The marker is the entry of the oldest pause that waits, with the later ones under `also_waiting`.
"""

import hashlib
import json
import os
import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from collapsescope.app import files
from collapsescope.app.errors import InputError
from collapsescope.core.agent.policy import SPEC

FORMAT = 1
CHECKPOINTS_KEPT = 5
RECENT_ENTRIES = 200
LOG, MARKER, STATE = ".collapse.log", ".collapse.pause", ".collapse"
OWNER_ONLY = 0o600

Record = dict[str, Any]

_CHECKPOINT = re.compile(r"collapse-\d{8}T\d{12}Z-[0-9a-f]{16}\.json")


@dataclass(frozen=True)
class LoggedEvent:
    """Something to log. Its `entry` and `checkpoint` are made only if it is new.

    `aliases` are the ids under which an earlier look at the run may have logged it.
    """

    id: str
    entry: Callable[[], Record]
    checkpoint: Callable[[], Record] | None = None
    pauses: bool = False
    location: str = SPEC.checkpoint_location
    aliases: frozenset[str] = frozenset()


def paused(folder: str | os.PathLike[str] = ".") -> bool:
    """Whether a watcher or a guard working in this folder waits for a person's approval."""
    return (Path(folder) / MARKER).exists()


def identity(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def short_id(pause: Record) -> str:
    """Enough of a pause's id for a person to name it by."""
    return str(pause["id"])[:6]


def note(kind: str, status: str, text: str) -> Record:
    """A log line that is not an event, with the fields of COLLAPSE.md's template."""
    return {
        "collapse_type": kind,
        "action_taken": kind,
        "recovery_status": status,
        "evidence": text,
        "context_utilisation_pct": None,
        "session_id": None,
    }


def save(path: Path, record: Record) -> None:
    files.write(path, json.dumps({"format": FORMAT, **record}, indent=1).encode())


def load(path: Path) -> Record | None:
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) else None


class Folder:
    """`approved_sessions` have had a pause approved; `guarded` are the entries of Guards."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.approved_sessions: set[str] = set()
        self.guarded: dict[str, Record] = {}
        self._recent: deque[Record] = deque(maxlen=RECENT_ENTRIES)
        self._ids: set[str] = set()
        self._paused: dict[str, Record] = {}
        self._approved: set[str] = set()
        self._about: dict[str, dict[str, Record]] = {}
        self._bytes_read = 0
        self._lock: FileLock | None = None
        self._has_empty_marker = False

    @property
    def state(self) -> Path:
        with files.writing(self.path / STATE):
            (self.path / STATE).mkdir(0o700, exist_ok=True)
        return self.path / STATE

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Every write in the folder happens inside this, with the log read up to date."""
        self._lock = self._lock or FileLock(self.state / "lock")
        with files.writing(self.path), self._lock:
            self.refresh()
            yield

    def prepare(self, location: str) -> None:
        """Clear up after a kill, and find out now, not at the first event, if writing fails."""
        with self.locked():
            files.remove_partials(self.path, MARKER)
            files.remove_partials(self.state, "*")
            for folder in self._checkpoint_folders(location):
                files.remove_partials(folder, "collapse-*")
            tempfile.TemporaryFile(dir=self.path).close()
            with files.writing(self.path / LOG), suppress(FileNotFoundError):
                (self.path / LOG).open("r+b").close()

    # The log

    @property
    def entries(self) -> list[Record]:
        return list(self._recent)

    def refresh(self) -> None:
        """Take in the lines that anyone has added to the log."""
        with suppress(FileNotFoundError), (self.path / LOG).open("rb") as file:
            if self._bytes_read <= os.fstat(file.fileno()).st_size:
                file.seek(self._bytes_read)
            for line in file:
                if line.endswith(b"\n"):
                    self._bytes_read = file.tell()
                    with suppress(ValueError, TypeError, AttributeError, KeyError):
                        self._remember(json.loads(line))

    def _remember(self, entry: Record) -> None:
        self._ids.add(entry.get("id", ""))
        if "approves" in entry:
            self._approved.add(entry["approves"])
            self.approved_sessions.add(entry["session_id"])
        if entry.get("recovery_status") == "paused":
            self._paused[entry["id"]] = entry
        if "series" in entry:
            self._about.setdefault(entry["session_id"], {})[entry["id"]] = entry
        if "conversation" in entry:
            self.guarded[entry["id"]] = entry
        self._recent.append(entry)

    def has(self, *ids: str) -> bool:
        return not self._ids.isdisjoint(ids)

    def approved_entry(self, ids: frozenset[str]) -> Record | None:
        """The entry of an approved pause with one of these ids."""
        return next(
            (self._paused[found] for found in ids & self._approved & self._paused.keys()), None
        )

    def about(self, session: str) -> list[Record]:
        """The entries about the runs of one name in a trajectory, oldest first."""
        return list(self._about.get(session, {}).values())

    def log(self, entry: Record) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        line = json.dumps({"format": FORMAT, **entry, "timestamp": now}).encode() + b"\n"
        path = self.path / LOG
        with self.locked(), files.writing(path), path.open("a+b") as file:
            # A shared disk may have no permissions, or the log another owner.
            with suppress(PermissionError):
                path.chmod(OWNER_ONLY)
            # What lies past the last whole line is what a kill left of an earlier one.
            file.truncate(min(self._bytes_read, file.seek(0, os.SEEK_END)))
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self.refresh()

    # Checkpoints

    def _checkpoint_folders(self, location: str) -> Iterator[Path]:
        """A policy chooses the folder, if it lies inside this one, and never the file's name."""
        for wanted in (Path(location).parent, Path("checkpoints")):
            with suppress(OSError, ValueError, RuntimeError):
                folder = (self.path / wanted).resolve()
                if folder.is_relative_to(self.path):
                    yield folder

    def checkpoint(self, event: str, location: str, content: Record) -> str:
        """Save it, and remove the oldest of those that no waiting pause refers to."""
        folder = self.state
        for wanted in self._checkpoint_folders(location):
            with suppress(OSError):
                wanted.mkdir(parents=True, exist_ok=True)
                folder = wanted
                break
        path = next(folder.glob(f"collapse-*-{event}.json"), None)
        path = path or folder / f"collapse-{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z-{event}.json"
        save(path, content)
        needed = {self.path / str(pause.get("checkpoint")) for pause in self.pauses}
        saved = sorted(file for file in folder.iterdir() if _CHECKPOINT.fullmatch(file.name))
        for old in set(saved[:-CHECKPOINTS_KEPT]) - needed:
            old.unlink(missing_ok=True)
        return path.relative_to(self.path).as_posix()

    # Pauses

    @property
    def pauses(self) -> list[Record]:
        """The events that wait for approval, oldest first. A marker made by hand is one too."""
        try:
            made = (self.path / MARKER).stat().st_mtime_ns
        except FileNotFoundError:
            return []
        first = load(self.path / MARKER) or {}
        later = first.pop("also_waiting", [])
        if "id" not in first:
            why = "The marker was made by hand, or while the disk was full."
            made_up = note("by hand", "paused", why) | {"id": identity(made), "session_id": MARKER}
            first = made_up | first
        return [first, *later]

    def _write_marker(self, pauses: list[Record]) -> None:
        if pauses:
            save(self.path / MARKER, pauses[0] | {"also_waiting": pauses[1:]})
        else:
            (self.path / MARKER).unlink(missing_ok=True)

    def pause(self, entry: Record) -> None:
        pauses = self.pauses
        if self._has_empty_marker:
            pauses = [pause for pause in pauses if pause["session_id"] != MARKER]
        if entry["id"] not in {*self._approved, *(pause["id"] for pause in pauses)}:
            self._write_marker([*pauses, entry])
        self._has_empty_marker = False

    def pause_without_room(self) -> None:
        """An empty file fits on a full disk. The next `pause` fills it in."""
        with suppress(OSError):
            (self.path / MARKER).touch(OWNER_ONLY, exist_ok=False)
            self._has_empty_marker = True

    def describe(self, entry: Record) -> list[str]:
        """A pause's event and its checkpoint, for the person who is to approve."""
        lines = f"{entry.get('session_id')}: {entry.get('evidence', '')}".splitlines()
        if name := entry.get("checkpoint"):
            stored = load(self.path / str(name)) or {}
            held = stored.get("advice", "no longer there")
            if "turns" in stored:
                held = f"{len(stored['turns'])} turns, and a compacted context"
            lines.append(f"Checkpoint: {name} ({held})")
        return lines

    def approve(self, by: str, pause_id: str) -> bool:
        """Clear the pause with this id, and no other. False if it no longer waits."""
        with self.locked():
            pauses = self.pauses
            entry = next((pause for pause in pauses if pause["id"] == pause_id), None)
            if entry is None:
                return False
            if pause_id not in self._approved:
                about = {name: entry.get(name) for name in ("session_id", "checkpoint")}
                about |= {"approved_by": by, "approves": pause_id}
                self.log(note("approval", "approved", f"Approved by {by}.") | about)
            self._write_marker([pause for pause in pauses if pause is not entry])
        return True

    def honour_flag(self, is_set: bool, report: Callable[[str], None]) -> None:
        """COLLAPSE_CLEARED clears the oldest pause that it finds when it is set, and no other."""
        used = self.path / STATE / "flag-used.json"
        if not is_set:
            used.unlink(missing_ok=True)
        elif not used.exists():
            with self.locked():
                save(used, {})
                try:
                    for pause in self.pauses[:1]:
                        self.approve("the COLLAPSE_CLEARED flag", pause["id"])
                        report(
                            f"COLLAPSE_CLEARED has cleared the pause of {pause['session_id']}. "
                            "Unset it before it can clear another."
                        )
                except InputError:
                    used.unlink()
                    raise
