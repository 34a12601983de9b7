"""Neither --run nor --every loses anything. All tables are synthetic."""

import json

import pytest
from support import column

import collapsescope
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe

GRID = "lr,model,step,entropy\n" + "".join(
    f"{lr},{model},{step},{lr + step}\n" for model in "ab" for lr in (1, 2) for step in (0, 1)
)


def test_run_may_repeat(audit, cli, write, tmp_path):
    file, bundle = write(GRID), tmp_path / "evidence.zip"
    runs = audit(file, "--run", "model", "--run", "lr", "--bundle", bundle)["runs"]
    found = {run["name"]: column(run, "entropy") for run in runs}
    assert found == {"a/1": [1, 2], "a/2": [2, 3], "b/1": [1, 2], "b/2": [2, 3]}
    assert cli("verify", bundle)[0] == 0
    assert [run.name for run in collapsescope.audit(file, run=["model", "lr"]).runs] == list(found)


@pytest.mark.parametrize(
    ("stored", "typed"), [(None, []), ("model", ["model"]), (["model", "lr"], ["model", "lr"])]
)
def test_a_stored_run_is_a_name_several_or_null(stored, typed):
    recipe = Recipe.from_json(json.dumps({"reading": {"run": stored}}))
    assert recipe == Recipe.of(run=typed) == Recipe.of(run=stored)
    assert [value for word, value in recipe.as_typed() if word == "run"] == typed


def with_trials(branches, length):
    main = [f"{step},5,5,,,\n" for step in range(20)]
    trials = [f"{at + n + 1},5,5,1,{at},fix\n" for at in branches for n in range(length)]
    return "".join(["step,a,b,trial,branch_step,intervention\n", *main, *trials])


def test_every_keeps_trials_or_says_why_not(audit, refused, write):
    [run] = audit(write(with_trials([9, 16], 20)), "--every", "5")["runs"]
    assert sum(arm["trials"] for arm in run["recovery"]) == 2
    assert 'branch at "16", "17"' in refused(write(with_trials([16, 17], 20)), "--every", "5")
    assert "no step after" in refused(write(with_trials([9, 16], 2)), "--every", "5")


@pytest.mark.parametrize("name", ["date", "timestamp"])
def test_a_spreadsheets_dates_keep_their_hours(audit, write, name):
    rows = (f"{45292 + at / 96:.8f},{'ab'[at % 2]}\n" for at in range(288))
    [run] = audit(write(f"{name},state\n" + "".join(rows)), "--every", "hour")["runs"]
    assert column(run, "samples") == [4] * 72
    assert column(run, "step")[25] == "2024-01-02T01:00:00"


COUNTRIES = ["Côte d'Ivoire", " Côte d'Ivoire\xa0", "Co\u0302te d'Ivoire", "Mali"]


def test_segments_runs_and_filters_are_cleaned_as_states_are():
    rows = (f"{step},{state},{land}\n" for step in range(9) for state in "ab" for land in COUNTRIES)
    sources = [Source("a.csv", f"step,state,country\n{''.join(rows)}".encode())]
    [whole] = read(sources).runs
    sizes = {segment.value: segment.counts.totals[0] for segment in whole.pooling.segments}
    assert sizes == {"Côte d'Ivoire": 6, "Mali": 2}
    assert [run.name for run in read(sources, ReadOptions(run="country")).runs] == list(sizes)
    kept = read(sources, ReadOptions(where=(("country", COUNTRIES[2]),)))
    assert kept.readings[0].rows_used == 9 * 6
