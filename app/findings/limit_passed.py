"""The share of a catalogue's period that was past its limits. A calm last day is no all-clear."""

from collections.abc import Iterator

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording import catalogue, terms
from collapsescope.app.wording.terms import effective, percent
from collapsescope.core.studies.period import StepsPastLimits

from .finding import Advice, Check, Finding


def find(run: JudgedRun) -> Iterator[Finding]:
    period, headline = catalogue.period(run), catalogue.headline(run)
    if period is None or headline is None:
        return
    worst, steps = period.worst, len(run.measurement.judged)
    first, last = int(worst[0]), int(worst[-1])
    lowest = float(run.measurement.deseasonalised.entropy[worst].min())
    counts = {name: int(marks.sum()) for name, marks in period.by_limit.items()}
    stretch = f"The worst was {run.at(first)}, at"
    if last > first:
        length = counted(len(worst), terms.period_word(run))
        stretch = f"The worst stretch was {run.at(first)} to {run.at(last)} ({length}), down to"
    level = terms.with_unit(run, terms.levels(run, lowest)[0])
    text = f"{_limits(run, period, counts)} {stretch} {level}."

    advice = None
    if run.judgement.action == "continue":
        next_step = (
            f"It is within its limits now. Find what changed at {run.at(first)}, and whether it "
            "can happen again."
        )
        advice = Advice("watch", headline, next_step)
    figures = {
        "steps": steps,
        "steps_past": len(period.past),
        "share": len(period.past) / steps,
        "by_limit": counts,
        "worst_from": run.label(first),
        "worst_to": run.label(last),
        "lowest": effective(lowest),
    }
    since = run.label(int(period.past[0]))
    yield Finding("limit_passed", "high", "Limit passed", text, since, figures, advice=advice)


def _limits(run: JudgedRun, period: StepsPastLimits, counts: dict[str, int]) -> str:
    """Before its best stretch a log is held to laxer limits, so today's figures would mislead."""
    reference = run.measurement.reference
    best = int(run.measurement.baseline.steps[0])
    limits, signal = run.judgement.limits, run.measurement.signal
    as_set = limits.h_min > signal.h_min or (limits.d_max or 0) < (signal.d_max or 0)
    rose = reference is not None and reference.peak is not reference.opening
    if rose and period.past[0] < best and not as_set:
        return (
            f"A limit was passed {catalogue.share_of_period(run, len(period.past))}. Before "
            f"{run.at(best)} the limits were laxer, as they follow from the log's start."
        )
    # Of two limits on diversity, the one that was passed more often says it all.
    on_diversity: list[str] = [name for name in ("h_min", "max_loss") if name in counts]
    named = sorted(on_diversity, key=counts.__getitem__)[-1:]
    named += ["d_max"] if "d_max" in counts else []
    text = ", and ".join(
        f"{_limit(run, name)} {catalogue.share_of_period(run, counts[name])}"
        for name in named or ["warn_loss"]
    )
    return f"{text[0].upper()}{text[1:]}."


def _limit(run: JudgedRun, name: str) -> str:
    limits = run.judgement.limits
    if name == "d_max":
        return f"one item held {percent(limits.d_max or 0)} or more"
    level = {"h_min": limits.h_min, "max_loss": limits.loss_level}.get(name, limits.warning_level)
    under = f"diversity was under {terms.with_unit(run, terms.levels(run, level)[0])}"
    if name == "h_min":
        return under
    lost = limits.max_loss if name == "max_loss" else run.judgement.thresholds.warn_loss
    return f"{under} ({percent(lost)} lost)"


CHECK = Check(
    kind="limit_passed",
    find=find,
    applies=lambda run: run.kind == "catalogue",
    advises=True,
    priority=5,
    subject="the limits over the whole period",
)
