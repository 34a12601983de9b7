"""The middle parts of an audit: what happened, can it be fixed, and trust."""

from dataclasses import replace

import numpy as np

from collapsescope.app.charts import tuning
from collapsescope.app.charts.panels import four_panels, score_panels
from collapsescope.app.charts.render.svg import to_svg
from collapsescope.app.document import Document
from collapsescope.app.errors import quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.reports.blocks import (
    Block,
    Bullets,
    Heading,
    Paragraph,
    Picture,
    Section,
    TableBlock,
    clipped,
    table_of,
)
from collapsescope.app.wording import advice, course, overview
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.beside import institutions, states
from collapsescope.app.wording.cautions import cautions
from collapsescope.app.wording.numerals import percent, states_worth
from collapsescope.app.wording.recovery.trials import trial_columns
from collapsescope.app.wording.tuning import stress as stress_wording
from collapsescope.app.wording.tuning import sweeps
from collapsescope.app.wording.tuning.sliders import has_trials
from collapsescope.core.collapse import Verdict

from .fixes import which_fix
from .grounds import alternatives, grounds

POINTS_DRAWN = 500
MAP_SIZE = 16
MAX_TABLE_ROWS = 200

_RULES = (
    "The restoration rule asks that variety returns. The displacement rule, the source paper's, "
    "accepts any change, and noise alone usually satisfies it."
)
_BOUND = (
    " That bound is not an end of the table's interval, which takes each intervention alone. The "
    "bound looks one way only, and allows for picking the best of several and for stopping early."
)


def what_happened(document: Document) -> Section:
    result = document.focus
    blocks: list[Block] = [
        Picture(
            to_svg(four_panels(result, POINTS_DRAWN)),
            "Shaded areas are past a limit, bands are 95% intervals unless the legend says "
            "otherwise, and the strip is the verdict on diversity at each step.",
        )
    ]
    if scores := score_panels(result, POINTS_DRAWN):
        blocks.append(Picture(to_svg(scores), f"{scores.description}."))
    blocks += [_events(result), Paragraph(advice.checkpoint(result))]
    if found := document.findings:
        blocks.append(Heading("What else the data shows"))
        blocks += [Paragraph(each.text, f"{each.title}.") for each in found]
    if changes := states.state_changes(result):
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
            for state in shown * document.metadata.examples
            for text in states.examples(result, state, 1)
        ]
        blocks += [TableBlock(["State", "Share", "Example output"], rows)] * bool(rows)
    if len(document.judged.dataset.runs) > 1:
        blocks += [Heading("Every run"), *_every_run(document.judged)]
    return Section("What happened", blocks, new_page=True)


def _events(result: JudgedRun) -> TableBlock:
    measurement, in_nats = result.measurement, wording.in_nats(result)
    events = [
        (int(measurement.judged[0]), "first step judged")
        if measurement.baseline.inherited_steps
        else (int(measurement.baseline.steps[0]), "baseline begins"),
        *wording.history(result),
        (result.last, "last step judged"),
    ]
    header = ["When", "What", "Entropy (nats)" if in_nats else "Effective states"]
    series = [(measurement.trajectory.entropy, "{:.3g}".format if in_nats else states_worth)]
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
        if "Course" in (columns := overview.run_columns(audit)):
            names = ["Run", "Course", "Action", "Verdict", "Broke", "Best step", "H_min"]
        return [table_of(columns, names), skipped]
    groups: dict[str, list[str]] = {}
    for result in sorted(audit.results, key=lambda each: each.severity, reverse=True):
        judgement, title = result.judgement, wording.badge(result.judgement)
        if judgement.course is not None:
            title = f"{judgement.course} ({course.ACTIONS[judgement.action]})"
        groups.setdefault(title, []).append(clipped(result.name, 40))
    return [*(Paragraph(", ".join(names), f"{badge}:") for badge, names in groups.items()), skipped]


def can_it_be_fixed(document: Document) -> Section:
    result = document.focus
    judgement, named = result.judgement, result.judgement.thresholds.interventions
    admissible = "all that were tried" if named is None else ", ".join(map(quote, named)) or "none"
    blocks: list[Block] = [Paragraph(f"{admissible}.", "Admissible interventions:")] * bool(
        named or judgement.recoveries
    )
    if judgement.recoveries:
        columns = trial_columns(result)
        table = table_of(columns, list(columns)[:6])
        blocks += [
            replace(table, rows=table.rows[:MAX_TABLE_ROWS]),
            Paragraph(
                "The true recovery rate lies in the interval, with 95% confidence. The best "
                "admissible intervention decides; control means that nothing was done."
                + f" The latest {MAX_TABLE_ROWS} rows are shown."
                * (len(table.rows) > MAX_TABLE_ROWS)
            ),
        ]
    if judgement.certainty is not None:
        bound = _BOUND if judgement.certainty.bound is not None else ""
        blocks += [Paragraph(wording.how_sure(result) + bound), Paragraph(advice.next_step(result))]
    elif judgement.course == "broken":
        told = "Trials show whether variety can return, and do not mend a break."
        blocks.append(Paragraph(f"{advice.next_step(result)} {told}"))
    elif judgement.course == "spent":
        blocks.append(Paragraph(f"No trials decide that yet. {advice.next_step(result)}"))
    elif judgement.course == "learning":
        blocks.append(Paragraph("Nothing needs fixing while the score improves."))
    elif result.segments or institutions.is_live(result):
        blocks.append(Paragraph(f"There are no trials. {advice.next_step(result)}"))
    elif judgement.verdict is Verdict.HEALTHY:
        blocks.append(Paragraph("Nothing needs fixing, so no trials are called for."))
    else:
        blocks.append(
            Paragraph(
                f"No trials decide this verdict. To find out, {advice.trials_to_run(result)}."
            )
        )
    return Section("Can it be fixed?", [*blocks, *which_fix(document)])


def how_far_to_trust(document: Document) -> Section:
    result, audit = document.focus, document.judged
    trajectory = result.measurement.trajectory
    sizes = "The data has no sample sizes, so its noise is taken from its own scatter."
    if trajectory.samples is not None:
        ordered = sorted(trajectory.samples[trajectory.measured].tolist())
        sizes = (
            f"Samples a step: {ordered[len(ordered) // 2]:,.0f} as a rule, {ordered[0]:,.0f} at "
            f"least and {ordered[-1]:,.0f} at most."
        )
    verdicts = {"As audited": result, **alternatives(result)}
    text = audit.measured.text
    notes = [*(document.metadata.reading or audit.dataset.notes), *(text.notes if text else [])]
    rules, stress = [], []
    if result.judgement.recoveries:
        rules.append(Paragraph(_RULES))
    if has_trials(result) or result.judgement.critical_stress is not None:
        stress.append(stress_wording.critical_stress(result))
    return Section(
        "How far to trust it",
        [
            *grounds(result, quoting=document.metadata.examples),
            Picture(
                to_svg(tuning.verdict_map(result, sweeps.verdict_map(result, MAP_SIZE)), 170),
                "The verdict on diversity under other limits. It is fragile if the point in use is "
                "near a border.",
            ),
            TableBlock([], [[how, wording.headline(each)] for how, each in verdicts.items()]),
            *rules,
            Heading("Samples and cautions"),
            Bullets([sizes, *cautions(result), *stress]),
            Heading("Assumptions made in reading the data"),
            Bullets(
                notes[:MAX_TABLE_ROWS]
                + (["The rest are in results.json."] if len(notes) > MAX_TABLE_ROWS else [])
            ),
        ],
    )
