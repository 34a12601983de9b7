"""The recipe: everything but the data that can change a result.

Each source of settings is kept as a layer of its own, so that one can be replaced or taken away
without guessing which values came from it. Later layers win:

    pinned defaults < the policy < the earlier audit < a thresholds file < options
"""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from collapsescope.app.earlier import Since
from collapsescope.app.errors import InputError
from collapsescope.app.read.layout import Layout
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.settings import (
    ABSOLUTE,
    BY_WORD,
    OPTIONS,
    RELATIVE,
    ClusterOptions,
    MarkOptions,
    MeasureOptions,
    RunLimits,
    names_in,
    parsed,
    values_in,
)
from collapsescope.app.validation import migrating, plain, validated
from collapsescope.core.collapse import Thresholds
from collapsescope.core.collapse.limits import DEFAULT_MAX_LOSS

# What a thresholds file holds. How data is read and marked belongs to that data alone.
FILE_SETTINGS = names_in("thresholds", "measuring")
_RUN_SETTINGS = tuple(vars(RunLimits()))


@dataclass(frozen=True)
class Layer:
    """What one source sets, by the settings' names, and the limits that it gives single runs."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    runs: Mapping[str, RunLimits] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checked = {name: parsed(name, value) for name, value in self.settings.items()}
        object.__setattr__(self, "settings", checked)

    def __bool__(self) -> bool:
        return bool(self.settings or self.runs)

    def without(self, names: Collection[str]) -> "Layer":
        kept = {name: value for name, value in self.settings.items() if name not in names}
        return Layer(kept, self.runs)


@dataclass(frozen=True)
class Signature:
    by: str
    reason: str
    at: str


@dataclass(frozen=True)
class OrganisationPolicy:
    """An organisation's limits.

    edited: whether the limits are no longer those that were `locked`.
    departure: this audit's reason for other limits.
    """

    limits: Thresholds
    locked: Signature | None = None
    edited: bool = False
    departure: str = ""

    def __str__(self) -> str:
        changed = _differences(self.limits, Thresholds())
        limits = ", ".join(f"{name} {value}" for name, value in changed.items())
        why = f" and a reason to depart from it ({self.departure})" if self.departure else ""
        return f"the organisation's ({limits or 'the defaults'}){why}"


def _differences(limits: Thresholds, other: Thresholds) -> dict[str, Any]:
    """Those of `limits` that the `other` does not have."""
    return {name: value for name, value in vars(limits).items() if value != getattr(other, name)}


def _from_format_2(record: Any) -> Any:
    """Format 2 stored the resolved settings by group, with no trace of their sources.

    What the policy and the earlier audit do not explain is taken for the user's own options.
    """
    groups = ("reading", "clustering", "measuring", "thresholds", "marking")
    if not isinstance(record, dict) or record.keys().isdisjoint([*groups, "per_run", "method"]):
        return record
    rest = {key: value for key, value in record.items() if key not in (*groups, "method")}
    runs = validated(dict[str, RunLimits], rest.pop("per_run", {}))
    if isinstance(rest.get("since"), dict):
        rest["since"] = since = dict(rest["since"])
        handed = validated(Thresholds, since.pop("handed", None) or since.get("limits"))
        policy = validated(Recipe, {"policy": rest.get("policy")})
        since["chosen"] = _differences(handed, policy.thresholds)
    below = validated(Recipe, rest)
    stored: dict[str, Any] = {}
    for group in groups:
        stored |= validated(dict[str, Any], record.get(group, {}))
    # A repeat command left the settings to its flags, and gave only those that are not defaults.
    values = dict.fromkeys(names_in(*record.keys() & groups)) | stored
    own = {
        name: value
        for name, value in Layer(values).settings.items()
        if value != below.settings[name]
    }
    return rest | {"options": Layer(own, {} if runs == below.per_run else runs)}


@migrating(_from_format_2)
@dataclass(frozen=True, kw_only=True, eq=False)
class Recipe:
    """Two recipes are equal if they resolve alike, whichever layer a value came from.

    pinned: default limits that were spelled out as numbers, as by a lock. They are no choice.
    policy: the organisation's limits when the audit was made.
    since: the earlier audit that this one follows.
    guesses: what the reader settled, for each file or once for all. A judged recipe has them.
    """

    pinned: Layer = Layer()
    policy: OrganisationPolicy | None = None
    since: Since | None = None
    file: Layer = Layer()
    options: Layer = Layer()
    guesses: tuple[Layout, ...] = ()

    def __post_init__(self) -> None:
        if all(guesses == self.guesses[0] for guesses in self.guesses):
            object.__setattr__(self, "guesses", self.guesses[:1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self._resolved() == other._resolved()

    def _resolved(self) -> tuple[object, ...]:
        return self.settings, self.per_run, self.since, self.policy, self.guesses

    @classmethod
    def of(cls, **options: Any) -> "Recipe":
        return cls().changed(**options)

    # Resolving

    def _usual(self) -> Layer:
        """The policy's limits or, where there is none, those of the earlier audit."""
        limits: dict[str, Any] = {}
        if self.since is not None:
            limits = vars(self.since.limits)
            if self.policy is not None:
                # Beside an inherited H_min, a missing max_loss would mean "off".
                was_default = limits["max_loss"] == DEFAULT_MAX_LOSS
                limits = {"max_loss": DEFAULT_MAX_LOSS} if was_default else {}
        if self.policy is not None:
            limits |= {
                name: value for name, value in vars(self.policy.limits).items() if value is not None
            }
        return Layer({name: limits[name] for name in RELATIVE if limits.get(name) is not None})

    def _inherited(self) -> Layer:
        """Limits in nats or shares go with the level that they were set for."""
        if self.since is None:
            return Layer()
        if self.since.afresh:
            return Layer(self.since.chosen).without(ABSOLUTE)
        runs = {name: RunLimits(run.h_min, run.d_max) for name, run in self.since.runs.items()}
        return Layer(self.since.chosen, {n: own for n, own in runs.items() if own != RunLimits()})

    @cached_property
    def chosen(self) -> Layer:
        """What people chose, in this audit or an earlier one. The next audit inherits from it."""
        settings: dict[str, Any] = {}
        runs: dict[str, RunLimits] = {}
        for layer in (self._inherited(), self.file, self.options):
            settings |= layer.settings
            # A limit that is set for all runs overrules what lower layers gave single ones.
            shared = {name: settings[name] for name in _RUN_SETTINGS if name in layer.settings}
            if len(shared) == len(_RUN_SETTINGS):
                runs = {}
            runs = {name: replace(own, **shared) for name, own in runs.items()} | dict(layer.runs)
        return Layer(settings, runs)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Every setting's value in force."""
        values = {name: option.default for name, option in OPTIONS.items()}
        for layer in (self.pinned, self._usual(), self.chosen):
            values |= layer.settings
        return values

    def _group(self, group: str) -> dict[str, Any]:
        return {name: self.settings[name] for name in names_in(group)}

    @cached_property
    def reading(self) -> ReadOptions:
        return ReadOptions(**self._group("reading"))

    @cached_property
    def clustering(self) -> ClusterOptions:
        return ClusterOptions(**self._group("clustering"))

    @cached_property
    def measuring(self) -> MeasureOptions:
        return MeasureOptions(**self._group("measuring"))

    @cached_property
    def thresholds(self) -> Thresholds:
        return Thresholds(**self._group("thresholds"))

    @cached_property
    def marking(self) -> MarkOptions:
        return MarkOptions(**self._group("marking"))

    @property
    def per_run(self) -> Mapping[str, RunLimits]:
        return self.chosen.runs

    def for_run(self, name: str) -> Thresholds:
        own = self.per_run.get(name)
        return self.thresholds if own is None else replace(self.thresholds, **vars(own))

    # Changing

    def changed(self, **options: Any) -> "Recipe":
        """With these options, as values or as typed text. None takes a choice back.

        Raises InputError.
        """
        given, withdrawn = {}, set()
        for word, value in options.items():
            option = BY_WORD[word]
            if value is None:
                withdrawn.add(option.name)
                continue
            try:
                given[option.name] = parsed(option.name, value)
            except ValueError as error:
                raise InputError(f"{option.flag} {str(error).split(' ', 1)[1]}.") from None
        shared = {name: given.get(name) for name in _RUN_SETTINGS if name in {*given, *withdrawn}}
        runs = {name: replace(own, **shared) for name, own in self.options.runs.items()}
        recipe = replace(
            self,
            pinned=self.pinned.without(withdrawn),
            file=self.file.without(withdrawn),
            options=Layer({**self.options.without(withdrawn).settings, **given}, runs),
        )
        # Guesses were made under the earlier way of reading.
        return recipe.unguessed() if self.guesses and recipe.reading != self.reading else recipe

    def changed_for_run(self, run: str, **limits: Any) -> "Recipe":
        """With H_min or D_max for this run alone. Raises InputError."""
        held = self.for_run(run)
        own = Recipe.of(**{"h_min": held.h_min, "d_max": held.d_max} | limits).thresholds
        runs = {**self.options.runs, run: RunLimits(own.h_min, own.d_max)}
        return replace(self, options=Layer(self.options.settings, runs))

    def shared_from(self, run: str) -> "Recipe":
        """With this run's H_min and D_max for every run."""
        limits = {name: getattr(self.for_run(run), name) for name in _RUN_SETTINGS}
        return replace(self, options=Layer({**self.options.settings, **limits}))

    def with_file(self, file: Layer) -> "Recipe":
        """A thresholds file takes the place of the limits that were chosen before it."""
        options = Layer(self.options.without(FILE_SETTINGS).settings)
        return replace(self, pinned=Layer(), file=file, options=options)

    def pinning(self, **limits: float | None) -> "Recipe":
        """With the defaults in force spelled out, so that nothing else moves them."""
        spelled = {name: value for name, value in limits.items() if value is not None}
        return replace(self, pinned=Layer({**self.pinned.settings, **spelled}))

    def under(self, policy: OrganisationPolicy | None) -> "Recipe":
        """The same choices, and the same reason for them, under another policy."""
        if policy and self.policy:
            policy = replace(policy, departure=self.policy.departure)
        return replace(self, policy=policy)

    def departing(self, reason: str) -> "Recipe":
        """With a reason for other limits than the policy's."""
        policy = self.policy and replace(self.policy, departure=reason.strip())
        return replace(self, policy=policy)

    def following(self, since: Since | None) -> "Recipe":
        """After another earlier audit, or none. Pinned defaults were for the old reference."""
        has_limits = any(self.chosen.settings.get(name) is not None for name in _RUN_SETTINGS)
        pinned = self.pinned.without(_RUN_SETTINGS) if has_limits else Layer()
        return replace(self, since=since, pinned=pinned)

    def afresh(self, reason: str) -> "Recipe":
        """With a reason to inherit no level. An empty one inherits it again."""
        assert self.since is not None
        return self.following(replace(self.since, afresh=reason.strip()))

    def restored(self, opened_with: "Recipe") -> "Recipe":
        """Without the user's limits. How the data is read and marked stays."""
        kept = self.only("reading", "marking").options.settings
        options = Layer({**opened_with.options.settings, **kept}, opened_with.options.runs)
        return replace(self, pinned=Layer(), file=Layer(), options=options)

    def only(self, *groups: str) -> "Recipe":
        """The choices of these groups, and nothing else."""
        others = OPTIONS.keys() - names_in(*groups)
        return Recipe(options=Layer(self.chosen.without(others).settings))

    def unguessed(self) -> "Recipe":
        return replace(self, guesses=())

    # As a command line or a link

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        try:
            return validated(cls, json.loads(text))
        except (ValueError, RecursionError) as error:
            raise InputError(f"--recipe is not a recipe: {error}. Copy it again, whole.") from None

    def as_typed(self) -> Iterator[tuple[str, str]]:
        """The words and values that give this recipe. What has no option is JSON, as "recipe"."""
        below = Recipe(policy=self.policy, since=self.since)
        own = {
            name: value for name, value in self.settings.items() if value != below.settings[name]
        }
        untypable = {name for name, value in own.items() if not OPTIONS[name].can_type(value)}
        if self.per_run or below.per_run:
            # Typed as a flag, a limit for all runs would overrule those of single ones.
            own |= {name: self.settings[name] for name in _RUN_SETTINGS}
            untypable |= {*_RUN_SETTINGS}
        for name in [name for name in own if name not in untypable]:
            option = OPTIONS[name]
            for value in values_in(own[name] or "") if option.repeats else [own[name]]:
                yield option.word, "=".join(value) if isinstance(value, tuple) else str(value)
        since = self.since
        # The states of texts are too many numbers for a command line.
        if since and since.states and since.file and not since.afresh:
            yield "since", since.file
        # Guesses hold only under the way of reading that made them, so that goes with them.
        stored = untypable | (own.keys() & names_in("reading") if self.guesses else set())
        settings = {name: value for name, value in own.items() if name in stored}
        rest = plain(replace(below, options=Layer(settings, self.per_run), guesses=self.guesses))
        if rest:
            yield "recipe", json.dumps(rest, ensure_ascii=False)
