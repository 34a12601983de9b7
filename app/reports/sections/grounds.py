"""What a verdict rests on, and what would change it."""

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRun
from collapsescope.app.reports.blocks import Block, Bullets, Heading, Paragraph, TableBlock
from collapsescope.app.wording import conditions, overview
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.numerals import percent
from collapsescope.app.wording.tuning import sweeps
from collapsescope.app.wording.tuning.sliders import has_h_min
from collapsescope.core.collapse import Thresholds, Verdict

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
    "broken": "A score that comes back, and stays, would end the break.",
}


def grounds(result: JudgedRun, *, quoting: bool) -> list[Block]:
    return [
        Heading("What it rests on"),
        Paragraph(wording.summary(result, quoting=quoting)),
        TableBlock(
            ["Condition", "In plain words", "Value and limit", "Status"],
            [[c.name, c.words, c.comparison, c.status] for c in conditions.conditions(result)],
        ),
        Paragraph(_terms(result)),
        Heading("What would change the answer"),
        Bullets([_would_change(result), sweeps.how_far(result)]),
    ]


def _terms(result: JudgedRun) -> str:
    judgement = result.judgement
    if judgement.course is not None:
        return (
            "Entropy measures how varied the outputs are, and the score how good. A run that "
            "learns spends entropy, so the score decides what to do. On diversity alone, the "
            f"verdict is {judgement.verdict!s}."
        )
    variety = (
        "Entropy measures how varied the system's outputs are."
        if wording.in_nats(result)
        else "The system's outputs are sorted into kinds, called states. Its effective states are "
        "how many equally common kinds would be just as varied."
    )
    return (
        f"{variety} A trial restarts the system under a possible fix. A collapse takes both a loss "
        "of variety and fixes that fail to bring it back."
    )


def _would_change(result: JudgedRun) -> str:
    limits = result.judgement.thresholds
    rate, window = percent(limits.epsilon), counted(limits.window, "step")
    if (standing := overview.standing(result.judgement)) in _COURSE_CHANGES:
        nan = (broke := result.measurement.broke) and broke.cause == "not a number"
        return "A log that holds numbers again would." if nan else _COURSE_CHANGES[standing]
    warns = percent(limits.warn_loss)
    contracts = "Passing H_min" if result.judgement.d_max is None else "Passing both limits"
    if not has_h_min(result):
        contracts = "Passing the limit on the loss of variety"
    elif (most := result.judgement.limits.max_loss) < 1:
        contracts += f", or losing {percent(most)} of the effective states,"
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
