"""The earlier audit that this one follows, and the organisation's policy, on the page."""

from contextlib import suppress
from dataclasses import replace

import streamlit as st

from collapsescope.app import organisation
from collapsescope.app.dashboard import identity, widgets
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.document import today
from collapsescope.app.earlier import Since
from collapsescope.app.errors import InputError, quote
from collapsescope.app.inheritance import PreviousAudit
from collapsescope.app.lock import Lock, digests
from collapsescope.app.portfolio import SavedAudit, key_of, tidy
from collapsescope.app.read.source import Progress, Source
from collapsescope.app.recipe import Policy
from collapsescope.app.wording.beside import since as wording
from collapsescope.app.wording.portfolio import standing


def refresh(space: Workspace, progress: Progress) -> None:
    """As on the command line, there is no verdict without the policy and the earlier audit."""
    try:
        _keep_up(space)
    except InputError as error:
        space.refresh(progress)
        space.audit, space.problem = None, str(error)
    else:
        space.refresh(progress)


def _keep_up(space: Workspace) -> None:
    """Demos and bundles keep their own settings, as does an audit that was locked and saved."""
    if space.demo is not None or space.illustration:
        return
    if space.bundle and space.bundle.data == digests(space.own):
        return
    name, since, lock = tidy(space.particulars.system), space.recipe.since, space.lock
    saved = _saved(name)
    known = key_of(name), saved, space.inputs.files
    if saved and lock and _as_locked(space, lock):
        from collapsescope.app.api import following

        if widgets.remembered(
            "locked_and_saved", (known, lock), lambda: following.was_saved(saved, lock)
        ):
            return
    space.recipe = space.recipe.under(organisation.current())
    if name and identity.serves_register() and not (since and since.file):
        _follow_the_register(space, name, known)


def _as_locked(space: Workspace, lock: Lock) -> bool:
    recipe = replace(space.recipe, guesses=lock.locked.recipe.guesses)
    return (recipe, digests(space.own)) == (lock.locked.recipe, lock.locked.data)


def _saved(name: str) -> list[SavedAudit]:
    if not (name and identity.serves_register()):
        return []
    from collapsescope.app.store import register

    return [each for found in register.read(name).systems for each in found.audits]


def _follow_the_register(space: Workspace, name: str, known: object) -> None:
    from collapsescope.app.api import following

    since = space.recipe.since
    last = widgets.remembered(
        "last_audit", known, lambda: following.last_of(name, today(), space.inputs)
    )
    if last is None:
        space.recipe = space.recipe.following(None) if since else space.recipe
    elif since is None or since.digest != last.digest:
        with st.spinner("Opening the earlier audit"):
            _follow(space, following.from_register(last, space.embedder()))


def _follow(space: Workspace, previous: PreviousAudit) -> None:
    held = space.recipe.since
    # A link or a reopened bundle may lack only the states.
    if not (held and held.digest == previous.since.digest):
        space.recipe = previous.followed_by(space.recipe)
    space.earlier_states = previous.states.to_bytes() if previous.states else None
    space.shared = not space.recipe.per_run


def leave_the_system(space: Workspace) -> None:
    """For a name that is taken away. A link may bring an earlier audit with no name."""
    if space.recipe.since and not space.recipe.since.file:
        space.recipe = space.recipe.following(None)


def offer_the_system(space: Workspace) -> None:
    """A file with another name starts unnamed, and alone it may look healthy."""
    unnamed = not (space.particulars.system or space.recipe.since or space.bundle)
    if not (unnamed and space.replaced and space.demo is None and not space.illustration):
        return
    before = space.replaced.choices.particulars
    with suppress(InputError):
        if saved := _saved(tidy(before.system)):
            named = replace(space.particulars, system=before.system)
            named = replace(named, owner=named.owner or before.owner)
            with st.container(horizontal=True, vertical_alignment="center", border=True):
                widgets.paragraph(
                    f"The upload before this was of {quote(saved[-1].system)}, whose last audit "
                    f"says: {standing(saved[-1])}. This one is judged alone, so it cannot show "
                    "an earlier loss."
                )
                st.button(
                    "It is the same system", on_click=setattr, args=[space, "particulars", named]
                )


def show(space: Workspace) -> None:
    """Also where there is no verdict, since starting afresh may be the way to one."""
    since, policy = space.recipe.since, space.recipe.policy
    title = "Earlier audit: none"
    if since is not None:
        title = (
            f"Earlier audit: {widgets.literal(since.date)}{', started afresh' * bool(since.afresh)}"
        )
    with st.container(horizontal=policy is not None):
        # Under one key, it would stay as it was first drawn.
        stuck = bool(space.problem and (since or space.particulars.system))
        with st.expander(title, expanded=stuck, key="earlier_open" if stuck else "earlier"):
            if since is None:
                widgets.paragraph(
                    "This data is judged against its own start, so it cannot show a loss that "
                    "came before it. Give an earlier audit's bundle"
                    f"{', or the name of a system in the register' * identity.serves_register()}."
                )
            else:
                _earlier(space, since)
            _upload(space)
        if policy is not None:
            _policy(space, policy)


def _earlier(space: Workspace, since: Since) -> None:
    def restart(reason: str) -> None:
        space.recipe = space.recipe.afresh(reason)

    place = quote(since.file) if since.file else f"the register's last of {quote(since.system)}"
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
        st.button(
            "Remove this bundle",
            on_click=lambda: setattr(space, "recipe", space.recipe.following(None)),
            icon=":material/close:",
            type="tertiary",
        )


def _upload(space: Workspace) -> None:
    def receive(files: tuple[Source, ...]) -> None:
        from collapsescope.app.api import following

        st.session_state["earlier_uploads"] = count + 1
        try:
            _follow(space, following.from_bundle(files[0], space.embedder()))
        except InputError as error:
            space.refusal = str(error)

    count = st.session_state.get("earlier_uploads", 0)
    widgets.uploader(
        "Earlier audit's bundle",
        f"earlier_bundle_{count}",
        receive,
        help="It must verify. This audit inherits its reference level, its limits and its states.",
    )


def _policy(space: Workspace, policy: Policy) -> None:
    def explain(reason: str) -> None:
        space.recipe = space.recipe.departing(reason)

    departed = bool(space.audit and wording.departures(space.audit))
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
