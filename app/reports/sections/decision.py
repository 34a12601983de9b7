"""The board's two pages: all that a reader with no statistics needs, and the decision."""

from collections.abc import Iterator

from collapsescope.app.charts.story import story
from collapsescope.app.charts.svg import to_svg
from collapsescope.app.document import Document
from collapsescope.app.errors import counted, quote
from collapsescope.app.findings import further
from collapsescope.app.findings.cautions import doubts_about_data
from collapsescope.app.judged import JudgedRun
from collapsescope.app.portfolio import FollowUp
from collapsescope.app.reports.blocks import (
    Banner,
    Block,
    Heading,
    Paragraph,
    Picture,
    Section,
    clipped,
    clipped_lines,
)
from collapsescope.app.result import AuditOutcome, RunAudit, outcome_of
from collapsescope.app.wording import portfolio
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.terms import TERMS, period_word
from collapsescope.core.collapse import Thresholds, Verdict
from collapsescope.core.collapse.judgement import Action

from .formalities import condition_table, to_sign

POINTS_DRAWN = 400
MOST_FURTHER_FINDINGS = 6

_ALONE = "No earlier audit was compared with this, so a loss from before this data would not show."

_QUESTIONS: dict[Action, str] = {
    "continue": "Whether the system may go on as it is.",
    "watch": "Whether the system may go on while the warning is looked into.",
    "test": "Whether the system may go on with so little diversity.",
    "fix": "Whether the system may go on once a fix is applied.",
    "roll_back": "Whether to give up the latest version for an earlier one.",
    "stop": "Whether to stop a system that no tested fix has brought back.",
}

_WITHOUT_SCORE = {
    Verdict.HEALTHY: "It says nothing of how good the {outputs} are.",
    Verdict.WARNING: "A warning is an early sign: a collapse need not follow.",
    Verdict.UNTESTED: "The lack of diversity is measured; whether it will last is unknown.",
}


def in_short(document: Document) -> Section:
    live, run = document.focus, document.focus_audit
    blocks: list[Block] = [
        *_unverified(document),
        *last_time(document.follow_up),
        *_among_runs(document),
        Banner.of(
            run.tone, run.headline, run.account(quoting=document.metadata.examples, how_sure=False)
        ),
        *_overturned(document),
        Paragraph(_question(run), "What to decide."),
        Paragraph(run.next_step, "Recommended action."),
        Picture(to_svg(story(live, POINTS_DRAWN), 230, 570), _glossary(live)),
        *_told(run.first_points(quoting=document.metadata.examples)),
    ]
    return Section("In short", blocks, one_page=True)


def before_deciding(document: Document) -> Section:
    live, run = document.focus, document.focus_audit
    others, quoting = further(run.findings)[:MOST_FURTHER_FINDINGS], document.metadata.examples
    blocks = _told([(finding.title, finding.sentence(quoting=quoting)) for finding in others])
    if document.recipe.since is None:
        blocks.append(Paragraph(_ALONE, "Since last time."))
    sure = [*_how_sure(live, run), *doubts_about_data(live)]
    blocks += [
        Paragraph(" ".join(filter(None, sure)), "How sure this is."),
        Paragraph(" ".join(_on_the_limits(document)), "Who set the limits."),
        Heading("The decision"),
        *_decided(document),
    ]
    return Section("Before you decide", blocks, new_page=True, one_page=True)


def last_time(follow_up: FollowUp | None) -> list[Block]:
    """A report opens with what was asked of the system."""
    if follow_up is None:
        return []
    decision = follow_up.decision
    told = f"{portfolio.decided(decision)} Reason: {clipped(decision.reason, 300)}"
    return [Paragraph(told, "The last decision."), *condition_table(follow_up.conditions)]


def _told(points: list[tuple[str, str]]) -> list[Block]:
    return [Paragraph(clipped(text, 1000), f"{title}:") for title, text in points]


def _question(run: RunAudit) -> str:
    if run.decided_by:
        return "Whether the system may go on before this is dealt with."
    if run.standing in ("spent", "stalled"):
        return "Whether going on is worth its cost."
    return _QUESTIONS[run.action]


def _glossary(run: JudgedRun) -> str:
    """What the picture's and the headline's words mean."""
    judgement, terms = run.judgement, TERMS[run.kind]
    if not run.has_entropy:
        return (
            "The score (a running average) is how well it does. Entropy is a trainer's measure of "
            "diversity. A checkpoint is a saved version."
        )
    counted_as = (
        f"is counted in kinds of {terms.kind_of}: 10 is as varied as 10 equally common kinds"
    )
    if run.in_nats:
        counted_as = f"is how varied the {terms.outputs} are, as logged: higher is more varied"
    sentences = [f"Diversity {counted_as}."]
    if run.measurement.trend is not None:
        sentences.append("The score (a running average) is how good they are.")
        if run.kind == "training":
            sentences.append("Learning uses up diversity. A checkpoint is a saved version.")
    contracted = judgement.contracted_at is not None or run.segments
    if contracted and not wording.course_decides(judgement):
        sentences.append(
            "Contracted means that too little is left; collapsed, that no fix restored it."
        )
    if _began_below_the_limit(run):
        sentences.append(
            "The limits come from its later high, so its low start is not held to them."
        )
    if run.measurement.form:
        sentences.append("Form is how answers are written: either it or content can narrow.")
    if judgement.recoveries:
        sentences.append("A trial restarts the system under a possible fix.")
    return " ".join(sentences)


def _began_below_the_limit(run: JudgedRun) -> bool:
    is_low = run.measurement.signal.entropy[0] < run.judgement.limits.contraction_level
    return bool(is_low and run.judgement.verdicts[run.measurement.judged[0]] == Verdict.HEALTHY)


def _how_sure(live: JudgedRun, run: RunAudit) -> Iterator[str]:
    if run.firm is not None:
        yield "Firm." if run.firm else "Provisional: not sure yet."
        yield run.how_sure
        return
    step = period_word(live) if live.kind == "catalogue" else TERMS[live.kind].step
    steps = counted(len(live.measurement.judged), f"measured {step}")
    yield f"It rests on {steps}."
    yield run.how_sure
    if run.course is None and not run.decided_by:
        yield _WITHOUT_SCORE[live.judgement.verdict].format(outputs=TERMS[live.kind].outputs)
    elif run.course not in (None, "broken"):
        yield "It says nothing of what the score does not measure."


def _unverified(document: Document) -> Iterator[Block]:
    faults = document.metadata.unverified
    if faults:
        yield Paragraph(clipped(faults[0], 200), "This comes from a bundle that does not verify.")


def _among_runs(document: Document) -> Iterator[Block]:
    if len(document.judged.dataset.runs) > 1:
        told = (
            f"This report follows run {quote(document.focus.name)}, which most needs attention. "
            "Annex A lists them all."
        )
        yield Paragraph(told, f"{AuditOutcome.of(document.judged).headline}.")


def _overturned(document: Document) -> Iterator[Block]:
    if document.lock is not None and (outcomes := document.lock.overturned):
        first, now = (clipped(headline, 140) for headline in outcomes)
        again = (
            f", and {clipped(document.lock.by, 60)} locked it again" if document.lock.intact else ""
        )
        yield Paragraph(
            f"When first locked, it was “{first}”. The settings or the data were then "
            f"changed{again}: it is now “{now}”. The last annex logs each change.",
            "The verdict changed after the lock.",
        )


def _on_the_limits(document: Document) -> Iterator[str]:
    result, lock = document.focus, document.lock
    if lock is None:
        yield "This is a draft: its limits are not locked, and may have been fitted to the data."
    elif not lock.intact:
        yield "This is a draft: the settings or the data are not those that were locked."
    else:
        what = "the limits, but not the data," if lock.limits_only else "the limits and the data"
        yield f"{clipped(lock.by, 60)} locked {what} on {clipped(lock.at, 30)}."
    usual = result.rejudged(Thresholds())
    if outcome_of(usual).standing != outcome_of(result).standing:
        yield f"With the usual limits, the answer would be “{outcome_of(usual).headline}”."


def _decided(document: Document) -> list[Block]:
    if not document.decisions:
        return to_sign()
    *earlier, latest = document.decisions
    blocks: list[Block] = [
        Paragraph("", portfolio.decided(latest)),
        Paragraph(clipped_lines(latest.reason, 700), "Reason:"),
        *condition_table(latest.conditions),
    ]
    if earlier:
        blocks.append(Paragraph("It replaces an earlier decision. The last annex lists them all."))
    return blocks
