import io
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from collapsescope.app.errors import InputError
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import peek, read
from collapsescope.app.read.source import Source


def file(name, columns, **options):
    parquet.write_table(pa.table(columns), content := io.BytesIO(), **options)
    return Source(name, content.getvalue())


def folder(*parts):
    return Source("events", parts=parts, kind="parquet")


def rows(source):
    table = peek(source, ReadOptions())
    return table.header, [row for _, row in table.rows()]


def test_partition_folders_are_columns_and_schemas_may_differ():
    source = folder(
        file("run=a%2Fb/step=1/part-0.parquet", {"state": ["1.1", "1.10"]}),
        file("run=a%2Fb/step=2/part-0.parquet", {"state": pa.array([], pa.string())}),
        file("run=__HIVE_DEFAULT_PARTITION__/step=2/part-0.parquet", {"n": [3], "state": [7]}),
    )
    assert rows(source) == (
        ["state", "run", "step", "n"],
        [("1.1", "a/b", "1", ""), ("1.10", "a/b", "1", ""), ("7", "", "2", "3")],
    )


def test_a_table_may_be_read_by_its_partitions_alone():
    source = folder(
        *(file(f"step={s}/state={k}/0.parquet", {"id": [1, 2]}) for s in (1, 2) for k in "ab")
    )
    assert read([source]).readings[0].rows_used == 8


def test_the_number_in_a_name_is_the_step_only_where_there_is_no_other():
    def table(word, **more):
        return folder(*(file(f"{word}{n:05}.parquet", {"state": ["a"], **more}) for n in (1, 20)))

    assert rows(table("completions_")) == (["state", "step"], [("a", "1"), ("a", "20")])
    assert rows(table("completions_", step=[5]))[1] == [("a", "5"), ("a", "5")]
    assert rows(table("part-"))[0] == ["state"]


def test_a_damaged_part_is_named():
    whole = file("step=1/a.parquet", {"state": ["a", "b"]})
    with pytest.raises(InputError, match=r"step=2/a\.parquet is damaged or cut off"):
        read([folder(whole, Source("step=2/a.parquet", whole.content[:-20]))])


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), "categories"])
@pytest.mark.parametrize("options", [{}, {"row_group_size": 7_000}, {"use_dictionary": False}])
def test_many_rows_are_counted_as_text_and_none_is_lost(kind, options):
    spellings = ["1.1", "1.10", "NA", None, " ", "\u00e9", "e\u0301", " x", "x"]
    drawn = np.random.default_rng(0).integers(0, len(spellings), 30_000)
    states = [spellings[at] for at in drawn]
    steps = [None if at % 1_000 == 999 else at // 10_000 for at in range(len(states))]
    if kind == "categories":
        column = pa.DictionaryArray.from_arrays(
            pa.array(drawn + 1, pa.int8(), mask=drawn == 3), ["X", *(s or "" for s in spellings)]
        )
    else:
        column = pa.array(states, kind)
    csv.write_csv(pa.table({"step": steps, "state": states}), text := io.BytesIO())

    found = read([file("events", {"step": steps, "state": column}, **options)])

    assert found.states == ["1.1", "1.10", "NA", "x", "\u00e9"]
    fates = Counter(
        (step is not None, bool((state or "").strip()))
        for step, state in zip(steps, states, strict=True)
    )
    [reading] = found.readings
    assert reading.rows_used == fates[True, True]
    assert reading.dropped == {"no step": fates[False, True], "no state": fates[True, False]}
    assert reading.notes == read([Source("events", text.getvalue())]).readings[0].notes
