"""The words for each kind of system, and numbers with no more digits than they deserve."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from collapsescope.app.errors import printable
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.options import SystemKind
from collapsescope.core.collapse.cycles import DAY

_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.25}


@dataclass(frozen=True)
class Terms:
    """What a system's steps and outputs are called, and what one can go back to."""

    step: str
    outputs: str
    kind_of: str
    saved: str


TERMS: dict[SystemKind, Terms] = {
    "training": Terms(step="step", outputs="outputs", kind_of="output", saved="checkpoint"),
    "outputs": Terms(step="version", outputs="answers", kind_of="output", saved="version"),
    "catalogue": Terms(step="period", outputs="items", kind_of="item", saved="policy"),
}


def period_word(run: JudgedRun) -> str:
    """What one of a log's steps is on the calendar, such as "day"."""
    if run.source.time_kind != "date":
        return run.step_word
    days = float(np.diff(run.source.axis).min()) / DAY
    fitting = (word for word, length in _DAYS.items() if 0.9 < days / length < 1.05)
    return next(fitting, "period")


def levels(run: JudgedRun, *entropies: float) -> list[str]:
    """Levels of diversity on the run's own scale: as logged, or as a number of kinds."""
    return rounded(*entropies) if run.in_nats else list(map(states_worth, entropies))


def with_unit(run: JudgedRun, level: str) -> str:
    return level if run.in_nats else kinds(run, level)


def kinds(run: JudgedRun, number: str) -> str:
    """Effective states, in plain words: "7 kinds of output"."""
    return f"{number} {'kind' if number == '1' else 'kinds'} of {TERMS[run.kind].kind_of}"


def moved(before: str, after: str, after_with_unit: str = "") -> str:
    verb = "stayed at" if before == after else f"went from {before} to"
    return f"{verb} {after_with_unit or after}"


def effective(entropy: float) -> float:
    """The effective number of states. The cap keeps a summed entropy from overflowing."""
    return math.exp(min(entropy, 700))


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is neither."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def fine_percent(share: float) -> str:
    """With a tenth below 10%, where a rate's change would otherwise not show."""
    return f"{share:.1%}" if 0.001 <= share < 0.095 else percent(share)


def as_text(columns: Mapping[str, Sequence[object]]) -> dict[str, list[str]]:
    """A table's cells, as they are printed."""

    def cell(value: object) -> str:
        if value is None or isinstance(value, bool):
            return {None: "–", True: "yes", False: "no"}[value]
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}" if value else "0"
        return printable(str(value))

    return {title: list(map(cell, values)) for title, values in columns.items()}


def states_worth(entropy: float) -> str:
    number = effective(entropy)
    if number >= 1e7:
        return f"{number:.1e}"
    return f"{number:,.0f}" if number >= 10 else f"{number:.1f}".removesuffix(".0")


def round_step(span: float, least: int, most: int) -> float:
    """1, 2 or 5 times a power of ten, near `span` / `least`, that cuts it into `most` at most."""
    unit = 10 ** math.floor(math.log10(span / least))
    return float(next(unit * times for times in (1, 2, 5, 10) if span / (unit * times) <= most))


def rounded(*values: float) -> list[str]:
    """Two or three digits of the largest, or up to five where it takes that to tell them apart."""
    values = tuple(map(float, values))  # numpy's own numbers take ten times as long to round.
    largest, spread = max(map(abs, values)), max(values) - min(values)
    if largest == 0 or not 1e-6 < largest < 1e12:
        return [f"{value + 0.0:.3g}" for value in values]
    size = math.floor(math.log10(largest))
    places = max(1 - size, min(-math.floor(math.log10(spread or largest)), 4 - size), 0)
    if round(max(values), places) == round(min(values), places):
        places = max(1 - size, 0)
    shown = [f"{round(value, places) + 0.0:,.{places}f}" for value in values]
    return [text if text.strip("0.") else "0" for text in shown]
