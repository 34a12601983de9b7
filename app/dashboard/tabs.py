"""A browser tab's work, kept on disk so that it outlives a reload and a restart.

A page keeps its state in a dataclass that it gets from `part`. A field typed `Kept[...]` is stored:
it may hold plain values, bytes, and frozen dataclasses of those, such as a `Source`.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, TypeVar, cast, get_origin
from weakref import WeakSet

import streamlit as st
from streamlit.runtime import get_instance
from streamlit.runtime.scriptrunner import get_script_run_ctx

from collapsescope.app.errors import InputError
from collapsescope.app.store import drafts as store
from collapsescope.app.validation import Invalid, plain, validated

from . import address, identity, widgets

T = TypeVar("T")

Kept = Annotated[T, "kept"]
# Kept too, but no reason to start a draft, since the address holds it or it comes back by itself.
KeptAlong = Annotated[T, "along"]


@dataclass(eq=False)
class Tab:
    """`record` is the draft as stored, with the parts that this tab has not used.

    `seen` has each used part's fields as they were last saved. A `guest` opened a draft that
    another tab was showing.
    """

    session: str
    on: bool
    draft: store.Draft = field(default_factory=store.Draft)
    record: dict[str, Any] = field(default_factory=dict)
    parts: dict[str, Any] = field(default_factory=dict)
    seen: dict[str, dict[str, Any]] = field(default_factory=dict)
    guest: bool = False
    notice: tuple[str, str] | None = None
    failure: str | None = None

    def open(self, wanted: str) -> None:
        try:
            self.record = self.draft.open(wanted)
        except InputError as error:
            self.notice = str(error), "This address's draft cannot be opened."
        self.guest = self._has_company()

    def has(self, name: str) -> bool:
        return name in self.parts or name in self.record

    def restored(self, name: str, kind: type[T]) -> T | None:
        if name not in self.record:
            return None
        types = {each.name: each.type for each in _kept(kind)}
        try:
            stored = self.record[name].items()
            return kind(
                **{key: validated(types[key], held) for key, held in stored if key in types}
            )
        except (Invalid, AttributeError) as error:
            # It stays on disk as it is, for the release that can read it.
            self.draft = store.Draft()
            self.notice = f"Another release may have written it: {error}.", "Draft not opened."
            return None

    def save(self) -> None:
        """Calls nothing of Streamlit's page, so it works in a run that is being stopped."""
        now = {name: _values(each) for name, each in self.parts.items()}
        changed = [
            each
            for name, held in self.parts.items()
            for each in _kept(type(held))
            if [now[name][each.name]] != [self.seen[name][each.name]]
        ]
        started = self.draft.id or self.failure
        if not self.on or not any(started or "kept" in each.type.__metadata__ for each in changed):
            return
        self.seen, self.record = now, self.record | plain(now)
        earlier, self.failure = self.draft.id, None
        try:
            self.draft.save(self.record, apart=self.guest and self._has_company())
            self.guest = False
        except InputError as error:
            self.failure = str(error)
        if earlier and earlier != self.draft.id:
            self.notice = (
                "The draft is in use in another tab, or was changed or deleted there. This tab "
                "goes on in a copy, with an address of its own.",
                "Nothing is lost.",
            )

    def _has_company(self) -> bool:
        return any(
            each.draft.id == self.draft.id is not None
            and each.session != self.session
            and get_instance().is_active_session(each.session)
            for each in _TABS.copy()
        )


_TABS: WeakSet[Tab] = WeakSet()


def _kept(kind: Any) -> list[Any]:
    return [each for each in fields(kind) if get_origin(each.type) is Annotated]


def _values(held: Any) -> dict[str, Any]:
    """A list or a dict is copied, so that a change inside it shows."""
    found = {each.name: getattr(held, each.name) for each in _kept(type(held))}
    return {
        name: copy(each) if type(each) in (list, dict) else each for name, each in found.items()
    }


def tab() -> Tab:
    if "tab" not in st.session_state:
        context = get_script_run_ctx()
        # Where anyone on a network may upload, nothing is put on the disk.
        new = Tab(context.session_id if context else "", identity.serves_register())
        if new.on:
            store.remove_expired()
            if wanted := st.query_params.get(address.DRAFT):
                new.open(wanted)
        _TABS.add(new)
        st.session_state["tab"] = new
    return cast(Tab, st.session_state["tab"])


def part(name: str, kind: type[T], fresh: Callable[[], T] | None = None) -> T:
    """This tab's `kind`: the one in use, or else the draft's, or else a `fresh` one."""
    own = tab()
    if name not in own.parts:
        made = own.restored(name, kind) or (fresh or kind)()
        own.seen[name], own.parts[name] = _values(made), made
        st.session_state[name] = made
    return cast(T, own.parts[name])


def keep() -> None:
    """Save what has changed, and name the draft in the address."""
    own = tab()
    own.save()
    if own.draft.id is None:
        st.query_params.pop(address.DRAFT, None)
    elif st.query_params.get(address.DRAFT) != own.draft.id:
        st.query_params[address.DRAFT] = own.draft.id


def show_notices() -> None:
    own = tab()
    if own.failure:
        widgets.problem(f"{own.failure} A reload would lose your work.", "The draft is not saved.")
    if own.notice:
        widgets.problem(*own.notice)
        st.button("Dismiss", on_click=setattr, args=[own, "notice", None], type="tertiary")


def show_controls() -> None:
    own = tab()

    def delete() -> None:
        own.draft.delete()
        st.session_state.clear()
        st.query_params.clear()

    if not own.on:
        st.caption("This server is open to a network, so it keeps no drafts: a reload starts over.")
    elif own.draft.id:
        with st.expander("Saved as a draft"):
            widgets.paragraph(
                "This page's address brings your work back. It opens your data for anyone who has "
                "it and can reach this server: to send the settings alone, leave out "
                f"“{address.DRAFT}=…”."
            )
            widgets.paragraph(
                f"It is kept in {store.folder()} until {store.KEPT_DAYS} days after its last use."
            )
            if st.button("Delete this draft", icon=":material/delete:"):
                st.markdown("Its data, settings, lock and transcripts go for good.")
                st.button("Delete it and start over", on_click=delete, type="primary")
