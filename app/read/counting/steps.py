"""A tally's steps in time order, grouped where they are too thin to judge one by one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from operator import attrgetter

import numpy as np

from collapsescope.app.errors import counted
from collapsescope.app.read.cells.dates import PERIODS
from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.cells.timeline import Kind, Timeline, read_timeline
from collapsescope.app.read.dataset import THIN_STEP
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.roles import Roles
from collapsescope.app.read.options import ReadOptions
from collapsescope.core.series import Floats, Ints

from .tally import Tally

# Where the usual step is thin, steps are grouped until it has this many observations.
ENOUGH_OBSERVATIONS = 30

_HOUR = 3_600_000  # Milliseconds, as on a timeline's axis.


def timeline_of(tallies: Sequence[Tally], options: ReadOptions) -> Timeline:
    """One timeline for a file and its trials, so that their steps can be compared."""
    lines: dict[str, int] = {}
    optional: list[str] = []
    for tally in tallies:
        times = list(map(attrgetter("time"), map(tally.places.__getitem__, tally.place.tolist())))
        for time, line in compress(
            zip(times, tally.line.tolist(), strict=True), tally.has_data.tolist()
        ):
            lines.setdefault(time, line)
        optional += compress(times, (~tally.has_data).tolist())
        if tally.roles.has("branch step"):
            optional += [place.branch for place in tally.places if not is_missing(place.branch)]
    unseen = [label for label in dict.fromkeys(optional) if label not in lines]
    main = tallies[0]
    timeline = read_timeline(
        lines,
        unseen,
        options,
        main.table.separator,
        dated=_is_dated(main.roles, options),
        order_then=main.guesses.dates,
        # `probe` writes the oldest model first, and a number in a name may be its size.
        names_in_order=main.roles.has("format version") and main.roles.layout == "text",
    )
    if timeline.date_order:
        main.guesses = replace(main.guesses, dates=timeline.date_order)
    return timeline


def _is_dated(roles: Roles, options: ReadOptions) -> bool:
    """Whether numbers in the clock's column stand for dates."""
    if not roles.time:
        return False
    clock = roles.columns.all[roles.time[0]]
    if "date" in clock.words or (options.every in PERIODS and names.is_timestamp(clock.name)):
        return True
    return clock.is_unix_time and options.every is None


def coarser_steps(
    tally: Tally, timeline: Timeline, options: ReadOptions, *, has_trials: bool = False
) -> str | None:
    """What --every would have to be, if the usual step is thin and grouping helps.

    It is the finest that gives enough observations, or else the coarsest that leaves two steps.
    """
    sizes = _observations(tally, timeline, options)
    if sizes is None:
        return None
    # Nobody chose the hour or the minute of a timestamp as a step, so those have to be enough.
    stamped = timeline.kind == "date" and np.any(np.diff(timeline.axis) <= _HOUR)
    chosen = options.every or has_trials or tally.roles.has("branch step")
    raw = stamped and not chosen and tally.roles.layout == "events"
    thin = ENOUGH_OBSERVATIONS - 1 if raw else THIN_STEP
    if np.median(sizes[tally.has_data]) > thin:
        return None
    places, runs, axis = _main_places(tally, timeline)
    if not len(places) or np.median(_by_step(axis, runs, sizes[places])[1]) > thin:
        return None
    best = None
    for every, groups in _groupings(timeline.kind, axis, options.every):
        totals = _by_step(groups, runs, sizes[places])[1]
        if len(totals) < 2 * (runs.max() + 1):
            break
        if np.median(totals) > THIN_STEP and np.sum(totals > THIN_STEP) >= 2:
            best = every
        if np.median(totals) >= ENOUGH_OBSERVATIONS:
            break
    return best


def leave_out_thin_steps(tally: Tally, timeline: Timeline, every: str) -> None:
    """After grouping, make gaps of the steps that are thin even so, and say what was done."""
    places, runs, axis = _main_places(tally, timeline)
    sizes = np.bincount(tally.record, tally.weight, len(tally.places)).astype(float)
    step_of, totals = _by_step(axis, runs, sizes[places])
    thin = totals <= THIN_STEP
    grouped = f"by {every}" if every in PERIODS else f"in blocks of {int(every):,}"
    tally.notes.append(
        "Most steps held too few observations to show their diversity, so they "
        f"were grouped {grouped}. To group them otherwise, pass --every."
    )
    if thin.any() and tally.guesses.values != "amounts" and not np.any(tally.weight % 1):
        tally.keep_cells(~np.isin(tally.record, places[thin[step_of]]))
        tally.notes.append(
            f"Left as gaps: {counted(int(thin.sum()), 'step')} with no more even then."
        )


def _observations(tally: Tally, timeline: Timeline, options: ReadOptions) -> Floats | None:
    """How many each place holds; None unless the table has rows of observations or counts."""
    if not tally.roles.is_long or timeline.kind == "name":
        return None
    if tally.roles.layout == "counts":
        if timeline.kind == "date" and np.mean(timeline.axis % _HOUR > 0) > 0.5:
            # A row with a time of its own is one sale, whatever it came to.
            return np.bincount(tally.record, minlength=len(tally.places)).astype(float)
        if options.values == "amounts" or np.any(tally.weight % 1):
            return None
    return np.bincount(tally.record, tally.weight, len(tally.places)).astype(float)


def _main_places(tally: Tally, timeline: Timeline) -> tuple[Ints, Ints, Floats]:
    """The places that belong to no trial, with the run of each and its place on the axis."""
    by_run = tally.main_steps().values()
    places = [at for own in by_run for at in own]
    runs = np.repeat(np.arange(len(by_run)), list(map(len, by_run)))
    positions = [timeline.position[tally.places[at].time] for at in places]
    return np.array(places, np.int64), runs, timeline.axis[positions]


def _by_step(steps: Floats, runs: Ints, sizes: Floats) -> tuple[Ints, Floats]:
    """Number each run's steps. Returns each place's number, and each step's observations."""
    rank = np.unique(steps, return_inverse=True)[1]
    step_of = np.unique(runs * len(steps) + rank, return_inverse=True)[1]
    return step_of, np.bincount(step_of, sizes).astype(float)


def _groupings(kind: Kind, axis: Floats, every: str | None) -> Iterator[tuple[str, Floats]]:
    """Ever coarser values for --every, each with the group that it puts each step in."""
    if kind == "date":
        days = axis // (24 * _HOUR)
        months = days.astype(np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(float)
        weeks = (days + 3) // 7  # The axis starts on a Thursday.
        groups = axis // _HOUR, days, weeks, months, months // 3, months // 12
        yield from list(zip(PERIODS, groups, strict=True))[PERIODS.index(every or "hour") :]
        return
    for power in range(19):
        for multiple in (1, 2, 5):
            width = int(every or 1) * multiple * 10**power
            yield str(width), axis // float(width)
