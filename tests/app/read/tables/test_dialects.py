"""Each way of saving a trajectory gives the entropies that scipy finds in its counts."""

import csv
import gzip
import io
import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import DEMOS, column

from collapsescope.app import pipeline
from collapsescope.app.errors import InputError
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.read.tables import delimited
from collapsescope.app.read.tables import text as text_stream
from collapsescope.app.recipe import Recipe
from collapsescope.app.reports import overview
from collapsescope.app.result import Audit

STATES = ["NA", "None", "01", "1", "1.1", "1.10", "café", "a,b", 'say "hi"', "x;y", "=1+1", "<b>"]
TIMES = {
    "step": lambda at: str(at * at * 3),
    "Generation": lambda at: f"gen_{at * 4}",
    " DATE ": lambda at: f"{date(2023, 12, 28) + timedelta(9 * at):%d/%m/%Y}",
    "day": lambda at: f"{date(2023, 12, 28) + timedelta(9 * at):%b %d, %Y}",
    "quarter": lambda at: f"Q{(at + 2) % 4 + 1} {2020 + (at + 2) // 4}",
}


@st.composite
def saved_files(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    layout = draw(st.sampled_from(["events", "counts", "wide", "across"]))
    states = STATES[6:] if layout == "wide" else STATES
    counts = rng.integers(
        1, 4 if layout == "events" else 3000, (draw(st.integers(2, 7)), len(states))
    )
    name = draw(st.sampled_from(sorted(TIMES)))
    times = [TIMES[name](at) for at in range(len(counts))]
    separator = draw(st.sampled_from(",;\t|"))
    grouped = draw(st.booleans())

    def number(value):
        return (
            f"{value:,.2f}".translate(str.maketrans(",.", ".,") if separator == ";" else {})
            if grouped
            else str(value)
        )

    cells = [
        (time, state, n)
        for time, row in zip(times, counts, strict=True)
        for state, n in zip(states, row, strict=True)
    ]
    if layout == "events":
        header = [name, "State"]
        rows = [[time, state] for time, state, n in cells for _ in range(n)]
    elif layout == "counts":
        header = ["state", name, "COUNT"]
        rows = [[state, time, number(n)] for time, state, n in cells]
    else:
        labels, header, grid = (
            (times, [name, *states], counts)
            if layout == "wide"
            else (states, ["state", *times], counts.T)
        )
        rows = [[label, *map(number, row)] for label, row in zip(labels, grid, strict=True)]
        if draw(st.booleans()):
            rows.append(["Total", *map(number, grid.sum(axis=0))])
    rows = [header, *(rows[at] for at in rng.permutation(len(rows)))]
    if draw(st.booleans()):
        rows.insert(2, [])
    if draw(st.booleans()):
        rows = [["Quarterly export"], [], *rows]

    text = io.StringIO()
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    ending = draw(st.sampled_from(["\n", "\r\n"]))
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
    content = text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
    return gzip.compress(content, mtime=0) if draw(st.booleans()) else content, counts, states


@settings(max_examples=200)
@given(saved_files(), st.booleans())
def test_random_trajectories_in_random_dialects(saved, in_small_blocks):
    content, counts, states = saved
    with pytest.MonkeyPatch.context() as patch:
        if in_small_blocks:
            patch.setattr(text_stream, "BLOCK_CHARACTERS", 200)
            patch.setattr(delimited, "ARROW_FROM", 0)
        dataset = read([Source("data.csv", content)])
    np.testing.assert_allclose(
        dataset.runs[0].run.trajectory.entropy, stats.entropy(counts, axis=1), atol=1e-12
    )
    assert sorted(dataset.states) == sorted(states)


def resaved(frame, form):
    buffer = io.BytesIO()
    {
        "xlsx": lambda: frame.to_excel(buffer, index=False, startrow=2, startcol=1),
        "parquet": lambda: frame.to_parquet(buffer),
        "jsonl": lambda: frame.to_json(buffer, orient="records", lines=True),
        "json": lambda: frame.to_json(buffer, orient="records", indent=1),
        "indexed": lambda: frame.to_csv(buffer),
        "german": lambda: frame.to_csv(
            buffer, sep=";", decimal=",", index=False, encoding="utf-16"
        ),
        "shuffled": lambda: frame.sample(frac=1, random_state=0).to_csv(buffer, index=False),
    }[form]()
    return buffer.getvalue()


FORMS = ["xlsx", "parquet", "jsonl", "json", "indexed", "german", "shuffled"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("demo", sorted(DEMOS.glob("synthetic_*.csv")), ids=lambda path: path.stem)
def test_resaved_demos_give_the_same_result(audit, write, demo, form):
    result = audit(write(resaved(pd.read_csv(demo), form)))
    assert result["runs"] == audit(demo)["runs"]
    assert result["synthetic"]


SMALL = pd.read_csv(DEMOS / "templates/counts.csv")
INTACT = [resaved(SMALL, form) for form in FORMS] + [
    path.read_bytes() for path in sorted(DEMOS.glob("templates/*"))
]


@settings(max_examples=400)
@given(st.sampled_from(INTACT), st.data())
def test_damaged_files_give_a_result_or_a_message(content, data):
    start = data.draw(st.integers(0, len(content)))
    junk = data.draw(
        st.binary(max_size=4) | st.sampled_from([b'"', b",", b"\n", b"-", b"e999", b"{"])
    )
    damaged = (
        content[:start] + junk + content[start + data.draw(st.sampled_from([0, 1, 7, 10**6])) :]
    )
    try:
        audit = pipeline.audit(pipeline.Inputs((Source("data", damaged),)), Recipe())
    except InputError as error:
        assert str(error).startswith("data: ")
    else:
        assert json.loads(Audit.of(audit).to_json())["runs"]
        assert "Next:" in overview.to_text(audit)


COUNTS = [[1500, 900, 600], [2100, 700, 200], [2900, 90, 10]]


@pytest.mark.parametrize(
    "content",
    [
        "step,a,b,c,Total\n0,1500,900,600,3020\n1,2100,700,200,2990\n2,2900,90,10,3000\n",
        "step,World,a,b,c\n0,3020,1500,900,600\n1,2990,2100,700,200\n2,3000,2900,90,10\n",
        'step,a,b,c\n0,"1,500",900,600\n1,"2,100",700,200\n2,"2,900",90,10\n'
        ",6500,1690,810\nSource: us\n",
        "step;a;b;c\n0;1.500;900;600\n1;2.100;700;200\n2;2.900;90;10\n",
        "sep=;\nstep;a;b;c\n0;1 500;900;600\n1;2 100;700;200\n2;2 900;90;10\n",
        "step,a,,b,c,\n0,15%,,9%,6%,\n,,,,,\n1,21%,,7%,2%,\n2,29%,,0.9%,0.1%,\n",
        "step,a,b,c\n0,1500,900,600\n1,1,1,1\nstep,a,b,c\n1,2100,700,200\n2,2900,90,10\n3,29",
        "step a b c\n0 1500 900 600\n1 2100 700 200\n2 2900 90 10\n",
        ",0,1,2,Total\na,1500,2100,2900,6500\nb,900,700,90,1690\nc,600,200,10,810\n",
        "step,state,count\n"
        + "".join(
            f"{t},a,{a}\n{t},b,{b}\n{t},c,{c}\n{t},Total,3000\n"
            for t, (a, b, c) in enumerate(COUNTS)
        ),
        "year,month,fuel,twh\n"
        + "".join(
            f"2020,{t + 9},a,{a}\n2020,{t + 9},b,{b}\n2020,{t + 9},c,{c}\n"
            for t, (a, b, c) in enumerate(COUNTS)
        ),
    ],
)
def test_as_typed(audit, write, content):
    [run] = audit(write(content))["runs"]
    assert column(run, "entropy") == pytest.approx(stats.entropy(COUNTS, axis=1))


def test_a_state_that_holds_half_is_not_a_total(audit, write):
    counts = np.random.default_rng(0).multinomial(200_000, [0.5, 0.3, 0.2], 12)
    rows = "".join(f"{step},{a},{b},{c}\n" for step, (a, b, c) in enumerate(counts))
    [run] = audit(write("step,a,b,c\n" + rows))["runs"]
    assert column(run, "entropy") == pytest.approx(stats.entropy(counts, axis=1))


def test_repeated_counts_are_summed_and_a_note_says_so(audit, write):
    rows = "".join(f"{t},{site},x,a,1\n{t},{site},x,b,{t + 1}\n" for t in (0, 1) for site in "NS")
    result = audit(write("step,site,unit,state,count\n" + rows))
    assert column(result["runs"][0], "samples") == [4, 6]
    assert any(
        "4 rows repeated a step and state and were summed" in note for note in result["notes"]
    )


def test_an_encoding_or_decimal_mark_that_shows_late(audit, write, monkeypatch):
    monkeypatch.setattr(text_stream, "HEAD_BYTES", 64)
    monkeypatch.setattr(text_stream, "BLOCK_CHARACTERS", 64)
    rows = "0;a;1.000\n0;b;1000\n" * 2000 + "1;é;1,5\n1;è;1,5\n"
    [run] = audit(write(("step;state;count\n" + rows).encode("cp1252")))["runs"]
    assert column(run, "dominance") == [0.5, 0.5]


@pytest.mark.parametrize(
    ("times", "options", "labels"),
    [
        (["9/1/17", "8/30/17", "10/2/17"], [], ["2017-08-30", "2017-09-01", "2017-10-02"]),
        (
            ["01/03/2024", "01/01/2024", "01/02/2024"],
            ["--dates", "dmy"],
            ["2024-01-01", "2024-02-01", "2024-03-01"],
        ),
        (["Feb 2020", "Dec 2019"], [], ["2019-12", "2020-02"]),
        (["2020Q1", "2019Q4"], [], ["2019-Q4", "2020-Q1"]),
        (["gen_10", "gen_9", "gen_100"], [], ["gen_9", "gen_10", "gen_100"]),
        (["base", "ckpt2", "ckpt10"], [], ["base", "ckpt2", "ckpt10"]),
        (["1k", "500", "1.5k"], [], [500, 1000, 1500]),
        (["1.0", "1", "0.5"], [], [0.5, 1]),
        (["5", "99", "100"], ["--every", "100"], [0, 100]),
        (
            ["2024-01-01T23:30:05-02:00", "2024-01-01 10:00:01"],
            ["--every", "day"],
            ["2024-01-01", "2024-01-02"],
        ),
        (
            ["2024-01-07", "2024-01-08", "2024-01-14"],
            ["--every", "week"],
            ["2024-01-01", "2024-01-08"],
        ),
        (
            ["1700000000", "1700003599.5"],
            ["--every", "hour"],
            ["2023-11-14T22:00:00", "2023-11-14T23:00:00"],
        ),
    ],
)
def test_steps_sort_in_time_order(audit, write, times, options, labels):
    rows = "".join(f"{time},{state}\n" for time in times for state in "aab")
    assert column(audit(write("time,state\n" + rows), *options)["runs"][0], "step") == labels


@pytest.mark.parametrize(
    "content",
    [
        "state,step,count\na,1,5\nb,1,5\na,2,5\nb,2,5\nTotal,6,20\n",
        "run,step,a,b\nx,1,5,5\nx,2,5,5\nTotal,3,10,10\n",
        "step,state,count\n1,café,2\n1,cafe\u0301,3\n1,b,5\n2,café,5\n2,b,5\n",
    ],
)
def test_closing_totals_and_accents_make_no_step_or_state(audit, write, content):
    [run] = audit(write(content))["runs"]
    assert (column(run, "step"), column(run, "dominance")) == ([1, 2], [0.5, 0.5])


def test_states_that_look_alike_stay_apart_with_a_note(audit, write):
    result = audit(write("step,state\n" + "0,Yes\n0,yes.\n1,no\n1,Yes\n" * 2))
    assert column(result["runs"][0], "dominance") == [0.5, 0.5]
    assert any('"Yes", "yes."' in note for note in result["notes"])


@pytest.mark.parametrize("days", [("45296", "45305"), ("20240105", "20240114")])
def test_dates_stored_as_numbers(audit, write, days):
    [run] = audit(write("Date,a,b\n" + "".join(f"{day},1,2\n" for day in days)))["runs"]
    assert column(run, "step") == ["2024-01-05", "2024-01-14"]


SHARES = [[45, 45, 10], [60, 30, 10], [1, 98, 1]]


def wide(header, *extra):
    rows = [[2019 + at, *shares, *(each[at] for each in extra)] for at, shares in enumerate(SHARES)]
    return "\n".join([header, *(",".join(map(str, row)) for row in rows), ""])


@pytest.mark.parametrize(
    "content",
    [
        wide("year,Yes,No,Unsure"),
        wide("year,US,ID,NO"),
        wide("survey,1,2,3"),
        wide("year,a,b,c,No", [1, 2, 3]),
        wide("year,a,b,c,Unweighted base", [1004, 998, 1012]),
        wide("year,a,b,c,reward", [0.2, 0.5, 0.9]),
        wide("year,a (%),b (%),c (%),a,b,c", *(np.array(SHARES).T * 7)),
        "year,fuel,generation\n"
        + "".join(
            f"{at},{fuel},{n * 9}\n"
            for at, row in enumerate(SHARES)
            for fuel, n in zip("abc", row, strict=True)
        ),
    ],
)
def test_names_that_could_mislead(audit, write, content):
    assert column(audit(write(content))["runs"][0], "entropy") == pytest.approx(
        stats.entropy(SHARES, axis=1)
    )


def test_a_run_column_is_joined_with_the_seeds_inside_it(audit, write):
    rows = "".join(f"{step},{seed},{algo},1\n" for step in "01" for seed in "12" for algo in "xy")
    runs = audit(write("step,seed,algo,entropy\n" + rows), "--run", "algo")["runs"]
    assert [run["name"] for run in runs] == ["x/1", "x/2", "y/1", "y/2"]


def test_thousands_of_states_as_columns_are_all_read():
    counts = np.random.default_rng(0).poisson(3, (4, 6_000))
    header = ["step", *(f"s{at}" for at in range(6_000)), "mean", "Total"]
    rows = [[step, *each, 3, each.sum()] for step, each in enumerate(counts)]
    text = "\n".join(",".join(map(str, row)) for row in [header, *rows[:2], header, *rows[2:]])

    dataset = read([Source("wide.csv", text.encode())])

    assert len(dataset.states) == 6_000
    assert dataset.readings[0].dropped == {"a repeated header": 1}
    table = dataset.runs[0].run.trajectory
    assert table.entropy == pytest.approx(stats.entropy(counts, axis=1))
    with pytest.raises(InputError, match='Line 7, column "s5998": "-1" is negative'):
        read([Source("wide.csv", f"{text}\n4{',1' * 5_998},-1,1,1,1".encode())])
