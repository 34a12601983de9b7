"""A recipe as flat options, the way a command, a keyword or a link gives them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args, get_origin

from collapsescope.app.errors import InputError, quote
from collapsescope.app.recipe import GROUPS, Recipe
from collapsescope.app.validation import Invalid, plain, validated
from collapsescope.core.collapse.measurement import METHOD
from collapsescope.core.setting import About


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

    def fits(self, value: object) -> bool:
        """Such a value needs no conversion, which spares a command the import of pydantic."""
        if isinstance(value, tuple):
            return self.repeats
        return type(value) in self.kinds or (isinstance(value, str) and value in self.choices)


OPTIONS = {
    each.name: Option(
        each.name, group, each.metadata["about"], each.default, (each.type, *get_args(each.type))
    )
    for group, kind in GROUPS.items()
    for each in fields(kind)
}
BY_WORD = {option.word: option for option in OPTIONS.values()} | OPTIONS


def changed(recipe: Recipe, options: Mapping[str, Any]) -> Recipe:
    """With these options, given as values or as typed. None stands for the default."""
    for word, value in options.items():
        option = BY_WORD[word]
        group = getattr(recipe, option.group)
        try:
            value = option.default if value is None else _shaped(option, value)
            if option.fits(value):
                other = replace(group, **{option.name: value})
            else:
                other = validated(type(group), vars(group) | {option.name: value})
        except ValueError as error:
            raise InputError(f"{option.flag} {str(error).split(' ', 1)[1]}.") from None
        # Guesses were made under the earlier way of reading.
        stale = option.group == "reading" and other != group
        recipe = replace(recipe, guesses=() if stale else recipe.guesses, **{option.group: other})
    return recipe


def _shaped(option: Option, value: Any) -> Any:
    """One name stands for a list of one, and a step's or a column's name may be a number."""
    if isinstance(value, bool) and bool not in option.kinds:
        raise Invalid(option.name, f"cannot be {value}")
    if not option.repeats:
        return str(value) if str in option.kinds else value
    if isinstance(value, Mapping):
        value = [(name, one) for name, held in value.items() for one in _several(held)]
    if "=" in option.about.form:
        return tuple(_pair(option, each) for each in _several(value))
    return tuple(map(str, _several(value)))


def _several(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)


def _pair(option: Option, rule: Any) -> tuple[str, str]:
    parts = rule.split("=", 1) if isinstance(rule, str) else _several(rule)
    if len(parts) != 2:
        form = option.about.form.replace("C=", "COLUMN=")
        raise Invalid(option.name, f"takes {form}, not {quote(rule)}")
    return str(parts[0]), str(parts[1])


def from_json(text: str) -> Recipe:
    try:
        return validated(Recipe, json.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"--recipe is not a recipe: {error}. Copy it again, whole.") from None


def as_typed(recipe: Recipe) -> Iterator[tuple[str, str]]:
    """The words and values that give this recipe. What has no option is JSON, under "recipe"."""
    rest = {name: value for name, value in plain(recipe).items() if value and name not in GROUPS}
    if recipe.method == METHOD and not recipe.guesses:
        del rest["method"]
    untypable = any("=" in column for column, _ in recipe.reading.where)
    if untypable or (recipe.guesses and plain(recipe.reading)):
        rest["reading"] = plain(recipe.reading)
    for name, value in recipe.settings():
        option = OPTIONS[name]
        if value != option.default and not (untypable and name == "where"):
            for each in _several(value or "") if option.repeats else [value]:
                yield option.word, "=".join(each) if isinstance(each, tuple) else str(each)
    # The states of texts are too many numbers for a command line.
    if (since := recipe.since) and since.states and since.file and not since.afresh:
        yield "since", since.file
    if rest:
        yield "recipe", json.dumps(rest, ensure_ascii=False)
