"""A figure as SVG, for reports. Lines differ in their dashes too, so that it reads in greyscale."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from html import escape
from itertools import cycle, groupby, pairwise
from typing import Any

import numpy as np

from collapsescope.app.read.cells import dates
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.terms import round_step
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.cycles import DAY
from collapsescope.core.series import Floats

from . import palette
from .figure import Axis, Band, Figure, Grid, Layer, Line, Panel, Points, Rule, Strip

WIDTH = 680
_DASHES = ("5 3", "1.5 2.5", "9 3", "7 3 1.5 3", "3 5", "12 3 3 3", "1.5 6", "4 1.5")


def to_svg(figure: Figure, panel_height: int = 135, whole: int = WIDTH) -> str:
    """It is scaled to the page, so a `whole` width that is less makes its type larger."""
    columns = min(len(figure.panels), 2)
    rows = math.ceil(len(figure.panels) / columns)
    dashed = dict.fromkeys(
        layer.name
        for panel in figure.panels
        for layer in panel.layers
        if isinstance(layer, Line) and layer.style == "dashed"
    )
    dashes = dict(zip(dashed, cycle(_DASHES)))
    parts, top = _legend(figure, dashes, whole)
    for at, panel in enumerate(figure.panels):
        row, column = divmod(at, columns)
        left = column * whole / columns
        # The last panel takes what is left of its row.
        width = whole - left if panel is figure.panels[-1] else whole / columns
        box = left + 44, top + 20 + row * (panel_height + 42), width - 54, panel_height
        frame = Frame(*box, panel.x or figure.x, panel.y, dashes)
        frame.draw(panel, figure, named_marks=not at)
        last = row == rows - 1
        frame.axes(figure.strip if last and not panel.x else None, titled=last)
        parts += frame.parts
    height = top + rows * (panel_height + 42) + (30 if figure.strip else 12)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {whole} {height}" role="img" '
        f'aria-label="{escape(figure.description)}" font-family="Libertinus Serif, Georgia, serif" '
        f'font-size="11" fill="{palette.INK}">{"".join(parts)}</svg>'
    )


def _legend(figure: Figure, dashes: dict[str, str], whole: int) -> tuple[list[str], int]:
    parts, x, y = [text_at(figure.legend, 44, 11)], 44 + 5.4 * len(figure.legend), 11
    for entry in figure.legend_entries():
        if x + 34 + 5.6 * len(entry.name) > whole:
            x, y = 44, y + 14
        if entry.shape == "■":
            style: dict[str, Any] = {"stroke": entry.colour, "stroke_width": 1.6}
            dash = dashes.get(entry.name)
            parts.append(element("path", d=f"M{x:.0f} {y - 4}h24", **style, stroke_dasharray=dash))
        else:
            parts.append(text_at(entry.shape, x + 24, y, "end", fill=entry.colour))
        parts.append(text_at(entry.name, x + 28, y))
        x += 40 + 5.6 * len(entry.name)
    return parts, y + 4


def element(name: str, content: str = "", **attributes: Any) -> str:
    listed = "".join(
        f' {key.replace("_", "-")}="{round(value, 2) if isinstance(value, float) else value}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{listed}>{content}</{name}>"


def text_at(text: str, x: float, y: float, anchor: str = "start", **style: Any) -> str:
    return element("text", escape(text), x=float(x), y=float(y), text_anchor=anchor, **style)


# By the fewest days that the axis spans.
_DATE_FORMS = {3000: "%Y", 240: "%Y-%m", 4: "%Y-%m-%d", 0: "%m-%d %H:%M"}


def ticks(axis: Axis) -> list[tuple[float, str]]:
    low, high = axis.span
    if axis.ticks:
        return list(axis.ticks)
    if axis.kind == "date":
        days = (high - low) / DAY
        form = next(form for least, form in _DATE_FORMS.items() if days >= least)
        places = np.linspace(low, high, 9)[1::2].tolist()
        if days >= 4:
            # A label that names a day stands at its start, as that day's value does.
            first, apart = math.ceil(places[0] / DAY), round(days / 4)
            places = [
                day * DAY for day in range(first, math.floor(high / DAY - days / 20) + 1, apart)
            ]
        labels = [dates.moment_at(at).strftime(form) for at in places]
        if form == "%Y":
            places = [dates.milliseconds(datetime(int(year), 1, 1)) for year in labels]
        return list(zip(places, labels, strict=True))
    step = round_step(high - low, 5, 6)
    values = [at * step for at in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [
        (value, f"{value:.0%}" if axis.kind == "percent" else f"{value:.10g}") for value in values
    ]


@dataclass
class Frame:
    """One panel. `labels` has the left end, right end and baseline of each label placed so far."""

    left: float
    top: float
    width: float
    height: float
    x_axis: Axis
    y_axis: Axis
    dashes: dict[str, str]
    parts: list[str] = field(default_factory=list)
    labels: list[tuple[float, float, float]] = field(default_factory=list)

    # Interpolating also clamps, which keeps everything inside the frame.
    def x(self, value: Any) -> Any:
        return np.interp(value, self.x_axis.span, (self.left, self.left + self.width))

    def y(self, value: Any) -> Any:
        return np.interp(value, self.y_axis.span, (self.top + self.height, self.top))

    def add(self, name: str, **attributes: Any) -> None:
        self.parts.append(element(name, **attributes))

    def text(self, text: str, x: float, y: float, anchor: str = "start", **style: Any) -> None:
        self.parts.append(text_at(text, x, y, anchor, **style))

    def box(self, x0: float, y0: float, x1: float, y1: float, colour: str, opacity: float) -> None:
        outline = f"M{x0:.1f} {y0:.1f}H{x1:.1f}V{y1:.1f}H{x0:.1f}z"
        self.add("path", d=outline, fill=colour, fill_opacity=opacity)

    def line(
        self, path: str, colour: str, width: float = 1, dash: str | None = None, **more: Any
    ) -> None:
        stroke = {"stroke": colour, "stroke_width": width, "stroke_dasharray": dash}
        self.add("path", d=path, fill="none", **stroke, **more)

    def label(self, text: str, x: float, y: float, anchor: str = "start", **style: Any) -> None:
        """On a pale patch, so that it reads where it crosses a line."""
        width = (6.4 if style else 5.2) * len(text)
        start = x - {"start": 0, "middle": width / 2, "end": width}[anchor]
        start = min(max(start, self.left + 1), self.left + self.width - width)
        self.labels.append((float(start), float(start + width), y))
        self.box(start - 1, y - 9, start + width, y + 2, "#FFFFFF", 0.7)
        self.text(text, start, y, **style)

    def label_clear(self, text: str, spots: list[tuple[float, float]]) -> None:
        """At the first spot where it meets no other label."""
        width = 5.2 * len(text)
        inside = [(min(x, self.left + self.width - width), y) for x, y in spots]

        def is_free(x: float, y: float) -> bool:
            return not any(
                x < right + 3 and left < x + width + 3 and abs(y - baseline) < 11
                for left, right, baseline in self.labels
            )

        self.label(text, *next((spot for spot in inside if is_free(*spot)), inside[0]))

    def ends(self, rule: Rule) -> tuple[float, float]:
        start, end = rule.stretch(self.x_axis)
        return self.x(start), self.x(end)

    def draw(self, panel: Panel, figure: Figure, *, named_marks: bool) -> None:
        bottom = self.top + self.height
        centre = self.left + self.width / 2
        self.text(panel.title, self.left, self.top - 6, font_weight="bold", font_size=12)
        for rule in panel.rules_in_view:
            if rule.shade:
                edge = bottom if rule.shade == "below" else self.top
                left, right = self.ends(rule)
                self.box(left, self.y(rule.level), right, edge, rule.colour, 0.1)
        for layer in panel.layers:
            self.layer(layer)
        if panel.hint:
            self.label(panel.hint, centre, self.top + 9, "middle")
        for rule in panel.rules_in_view:
            y, (left, right) = self.y(rule.level), self.ends(rule)
            dash = "6 3" if rule.shade else "1.5 2.5"
            self.line(f"M{left:.1f} {y:.1f}H{right:.1f}", rule.colour, 1, dash)
            y += 11 if y < self.top + 14 else -3
            along = range(int(left), int(right) + 1, 10)
            self.label_clear(rule.text, [(x, row) for row in (y, y + 14) for x in along])
        marks = () if panel.x else figure.marks
        for mark in marks:
            start = self.top + (13 if panel.hint else 0)
            self.line(f"M{self.x(mark.x):.1f} {start:.1f}V{bottom:.1f}", mark.colour, 1, "3 2")
        if named_marks:
            rows = range(9, int(self.height), 12)
            for mark in marks:
                self.label_clear(mark.label, [(self.x(mark.x) + 3, self.top + y) for y in rows])
        for tag in panel.tags:
            self.label(tag.text, self.x(tag.x), self.y(tag.y) + 4, "middle", font_weight="bold")

    def path(self, x: Floats, y: Floats) -> str:
        known = ~np.isnan(y)
        starts = ~np.r_[False, known[:-1]]
        across, down = self.x(x[known]).tolist(), self.y(y[known]).tolist()
        points = zip(starts[known].tolist(), across, down, strict=True)
        return "".join(
            f"M{a:.1f} {b:.1f}h0" if start else f"L{a:.1f} {b:.1f}" for start, a, b in points
        )

    def layer(self, layer: Layer) -> None:
        match layer:
            case Band() if len(layer.x):
                outline = self.path(
                    np.r_[layer.x, layer.x[::-1]], np.r_[layer.low, layer.high[::-1]]
                )
                self.add("path", d=f"{outline}z", fill=layer.colour, fill_opacity=0.16)
            case Line() if not np.isnan(layer.y).all():
                faint = layer.style == "faint"
                dash = self.dashes.get(layer.name) if layer.style == "dashed" else None
                ends = {} if dash else {"stroke_linecap": "round", "stroke_linejoin": "round"}
                width = 0.7 if faint else 1.2 if dash else 1.6
                width = 7 if len(layer.x) == 1 and not dash else width
                path, opacity = self.path(layer.x, layer.y), 0.5 if faint else None
                self.line(path, layer.colour, width, dash, stroke_opacity=opacity, **ends)
            case Points():
                self.points(layer)
            case Grid():
                self.grid(layer)

    def points(self, layer: Points) -> None:
        radius = float(np.mean(layer.size)) * 0.38
        places = zip(self.x(layer.x).tolist(), self.y(layer.y).tolist(), strict=True)
        for at, (x, y) in enumerate(places):
            if layer.low is not None and layer.high is not None:
                low, high = self.y(layer.low[at]), self.y(layer.high[at])
                self.line(f"M{x:.1f} {low:.1f}V{high:.1f}", layer.colour, 1.2)
            if layer.shape in "▲▼◆":
                self.text(layer.shape, x, y + 3.5, "middle", fill=layer.colour)
                continue
            fill = "none" if layer.shape == "○" else layer.colour
            self.add("circle", cx=x, cy=y, r=radius, fill=fill, stroke=layer.colour)

    def grid(self, grid: Grid) -> None:
        def edges(centres: Floats) -> Floats:
            half = float(centres[1] - centres[0]) / 2
            return np.append(centres - half, centres[-1] + half)

        x, y, borders = self.x(edges(grid.x)), self.y(edges(grid.y)), []
        for row, colours in enumerate(grid.colours):
            start = 0
            fills = zip(colours, grid.opacity[row].tolist(), strict=True)
            for (colour, opacity), cells in groupby(fills):
                end = start + len(list(cells))
                self.box(x[start], y[row], x[end], y[row + 1], colour, opacity)
                start = end
            for at, colour in enumerate(colours):
                if at and colour != colours[at - 1]:
                    borders.append(f"M{x[at]:.1f} {y[row]:.1f}V{y[row + 1]:.1f}")
                if row and colour != grid.colours[row - 1][at]:
                    borders.append(f"M{x[at]:.1f} {y[row]:.1f}H{x[at + 1]:.1f}")
        if borders:
            self.line("".join(borders), palette.INK)

    def strip(self, strip: Strip, top: float) -> None:
        stretches = pairwise(self.x(strip.edges).tolist())
        for code, (left, right) in zip(strip.verdicts, stretches, strict=True):
            verdict = Verdict(code)
            colour, opacity = palette.VERDICTS[verdict], 0.25 + 0.13 * code
            self.box(left, top + 3, max(right, left + 0.5), top + 16, colour, opacity)
            name = wording.SHAPES[verdict]
            if right - left > 16 + 5 * len(str(verdict)):
                name += f" {verdict!s}"
            if right - left > 8:
                self.text(name, (left + right) / 2, top + 13, "middle", font_size=10)

    def axes(self, strip: Strip | None, *, titled: bool) -> None:
        bottom = self.top + self.height
        self.line(
            f"M{self.left:.1f} {self.top:.1f}V{bottom:.1f}h{self.width:.1f}", palette.GREY, 0.7
        )
        for value, text in ticks(self.y_axis):
            self.line(f"M{self.left:.1f} {self.y(value):.1f}h-3", palette.GREY, 0.7)
            self.text(text, self.left - 5, self.y(value) + 3, "end", font_size=10)
        x, y = self.left - 34, bottom - self.height / 2
        self.text(self.y_axis.label, x, y, "middle", transform=f"rotate(-90 {x:.1f} {y:.1f})")
        if strip:
            self.strip(strip, bottom)
            bottom += 16
        for value, text in ticks(self.x_axis):
            self.line(f"M{self.x(value):.1f} {bottom:.1f}v3", palette.GREY, 0.7)
            self.text(text, self.x(value), bottom + 13, "middle", font_size=10)
        if titled:
            self.text(self.x_axis.label, self.left + self.width / 2, bottom + 27, "middle")
