"""A trainer's records of several kinds, and steps written as "12/250"."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from collapsescope.app.errors import listing, quote
from collapsescope.app.read.guessing import names, score_names
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions

from .table import Row, Table

KIND = ("type", "kind", "event", "phase", "split", "stage", "mode")
_HELD_OUT = re.compile(r"(?<![a-z])(eval|val(id|(?![a-z]))|test|dev(?![a-z]))")
_OUT_OF = re.compile(r"\d+ ?/ ?\d+")
_MOST_KINDS = 30


def has_log_rows(table: Table, options: ReadOptions) -> bool:
    if _out_of(table):
        return True
    judged = _judged(table, options)
    logged = [row for row in table.sample if any(row[at] for at in judged)] if judged else []
    if not logged:
        return False
    return _kind(table, options) is not None or any(
        _is_place(name) and not any(row[at] for row in logged)
        for at, name in enumerate(table.header)
    )


def log_rows(table: Table, options: ReadOptions) -> Table:
    kind, judged, out_of = _kind(table, options), _judged(table, options), _out_of(table)
    filled: dict[str, Counter[int]] = defaultdict(Counter)
    beside_judged: set[int] = set()
    for _, row in table.rows() if judged else ():
        held = [at for at, cell in enumerate(row) if cell]
        filled["" if kind is None else row[kind]].update(held)
        if any(row[at] for at in judged):
            beside_judged.update(held)

    named = {options.time, *options.runs, *(name for name, _ in options.where)}
    titles = {
        at: name.partition("/")[0] if at in out_of and name not in named and "/m" in name else name
        for at, name in enumerate(table.header)
        # A row of settings may say "steps": 500, which is not the clock.
        if not beside_judged or at in beside_judged or name in named or not _is_place(name)
    }
    apart = {} if kind is None else _named_by_kind(table, filled, judged, options)
    header = list(dict.fromkeys([*titles.values(), *apart.values()]))
    index = {name: at for at, name in enumerate(header)}
    notes = [Routine(f"{quote(table.header[at])} was read as its first number.") for at in out_of]
    if apart and kind is not None:
        notes.append(
            Routine(
                f"Rows are of several kinds, by {quote(table.header[kind])}, so these columns are "
                f"named after theirs: {listing(apart.values(), 4)}."
            )
        )

    def rows() -> Iterator[tuple[int, Row]]:
        for line, row in table.rows():
            cells, its_kind = [""] * len(header), "" if kind is None else row[kind]
            for at, title in titles.items():
                cell = row[at].partition("/")[0].strip() if at in out_of else row[at]
                if cell:
                    cells[index[apart.get((its_kind, at), title)]] = cell
            yield line, cells

    table.notes += notes
    return table.with_rows(header, rows)


def _named_by_kind(
    table: Table, filled: dict[str, Counter[int]], judged: list[int], options: ReadOptions
) -> dict[tuple[str, int], str]:
    """A name that several kinds share stays with the training kind that logs it most."""
    training = [kind for kind in filled if not _HELD_OUT.search(kind.lower())]
    # Kinds that log just the same are groups, to be judged apart.
    alike = len({frozenset(filled[kind]) for kind in training}) == 1
    apart = {}
    for at, name in enumerate(table.header):
        chosen = name in (options.score, options.entropy)
        kinds = [kind for kind in filled if filled[kind][at]]
        if not (at in judged or chosen or score_names.rank(name)):
            continue
        if _HELD_OUT.search(name.lower()) or (chosen and len(kinds) == 1):
            continue
        owner = max(training, key=lambda kind: filled[kind][at], default=None)
        for kind in kinds:
            if kind and kind != owner and not (alike and kind in training):
                apart[kind, at] = f"{kind}/{name}"
    return apart


def _judged(table: Table, options: ReadOptions) -> list[int]:
    """The entropies' columns; or, where numbers alone are logged with evaluations, the scores'."""
    if not table.keyed or options.state or options.text or options.layout not in (None, "metrics"):
        return []
    header, kind = dict(enumerate(table.header)), _kind(table, options)
    entropies = [
        at for at, name in header.items() if name == options.entropy or names.is_entropy_key(name)
    ]
    if entropies or kind is None:
        return entropies
    evaluated = any(_HELD_OUT.search(row[kind].lower()) for row in table.sample)
    observed = names.STATE + names.LIKELY_STATE + names.TEXT
    if not evaluated or any(names.is_one_of(header[at], observed) for at in header.keys() - {kind}):
        return []
    return [at for at, name in header.items() if name == options.score or score_names.rank(name)]


def _is_place(name: str) -> bool:
    return names.is_one_of(name, names.TIME + names.RUN)


def _kind(table: Table, options: ReadOptions) -> int | None:
    named = {*options.runs, *(name for name, _ in options.where)}
    for at, name in enumerate(table.header):
        if table.keyed and names.key(name).rpartition("_")[2] in KIND and name not in named:
            kinds = {row[at] for row in table.sample}
            plain = names.key(name) in KIND or any(map(_HELD_OUT.match, kinds))
            if plain and len(kinds) <= _MOST_KINDS and not any(map(str.isdigit, kinds)):
                return at
    return None


def _out_of(table: Table) -> list[int]:
    found = []
    for at, name in enumerate(table.header[:200]):
        if names.words(name) & {"step", "steps", "iter", "iteration", "epoch", "episode"}:
            cells = [row[at] for row in table.sample[:500] if row[at]]
            if not cells or not all(map(_OUT_OF.fullmatch, cells)):
                continue
            # In a CSV, "1/2020" and "1/2021" are months.
            if table.keyed or len({cell.partition("/")[2].strip() for cell in cells}) == 1:
                found.append(at)
    return found
