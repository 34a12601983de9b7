"""A panel for each thing that is judged, with the trials: entropy, dominance, stress, recovery."""

from dataclasses import replace

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.cells.timeline import natural_key
from collapsescope.app.wording.sliders import entropy_range, has_h_min
from collapsescope.app.wording.terms import percent
from collapsescope.core.collapse.arms import Arm
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.series import Floats

from . import palette, scores
from .figure import (
    SHARE,
    Axis,
    Layer,
    Line,
    Panel,
    Points,
    Rule,
    band,
    extremes,
    off_scale,
    short,
    span,
    thinned,
)
from .timeline import abandoned, as_applied, opening_limits

MAX_ARMS_DRAWN = 12
# More bands than this on top of each other hide everything.
MAX_BANDS = 4


def entropy(result: JudgedRun, points: int) -> Panel:
    measurement, x = result.measurement, result.source.axis
    values, judged = measurement.trajectory.entropy, measurement.signal.entropy
    layers: list[Layer] = [*abandoned(result, points)]
    for arm in _arms(result):
        layers += _trials(result, arm, arm.entropy, points)
    if errors := measurement.trajectory.uncertainty:
        layers.append(band(x, errors.entropy_low, errors.entropy_high, palette.BLUE, points))
    layers += _series(result, "H", values, points, judged)

    limits, opening = result.judgement.limits, opening_limits(result)
    low, high = entropy_range(result)[0], highest_entropy(result)
    reference, rules = measurement.baseline.entropy, []
    if has_h_min(result):
        rule = Rule(limits.h_min, "H_min", palette.VERMILION, "below", "h_min")
        rules += as_applied(result, rule, opening.h_min, judged)
        high = max(high, limits.h_min)
    rule = Rule(limits.max_loss, "limit:", palette.VERMILION, "below", "max_loss", reference)
    rules += as_applied(result, rule, opening.loss_level, judged)
    rule = Rule(result.movable.warn_loss, "warning:", palette.ORANGE, None, "warn_loss", reference)
    rules += as_applied(result, rule, opening.warning_level, judged)[:1]
    axis = Axis("nats", (low - 0.03 * (high - low), high + 0.1 * (high - low)))
    layers += off_scale(x, values, axis, palette.BLUE)
    return Panel("Diversity (entropy H)", axis, layers, rules)


def highest_entropy(result: JudgedRun) -> float:
    """The highest worth showing, of the run and of its trials."""
    peaks = [float(np.nanmax(arm.entropy)) for arm in result.measurement.arms]
    return max([entropy_range(result)[1], *peaks])


def dominance(result: JudgedRun, points: int) -> Panel:
    trajectory, judged = result.measurement.trajectory, result.measurement.signal.dominance
    d_max, at_first = result.judgement.d_max, opening_limits(result).d_max
    assert trajectory.dominance is not None and judged is not None
    assert d_max is not None and at_first is not None
    layers: list[Layer] = []
    for arm in _arms(result):
        layers += _trials(result, arm, arm.dominance, points)
    if errors := trajectory.uncertainty:
        x = result.source.axis
        layers.append(band(x, errors.dominance_low, errors.dominance_high, palette.BLUE, points))
    layers += _series(result, "D", trajectory.dominance, points, judged)
    rule = Rule(d_max, "D_max", palette.VERMILION, "above", "d_max")
    rules = as_applied(result, rule, at_first, judged)
    return Panel("Share of the commonest state (D)", SHARE, layers, rules)


def score(result: JudgedRun, points: int) -> Panel:
    """With the trials' scores, which show why a fix that restores diversity may be none."""
    panel, trend = scores.over_time(result, points), result.measurement.trend
    sign, trials = trend.score.sign if trend else 1, []
    for arm in result.measurement.arms:
        if arm.scores:
            values = sign * arm.scores.by_step[:, : arm.entropy.shape[1]]
            trials += _trials(result, arm, values, points)
    if not trials:
        return panel
    means = span(*(layer.y for layer in trials if isinstance(layer, Line)), pad=0.08)
    y = replace(panel.y, span=span(*panel.y.span, *means, pad=0))
    return replace(panel, y=y, layers=[*panel.layers, *trials])


def stress(result: JudgedRun, points: int) -> Panel | None:
    measurement, x = result.measurement, result.source.axis
    values, noise = measurement.stress, measurement.stress_noise
    if np.isnan(values).all():
        return None
    layers: list[Layer] = [band(x, -noise, noise, palette.GREY, points)]
    layers += _series(result, "stress", values, points)
    critical, rules = result.judgement.critical_stress, []
    spikes = np.flatnonzero((values > noise) & (noise > 0))
    if critical is not None:
        rules.append(Rule(critical, "T_c", palette.VERMILION, "above"))
    elif len(spikes) and not measurement.cycle:
        spikes = spikes[np.argsort(-values[spikes])[:50]]
        layers.append(Points("beyond noise", x[spikes], values[spikes], palette.ORANGE, "▲"))
    height = highest_entropy(result) - entropy_range(result)[0]
    shown = np.clip([values, noise, -noise], -height, height)
    axis = Axis("nats", span(shown, critical or 0, pad=0.12))
    return Panel("Speed-up of change (stress); grey is noise", axis, layers, rules)


def recovery(result: JudgedRun, points: int, clock: Axis) -> Panel:
    x, logged = result.source.axis, result.measurement.run.logged_recovery
    layers: list[Layer] = []
    if logged is not None:
        line = thinned("P_rec", x, logged, palette.BLUE, points)
        layers.append(Points(line.name, line.x, line.y, line.colour, size=5))
    colours = intervention_colours(result)
    names = [name for name in colours if name in result.measurement.run.interventions]
    # Interventions at one step stand side by side, so that their intervals can be told apart.
    gap = (clock.span[1] - clock.span[0]) * min(0.018, 0.15 / max(len(names), 1))
    for place, name in enumerate(names):
        arms = [arm for arm in result.judgement.recoveries if arm.intervention == name]
        across = x[[arm.branch_step for arm in arms]] + gap * (place - (len(names) - 1) / 2)
        rate, low, high = np.array([(arm.rate, *arm.interval) for arm in arms]).T
        texts = [
            f"{arm.recovered} of {arm.trials} from {result.at(arm.branch_step)}"
            f" ({' to '.join(map(percent, arm.interval))})"
            for arm in arms
        ]
        dots = Points(short(name), across, rate, colours[name], texts=texts, in_legend=True)
        layers.append(replace(dots, low=low, high=high))
    rule = Rule(result.judgement.thresholds.epsilon, "ε", palette.VERMILION, "below", "epsilon")
    axis = Axis("share", (-0.05, 1.08), "percent")
    return Panel("Trials that came back (P_rec)", axis, layers, [rule])


def intervention_colours(result: JudgedRun) -> dict[str, str]:
    # To the key, 0.1 and 0.01 are equal, and a set's own order differs from process to process.
    names = sorted(sorted(result.measurement.run.interventions - {CONTROL}), key=natural_key)
    return {CONTROL: palette.GREY} | {name: palette.series(at) for at, name in enumerate(names)}


def _series(
    result: JudgedRun, name: str, values: Floats, points: int, judged: Floats | None = None
) -> list[Layer]:
    """The values as measured, under those that were `judged` where the two differ."""
    measurement, source = result.measurement, result.source
    x, measured = source.axis, measurement.trajectory.measured
    # A step that logs a score alone is no gap in the line.
    drawn = measured if measurement.trend is not None else np.arange(len(values))
    kept = drawn[extremes(values[drawn], points)]
    texts = [str(source.steps[at]) for at in kept] if source.time_kind == "name" else []
    line = Line(name, x[kept], values[kept], palette.BLUE, texts=texts)
    if judged is None:
        return [line]
    layers: list[Layer] = [line]
    window = measurement.signal.smoothing
    if window > 1 or measurement.cycle:
        title = "without the cycle" if measurement.cycle else f"median of {window} steps"
        calm = thinned(title, x[measurement.judged], judged, palette.BLUE, points, in_legend=True)
        layers = [replace(line, style="faint"), calm]
    left_out = np.setdiff1d(np.intersect1d(kept, measured), measurement.judged)
    if len(left_out):
        x, y = x[left_out], values[left_out]
        layers.append(Points("not judged", x, y, palette.GREY, "○", in_legend=True))
    return layers


def _arms(result: JudgedRun) -> list[Arm]:
    latest = result.measurement.arms[-MAX_ARMS_DRAWN:]
    return sorted(latest, key=lambda arm: natural_key(arm.intervention))


def _trials(result: JudgedRun, arm: Arm, values: Floats, points: int) -> list[Layer]:
    """The trials' mean, in a band of one standard deviation."""
    known = ~np.isnan(values).all(axis=0)
    if not known.any():
        return []
    x = result.source.trial_axes[arm.branch_step, arm.intervention][known]
    mean, spread = np.nanmean(values[:, known], axis=0), np.nanstd(values[:, known], axis=0)
    colours, name = intervention_colours(result), short(arm.intervention)
    colour = colours[arm.intervention]
    line = thinned(name, x, mean, colour, points // 10, style="dashed", in_legend=True)
    deciding = [CONTROL, *(best.intervention for best in result.judgement.arms[:1])]
    if len(colours) > MAX_BANDS and arm.intervention not in deciding:
        return [line]
    return [replace(band(x, mean - spread, mean + spread, colour, points), name=name), line]
