"""An audit as a few lines for a terminal, and its runs as a table."""

import textwrap
from collections.abc import Iterable
from typing import Any

from collapsescope.app.errors import printable
from collapsescope.app.findings import foremost
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.result import AuditOutcome, RunAudit, outcome_of, worst_run
from collapsescope.app.wording import conditions
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.terms import WIDTH

from . import trials


def to_text(judged: JudgedRuns) -> str:
    lines = ["SYNTHETIC DATA"] if judged.dataset.synthetic else []
    worst = worst_run(judged)
    if len(judged.dataset.runs) > 1:
        outcome = AuditOutcome.of(judged)
        width = min(max(len(run.name) for run in outcome.runs), 40)
        lines += [outcome.headline, ""]
        lines += [f"{run.name:<{width}}  {run.headline}" for run in outcome.runs]
        lines += ["", most_in_need(worst.name)]
    return "\n".join(map(printable, lines + _in_full(judged, worst)))


def most_in_need(name: str) -> str:
    return f"The run that most needs attention is {name}:"


def in_brief(run: RunAudit, *, synthetic: bool) -> list[str]:
    return [
        f"{run.headline} (synthetic data)" if synthetic else run.headline,
        *_wrapped([*_account(run), f"Next: {run.next_step}"]),
    ]


def _in_full(judged: JudgedRuns, live: JudgedRun) -> list[str]:
    run, checked = RunAudit.of(live, judged), conditions.conditions(live)
    first = foremost(run.findings)
    lines = [run.headline, *_wrapped(_account(run)), ""]
    width = max(26, *(len(condition.comparison) + 2 for condition in checked))
    lines += [f"  {row.name:<26}{row.comparison:<{width}}{row.status}" for row in checked]
    lines += ["", *_wrapped(finding for finding in run.findings if finding not in first)]
    history = "; ".join(f"{what} at {live.at(step)}" for step, what in wording.history(live))
    if history:
        lines += _wrapped([f"History: {history}."])
    return lines + _wrapped([f"Next: {run.next_step}"]) + trials.to_text(judged, live)


def _account(run: RunAudit) -> list[str]:
    points = [f"{title}: {text}" for title, text in run.first_points(quoting=True)]
    return [f"{run.account(quoting=True)} {run.how_sure}", *points]


def _wrapped(paragraphs: Iterable[object]) -> list[str]:
    # A checkpoint's path must stay in one piece, to be copied.
    wrapper = textwrap.TextWrapper(WIDTH, break_long_words=False, break_on_hyphens=False)
    return [line for paragraph in paragraphs for line in wrapper.wrap(str(paragraph))]


def run_columns(judged: JudgedRuns) -> dict[str, list[Any]]:
    live, runs = judged.results, [outcome_of(run) for run in judged.results]
    entropies = [run.measurement if run.has_entropy else None for run in live]
    columns: dict[str, list[Any]] = {
        "Run": [run.name for run in runs],
        "Course": [run.course and f"{wording.SHAPES[run.tone]} {run.course}" for run in runs],
        "Action": [wording.ACTIONS[run.action] for run in runs],
        "Finding": [run.findings[0].title if run.findings else None for run in runs],
        "Verdict": [wording.badge(run.judgement) if run.has_entropy else None for run in live],
        "Broke": [run.broke_at for run in runs],
        "Best step": [run.best_step for run in runs],
        "First warning": [run.warned_at for run in runs],
        "Contracted": [run.contracted_at for run in runs],
        "Declared": [run.declared_at for run in runs],
        "Steps": [len(run.measurement.trajectory.measured) for run in live],
        "Baseline H": [found and found.baseline.entropy for found in entropies],
        "Last H": [found and float(found.signal.entropy[-1]) for found in entropies],
        "H_min": [run.limits_used.h_min for run in live],
        "D_max": [run.judgement.d_max for run in live],
    }
    unused = [] if any(columns["Course"]) else ["Course", "Broke", "Best step"]
    if not any(columns["Finding"]):
        unused.append("Finding")
    return {name: values for name, values in columns.items() if name not in unused}
