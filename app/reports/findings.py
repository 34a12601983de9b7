"""The first four parts of an audit: the decision, what happened, can it be fixed, and trust."""

from dataclasses import replace

from collapsescope.app.analysis import overview, states, sweeps, wording
from collapsescope.app.analysis.case import Case
from collapsescope.app.analysis.cautions import cautions
from collapsescope.app.analysis.numerals import percent, states_worth
from collapsescope.app.analysis.pipeline import Audit, Result
from collapsescope.app.analysis.trials import trial_columns
from collapsescope.app.charts import palette, tuning
from collapsescope.app.charts.panels import four_panels
from collapsescope.app.charts.svg import to_svg
from collapsescope.app.errors import counted, quote
from collapsescope.core.collapse import Thresholds, Verdict

from .document import (
    Banner,
    Block,
    Bullets,
    Heading,
    Paragraph,
    Picture,
    Section,
    Table,
    clipped,
    table_of,
)

POINTS_DRAWN = 500
MAP_SIZE = 16
MAX_TABLE_ROWS = 200


def decision(case: Case) -> Section:
    result, several = case.focus, len(case.audit.dataset.runs) > 1
    verdict = result.judgement.verdict
    blocks: list[Block] = []
    if several:
        which = (
            "which has the worst verdict"
            if verdict is overview.worst(case.audit)
            else "although others are worse"
        )
        blocks.append(
            Paragraph(
                f"This report follows run {quote(result.name)}, {which}. Part 2 lists them all.",
                f"{overview.tally(case.audit)}.",
            )
        )
    blocks += [
        Banner(
            wording.SHAPES[verdict],
            palette.VERDICTS[verdict],
            wording.headline(result),
            wording.summary(result),
        ),
        Paragraph(wording.how_sure(result) or _without_trials(result), "How sure this is."),
        Paragraph(wording.next_step(result), "Recommended action."),
        Heading("A collapse takes all three of these"),
        _conditions(result),
        Paragraph(
            "The system's outputs are sorted into kinds, called states. Its effective states are "
            "how many equally common kinds would be just as varied. A trial restarts the system "
            "under a possible fix, to see whether the variety comes back."
        ),
        Heading("What would change the answer"),
        Bullets([_would_change(result), sweeps.how_far(result), *_disagreements(result)]),
    ]
    if found := cautions(result)[:3]:
        blocks += [Heading("Bear in mind"), Bullets([clipped(each, 220) for each in found])]
    return Section("The decision", blocks)


def _without_trials(result: Result) -> str:
    measurement = result.measurement
    basis = (
        f"It rests on {counted(len(measurement.judged), 'measured step')}, compared with a "
        f"baseline of {len(measurement.baseline.steps)}"
    )
    beyond = {
        Verdict.HEALTHY: (
            "It says nothing of the outputs' quality, or of losses before the baseline."
        ),
        Verdict.WARNING: (
            "A warning is an early sign; it does not show that a collapse will follow."
        ),
        Verdict.UNTESTED: "The loss of variety is measured; whether it is permanent is unknown.",
    }[result.judgement.verdict]
    return f"{basis}. {beyond}"


def _conditions(result: Result) -> Table:
    judgement, signal = result.judgement, result.measurement.signal
    plain = [
        f"Effective states: {states_worth(signal.entropy[-1])}; the limit is "
        f"{states_worth(judgement.h_min)}",
        "Not recorded, so diversity alone decides",
        "Not known",
    ]
    if signal.dominance is not None and judgement.d_max is not None:
        plain[1] = (
            f"It holds {percent(signal.dominance[-1])}; the limit is {percent(judgement.d_max)}"
        )
    if judgement.tested_at is not None:
        rate = percent(judgement.recovery_rates[judgement.tested_at])
        plain[2] = f"{rate} came back; over {percent(judgement.thresholds.epsilon)} must"
    rows = zip(wording.conditions(result), plain, strict=True)
    return Table(
        ["Condition", "In plain words", "Value and limit", "Status"],
        [[c.name, words, c.comparison, c.status] for c, words in rows],
    )


def _would_change(result: Result) -> str:
    limits = result.judgement.thresholds
    rate, window = percent(limits.epsilon), counted(limits.window, "step")
    return {
        Verdict.HEALTHY: (
            "Losing half of the effective states, or passing either limit, would raise a warning."
        ),
        Verdict.WARNING: (
            "Passing both limits would make it a contraction; a return of variety would end "
            "the warning."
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


def _alternatives(result: Result) -> dict[str, Result]:
    limits = result.judgement.thresholds
    other = "displacement" if limits.rule == "restoration" else "restoration"
    return {
        "At the default thresholds": result.rejudged(Thresholds()),
        f"Under the {other} rule": sweeps.with_value(result, rule=other),
    }


def _disagreements(result: Result) -> list[str]:
    return [
        f"{how}, it would be {other.judgement.verdict!s}."
        + " That rule takes any change for recovery, even noise." * ("displacement" in how)
        for how, other in _alternatives(result).items()
        if other.judgement.verdict is not result.judgement.verdict
    ]


def what_happened(case: Case) -> Section:
    result = case.focus
    events = [
        (int(result.measurement.baseline.steps[0]), "baseline begins"),
        *wording.history(result),
        (result.last, "last step judged"),
    ]
    entropy = result.measurement.trajectory.entropy
    blocks: list[Block] = [
        Picture(
            to_svg(four_panels(result, POINTS_DRAWN)),
            "Shaded areas are past a limit, bands are 95% intervals, and the strip is the "
            "verdict at each step.",
        ),
        Table(
            ["When", "What", "Effective states"],
            [
                [clipped(result.at(step), 60), what, states_worth(entropy[step])]
                for step, what in events
            ],
        ),
        Paragraph(wording.checkpoint(result)),
    ]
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
            for state in shown * case.particulars.examples
            for text in states.examples(result, state, 1)
        ]
        blocks += [Table(["State", "Share", "Example output"], rows)] * bool(rows)
    if len(case.audit.dataset.runs) > 1:
        blocks += [Heading("Every run"), *_every_run(case.audit)]
    return Section("What happened", blocks, new_page=True)


def _every_run(audit: Audit) -> list[Block]:
    skipped = Bullets(
        [
            f"Run {quote(name)} has no verdict: {why}."
            for name, why in audit.measured.skipped.items()
        ]
    )
    if len(audit.results) <= MAX_TABLE_ROWS:
        names = ["Run", "Verdict", "First warning", "Contracted", "Declared", "H_min", "D_max"]
        return [table_of(overview.run_columns(audit), names), skipped]
    groups: dict[str, list[str]] = {}
    for result in sorted(audit.results, key=lambda each: -each.judgement.verdict):
        groups.setdefault(wording.badge(result.judgement), []).append(clipped(result.name, 40))
    return [*(Paragraph(", ".join(names), f"{badge}:") for badge, names in groups.items()), skipped]


def can_it_be_fixed(case: Case) -> Section:
    result = case.focus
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
                "admissible "
                "intervention decides; control means that nothing was done."
                + f" The latest {MAX_TABLE_ROWS} rows are shown."
                * (len(table.rows) > MAX_TABLE_ROWS)
            ),
        ]
    if judgement.certainty is not None:
        blocks.append(Paragraph(f"{wording.how_sure(result)} {wording.next_step(result)}"))
    elif judgement.verdict is Verdict.HEALTHY:
        blocks.append(Paragraph("Nothing needs fixing, so no trials are called for."))
    else:
        blocks.append(
            Paragraph(
                f"No trials decide this verdict. To find out, {wording.trials_to_run(result)}."
            )
        )
    return Section("Can it be fixed?", blocks)


def how_far_to_trust(case: Case) -> Section:
    result, audit = case.focus, case.audit
    trajectory = result.measurement.trajectory
    sizes = "The data has no sample sizes, so its noise is taken from its own scatter."
    if trajectory.samples is not None:
        ordered = sorted(trajectory.samples[trajectory.measured].tolist())
        sizes = (
            f"Samples a step: {ordered[len(ordered) // 2]:,.0f} as a rule, {ordered[0]:,.0f} at "
            f"least and {ordered[-1]:,.0f} at most."
        )
    verdicts = {"As audited": result, **_alternatives(result)}
    text = audit.measured.text
    notes = [*(case.particulars.reading or audit.dataset.notes), *(text.notes if text else [])]
    return Section(
        "How far to trust it",
        [
            Picture(
                to_svg(tuning.verdict_map(result, sweeps.verdict_map(result, MAP_SIZE)), 170),
                "The verdict under other limits. It is fragile if the point in use is near a "
                "border.",
            ),
            Table([], [[how, wording.headline(each)] for how, each in verdicts.items()]),
            Paragraph(
                "The restoration rule asks that variety returns. The displacement rule, the source "
                "paper's, accepts any change, and noise alone usually satisfies it."
            ),
            Heading("Samples and cautions"),
            Bullets([sizes, *cautions(result), wording.critical_stress(result)]),
            Heading("Assumptions made in reading the data"),
            Bullets(
                notes[:MAX_TABLE_ROWS]
                + ["The rest are in results.json."] * (len(notes) > MAX_TABLE_ROWS)
            ),
        ],
    )
