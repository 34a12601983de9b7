"""The middle parts of an audit: what happened, can it be fixed, and trust."""

from collections.abc import Iterator

import numpy as np

from collapsescope.app import findings, remedies
from collapsescope.app.charts import views
from collapsescope.app.charts.panels import four_panels, score_panels
from collapsescope.app.charts.signals import signal_panels
from collapsescope.app.charts.svg import to_svg
from collapsescope.app.document import Document
from collapsescope.app.errors import printable, quote
from collapsescope.app.findings.cautions import cautions
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.reports import overview
from collapsescope.app.reports.blocks import (
    Block,
    Bullets,
    Code,
    Heading,
    Paragraph,
    Picture,
    Section,
    TableBlock,
    clipped,
    first_rows,
    table_of,
)
from collapsescope.app.reports.trials import trial_columns
from collapsescope.app.reports.versions import what_changed
from collapsescope.app.result import outcome_of
from collapsescope.app.wording import advice, command, conditions, fixes, sensitivity, states
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.checkpoints import branch_step
from collapsescope.app.wording.sliders import has_trials
from collapsescope.app.wording.terms import percent, states_worth

POINTS_DRAWN = 500
MAP_SIZE = 16
MAX_TABLE_ROWS = 200

_BOUND = (
    " That bound is not an end of the table's interval, which takes each intervention alone. The "
    "bound looks one way only, and allows for picking the best of several and for stopping early."
)
_EFFECTIVE = (
    "Outputs are sorted into kinds, called states. The effective states are how many equally "
    "common kinds would be just as varied."
)


def what_happened(document: Document) -> Section:
    result = document.focus
    figure = four_panels(result, POINTS_DRAWN)
    legend = (
        "Shaded areas are past a limit, bands are 95% intervals unless the legend says "
        "otherwise, and the strip is the verdict on diversity at each step."
    )
    blocks: list[Block] = [
        Picture(to_svg(figure), legend if figure.strip else f"{figure.description}.")
    ]
    scores = score_panels(result, POINTS_DRAWN)
    if scores:
        blocks.append(Picture(to_svg(scores), f"{scores.description}."))
    blocks.append(_events(result))
    if result.kind != "catalogue":
        blocks.append(Paragraph(advice.checkpoint(result)))
    found, quoting = document.focus_audit.findings, document.metadata.examples
    if found:
        blocks.append(Heading("What else the data shows"))
        blocks += [
            Paragraph(finding.sentence(quoting=quoting), f"{finding.title}.") for finding in found
        ]
    signals = signal_panels(result, POINTS_DRAWN)
    if signals:
        blocks.append(Picture(to_svg(signals), f"{signals.description}."))
    # Versions are brought for their answers to be read, so those are quoted unless withheld.
    blocks += what_changed(document.judged, result, quoting=quoting or result.source.run.finished)
    changes = states.state_changes(result)
    if changes:
        blocks += [
            Heading("What took over, and what was lost"),
            Paragraph(states.describe(result, changes)),
        ]
        shown = [int(changes.after.argmax()), *changes.lost[:3].tolist()]
        rows = [
            [
                result.states[state],
                f"{percent(changes.before[state])} → {percent(changes.after[state])}",
                clipped(text, 300),
            ]
            for state in shown
            for text in states.examples(result, state, 1)
        ]
        if rows and quoting:
            blocks.append(TableBlock(["State", "Share", "Example output"], rows))
    if len(document.judged.dataset.runs) > 1:
        blocks += [Heading("Every run"), *_every_run(document.judged)]
    return Section("What happened", blocks, new_page=True)


def _events(result: JudgedRun) -> TableBlock:
    measurement, in_nats = result.measurement, result.in_nats
    events = [
        (int(measurement.judged[0]), "first step judged")
        if measurement.baseline.inherited_steps or not result.has_entropy
        else (int(measurement.baseline.steps[0]), "baseline begins"),
        *wording.history(result),
        (result.last, "last step judged"),
    ]
    header = ["When", "What", "Entropy (nats)" if in_nats else "Effective states"]
    series = [(measurement.trajectory.entropy, "{:.3g}".format if in_nats else states_worth)]
    if not result.has_entropy:
        del header[-1], series[-1]
    if measurement.trend is not None:
        header.append("Score logged")
        series.append((measurement.trend.score.values, "{:.4g}".format))
    rows = [
        [clipped(result.at(step), 60), what]
        + ["–" if np.isnan(values[step]) else shown(values[step]) for values, shown in series]
        for step, what in sorted(events, key=lambda event: event[0])
    ]
    return TableBlock(header, rows)


def _every_run(audit: JudgedRuns) -> list[Block]:
    skipped = Bullets(audit.measured.skipped_notes)
    if len(audit.results) <= MAX_TABLE_ROWS:
        names = ["Run", "Verdict", "First warning", "Contracted", "Declared", "H_min", "D_max"]
        columns = overview.run_columns(audit)
        if "Course" in columns:
            names = ["Run", "Course", "Action", "Verdict", "Broke", "Best step", "H_min"]
        if "Finding" in columns:
            names[-1] = "Finding"
        return [table_of(columns, names), skipped]
    groups: dict[str, list[str]] = {}
    for live in sorted(audit.results, key=lambda run: outcome_of(run).severity, reverse=True):
        run, title = outcome_of(live), wording.badge(live.judgement)
        if run.course or run.decided_by:
            title = f"{run.standing} ({wording.ACTIONS[run.action]})"
        groups.setdefault(title, []).append(clipped(run.name, 40))
    return [*(Paragraph(", ".join(names), f"{badge}:") for badge, names in groups.items()), skipped]


def can_it_be_fixed(document: Document) -> Section:
    """Empty where it would only repeat the recommended action."""
    result, judgement = document.focus, document.focus.judgement
    named = judgement.thresholds.interventions
    blocks: list[Block] = []
    if named is not None:
        admissible = ", ".join(map(quote, named)) or "none"
        blocks.append(Paragraph(f"{admissible}.", "Admissible interventions:"))
    if judgement.recoveries:
        columns = trial_columns(result)
        legend = (
            "The true recovery rate lies in the interval, with 95% confidence. The best "
            "admissible intervention decides; control means that nothing was done."
        )
        blocks += [*first_rows(columns, MAX_TABLE_ROWS, list(columns)[:6]), Paragraph(legend)]
    if judgement.certainty is not None:
        bound = _BOUND if judgement.certainty.bound is not None else ""
        blocks.append(Paragraph(wording.how_sure(result) + bound))
    return Section("Can it be fixed?", [*blocks, *which_fix(document)])


def how_far_to_trust(document: Document) -> Section:
    result, text = document.focus, document.judged.measured.text
    rows = [
        [condition.name, condition.words, condition.comparison, condition.status]
        for condition in conditions.conditions(result)
    ]
    notes = [
        *(document.metadata.reading or document.judged.dataset.notes),
        *(text.notes if text else []),
    ]
    if len(notes) > MAX_TABLE_ROWS:
        notes[MAX_TABLE_ROWS:] = ["The rest are in results.json."]
    return Section(
        "How far to trust it",
        [
            Heading("What it rests on"),
            TableBlock(["Condition", "In plain words", "Value and limit", "Status"], rows),
            *([Paragraph(_EFFECTIVE)] if result.has_entropy and not result.in_nats else []),
            *(_under_other_limits(result) if result.has_entropy else []),
            Heading("Samples and cautions"),
            Bullets(list(_cautions(result))),
            Heading("Assumptions made in reading the data"),
            Bullets(notes),
        ],
    )


def _cautions(result: JudgedRun) -> Iterator[str]:
    trajectory = result.measurement.trajectory
    if trajectory.samples is not None:
        sizes = sorted(trajectory.samples[trajectory.measured].tolist())
        spread = f" as a rule, and from {sizes[0]:,.0f} to {sizes[-1]:,.0f}"
        usual = f"Samples a step: {sizes[len(sizes) // 2]:,.0f}"
        yield f"{usual}{spread}." if sizes[0] < sizes[-1] else f"{usual}."
    yield from cautions(result)
    if has_trials(result) or result.judgement.critical_stress is not None:
        yield sensitivity.critical_stress(result)
    for kind, lacking in findings.not_checked(result).items():
        subject = findings.checks()[kind].subject or kind.replace("_", " ")
        yield f"Not checked: {subject}. That takes {lacking}."


def _under_other_limits(result: JudgedRun) -> list[Block]:
    judgement, told = result.judgement, [sensitivity.how_far(result)]
    if wording.course_decides(judgement):
        told.insert(0, "The score decides what to do; the verdict is on diversity alone.")
    if judgement.recoveries:
        other = "displacement" if judgement.thresholds.rule == "restoration" else "restoration"
        answer = outcome_of(sensitivity.with_value(result, rule=other)).headline
        told.append(
            f"Under the {other} rule, the answer is “{answer}”. The restoration rule asks that "
            "variety returns. The displacement rule, the source paper's, accepts any change, and "
            "noise alone usually satisfies it."
        )
    picture = Picture(
        to_svg(views.verdict_map(result, sensitivity.verdict_map(result, MAP_SIZE)), 170),
        "The verdict under other limits. It is fragile if the point in use is near a border.",
    )
    return [Heading("What would change the answer"), Bullets(told), picture]


def which_fix(document: Document) -> list[Block]:
    result = document.focus
    ranking = fixes.compared(result)
    if ranking:
        which = Paragraph(f"{fixes.which(result, ranking)} {fixes.ORDER}", "Which fix.")
        return [which, table_of(fixes.columns(ranking))]
    # A copy with its texts withheld has no run file that trials could branch from.
    if not remedies.are_due(result) or document.metadata.withheld:
        return []
    opening, usual = remedies.usual(document.judged, result)
    blocks: list[Block] = [Paragraph(opening), Bullets(remedies.items(usual))]
    if result.kind == "training":
        step, names = branch_step(result), [usual[0].name]
        line = command.trials_command(document.judged, result, step, names, document.inputs)
        about = f"This command tests the first. {command.ABOUT_TEMPLATE}"
        blocks += [Code(printable(line)), Paragraph(about)]
    return blocks
