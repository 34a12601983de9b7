"""A table that lies in Spark, DuckDB or Polars: the engine counts, and the counts are fetched.

The query merges no rows that the reader would tell apart. It leaves every judgement of a cell to
the reader, so the result is that of the same rows in a file.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import narwhals as nw
from narwhals import dependencies

from collapsescope.app.errors import InputError
from collapsescope.app.read import limits
from collapsescope.app.read.cells.dates import PERIODS, is_date
from collapsescope.app.read.cells.numbers import is_missing, loosely
from collapsescope.app.read.counting.selection import Selection
from collapsescope.app.read.counting.tally import counting_terms
from collapsescope.app.read.guessing.roles import Roles, segment_columns
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import guess_roles
from collapsescope.app.read.source import Source
from collapsescope.app.read.tables.parquet import ROWS, SAMPLED_ROWS, count_table_bytes
from collapsescope.app.read.tables.table import Table

from .dataframes import from_arrow

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
# Past this many rows of counts, they are fetched for only some users, and then without segments.
_MOST_COUNTS = 5_000_000
_NARROW = "Keep fewer with --where, or filter the table first."


def is_lazy(data: Any) -> bool:
    # Where two columns have one name, narwhals would refuse these two in words of its own.
    if dependencies.is_pandas_dataframe(data) or _is_spark(data):
        return _is_spark(data)
    return isinstance(nw.from_native(data, pass_through=True), nw.LazyFrame)


def _is_spark(data: Any) -> bool:
    return dependencies.is_pyspark_dataframe(data) or dependencies.is_pyspark_connect_dataframe(
        data
    )


def from_engine(data: Any, name: str, options: ReadOptions, *, trials_file: bool = False) -> Source:
    titles, frame = _numbered(data)
    if len(set(titles)) < len(titles):
        raise InputError("The table has two columns of one name. Rename one of them.")

    def fetched(rows: Any) -> Source:
        return from_arrow(_collected(rows).rename_columns(titles), name)

    first_rows = fetched(frame.head(SAMPLED_ROWS))
    table, roles = guess_roles(first_rows, options, trials_file=trials_file)
    plain, segments = table.shape == "plain", [] if trials_file else segment_columns(roles)
    if plain and (counts := _count(frame, table, roles, options, segments)) is not None:
        content = count_table_bytes(counts, table, counting_terms(roles, options))
        return replace(first_rows, content=content)

    # A cell takes about eight bytes.
    cells = limits.CELLS if roles.layout == "wide" else limits.LOADED_BYTES // 8
    rows = {"text": limits.OUTPUTS, "vectors": limits.OUTPUTS}.get(roles.layout, limits.CELLS)
    most = min(limits.STEPS if plain and not roles.is_long else rows, cells // len(titles))
    if _length(frame.head(most + 1)) > most:
        frame = frame.filter(_passes(frame, roles)) if plain and roles.filters else frame
        what = f"rows of {len(titles):,} columns to fetch"
        limits.check(_length(frame.head(most + 1)), most, what, _NARROW)
    return fetched(frame)


def _numbered(data: Any) -> tuple[list[str], Any]:
    """The columns' names, and the frame with numbers in their place: names never enter a query."""
    if dependencies.is_duckdb_relation(data):
        titles = list(data.columns)
        data = data.project(", ".join(f'#{at + 1} AS "{at}"' for at in range(len(titles))))
        return titles, nw.from_native(data)
    if _is_spark(data):
        return list(data.columns), nw.from_native(data.toDF(*map(str, range(len(data.columns)))))
    frame = nw.from_native(data)
    titles = frame.collect_schema().names()
    return titles, frame.rename({title: str(at) for at, title in enumerate(titles)})


def _collected(frame: Any) -> Any:
    return frame.collect(backend="pyarrow").to_native()


def _length(frame: Any) -> int:
    return int(_collected(frame.select(nw.len()))[0][0].as_py())


def _is_text(kind: Any) -> bool:
    return kind in (nw.String, nw.Categorical, nw.Enum)


def _passes(frame: Any, roles: Roles) -> nw.Expr:
    """False only for rows that --where leaves out. Engines spell other types their own way."""
    schema, passes = frame.collect_schema(), nw.col("0").is_null() | nw.lit(True)
    for at, wanted in roles.filters.items():
        if (_is_text(schema[str(at)]) or schema[str(at)].is_integer()) and "" not in wanted:
            cell = nw.col(str(at)).cast(nw.String).str.strip_chars(_SPACES)
            spellings = [
                spelling
                for value in wanted
                for spelling in (value, f"{value}.0", unicodedata.normalize("NFD", value))
            ]
            passes &= cell.is_in(spellings).fill_null(False)
    return passes


def _count(
    frame: Any,
    table: Table,
    roles: Roles,
    options: ReadOptions,
    segments: list[int],
    *,
    all_users: bool = True,
) -> Any:
    """The count table, or None where the reader needs the rows themselves."""
    schema = frame.collect_schema()
    count = roles.at("count")
    amounts = count is None or schema[str(count)].is_numeric()
    if roles.layout not in ("events", "counts") or not amounts:
        return None
    own = [at for at in (roles.at("state"), count, roles.at("prompt")) if at is not None]
    keys: dict[str, nw.Expr] = {}
    merged: dict[str, tuple[nw.Expr, nw.Expr]] = {}
    for at in Selection(table, roles, options.every).wanted(own):
        name, kind = str(at), schema[str(at)]
        cell = nw.col(name).cast(nw.String) if _is_text(kind) else nw.col(name)
        if at in roles.filters or at in segments:
            keys[name] = cell
        elif at in roles.time and (period := _period(cell, kind, roles, options)) is not None:
            keys[f"period {name}"], merged[name] = period, (cell, nw.col(name).min())
        elif at == count or (_is_averaged(at, roles) and kind.is_numeric()):
            # As text, a single-precision 0.1 is 0.1, which is how the reader takes it.
            number = (cell.cast(nw.String) if kind == nw.Float32 else cell).cast(nw.Float64)
            usual = (number.abs() < 1e100) & ((number > 0) | nw.lit(at != count))
            # Rows with a NaN, a gap or a negative count stay apart, with their own value.
            keys[f"odd {name}"] = nw.when(~usual).then(number)
            keys[f"given {name}"] = ~number.is_null()
            total = nw.col(name).sum() if at == count else nw.col(name).mean()
            merged[name] = nw.when(usual).then(number), total
        elif roles.columns.roles.get(at):
            keys[name] = cell
        else:
            keys[name] = _total_label(cell, roles) if _is_text(kind) else nw.lit("")

    passes = _passes(frame, roles)
    cells = {**keys, **{name: cell for name, (cell, _) in merged.items()}}
    rows = frame.select(**{name: nw.when(passes).then(cell) for name, cell in cells.items()})
    sums = {name: total for name, (_, total) in merged.items()}
    counts = rows.group_by(list(keys)).agg(nw.len().alias(ROWS), **sums)

    place = [name for name in keys if int(name.split()[-1]) in roles.placing]
    sizes = counts.group_by(place).agg(nw.len()).select(places=nw.len(), cells=nw.col("len").sum())
    [size] = _collected(sizes).to_pylist()
    excess = (size["cells"] or 0) / _MOST_COUNTS
    if excess > 1 and all_users and roles.has("user"):
        sampled = _some_users(frame, str(roles.at("user")), math.ceil(2 * excess))
        return _count(sampled, table, roles, options, segments, all_users=False)
    if excess > 1 and segments:
        return _count(frame, table, roles, options, [], all_users=False)
    limits.check(size["places"], limits.STEPS, "steps", "Group them with --every.")
    limits.check(size["cells"] or 0, limits.CELLS, "pairs of a step and a state", _NARROW)

    values = [
        nw.when(nw.col(f"given {name}")).then(nw.coalesce(f"odd {name}", name)).alias(name)
        if f"odd {name}" in keys
        else nw.col(name)
        for name in cells
        if name.isdigit()
    ]
    result = _collected(counts.sort(list(keys)).select(*values, ROWS))
    clock = str(roles.time[0])
    if _is_text(schema[clock]) and _need_row_order(result[clock].unique().to_pylist()):
        return None
    return result


def _some_users(frame: Any, user: str, one_in: int) -> Any:
    """All the rows, but with the ids of only one user in so many."""
    if _is_text(frame.collect_schema()[user]):
        frame = frame.with_columns(nw.col(user).cast(nw.String))
    users = frame.select(user).drop_nulls().unique().with_columns(rank=nw.col(user).rank("dense"))
    kept = users.filter(nw.col("rank") % one_in == 0).select(user, kept=nw.col(user))
    return frame.join(kept, on=user, how="left").drop(user).rename({"kept": user})


def _is_averaged(at: int, roles: Roles) -> bool:
    """Whether a score's mean is all that is needed of it."""
    return at in roles.beside.values() and not roles.has("count", "prompt")


def _total_label(cell: nw.Expr, roles: Roles) -> nw.Expr:
    """A column with no role matters only where it calls a row a total."""
    gap = "[^a-z0-9]*"
    labels = "|".join(label.replace("_", gap) for label in sorted(roles.total_rows))
    return nw.when(cell.str.to_lowercase().str.contains(f"^{gap}({labels}){gap}$")).then(cell)


def _period(cell: nw.Expr, kind: Any, roles: Roles, options: ReadOptions) -> nw.Expr | None:
    """What is equal only for times that --every puts in one step."""
    every = options.every or ""
    if roles.has("branch step") or len(roles.time) > 1:
        return None
    if kind == nw.Datetime and every in PERIODS:
        # Some zones are a fraction of an hour from UTC, in which periods are reckoned.
        utc = kind.time_zone in (None, "UTC", "Etc/UTC")
        return cell.dt.truncate("1m" if not utc else "1h" if every == "hour" else "1d")
    if kind.is_numeric() and every.isdecimal() and int(every):
        return cell // int(every)
    digits = len(roles.columns.all[roles.time[0]].cells[0].partition(".")[0])
    if kind.is_numeric() and every in PERIODS and digits in (10, 13, 16, 19):  # Unix time
        return cell // int(60 * 10 ** (digits - 10))
    return None


def _need_row_order(steps: Iterable[str | None]) -> bool:
    """Steps such as "before" and "after" are in the order of the rows, which counting loses."""
    filled = (step.strip() for step in steps if step and not is_missing(step.strip()))
    named = (step for step in filled if loosely(step) is None and not is_date(step))
    return len({re.sub(r"[0-9.]+", "0", step) for step in named}) > 1
