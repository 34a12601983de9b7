"""Synthetic tables, counted by real engines, give what their files give."""

import os
import shutil
import sys
from datetime import datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import collapsescope
from collapsescope.app import cli
from collapsescope.app.errors import InputError
from collapsescope.app.read import limits
from collapsescope.app.read.frames import engines
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.recipe import Recipe

ROWS = 6_000
STATES = ["1.1", "1.10", "NA", None, "\u00e9", "e\u0301", " x", "x", "X"]
ODD = ["a.b `c` d", 'the "state"; --', "^.*$"]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not shutil.which("java"):
        pytest.skip("Spark needs Java: apt-get install default-jre-headless")
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "SPARK_LOCAL_IP", "127.0.0.1")
        patch.setitem(os.environ, "PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.session.timeZone": "Asia/Kolkata",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(params=["polars", "duckdb", "spark"])
def scan(request):
    if request.param == "spark":
        return request.getfixturevalue("spark").read.parquet
    return {"polars": pl.scan_parquet, "duckdb": duckdb.read_parquet}[request.param]


def tables():
    random = np.random.default_rng(0)

    def drawn(values):
        return [values[at] for at in random.integers(0, len(values), ROWS)]

    step, state = np.arange(ROWS) // 500, drawn(STATES)
    events = {"step": step, "state": state}
    moments = [datetime(2024, 1, 1) + timedelta(seconds=97 * at) for at in range(ROWS)]
    reward = np.where(step == 3, np.nan, random.normal(size=ROWS)).astype(np.float32)
    return {
        "events": (
            {
                "run": drawn(["a", "b"]),
                "step": pa.array(step, mask=np.arange(ROWS) % 100 == 99),
                "state": state,
                "reward": pa.array(reward, mask=np.arange(ROWS) % 7 == 0),
                "request": [f"u{at}" if at % 1_000 else "Total" for at in range(ROWS)],
            },
            {},
        ),
        "odd names": (
            dict(zip(ODD, [step, state, drawn(["it's", " it's ", "no", None])], strict=True)),
            {"time": ODD[0], "state": ODD[1], "where": {ODD[2]: "it's"}},
        ),
        "amounts": ({**events, "sales": drawn([0.25, 1.1, 0.0, None, 7.0])}, {"count": "sales"}),
        "days": ({"time": moments, "state": state}, {"every": "day"}),
        "zoned days": (
            {"time": pa.array(moments, pa.timestamp("us", "UTC")), "state": state},
            {"every": "day"},
        ),
        "blocks": ({"step": np.arange(ROWS), "state": state}, {"every": "1000"}),
        "named steps": (
            {"step": np.repeat(["start", "middle", "end"], ROWS // 3), "state": state},
            {},
        ),
        "metrics": ({"step": np.arange(50), "entropy": np.linspace(2, 0, 50)}, {}),
    }


def saved(folder, case):
    columns, options = tables()[case]
    parquet.write_table(pa.table(columns), path := folder / "dataframe.parquet")
    return str(path), options


def rounded(value):
    """Engines add up in an order of their own."""
    if isinstance(value, dict):
        return {key: rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    return round(value, 9) if isinstance(value, float) else value


@pytest.mark.parametrize("case", tables())
def test_an_engine_gives_the_files_result_and_a_bundle_that_verifies(scan, case, tmp_path):
    path, options = saved(tmp_path, case)
    expected = collapsescope.audit(path, **options)

    found = collapsescope.audit(scan(path), **options)

    assert rounded(found.to_dict()["runs"]) == rounded(expected.to_dict()["runs"])
    assert found.notes == expected.notes
    found.save_bundle(bundle := tmp_path / "bundle.zip")
    assert cli.main(["verify", str(bundle)]) == 0
    fetched = engines.from_engine(scan(path), "events", Recipe.of(**options).reading)
    held = parquet.read_metadata(fetched.raw()).num_rows
    assert held < ROWS / 5 or case in ("named steps", "zoned days")


@pytest.mark.parametrize(
    ("case", "limit", "said"),
    [("events", "CELLS", "pairs"), ("events", "STEPS", "steps"), ("metrics", "STEPS", "rows")],
)
def test_too_much_is_refused_before_it_is_fetched(scan, case, limit, said, tmp_path, monkeypatch):
    path, _ = saved(tmp_path, case)
    fetched, collect = [], engines._collected

    def counting(frame):
        fetched.append(len(rows := collect(frame)))
        return rows

    monkeypatch.setattr(engines, "_collected", counting)
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(InputError, match=f"more than 10 {said}"):
        collapsescope.audit(scan(path))
    assert set(fetched[1:]) == {1}


@pytest.mark.parametrize(
    "change", [{"every": "2"}, {"where": (("run", "a"),)}, {"count": "reward"}]
)
def test_a_count_table_answers_only_what_it_was_counted_for(tmp_path, change):
    path, _ = saved(tmp_path, "events")
    counts = engines.from_engine(pl.scan_parquet(path), "counts", ReadOptions())
    with pytest.raises(InputError, match="counted for other columns, filters or periods"):
        read([counts], ReadOptions(**change))


def test_two_columns_of_one_name_are_refused(spark):
    twice = spark.range(3).selectExpr("id AS step", "id AS state", "id AS state")
    for table in (twice, pd.DataFrame([[1, "a", "b"]], columns=twice.columns)):
        with pytest.raises(InputError, match="two columns of one name"):
            collapsescope.audit(table)
