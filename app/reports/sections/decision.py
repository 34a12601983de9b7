"""An audit's first page: all that a reader with no statistics needs to decide, and the decision."""

from collections.abc import Iterator

from collapsescope.app.charts import palette
from collapsescope.app.charts.render.svg import to_svg
from collapsescope.app.charts.story import story
from collapsescope.app.document import Document
from collapsescope.app.errors import quote
from collapsescope.app.reports.blocks import (
    Banner,
    Block,
    Heading,
    Paragraph,
    Picture,
    Section,
    clipped,
)
from collapsescope.app.wording import lay, overview, portfolio
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.beside.findings import foremost
from collapsescope.app.wording.beside.since import TITLE as SINCE
from collapsescope.core.collapse import Thresholds

from .formalities import to_sign

POINTS_DRAWN = 400


def decision(document: Document) -> Section:
    result = document.focus
    tone, found = wording.run_tone(result), document.findings
    since = [each for each in found if each.title == SINCE]
    others = [lay.finding(result, each) for each in foremost([e for e in found if e not in since])]
    blocks: list[Block] = [
        *_unverified(document),
        *_among_runs(document),
        Banner(
            wording.SHAPES[tone],
            palette.VERDICTS[tone],
            lay.headline(result),
            lay.summary(result, quoting=document.metadata.examples),
        ),
        *(Paragraph(lay.plainly(each.text), f"{SINCE}.") for each in since),
        *_overturned(document),
        Paragraph(lay.question(result), "What to decide."),
        Paragraph(lay.recommendation(result), "Recommended action."),
        Picture(to_svg(story(result, POINTS_DRAWN), 205, 570), lay.terms(result)),
        *(Paragraph(clipped(each.text, 700), f"{each.title}.") for each in others),
        *([] if since else [Paragraph("No earlier audit was compared with this.", f"{SINCE}.")]),
        Paragraph(" ".join([lay.how_sure(result), *_on_the_limits(document)]), "How sure this is."),
        Heading("The decision"),
        *_decided(document),
    ]
    return Section("In short", blocks, one_page=True)


def _unverified(document: Document) -> Iterator[Block]:
    if faults := document.metadata.unverified:
        yield Paragraph(clipped(faults[0], 200), "This comes from a bundle that does not verify.")


def _among_runs(document: Document) -> Iterator[Block]:
    if len(document.judged.dataset.runs) > 1:
        worst = document.focus.severity == document.judged.worst.severity
        which = "which most needs attention" if worst else "although others are worse"
        told = (
            f"This report follows run {quote(document.focus.name)}, {which}. Part 2 lists them all."
        )
        yield Paragraph(told, f"{overview.tally(document.judged)}.")


def _overturned(document: Document) -> Iterator[Block]:
    if document.lock is not None and (outcomes := document.lock.overturned):
        first, now = (clipped(lay.plainly(each), 140) for each in outcomes)
        again = (
            f", and {clipped(document.lock.by, 60)} locked it again" if document.lock.intact else ""
        )
        yield Paragraph(
            f"When first locked, it was “{first}”. The settings or the data were then "
            f"changed{again}: it is now “{now}”. The last part logs each change.",
            "The verdict changed after the lock.",
        )


def _on_the_limits(document: Document) -> Iterator[str]:
    result = document.focus
    usual = result.rejudged(Thresholds())
    if overview.standing(usual.judgement) != overview.standing(result.judgement):
        yield f"With the usual limits, the answer would be “{lay.headline(usual)}”."
    if document.lock is None:
        yield "This is a draft: its limits are not locked, and may have been fitted to the data."
    elif not document.lock.intact:
        yield "This is a draft: the settings or the data are not those that were locked."


def _decided(document: Document) -> list[Block]:
    if not document.decisions:
        return to_sign()
    *earlier, latest = document.decisions
    blocks: list[Block] = [
        Paragraph("", portfolio.decided(latest)),
        Paragraph(clipped(latest.reason, 500), "Reason:"),
    ]
    if earlier:
        blocks.append(Paragraph("It replaces an earlier decision. The last part lists them all."))
    return blocks
