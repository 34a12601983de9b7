"""What lies along a run's time axis: marks, the verdict strip, early limits, abandoned branches."""

from dataclasses import replace

import numpy as np

from collapsescope.app import findings
from collapsescope.app.errors import quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.dataset import LabelledRun
from collapsescope.core.collapse import Score
from collapsescope.core.collapse.judgement import NOT_JUDGED
from collapsescope.core.collapse.limits import Limits
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.series import Floats

from . import palette
from .figure import Axis, Line, Mark, Rule, Strip, short, span, thinned

MAX_BRANCHES_DRAWN = 8


def time_axis(source: LabelledRun, *more: Floats) -> Axis:
    ticks, pad = [], 0.02
    if source.time_kind == "name" or len(source.steps) == 1:
        pad = 0.1  # Plotly hides a name that would stick out of the figure.
        shown = range(0, len(source.steps), len(source.steps) // 5 + 1)
        ticks = [(float(source.axis[at]), short(str(source.steps[at]), 14)) for at in shown]
    reach = span(source.axis, *more, *(branch.axis for branch in source.abandoned), pad=pad)
    return Axis(short(source.time_name), reach, "name" if ticks else source.time_kind, ticks)


def verdict_marks(result: JudgedRun) -> list[Mark]:
    """Those that move with the thresholds."""
    judgement = result.judgement
    warned_at = None if judgement.warned_at == judgement.broke_at else judgement.warned_at
    events = [
        (judgement.broke_at, "broke", palette.VERMILION),
        (judgement.best_step, "best score", palette.GREEN),
        (warned_at, "first warning", palette.ORANGE),
        (judgement.declared_at, "declared", palette.VERMILION),
    ]
    return [
        Mark(float(result.source.axis[step]), label, colour)
        for step, label, colour in events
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
    if len(x) == 1:
        return Strip(list(span(x, pad=0.1)), codes.tolist())
    edges = np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1] + (x[-1] - x[-2]) / 2]
    starts = np.flatnonzero(np.diff(codes, prepend=-2))
    if len(starts) > limit:
        starts = np.linspace(0, len(codes) - 1, limit).astype(int)
    worst = np.maximum.reduceat(codes, starts)
    changes = np.diff(worst, prepend=-2) != 0
    return Strip([*edges[starts[changes]].tolist(), float(edges[-1])], worst[changes].tolist())


def opening_limits(result: JudgedRun) -> Limits:
    """Those before the run's peak. A limit that is stricter than its default applies throughout."""
    measurement, limits = result.measurement, result.judgement.limits
    signal, h_min, d_max = measurement.signal, limits.h_min, limits.d_max
    if h_min <= signal.h_min:
        h_min = min(h_min, float(signal.h_min_by_step[0]))
    if d_max is not None and signal.d_max_by_step is not None and d_max >= (signal.d_max or 0):
        d_max = max(d_max, float(signal.d_max_by_step[0]))
    opening = measurement.reference.opening if measurement.reference else measurement.baseline
    rise = measurement.baseline.entropy - opening.entropy
    return Limits(
        h_min, d_max, limits.max_loss, limits.loss_level - rise, limits.warning_level - rise
    )


def as_applied(result: JudgedRun, rule: Rule, at_first: float, values: Floats) -> list[Rule]:
    """The rule, in two stretches where one would show early steps past a limit that they kept to.

    `at_first` is its level before the run's peak, and `values` has one for each judged step.
    """
    measurement = result.measurement
    peak = int(measurement.baseline.steps[0])
    early = values[measurement.judged < peak]
    seem_past = early >= rule.level if rule.shade == "above" else early <= rule.level
    if not seem_past.any() or np.isclose(at_first, rule.level):
        return [rule]
    x = float(result.source.axis[peak])
    earlier = Rule(at_first, "limit at first", rule.colour, rule.shade, valued=False, end=x)
    return [replace(rule, start=x), earlier]


def abandoned(result: JudgedRun, points: int, score: Score | None = None) -> list[Line]:
    """The entropy of branches that a rollback gave up; or this `score`, where they logged it."""
    drawn: list[Line] = []
    for branch in result.source.abandoned[-MAX_BRANCHES_DRAWN:]:
        values, own = branch.trajectory.entropy, branch.trajectory.score
        if score is not None:
            if own is None or own.name != score.name:
                continue
            values = own.values
        name = "abandoned"
        if branch.intervention not in ("", CONTROL):
            name += f" under {quote(branch.intervention, 24)}"
        drawn.append(thinned(name, branch.axis, values, palette.GREY, points // 4, in_legend=True))
    return [line for line in drawn if len(line.x)]
