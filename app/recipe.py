"""The recipe: everything but the data that can change a result.

Locks, bundles, links, watchers and the repeat command store it whole, and none lists its fields.
A new setting is one field in one of its groups, and a control on the page.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from collapsescope.app.analysis.earlier import Since
from collapsescope.app.analysis.policy import Policy, laid_over
from collapsescope.app.read.layout import Layout
from collapsescope.app.read.options import ReadOptions
from collapsescope.core.collapse import Thresholds
from collapsescope.core.collapse.measurement import METHOD
from collapsescope.core.setting import setting


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    """How texts and vectors become states."""

    states: int | None = setting(
        None, "Number of states (k)", "50, or a fifth of the baseline's outputs if fewer.", "K"
    )
    seed: int = setting(0, "Seed", "Where the clustering starts.", "N")
    encoder: str | None = setting(
        None,
        "Encoder",
        "A sentence-transformers model or folder. The default, all-MiniLM-L6-v2, is for English.",
        "NAME|FOLDER",
    )
    backend: Literal["fast", "reference"] | None = setting(
        None,
        "Backend",
        "Fast is an int8 copy of the default model; reference is sentence-transformers.",
    )


@dataclass(frozen=True, kw_only=True)
class MeasureOptions:
    """The choices that call for measuring again."""

    baseline: int | None = setting(
        None,
        "Baseline length (steps)",
        "The steps that stand for health; the default limits come from them.",
        "N",
    )
    baseline_from: str | None = setting(
        None, "Baseline starts at", "A step's label. Earlier steps are not judged.", "STEP"
    )
    smoothing: int | None = setting(
        None, "Smoothing (steps)", "The length of a trailing median; 1 turns it off.", "N"
    )


@dataclass(frozen=True, kw_only=True)
class MarkOptions:
    """What the user knows to have happened. It belongs to the data, and changes no verdict."""

    event: tuple[tuple[str, str], ...] = setting(
        (),
        "Event",
        "The first step or date after a change, to compare before and after.",
        "STEP=NAME",
    )

    def __post_init__(self) -> None:
        # Split as a command splits it, so that every recipe can be typed.
        typed = ("=".join(each).split("=", 1) for each in self.event)
        named = ((step.strip(), name.strip() or "event") for step, name in typed)
        object.__setattr__(self, "event", tuple(dict.fromkeys(named)))


@dataclass(frozen=True)
class RunLimits:
    """One run's own H_min and D_max, in place of the shared ones."""

    h_min: float | None = None
    d_max: float | None = None

    def __post_init__(self) -> None:
        Thresholds(h_min=self.h_min, d_max=self.d_max)


GROUPS = {
    "reading": ReadOptions,
    "clustering": ClusterOptions,
    "measuring": MeasureOptions,
    "thresholds": Thresholds,
    "marking": MarkOptions,
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """`guesses` are what the reader settled: one for each file, or one for all.

    They are empty until the files have been read. An audit's own recipe always has them. `since`
    is the earlier audit that it follows, and `policy` what the organisation's limits were.
    """

    method: int = METHOD
    reading: ReadOptions = field(default_factory=ReadOptions)
    guesses: tuple[Layout, ...] = ()
    clustering: ClusterOptions = field(default_factory=ClusterOptions)
    measuring: MeasureOptions = field(default_factory=MeasureOptions)
    thresholds: Thresholds = field(default_factory=Thresholds)
    marking: MarkOptions = field(default_factory=MarkOptions)
    per_run: Mapping[str, RunLimits] = field(default_factory=dict)
    since: Since | None = None
    policy: Policy | None = None

    def __post_init__(self) -> None:
        if all(each == self.guesses[0] for each in self.guesses):
            object.__setattr__(self, "guesses", self.guesses[:1])

    def for_run(self, name: str) -> Thresholds:
        own = self.per_run.get(name)
        return self.thresholds if own is None else replace(self.thresholds, **vars(own))

    def settings(self) -> Iterator[tuple[str, Any]]:
        """Every group's fields, by name."""
        for group in (getattr(self, name) for name in GROUPS):
            yield from ((each.name, getattr(group, each.name)) for each in fields(group))

    @property
    def usual_limits(self) -> Thresholds:
        """Those that hold where nothing is chosen: the policy's, or the defaults."""
        return self.policy.limits if self.policy else Thresholds()

    def under(self, policy: Policy | None) -> "Recipe":
        """The same choices, and the same reason for them, under another policy."""
        if policy and self.policy:
            policy = replace(policy, departure=self.policy.departure)
        other = replace(self, policy=policy)
        limits = laid_over(self.thresholds, self.usual_limits, other.usual_limits)
        return replace(other, thresholds=limits)

    def today(self) -> "Recipe":
        """The same choices, under this release's method and with its guesses."""
        return replace(self, method=METHOD, guesses=())
