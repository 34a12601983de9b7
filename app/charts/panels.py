"""The four panels: entropy, dominance, stress and recovery, on one time axis.

Where a log has no dominance or no trials, its score takes their places. A panel that would be
empty is left out.
"""

from dataclasses import replace

import numpy as np

from collapsescope.app import findings
from collapsescope.app.errors import counted, printable
from collapsescope.app.findings import forecast
from collapsescope.app.findings.forecast import Outlook
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.cells.timeline import natural_key
from collapsescope.app.read.dataset import LabelledRun
from collapsescope.app.wording.checkpoints import branch_step
from collapsescope.app.wording.sliders import entropy_range, has_h_min, has_trials
from collapsescope.app.wording.terms import percent
from collapsescope.core.collapse import Verdict, binomial
from collapsescope.core.collapse.arms import Arm
from collapsescope.core.collapse.judgement import NOT_JUDGED
from collapsescope.core.collapse.recovery import trial_length
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.series import Floats

from . import abandoned, kinds, palette, scores
from .figure import (
    MAX_POINTS,
    Axis,
    Band,
    Figure,
    Layer,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
    Strip,
    band,
    extremes,
    off_scale,
    span,
)

MAX_ARMS_DRAWN = 12

Layers = list[Layer]


def four_panels(result: JudgedRun, points: int = MAX_POINTS) -> Figure:
    """`points` is the most that one line may have."""
    source = result.source
    if not result.has_entropy:
        return _score_alone(result, points)
    draw = _PanelBuilder(result, points)
    a, future = draw.entropy(), []
    outlook = forecast_to_draw(result)
    if outlook:
        a = _with_forecast(a, result, outlook)
        future = [_forecast_x(outlook)]
    x = time_axis(source, *source.trial_axes.values(), *future)
    scored, counts = result.measurement.trend is not None, result.judgement.d_max is not None
    if counts:
        second, b = "dominance", draw.dominance()
    elif scored:
        second, b = "the score", draw.score()
    else:
        second, b = "the share lost", draw.lost()
    named = {"Entropy": a, second: b} | _lower_row(result, draw, x)
    *first, last = named
    return Figure(
        description=f"{', '.join(first)} and {last}, above the verdict at each step",
        x=x,
        panels=list(named.values()),
        marks=marks(result) + finding_marks(result),
        legend="Trials (mean ± 1 SD):" if result.measurement.arms else "",
        strip=strip(result, points),
    )


def _lower_row(result: JudgedRun, draw: "_PanelBuilder", x: Axis) -> dict[str, Panel]:
    """Stress and recovery, by name. Without trials, whatever says most about this kind of data."""
    row, points = {"stress": draw.stress()}, draw.points
    if has_trials(result):
        return row | {"recovery": draw.recovery(x)}
    stress_decides, regained = result.judgement.critical_stress is not None, _regained(result)
    if result.kind == "catalogue":
        coverage = None if stress_decides else kinds.coverage(result, points)
        row = {"coverage": coverage} if coverage else row
        score = kinds.score(result, points)
        if regained:
            return row | {"events": regained}
        return row | {"the score": score} if score else row
    if result.measurement.form:
        if not stress_decides:
            kept = kinds.range_kept(result, "C  Range of content and form", points)
            row = {"the range kept": kept}
        return row | {"the commonest forms": kinds.commonest_forms(result, points)}
    if result.measurement.trend is None:
        return row | {"events": regained} if regained else row
    if result.judgement.d_max is not None:
        score = scores.over_time(result, "D  Score", points)
        return row | {"the score": _with_hint(result, score)}
    against = scores.against_entropy(result, "D  Score against entropy", points)
    return row | {"the score against entropy": _with_hint(result, against)}


def _score_alone(result: JudgedRun, points: int) -> Figure:
    x = time_axis(result.source, *result.source.trial_axes.values())
    panel = replace(_PanelBuilder(result, points).score(), title="Score")
    return Figure("The score over time", x, [panel], marks(result) + finding_marks(result))


def score_panels(result: JudgedRun, points: int = MAX_POINTS) -> Figure | None:
    """For a run whose dominance or trials leave the four panels too little room for its score."""
    crowded = result.judgement.d_max is not None or has_trials(result)
    if result.measurement.trend is None or not (crowded and result.has_entropy):
        return None
    panels = [
        scores.over_time(result, "Score", points),
        scores.against_entropy(result, "Score against entropy", points),
    ]
    return Figure("The score, over time and against entropy", time_axis(result.source), panels)


def _with_hint(result: JudgedRun, panel: Panel) -> Panel:
    """The way to run trials, in a margin above the data."""
    limits, (low, high) = result.judgement.thresholds, panel.y.span
    trials, branch = binomial.trials_to_rule_out(limits.epsilon), branch_step(result)
    steps = counted(trial_length(result.measurement, branch, limits.window), "step")
    start = result.at(branch)
    hint = f"To test a fix: {trials} trials of {steps} from {short(start, 20)}"
    return replace(panel, hint=hint, y=replace(panel.y, span=(low, high + 0.12 * (high - low))))


def time_axis(source: LabelledRun, *more: Floats) -> Axis:
    ticks, pad = [], 0.02
    if source.time_kind == "name":
        pad = 0.1  # Plotly hides a name that would stick out of the figure.
        shown = range(0, len(source.steps), len(source.steps) // 5 + 1)
        ticks = [(float(source.axis[at]), short(str(source.steps[at]), 14)) for at in shown]
    reach = span(source.axis, *more, *(branch.axis for branch in source.abandoned), pad=pad)
    return Axis(short(source.time_name), reach, source.time_kind, ticks)


def short(name: str, limit: int = 28) -> str:
    shown = printable(name)
    return shown if len(shown) <= limit else f"{shown[: limit - 1]}…"


def highest_entropy(result: JudgedRun) -> float:
    """The highest worth showing, of the run and of its trials."""
    peaks = [float(np.nanmax(arm.entropy)) for arm in result.measurement.arms]
    return max([entropy_range(result)[1], *peaks])


def marks(result: JudgedRun) -> list[Mark]:
    judgement, axis = result.judgement, result.source.axis
    warned_at = None if judgement.warned_at == judgement.broke_at else judgement.warned_at
    events = [
        (judgement.broke_at, "broke", Verdict.COLLAPSED),
        (judgement.best_step, "best score", Verdict.HEALTHY),
        (warned_at, "first warning", Verdict.WARNING),
        (judgement.declared_at, "declared", Verdict.COLLAPSED),
    ]
    return [
        Mark(float(axis[step]), label, palette.VERDICTS[verdict])
        for step, label, verdict in events
        if step is not None
    ]


def finding_marks(result: JudgedRun) -> list[Mark]:
    colours = {"alarm": palette.VERMILION, "event": palette.VIOLET, "plain": palette.GREY}
    return [
        Mark(mark.x, short(mark.label, 20), colours[mark.style])
        for finding in findings.of_run(result)
        for mark in finding.marks
    ]


def strip(result: JudgedRun, limit: int) -> Strip:
    """Past `limit` stretches, neighbouring steps are merged and show the worst verdict."""
    judged = np.flatnonzero(result.judgement.verdicts != NOT_JUDGED)
    codes, x = result.judgement.verdicts[judged], result.source.axis[judged]
    edges = np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1] + (x[-1] - x[max(len(x) - 2, 0)]) / 2]
    starts = np.flatnonzero(np.diff(codes, prepend=-2))
    if len(starts) > limit:
        starts = np.linspace(0, len(codes) - 1, limit).astype(int)
    worst = np.maximum.reduceat(codes, starts)
    changes = np.diff(worst, prepend=-2) != 0
    return Strip([*edges[starts[changes]].tolist(), float(edges[-1])], worst[changes].tolist())


def intervention_colours(result: JudgedRun) -> dict[str, str]:
    # To the key, 0.1 and 0.01 are equal, and a set's own order differs from process to process.
    names = sorted(sorted(result.measurement.run.interventions - {CONTROL}), key=natural_key)
    return {CONTROL: palette.GREY} | {name: palette.series(at) for at, name in enumerate(names)}


class _PanelBuilder:
    def __init__(self, result: JudgedRun, points: int) -> None:
        self.result, self.points = result, points
        self.measurement, self.judgement = result.measurement, result.judgement
        self.x, self.trajectory = result.source.axis, result.measurement.trajectory
        self.arms = sorted(
            result.measurement.arms[-MAX_ARMS_DRAWN:], key=lambda arm: natural_key(arm.intervention)
        )
        self.colours = intervention_colours(result)
        # Many bands on top of each other hide everything, so then only two are drawn.
        self.banded = set(self.colours)
        if len(self.banded) > 4:
            self.banded = {CONTROL, *(arm.intervention for arm in self.judgement.arms[:1])}

    def _line(self, name: str, values: Floats, smoothed: Floats | None = None) -> Layers:
        # A step that logs a score alone is no gap in the line.
        scored = self.result.measurement.trend is not None
        drawn = self.trajectory.measured if scored else np.arange(len(values))
        kept, labels = drawn[extremes(values[drawn], self.points)], self.result.source.steps
        texts = [str(labels[at]) for at in kept] if self.result.source.time_kind == "name" else []
        window, cycle = self.measurement.signal.smoothing, self.measurement.cycle
        if smoothed is None or (window == 1 and cycle is None):
            return [Line(name, self.x[kept], values[kept], palette.BLUE, texts=texts)]
        calm = extremes(smoothed, self.points)
        title = "without the cycle" if cycle else f"median of {window} steps"
        x = self.x[self.measurement.judged]
        return [
            Line(name, self.x[kept], values[kept], palette.BLUE, "faint", texts),
            Line(title, x[calm], smoothed[calm], palette.BLUE, in_legend=True),
        ]

    def _trials(self, arm: Arm, values: Floats) -> Layers:
        """The trials' mean, in a band of one standard deviation."""
        known = ~np.isnan(values).all(axis=0)
        if not known.any():
            return []
        x = self.result.source.trial_axes[arm.branch_step, arm.intervention][known]
        mean, spread = np.nanmean(values[:, known], axis=0), np.nanstd(values[:, known], axis=0)
        colour, kept = self.colours[arm.intervention], extremes(mean, self.points // 10)
        line = Line(short(arm.intervention), x[kept], mean[kept], colour, "dashed", in_legend=True)
        around = band(x, mean - spread, mean + spread, colour, self.points)
        if arm.intervention not in self.banded:
            return [line]
        return [replace(around, name=line.name), line]

    def entropy(self) -> Panel:
        layers: Layers = [*abandoned.lines(self.result, self.points)]
        for arm in self.arms:
            layers += self._trials(arm, arm.entropy)
        if errors := self.trajectory.uncertainty:
            layers.append(
                band(self.x, errors.entropy_low, errors.entropy_high, palette.BLUE, self.points)
            )
        layers += self._line("H", self.trajectory.entropy, self.measurement.signal.entropy)
        low, high = entropy_range(self.result)[0], highest_entropy(self.result)
        rules = []
        if has_h_min(self.result):
            rules.append(Rule(self.judgement.h_min, "H_min", palette.VERMILION, "below", "h_min"))
            high = max(high, self.judgement.h_min)
        axis = Axis("nats", (low - 0.03 * (high - low), high + 0.1 * (high - low)))
        layers += off_scale(self.x, self.trajectory.entropy, axis, palette.BLUE)
        return Panel("A  Diversity (entropy H)", axis, layers, [*rules, *self._relative_limits()])

    def _relative_limits(self) -> list[Rule]:
        baseline, limits = self.measurement.baseline, self.result.movable
        max_loss, reference = self.judgement.limits.max_loss, baseline.entropy
        return [
            Rule(max_loss, "limit:", palette.VERMILION, "below", "max_loss", reference),
            Rule(limits.warn_loss, "warning:", palette.ORANGE, None, "warn_loss", reference),
        ]

    def lost(self) -> Panel:
        """Nats say little by themselves: this is the fall as a share of the reference."""
        reference, entropies = self.measurement.baseline.entropy, self.trajectory.entropy
        smoothed, title = self.measurement.signal.entropy, "B  Share of the entropy that is spent"
        if self.trajectory.continuous or reference <= 0:
            title = "B  Share of the variety that is lost"
            shares = [
                -np.expm1(np.minimum(entropy - reference, 0)) for entropy in (entropies, smoothed)
            ]
        else:
            shares = [np.maximum(1 - entropy / reference, 0) for entropy in (entropies, smoothed)]
        return Panel(title, Axis("share", (-0.03, 1.05), "percent"), self._line("lost", *shares))

    def dominance(self) -> Panel:
        title, axis = "B  Share of the commonest state (D)", Axis("share", (0, 1.05), "percent")
        assert self.trajectory.dominance is not None and self.judgement.d_max is not None
        layers: Layers = []
        for arm in self.arms:
            layers += self._trials(arm, arm.dominance)
        if errors := self.trajectory.uncertainty:
            layers.append(
                band(self.x, errors.dominance_low, errors.dominance_high, palette.BLUE, self.points)
            )
        layers += self._line("D", self.trajectory.dominance, self.measurement.signal.dominance)
        rule = Rule(self.judgement.d_max, "D_max", palette.VERMILION, "above", "d_max")
        return Panel(title, axis, layers, [rule])

    def score(self) -> Panel:
        """With the trials' scores, which show why a fix that restores diversity may be none."""
        panel = scores.over_time(self.result, "B  Score", self.points)
        trend, trials = self.result.measurement.trend, []
        sign = -1 if trend and trend.score.lower_is_better else 1
        for arm in self.result.measurement.arms:
            if arm.scores:
                trials += self._trials(arm, sign * arm.scores.by_step[:, : arm.entropy.shape[1]])
        if not trials:
            return panel
        means = span(*(layer.y for layer in trials if isinstance(layer, Line)), pad=0.08)
        y = replace(panel.y, span=span(*panel.y.span, *means, pad=0))
        return replace(panel, y=y, layers=[*panel.layers, *trials])

    def stress(self) -> Panel:
        stress, noise = self.measurement.stress, self.measurement.stress_noise
        layers: Layers = [band(self.x, -noise, noise, palette.GREY, self.points)]
        layers += self._line("stress", stress)
        critical, rules = self.judgement.critical_stress, []
        spikes = np.flatnonzero((stress > noise) & (noise > 0))
        if critical is not None:
            rules.append(Rule(critical, "T_c", palette.VERMILION, "above"))
        elif len(spikes) and not self.measurement.cycle:
            spikes = spikes[np.argsort(-stress[spikes])[:50]]
            layers.append(
                Points("beyond noise", self.x[spikes], stress[spikes], palette.ORANGE, "▲")
            )
        height = highest_entropy(self.result) - entropy_range(self.result)[0]
        shown = np.clip([stress, noise, -noise], -height, height)
        axis = Axis("nats", span(shown, critical or 0, pad=0.12))
        return Panel("C  Speed-up of change (stress); grey is noise", axis, layers, rules)

    def recovery(self, x: Axis) -> Panel:
        title, axis = "D  Trials that came back (P_rec)", Axis("share", (-0.05, 1.08), "percent")
        layers: Layers = []
        logged = self.measurement.run.logged_recovery
        if logged is not None:
            at = np.flatnonzero(~np.isnan(logged))
            at = at[extremes(logged[at], self.points)]
            if len(at):
                layers.append(Points("P_rec", self.x[at], logged[at], palette.BLUE, size=5))
        names = sorted(sorted(self.measurement.run.interventions), key=natural_key)
        # Interventions at one step stand side by side, so that their intervals can be told apart.
        gap = (x.span[1] - x.span[0]) * min(0.018, 0.15 / max(len(names), 1))
        for place, name in enumerate(names):
            arms = [arm for arm in self.judgement.recoveries if arm.intervention == name]
            low, high = np.array([arm.interval for arm in arms]).T
            offset = gap * (place - (len(names) - 1) / 2)
            layers.append(
                Points(
                    short(name),
                    self.x[[arm.branch_step for arm in arms]] + offset,
                    np.array([arm.rate for arm in arms]),
                    self.colours[name],
                    low=low,
                    high=high,
                    texts=[
                        f"{arm.recovered} of {arm.trials} from {self.result.at(arm.branch_step)}"
                        f" ({' to '.join(map(percent, arm.interval))})"
                        for arm in arms
                    ],
                    in_legend=True,
                )
            )
        rule = Rule(self.judgement.thresholds.epsilon, "ε", palette.VERMILION, "below", "epsilon")
        return Panel(title, axis, layers, [rule])


def _regained(result: JudgedRun) -> Panel | None:
    """None unless something had clearly been lost before a marked event."""
    shown = [
        (event, event.effect.regained)
        for event in result.events
        if event.effect and event.effect.regained
    ]
    if not shown:
        return None
    value, low, high = np.array([(share.value, share.low, share.high) for _, share in shown]).T
    points = Points(
        "regained",
        result.source.axis[[event.step for event, _ in shown]],
        value,
        palette.VIOLET,
        low=low,
        high=high,
        texts=[short(event.name, 20) for event, _ in shown],
    )
    reach = span(0, 1, value, np.clip([low, high], -1, 2))
    return Panel(
        "D  Lost entropy regained after an event", Axis("share", reach, "percent"), [points]
    )


# The future takes room from what happened, so only this share of it is drawn.
FORECAST_SHARE = 0.5


def forecast_to_draw(result: JudgedRun) -> Outlook | None:
    """Trials that decide the verdict, or go past the run's end, say more and take the room."""
    end = result.source.axis[result.last]
    beyond = any(axis[-1] > end for axis in result.source.trial_axes.values())
    return None if beyond or result.judgement.certainty else forecast.shown(result)


def _forecast_x(outlook: Outlook) -> Floats:
    """No threshold moves them, or a slider would redraw the chart."""
    return outlook.future.axis[: max(round(FORECAST_SHARE * len(outlook.future.axis)), 2)]


def _with_forecast(panel: Panel, result: JudgedRun, outlook: Outlook) -> Panel:
    """The band keeps to the panel's scale, which gains a margin for the hint."""
    found, x, (bottom, top) = outlook.forecast, _forecast_x(outlook), panel.y.span
    entropy, low, high = (series[: len(x)] for series in (found.entropy, found.low, found.high))
    if result.measurement.trajectory.continuous:
        bottom = min(bottom, float(entropy[-1]) - 0.03 * (top - bottom))
    named = result.source.time_kind == "name"
    texts = [str(label) for label in outlook.future.labels[: len(x)]] if named else []
    layers: list[Layer] = [
        Band(x, np.maximum(low, bottom), np.minimum(high, top), palette.SKY, forecast.LEGEND),
        Line(forecast.LEGEND, x, entropy, palette.SKY, "dashed", texts, in_legend=True),
    ]
    return replace(
        panel,
        layers=[*panel.layers, *layers],
        y=replace(panel.y, span=(bottom, top + 0.08 * (top - bottom))),
        hint=forecast.in_short(result, outlook),
    )
