"""The reader's guesses, recovered from the notes of a format 1 bundle.

The sentences and names here are release 38d2b47's, and must not follow later wording.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from collapsescope.app.errors import quote
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.columns import Profile
from collapsescope.app.read.guessing.roles import REST, narrowed
from collapsescope.app.read.layout import Layout, Shape
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import peek
from collapsescope.app.read.source import Source

_READ = r"Read [\d,]+ rows? as (events|counts|wide|metrics|text|vectors|outcomes) \((.*)\)\."
_LISTING = r'"(.*?)"(?: and ([\d,]+) more)?'
_SEPARATORS: dict[str, Any] = {"tabs": "\t", "semicolons": ";", "bars": "|", "spaces": " "}
_SHAPES: dict[str, Shape] = {
    "A TensorBoard export": "tensorboard",
    "A Weights & Biases export": "run columns",
    "One row per metric and step": "metric rows",
    "Time runs across the columns": "time across",
}
_TOTAL_LABELS = ("grand_total", "sum", "total", "totals")


def format_1_guesses(
    notes: list[str], files: Sequence[Source], trials: Sequence[Source], options: ReadOptions
) -> tuple[Layout, ...]:
    """One for each file, then one for the trials file."""
    sources = [*files, *trials]
    found, rest = [], list(notes)
    for at, source in enumerate(sources):
        prefix = f"{source.name}: " if len(sources) > 1 else ""
        opening = re.compile(re.escape(prefix) + _READ)
        # Files may share a name, so one's notes end where the next one's begin.
        start, end, *_ = [at for at, note in enumerate(rest) if opening.fullmatch(note)] + [
            len(rest)
        ] * 2
        own = [note.removeprefix(prefix) for note in rest[start:end] if note.startswith(prefix)]
        rest = rest[start + 1 :]
        found.append(_recovered(own, source, options, trials_file=at == len(files)))
    return tuple(found)


def _recovered(notes: list[str], source: Source, options: ReadOptions, trials_file: bool) -> Layout:
    def said(pattern: str) -> list[Any]:
        return [each for note in notes for each in re.findall(f"^{pattern}", note)]

    if not notes:
        return Layout(edition=1)
    [(layout, told)] = said(_READ)
    listed = {
        role: (held.split('", "'), int(more.replace(",", "") or 0))
        for role, held, more in re.findall(rf'([\w ]+): {_LISTING}(?:; (?=[\w ]+: ")|$)', told)
    }
    shape: Shape = next((each for words, each in _SHAPES.items() if said(words)), "plain")
    if shape == "time across" and "count" not in listed and layout != "events":
        shape = "turned"
    guesses = Layout(
        edition=1,
        encoding="cp1252" if said("The text is not UTF-8") else None,
        separator=_SEPARATORS.get("".join(said(r"Columns are separated by (\w+)")), ","),
        title_rows=int("".join(said(r"Skipped (\d+) title")) or 0),
        shape=shape,
        layout=layout,
        columns={role: tuple(held) for role, (held, _) in listed.items()},
        values="amounts" if said("The values are shares or amounts") else "counts",
        entropy_unit="bits" if said("Entropy was converted from bits") else "nats",
        negated=bool(said('".*" was taken to be minus the entropy')),
        percentages=tuple(said('"(.*)" was read as a percentage')),
        total_states=tuple(said('"(.*)" is the total of the other states')),
        total_rows=_TOTAL_LABELS if said("Rows left out: .*a totals row") else (),
    )
    for cell, value in said(r'"(.*)" was read as (\S+) \(see --decimal'):
        # A cell such as 1,234 is under a thousand exactly if its mark is the decimal one.
        comma = ("," in cell) == (abs(float(value)) < 1000)
        guesses = replace(guesses, decimal="comma" if comma else "point")
    for first, day in said(r'"(\d+).*" was read as \d+-\d+-(\d+), since only that order'):
        guesses = replace(guesses, dates="dmy" if int(first) == int(day) else "mdy")

    table = peek(source, replace(options, sheet=None) if trials_file else options, guesses)
    if not (table.encoding() or "utf").startswith("utf"):
        guesses = replace(guesses, encoding="cp1252")  # No note said so for JSON.
    roles = narrowed(table, options, trials_file=trials_file)
    free = roles.columns.unclaimed

    def take(clipped: Sequence[str]) -> tuple[str, ...]:
        """Whole titles for names as the notes quote them."""
        taken = []
        for name in clipped:
            if column := next((each for each in free if quote(each.title) == f'"{name}"'), None):
                free.remove(column)
                taken.append(column.title)
        return tuple(taken)

    rest = REST.get(layout)
    columns = {
        role: take(held)
        for role, (held, _) in listed.items()
        if role not in (rest, "total", "excluded", "filter")
    }
    if said("This is synthetic data"):
        marks = [each for each in free if each.distinct == ["synthetic"]]
        marks.sort(key=lambda each: "provenance" not in each.name.lower())
        columns["mark"] = take([quote(each.title)[1:-1] for each in marks[:1]])
    # The notes list columns in the file's order, but a year and a chosen run come first.
    if options.runs and (chosen := roles.columns.find(options.runs[0])) and "run" in columns:
        columns["run"] = tuple(sorted(columns["run"], key=lambda title: title != chosen.title))
    if "time" in columns:
        columns["time"] = tuple(sorted(columns["time"], key=lambda title: "y" not in title.lower()))
    if rest:
        held, more = listed.get(rest, ([], 0))
        take([*held, *(guesses.total_states or ())])
        others = said(f"(?:Columns not used:|Left out) {_LISTING}(?:\\.$|\\. If|: the other)")
        unused = take([name for each, _ in others for name in each.split('", "')])
        # Both lists are cut short, so of the columns in neither the likeliest fill the count.
        surplus = sorted((c for c in free if c.at not in roles.filters), key=_unlikelihood)[more:]
        if unused := unused + tuple(each.title for each in surplus):
            columns["not used"] = unused
    return replace(guesses, columns=columns)


def _unlikelihood(column: Profile) -> tuple[bool, ...]:
    holds_numbers = column.content == "number" or (column.content == "empty" and bool(column.name))
    words = names.words(column.name)
    derived = names.is_derived(column.name) or "capita" in words
    measured = names.is_metric(column.name) or bool(words & {"humidity", "pressure"})
    return not holds_numbers, column.is_identifier or column.is_time_like or derived, measured
