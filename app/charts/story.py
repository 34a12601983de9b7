"""One picture for a lay reader: diversity over time, beside any score, labelled in words."""

from dataclasses import replace

import numpy as np

from collapsescope.app.findings import segments
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.sliders import entropy_range
from collapsescope.app.wording.terms import TERMS, percent, states_worth
from collapsescope.app.wording.verdict import course_decides
from collapsescope.core.collapse import Verdict
from collapsescope.core.series import Floats

from . import palette
from .figure import (
    Axis,
    Figure,
    Layer,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
    off_scale,
    short,
    span,
    thinned,
)
from .kinds import each_user, range_kept
from .scores import ScoreSeries, sustained
from .timeline import abandoned, as_applied, finding_marks, opening_limits, time_axis

# Past this, exp overflows.
_MOST_NATS = 700
# For the marks' labels.
_HEADROOM = 0.14


def story(result: JudgedRun, points: int) -> Figure:
    panels = [_score(result, points)] if result.measurement.trend else []
    if result.has_entropy:
        panels.append(_diversity(result, points))
    if result.measurement.form:
        panels.append(range_kept(result, points))
    elif telling := each_user(result, points) or _commonest(result, points):
        panels.append(telling)
    drawn = [layer.x for panel in panels for layer in panel.layers if isinstance(layer, Line)]
    return Figure(
        " and ".join(panel.title.lower() for panel in panels).capitalize() + " over time",
        time_axis(result.source, *drawn),
        panels,
        _marks(result),
    )


def _diversity(result: JudgedRun, points: int) -> Panel:
    measurement, judgement, axis = result.measurement, result.judgement, result.source.axis
    logged = result.in_nats

    def scaled(entropy: Floats | float) -> Floats:
        return np.asarray(entropy) if logged else np.exp(np.minimum(entropy, _MOST_NATS))

    def level(words: str, entropy: float, colour: str) -> Rule:
        label = words if logged else f"{words}: {states_worth(entropy)}"
        return Rule(float(scaled(entropy)), label, colour, valued=False)

    def dashed(name: str, x: Floats, entropy: Floats, colour: str) -> Line:
        return thinned(name, x, scaled(entropy), colour, points, style="dashed", in_legend=True)

    x, signal = axis[measurement.judged], measurement.signal.entropy
    lines = [thinned("diversity", x, scaled(signal), palette.BLUE, points)]
    for worse in result.segments[:1]:
        part, name = worse.measurement, short(segments.named(worse), 40)
        lines.append(dashed(name, axis[part.judged], part.signal.entropy, palette.VERMILION))
    deciding = [(arm.branch_step, arm.intervention) for arm in judgement.arms[:1]]
    for arm in measurement.arms:
        key = arm.branch_step, arm.intervention
        if key in deciding:
            known = ~np.isnan(arm.entropy).all(axis=0)
            name = f'trials of "{short(arm.intervention)}", on average'
            mean = np.nanmean(arm.entropy[:, known], axis=0)
            lines.append(dashed(name, result.source.trial_axes[key][known], mean, palette.GREEN))

    rules = [level("reference level", measurement.baseline.entropy, palette.GREY)]
    limit = judgement.limits.contraction_level
    # Where the score decides, a run may be under the limit and still have nothing to answer for.
    limit_applies = not course_decides(judgement) or judgement.course == "steady"
    if limit_applies and np.isfinite(limit) and (limit > 0 or logged):
        rule = replace(level("limit", limit, palette.VERMILION), shade="below")
        at_first = float(scaled(opening_limits(result).contraction_level))
        rules += as_applied(result, rule, at_first, scaled(signal))
    values = [rule.value for rule in rules if rule.end is None]
    reach = (
        np.r_[entropy_range(result), np.quantile(signal, [0.01, 0.99])] if logged else lines[0].y
    )
    low, high = span(reach, *(other.y for other in lines[1:]), *values, pad=0.08)
    unit = "as logged" if logged else f"kinds of {TERMS[result.kind].kind_of}"
    y = Axis(unit, (low if logged else 0, high)).with_headroom(_HEADROOM)
    now = scaled(np.array([judgement.recent_entropy if logged else signal[-1]]))
    layers: list[Layer] = [
        *(replace(lost, y=scaled(lost.y)) for lost in abandoned(result, points)),
        *lines,
        *off_scale(x, scaled(signal), y, palette.BLUE),
        Points("latest", x[-1:], now, palette.INK, in_legend=True),
    ]
    return Panel("Diversity", y, layers, rules)


def _commonest(result: JudgedRun, points: int) -> Panel | None:
    """Only where it passed its limit: diversity may be clear, and seem to belie the headline."""
    measurement, limit = result.measurement, result.judgement.d_max
    shares = measurement.signal.dominance
    if shares is None or limit is None or measurement.trend or shares.max() < limit:
        return None
    line = thinned("share", result.source.axis[measurement.judged], shares, palette.BLUE, points)
    rule = Rule(limit, f"limit: {percent(limit)}", palette.VERMILION, "above", valued=False)
    rules = as_applied(result, rule, opening_limits(result).d_max or limit, shares)
    y = Axis("share", (0, float(shares.max())), "percent").with_headroom(_HEADROOM)
    return Panel("Share of the commonest kind", y, [line], rules)


def _score(result: JudgedRun, points: int) -> Panel:
    trend, axis = result.measurement.trend, result.source.axis
    assert trend is not None
    score = ScoreSeries(trend.score, result.judgement.broke_at)
    better = "lower is better" if trend.score.lower_is_better else "higher is better"
    lost = [replace(line, y=sustained(line.y)) for line in abandoned(result, points, trend.score)]
    levels = [score.level, *(line.y for line in lost)]
    y = Axis(better, span(*levels, trend.now, trend.first, trend.best, pad=0.08))
    layers: list[Layer] = [
        *lost,
        replace(score.lines(axis, palette.VIOLET, points)[-1], in_legend=False),
        Points(
            "latest", axis[score.steps[-1:]], np.array([trend.now]), palette.INK, in_legend=True
        ),
    ]
    return Panel(f"Score ({score.name})", y.with_headroom(_HEADROOM), layers)


def _marks(result: JudgedRun) -> list[Mark]:
    judgement = result.judgement
    if course_decides(judgement):
        kept = judgement.course in ("spent", "broken")
        steps = [
            (judgement.best_step if kept else None, "best version", palette.GREEN),
            (judgement.broke_at, "broke", palette.VERMILION),
        ]
    else:
        word = "collapsed" if judgement.verdict is Verdict.COLLAPSED else "contracted"
        since = judgement.since if judgement.verdict > Verdict.WARNING else None
        # Recoverable dates from the trials, which come after the contraction.
        if judgement.verdict is Verdict.RECOVERABLE:
            judged = result.measurement.judged
            clear = judged[judgement.verdicts[judged] <= Verdict.WARNING]
            since = int(judged[judged > clear.max(initial=-1)][0])
        warned = None if judgement.warned_at == since else judgement.warned_at
        steps = [(warned, "first warning", palette.ORANGE), (since, word, palette.VERMILION)]
        loss = result.standing_loss
        if loss and (since, warned) == (None, None):
            steps.append((loss.step, "lasting fall", palette.GREY))
    steps += [
        (segment.episode.start, "segment falls", palette.GREY) for segment in result.segments[:1]
    ]
    steps = list({mark[0]: mark for mark in steps}.values())
    return [
        Mark(float(result.source.axis[step]), f"{words}: {short(result.at(step), 20)}", colour)
        for step, words, colour in steps
        if step is not None and (step > result.measurement.judged[0] or words == "best version")
    ] + [mark for mark in finding_marks(result) if mark.colour != palette.GREY][:3]
