"""Which column is the clock: a training step before a date, and never a duration."""

import re
from itertools import pairwise

from collapsescope.app.errors import InputError
from collapsescope.app.read.cells.dates import from_digits, from_unix
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.tables.table import EXAMPLE, is_value

from . import names
from .columns import NAMED_COLUMNS, Columns, Profile, titles

# Such as "grpo_step", "timesteps_total" or "training_iteration"; steps are the finer count.
_COUNTER = re.compile(r"(?:.+_)?(?:(?:time)?(step)|iter(?:ation)?|update)s?(?:_total)?")
# These can also say how long something took.
_SPAN = {"time", "steps", "timesteps", "iterations"}
_ROWS_EXAMINED = 2_000


def find_clock(columns: Columns, entropy: Profile | None, run: int | None) -> Profile | None:
    """`entropy` is the logged entropy, if there is one."""
    ranked = [
        (rank, each.at)
        for each in columns.free[:NAMED_COLUMNS]
        if (rank := _rank(each, columns, entropy, run))
    ]
    return columns.all[min(ranked)[1]] if ranked else None


def _rank(
    column: Profile, columns: Columns, entropy: Profile | None, run: int | None
) -> tuple[bool, float] | None:
    """The likelier clock has the lower rank: (a doubt, its name's place)."""
    usual = names.rank(column.name, names.TIME)
    counter = _COUNTER.fullmatch(names.key(column.name))
    if (usual is None and not counter) or column.content in ("empty", "prose"):
        return None
    if names.is_duration(column.name):
        return None
    rises, falls = _moves(column, run)
    words = names.words(column.name)
    spans = bool(words & _SPAN) and min(rises, falls) > (rises + falls) / 4
    metric = "/" in column.name and "epoch" not in words
    if (metric or (entropy and falls and words & _SPAN)) and _is_measured(column):
        return None
    # Whatever counts the training comes just before the epoch, and W&B's count of calls last.
    epoch = names.rank("epoch", names.TIME) or 0
    if counter and (usual is None or usual > epoch):
        if rises > 3 * falls and column.content == "number" and _is_whole(column):
            usual = None
        elif usual is None:
            return None
    place = epoch - (0.3 if counter and counter[1] else 0.2) if usual is None else usual
    if column.name == "_step":
        place = epoch - 0.1
    before = (each.name for each in columns.all[: column.at])
    lettered = names.is_letter(column.name) and names.are_lettered(before)
    doubt = lettered or column.is_amount_named_like_time
    if entropy:
        own = [cell for cell, logged in zip(column.cells, entropy.cells, strict=True) if logged]
        doubt |= spans or len(set(own)) == 1 < len(own) or own.count("") > len(own) / 2
    return doubt, place


def _moves(column: Profile, run: int | None) -> tuple[int, int]:
    """How often it rises, and how often it falls, from one row of a run to the next."""
    by_run: dict[str, list[float]] = {}
    for row in column.sample[:_ROWS_EXAMINED]:
        if (value := loosely(row[column.at])) is not None:
            by_run.setdefault("" if run is None else row[run], []).append(value)
    pairs = [pair for values in by_run.values() for pair in pairwise(values)]
    return sum(a < b for a, b in pairs), sum(a > b for a, b in pairs)


def _is_whole(column: Profile) -> bool:
    return not any(value % 1 for value in column.numbers)


def _is_measured(column: Profile) -> bool:
    """Whether it holds fractions that are neither evenly spaced nor dates."""
    if column.content != "number" or _is_whole(column):
        return False
    if from_unix(column.numbers[0]) or from_digits(column.distinct[0]):
        return False
    values = sorted({value for value in map(loosely, column.distinct) if value is not None})
    gaps = [later - earlier for earlier, later in pairwise(values)]
    return len(gaps) > 1 and max(gaps) > 2.1 * min(gaps)


def is_rounded_epoch(clock: Profile, entropy: Profile) -> bool:
    """Trainers print the epoch to a few decimals, so that several steps share one."""
    own = [cell for cell, logged in zip(clock.cells, entropy.cells, strict=True) if logged]
    rounded = "epoch" in names.words(clock.name) and all("." in cell for cell in own)
    return rounded and len(set(own)) < len(own) and not _moves(clock, None)[1]


def clock_by_content(columns: Columns, *, logged: bool) -> Profile | None:
    """For a table in which no column has a clock's name. `logged` says that it holds entropy."""
    free = [each for each in columns.free[:50] if each.content != "empty"]
    if not free or is_value(free[0].name):
        if logged and not free:
            return None
        raise InputError(f"The first row holds values, not column names. Add a header. {EXAMPLE}")
    plain = {word for word in names.TIME if len(word) > 1} - {"time", "steps"}

    def fits(column: Profile) -> bool:
        timed = names.is_duration(column.name) or "time" in names.words(column.name)
        shares = names.rank(column.name, names.DOMINANCE + names.P_REC) is not None
        if logged and column.content == "number" and (timed or shares or _is_measured(column)):
            return from_unix(column.numbers[0]) is not None
        return not names.is_metric(column.name) and not names.is_entropy(column.name)

    def is_named(column: Profile) -> bool:
        wobbles = _is_measured(column) and min(_moves(column, None)) > 0
        named = names.words(column.name) & plain and not names.is_duration(column.name)
        return bool(named) and not wobbles

    for candidates in (
        [each for each in free if is_named(each) and fits(each)],
        [each for each in free if each.content == "date"],
        [each for each in free[:2] if _rises(each) and fits(each) and each.name],
        [each for each in free[:1] if _rises(each) and fits(each)],
    ):
        if candidates:
            return candidates[0]
    return None


def _rises(column: Profile) -> bool:
    found = [re.search(r"\d+(\.\d+)?", cell) for cell in column.distinct]
    values = [float(each[0]) for each in found if each]
    return len(values) > max(1, len(found) - 2) and values[:-1] == sorted(values[:-1])


def no_clock(columns: Columns) -> InputError:
    return InputError(
        f"None of the columns ({titles(columns.all)}) looks like a step or a date. Name it with "
        f"--time. {EXAMPLE}"
    )
