import csv
import shlex
from itertools import groupby

import pytest


def test_every_row_of_the_manifest(shared, audit):
    folder = shared / "trajectories"
    with (folder / "MANIFEST.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["first_H"]]
    assert len(rows) > 40
    for (name, options), group in groupby(rows, lambda row: (row["file"], row["options"])):
        runs = {run["name"]: run for run in audit(folder / name, *shlex.split(options))["runs"]}
        for row in group:
            steps = [
                step for step in runs[row["run"] or "main"]["steps"] if step["entropy"] is not None
            ]
            for end, step in (("first", steps[0]), ("last", steps[-1])):
                dominance = float(row[f"{end}_D"]) if row[f"{end}_D"] else None
                expected = (float(row[f"{end}_H"]), dominance)
                assert (step["entropy"], step["dominance"]) == pytest.approx(expected, abs=1e-6), (
                    name
                )
                assert "/" in row[f"{end}_step"] or str(step["step"]) == row[f"{end}_step"]


def test_the_naming_game_is_untested(shared, audit):
    runs = audit(shared / "trajectories/llm_naming_game_llama31_collapse.csv")["runs"]
    assert (len(runs), runs[0]["name"], runs[0]["verdict"], runs[0]["firm"]) == (
        40,
        "0",
        "untested",
        None,
    )


def test_the_seven_arms_stay_apart_and_decide(shared, audit):
    file = shared / "trajectories/llm_naming_game_interventions.csv"
    [run] = audit(file)["runs"]
    assert [(arm["step"], arm["trials"]) for arm in run["recovery"]] == [(8, 10)] * 7
    assert run["verdict"] == "recoverable"
    assert audit(file, "--intervention", "control")["runs"][0]["verdict"] == "collapsed"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("recursive_finetuning_collapse_metrics", "neither an entropy nor a score"),
        ("riaa_revenue_by_format", '"format", "group"'),
        ("population_by_age_semicolons", "separate groups"),
    ],
)
def test_files_that_need_a_word_from_the_user(shared, refused, name, cause):
    assert cause in refused(shared / f"trajectories/{name}.csv")
