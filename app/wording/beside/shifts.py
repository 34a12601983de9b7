"""When diversity changed for good, and what in it only repeats."""

import calendar
import math
from datetime import datetime, timedelta

import numpy as np

from collapsescope.app.analysis import shifts
from collapsescope.app.analysis.shifts import Mover
from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse.cycles import DAY, Period
from collapsescope.core.collapse.shifts import Shift
from collapsescope.core.series import Floats

from ..numerals import percent, rounded, states_worth
from ..verdict import in_nats
from .finding import Finding, Weight

MOST_TOLD = 5
# Where no state's share moved this much, naming the first of them would mislead.
THIN = 0.002


def findings(result: JudgedRun) -> list[Finding]:
    return [*_changes(result), *_cycles(result)]


def size(result: JudgedRun, shift: Shift) -> str:
    """For a chart: "−45%", "×3.2" or "+0.12 nats"."""
    if in_nats(result):
        return f"{'+' if shift.size > 0 else '−'}{rounded(abs(shift.size))[0]} nats"
    if shift.share >= 1:
        return f"×{states_worth(shift.size)}"
    return f"{'+' if shift.size > 0 else '−'}{percent(abs(shift.share))}"


def _changes(result: JudgedRun) -> list[Finding]:
    """One stands beside the verdict: the loss that remains, or else the largest change."""
    every, loss = result.measurement.shifts, shifts.standing_loss(result)
    if not every:
        return []
    first, *rest = dict.fromkeys([*([loss] if loss else []), *shifts.largest(result, MOST_TOLD)])
    # Beside a score that speaks for the run, entropy's own history is a detail.
    weight = Weight.NOTABLE if result.judgement.course in (None, "steady") else Weight.DETAIL
    if weight and loss and result.judgement.action == "continue" and not result.judgement.held:
        weight = Weight.PRESSING
    title = f"Lasting change (1 of {len(every)})" if rest else "Lasting change"
    found = [Finding(title, _change(result, first), weight)]
    for each in sorted(rest, key=lambda each: each.step):
        found.append(Finding("Another change", _change(result, each), Weight.DETAIL))
    if more := len(every) - len(found):
        found.append(Finding("Smaller changes", f"{more} more are in the JSON.", Weight.DETAIL))
    return found


def _change(result: JudgedRun, shift: Shift) -> str:
    before, after = states_worth(shift.before), states_worth(shift.after)
    if before == after:
        before, after = rounded(math.exp(shift.before), math.exp(shift.after))
    levels = f"from {before} to {after} effective states ({size(result, shift)})"
    if in_nats(result):
        levels = "from {} to {} nats".format(*rounded(shift.before, shift.after))
    change = shifts.change_at(result, shift)
    moved = [
        f" {title} most: {', '.join(map(_mover, states[:2]))}."
        if abs(states[0].after - states[0].before) >= THIN
        else f" The {noun} is spread thinly over many states."
        for title, noun, states in (
            ("Gained", "gain", change.gained),
            ("Lost", "loss", change.lost),
        )
        if states
    ]
    went = "rose" if shift.size > 0 else "fell"
    return f"At {result.at(shift.step)}, diversity {went} {levels}.{''.join(moved)}"


def _mover(mover: Mover) -> str:
    shares = [percent(each) for each in (mover.before, mover.after)]
    if shares[0] == shares[1]:
        shares = [f"{each}%" for each in rounded(100 * mover.before, 100 * mover.after)]
    return f"{quote(mover.state, 30)} ({' → '.join(shares)})"


def _cycles(result: JudgedRun) -> list[Finding]:
    if (cycle := result.measurement.cycle) is None:
        early = "This may be a weekly dip. It takes two weeks of data to tell one from a fall."
        return [Finding("Short log", early)] if shifts.may_be_weekly(result) else []
    told = []
    for period, part, found in zip(cycle.periods, cycle.parts, shifts.cycles(result), strict=True):
        swing = percent(found.swing)
        if in_nats(result):
            swing = f"{rounded(float(np.ptp(part)))[0]} nats"
        told.append(f"by {swing} {_when(result, period, part)}")
    names = [each.name for each in cycle.periods if each.name]
    title = "Cycle"
    if len(names) == len(told):
        title = f"{' and '.join(names).capitalize()} cycle{'s' if len(names) > 1 else ''}"
    text = (
        f"Diversity dips {', and '.join(told)}. The verdict is judged with that taken out, so "
        "only a fall beneath it warns."
    )
    return [Finding(title, text, Weight.DETAIL if result.judgement.course else Weight.NOTABLE)]


def _when(result: JudgedRun, period: Period, part: Floats) -> str:
    """The low point, by the calendar where there is one."""
    axis = result.source.axis
    if result.source.time_kind != "date":
        return f"once every {f'{period.length:,.1f}'.removesuffix('.0')} steps"
    lowest = datetime(1970, 1, 1) + timedelta(milliseconds=axis[part.argmin()])
    match period.name:
        case "daily":
            return f"each day, most around {lowest:%H:%M}"
        case "weekly":
            # 1970 began on a Thursday.
            weekday = ((axis // DAY + 3) % 7).astype(int)
            means = {day: part[weekday == day].mean() for day in np.unique(weekday).tolist()}
            middle = (min(means.values()) + max(means.values())) / 2
            days = [day for day, mean in means.items() if mean <= middle]
            if days == [0, 1, 2, 3, 4]:
                return "from Monday to Friday"
            days = days if len(days) < 4 else [lowest.weekday()]
            return f"on {' and '.join(f'{calendar.day_name[day]}s' for day in days)}"
        case "yearly":
            return f"each year, most in {lowest:%B}"
    length = period.length / DAY
    unit, length = ("day", length) if length >= 2 else ("minute", length * 1440)
    return f"once every {counted(round(length), unit)}"
