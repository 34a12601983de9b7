"""The playground's figures."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from collapsescope.app.wording.n2m import LOOKS
from collapsescope.core.n2m import loop as n2m
from collapsescope.core.n2m.experiments import LogFit
from collapsescope.core.n2m.loop import Floats, Loop, Rollouts
from collapsescope.core.n2m.regime import Regime

from . import palette
from .figure import (
    Axis,
    Band,
    Figure,
    Grid,
    Layer,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
    span,
    tag_inside,
    thinned,
)

RANK = 32


def spread(name: str, values: Floats, colour: str, first: int = 0) -> list[Layer]:
    """The median of the rollouts, in a band that holds nine in ten."""
    x = np.arange(first, first + len(values), dtype=float)
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], axis=1)
    return [Band(x, low, high, colour, name), Line(name, x, middle, colour, in_legend=True)]


def one_loop(loop: Loop, found: Rollouts) -> Figure:
    size, steps = found.size, np.arange(len(found.size), dtype=float)
    median = np.median(size, axis=1)
    growth = spread("median of the runs", size, palette.BLUE)
    marks = []
    crossed = float(n2m.crossing_steps(median[:, None], loop.gamma)[0])
    if np.isfinite(crossed):
        promised = median[int(crossed)] + loop.bound * (steps - crossed)
        promised[steps < crossed] = np.nan
        name = "the paper's bound, δ(1−ε)Γ a step"
        growth.append(Line(name, steps, promised, palette.PURPLE, "dashed", in_legend=True))
        if crossed:
            marks.append(Mark(crossed, "crosses Γ", palette.ORANGE))
    rules = [Rule(loop.gamma, "threshold Γ", palette.ORANGE)]
    if loop.window:
        rules.append(Rule(loop.window, "cap W", palette.VERMILION))
    full, low_rank = n2m.full_cost(median), n2m.low_rank_cost(median, RANK)
    costs = [
        Line("full attention", steps, full, palette.VERMILION, in_legend=True),
        Line(f"rank {RANK}", steps, low_rank, palette.GREEN, in_legend=True),
    ]
    one = Line("one run", steps, size[:, 0], palette.BLUE)
    worth = spread("median of the runs", found.omega, palette.BLUE, 1)
    sizes = Axis("size", span(0, 1.1 * size, loop.gamma))
    panels = [
        Panel("Size of the context (its memory)", sizes, growth, rules),
        Panel("One run", Axis("size", span(0, one.y)), [one]),
        Panel("Worth of each new message (Ω)", Axis("Ω", span(0, found.omega)), worth),
        Panel("Compute cost of a step", Axis("operations", span(0, full)), costs),
    ]
    x = Axis("step", span(steps, pad=0.01))
    return Figure("A loop's growth, message worth and cost", x, panels, marks)


def phase_portrait(loop: Loop, found: Rollouts) -> Figure:
    now, change = found.size[:-1, :6].ravel(), np.diff(found.size[:, :6], axis=0).ravel()
    x = Axis("size", span(now, 0, loop.gamma))
    y = Axis("change in the next step", span(change, 0, loop.bound))
    dots = Points("step", now, change, palette.BLUE, size=4)
    panel = Panel("", y, [dots], [Rule(loop.bound, "the paper's bound", palette.PURPLE)])
    marks = [Mark(loop.gamma, "Γ", palette.ORANGE)]
    return Figure("Each step's change against the size before it", x, [panel], marks)


def regime_map(
    loop: Loop, across: Mapping[str, Floats], labels: Mapping[str, str], regimes: NDArray[np.int64]
) -> Figure:
    (x_name, x), (y_name, y) = across.items()
    named = [[Regime(code) for code in row] for row in regimes.tolist()]
    colours = [[palette.VERDICTS[LOOKS[regime]] for regime in row] for row in named]
    layers: list[Layer] = [
        Grid(x, y, colours, np.full(regimes.shape, 0.55), [list(map(str, row)) for row in named])
    ]
    grid_x, grid_y = np.meshgrid(x, y)
    at = vars(loop) | {x_name: grid_x, y_name: grid_y}
    past_epsilon = at["epsilon"] > n2m.critical_epsilon(at["delta"])
    past_gamma = at["start"] > n2m.critical_gamma(at["gamma"], at["below"])
    for name, shape, side in (
        ("ε* (collisions said to stop growth)", "◆", past_epsilon),
        ("Γ* (the start from which it grows)", "■", past_gamma),
    ):
        past = np.broadcast_to(side, regimes.shape)
        edge = np.diff(past, axis=0, prepend=past[:1]) | np.diff(past, axis=1, prepend=past[:, :1])
        if edge.any():
            edge_x, edge_y = grid_x[edge], grid_y[edge]
            layers.append(Points(name, edge_x, edge_y, palette.INK, shape, in_legend=True, size=5))
    own_x, own_y = (np.array([getattr(loop, name)], float) for name in (x_name, y_name))
    layers.append(Points("your loop", own_x, own_y, palette.INK, "○", in_legend=True, size=16))
    tags = [
        tag_inside(regimes == code, x, y, str(Regime(code))) for code in np.unique(regimes).tolist()
    ]
    panel = Panel("", Axis(labels[y_name], span(y, pad=0.013)), layers, tags=tags)
    return Figure(
        "The regime for each pair of values", Axis(labels[x_name], span(x, pad=0.013)), [panel]
    )


def compared(sizes: Mapping[str, Floats], unit: str = "size") -> Figure:
    """Each entry is steps by rollouts."""
    colours = (palette.BLUE, *palette.SERIES)
    layers = [
        layer
        for (name, size), colour in zip(sizes.items(), colours, strict=False)
        for layer in spread(name, size, colour)
    ]
    x = Axis("step", (0, max(map(len, sizes.values())) - 1))
    panel = Panel("", Axis(unit, span(0, *sizes.values())), layers)
    return Figure(f"The context's growth: {', '.join(sizes)}", x, [panel])


def side_by_side(x: Floats, series: Mapping[str, Floats]) -> Figure:
    panels = [
        Panel(name, Axis("", span(0, values)), [thinned(name, x, values, palette.BLUE)])
        for name, values in series.items()
    ]
    return Figure(" and ".join(series), Axis("step", span(x, pad=0.01)), panels)


def conjecture(fits: Mapping[str, LogFit]) -> Figure:
    panels, x = [], np.log(next(iter(fits.values())).budgets)
    for name, fit in fits.items():
        layers: list[Layer] = [
            Line("fit to log T", x, fit.fitted, palette.PURPLE, "dashed", in_legend=True),
            Points("median crossing step", x, fit.steps, palette.BLUE, in_legend=True),
        ]
        y = Axis("steps to cross", span(fit.steps, fit.fitted))
        panels.append(Panel(f"{name}: R² = {fit.r_squared:.3f}", y, layers))
    return Figure("Crossing time against the log of the budget", Axis("ln T", span(x)), panels)
