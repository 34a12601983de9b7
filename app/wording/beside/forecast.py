"""Where a run is heading, how long it has got, and how well that was foretold on real runs."""

from collapsescope.app.analysis.outlook import Outlook, is_under_limit, outlook_of, steps_left
from collapsescope.app.judged import JudgedRun
from collapsescope.core.studies import ceiling
from collapsescope.core.studies.forecast import RECORD

from ..course import score_name
from ..numerals import rounded
from .finding import Finding, Weight
from .institutions import is_live

TITLE = "Forecast"
LEGEND = f"forecast, 80% band (held {RECORD.covered:.0%} of {RECORD.runs} real runs)"
_RECORD = (
    f"Tested on {RECORD.runs} real training runs, the band held {RECORD.covered:.0%} of the time, "
    f"and the error was {1 - RECORD.error:.0%} less than assuming no change."
)


def shown(result: JudgedRun) -> Outlook | None:
    """A broken run's forecast has no record to show: the band held under half of them."""
    return None if result.judgement.course == "broken" else outlook_of(result)


def forecast_findings(result: JudgedRun) -> list[Finding]:
    """The forecast comes first on the screen where it meets the limit."""
    if (outlook := shown(result)) is None:
        return []
    left = steps_left(result, outlook)
    near = left.earliest is not None and left.earliest < len(outlook.future.labels) / 2
    weight = Weight.NOTABLE if near else Weight.DETAIL
    text = f"{_prospect(result, outlook)} {_RECORD}"
    if is_live(result):
        text += " It has not been tested on a live system's log."
    found = [Finding(TITLE, text, weight if left.likely is None else Weight.PRESSING)]
    if outlook.score_ceiling is not None:
        found.append(
            Finding("Score ceiling", _ceiling(result, outlook.score_ceiling), Weight.DETAIL)
        )
    return found


def next_step(result: JudgedRun) -> str | None:
    """For a run that may go on, but is on course for its limit."""
    if result.judgement.action != "continue" or (outlook := shown(result)) is None:
        return None
    left = steps_left(result, outlook)
    if left.likely is None or left.earliest is None:
        return None
    return (
        f"Carry on, but look again by {_at(result, outlook, left.earliest)}: diversity may reach "
        "its limit by then."
    )


def in_short(result: JudgedRun, outlook: Outlook) -> str:
    """For the top of the entropy panel."""
    left, trend = steps_left(result, outlook), outlook.forecast.trend
    if trend != "falling":
        return f"{TITLE}: {'no trend' if trend == 'none' else 'no fall'}"
    if is_under_limit(result):
        return f"{TITLE}: under the limit, and still falling"
    if left.likely is not None:
        about = _span(result, outlook, left.likely)
        return f"{TITLE}: limit in about {about} ({_range(result, outlook)})"
    if left.earliest is not None:
        return f"{TITLE}: limit in {_span(result, outlook, left.earliest)} at the earliest"
    return f"{TITLE}: falling, but no limit within {_span(result, outlook, -1)}"


def _prospect(result: JudgedRun, outlook: Outlook) -> str:
    found, left = outlook.forecast, steps_left(result, outlook)
    if left.earliest is not None:
        limit = f"{result.judgement.limits.contraction_level:.3g}"
        look = "Look" if is_live(result) else "Keep a checkpoint, and look"
        again = f"{look} again by {_at(result, outlook, left.earliest)}."
        if left.likely is None:
            return (
                f"Diversity is falling, and could reach its limit of {limit} nats in "
                f"{_span(result, outlook, left.earliest)}, but probably not within "
                f"{_span(result, outlook, -1)}. {again}"
            )
        return (
            f"Diversity is on course to reach its limit of {limit} nats in about "
            f"{_span(result, outlook, left.likely)} (80% range: {_range(result, outlook)}). {again}"
        )
    trend = {
        "none": "Of late, diversity shows no trend beyond its noise.",
        "rising": "On the whole, diversity has been rising; no further rise is assumed.",
        "falling": "Diversity is under its limit, and still falling."
        if is_under_limit(result)
        else "Diversity is falling, but is not expected to reach its limit.",
    }[found.trend]
    likely, low, high = (
        f"{round(each[-1], 4):.3g}" for each in (found.entropy, found.low, found.high)
    )
    end = _at(result, outlook, -1)
    return f"{trend} At {end}, expect {likely} nats (80% band: {low} to {high})."


def _range(result: JudgedRun, outlook: Outlook) -> str:
    earliest, _, latest = steps_left(result, outlook)
    assert earliest is not None
    end = f"over {_number(outlook, -1)}" if latest is None else _number(outlook, latest)
    return f"{_number(outlook, earliest)} to {end}"


def _number(outlook: Outlook, step: int) -> str:
    ahead = outlook.future.ahead[step]
    return f"{ahead:,.0f}" if ahead >= 100 else f"{ahead:.3g}"


def _span(result: JudgedRun, outlook: Outlook, step: int) -> str:
    number, unit = _number(outlook, step), outlook.future.unit or _unit(result)
    return f"{number} {unit}" if number == "1" else f"{number} {unit}s"


def _at(result: JudgedRun, outlook: Outlook, step: int) -> str:
    label = outlook.future.labels[step]
    return label if isinstance(label, str) else f"{_unit(result)} {label}"


def _unit(result: JudgedRun) -> str:
    """What numbered steps are called: "round" in "round 7"."""
    return result.at(0).split()[0] if result.source.time_kind == "number" else "step"


def _ceiling(result: JudgedRun, top: float) -> str:
    trend, record = result.measurement.trend, ceiling.RECORD
    assert trend is not None
    now, best = rounded(trend.now, top)
    return (
        f"If it goes on trading entropy for score as it has, {score_name(trend.score)} gets from "
        f"{now} to about {best} when the entropy is gone. It is no hard limit: of {record.runs} "
        f"real runs with such an estimate, {record.passed} did better. Its error was "
        f"{1 - record.error:.0%} less than assuming no change."
    )
