"""The earlier audit that this one follows, and the organisation's policy, on the page."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import streamlit as st

from collapsescope.app import organisation
from collapsescope.app.dashboard import identity, tabs, widgets
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.document import Document, today
from collapsescope.app.earlier import Since
from collapsescope.app.errors import InputError, quote
from collapsescope.app.findings import policy as wording
from collapsescope.app.inheritance import PreviousAudit
from collapsescope.app.lock import Lock, digests
from collapsescope.app.portfolio import SavedAudit, key_of, tidy
from collapsescope.app.read.source import Progress, Source
from collapsescope.app.recipe import OrganisationPolicy
from collapsescope.app.store.drafts import REPLACED
from collapsescope.app.wording.portfolio import standing


def refresh(space: Workspace, progress: Progress) -> None:
    """As on the command line, there is no verdict without the policy and the earlier audit."""
    try:
        _keep_up(space)
    except InputError as error:
        space.refresh(progress)
        space.judged, space.problem = None, str(error)
    else:
        space.refresh(progress)


def _keep_up(space: Workspace) -> None:
    """Demos and bundles keep their own settings, as does an audit that was locked and saved."""
    if space.demo is not None or space.illustration:
        return
    if space.verification is not None:
        return
    document = space.document
    name, since, lock = tidy(document.metadata.system), document.recipe.since, document.lock
    saved = _saved(name)
    known = key_of(name), saved, space.inputs.files
    if saved and lock and _as_locked(space, lock):
        from collapsescope.app.store import following

        if widgets.remembered(
            "locked_and_saved", (known, lock), lambda: following.was_saved(saved, lock)
        ):
            return
    space.edit(recipe=space.recipe.under(organisation.current()))
    if name and identity.serves_register() and not (since and since.file):
        _follow_the_register(space)


def _as_locked(space: Workspace, lock: Lock) -> bool:
    recipe = replace(space.recipe, guesses=lock.locked.recipe.guesses)
    return (recipe, digests(space.inputs)) == (lock.locked.recipe, lock.locked.data)


def _saved(name: str) -> list[SavedAudit]:
    if not (name and identity.serves_register()):
        return []
    from collapsescope.app.store import register

    return [audit for system in register.read(name).systems for audit in system.audits]


def _follow_the_register(space: Workspace) -> None:
    from collapsescope.app.store import following

    since = space.recipe.since
    last, _ = following.in_register(space.document.dated(today()))
    if last is None:
        leave_the_system(space)
    elif since is None or since.digest != last.digest:
        with st.spinner("Opening the earlier audit"):
            _follow(space, following.from_register(last, space.embedder()))


def with_follow_up(document: Document) -> Document:
    """With what the register's earlier decisions left for it, which its report opens with."""
    if document.metadata.example or not identity.serves_register():
        return document
    from collapsescope.app.store import following

    with suppress(InputError):
        return replace(document, follow_up=following.in_register(document)[1])
    return document


def _follow(space: Workspace, previous: PreviousAudit) -> None:
    held = space.recipe.since
    # A link or a reopened bundle may lack only the states.
    if not (held and held.digest == previous.since.digest):
        space.use_recipe(previous.followed_by(space.recipe))
    space.edit(embedder=replace(space.document.embedder, inherited=previous.states))


def leave_the_system(space: Workspace) -> None:
    """For a name that is taken away. A link may bring an earlier audit with no name."""
    if space.recipe.since and not space.recipe.since.file:
        space.edit(recipe=space.recipe.following(None))


def offer_the_system(space: Workspace) -> None:
    """A file with another name starts unnamed, and alone it may look healthy."""
    document, replaced = space.document, space.documents.get(REPLACED)
    is_placed = document.metadata.system or document.recipe.since or space.verification is not None
    if is_placed or replaced is None or space.demo is not None or space.illustration:
        return
    before = replaced.metadata
    try:
        saved = _saved(tidy(before.system))
    except InputError:
        return
    if not saved:
        return
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        widgets.paragraph(
            f"The upload before this was of {quote(saved[-1].system)}, whose last audit says: "
            f"{standing(saved[-1])}. This one is judged alone, so it cannot show an earlier loss."
        )
        st.button(
            "It is the same system",
            on_click=space.describe,
            kwargs={"system": before.system, "owner": document.metadata.owner or before.owner},
        )


def show(space: Workspace) -> None:
    """Also where there is no verdict, since starting afresh may be the way to one."""
    since, policy = space.recipe.since, space.recipe.policy
    title = "Earlier audit: none"
    if since is not None:
        title = f"Earlier audit: {widgets.literal(since.period or since.date)}"
        if since.afresh:
            title += ", started afresh"
    or_name = ", or the name of a system in the register" if identity.serves_register() else ""
    with st.container(horizontal=policy is not None):
        # Under one key, it would stay as it was first drawn.
        stuck = bool(space.problem and (since or space.document.metadata.system))
        with st.expander(title, expanded=stuck, key="earlier_open" if stuck else "earlier"):
            if since is None:
                widgets.paragraph(
                    "This data is judged against its own start, so it cannot show a loss that "
                    f"came before it. Give an earlier audit's bundle{or_name}."
                )
            else:
                _earlier(space, since)
            _upload(space)
        if policy is not None:
            _policy(space, policy)


def _earlier(space: Workspace, since: Since) -> None:
    def restart(reason: str) -> None:
        space.edit(recipe=space.recipe.afresh(reason))

    place = quote(since.file) if since.file else f"the register's audit of {quote(since.system)}"
    taken = "Only its relative limits" if since.afresh else "Its reference level and limits"
    widgets.paragraph(f"From {place}, digest {since.digest[:16]}. {taken} apply here.")
    widgets.bound(
        st.text_input,
        "Start afresh, because",
        "afresh",
        since.afresh,
        restart,
        placeholder="the catalogue was replaced",
        help="Takes a new reference from this data. The report prints the reason. Empty undoes it.",
    )
    if since.file:
        remove = partial(space.edit, recipe=space.recipe.following(None))
        widgets.action("Remove this bundle", remove, icon="close")


def _upload(space: Workspace) -> None:
    def receive(files: tuple[Source, ...]) -> None:
        from collapsescope.app.store import following

        try:
            _follow(space, following.from_bundle(files[0], space.embedder()))
        except InputError as error:
            space.refusal = str(error)

    tabs.uploader(
        "Earlier audit's bundle",
        "earlier_bundle",
        receive,
        help="It must verify. This audit inherits its reference level, its limits and its states.",
    )


def _policy(space: Workspace, policy: OrganisationPolicy) -> None:
    def explain(reason: str) -> None:
        space.edit(recipe=space.recipe.departing(reason))

    departed = bool(space.judged and wording.departures(space.judged))
    title = f"Organisation's policy: {'departed from' if departed else 'followed'}"
    with st.expander(title, expanded=departed and not policy.departure):
        widgets.bullets(f"{name}: {value}" for name, value in wording.policy_limits(policy.limits))
        widgets.paragraph(wording.lock_of(policy))
        if departed:
            widgets.bound(
                st.text_input,
                "Why these limits depart from it",
                "departure",
                policy.departure,
                explain,
                help="Printed on the report's first page. Restore defaults returns to the policy.",
            )
