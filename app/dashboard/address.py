"""The recipe, kept in the page's address so that a view can be bookmarked or sent."""

from contextlib import suppress
from dataclasses import dataclass

import streamlit as st

from collapsescope.app.errors import InputError
from collapsescope.app.models.embedding import DEFAULT_MODEL, MULTILINGUAL_MODEL
from collapsescope.app.recipe import Recipe
from collapsescope.app.settings import BY_WORD, OPTIONS
from collapsescope.app.store.drafts import OWN

DRAFT = "draft"
# What many runs inherit would not fit in a request. The draft has it.
LONGEST_VALUE = 8_000


def _key(word: str) -> str:
    """`run` is the run that is open."""
    return "run_column" if word == "run" else word


@dataclass(frozen=True)
class Link:
    demo: str | None
    run: str | None
    values: dict[str, list[str]]

    def applied_to(self, recipe: Recipe, *, uploading: bool = False) -> Recipe:
        """A value that is not valid leaves its setting as it was."""
        for text in self.values.get("recipe", ()):
            with suppress(InputError):
                recipe = Recipe.from_json(text)
        for word, option in BY_WORD.items():
            if typed := self.values.get(_key(word)):
                value = typed if option.repeats else typed[-1] or None
                with suppress(InputError):
                    recipe = recipe.changed(**{word: value})
        # Opening a link must not be enough to fetch and load a model of the sender's choice.
        if not uploading and recipe.clustering.encoder not in (DEFAULT_MODEL, MULTILINGUAL_MODEL):
            recipe = recipe.changed(encoder=None)
        return recipe


def read() -> Link:
    query = st.query_params
    return Link(query.get("data"), query.get("run"), {key: query.get_all(key) for key in query})


def write(demo: str | None, run: str | None, recipe: Recipe, defaults: Recipe) -> None:
    wanted = {"data": [demo or OWN]} | ({} if run is None else {"run": [run]})
    for word, value in recipe.as_typed():
        if len(value) <= LONGEST_VALUE:
            wanted.setdefault(_key(word), []).append(value)
    # A demo may have settings of its own, which an empty value takes back.
    for name, value in defaults.settings.items():
        if value != OPTIONS[name].default and "recipe" not in wanted:
            wanted.setdefault(_key(OPTIONS[name].word), [""])
    # The Compare page's own.
    if groups := st.query_params.get_all("group"):
        wanted["group"] = groups
    put(wanted)


def put(wanted: dict[str, list[str]]) -> None:
    """The address becomes this, beside the draft that it names."""
    wanted = {name: values for name, values in wanted.items() if name != DRAFT}
    if draft := st.query_params.get_all(DRAFT):
        wanted[DRAFT] = draft
    if wanted != {name: st.query_params.get_all(name) for name in st.query_params}:
        st.query_params.from_dict(wanted)
