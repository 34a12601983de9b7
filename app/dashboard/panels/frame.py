"""The top of every page that shows a trajectory: notices, which run or segment, how it was read."""

from functools import partial

import streamlit as st

from collapsescope.app.dashboard import widgets
from collapsescope.app.dashboard.workspace import Objection, Workspace
from collapsescope.app.document import OpenedBundle, Verification
from collapsescope.app.errors import listing, printable
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.pipeline import lone_version
from collapsescope.app.segments import WorseSegment, segment_limits
from collapsescope.app.store.drafts import Upload

from . import data, reading, since_panel

MOST_SEGMENTS = 30


def show(space: Workspace, *, with_earlier_audit: bool = False) -> None:
    # One container whatever it holds, so that the elements below keep their place and state.
    with st.container():
        if space.upload and space.objection:
            _question(space, space.upload, space.objection)
        if space.verification is not None:
            _bundle_notice(space, space.verification)
        since_panel.offer_the_system(space)
        if space.refusal:
            widgets.problem(space.refusal, "Not changed.")
            space.refusal = None
        if space.problem:
            widgets.problem(space.problem)
        if (
            space.problem
            and space.inputs.table is None
            and lone_version(space.inputs, space.recipe)
        ):
            data.add_files(space, "Add the next version's answers", "It is compared with this one.")
            with_earlier_audit = True
        if space.linked_recipe is not None:
            told = "; ".join(f"{word} {value}" for word, value in space.linked_recipe.as_typed())
            st.info(
                f"This link's settings ({widgets.literal(told or 'the defaults')}) will apply to "
                "the file that you upload. Until then, here is a demo."
            )
        with st.container():
            if with_earlier_audit:
                since_panel.show(space)
        with st.container(horizontal=space.dataset is not None):
            if space.judged and len(space.judged.dataset.runs) > 1:
                _run_picker(space, space.judged)
            if space.inputs.table is None:
                _segments(space)
            with st.container(key="reading_slot"):
                reading.show(space)


def _run_picker(space: Workspace, audit: JudgedRuns) -> None:
    """By place, since a selectbox takes None for no choice."""
    names = [None, *(run.name for run in audit.results)]
    titles = {at: f"Run {printable(run.name)}" for at, run in enumerate(audit.results, 1)}
    widgets.choice(
        "Run",
        "run",
        names.index(space.open_run) if space.open_run in names else 0,
        lambda at: setattr(space, "open_run", names[at]),
        {0: f"All {len(audit.dataset.runs):,} runs", **titles},
        label_visibility="collapsed",
        width=min(max(80 + 8 * max(map(len, titles.values())), 200), 520),
    )


def _bundle_notice(space: Workspace, checked: Verification) -> None:
    bundle = space.document.bundle
    if not checked.ok:
        told = list(checked.differences)
        if space.document.metadata.unverified:
            told.append("Every report and bundle made from it says so.")
        widgets.problem(" ".join(told), "This bundle does not verify.")
    elif bundle is None:
        widgets.paragraph(
            f"This data came from a bundle that verified, with the digest {checked.digest}. "
            "Upload the bundle again to see the audit that it recorded."
        )
    elif space.document.as_bundled:
        signed = f"It is signed with the key {checked.signer}." if checked.signer else ""
        widgets.paragraph(
            f"Reopened from a bundle that verifies. Its digest is {checked.digest}. {signed}"
        )
        if checked.notes:
            widgets.bullets(f"Not checked: {note}" for note in checked.notes)
    else:
        widgets.paragraph(
            "Changed since it was reopened, so this is no longer the bundle's audit. Upload "
            "the bundle again to see that."
        )
    if bundle and not (bundle.is_current and space.judged):
        _as_recorded(space, bundle)


def _as_recorded(space: Workspace, bundle: OpenedBundle) -> None:
    """The record of a bundle that today's method may judge otherwise, or not at all."""
    answers = bundle.verification.today
    if answers:
        widgets.problem(" ".join(answers), "Today's method says something else.")
    told = [] if answers else [f"The bundle records: {bundle.recorded.headline}."]
    if space.judged:
        told.append("The page below is by today's method.")
    with widgets.row():
        widgets.paragraph(" ".join(told))
        if space.withholds:
            return
        for label, content, name in (
            ("Recorded PDF", bundle.pdf, "recorded.pdf"),
            ("Recorded HTML", bundle.html, "recorded.html"),
            ("Recorded results", bundle.results, "recorded.json"),
        ):
            if content:
                widgets.download(label, partial(bytes, content), space.marked(name))


def _question(space: Workspace, upload: Upload, objection: Objection) -> None:
    names, lock, locked = listing((file.name for file in upload.files), 3), objection.lock, ""
    if lock:
        locked = f"{names} would replace the data of the audit that {lock.by} locked, {lock.at}."
    if objection.fault:
        widgets.problem(f"{objection.fault} {locked}", "Not changed.")
        go_on, stay = "Open it anyway, to choose how it is read", "Keep what I have"
    else:
        widgets.problem(locked, "Replace locked work?")
        go_on, stay = "Replace it", "Keep the locked audit"
    with st.container(horizontal=True):
        st.button(stay, on_click=partial(space.answer, take_it=False), type="primary")
        st.button(go_on, on_click=partial(space.answer, take_it=True))


def _segments(space: Workspace) -> None:
    """Inside a row of controls."""
    if where := space.recipe.reading.where:
        label = f"Only {_segment_label(*where[-1])}: back to the whole"
        widgets.action(label, _leave_segment, space, icon="arrow_back", key="leave_segment")
    worse = space.result.segments if space.result else ()
    if worse:
        _segment_button(space, worse[0], "open_segment", worst=True)
    if len(worse) > 1:
        with st.popover(f"{len(worse) - 1:,} more"):
            for at, segment in enumerate(worse[1:MOST_SEGMENTS]):
                _segment_button(space, segment, f"open_segment_{at}")


def _segment_label(column: str, value: str) -> str:
    return f"{widgets.literal(column[:30])} {widgets.literal(value[:30])}"


def _segment_button(
    space: Workspace, segment: WorseSegment, key: str, *, worst: bool = False
) -> None:
    st.button(
        f"Open {_segment_label(segment.column, segment.value)}",
        key=key,
        on_click=_open_segment,
        args=(space, segment.column, segment.value),
        type="primary" if worst else "tertiary",
        icon=":material/zoom_in:",
    )


def _open_segment(space: Workspace, column: str, value: str) -> None:
    """Under the limits that the scan used. The whole's own are kept for the way back."""
    if space.result is None:
        return
    whole, limits = space.recipe, segment_limits(space.result.judgement)
    where = (
        *(condition for condition in whole.reading.where if condition[0] != column),
        (column, value),
    )
    space.edit(recipe=whole.changed(where=where, **vars(limits)))
    space.whole_recipes[repr((space.inputs.names, where))] = whole


def _leave_segment(space: Workspace) -> None:
    where = space.recipe.reading.where
    if whole := space.whole_recipes.pop(repr((space.inputs.names, where)), None):
        space.edit(recipe=whole.changed(event=space.recipe.marking.event))
    else:
        space.change(where=where[:-1])
