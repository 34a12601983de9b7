"""The four panels on one time axis: which a run gets, and the forecast beyond its end.

They are entropy, dominance, stress and recovery. Where a log has no dominance or no trials, what
says most about its kind of data takes their places. A panel that would be empty is left out.
"""

from dataclasses import replace

import numpy as np

from collapsescope.app.errors import counted
from collapsescope.app.findings import forecast
from collapsescope.app.findings.forecast import Outlook
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.checkpoints import branch_step
from collapsescope.app.wording.sliders import has_trials
from collapsescope.core.collapse import binomial
from collapsescope.core.collapse.recovery import trial_length
from collapsescope.core.series import Floats

from . import kinds, observables, palette, scores
from .figure import MAX_POINTS, Axis, Band, Figure, Line, Panel, short
from .timeline import finding_marks, strip, time_axis, verdict_marks

# The future takes room from what happened, so only this share of it is drawn.
FORECAST_SHARE = 0.5


def four_panels(result: JudgedRun, points: int = MAX_POINTS) -> Figure:
    """`points` is the most that one line may have."""
    source, marks = result.source, verdict_marks(result) + finding_marks(result)
    x = time_axis(source, *source.trial_axes.values())
    if not result.has_entropy:
        return Figure("The score over time", x, [observables.score(result, points)], marks)
    entropy = observables.entropy(result, points)
    if outlook := forecast_to_draw(result):
        entropy = _with_forecast(entropy, result, outlook)
        x = time_axis(source, *source.trial_axes.values(), _forecast_x(outlook))
    offered: list[Panel | None] = [entropy]
    if result.judgement.d_max is not None:
        offered.append(observables.dominance(result, points))
    elif result.measurement.trend is not None:
        offered.append(observables.score(result, points))
    offered += _lower_row(result, points, x)
    drawn = list(filter(None, offered))
    return Figure(
        description=". ".join([*(panel.title for panel in drawn), "The verdict at each step"]),
        x=x,
        panels=[
            replace(panel, title=f"{letter}  {panel.title}")
            for letter, panel in zip("ABCD", drawn, strict=False)
        ],
        marks=marks,
        legend="Trials (mean ± 1 SD):" if result.measurement.arms else "",
        strip=strip(result, points),
    )


def _lower_row(result: JudgedRun, points: int, x: Axis) -> tuple[Panel | None, Panel | None]:
    stress = observables.stress(result, points)
    if has_trials(result):
        return stress, observables.recovery(result, points, x)
    deciding = stress if result.judgement.critical_stress is not None else None
    if result.kind == "catalogue":
        first = kinds.each_user(result, points) or deciding or kinds.coverage(result, points)
        return first or stress, kinds.regained(result) or kinds.score(result, points)
    if result.measurement.form:
        return deciding or kinds.range_kept(result, points), kinds.commonest_forms(result, points)
    if result.measurement.trend is None:
        return stress, kinds.each_user(result, points) or kinds.regained(result)
    score = scores.against_entropy if result.judgement.d_max is None else scores.over_time
    return stress, _with_trials_hint(result, score(result, points))


def score_panels(result: JudgedRun, points: int = MAX_POINTS) -> Figure | None:
    """For a run whose dominance or trials leave the four panels too little room for its score."""
    crowded = result.judgement.d_max is not None or has_trials(result)
    if result.measurement.trend is None or not (crowded and result.has_entropy):
        return None
    panels = [scores.over_time(result, points), scores.against_entropy(result, points)]
    return Figure("The score, over time and against entropy", time_axis(result.source), panels)


def _with_trials_hint(result: JudgedRun, panel: Panel) -> Panel:
    limits, branch = result.judgement.thresholds, branch_step(result)
    trials = binomial.trials_to_rule_out(limits.epsilon)
    steps = counted(trial_length(result.measurement, branch, limits.window), "step")
    hint = f"To test a fix: {trials} trials of {steps} from {short(result.at(branch), 20)}"
    return replace(panel, hint=hint, y=panel.y.with_headroom(0.12))


def forecast_to_draw(result: JudgedRun) -> Outlook | None:
    """Trials that decide the verdict, or go past the run's end, say more and take the room."""
    end = result.source.axis[result.last]
    beyond = any(axis[-1] > end for axis in result.source.trial_axes.values())
    return None if beyond or result.judgement.certainty else forecast.shown(result)


def _forecast_x(outlook: Outlook) -> Floats:
    """No threshold moves them, or a slider would redraw the chart."""
    return outlook.future.axis[: max(round(FORECAST_SHARE * len(outlook.future.axis)), 2)]


def _with_forecast(panel: Panel, result: JudgedRun, outlook: Outlook) -> Panel:
    """The band keeps to the panel's scale."""
    found, x, (bottom, top) = outlook.forecast, _forecast_x(outlook), panel.y.span
    entropy, low, high = (series[: len(x)] for series in (found.entropy, found.low, found.high))
    if result.measurement.trajectory.continuous:
        bottom = min(bottom, float(entropy[-1]) - 0.03 * (top - bottom))
    named = result.source.time_kind == "name"
    texts = [str(label) for label in outlook.future.labels[: len(x)]] if named else []
    band = Band(x, np.maximum(low, bottom), np.minimum(high, top), palette.SKY, forecast.LEGEND)
    line = Line(forecast.LEGEND, x, entropy, palette.SKY, "dashed", texts, in_legend=True)
    return replace(
        panel,
        layers=[*panel.layers, band, line],
        y=replace(panel.y, span=(bottom, top)).with_headroom(0.08),
        hint=forecast.in_short(result, outlook),
    )
