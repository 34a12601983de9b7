"""An audit as a few lines for a terminal, and its runs as a table."""

from typing import Any

from collapsescope.app.errors import counted, listing, printable
from collapsescope.app.findings import foremost, further
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.read.dataset import Dataset
from collapsescope.app.result import AuditOutcome, RunAudit, outcome_of, worst_run
from collapsescope.app.wording import conditions
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.terminal import aligned, wrapped

from . import trials

_DECIDING_ROLES = ("run", "time", "state", "count", "text", "entropy", "dominance", "score")


def to_text(judged: JudgedRuns, *, verbose: bool = False) -> str:
    """What could change a decision. `verbose` adds the conditions and the rest of the findings."""
    lines = ["SYNTHETIC DATA"] if judged.dataset.synthetic else []
    worst = worst_run(judged)
    if len(judged.dataset.runs) > 1:
        outcome = AuditOutcome.of(judged)
        width = min(max(len(run.name) for run in outcome.runs), 40)
        lines += [outcome.headline, ""]
        lines += [f"{run.name:<{width}}  {run.headline}" for run in outcome.runs]
        lines += ["", most_in_need(worst.name)]
    return "\n".join(map(printable, lines + _in_full(judged, worst, verbose)))


def what_was_read(dataset: Dataset) -> str:
    """In a line, with the columns that the answer rests on."""
    titles: dict[str, dict[str, None]] = {role: {} for role in _DECIDING_ROLES}
    for reading in dataset.readings:
        used = set(reading.columns)
        for role, named in titles.items():
            listed = reading.guesses.columns.get(role, ())
            named |= {title: None for title in listed if (title, role) in used}
    read = f"Read {counted(sum(reading.rows_used for reading in dataset.readings), 'row')}"
    if len(dataset.readings) > 1:
        read += f" of {counted(len(dataset.readings), 'file')}"
    roles = "; ".join(f"{role}: {listing(named, 2)}" for role, named in titles.items() if named)
    return f"{read} ({roles})." if roles else f"{read}."


def most_in_need(name: str) -> str:
    return f"The run that most needs attention is {name}:"


def in_brief(run: RunAudit, *, synthetic: bool) -> list[str]:
    return [
        f"{run.headline} (synthetic data)" if synthetic else run.headline,
        *wrapped([*_account(run), f"Next: {run.next_step}"]),
    ]


def _in_full(judged: JudgedRuns, live: JudgedRun, verbose: bool) -> list[str]:
    run = RunAudit.of(live, judged)
    paragraphs = [*_account(run), *further(run.findings), f"Next: {run.next_step}"]
    lines = [run.headline, *wrapped(paragraphs), *trials.to_text(judged, live)]
    return lines + _details(live, run) if verbose else lines


def _details(live: JudgedRun, run: RunAudit) -> list[str]:
    rows = conditions.conditions(live)
    columns = {
        "Limit": [row.name for row in rows],
        "Value": [row.comparison for row in rows],
        "Status": [str(row.status) for row in rows],
    }
    told = [*foremost(run.findings), *further(run.findings)]
    rest = [str(finding) for finding in run.findings if finding not in told]
    history = "; ".join(f"{what} at {live.at(step)}" for step, what in wording.history(live))
    if history:
        rest.append(f"History: {history}.")
    return ["", *aligned(columns), "", *wrapped(rest)]


def _account(run: RunAudit) -> list[str]:
    points = [f"{title}: {text}" for title, text in run.first_points(quoting=True)]
    return [run.account(quoting=True), *points]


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
