"""A browser tab's work, saved as a draft so that it outlives a reload and a restart."""

import json
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from typing import Any, cast
from weakref import WeakSet

import streamlit as st
from streamlit.runtime import get_instance
from streamlit.runtime.scriptrunner import get_script_run_ctx

from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Source
from collapsescope.app.store import drafts

from . import address, identity, widgets

# More of the user's drafts than this go behind a button.
_RECENT_IN_VIEW = 3


@dataclass(eq=False)
class Tab:
    """One session of one browser tab.

    name: stays with the tab when it loses its session.
    draft: None where none is kept.
    opened_at: the draft's revision when the tab first opened it.
    is_guest: another tab was showing the draft by then.
    is_behind: another tab changed the draft while this one had no session.
    generations: how often each form or uploader was emptied, which takes a new key.
    notice: a message and its lead. failure: why the draft could not be saved.
    """

    session: str
    draft: drafts.Draft | None
    name: str = field(default_factory=lambda: secrets.token_hex(8))
    work: drafts.Work = field(default_factory=drafts.Work)
    opened_at: str = ""
    is_guest: bool = False
    is_behind: bool = False
    generations: Counter[str] = field(default_factory=Counter)
    notice: tuple[str, str] | None = None
    failure: str | None = None

    _saved: dict[str, dict[str, Any]] = field(default_factory=dict)
    # A run that is being stopped saves while the next one has begun.
    _saving: threading.Lock = field(default_factory=threading.Lock)

    @property
    def draft_id(self) -> str | None:
        return self.draft.id if self.draft else None

    def open(self, wanted: str) -> None:
        assert self.draft is not None
        try:
            self.work = self.draft.open(wanted)
        except InputError as error:
            told = f"{error} Only the settings in the address apply."
            self.notice = told, "This address's draft cannot be opened."
            return
        self.opened_at, self.is_guest = self.draft.revision, self._has_company()

    def adopt(self, name: str, part: drafts.TrajectoryWork | drafts.AgentWork) -> None:
        """A part of the work, as it stands before the user has changed it."""
        setattr(self.work, name, part)
        self._saved[name] = _snapshot(part)

    def save(self) -> None:
        """Calls nothing of Streamlit's page, so it works in a run that is being stopped."""
        with self._saving:
            parts = {name: getattr(self.work, name) for name in list(self._saved)}
            now = {name: _snapshot(part) for name, part in parts.items()}
            changed = [part for name, part in parts.items() if now[name] != self._saved[name]]
            if self.draft and any(self.draft.id or part.needs_draft for part in changed):
                self._saved |= now
                self._write(self.draft)

    def _write(self, draft: drafts.Draft) -> None:
        earlier, self.failure = draft.id, None
        as_copy = self.is_behind or (self.is_guest and self._has_company())
        try:
            draft.save(self.work, self.name, as_copy=as_copy)
            self.is_guest = self.is_behind = False
        except InputError as error:
            self.failure = str(error)
        if earlier and earlier != draft.id:
            self.notice = (
                "The draft is in use in another tab, or was changed or deleted there. This tab "
                "goes on in a copy, with an address of its own.",
                "Nothing is lost.",
            )

    def _has_company(self) -> bool:
        return any(
            other.draft_id == self.draft_id
            and other.session != self.session
            and get_instance().is_active_session(other.session)
            for other in _TABS.copy()
        )


_TABS: WeakSet[Tab] = WeakSet()


def _snapshot(part: drafts.TrajectoryWork | drafts.AgentWork) -> dict[str, Any]:
    """A dict is copied, so that a change inside it shows."""
    values = {
        name: copy(value) if isinstance(value, dict) else value
        for name, value in drafts.kept_fields(part).items()
    }
    # Documents are equal whatever states they have inherited.
    documents = values.get("documents", {}).values()
    return values | {"states": [document.embedder.inherited for document in documents]}


def current() -> Tab:
    if "tab" not in st.session_state:
        context, owners = get_script_run_ctx(), identity.owners()
        tab = Tab(context.session_id if context else "", drafts.Draft(owners) if owners else None)
        wanted = st.query_params.get(address.DRAFT)
        if tab.draft:
            drafts.remove_expired()
            if wanted:
                tab.open(wanted)
        _TABS.add(tab)
        st.session_state["tab"] = tab
    return cast(Tab, st.session_state["tab"])


def remember_in_browser() -> None:
    """What a new session needs of the last is in a hidden field, which the browser sends back."""
    tab, key = current(), "tab_memory"
    memory = json.dumps([tab.name, tab.opened_at, tab.generations])
    has_run = st.session_state.get("has_run", False)
    if has_run and st.session_state.get(key) != memory:
        st.session_state[key] = memory
    held = st.text_input("This tab", memory, key=key)
    st.session_state["has_run"] = True
    if held != memory:
        tab.name, tab.opened_at, generations = json.loads(held)
        tab.generations = Counter(generations)
        if tab.draft and tab.draft.id:
            tab.is_behind = tab.draft.revision != tab.opened_at and tab.draft.writer != tab.name


def keep() -> None:
    """Save what has changed, and name the draft in the address."""
    tab = current()
    tab.save()
    if tab.draft_id is None:
        st.query_params.pop(address.DRAFT, None)
    elif st.query_params.get(address.DRAFT) != tab.draft_id:
        st.query_params[address.DRAFT] = tab.draft_id


def _start_over(draft_id: str | None) -> None:
    generations = current().generations
    st.session_state.clear()
    st.query_params.from_dict({address.DRAFT: draft_id} if draft_id else {})
    st.session_state["has_run"] = True
    current().generations = generations


def show_notices() -> None:
    tab = current()
    if tab.failure:
        widgets.problem(f"{tab.failure} A reload would lose your work.", "The draft is not saved.")
    if tab.notice:
        widgets.problem(*tab.notice)
        widgets.action("Dismiss", setattr, tab, "notice", None)


def show_recent() -> None:
    """For a tab that has no work of its own yet."""
    tab = current()
    listed = [] if tab.draft_id or tab.failure else drafts.recent(identity.owners())
    if not listed:
        return
    with widgets.row():
        st.markdown("**Your recent work**", width="content")
        _draft_buttons(listed[:_RECENT_IN_VIEW])
        if older := listed[_RECENT_IN_VIEW:]:
            with st.popover(f"{len(older):,} more", type="tertiary"):
                _draft_buttons(older)


def _draft_buttons(listed: list[drafts.Listed]) -> None:
    for draft in listed:
        label = f"{widgets.literal(draft.title[:50])} · {draft.used:%d %b %H:%M}"
        widgets.action(label, _start_over, draft.id, icon="history", key=f"open_draft_{draft.id}")


def show_controls() -> None:
    draft = current().draft
    if not identity.serves_register():
        st.caption("This server is open to a network, so it keeps no drafts: a reload starts over.")
    elif draft is None:
        st.caption("No draft is kept, since this browser refuses cookies: a reload starts over.")
    elif draft.id:
        _draft_controls(draft)


def _draft_controls(draft: drafts.Draft) -> None:
    def delete() -> None:
        draft.delete()
        _start_over(None)

    whose = "in this browser" if identity.current().self_declared else "when you are signed in"
    with st.expander("Saved as a draft"):
        widgets.paragraph(
            f"This page's address brings your work back, {whose}. Anyone else gets only its "
            "settings."
        )
        widgets.paragraph(
            f"It is kept in {drafts.folder()} until {drafts.KEPT_DAYS} days after its last use."
        )
        widgets.action("Put it aside", _start_over, None, icon="history")
        if st.button("Delete this draft", type="tertiary", icon=":material/delete:"):
            st.markdown("Its data, settings, lock and transcripts go for good.")
            st.button("Delete it and start over", on_click=delete, type="primary")


def uploader(
    label: str, name: str, receive: Callable[[tuple[Source, ...]], None], **options: Any
) -> None:
    """Hands over the files that were chosen before the page is drawn, and is then empty again."""
    tab = current()
    key = f"{name}_{tab.generations[name]}"

    def take(chosen: Any) -> None:
        if chosen:
            tab.generations[name] += 1
            files = chosen if isinstance(chosen, list) else [chosen]
            receive(tuple(Source(file.name, file.getvalue()) for file in files))

    st.file_uploader(label, key=key, on_change=widgets.on_change(key, take), **options)
