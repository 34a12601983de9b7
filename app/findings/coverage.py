"""What the field reads of a catalogue: coverage, the top items, the long tail and the Gini index."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording import catalogue
from collapsescope.app.wording.terms import percent, period_word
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
    items, unit = len(np.unique(counts.state)), period_word(run)
    first = unit if length == 1 else counted(length, unit)
    top = "item" if top_items(items) == 1 else counted(top_items(items), "item")
    text = (
        f"Of the {counted(items, 'item')} in the log, {percent(start.coverage)} appeared in the "
        f"first {first} and {percent(end.coverage)} in the last. The top {top} went from "
        f"{percent(start.top_share)} to {percent(end.top_share)} of the total, and the long tail "
        f"(the rarest {percent(TAIL_SHARE)} of items) from {percent(start.tail_share)} to "
        f"{percent(end.tail_share)}. The Gini index (0 is even, 1 is a single item) went from "
        f"{start.gini:.2f} to {end.gini:.2f}."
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


def missing(run: JudgedRun) -> str | None:
    return "counts for each item" if run.measurement.trajectory.counts is None else None


CHECK = Check(
    kind="coverage",
    find=find,
    applies=lambda run: run.kind == "catalogue",
    missing=missing,
    priority=5,
)
