"""A catalogue in the field's terms: coverage, the top items, the long tail and the Gini index."""

from collections.abc import Callable, Iterator
from dataclasses import asdict

import numpy as np

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording import catalogue
from collapsescope.app.wording.terms import moved, percent, period_word
from collapsescope.core.series import Ints
from collapsescope.core.studies.catalogue import TAIL_SHARE, exposure, top_items

from .finding import Check, Finding

# The start and the end are this many steps, or a quarter of a short log, or one turn of a cycle.
STEPS_COMPARED = 5


def find(run: JudgedRun) -> Iterator[Finding]:
    measurement = run.measurement
    counts, steps, cycle = measurement.trajectory.counts, measurement.judged, measurement.cycle
    assert counts is not None
    length = max(min(STEPS_COMPARED, len(steps) // 4), 1)
    if cycle is not None:
        length = min(round(cycle.periods[0].places), len(steps) // 2)
    start, end = exposure(counts, steps[:length]), exposure(counts, steps[-length:])
    items = len(np.unique(counts.state))
    top = "item" if top_items(items) == 1 else counted(top_items(items), "item")
    gini = _moved(start.gini, end.gini, "{:.2f}".format)
    text = (
        f"From {_span(run, steps[:length])} to {_span(run, steps[-length:])}, the share of all "
        f"{counted(items, 'item')} that appeared {_moved(start.coverage, end.coverage)}. The share "
        f"of the top {top} {_moved(start.top_share, end.top_share)}, and that of the long tail "
        f"(the rarest {int(TAIL_SHARE * items):,}) {_moved(start.tail_share, end.tail_share)}. "
        f"The Gini index (0 is even, 1 is a single item) {gini}."
    )
    sizes = counts.totals[steps[:length]].sum(), counts.totals[steps[-length:]].sum()
    if measurement.trajectory.samples is not None and max(sizes) > 2 * min(sizes):
        text += (
            f" The two rest on {sizes[0]:,.0f} and {sizes[1]:,.0f} observations, and fewer read "
            "narrower."
        )
    score = catalogue.score_of(run)
    figures = {
        "items": items,
        "top_items": top_items(items),
        "steps_compared": length,
        "start": asdict(start),
        "end": asdict(end),
        "period": asdict(exposure(counts, steps)),
        "score": score and asdict(score),
    }
    yield Finding("coverage", "low", "Coverage", text, figures=figures)


def _span(run: JudgedRun, steps: Ints) -> str:
    if len(steps) == 1:
        return run.at(int(steps[0]))
    return f"the {counted(len(steps), period_word(run))} ending {run.label(int(steps[-1]))}"


def _moved(before: float, after: float, shown: Callable[[float], str] = percent) -> str:
    return moved(shown(before), shown(after))


def missing(run: JudgedRun) -> str | None:
    return "counts for each item" if run.measurement.trajectory.counts is None else None


CHECK = Check(
    kind="coverage",
    find=find,
    applies=lambda run: run.kind == "catalogue",
    missing=missing,
    priority=5,
)
