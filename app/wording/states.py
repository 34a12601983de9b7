"""Which state took over, and which were lost."""

import numpy as np

from collapsescope.app.errors import counted, listing, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.studies import explanations as study
from collapsescope.core.studies.explanations import StateChanges

from .terms import percent


def state_changes(result: JudgedRun) -> StateChanges | None:
    text, baseline = result.text, result.measurement.baseline_for_last
    before = None if text is None else text.shares_in_hindsight(result.name, baseline)
    return study.state_changes(result.measurement, result.judgement, before)


def named(result: JudgedRun, state: int, quoting: bool) -> str:
    """A state's label, with its commonest text where there is one and `quoting` allows it."""
    label = quote(result.states[state])
    said = examples(result, state, 1) if quoting else []
    return f"{label} (such as {quote(' '.join(said[0].split()), 80)})" if said else label


def _at_first(result: JudgedRun) -> str:
    """An earlier audit hands on its level and not its shares, so these are this data's own."""
    inherited = result.measurement.baseline.inherited_steps
    return "at the start of this data" if inherited else "in the baseline"


def describe(result: JudgedRun, changes: StateChanges, quoting: bool = False) -> str:
    if len(result.measurement.judged) == 1:
        return "An earlier audit hands on no shares, so one step cannot show what was lost."
    took_over = "No state has taken over."
    top = changes.took_over
    if top is not None:
        gained = changes.after[top] > 1.2 * changes.before[top]
        verb = "took over" if gained else "stayed on top"
        took_over = (
            f"{named(result, top, quoting)} {verb}: from {percent(changes.before[top])} "
            f"{_at_first(result)} to {percent(changes.after[top])} at {result.at(result.last)}."
        )
    if not len(changes.lost):
        return f"{took_over} None was clearly lost."
    return (
        f"{took_over} Lost, or down to a tenth: {counted(len(changes.lost), 'state')} that held "
        f"{percent(changes.before[changes.lost].sum())} {_at_first(result)} "
        f"({listing((result.states[state] for state in changes.lost), 5)})."
    )


def state_columns(
    result: JudgedRun, changes: StateChanges, limit: int
) -> dict[str, list[str | float]]:
    """The states that changed most come first."""
    present = np.flatnonzero(changes.before + changes.after)
    moved = np.abs(changes.after - changes.before)[present]
    order = present[np.argsort(-moved, kind="stable")[:limit]].tolist()
    fates = dict.fromkeys(changes.lost.tolist(), "lost") | {changes.took_over: "took over"}
    columns: dict[str, list[str | float]] = {
        "State": [result.states[state] for state in order],
        f"Share {_at_first(result)}": changes.before[order].tolist(),
        "Share at the last step": changes.after[order].tolist(),
        "Fate": [fates.get(state, "") for state in order],
    }
    if result.text is not None and result.text.outputs.texts:
        columns["Example"] = [next(iter(examples(result, state, 1)), "") for state in order]
    return columns


def examples(result: JudgedRun, state: int, limit: int) -> list[str]:
    """A state's commonest texts: at the last step if it has any there, else in the baseline."""
    if result.text is None:
        return []
    latest = result.text.examples(result.name, state, [result.last], limit)
    return latest or result.text.examples(
        result.name, state, result.measurement.baseline.steps, limit
    )
