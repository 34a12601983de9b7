"""What a reading tells: in its notes, which go into downloads, and as data for a gate."""

import pytest
from reader_tools import content_of, notable
from support import trainer_log

from collapsescope.app import pipeline
from collapsescope.app.errors import InputError
from collapsescope.app.read.discovery.files import list_paths
from collapsescope.app.read.discovery.logs import Finder
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.reports.overview import what_was_read


def dataset(text, **options):
    return read([Source("a.csv", text.encode())], ReadOptions(**options))


@pytest.mark.parametrize(
    "text",
    [
        "step,entropy,secret\n0,2,x\n1,1,x\n",
        "step,entropy,secret_entropy,loss\n0,2,3,1\n1,1,3,1\n",
        "step,entropy,reward,secret_reward\n0,2,1,1\n1,1,2,2\n",
        "step,a,b,secret\n0,5,5,x\n1,9,1,x\n",
        "step,a,b,secret\n0,0.5,0.5,70\n1,0.6,0.4,80\n2,0.9,0.1,75\n",
        "step,a,b,secret_mean\n0,5,5,5\n1,9,1,5\n",
        "step,state,count,secret\n0,a,5,x\n0,a,5,y\n1,a,5,x\n1,b,5,x\n",
    ],
)
def test_only_the_hints_name_an_unused_column(text):
    found = dataset(text)
    assert "secret" not in repr([found.notes, found.guesses, found.unread])
    assert "secret" in repr(found.hints)


def test_what_where_left_out_is_only_counted():
    text = "step,site,entropy\n0,open,2\n0,secret,9\n1,open,1\n1,secret,9\n"
    found = dataset(text, where=(("site", "open"),))
    assert "secret" not in repr([found.notes, found.guesses])
    assert found.readings[0].dropped == {"filtered out": 2}


def scored(cells):
    rows = (f"{step},1.5,{cell}\n" for step, cell in enumerate(cells))
    return "step,entropy,reward\n" + "".join(rows)


@pytest.mark.parametrize(
    ("cells", "unread"),
    [
        ([f"<Tensor {at}.5>" for at in range(20)], True),
        ([*range(15), *["ERR"] * 4, 3], True),
        ([*range(19), "ERR"], True),
        ([1, "ERR", *range(18)], False),
        (["good", "poor"] * 10, False),
    ],
)
def test_a_score_that_cannot_be_read_is_recorded(cells, unread):
    found = dataset(scored(cells))
    assert [entry.name for entry in found.unread] == (["a.csv"] if unread else [])
    assert all(entry.reason in found.notes for entry in found.unread)


def test_a_score_that_is_waived_or_has_a_readable_twin_is_not_missed():
    assert dataset(scored(["<1>", "<2>"]), score="none").unread == ()
    assert dataset("step,entropy,rewards,reward\n0,2,<1>,1\n1,1,<2>,2\n").unread == ()


@pytest.mark.parametrize("name", ["entropy", "entropy_loss"])
def test_an_unreadable_entropy_is_not_passed_over_for_another(name):
    with pytest.raises(InputError, match="Line 2"):
        dataset(f"step,{name},eval_entropy\n0,<2.5>,2\n1,<1.5>,2\n")


def test_a_run_left_out_of_a_sweep_is_recorded(tmp_path):
    good = scored(range(9))
    (tmp_path / "a.csv").write_text(good)
    (tmp_path / "b.csv").write_text(good.replace("4,1.5", "4,oops"))
    inputs = pipeline.Inputs.of(Finder().find(list_paths([tmp_path])))
    [left_out] = pipeline.audit(inputs, Recipe.of()).dataset.unread
    assert (left_out.name.endswith("b.csv"), "Line 6" in left_out.reason) == (True, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("step;entropy;reward;success;host\n0;2,5;1;0;a\n1;1,5;2;1;a\n2;;;;a\n", 0),
        ("step,entropy\n0,2\n1,1\n1,0.5\n2,1\n", 1),
        ("step,entropy,reward\n" + "".join(f"{at},2,{at or '?'}\n" for at in range(20)), 1),
    ],
)
def test_only_what_could_change_a_decision_is_notable(text, expected):
    assert len(notable(dataset(text))) == expected
    twice = read([Source(name, text.encode()) for name in ("a.csv", "b.csv")])
    assert [note.partition(":")[0] for note in notable(twice)] == ["Every file"] * expected


def test_an_empty_entropy_column_is_not_said_to_have_been_read():
    rows = "".join(f"{step},,{step / 10}\n" for step in range(20))
    dataset = read([Source("log.csv", f"step,entropy,reward\n{rows}".encode())])
    assert not any("entropy" in line.lower() for line in (what_was_read(dataset), *dataset.notes))
    assert 'score: "reward"' in what_was_read(dataset)


def test_a_folder_that_was_looked_through_gives_what_its_files_give(tmp_path):
    for number, course in enumerate(["steady", "broken", "spent"]):
        (tmp_path / f"seed_{number}.csv").write_text(trainer_log(course, 30))
    logs = Finder().find(list_paths([tmp_path])).logs
    tried, afresh = read(logs), read(logs)
    assert [run.name for run in tried.runs] == ["seed_0", "seed_1", "seed_2"]
    assert [run.file for run in tried.runs] == [0, 1, 2]
    assert (content_of(tried), tried.readings) == (content_of(afresh), afresh.readings)
