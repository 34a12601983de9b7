"""A run's score: over time, and against its entropy."""

from dataclasses import replace

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.sliders import entropy_range, within_reach
from collapsescope.app.wording.terms import rounded
from collapsescope.app.wording.verdict import score_name
from collapsescope.core.collapse import Score
from collapsescope.core.series import Floats, Ints

from . import palette
from .figure import Axis, Layer, Line, Panel, Points, off_scale, span, thinned
from .timeline import abandoned

# The sustained level is a mean over this share of the values.
SUSTAINED_SHARE = 0.06
# A second score is drawn rescaled where either would fill less than this share of one axis.
LEAST_FILL = 0.15


def sustained(values: Floats, split: int = 0) -> Floats:
    """A centred mean, without lone spikes, that does not reach across the position `split`."""
    half = int(SUSTAINED_SHARE * len(values) / 2)
    if not half:
        return values
    parts = []
    for part in filter(len, (values[:split], values[split:])):
        padded = np.pad(part, 1, "reflect")
        calm = np.median([padded[:-2], part, padded[2:]], axis=0)
        at, sums = np.arange(len(part)), np.append(0, np.cumsum(calm))
        # A window cut off on one side alone would hide a fast start.
        reach = np.clip(at, 1, half)
        start, end = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(part))
        parts.append((sums[end] - sums[start]) / (end - start))
    return np.concatenate(parts)


def rescaled(values: Floats) -> Floats:
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))


class ScoreSeries:
    """One score at the steps that have it, with its sustained level and the range worth showing."""

    def __init__(self, score: Score, broke_at: int | None) -> None:
        self.name = score_name(score)
        self.steps: Ints = np.flatnonzero(~np.isnan(score.values))
        self.values = score.values[self.steps]
        self.split = int(np.searchsorted(self.steps, broke_at or 0))
        self.level = sustained(self.values, self.split)
        usual = np.r_[self.level, np.quantile(self.values, [0.05, 0.95])]
        self.range = within_reach(self.values, float(usual.min()), float(usual.max()))

    def lines(self, axis: Floats, colour: str, points: int) -> list[Line]:
        x = axis[self.steps]
        if self.level is self.values:
            return [Line(self.name, x, self.values, colour, in_legend=True)]
        return [
            thinned(self.name, x, self.values, colour, points, style="faint"),
            thinned(f"{self.name}, sustained", x, self.level, colour, points, in_legend=True),
        ]


def over_time(result: JudgedRun, points: int) -> Panel:
    trend, axis, broke_at = result.measurement.trend, result.source.axis, result.judgement.broke_at
    assert trend is not None
    main = ScoreSeries(trend.score, broke_at)
    layers: list[Layer] = [*main.lines(axis, palette.VIOLET, points)]
    shown = main.range
    if trend.other is not None:
        other = ScoreSeries(trend.other.score, broke_at)
        lines, both = other.lines(axis, palette.OLIVE, points), np.r_[main.range, other.range]
        sizes = np.ptp([main.range, other.range], axis=1)
        if 0 < sizes.min() < LEAST_FILL * np.ptp(both):
            scale = "on its own scale, {} to {}".format(*rounded(*other.range))
            lines = [
                replace(
                    line,
                    name=f"{line.name} ({scale})",
                    y=np.interp(line.y, other.range, main.range),
                    true_y=line.y,
                )
                for line in lines
            ]
        else:
            shown = float(both.min()), float(both.max())
        layers += lines
    lost = abandoned(result, points, trend.score)
    # The run may have fallen far below anything that it has kept.
    levels = np.concatenate([shown, *(sustained(line.y) for line in lost)])
    shown, layers = (float(levels.min()), float(levels.max())), [*lost, *layers]
    y = Axis("lower is better" if trend.score.lower_is_better else "score", span(*shown, pad=0.08))
    layers += off_scale(axis[main.steps], main.values, y, palette.VIOLET)
    layers += _events(result, main, axis[main.steps], main.level)
    return Panel("Score", y, layers)


def against_entropy(result: JudgedRun, points: int) -> Panel:
    """What the run has got for the entropy that it spent."""
    trend, trajectory = result.measurement.trend, result.measurement.trajectory
    assert trend is not None
    score, measured = ScoreSeries(trend.score, result.judgement.broke_at), trajectory.measured
    entropy = np.interp(score.steps, measured, trajectory.entropy[measured])
    low, high = entropy_range(result)
    inside = (entropy >= low) & (entropy <= high)
    label = "entropy (nats)" if inside.all() else "entropy (nats); the edge stands for beyond it"
    x = Axis(label, span(entropy[inside] if inside.any() else entropy, pad=0.06))
    y = Axis("score", span(*score.range, pad=0.08))
    path = np.clip(sustained(entropy, score.split), *span(*x.span, pad=-0.02))
    kept = np.unique(np.linspace(0, len(entropy) - 1, points // 5).astype(int))
    seen = (inside & (np.clip(score.values, *y.span) == score.values))[kept]
    names = np.array([result.at(step) for step in score.steps[kept].tolist()])
    raw = Points(score.name, entropy[kept[seen]], score.values[kept[seen]], palette.GREY, size=3)
    level = Line(f"{score.name}, sustained", path[kept], score.level[kept], palette.VIOLET)
    layers: list[Layer] = [
        replace(raw, texts=names[seen].tolist()),
        replace(level, texts=names.tolist()),
        Points("start", path[:1], score.level[:1], palette.INK, "○", in_legend=True, size=11),
        Points("latest", path[-1:], score.level[-1:], palette.INK, in_legend=True, size=9),
        *_events(result, score, path, score.level),
    ]
    return Panel("Score against entropy", y, layers, x=x)


def _events(result: JudgedRun, score: ScoreSeries, x: Floats, y: Floats) -> list[Layer]:
    events = [
        (result.judgement.best_step, "best", palette.GREEN, "◆"),
        (result.judgement.broke_at, "break", palette.VERMILION, "▼"),
    ]
    layers: list[Layer] = []
    for step, name, colour, shape in events:
        if step is not None:
            at = [min(int(np.searchsorted(score.steps, step)), len(score.steps) - 1)]
            texts = [result.at(step)]
            layers.append(
                Points(name, x[at], y[at], colour, shape, texts=texts, in_legend=True, size=11)
            )
    return layers
