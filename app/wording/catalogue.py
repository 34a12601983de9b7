"""A catalogue's period and its score, in the words of whoever runs it."""

import numpy as np

from collapsescope.app.errors import counted, printable
from collapsescope.app.judged import JudgedRun, once_each
from collapsescope.app.read.guessing import names
from collapsescope.core.collapse import Score, Verdict
from collapsescope.core.collapse.reference import WARNING_FALL
from collapsescope.core.studies.catalogue import ScoreSummary, score_summary
from collapsescope.core.studies.period import StepsPastLimits, period_of

from .terms import kinds, period_word, rounded, states_worth


@once_each
def period(run: JudgedRun) -> StepsPastLimits | None:
    """None unless it is a catalogue that was past a limit."""
    return period_of(run.measurement, run.judgement) if run.kind == "catalogue" else None


def share_of_period(run: JudgedRun, steps: int) -> str:
    """Such as "on 4 of 7 days"."""
    unit = period_word(run)
    on = {"day": "on", "step": "at"}.get(unit, "in")
    return f"{on} {steps:,} of {counted(len(run.measurement.judged), unit)}"


def headline(run: JudgedRun) -> str | None:
    found = period(run)
    if found is None:
        return None
    limit = "the warning level" if found.only_warned else "the limit"
    text = f"Past {limit} {share_of_period(run, len(found.past))}"
    if len(found.past) == len(run.measurement.judged):
        return text
    if found.past[-1] == run.last:
        return f"{text}, including the last" if len(found.past) > 1 else f"{text}, the last"
    if run.judgement.verdict is Verdict.HEALTHY:
        return f"{text}, though not the last"
    if run.partly_recovered:
        return f"{text}, and only partly back"
    return f"{text}, and not clear of it yet"


def too_few_to_compare(run: JudgedRun) -> str:
    """A small sample shows few kinds, which is no loss. Empty where the last step's is enough."""
    measurement, samples = run.measurement, run.measurement.trajectory.samples
    sampling, signal = measurement.baseline.sampling, measurement.signal
    if run.kind != "catalogue" or samples is None or sampling is None:
        return ""
    apparent = measurement.baseline.entropy - signal.entropy[-1]
    if apparent < WARNING_FALL / 2 or signal.fall[-1] > apparent / 2:
        return ""
    reference = kinds(run, states_worth(measurement.baseline.entropy))
    return (
        f"Diversity was {reference} at its best. It reads lower now, but mostly because "
        f"{run.at(run.last)} has only {samples[run.last]:,.0f} observations, against "
        f"{sampling.samples:,.0f} then."
    )


def unjudged_end(run: JudgedRun) -> str:
    """An answer that is older than the log must say so."""
    later = len(run.source.steps) - 1 - run.last
    if run.kind != "catalogue" or not later or run.measurement.trajectory.samples is None:
        return ""
    last = counted(later, period_word(run)).removeprefix("1 ")
    return f"That is as of {run.at(run.last)}: the last {last} had too few observations to judge."


def is_click_through(score: Score) -> bool:
    """As a share: some logs give it in percent."""
    named = names.is_clicks(score.name) or names.key(score.name) in ("ctr", "click_through")
    return named and bool(np.nanmax(score.values) <= 1)


@once_each
def score_of(run: JudgedRun) -> ScoreSummary | None:
    trajectory = run.measurement.trajectory
    if run.kind != "catalogue" or trajectory.score is None:
        return None
    steps = trajectory.measured[~np.isnan(trajectory.score.values[trajectory.measured])]
    if len(steps) < 2:
        return None
    # Only what an audience did is known to be a count of successes over the step's observations.
    samples = None
    if trajectory.samples is not None and names.is_response(trajectory.score.name):
        samples = trajectory.samples[steps]
    return score_summary(trajectory.score.values[steps], samples)


def trade_off(run: JudgedRun) -> str:
    """The score beside the diversity. It excuses nothing."""
    found, score = score_of(run), run.measurement.trajectory.score
    if found is None or score is None:
        return ""
    levels = found.mean, found.first_half, found.second_half
    mean, before, after = rounded(*levels)
    if is_click_through(score):
        mean, before, after = (f"{text}%" for text in rounded(*(100 * rate for rate in levels)))
    label = f"The score, {printable(score.name[:32])},"
    if is_click_through(score):
        label = "Click-through"
    if not found.has_trend or before == after:
        basis = ""
        if found.successes is not None and is_click_through(score):
            basis = f" ({counted(found.successes, 'click')})"
        trend = "" if found.p_value is None else ", with no trend beyond chance"
        return f"{label} was {mean}{basis}{trend}."
    went = "rose" if found.second_half > found.first_half else "fell"
    text = f"{label} {went} from {before} in the first half to {after} in the second"
    if (went == "rose") != score.lower_is_better and period(run):
        return f"{text}: a trade-off to weigh, which lifts no limit."
    return f"{text}."
