"""Most replies end at the length limit, so the reward is for answers that were never finished."""

from collections.abc import Iterator

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.terms import percent
from collapsescope.core.collapse.departures import MIN_VALUES, lasting_share
from collapsescope.core.series import Floats

from . import trainer_log
from .finding import Advice, Check, Finding

MOST = 0.5
# Replies that all have one length under this are the task's own (tinkerlab-arithmetic).
MIN_LIMIT = 32


def _shares_cut_off(run: JudgedRun) -> tuple[str, Floats] | None:
    """As logged. Failing that, a mean length that sits at its highest value is at the limit."""
    share, length = trainer_log.logged(run, "cut_off"), trainer_log.logged(run, "length")
    if share is not None and np.nanmax(share.values) <= 1:
        return share.name, share.values
    if length is None or not trainer_log.writes_text(run):
        return None
    longest = np.nanmax(length.values)
    at_limit = (length.values == longest) & (longest >= MIN_LIMIT)
    return length.name, np.where(np.isnan(length.values), np.nan, at_limit)


def _is_short_by_design(run: JudgedRun) -> bool:
    """An answer of a few tokens may be meant to end at the limit, and then it can be learned."""
    length, trend = run.source.signal("length"), run.measurement.trend
    is_short = length is not None and not np.any(length.values >= MIN_LIMIT)
    return is_short and trend is not None and trend.gained


def find(run: JudgedRun) -> Iterator[Finding]:
    found = _shares_cut_off(run)
    assert found is not None
    metric, shares = found
    stretch = lasting_share(shares, MOST, MOST)
    if stretch is None or _is_short_by_design(run):
        return
    since, share = run.at(stretch.step), percent(stretch.share)
    if trainer_log.logged(run, "cut_off") is None and stretch.share < 1:
        share = f"at least {share}"
    cause = f"{share} of the replies end at the length limit"
    evidence = f"{trainer_log.lasted(run, stretch.step)}."
    text = f"Since {since}, {cause}, so they are scored unfinished. {evidence}"
    advice = Advice(
        "watch" if trainer_log.is_improving(run) else "test",
        f"Replies cut off since {since}: {cause}. Read some",
        "Read some replies. If they need the room, raise the length limit; if they run on after "
        "the answer, check the stop token.",
        evidence=evidence,
    )
    figures = {
        "share": stretch.share,
        "logged_steps": trainer_log.steps_since(run, stretch.step),
        "share_of_run": stretch.overall,
    }
    marks = trainer_log.mark(run, stretch.step, "cut off")
    label = run.label(stretch.step)
    yield Finding(
        "truncated", "high", "Replies cut off", text, label, figures, marks, (metric,), advice
    )


def missing(run: JudgedRun) -> str | None:
    if _shares_cut_off(run):
        return None
    return f"{MIN_VALUES} values of the share of replies that were cut off, or of their length"


CHECK = Check(
    kind="truncated",
    subject="cut-off replies",
    find=find,
    applies=trainer_log.may_write_text,
    missing=missing,
    advises=True,
)
