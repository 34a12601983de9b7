"""How the data was read, with a control for every guess."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from collapsescope.app.dashboard import widgets
from collapsescope.app.dashboard.panels.threshold_controls import control
from collapsescope.app.dashboard.workspace import TABLE_ONLY, Workspace
from collapsescope.app.errors import InputError, counted, printable
from collapsescope.app.kinds import guess_kind
from collapsescope.app.read.cells.dates import PERIODS
from collapsescope.app.read.dataset import Reading
from collapsescope.app.read.options import COLUMN, ReadOptions
from collapsescope.app.read.read import peek
from collapsescope.app.read.tables.table import Row
from collapsescope.app.settings import OPTIONS
from collapsescope.app.wording.command import audit_command
from collapsescope.app.wording.spelling import on_page

MAX_COLUMNS_SHOWN = 60
PREVIEW_ROWS = 20
_WIDTH = 245
_ENCODINGS = ("utf-8", "utf-16", "cp1252", "cp1251", "gbk", "shift_jis")


def show(space: Workspace) -> None:
    """Open by itself where reading has failed, since that is where it is put right."""
    if space.dataset is None:
        if space.inputs.table is not None:
            return
        with st.container(border=True):
            st.markdown("**How to read your file**")
            _controls(space)
        return
    readings = space.dataset.readings
    rows = counted(sum(reading.rows_used for reading in readings), "row")
    dropped = sum(sum(reading.dropped.values()) for reading in readings)
    kind = f"{space.judged.kind}, " if space.judged else ""
    whose = "your file" if space.demo is None else "the example"
    label = f"How {whose} was read: {kind}{readings[0].layout} layout, {rows} used"
    if dropped:
        label += f", {dropped:,} left out"
    if space.dataset.finding:
        label += "; some files were left out"
    # A correction may change the label, which makes it a new panel to Streamlit.
    was_open = bool(st.session_state.get("reading", False))
    panel = st.expander(label, expanded=was_open, key="reading", on_change="rerun")
    if panel.open:
        with panel:
            text = space.judged and space.judged.measured.text
            notes = [*space.dataset.notes, *space.dataset.hints, *(text.notes if text else [])]
            widgets.bullets(map(on_page, notes))
            if space.inputs.table is None:
                _controls(space)
            else:
                widgets.paragraph(TABLE_ONLY)


def _controls(space: Workspace) -> None:
    reading = space.dataset.readings[0] if space.dataset else None
    header, rows = _header_and_rows(space, reading)
    if header:
        roles = dict(reading.columns) if reading else {}
        preview = {}
        for at, name in enumerate(header[:MAX_COLUMNS_SHOWN]):
            role = f" [{roles[name]}]" if name in roles else ""
            preview[f"{at + 1}. {name}{role}"] = [row[at] for row in rows[:PREVIEW_ROWS]]
        if space.withholds:
            st.caption("The first rows are not shown, since the texts are confidential.")
        else:
            widgets.table(preview, "The file's first rows, with each column's role", height=180)
        _column_controls(space, header, rows, reading)
    chosen = space.recipe.reading
    typed_in = {"every": PERIODS, "encoding": _ENCODINGS}
    with st.container(horizontal=True):
        for name, option in OPTIONS.items():
            if option.group == "reading" and (choices := typed_in.get(name, option.choices)):
                guess = "automatic"
                if name == "kind" and space.dataset:
                    guess += f": {guess_kind(space.dataset)}"
                _choose(space, name, choices, guess, accept_new_options=name in typed_in)
        name = space.inputs.files[0].name.lower()
        if chosen.sheet or name.endswith((".xlsx", ".xlsm", ".xls", ".ods")):
            control(space, st.text_input, "sheet", value=None, width=_WIDTH)

    st.caption("The same result from the command line:")
    st.code(audit_command(space.inputs, space.recipe), language=None, wrap_lines=True)
    if chosen != ReadOptions():
        st.button("Undo my changes", on_click=lambda: space.change(**vars(ReadOptions())))


def _header_and_rows(space: Workspace, reading: Reading | None) -> tuple[list[str], list[Row]]:
    if reading is not None:
        return [name for name, _ in reading.columns], reading.sample
    try:
        table = peek(space.inputs.files[0], space.recipe.reading)
    except InputError:
        return [], []
    return [name or f"column {at + 1}" for at, name in enumerate(table.header)], table.sample


def _choose(
    space: Workspace, name: str, choices: Sequence[str], guess: str, **options: Any
) -> None:
    """The guess is a choice of its own: a box that could be emptied would be by Escape."""
    chosen, about = getattr(space.recipe.reading, name) or "", OPTIONS[name].about
    titles = {choice: choice or guess for choice in ("", *choices, chosen)}

    def set_to(new: str) -> None:
        space.change(**{name: new or None})

    options |= {"help": about.help, "width": _WIDTH}
    widgets.choice(about.title, f"set_{name}", chosen, set_to, titles, **options)


def _column_controls(
    space: Workspace, header: list[str], rows: list[Row], reading: Reading | None
) -> None:
    chosen = space.recipe.reading
    guessed = {role: name for name, role in reversed(reading.columns)} if reading else {}
    if reading and reading.layout == "wide":
        guessed["state"] = "each column"
    names = list(dict.fromkeys(header[:2000]))
    filters = {f"{name}={value}": (name, value) for name, value in chosen.where}
    for at, name in enumerate(header[:MAX_COLUMNS_SHOWN]):
        if len(values := {row[at] for row in rows}) <= 30:
            filters |= {f"{name}={value}": (name, value) for value in sorted(values)}

    several = {"accept_new_options": True, "width": _WIDTH}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for name, option in OPTIONS.items():
            if option.about.form == COLUMN:
                guess = printable(guessed.get(name, "none"))
                guess = f"automatic: {guess}" if reading else "automatic"
                choices = ["none", *names] if name in ("score", "user") else names
                if name == "run":
                    known = list(dict.fromkeys([*names, *chosen.runs]))
                    shown = {"placeholder": guess, "width": _WIDTH}
                    control(space, st.multiselect, name, options=known, **shown)
                else:
                    _choose(space, name, choices, guess)
            if name == "lower_is_better":
                control(space, st.checkbox, name, width=_WIDTH)
        widgets.bound(
            st.multiselect,
            OPTIONS["where"].about.title,
            "set_where",
            [f"{name}={value}" for name, value in chosen.where],
            lambda texts: space.change(where=[filters.get(text, text) for text in texts]),
            options=list(filters),
            placeholder="column=value",
            help=OPTIONS["where"].about.help,
            **several,
        )
        for name in ("exclude", "include"):
            known = list(dict.fromkeys([*names, *getattr(chosen, name)]))
            control(space, st.multiselect, name, options=known, placeholder="none", **several)
