"""A DataFrame as a Parquet file in memory, so that it is read, hashed and bundled like any file."""

import io
from typing import Any

from collapsescope.app.errors import InputError
from collapsescope.app.read.guessing import names, score_names
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.source import Source

from .typed import cell_text


def from_dataframe(data: object, name: str, options: ReadOptions) -> Source:
    import narwhals as nw
    from narwhals.dependencies import is_pandas_dataframe

    logged = []
    if is_pandas_dataframe(data):
        data = flat = _flat(data, options.time is not None)
        floats = [each for each, kind in flat.dtypes.items() if str(kind).startswith("float")]
        logged = [each for each in floats if _is_logged(each, options)]
    frame: Any = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            f"A {type(data).__name__} cannot be audited. Pass a file's path or a DataFrame, or a "
            "list of them."
        )
    table = frame.to_arrow()
    for title in logged:
        # Arrow makes pandas' NaN an empty cell, which would hide a run that has blown up.
        at = table.column_names.index(title)
        table = table.set_column(at, title, table[at].fill_null(float("nan")))
    return from_arrow(table, name)


def from_arrow(table: Any, name: str) -> Source:
    from pyarrow import parquet

    file = io.BytesIO()
    parquet.write_table(table.replace_schema_metadata(None), file)
    return Source(f"{name}.parquet", file.getvalue())


def _is_logged(title: str, options: ReadOptions) -> bool:
    """Whether a column may be the entropy or a score."""
    usual = names.is_entropy(title) or names.is_entropy_loss(title) or score_names.rank(title)
    given = {names.key(each) for each in (options.entropy, options.score) if each}
    return names.key(title) in given or (
        bool(usual) and title not in (options.state, options.count)
    )


def _flat(frame: Any, time_is_named: bool) -> Any:
    """pandas also has an index, names that are no text, and columns that hold anything."""
    import pandas as pd

    frame = frame.set_axis(
        ["/".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in frame],
        axis=1,
    )
    if frame.columns.has_duplicates:
        raise InputError("The DataFrame has two columns of one name. Rename one of them.")
    clocks = [each for each in frame if names.words(each) & set(names.TIME)]
    if any(frame.index.names):
        frame = frame.reset_index([each for each in frame.index.names if each not in frame])
    elif not (time_is_named or clocks or len(frame.select_dtypes(["datetime", "datetimetz"]).T)):
        frame = frame.set_axis(frame.index.to_flat_index()).reset_index(names="step")
    for name, kind in frame.dtypes.items():
        if pd.api.types.is_object_dtype(kind) or isinstance(kind, pd.PeriodDtype):
            frame[name] = frame[name].map(_text, na_action="ignore")
    return frame.rename(columns=str).reset_index(drop=True)


def _text(value: Any) -> str:
    return cell_text(value.tolist() if hasattr(value, "tolist") else value)
