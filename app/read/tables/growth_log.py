"""A log of a real loop's context size: t, ctx_len and optionally omega."""

from dataclasses import dataclass

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.numbers import Numbers, until_settled
from collapsescope.app.read.guessing import names
from collapsescope.app.read.source import Source, naming, no_progress
from collapsescope.app.read.tables.containers import open_table
from collapsescope.app.read.tables.table import Table
from collapsescope.core.n2m.regime import MIN_STEPS
from collapsescope.core.series import Floats

_SIZE = ("ctx_len", "context_length", "context_len", "context_tokens", "context")


@dataclass(frozen=True, eq=False)
class GrowthLog:
    t: Floats
    size: Floats
    omega: Floats | None


def read_growth_log(source: Source) -> GrowthLog:
    with naming(source):
        table = open_table(source, None, no_progress)
        numbers = Numbers(None, table.separator)
        return until_settled(lambda: _read(table, numbers))


def _read(table: Table, numbers: Numbers) -> GrowthLog:
    time, size, omega = (
        names.likeliest(table.header, usual) for usual in (names.TIME, _SIZE, ("omega",))
    )
    if time is None or size is None:
        raise InputError(
            f"The columns must be t, ctx_len and optionally omega, not {listing(table.header)}."
        )
    rows = [(line, row) for line, row in table.rows() if row[time] or row[size]]
    limits.check(len(rows), limits.STEPS, "rows", "Bring a shorter log.")

    def column(at: int, *, gaps: bool = False) -> Floats:
        values = numbers.parse([row[at] for _, row in rows])
        bad = ~((values >= 0) & (values < 1e99)) & ~(np.isnan(values) & gaps)
        if bad.any():
            line, row = rows[int(bad.argmax())]
            raise InputError(
                f"Line {line}, column {quote(table.header[at])}: {quote(row[at])} must be a "
                "number, 0 or more."
            )
        return values

    t = column(time)
    sizes = column(size)
    omegas = None if omega is None else column(omega, gaps=True)
    numbers.settle(whole=True)
    if len(np.unique(t)) < max(len(t), MIN_STEPS):
        raise InputError(
            f"A regime takes one loop of at least {MIN_STEPS} steps, each logged once."
        )
    order = np.argsort(t)
    return GrowthLog(t[order], sizes[order], None if omegas is None else omegas[order])
