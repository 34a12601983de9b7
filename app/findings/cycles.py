"""What in a run's diversity only repeats, such as a weekly dip."""

import calendar
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime

import numpy as np

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.cells import dates
from collapsescope.app.wording.terms import percent, rounded
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.cycles import DAY, Calendar, CyclePeriod, is_too_short_for_days
from collapsescope.core.series import Floats

from .finding import Check, Finding, Severity


@dataclass(frozen=True)
class Recurrence:
    """A cycle in diversity.

    name: "daily", "weekly" or "yearly"; None for any other, and in numbered steps.
    period: in days if the steps are dated, else in their own numbers.
    swing: the share of the effective states at its highest point that its lowest point lacks.
    """

    name: Calendar | None
    period: float
    swing: float


def cycles(run: JudgedRun) -> list[Recurrence]:
    cycle = run.measurement.cycle
    if cycle is None:
        return []
    unit = DAY if run.source.time_kind == "date" else 1
    return [
        Recurrence(period.name, period.length / unit, -math.expm1(-np.ptp(part)))
        for period, part in zip(cycle.periods, cycle.parts, strict=True)
    ]


def find(run: JudgedRun) -> Iterator[Finding]:
    cycle = run.measurement.cycle
    if cycle is None:
        if may_be_weekly(run):
            text = "This may be a weekly dip. It takes two weeks of data to tell one from a fall."
            if is_too_short_for_days(run.source.axis[run.measurement.judged]):
                text = "This may be a nightly dip. It takes two days of data to tell."
            yield Finding("cycle", "medium", "Short log", text, run.label(run.judgement.since))
        return
    found, dips = cycles(run), []
    for period, part, recurrence in zip(cycle.periods, cycle.parts, found, strict=True):
        swing = rounded(float(np.ptp(part)))[0] if run.in_nats else percent(recurrence.swing)
        dips.append(f"by {swing} {_low_point(run, period, part)}")
    text = (
        f"Diversity dips {', and '.join(dips)}. That regular dip is allowed for, so only a fall "
        "beneath it warns."
    )
    severity: Severity = "low" if run.judgement.course else "medium"
    figures = {"cycles": [asdict(recurrence) for recurrence in found]}
    yield Finding("cycle", severity, _title(found), text, figures=figures)


def may_be_weekly(run: JudgedRun) -> bool:
    """Whether a limit is passed only on a weekend, in a log too short to show a weekly cycle."""
    weekend = run.measurement.weekend
    return weekend is not None and weekend[-1] > 0 and run.judgement.verdict is Verdict.WARNING


def _title(found: list[Recurrence]) -> str:
    names = [recurrence.name for recurrence in found if recurrence.name]
    if len(names) < len(found):
        return "Cycle"
    return f"{' and '.join(names).capitalize()} {'cycles' if len(names) > 1 else 'cycle'}"


def _low_point(run: JudgedRun, period: CyclePeriod, part: Floats) -> str:
    """By the calendar, where there is one."""
    axis = run.source.axis
    if run.source.time_kind != "date":
        return f"once every {f'{period.length:,.1f}'.removesuffix('.0')} steps"
    lowest = dates.moment_at(axis[part.argmin()])
    match period.name:
        case "daily":
            return f"each day, most around {lowest:%H:%M}"
        case "weekly":
            return _low_days(axis, part, lowest)
        case "yearly":
            return f"each year, most in {lowest:%B}"
    days = period.length / DAY
    length = counted(round(days), "day") if days >= 2 else counted(round(days * 1440), "minute")
    return f"once every {length}"


def _low_days(axis: Floats, part: Floats, lowest: datetime) -> str:
    # 1970 began on a Thursday.
    weekday = ((axis // DAY + 3) % 7).astype(int)
    means = {day: part[weekday == day].mean() for day in np.unique(weekday).tolist()}
    middle = (min(means.values()) + max(means.values())) / 2
    days = [day for day, mean in means.items() if mean <= middle]
    if days == [0, 1, 2, 3, 4]:
        return "from Monday to Friday"
    if len(days) > 3:
        days = [lowest.weekday()]
    return f"on {' and '.join(f'{calendar.day_name[day]}s' for day in days)}"


CHECK = Check(kind="cycle", find=find, priority=1)
