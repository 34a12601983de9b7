"""Panels for one kind of system: a catalogue's users, coverage and score, a model's forms."""

import numpy as np

from collapsescope.app.judged import JudgedRun, once_each
from collapsescope.app.wording.catalogue import is_click_through, score_of
from collapsescope.app.wording.terms import TERMS
from collapsescope.app.wording.verdict import score_name
from collapsescope.app.wording.versions import ASPECTS
from collapsescope.core.series import Floats
from collapsescope.core.studies.catalogue import tail_shares

from . import palette
from .figure import Axis, Line, Panel, Points, Rule, short, span, thinned

_FORM_COLOURS = (palette.VERMILION, palette.ORANGE, palette.GREEN, palette.PURPLE)
# A range that has grown further than this would squeeze the losses flat.
_MOST_SHOWN = 2

# Sorting every step's items is too slow for each move of a slider.
_tail_shares = once_each(tail_shares)


def _line(run: JudgedRun, name: str, values: Floats, colour: str, points: int) -> Line:
    return thinned(name, run.source.axis, values, colour, points, in_legend=True)


def each_user(run: JudgedRun, points: int) -> Panel | None:
    """A filter bubble: the typical user's two levels, beside the whole that hides it."""
    users, x = run.source.pooling.users, run.source.axis
    if users is None or not users.fell:
        return None
    kinds = np.exp(run.measurement.trajectory.entropy)
    whole = _line(run, "all users together", kinds, palette.BLUE, points)
    ends = x[[run.measurement.trajectory.measured[0], users.since, users.since, users.until]]
    levels = np.repeat([users.before, users.after], 2)
    name = "the typical user, before and after"
    typical = Line(name, ends, levels, palette.VERMILION, in_legend=True)
    y = Axis(f"kinds of {TERMS[run.kind].kind_of}", span(0, kinds, levels))
    return Panel("What each user sees", y, [whole, typical])


def coverage(run: JudgedRun, points: int) -> Panel | None:
    counts = run.measurement.trajectory.counts
    if counts is None:
        return None
    shown = counts.sum_by_step(np.ones(len(counts.state))) / len(np.unique(counts.state))
    lines = [
        _line(run, "items that appeared", shown, palette.OLIVE, points),
        _line(run, "the long tail's share", _tail_shares(counts), palette.SKY, points),
    ]
    y = Axis("share", span(0, *(line.y for line in lines)), "percent")
    return Panel("Coverage and the long tail", y, lines)


def score(run: JudgedRun, points: int) -> Panel | None:
    logged = run.measurement.trajectory.score
    if logged is None or score_of(run) is None:
        return None
    if is_click_through(logged):
        line = _line(run, "click-through", 100 * logged.values, palette.VIOLET, points)
        return Panel("Click-through", Axis("clicks per 100", span(0, line.y)), [line])
    line = _line(run, score_name(logged), logged.values, palette.VIOLET, points)
    return Panel("Score", Axis("score", span(line.y)), [line])


def regained(run: JudgedRun) -> Panel | None:
    """None unless something had clearly been lost before a marked event."""
    shown = [
        (event, event.effect.regained)
        for event in run.events
        if event.effect and event.effect.regained
    ]
    if not shown:
        return None
    value, low, high = np.array([(share.value, share.low, share.high) for _, share in shown]).T
    x = run.source.axis[[event.step for event, _ in shown]]
    texts = [short(event.name, 20) for event, _ in shown]
    points = Points("regained", x, value, palette.VIOLET, low=low, high=high, texts=texts)
    y = Axis("share", span(0, 1, value, np.clip([low, high], -1, 2)), "percent")
    return Panel("Lost entropy regained after an event", y, [points])


def commonest_forms(run: JudgedRun, points: int) -> Panel:
    lines = []
    for (aspect, own), colour in zip(run.measurement.form.items(), _FORM_COLOURS, strict=True):
        assert own.trajectory.dominance is not None
        lines.append(_line(run, ASPECTS[aspect], own.trajectory.dominance, colour, points))
    return Panel("Commonest form", Axis("of the answers", (0, 1.05), "percent"), lines)


def range_kept(run: JudgedRun, points: int) -> Panel:
    series = {"content": run.measurement}
    series |= {ASPECTS[aspect]: own for aspect, own in run.measurement.form.items()}
    lines = []
    for (name, own), colour in zip(series.items(), (palette.BLUE, *_FORM_COLOURS), strict=True):
        x, kept = run.source.axis[own.judged], np.minimum(np.exp(-own.signal.fall), _MOST_SHOWN)
        lines.append(thinned(name, x, kept, colour, points, in_legend=True))
    y = Axis("times the reference", (0, 1.15 * max(1, *(line.y.max() for line in lines))))
    limit = Rule(1 - run.judgement.thresholds.warn_loss, "warns at", palette.VERMILION, "below")
    return Panel("Range of content and form", y, lines, [limit])
