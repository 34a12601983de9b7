"""Steps that a program hands over, as a log in memory that is read like any growing file."""

import bisect
import csv
import io
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO, Any

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.growing.tail import REVIEW_GROWTH, Growth
from collapsescope.app.read.source import Source


@dataclass(frozen=True, kw_only=True)
class _Unjoined(Source):
    """Most looks read only the new rows, and joining them all would take longer than that."""

    join: Callable[[], bytes]

    def raw(self) -> IO[bytes]:
        return io.BytesIO(self.join())

    @property
    def size(self) -> int:
        return len(self.join())


class StepLog:
    """JSON Lines of metrics, or a CSV of counts. `rows` has the bytes of each of `steps`.

    An earlier step than the last undoes all from there on.
    """

    def __init__(self) -> None:
        self.steps: list[float] = []
        self.rows: list[bytes] = []
        self.counted = self.scored = False
        self._given = self._reviewed = 0

    def add_metrics(self, step: float, values: Mapping[str, float]) -> None:
        self._add(step, json.dumps({"step": step, **values}) + "\n", counted=False)

    def add_counts(
        self, step: float, values: Mapping[str, float], amounts: Mapping[object, float]
    ) -> None:
        if others := values.keys() - {"score"}:
            raise InputError(f"Only a score goes with counts, not {quote(min(others))}.")
        text, score = io.StringIO(), values.get("score", "")
        csv.writer(text, lineterminator="\n").writerows(
            # The reader takes a state of several lines for a stray quotation mark.
            (step, " ".join(str(state).splitlines()), amount, score)
            for state, amount in amounts.items()
        )
        self._add(step, text.getvalue(), counted=True)
        if values and not self.scored:
            self.scored, self._given = True, 0

    def _add(self, step: float, row: str, *, counted: bool) -> None:
        if self.rows and self.counted != counted:
            raise InputError("Give counts at every step or at none.")
        self.counted = counted
        if self.steps and (step < self.steps[-1] or (counted and step == self.steps[-1])):
            kept, self._given = bisect.bisect_left(self.steps, step), 0
            del self.steps[kept:], self.rows[kept:]
        self.steps.append(step)
        self.rows.append(row.encode(errors="backslashreplace"))

    @property
    def source(self) -> Source:
        return Source(self._name, self._joined())

    def growth(self, *, review: bool) -> Growth:
        """What has come since the last call. A step is whole once it is given, as if quiet."""
        new = b"".join(self.rows[self._given :]) if self._given else None
        self._given = len(self.rows)
        if review := review or new is None or self._given > REVIEW_GROWTH * self._reviewed:
            self._reviewed = self._given
        whole = _Unjoined(self._name, join=self._joined)
        return Growth(whole, new, quiet=True, finished=False, review=review)

    @property
    def _name(self) -> str:
        return "steps.csv" if self.counted else "steps.jsonl"

    def _joined(self) -> bytes:
        # An empty column called "score" would have the watcher wait for one.
        header = b"step,state,count,score\n" if self.scored else b"step,state,count,unused\n"
        return b"".join([header, *self.rows] if self.counted else self.rows)


def number(value: Any) -> float | None:
    """None for all but one number, which may be NumPy's or a tensor's."""
    if type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    if isinstance(value, str | bytes | bool) or math.prod(getattr(value, "shape", ())) != 1:
        return None
    try:
        value = value.item() if hasattr(value, "item") else value
        return value if type(value) is int else float(value)
    except (TypeError, ValueError):
        return None


def amounts_of(counts: Any) -> dict[object, float]:
    """The states that were seen, from a mapping or a list."""
    try:
        pairs = counts.items() if hasattr(counts, "items") else enumerate(counts)
        found = {state: number(count) for state, count in pairs}
    except TypeError:
        found = {}
    seen = {state: each for state, each in found.items() if each and 0 < each < math.inf}
    if not seen or any(each != 0 for state, each in found.items() if state not in seen):
        raise InputError(
            'counts must say how often each state was seen, as {"a": 12, "b": 3} or [12, 3]. '
            "For a list of outputs, pass collections.Counter(outputs)."
        )
    return seen
