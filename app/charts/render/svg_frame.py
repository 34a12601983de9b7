"""One panel of a figure, drawn as SVG."""

import textwrap
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from collapsescope.app.wording import verdict as wording
from collapsescope.core.collapse import Verdict
from collapsescope.core.series import Floats

from .. import palette
from ..figure import Axis, Band, Figure, Grid, Layer, Line, Panel, Points, Strip
from .svg_markup import element, text_at
from .ticks import ticks


@dataclass
class Frame:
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

    def box(self, x0: float, y0: float, x1: float, y1: float, colour: str, opacity: float) -> None:
        self.add(
            "path",
            d=f"M{x0:.1f} {y0:.1f}H{x1:.1f}V{y1:.1f}H{x0:.1f}z",
            fill=colour,
            fill_opacity=opacity,
        )

    def line(
        self, path: str, colour: str, width: float = 1, dash: str | None = None, **more: Any
    ) -> None:
        self.add(
            "path",
            d=path,
            fill="none",
            stroke=colour,
            stroke_width=width,
            stroke_dasharray=dash,
            **more,
        )

    def label(self, text: str, x: float, y: float, anchor: str = "start", **style: Any) -> None:
        """On a pale patch, so that it reads where it crosses a line."""
        width = (6.4 if style else 5.2) * len(text)
        start = np.clip(
            x - {"start": 0, "middle": width / 2, "end": width}[anchor],
            self.left + 1,
            self.left + self.width - width,
        )
        self.labels.append((float(start), float(start + width), y))
        self.box(start - 1, y - 9, start + width, y + 2, "#FFFFFF", 0.7)
        self.parts.append(text_at(text, start, y, **style))

    def label_clear(self, text: str, spots: list[tuple[float, float]]) -> None:
        """At the first spot where it meets no other label."""
        width = 5.2 * len(text)
        inside = [(min(x, self.left + self.width - width), y) for x, y in spots]
        free = (
            (x, y)
            for x, y in inside
            if not any(
                x < b + 3 and a < x + width + 3 and abs(y - c) < 11 for a, b, c in self.labels
            )
        )
        self.label(text, *next(free, inside[0]))

    def draw(self, panel: Panel, figure: Figure, *, named_marks: bool) -> None:
        right, bottom = self.left + self.width, self.top + self.height
        self.parts.append(
            text_at(panel.title, self.left, self.top - 6, font_weight="bold", font_size=12)
        )
        if panel.note:
            for at, words in enumerate(textwrap.wrap(panel.note, 46)):
                self.parts.append(
                    text_at(
                        words,
                        self.left + self.width / 2,
                        self.top + 40 + 15 * at,
                        "middle",
                        font_size=12,
                    )
                )
            return
        for rule in panel.rules_in_view:
            if rule.shade:
                edge = bottom if rule.shade == "below" else self.top
                self.box(self.left, self.y(rule.level), right, edge, rule.colour, 0.1)
        for layer in panel.layers:
            self.layer(layer)
        if panel.hint:
            self.label(panel.hint, self.left + self.width / 2, self.top + 9, "middle")
        for rule in panel.rules_in_view:
            y = self.y(rule.level)
            self.line(
                f"M{self.left:.1f} {y:.1f}H{right:.1f}",
                rule.colour,
                1,
                "6 3" if rule.shade else "1.5 2.5",
            )
            y += 11 if y < self.top + 14 else -3
            self.label_clear(rule.text, [(self.left + x, y) for x in range(0, int(self.width), 10)])
        marks = () if panel.x else figure.marks
        for mark in marks:
            start = self.top + (13 if panel.hint else 0)
            self.line(f"M{self.x(mark.x):.1f} {start:.1f}V{bottom:.1f}", mark.colour, 1, "3 2")
        for mark in marks if named_marks else ():
            rows = range(9, int(self.height), 12)
            self.label_clear(mark.label, [(self.x(mark.x) + 3, self.top + y) for y in rows])
        for tag in panel.tags:
            self.label(tag.text, self.x(tag.x), self.y(tag.y) + 4, "middle", font_weight="bold")

    def path(self, x: Floats, y: Floats) -> str:
        known = ~np.isnan(y)
        starts = ~np.r_[False, known[:-1]]
        points = zip(
            starts[known].tolist(),
            self.x(x[known]).tolist(),
            self.y(y[known]).tolist(),
            strict=True,
        )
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
                self.line(
                    self.path(layer.x, layer.y),
                    layer.colour,
                    width,
                    dash,
                    stroke_opacity=0.5 if faint else None,
                    **ends,
                )
            case Points():
                self.points(layer)
            case Grid():
                self.grid(layer)

    def points(self, layer: Points) -> None:
        radius = float(np.mean(layer.size)) * 0.38
        for at, (x, y) in enumerate(
            zip(self.x(layer.x).tolist(), self.y(layer.y).tolist(), strict=True)
        ):
            if layer.low is not None and layer.high is not None:
                self.line(
                    f"M{x:.1f} {self.y(layer.low[at]):.1f}V{self.y(layer.high[at]):.1f}",
                    layer.colour,
                    1.2,
                )
            if layer.shape in "▲▼◆":
                self.parts.append(text_at(layer.shape, x, y + 3.5, "middle", fill=layer.colour))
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
            for (colour, opacity), cells in groupby(
                zip(colours, grid.opacity[row].tolist(), strict=True)
            ):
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

    def axes(self, strip: Strip | None, *, titled: bool) -> None:
        bottom = self.top + self.height
        self.line(
            f"M{self.left:.1f} {self.top:.1f}V{bottom:.1f}h{self.width:.1f}", palette.GREY, 0.7
        )
        for value, text in ticks(self.y_axis):
            self.line(f"M{self.left:.1f} {self.y(value):.1f}h-3", palette.GREY, 0.7)
            self.parts.append(text_at(text, self.left - 5, self.y(value) + 3, "end", font_size=10))
        turn = f"rotate(-90 {self.left - 34:.1f} {bottom - self.height / 2:.1f})"
        self.parts.append(
            text_at(
                self.y_axis.label,
                self.left - 34,
                bottom - self.height / 2,
                "middle",
                transform=turn,
            )
        )
        if strip:
            for code, (x0, x1) in zip(
                strip.verdicts, pairwise(self.x(strip.edges).tolist()), strict=True
            ):
                verdict = Verdict(code)
                self.box(
                    x0,
                    bottom + 3,
                    max(x1, x0 + 0.5),
                    bottom + 16,
                    palette.VERDICTS[verdict],
                    0.25 + 0.13 * code,
                )
                name = wording.SHAPES[verdict] + f" {verdict!s}" * (
                    x1 - x0 > 16 + 5 * len(str(verdict))
                )
                self.parts.append(
                    text_at(name, (x0 + x1) / 2, bottom + 13, "middle", font_size=10)
                    * (x1 - x0 > 8)
                )
            bottom += 16
        for value, text in ticks(self.x_axis):
            self.line(f"M{self.x(value):.1f} {bottom:.1f}v3", palette.GREY, 0.7)
            self.parts.append(text_at(text, self.x(value), bottom + 13, "middle", font_size=10))
        if titled:
            self.parts.append(
                text_at(self.x_axis.label, self.left + self.width / 2, bottom + 27, "middle")
            )
