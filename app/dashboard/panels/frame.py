"""The top of every page that shows a trajectory: notices, which run or segment, how it was read."""

from dataclasses import replace

import streamlit as st

from collapsescope.app.analysis.segments import WorseSegment, segment_limits
from collapsescope.app.dashboard import widgets
from collapsescope.app.dashboard.workspace import Upload, Workspace
from collapsescope.app.errors import listing, printable
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.wording.revision import is_current, second_opinion

from . import reading_panel, since_panel


def show(space: Workspace) -> None:
    # One container whatever it holds, so that the elements below keep their place and state.
    with st.container():
        _notices(space)
        since_panel.offer_the_system(space)
        if space.audit and not is_current(space.audit):
            _earlier_method(space, space.audit)
        if space.refusal:
            widgets.problem(space.refusal, "Not changed.")
            space.refusal = None
        if space.problem:
            widgets.problem(space.problem)
        if space.awaiting_upload is not None:
            told = "; ".join(f"{word} {value}" for word, value in space.awaiting_upload.as_typed())
            st.info(
                f"This link's settings ({widgets.literal(told or 'the defaults')}) will apply to "
                "the file that you upload. Until then, here is a demo."
            )
        with st.container(horizontal=space.dataset is not None):
            if space.audit and len(space.audit.dataset.runs) > 1:
                with st.container(width=200):
                    _run_picker(space, space.audit)
            _segments(space)
            with st.container(key="reading_slot"):
                reading_panel.show(space)


def _earlier_method(space: Workspace, audit: JudgedRuns) -> None:
    both = widgets.remembered(
        "second_opinion", audit, lambda: second_opinion(space.inputs, audit, space.embedder())
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        if both:
            widgets.problem(" ".join(both), "Today's method says something else.")
        else:
            widgets.paragraph("An earlier release made this audit. Today's gives the same verdict.")
        st.button(
            "Use today's method",
            on_click=lambda: setattr(space, "recipe", space.recipe.unguessed()),
        )


def _run_picker(space: Workspace, audit: JudgedRuns) -> None:
    titles = [
        f"All {len(audit.dataset.runs):,} runs",
        *(f"Run {printable(each.name)}" for each in audit.results),
    ]
    names = [None, *(each.name for each in audit.results)]
    widgets.bound(
        st.selectbox,
        "Run",
        "run",
        names.index(space.run) if space.run in names else 0,
        lambda at: setattr(space, "run", names[at]),
        options=range(len(names)),
        format_func=titles.__getitem__,
        label_visibility="collapsed",
    )


def _notices(space: Workspace) -> None:
    if space.upload:
        _question(space, space.upload)
    if space.demo is None and space.bundle:
        checked = space.bundle.verification
        if not checked.ok:
            told = "Every report and bundle made from it says so."
            widgets.problem(" ".join([*checked.differences, told]), "This bundle does not verify.")
        elif space.as_bundled:
            signed = f"It is signed with the key {checked.signer}." if checked.signer else ""
            widgets.paragraph(
                f"Reopened from a bundle that verifies. Its digest is {checked.digest}. {signed}"
            )
            if checked.notes:
                widgets.bullets(f"Not checked: {each}" for each in checked.notes)
        else:
            widgets.paragraph(
                "Changed since it was reopened, so this is no longer the bundle's audit. Upload "
                "the bundle again to see that."
            )


def _question(space: Workspace, upload: Upload) -> None:
    names = listing((each.name for each in upload.files), 3)
    locked = upload.locked and (
        f"{names} would replace the data of the audit that {upload.locked.by} locked, "
        f"{upload.locked.at}."
    )
    if upload.fault:
        widgets.problem(f"{upload.fault} {locked or ''}", "Not changed.")
        go_on, stay = "Open it anyway, to choose how it is read", "Keep what I have"
    else:
        widgets.problem(locked or "", "Replace locked work?")
        go_on, stay = "Replace it", "Keep the locked audit"
    with st.container(horizontal=True):
        st.button(stay, on_click=setattr, args=[space, "upload", None], type="primary")
        st.button(go_on, on_click=setattr, args=[space, "upload", replace(upload, insisted=True)])


MOST_OFFERED = 30


def _segments(space: Workspace) -> None:
    """Inside a row of controls."""
    if where := space.recipe.reading.where:
        st.button(
            f"Only {_segment_label(*where[-1])}: back to the whole",
            key="leave_segment",
            on_click=_leave_segment,
            args=(space,),
            icon=":material/arrow_back:",
        )
    worse = space.result.segments if space.result else ()
    if worse:
        _segment_button(space, worse[0], "open_segment", worst=True)
    if len(worse) > 1:
        with st.popover(f"{len(worse) - 1:,} more"):
            for at, each in enumerate(worse[1:MOST_OFFERED]):
                _segment_button(space, each, f"open_segment_{at}")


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
    where = (*(each for each in whole.reading.where if each[0] != column), (column, value))
    space.recipe = replace(
        whole,
        reading=replace(whole.reading, where=where),
        guesses=(),
        thresholds=limits,
        per_run={},
    )
    space.wholes[repr((space.inputs.names, where))] = whole


def _leave_segment(space: Workspace) -> None:
    where = space.recipe.reading.where
    if whole := space.wholes.pop(repr((space.inputs.names, where)), None):
        space.recipe = replace(whole, marking=space.recipe.marking)
    else:
        space.change(where=where[:-1])
