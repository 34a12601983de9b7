"""Every setting that a user can give, as a flag, a keyword, a place in a link or a control.

A new setting is one field in one of the groups, and a control on the page.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

from collapsescope.app.errors import quote
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.validation import Invalid, validated
from collapsescope.core.collapse import Thresholds
from collapsescope.core.setting import About, setting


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
        typed = ("=".join(pair).split("=", 1) for pair in self.event)
        named = ((step.strip(), name.strip() or "event") for step, name in typed)
        object.__setattr__(self, "event", tuple(dict.fromkeys(named)))


@dataclass(frozen=True)
class RunLimits:
    """One run's own H_min and D_max, in place of the shared ones."""

    h_min: float | None = None
    d_max: float | None = None

    def __post_init__(self) -> None:
        Thresholds(h_min=self.h_min, d_max=self.d_max)


GROUPS: dict[str, type] = {
    "reading": ReadOptions,
    "clustering": ClusterOptions,
    "measuring": MeasureOptions,
    "thresholds": Thresholds,
    "marking": MarkOptions,
}


@dataclass(frozen=True)
class Option:
    """`kinds` are its type and, where that is a union, the members."""

    name: str
    group: str
    about: About
    default: Any
    kinds: tuple[Any, ...]

    @property
    def word(self) -> str:
        """Its name as a keyword and in a link. Each use of an option names one intervention."""
        return "intervention" if self.name == "interventions" else self.name

    @property
    def flag(self) -> str:
        return f"--{self.word.replace('_', '-')}"

    @property
    def repeats(self) -> bool:
        return any(get_origin(kind) is tuple for kind in self.kinds)

    @property
    def choices(self) -> tuple[str, ...]:
        return next((get_args(kind) for kind in self.kinds if get_origin(kind) is Literal), ())

    @property
    def metavar(self) -> str:
        return self.about.form or "|".join(self.choices)

    def can_type(self, value: Any) -> bool:
        """No flag says "the default", or names a column that has "=" in it."""
        if self.name == "where":
            return not any("=" in column for column, _ in value)
        return value is not None

    def fits(self, value: object) -> bool:
        """Such a value needs no conversion, which spares a command the import of pydantic."""
        if isinstance(value, tuple):
            return self.repeats
        return type(value) in self.kinds or (isinstance(value, str) and value in self.choices)


OPTIONS = {
    field.name: Option(
        field.name,
        group,
        field.metadata["about"],
        field.default,
        (field.type, *get_args(field.type)),
    )
    for group, kind in GROUPS.items()
    for field in fields(kind)
}
BY_WORD = {option.word: option for option in OPTIONS.values()} | OPTIONS

# These carry from one system to the next. Nats and one state's share do not.
RELATIVE = ("warn_loss", "max_loss", "epsilon", "delta", "window", "rule")
ABSOLUTE = ("h_min", "d_max", "critical_stress")


def names_in(*groups: str) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.group in groups]


def parsed(name: str, value: Any) -> Any:
    """A setting's value as its group holds it, from a value or from typed text.

    Raises ValueError, whose message begins with the setting's name.
    """
    if name not in OPTIONS:
        raise Invalid(quote(name), "is not known")
    option = OPTIONS[name]
    if value is None:
        return option.default
    kind, given = GROUPS[option.group], {name: _shaped(option, value)}
    group = kind(**given) if option.fits(given[name]) else validated(kind, given)
    return getattr(group, name)


def _shaped(option: Option, value: Any) -> Any:
    """One name stands for a list of one, and a step's or a column's name may be a number."""
    if isinstance(value, bool) and bool not in option.kinds:
        raise Invalid(option.name, f"cannot be {value}")
    if not option.repeats:
        return str(value) if str in option.kinds else value
    if isinstance(value, Mapping):
        value = [(name, one) for name, held in value.items() for one in values_in(held)]
    if "=" in option.about.form:
        return tuple(_pair(option, rule) for rule in values_in(value))
    return tuple(map(str, values_in(value)))


def values_in(value: Any) -> list[Any]:
    """Any iterable but a string stands for several of a setting's values."""
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)


def _pair(option: Option, rule: Any) -> tuple[str, str]:
    parts = rule.split("=", 1) if isinstance(rule, str) else values_in(rule)
    if len(parts) != 2:
        form = option.about.form.replace("C=", "COLUMN=")
        raise Invalid(option.name, f"takes {form}, not {quote(rule)}")
    return str(parts[0]), str(parts[1])
