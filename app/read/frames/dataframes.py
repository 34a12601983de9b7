"""A DataFrame as a Parquet file in memory, so that it is read, hashed and bundled like any file."""

import io
from typing import Any

from collapsescope.app.errors import InputError
from collapsescope.app.read.guessing import names
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.source import Source
from collapsescope.app.read.tables.table import cell_text


def from_dataframe(data: object, name: str, options: ReadOptions) -> Source:
    import narwhals as nw
    from narwhals.dependencies import is_pandas_dataframe

    if is_pandas_dataframe(data):
        data = _flat(data, options.time is not None)
    frame: Any = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            f"A {type(data).__name__} cannot be audited. Pass a file's path or a DataFrame, or a "
            "list of them."
        )
    # pandas has only NaN for an empty cell, and Arrow makes it empty again, as `to_csv` does.
    return from_arrow(frame.to_arrow(), name)


def from_arrow(table: Any, name: str) -> Source:
    from pyarrow import parquet

    file = io.BytesIO()
    parquet.write_table(table.replace_schema_metadata(None), file)
    return Source(f"{name}.parquet", file.getvalue())


def _flat(frame: Any, time_is_named: bool) -> Any:
    """pandas also has an index, names that are no text, and columns that hold anything."""
    import pandas as pd

    frame = frame.set_axis(
        ["/".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame],
        axis=1,
    )
    if frame.columns.has_duplicates:
        raise InputError("The DataFrame has two columns of one name. Rename one of them.")
    clocks = [name for name in frame if names.words(name) & set(names.TIME)]
    # Texts in numbered rows are one version's answers.
    answers = frame.index.is_unique and not {*names.TEXT, "messages"}.isdisjoint(frame.columns)
    if any(frame.index.names):
        frame = frame.reset_index([name for name in frame.index.names if name not in frame])
    elif not (
        time_is_named or clocks or answers or len(frame.select_dtypes(["datetime", "datetimetz"]).T)
    ):
        frame = frame.set_axis(frame.index.to_flat_index()).reset_index(names="step")
    for name, kind in frame.dtypes.items():
        if pd.api.types.is_object_dtype(kind) or isinstance(kind, pd.PeriodDtype):
            frame[name] = frame[name].map(_text, na_action="ignore")
    return frame.rename(columns=str).reset_index(drop=True)


def _text(value: Any) -> str:
    return cell_text(value.tolist() if hasattr(value, "tolist") else value)
