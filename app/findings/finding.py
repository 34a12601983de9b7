"""One thing that the data shows beside the verdict, and the check that looks for it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.read.cells.timeline import Label
from collapsescope.core.collapse.judgement import Action

# A note is a caution about the data. Low is kept off the first screen, and high comes first on it.
Severity = Literal["note", "low", "medium", "high"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@dataclass(frozen=True)
class StepMark:
    """A labelled line across a run's charts, at `x` on its time axis."""

    x: float
    label: str
    style: Literal["alarm", "event", "plain"] = "plain"


@dataclass(frozen=True)
class Advice:
    """The least `action` that a finding calls for, and what the run says if that decides.

    One that `stalls` shows that the run is not learning, which makes its course "stalled".
    `evidence` stands for the finding's text under a headline that has said the rest of it.
    """

    action: Action
    headline: str
    next_step: str
    stalls: bool = False
    evidence: str = ""


@dataclass(frozen=True)
class Finding:
    """`title` is a word or two, and `text` a line or two. `figures` are JSON values.

    `signals` names the logged series to draw beside it. Users' outputs are quoted in `examples`
    alone, which no JSON or bundle holds, and a report shows only when asked to.
    """

    kind: str
    severity: Severity
    title: str
    text: str
    since: Label | None = None
    figures: Mapping[str, Any] = field(default_factory=dict)
    marks: tuple[StepMark, ...] = ()
    signals: tuple[str, ...] = ()
    advice: Advice | None = None
    examples: tuple[str, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return f"{self.title}: {self.sentence(quoting=True)}"

    @property
    def prominent(self) -> bool:
        """Whether it belongs on the first screen. Only such a finding trips a gate."""
        return self.severity in ("medium", "high")

    def sentence(self, *, quoting: bool) -> str:
        if quoting and self.examples:
            return f"{self.text} For example: {', '.join(self.examples)}."
        return self.text

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "severity": self.severity,
            "title": self.title,
            "text": self.text,
            "since": self.since,
            "figures": dict(self.figures),
            "marks": [asdict(mark) for mark in self.marks],
            "signals": list(self.signals),
            "advice": self.advice and asdict(self.advice),
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Finding":
        return cls(
            record["kind"],
            record["severity"],
            record["title"],
            record["text"],
            record["since"],
            record["figures"],
            tuple(StepMark(**mark) for mark in record["marks"]),
            tuple(record["signals"]),
            record["advice"] and Advice(**record["advice"]),
        )


@dataclass(frozen=True, kw_only=True)
class Check:
    """How to look for one kind of finding. A module of this package names its own as `CHECK`.

    subject: what it checks, for the line under a green answer: "cut-off replies". A check that
        has none is left out of that line.
    find: the findings of one run.
    find_in_audit: the same, where that takes the recipe or the other runs.
    applies: whether the question makes sense for such a run.
    missing: what the data lacks for the check, in a few words; None if it can be made.
    advises: whether `find` can call for an action. It then runs at every slider move, and at
        every look of a `Monitor`, so it has to be quick.
    priority: among findings of one severity, the highest comes first.
    """

    kind: str
    subject: str = ""
    find: Callable[[JudgedRun], Iterable[Finding]] = lambda run: ()
    find_in_audit: Callable[[JudgedRun, JudgedRuns], Iterable[Finding]] = lambda run, audit: ()
    applies: Callable[[JudgedRun], bool] = lambda run: True
    missing: Callable[[JudgedRun], str | None] = lambda run: None
    advises: bool = False
    priority: int = 0
