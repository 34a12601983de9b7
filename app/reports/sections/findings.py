"""The middle parts of an audit: what happened, can it be fixed, and trust."""

from dataclasses import replace

import numpy as np

from collapsescope.app import findings, remedies
from collapsescope.app.charts import views
from collapsescope.app.charts.panels import four_panels, score_panels
from collapsescope.app.charts.signals import signal_panels
from collapsescope.app.charts.svg import to_svg
from collapsescope.app.document import Document
from collapsescope.app.errors import counted, printable, quote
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
    table_of,
)
from collapsescope.app.reports.trials import trial_columns
from collapsescope.app.reports.versions import what_changed
from collapsescope.app.result import outcome_of
from collapsescope.app.wording import advice, command, conditions, fixes, states, sweeps
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.checkpoints import branch_step
from collapsescope.app.wording.sliders import has_h_min, has_trials
from collapsescope.app.wording.terms import percent, states_worth
from collapsescope.core.collapse import Thresholds, Verdict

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
    result = document.focus
    judgement, named = result.judgement, result.judgement.thresholds.interventions
    admissible = "all that were tried" if named is None else ", ".join(map(quote, named)) or "none"
    blocks: list[Block] = []
    if named or judgement.recoveries:
        blocks.append(Paragraph(f"{admissible}.", "Admissible interventions:"))
    if judgement.recoveries:
        columns = trial_columns(result)
        table = table_of(columns, list(columns)[:6])
        legend = (
            "The true recovery rate lies in the interval, with 95% confidence. The best "
            "admissible intervention decides; control means that nothing was done."
        )
        if len(table.rows) > MAX_TABLE_ROWS:
            legend += f" The latest {MAX_TABLE_ROWS} rows are shown."
        blocks += [replace(table, rows=table.rows[:MAX_TABLE_ROWS]), Paragraph(legend)]
    if judgement.certainty is not None:
        bound = _BOUND if judgement.certainty.bound is not None else ""
        blocks += [
            Paragraph(wording.how_sure(result) + bound),
            Paragraph(outcome_of(result).next_step),
        ]
    elif outcome_of(result).decided_by or outcome_of(result).course == "stalled":
        blocks.append(Paragraph(outcome_of(result).next_step))
    elif judgement.course == "broken":
        told = "Trials from before the break ask whether the score survives it."
        blocks.append(Paragraph(f"{outcome_of(result).next_step} {told}"))
    elif judgement.course == "spent":
        blocks.append(Paragraph(f"No trials decide that yet. {outcome_of(result).next_step}"))
    elif judgement.course == "learning":
        blocks.append(Paragraph("Nothing needs fixing while the score improves."))
    elif result.kind != "training":
        blocks.append(Paragraph(outcome_of(result).next_step))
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
    text = audit.measured.text
    notes = [*(document.metadata.reading or audit.dataset.notes), *(text.notes if text else [])]
    rules, stress = [], []
    if result.judgement.recoveries:
        rules.append(Paragraph(_RULES))
    if has_trials(result) or result.judgement.critical_stress is not None:
        stress.append(sweeps.critical_stress(result))
    return Section(
        "How far to trust it",
        [
            *_grounds(result),
            *(_under_other_limits(result) if result.has_entropy else ()),
            *rules,
            Heading("Samples and cautions"),
            Bullets([sizes, *cautions(result), *stress, *_not_checked(result)]),
            Heading("Assumptions made in reading the data"),
            Bullets(
                notes[:MAX_TABLE_ROWS]
                + (["The rest are in results.json."] if len(notes) > MAX_TABLE_ROWS else [])
            ),
        ],
    )


def _under_other_limits(result: JudgedRun) -> list[Block]:
    verdicts = {"As audited": result, **alternatives(result)}
    return [
        Picture(
            to_svg(views.verdict_map(result, sweeps.verdict_map(result, MAP_SIZE)), 170),
            "The verdict on diversity under other limits. It is fragile if the point in use is "
            "near a border.",
        ),
        TableBlock([], [[how, outcome_of(variant).headline] for how, variant in verdicts.items()]),
    ]


def which_fix(document: Document) -> list[Block]:
    result = document.focus
    ranking = fixes.compared(result)
    if ranking:
        columns = fixes.columns(ranking)
        return [
            Paragraph(f"{fixes.which(result, ranking)} {fixes.ORDER}", "Which fix."),
            table_of(columns, list(columns)),
        ]
    # A copy with its texts withheld has no run file that trials could branch from.
    if not remedies.are_due(result) or document.metadata.withheld:
        return []
    opening, usual = remedies.usual(document.judged, result)
    if result.kind != "training":
        return [Paragraph(opening), Bullets(remedies.items(usual))]
    step, names = branch_step(result), [usual[0].name]
    return [
        Paragraph(opening),
        Bullets(remedies.items(usual)),
        Code(
            printable(command.trials_command(document.judged, result, step, names, document.inputs))
        ),
        Paragraph(f"This command tests the first. {command.ABOUT_TEMPLATE}"),
    ]


_COURSE_CHANGES = {
    "steady": (
        "Losing half of the entropy would make it learning or spent, by whether the score still "
        "improves. Losing about half of the score, for good, would make it broken."
    ),
    "learning": (
        "A score that stops improving would make it spent. Losing about half of the score, for "
        "good, would make it broken."
    ),
    "spent": (
        "A score that improves again, beyond its noise, would make it learning. Trials would show "
        "whether a fix brings the variety back and keeps the score."
    ),
    "stalled": "A score that improves beyond its noise, with a signal to learn from, would.",
    "broken": "A score that comes back, and stays, would end the break.",
}


def _grounds(result: JudgedRun) -> list[Block]:
    return [
        Heading("What it rests on"),
        Paragraph(wording.summary(result)),
        TableBlock(
            ["Condition", "In plain words", "Value and limit", "Status"],
            [[c.name, c.words, c.comparison, c.status] for c in conditions.conditions(result)],
        ),
        Paragraph(_terms(result)),
        Heading("What would change the answer"),
        Bullets([_would_change(result), *([sweeps.how_far(result)] if result.has_entropy else [])]),
    ]


def _terms(result: JudgedRun) -> str:
    judgement = result.judgement
    if not result.has_entropy:
        return "The score measures how good the outputs are, and decides what to do."
    if judgement.course is not None:
        return (
            "Entropy measures how varied the outputs are, and the score how good. A run that "
            "learns spends entropy, so the score decides what to do. On diversity alone, the "
            f"verdict is {judgement.verdict!s}."
        )
    variety = (
        "Entropy measures how varied the system's outputs are."
        if result.in_nats
        else "The system's outputs are sorted into kinds, called states. Its effective states are "
        "how many equally common kinds would be just as varied."
    )
    if result.kind == "catalogue" and not has_trials(result):
        return variety
    return (
        f"{variety} A trial restarts the system under a possible fix. A collapse takes both a loss "
        "of variety and fixes that fail to bring it back."
    )


def _would_change(result: JudgedRun) -> str:
    limits = result.judgement.thresholds
    rate, window = percent(limits.epsilon), counted(limits.window, "step")
    stalled = outcome_of(result).course == "stalled"
    standing = "stalled" if stalled else wording.standing(result.judgement)
    if standing in ("steady", "learning") and not result.has_entropy:
        return "Losing about half of the score, for good, would make it broken."
    if standing in _COURSE_CHANGES:
        broke = result.measurement.broke
        nan = broke and broke.cause == "not a number"
        return "A log that holds numbers again would." if nan else _COURSE_CHANGES[standing]
    if result.kind == "catalogue" and result.judgement.verdict is Verdict.UNTESTED:
        return "A return of variety would. Mark the date of a fix as an event to measure it."
    if result.kind == "outputs" and result.judgement.verdict is Verdict.UNTESTED:
        return "A later version with more varied answers would."
    warns = percent(limits.warn_loss)
    contracts = "Passing H_min" if result.judgement.d_max is None else "Passing both limits"
    if not has_h_min(result):
        contracts = "Passing the limit on the loss of variety"
    elif result.judgement.limits.max_loss < 1:
        contracts += (
            f", or losing {percent(result.judgement.limits.max_loss)} of the effective states,"
        )
    return {
        Verdict.HEALTHY: (
            f"Losing {warns} of the effective states, or passing a limit, would raise a warning."
        ),
        Verdict.WARNING: (
            f"{contracts} would make it a contraction; a return of variety would end the warning."
        ),
        Verdict.UNTESTED: (
            f"Trials would: it is recoverable if some fix works in over {rate} of them, and "
            "collapsed if none does."
        ),
        Verdict.RECOVERABLE: (
            f"Newer trials in which no fix works in over {rate} of cases would make it a collapse."
        ),
        Verdict.COLLAPSED: (
            f"A fix that works in over {rate} of new trials would lift it; so would {window} "
            "in a row without contraction."
        ),
    }[result.judgement.verdict]


def alternatives(result: JudgedRun) -> dict[str, JudgedRun]:
    limits = result.judgement.thresholds
    other = "displacement" if limits.rule == "restoration" else "restoration"
    found = {"At the default thresholds": result.rejudged(Thresholds())}
    if result.judgement.recoveries:
        found[f"Under the {other} rule"] = sweeps.with_value(result, rule=other)
    return found


def _not_checked(run: JudgedRun) -> list[str]:
    return [
        f"Not checked: {kind.replace('_', ' ')}. That takes {lacking}."
        for kind, lacking in findings.not_checked(run).items()
    ]
