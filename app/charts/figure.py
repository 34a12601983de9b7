"""A figure as plain series, lines, bands and marks. Renderers only draw what is described here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from collapsescope.app.errors import printable, shortened
from collapsescope.core.collapse.limits import fall_of
from collapsescope.core.series import Bools, Floats, Ints

MAX_POINTS = 3_000

Style = Literal["solid", "dashed", "faint", "stacked"]

# On an axis of dates.


@dataclass(frozen=True, eq=False)
class Line:
    """NaN breaks the line. `texts` name the points; a `stacked` line is filled onto the last.

    `true_y` has the values of a line that is not drawn to the axis's scale.
    """

    name: str
    x: Floats
    y: Floats
    colour: str
    style: Style = "solid"
    texts: Sequence[str] = ()
    in_legend: bool = False
    true_y: Floats | None = None


@dataclass(frozen=True, eq=False)
class Band:
    x: Floats
    low: Floats
    high: Floats
    colour: str
    name: str = ""


@dataclass(frozen=True, eq=False)
class Points:
    """With `low` and `high`, each point has an error bar."""

    name: str
    x: Floats
    y: Floats
    colour: str
    shape: str = "●"
    low: Floats | None = None
    high: Floats | None = None
    texts: Sequence[str] = ()
    in_legend: bool = False
    size: float | Floats = 8
    true_y: Floats | None = None


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells centred on `x` and `y`, a row per y, each with a colour, an opacity and a text."""

    x: Floats
    y: Floats
    colours: Sequence[Sequence[str]]
    opacity: Floats
    texts: Sequence[Sequence[str]]


Layer = Band | Grid | Line | Points


@dataclass(frozen=True)
class Tag:
    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Rule:
    """A threshold across a panel, with its bad side shaded. A dragged `slider` moves it.

    With a `reference` entropy, `value` is the share of its effective states that is lost. The
    label is followed by the value if it is `valued`. A `start` or an `end` is on the x axis.
    """

    value: float
    label: str
    colour: str
    shade: Literal["below", "above"] | None = None
    slider: str | None = None
    reference: float | None = None
    valued: bool = True
    start: float | None = None
    end: float | None = None

    @property
    def level(self) -> float:
        return self.value if self.reference is None else self.reference - fall_of(self.value)

    def stretch(self, x: "Axis") -> tuple[float, float]:
        return (
            x.span[0] if self.start is None else self.start,
            x.span[1] if self.end is None else self.end,
        )

    @property
    def text(self) -> str:
        if not self.valued:
            return self.label
        if self.reference is not None:
            return f"{self.label} {self.value:.0%} lost"
        return f"{self.label} {self.value:.{3 if 0 < self.value < 0.1 else 2}f}"


@dataclass(frozen=True)
class Region:
    """A named rectangle; None runs to the panel's edge."""

    x0: float | None
    x1: float | None
    y0: float | None
    y1: float | None
    label: str
    colour: str


@dataclass(frozen=True)
class Mark:
    x: float
    label: str
    colour: str


@dataclass(frozen=True)
class Axis:
    """Dates are milliseconds since 1970; an axis of names has a `ticks` entry for some of them."""

    label: str
    span: tuple[float, float]
    kind: Literal["number", "date", "name", "percent"] = "number"
    ticks: Sequence[tuple[float, str]] = ()

    def with_headroom(self, share: float) -> "Axis":
        """For labels above the data."""
        low, high = self.span
        return replace(self, span=(low, high + share * (high - low)))


SHARE = Axis("share", (0, 1.05), "percent")


@dataclass(frozen=True, eq=False)
class Panel:
    """`hint` stands along its top.

    A panel with an `x` of its own has none of the figure's marks, and no strip.
    """

    title: str
    y: Axis
    layers: Sequence[Layer]
    rules: Sequence[Rule] = ()
    regions: Sequence[Region] = ()
    tags: Sequence[Tag] = ()
    hint: str = ""
    x: Axis | None = None

    @property
    def rules_in_view(self) -> list[Rule]:
        return [rule for rule in self.rules if self.y.span[0] <= rule.level <= self.y.span[1]]


@dataclass(frozen=True)
class Strip:
    """The verdict along the x axis: stretch i has `verdicts[i]`, from `edges[i]` to the next."""

    edges: list[float]
    verdicts: list[int]


@dataclass(frozen=True)
class LegendEntry:
    name: str
    colour: str
    shape: str


@dataclass(frozen=True, eq=False)
class Figure:
    """One panel, or several on one x axis, two to a row."""

    description: str
    x: Axis
    panels: Sequence[Panel]
    marks: Sequence[Mark] = ()
    strip: Strip | None = None
    legend: str = ""

    def legend_entries(self) -> list[LegendEntry]:
        entries: dict[str, LegendEntry] = {}
        for layer in (layer for panel in self.panels for layer in panel.layers):
            if isinstance(layer, Line | Points) and layer.in_legend:
                shape = layer.shape if isinstance(layer, Points) else "■"
                entries.setdefault(layer.name, LegendEntry(layer.name, layer.colour, shape))
        return list(entries.values())


def extremes(values: Floats, limit: int = MAX_POINTS) -> Ints:
    """Which points to draw: all of a short series, else each stretch's lowest and highest."""
    if len(values) <= limit:
        return np.arange(len(values))
    size = math.ceil(2 * len(values) / limit)
    rows = np.append(values, np.full(-len(values) % size, np.nan)).reshape(-1, size)
    lowest = np.nan_to_num(rows, nan=np.inf).argmin(axis=1)
    highest = np.nan_to_num(rows, nan=-np.inf).argmax(axis=1)
    starts = np.arange(len(rows)) * size
    return np.unique(np.r_[0, starts + lowest, starts + highest, len(values) - 1])


def thinned(
    name: str, x: Floats, y: Floats, colour: str, limit: int = MAX_POINTS, **look: Any
) -> Line:
    """A line through the values that are known, or through their `extremes`."""
    known = np.flatnonzero(np.isfinite(y))
    kept = known[extremes(y[known], limit)]
    return Line(name, x[kept], y[kept], colour, **look)


def short(name: str, limit: int = 28) -> str:
    return shortened(printable(name), limit)


def band(x: Floats, low: Floats, high: Floats, colour: str, limit: int = MAX_POINTS) -> Band:
    """A long band is thinned to its envelope."""
    known = ~np.isnan(low)
    x, low, high = x[known], low[known], high[known]
    if len(x) <= limit // 3:
        return Band(x, low, high, colour)
    starts = np.linspace(0, len(x) - 1, limit // 3).astype(int)
    return Band(
        x[starts], np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts), colour
    )


def off_scale(x: Floats, y: Floats, axis: Axis, colour: str) -> list[Layer]:
    """Arrows along the edge of a panel, where a series lies beyond it."""
    low, high = axis.span
    inset = 0.03 * (high - low)
    layers: list[Layer] = []
    for beyond, edge, shape in ((y > high, high - inset, "▲"), (y < low, low + inset, "▼")):
        at = np.flatnonzero(beyond)
        if len(at):
            furthest = y[at][np.abs(y[at] - edge).argmax()]
            at = at[:: len(at) // 30 + 1]
            name, level = f"off the scale, to {furthest:.3g}", np.full(len(at), edge)
            layers.append(Points(name, x[at], level, colour, shape, in_legend=True, true_y=y[at]))
    return layers


def span(*values: Floats | float, pad: float = 0.05) -> tuple[float, float]:
    """The range of all finite values, with a margin."""
    every = np.concatenate([np.ravel(series) for series in values])
    finite = every[np.isfinite(every)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    margin = pad * (high - low) or pad
    return low - margin, high + margin


def tag_inside(inside: Bools, x: Floats, y: Floats, text: str) -> Tag:
    """Name an area deep inside it: amid the last cells left when the area is worn away."""
    while True:
        padded = np.pad(inside, 1)
        core = inside & padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
        if not core.any():
            break
        inside = core
    cells = np.argwhere(inside)
    row, column = cells[np.abs(cells - cells.mean(axis=0)).sum(axis=1).argmin()]
    return Tag(float(x[column]), float(y[row]), text)
