"""A run's course, and what to do about it (docs/method.md, The score and the course)."""

from collections.abc import Iterable
from typing import Literal

from ..data.arrays import median
from ..measuring.measurement import Measurement
from .persistence import LEAST_STEPS
from .verdict import Verdict

Course = Literal["steady", "learning", "spent", "broken"]
Action = Literal["continue", "watch", "test", "fix", "roll_back", "stop"]

# From the mildest to the gravest.
COURSES: tuple[Course, ...] = ("steady", "learning", "spent", "broken")
ACTIONS: tuple[Action, ...] = ("continue", "watch", "test", "fix", "roll_back", "stop")

# A run has narrowed when this share of its entropy is gone, on the median of its last steps: this
# share of them, within these numbers.
NARROWED_SHARE = 0.5
RECENT = 3, 0.1, 50
# Diversity has held, or come back, while under this share of it is gone. Our choice.
HELD_SHARE = 0.2

_BY_COURSE: dict[Course, Action] = {
    "steady": "continue",
    "learning": "continue",
    "spent": "test",
    "broken": "roll_back",
}
_BY_VERDICT: dict[Verdict, Action] = {
    Verdict.HEALTHY: "continue",
    Verdict.WARNING: "watch",
    Verdict.UNTESTED: "test",
    Verdict.RECOVERABLE: "fix",
    Verdict.COLLAPSED: "stop",
}


def recent_entropy(measurement: Measurement) -> float:
    """The level at which the run ends, in nats: a median, unless it is counted or very short.

    >>> recent_entropy(measure(Trajectory.from_metrics([4, 4, 4, 4, 4, 2, 2, 9])))
    2.0
    """
    steps, trajectory = measurement.judged, measurement.deseasonalised
    if trajectory.samples is not None or len(steps) < LEAST_STEPS:
        return float(measurement.signal.entropy[-1])
    least, share, most = RECENT
    length = min(max(least, int(share * len(steps))), most)
    return median(trajectory.entropy[steps[-length:]])


def course_of(measurement: Measurement, *, narrowed: bool) -> Course | None:
    """None without a score, unless the log has turned to NaN.

    >>> log = Trajectory.from_metrics([4, 3, 2, 1, 1, 1]).scored([1, 2, 3, 4, 5, 6])
    >>> course_of(measure(log), narrowed=True)
    'learning'
    """
    if measurement.broke is not None:
        return "broken"
    if measurement.trend is None:
        return None
    if not narrowed:
        return "steady"
    return "learning" if measurement.trend.direction > 0 else "spent"


def action_for(verdict: Verdict, course: Course | None) -> Action:
    """What the trials have shown comes first, then the course, then the verdict.

    >>> action_for(Verdict.UNTESTED, "learning"), action_for(Verdict.UNTESTED, None)
    ('continue', 'test')
    """
    if course is None or verdict in (Verdict.RECOVERABLE, Verdict.COLLAPSED):
        return _BY_VERDICT[verdict]
    return _BY_COURSE[course]


def reaches(verdict: Verdict, course: str | None, levels: Iterable[str]) -> bool:
    """Whether a run is as bad as any of these verdicts or courses, or worse.

    >>> reaches(Verdict.WARNING, "broken", ["collapsed", "spent"])
    True
    """
    return any(
        course in COURSES[COURSES.index(level) :]
        if level in COURSES
        else verdict >= Verdict[level.upper()]
        for level in levels
    )
