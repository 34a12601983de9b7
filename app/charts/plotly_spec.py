"""A figure as Plotly data, and as an overlay of all that moves with the thresholds.

The page paints the overlay on a canvas above the plot, so a slider never makes Plotly redraw.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict
from html import escape
from itertools import cycle, pairwise
from typing import Any

import numpy as np

from collapsescope.app.wording import verdict as wording
from collapsescope.core.collapse import Verdict
from collapsescope.core.series import Floats

from . import palette
from .figure import Axis, Band, Figure, Grid, Layer, Panel, Points, Strip

Json = dict[str, Any]

_SYMBOLS = {
    "●": "circle",
    "○": "circle-open",
    "▲": "triangle-up",
    "▼": "triangle-down",
    "◆": "diamond",
    "■": "square",
}
_COLUMN_GAP = 0.11
_GRID = "rgba(138,143,152,0.2)"


def to_plotly(figure: Figure, height: int) -> Json:
    columns = min(len(figure.panels), 2)
    rows = math.ceil(len(figure.panels) / columns)
    traces: list[Json] = []
    bottom = 66 if figure.strip else 44
    row_gap = 58 / (height - bottom - 26)
    layout: Json = {
        "height": height,
        "margin": {"l": 52, "r": 8, "t": 26, "b": bottom},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "hovermode": "closest",
        "showlegend": False,
    }
    for at, panel in enumerate(figure.panels):
        row, column = divmod(at, columns)
        suffix = str(at + 1) if at else ""
        width = (1 - _COLUMN_GAP * (columns - 1)) / columns
        tall = (1 - row_gap * (rows - 1)) / rows
        left, top = column * (width + _COLUMN_GAP), 1 - row * (tall + row_gap)
        # The last panel takes what is left of its row.
        right = 1 if panel is figure.panels[-1] else min(left + width, 1)
        x = _axis(panel.x or figure.x, [left, right], f"y{suffix}")
        if row < rows - 1:
            del x["title"]
        elif figure.strip and not panel.x:
            x["ticklabelstandoff"] = 22
        layout[f"xaxis{suffix}"] = x | ({"matches": "x"} if at and not panel.x else {})
        layout[f"yaxis{suffix}"] = _axis(panel.y, [max(top - tall, 0), top], f"x{suffix}")
        layout[f"yaxis{suffix}"]["fixedrange"] = len(figure.panels) > 1 and not panel.x
        own = [_trace(layer, panel.y) for layer in panel.layers]
        # Plotly leaves out a panel that has no trace.
        for trace in own or [{"x": [], "y": []}]:
            traces.append(trace | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"})
    return {"data": traces, "layout": layout}


def to_overlay(figure: Figure) -> Json:
    return {
        "panels": [
            {
                "title": panel.title,
                "hint": panel.hint,
                "timed": panel.x is None,
                "rules": [asdict(rule) for rule in panel.rules],
                "tags": [asdict(tag) for tag in panel.tags],
                "regions": [asdict(region) for region in panel.regions],
            }
            for panel in figure.panels
        ],
        "legend": {
            "title": figure.legend,
            "entries": [asdict(entry) for entry in figure.legend_entries()],
        },
        "marks": [asdict(mark) for mark in figure.marks],
        "strip": figure.strip and vars(figure.strip),
        "verdicts": [
            {
                "name": str(verdict),
                "shape": wording.SHAPES[verdict],
                "colour": palette.VERDICTS[verdict],
            }
            for verdict in Verdict
        ],
    }


def _axis(axis: Axis, domain: list[float], anchor: str) -> Json:
    spec: Json = {
        "title": {"text": as_label(axis.label), "standoff": 6},
        "range": axis.span,
        "type": "date" if axis.kind == "date" else "linear",
        "domain": domain,
        "anchor": anchor,
        "gridcolor": _GRID,
        "zeroline": False,
    }
    if axis.kind == "percent":
        spec["tickformat"] = ".0%"
    if axis.ticks:
        spec["tickvals"] = [value for value, _ in axis.ticks]
        spec["ticktext"] = [as_label(label) for _, label in axis.ticks]
    return spec


def as_label(text: str) -> str:
    """Plotly reads labels as HTML."""
    return escape(text, quote=False)


def _numbers(values: Floats, digits: int = 4) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.round(digits).tolist()]


def _tint(colour: str, opacity: float) -> str:
    return f"rgba({','.join(str(part) for part in bytes.fromhex(colour[1:]))},{opacity})"


def _grid(grid: Grid) -> Json:
    rows = zip(grid.colours, grid.opacity.tolist(), strict=True)
    tints, z = np.unique([list(map(_tint, *row)) for row in rows], return_inverse=True)
    scale = [
        [(at + end) / len(tints), tint] for at, tint in enumerate(tints.tolist()) for end in (0, 1)
    ]
    return {
        "type": "heatmap",
        "x": grid.x.tolist(),
        "y": grid.y.tolist(),
        "z": z.reshape(grid.opacity.shape).tolist(),
        "zmin": -0.5,
        "zmax": len(tints) - 0.5,
        "colorscale": scale,
        "showscale": False,
        "text": [list(map(as_label, row)) for row in grid.texts],
        "hovertemplate": "%{x:.3~g}, %{y:.3~g}: %{text}<extra></extra>",
    }


def _trace(layer: Layer, y: Axis) -> Json:
    if isinstance(layer, Grid):
        return _grid(layer)
    # A ten-thousandth of the axis is finer than a pixel, however small the values are.
    digits = 4 + max(-math.floor(math.log10(abs(y.span[1] - y.span[0]) or 1)), 0)
    if isinstance(layer, Band):
        return {
            "x": np.r_[layer.x, layer.x[::-1]].tolist(),
            "y": _numbers(np.r_[layer.low, layer.high[::-1]], digits),
            "mode": "none",
            "fill": "toself",
            "fillcolor": _tint(layer.colour, 0.16),
            "hoverinfo": "skip",
            "legendgroup": layer.name,
        }
    form = ".3f" if digits < 6 else ".3g"
    if y.kind == "percent":
        form = ".1%"
    value = f"%{{y:{form}}}" if layer.true_y is None else "%{customdata:.4g}"
    trace: Json = {
        "x": layer.x.tolist(),
        "y": _numbers(layer.y, digits),
        "name": as_label(layer.name),
        "meta": as_label(layer.name),
        "text": [as_label(text) for text in layer.texts],
        "hovertemplate": (
            f"{'%{text}' if layer.texts else '%{x}'}<br>%{{meta}}: {value}<extra></extra>"
        ),
        "legendgroup": layer.name,
    }
    if layer.true_y is not None:
        trace["customdata"] = _numbers(layer.true_y, 12)
    if isinstance(layer, Points):
        size = np.round(layer.size, 1).tolist()
        marker = {"color": layer.colour, "symbol": _SYMBOLS[layer.shape], "size": size}
        trace |= {"mode": "markers", "marker": marker}
        if layer.low is not None and layer.high is not None:
            trace["error_y"] = {
                "array": _numbers(layer.high - layer.y),
                "arrayminus": _numbers(layer.y - layer.low),
                "color": layer.colour,
                "thickness": 1.5,
                "width": 3,
            }
        return trace
    if layer.style == "stacked":
        fill = {"stackgroup": "all", "fillcolor": _tint(layer.colour, 0.75)}
        return trace | fill | {"mode": "lines", "line": {"width": 0.5, "color": layer.colour}}
    line = {
        "color": _tint(layer.colour, 0.45) if layer.style == "faint" else layer.colour,
        "width": {"solid": 2.2, "dashed": 1.6, "faint": 1.1}[layer.style],
        "dash": "dot" if layer.style == "dashed" else "solid",
    }
    # A step between two gaps has no line to stand on.
    alone = len(layer.y) == 1 or bool(np.isnan(layer.y[2:]).any())
    return trace | {
        "mode": "lines+markers" if alone else "lines",
        "line": line,
        "marker": {"size": 9 if len(layer.y) == 1 else 3},
    }


STANDALONE_HEIGHT = 620


def standalone(figure: Figure, title: str, *, synthetic: bool) -> Any:
    """A Plotly figure for use outside the dashboard, with the overlay drawn into it."""
    from plotly import graph_objects

    spec = to_plotly(figure, STANDALONE_HEIGHT - 60)
    unlisted = {as_label(entry.name) for entry in figure.legend_entries()}
    for trace in spec["data"]:
        trace["showlegend"] = trace.get("name") in unlisted
        unlisted.discard(trace.get("name", ""))
    shapes: list[Json] = []
    labels: list[Json] = []
    for at, panel in enumerate(figure.panels):
        suffix = str(at + 1) if at else ""
        own = {"xref": f"x{suffix} domain", "yref": f"y{suffix} domain"}
        labels += _titles(panel, own)
        shapes += _rules(panel, panel.x or figure.x, {"xref": f"x{suffix}", "yref": f"y{suffix}"})
        if panel.x:
            continue
        timed = own | {"xref": f"x{suffix}"}
        for place, mark in enumerate(figure.marks):
            line = {"color": mark.colour, "dash": "dot", "width": 1.5}
            shapes.append(timed | _box("line", mark.x, mark.x, 0, 1) | {"line": line})
            if not at:
                spot = {"x": mark.x, "y": 1 - 0.08 * place, "yanchor": "top"}
                labels.append(timed | spot | {"text": as_label(mark.label)})
        if figure.strip and at // 2 == (len(figure.panels) - 1) // 2:
            shapes += _strip(figure.strip, timed)
    spec["layout"] |= {
        "height": STANDALONE_HEIGHT,
        "title": {"text": as_label(f"{title} (synthetic data)" if synthetic else title)},
        "margin": spec["layout"]["margin"] | {"t": 86},
        "paper_bgcolor": "white",
        "showlegend": True,
        "legend": {"orientation": "h", "y": -0.16},
        "shapes": shapes,
        "annotations": [label | {"showarrow": False} for label in labels],
    }
    return graph_objects.Figure(spec)


def _box(kind: str, x0: float, x1: float, y0: float, y1: float) -> Json:
    return {"type": kind, "x0": x0, "x1": x1, "y0": y0, "y1": y1}


def _titles(panel: Panel, own: Json) -> Iterator[Json]:
    corner = {"x": 0, "y": 1, "xanchor": "left", "yanchor": "bottom"}
    yield own | corner | {"text": f"<b>{as_label(panel.title)}</b>"}
    if panel.hint:
        yield own | {"x": 0.5, "y": 1, "yanchor": "top", "text": as_label(panel.hint)}


def _rules(panel: Panel, x: Axis, across: Json) -> Iterator[Json]:
    for rule, side in zip(panel.rules_in_view, cycle(["start", "end", "middle"])):
        label = {"text": rule.text, "font": {"size": 11}}
        yield (
            across
            | _box("line", *rule.stretch(x), rule.level, rule.level)
            | {"line": {"color": rule.colour, "dash": "dash", "width": 1.5}}
            | {"label": label | {"textposition": side}}
        )


def _strip(strip: Strip, timed: Json) -> Iterator[Json]:
    for (left, right), code in zip(pairwise(strip.edges), strip.verdicts, strict=True):
        wide = right - left > (strip.edges[-1] - strip.edges[0]) / 5
        yield (
            timed
            | _box("rect", left, right, -0.1, -0.02)
            | {"fillcolor": palette.VERDICTS[Verdict(code)], "line": {"width": 0}}
            | {"label": {"text": str(Verdict(code)) if wide else "", "font": {"size": 11}}}
        )
