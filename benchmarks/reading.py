"""Large files, as whole processes, beside pandas and DuckDB."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from .tools import COMMAND, Row, process_cost

_PANDAS = "import pandas, sys; pandas.read_csv(sys.argv[1]).groupby(['step', 'state']).size()"
_PANDAS_PARQUET = """
import pandas, sys
pandas.read_parquet(sys.argv[1]).groupby(['step', 'state'], observed=True).size()
"""
_DUCKDB = """
import duckdb, sys
events = duckdb.read_parquet(sys.argv[1], hive_partitioning=True)
events.aggregate("step, state, count(*)").create("counts")
"""


def events(rows: int, steps: int, states: int) -> pa.Table:
    """The states narrow as the steps go on."""
    step = np.arange(rows) * steps // rows
    state = (np.random.default_rng(0).random(rows) ** (1 + 20 * step / steps) * states).astype(int)
    names = pa.array([f"state_{at}" for at in range(states)])
    return pa.table({"step": step, "state": names.take(state)})


def write_events(path: Path, rows: int, steps: int = 200, states: int = 50) -> Path:
    csv.write_csv(events(rows, steps, states), path, csv.WriteOptions(quoting_style="none"))
    return path


def _parquet(folder: Path) -> Iterator[Row]:
    table, file, parts = events(20_000_000, 200, 5_000), folder / "events.parquet", folder / "parts"
    parquet.write_table(table, file)
    parquet.write_to_dataset(table, parts, ["step"], min_rows_per_group=1 << 20)
    for what, path, files in (("file", file, file), ("folder by step", parts, parts / "*/*")):
        ours = process_cost([COMMAND, "audit", path])
        pandas = process_cost([sys.executable, "-c", _PANDAS_PARQUET, path])
        duckdb = process_cost([sys.executable, "-c", _DUCKDB, files])
        yield Row(f"`audit`, 20M Parquet events in 5,000 states, {what}", str(ours))
        ratio = f"{pandas.seconds / ours.seconds:.2f} (pandas: {pandas})"
        yield Row("Its speed over `pandas.read_parquet` + `groupby`", ratio)
        ratio = f"{ours.seconds / duckdb.seconds:.2f} (DuckDB: {duckdb})"
        yield Row("Its time over DuckDB's bare query", ratio)


def _json(folder: Path) -> Iterator[Row]:
    path = folder / "log.json"
    records = [{"step": at // 5_000, "state": at % 50, "note": "x" * 170} for at in range(500_000)]
    path.write_text(json.dumps(records))
    cost = process_cost([COMMAND, "audit", path])
    yield Row("`audit`, a JSON list of 100 MB on one line", str(cost))
    rows = ({"step": at, "entropy": 2, f"prompt_{at}": 1} for at in range(20_000))
    path.write_text("\n".join(map(json.dumps, rows)))
    cost = process_cost([COMMAND, "audit", path])
    yield Row("`audit`, 20,000 JSON lines that each have a new key", str(cost))


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "events.csv"
        small = process_cost([COMMAND, "audit", write_events(path, 2_000_000)])
        large = process_cost([COMMAND, "audit", write_events(path, 20_000_000)])
        pandas = process_cost([sys.executable, "-c", _PANDAS, path])
        yield Row("`audit`, 20M event rows", str(large))
        ratio = f"{large.seconds / pandas.seconds:.2f} (pandas: {pandas})"
        yield Row("Its time over `pandas.read_csv` + `groupby`", ratio)
        yield Row("Its time over that of 2M rows", f"{large.seconds / small.seconds:.1f}")
        yield from _parquet(Path(folder))
        yield from _json(Path(folder))
        for what, shape in (("100,000 steps", (100_000, 50)), ("100,000 states", (50, 100_000))):
            cost = process_cost([COMMAND, "audit", write_events(path, 5_000_000, *shape)])
            yield Row(f"`audit`, {what} in 5M rows", str(cost))
        counts = np.random.default_rng(0).poisson(3, (30, 100_000))
        header = ",".join(["step", *(f"state_{at}" for at in range(counts.shape[1]))])
        np.savetxt(path, np.c_[:30, counts], "%d", ",", header=header, comments="")
        cost = process_cost([COMMAND, "audit", path])
        yield Row("`audit`, 100,000 states as columns, 30 steps", str(cost))
