"""What the log has told of one run, and the names under which more is added to it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Trajectory
from collapsescope.core.collapse.reference import DEFAULT_LENGTH
from collapsescope.core.series import Floats

from .folder import Folder, Record, identity


@dataclass
class AlertHistory:
    """`entries` are those that still hold; `undone` is the last of those that a rollback undid.

    An entry has the `position` that it is about, and the last one `seen` when it was made.
    """

    series: str
    session: str
    entropy: Floats
    entries: list[Record]
    undone: Record | None
    last_id: str

    @classmethod
    def of(cls, result: JudgedRun, raw: Trajectory, source: str, folder: Folder) -> "AlertHistory":
        """`raw` is the run as read: the states of text change as it grows, and its outputs do not.

        A file that is replaced by another run opens with other entropies, and starts afresh.
        """
        opening = raw.entropy[raw.measured[:DEFAULT_LENGTH]].round(9).tolist()
        series = identity(source, result.name, identity(opening))
        session = session_of(source, result)
        logged = folder.about(session)
        own = [each for each in logged if each["series"] == series]
        entries = [
            each
            for each in _before_method_2(logged, series)
            if each["series"] == series or _may_be_of(each, result)
        ]
        for each in own:
            if "order" in each:
                entries = [*entries[: each["order"]], each]
        last_id = own[-1]["id"] if own else ""
        told = cls(series, session, raw.entropy, entries, None, last_id)
        while entries and not told._holds(entries[-1]):
            undone = entries.pop()
            told.undone = told.undone or undone
        return told

    def last(self, kinds: tuple[str, ...]) -> Record | None:
        return next((e for e in reversed(self.entries) if e["collapse_type"] in kinds), None)

    def add(self, kind: str, position: int, seen: int, **fields: object) -> Record:
        """Each id follows from the one before, so a watcher that is killed finds the same again."""
        self.last_id = identity(self.series, self.last_id, position, kind)
        entry = {"collapse_type": kind, "session_id": self.session, **fields}
        entry |= {"series": self.series, "position": position, "seen": seen}
        entry |= {"order": len(self.entries), "mark": self._mark(position, seen)}
        self.entries.append(entry)
        return entry

    def _mark(self, position: int, seen: int) -> float | None:
        """The newest step may still gain rows, so it marks nothing."""
        value = self.entropy[max(min(position, seen - 1), 0)]
        return None if np.isnan(value) else round(float(value), 9)

    def _holds(self, entry: Record) -> bool:
        if entry["position"] >= len(self.entropy):
            return False
        return "mark" not in entry or entry["mark"] == self._mark(entry["position"], entry["seen"])


def session_of(source: str, result: JudgedRun) -> str:
    return f"{Path(source).name}: {result.name}"


def seen_by(entry: Record) -> int:
    return int(entry["seen" if "seen" in entry else "position"])


def _before_method_2(logged: list[Record], series: str) -> list[Record]:
    """The last run that an earlier release logged, unless another has taken its place since.

    It named a run by its baseline, which is not always the opening.
    """
    earlier = [each for each in logged if "order" not in each]
    later = [each for each in logged if "order" in each]
    if not earlier or (later and later[0]["series"] != series):
        return []
    return [each for each in earlier if each["series"] == earlier[-1]["series"]]


def _may_be_of(entry: Record, result: JudgedRun) -> bool:
    """Such an entry quotes H at its step. That of text depends on the method's states."""
    entropy, at = result.measurement.trajectory.entropy, entry["position"]
    if at >= len(entropy) or result.label(at) != entry.get("step"):
        return False
    return result.text is not None or f"H is {entropy[at]:.2f} " in entry["evidence"]
