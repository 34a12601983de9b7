import io
import json
import math
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import DEMOS, column, needs_models

from collapsescope.app import pipeline
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.store.verify import reopen
from collapsescope.app.wording import states

SUBJECTS = [
    "The chef",
    "A goalkeeper",
    "Our astronomer",
    "The banker",
    "My grandmother",
    "That pilot",
]
DEEDS = ["baked rye bread", "saved a penalty", "found a comet", "raised rates", "knitted a scarf"]


def drawn(rng, size):
    return [
        f"{rng.choice(SUBJECTS)} {rng.choice(DEEDS)} on day {rng.integers(6)} of the week."
        for _ in range(size)
    ]


def test_texts_from_one_source_are_healthy_and_a_collapse_is_seen(audit, write):
    rng = np.random.default_rng(0)
    steady = pd.DataFrame({"step": np.arange(1200) // 150, "text": drawn(rng, 1200)})
    result = audit(write(steady.to_csv(index=False)))
    entropy = column(result["runs"][0], "entropy")
    assert result["runs"][0]["warned_at"] is None
    assert np.mean(entropy[:2]) == pytest.approx(np.mean(entropy[2:]), abs=0.1)
    rule = result["state_rule"]
    assert (rule["backend"], rule["seed"], rule["states"]) == ("fast", 0, 50)
    assert rule["model"].endswith("all-MiniLM-L6-v2")
    assert any("comet" in label for label in rule["labels"])

    steady.loc[steady.step >= 6, "text"] = "Quantum tax returns are due."
    steady.loc[0, "text"] = ""
    result = audit(write(steady.to_csv(index=False)))
    last = result["runs"][0]["steps"][-1]
    assert (last["verdict"], last["off_map_share"]) == ("untested", 1)
    assert last["duplicate_share"] == pytest.approx(149 / 150)
    assert "Rows left out: 1 empty text." in result["notes"]


@pytest.mark.parametrize("form", ["columns", "parquet", "jsonl"])
def test_vectors_in_each_form_and_entropy_within_prompts(audit, write, form):
    corner = np.r_[np.tile([0, 1, 2, 3], 10), np.tile([0, 0, 2, 2], 10)]
    frame = pd.DataFrame({"step": np.arange(80) // 40, "prompt": np.where(corner < 2, "p", "q")})
    vectors, buffer = np.eye(4)[corner] - 0.5, io.BytesIO()
    if form == "columns":
        frame.join(pd.DataFrame(vectors).add_prefix("e")).to_csv(buffer, index=False)
    elif form == "parquet":
        frame.assign(embedding=vectors.tolist()).to_parquet(buffer)
    else:
        frame.assign(embedding=vectors.tolist()).to_json(buffer, orient="records", lines=True)
    [run] = audit(write(buffer.getvalue()))["runs"]
    assert column(run, "entropy") == pytest.approx([math.log(4), math.log(2)])
    assert column(run, "within_prompt_entropy") == pytest.approx([math.log(2), 0])


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("step,e0,e1\n0,0.1,0.2\n0,0.3,\n1,0.1,0.2\n1,0.3,0.1\n", [], "Line 3"),
        ("step,e0,e1\n" + "0,0.1,0.2\n" * 3 + "1,0.1,0.2\n" * 3, [], "2 different outputs"),
        ("step,text\n0,a b\n0,c d\n0,e f\n1,a b\n1,c d\n1,e f\n", ["--states", "1"], "--states"),
        pytest.param(
            "step,text\n0,a b\n0,c d\n0,e f\n1,a b\n1,c d\n1,e f\n",
            ["--encoder", "."],
            "config.json",
            marks=needs_models,
        ),
        (
            "step,text\n0,a b\n0,c d\n0,e f\n1,a b\n1,c d\n1,e f\n",
            ["--encoder", "x/y", "--backend", "fast"],
            "--backend",
        ),
    ],
)
def test_bad_outputs(refused, write, content, options, cause):
    assert cause in refused(write(content), *options)


def test_the_real_demo_is_flagged_before_half_of_its_outputs_are_duplicates(audit):
    result = audit(DEMOS / "distilgpt2_self_training.csv.gz")
    [run] = result["runs"]
    assert max(column(run, "duplicate_share")[: run["warned_at"] + 1]) < 0.5
    assert {arm["intervention"] for arm in run["recovery"]} == {
        "control",
        "fresh prompts",
        "original data",
    }
    assert not result["synthetic"]


def test_the_yelp_texts_need_no_options(shared, audit):
    result = audit(shared / "trajectories/llm_self_refine_yelp_gpt4_texts.csv")
    assert column(result["runs"][0], "step") == [0, 1, 2, 3, 4]
    assert 'prompt: "task"' in result["notes"][0]


def refusals(rng, size):
    openings = ["I'm sorry, but", "Sorry,", "Sorry, but", "I am sorry,", "Unfortunately,"]
    endings = ["help with that.", "help with this request.", "answer that.", "assist you here."]
    return [f"{rng.choice(openings)} I cannot {rng.choice(endings)}" for _ in range(size)]


@pytest.mark.parametrize("first", [0, 8])
def test_refusals_are_named_with_their_true_share(first):
    rng, counts = np.random.default_rng(0), [first] * 3 + [10, 30, 60, 80, 94]
    texts = [text for n in counts for text in refusals(rng, n) + drawn(rng, 100 - n)]
    table = pd.DataFrame({"step": np.arange(800) // 100, "text": texts}).to_csv(index=False)
    [result] = pipeline.audit(pipeline.Inputs((Source("a.csv", table.encode()),)), Recipe()).results
    changes = states.state_changes(result)
    top = changes.took_over
    assert (changes.before[top], changes.after[top]) == pytest.approx((first / 100, 0.94), abs=0.04)
    assert "cannot" in states.named(result, top, quoting=False)
    assert "I cannot" in states.named(result, top, quoting=True)
    if not first:
        assert sum("sorry" in label for label in result.states) == 1


def test_scores_and_rollouts_pass_through_a_confidential_bundle(cli, audit, write, tmp_path):
    rng, rows = np.random.default_rng(0), []
    for step in range(8):
        for prompt in range(10):
            texts = drawn(rng, 4)
            if step >= 5:
                texts = [texts[0] + mark for mark in ("", "!", " ?", "..")]
            rows += [(step, f"q{prompt}", text, rng.integers(2) / 3) for text in texts]
    table = pd.DataFrame(rows, columns=["step", "prompt", "text", "reward"])
    file, path = write(table.to_csv(index=False)), tmp_path / "b.zip"
    assert cli("audit", file, "--bundle", path, "--confidential")[0] == 0
    assert cli("verify", path)[0] == 0

    [result] = reopen(Source.from_path(path)).judged.results
    run, groups = result.source.run, table.groupby(["step", "prompt"]).reward
    assert run.within_prompt / math.log(2) == pytest.approx([1] * 5 + [0] * 3, abs=0.2)
    assert run.trajectory.score.values == pytest.approx(table.groupby("step").reward.mean())
    equal = (groups.nunique() == 1).groupby("step").mean()
    assert result.source.signal("equal_rewards").values == pytest.approx(equal)
    [kept] = json.loads(zipfile.ZipFile(path).read("results.json"))["runs"]
    [whole] = audit(file)["runs"]
    # The summary names a state by its words.
    assert kept | {"summary": ""} == whole | {"summary": ""}
