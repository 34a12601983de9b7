"""Several files as one table. Without a clock, the number in each one's name is its step."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from collapsescope.app.errors import InputError, counted, printable
from collapsescope.app.read.guessing import names
from collapsescope.app.read.source import Source

from .table import Chunk, Column, Table, sample_of

# Guesses are made from this many of the files, so that they see the step move.
FILES_SAMPLED = 20


def open_steps(source: Source, open_part: Callable[[Source], Table]) -> Table:
    def opened(part: Source) -> Table:
        try:
            return open_part(part)
        except InputError as error:
            raise InputError(f"{printable(PurePosixPath(part.name).name)}: {error}") from None

    # The newest file may have been made, and not yet written.
    parts = [each for each in source.parts if each.size] or list(source.parts)
    first = [opened(each) for each in parts[:FILES_SAMPLED]]
    header = list(
        dict.fromkeys(name for each in (*first, opened(parts[-1])) for name in each.header)
    )
    clocked = any(names.rank(name, names.TIME) is not None for name in header)
    if not clocked:
        header.append("step")

    def fixed(part: Source, name: str) -> str:
        numbers = re.findall(r"\d{4}-\d\d-\d\d|\d+", PurePosixPath(part.name).name.split(".")[0])
        return numbers[-1] if numbers and not clocked and name == "step" else ""

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        before = 0
        for number, part in enumerate(parts):
            table, last = first[number] if number < len(first) else opened(part), 0
            own = {
                at: table.header.index(header[at]) for at in wanted if header[at] in table.header
            }
            for chunk in table.chunks(sorted(own.values()) or [0]):
                same = np.zeros(len(chunk.lines), np.int64)
                columns = {
                    at: chunk.columns[own[at]]
                    if at in own
                    else Column([fixed(part, header[at])], same)
                    for at in wanted
                }
                yield Chunk(columns, chunk.lines + before)
                last = int(chunk.lines.max(initial=last))
            before += last

    rows = (
        [cells.get(name) or fixed(part, name) for name in header]
        for part, table in zip(parts, first, strict=False)
        for cells in (dict(zip(table.header, row, strict=True)) for row in table.sample[:1000])
    )
    note = f"Read {counted(len(parts), 'file')} as one table; lines are counted through them all."
    if not clocked:
        note += " The number in each file's name is its step."
    return Table(header, sample_of(rows, len(header)), chunks, first[0].separator, notes=[note])
