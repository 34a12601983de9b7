import json

import numpy as np
import pandas as pd
import pytest
from support import DEMOS, trainer_log

import collapsescope
from collapsescope import InputError, compare


def log(top=0.6, floor=0.2, steps=100, every=1, seed=0, score="reward"):
    rng, step = np.random.default_rng(seed), np.arange(0, steps + 1, every)
    done = 1 - np.exp(-step / 40)
    entropy = 1 - (1 - floor) * done + rng.normal(0, 0.005, len(step))
    table = pd.DataFrame({"step": step, "entropy": entropy})
    reward = 0.2 + (top - 0.2) * done + rng.normal(0, 0.005, len(step))
    return table.assign(**{score: reward}) if score else table


def broken(at, **more):
    table = log(**more)
    table.loc[table["step"] >= at, ["entropy", "reward"]] = 4.0, 0.0
    return table


def shown_everywhere(found):
    assert found.headline in " ".join(repr(found).split())
    assert "<svg" in found._repr_html_()
    assert len(found.to_frame()) == len(found.to_dict()["runs"]) == len(found.runs)
    return found


def test_the_command_names_the_better_run_and_the_lead(cli, tmp_path):
    for name, top in ("a", 0.6), ("b", 0.9):
        (tmp_path / name).mkdir()
        log(top, steps=400, every=4).to_csv(tmp_path / name / "progress.csv", index=False)
    files = tmp_path / "a/progress.csv", tmp_path / "b/progress.csv"
    reports = "--report", tmp_path / "c.pdf", "--report", tmp_path / "c.html"
    status, out, _ = cli("compare", *files, *reports)
    sentence = '"b" is better: reward ends at 0.90 against 0.60 for "a", a'
    sentence += " lead of 0.30 (provisional: one run each)."
    assert status == 0 and " ".join(out.split()).startswith(sentence)
    assert (tmp_path / "c.pdf").read_bytes().startswith(b"%PDF")
    assert "a lead of 0.30" in (tmp_path / "c.html").read_text()
    printed, found = json.loads(cli("compare", *files, "--json")[1]), compare(*files)
    assert printed == found.to_dict()
    assert (printed["best"], [run["name"] for run in printed["runs"]]) == ("b", ["a", "b"])
    assert len({run["thresholds"]["h_min"] for run in printed["runs"]}) == 1
    assert found.figure().layout.title.text == sentence


@pytest.mark.parametrize(
    ("a", "b", "best"),
    [
        pytest.param(log(), log(seed=1), None, id="twins"),
        pytest.param(log(steps=40), log(steps=400), None, id="only longer"),
        pytest.param(log(every=25), log(), None, id="only logged less often"),
        pytest.param(log(0.95, steps=60), log(steps=400, every=10), "a", id="short and ahead"),
        pytest.param(log(floor=0.05), log(floor=0.7), "b", id="as good, and more diverse"),
        pytest.param(log(floor=0.05), broken(60), "a", id="broken and diverse"),
        pytest.param(broken(20, steps=30), log(steps=300), "b", id="broke and stopped"),
        pytest.param(log(steps=50), broken(70, top=0.95), None, id="broke after the other's end"),
        pytest.param(broken(50), broken(60), None, id="both broken"),
        pytest.param(log(floor=0.05), log(floor=0.8, score=None), "b", id="one has no score"),
        pytest.param(log(), log(90, 0.9, score="accuracy"), None, id="different scores"),
        pytest.param(log(score=None), log(floor=9, score=None), "a", id="exploded"),
        pytest.param(log(), log().eval("step = step + 5000"), None, id="later steps"),
        pytest.param(log(), log(every=10).rename(columns={"step": "epoch"}), None, id="epochs"),
        pytest.param(log(floor=-3), log(0.95, floor=-2), "b", id="negative entropy"),
        pytest.param(log(steps=1), log(steps=1), None, id="two steps"),
    ],
)
def test_two_runs(a, b, best):
    assert shown_everywhere(compare({"a": a, "b": b})).best == best
    assert compare({"b": b, "a": a}).best == best


def test_a_log_that_turned_to_nan_loses(write):
    nan = trainer_log("steady", 60) + "".join(f"{step},nan,nan\n" for step in range(60, 100))
    found = compare(write(nan, "nan.csv"), write(trainer_log("spent"), "spent.csv"))
    assert shown_everywhere(found).headline.startswith(
        '"spent" is better: "nan" broke at step 60 ('
    )


def test_a_lower_loss_is_better():
    runs = {
        name: log(top, steps=400).eval("loss = 1 - reward")
        for name, top in (("a", 0.9), ("b", 0.6))
    }
    found = shown_everywhere(compare(runs, score="loss", lower_is_better=True))
    assert (found.best, "ends at 0.10 against 0.40" in found.headline) == ("a", True)


def test_a_run_that_is_far_shorter_or_unscored_is_left_out_and_named():
    runs = {"a": log(), "b": log(0.95), "stub": log(steps=5), "bare": log(score=None)}
    found = shown_everywhere(compare(runs))
    left_out = [run["left_out"] for run in found.to_dict()["runs"]]
    assert (found.best, left_out) == ("b", [None, None, "too short", "other score"])


def test_a_larger_sample_is_not_more_diverse():
    def sampled(size):
        draws = np.random.default_rng(size).integers(500, size=(12, size))
        states = [f"s{each}" for each in draws.ravel()]
        days = pd.date_range("2024-01-01", periods=12).repeat(size)
        return pd.DataFrame({"date": days, "state": states})

    found = shown_everywhere(compare({"few": sampled(40), "many": sampled(2000)})).to_dict()
    few, many = (run["final_entropy"] for run in found["runs"])
    assert (found["best"], many) == (None, pytest.approx(few, abs=0.1))


def test_outputs_share_their_states():
    vectors = pd.read_csv(DEMOS / "templates/vectors.csv")
    found = shown_everywhere(compare({"a": vectors, "b": vectors})).to_dict()
    assert found["state_rule"]["states"] > 1
    assert (found["best"], found["gap"]["difference"]) == (None, pytest.approx(0, abs=1e-9))


def test_seeds_find_a_gap_that_one_run_each_cannot():
    tops = {"fix": (0.66, 0.65, 0.67), "control": (0.6, 0.59, 0.61)}
    runs = {name: [log(top, seed=at) for at, top in enumerate(each)] for name, each in tops.items()}
    found = shown_everywhere(compare(runs))
    assert (found.best_group, found.best) == ("fix", "fix/seed3")
    assert compare({name: each[0] for name, each in runs.items()}).best is None
    assert compare(runs, group="none").best is None


def test_a_lucky_seed_wins_nothing():
    runs = {"a": [log(top) for top in (0.95, 0.5, 0.55)], "b": [log(top) for top in (0.6, 0.62)]}
    assert compare(runs).best is None
    assert "seeds of one setting" in compare({"seed1": log(0.95), "seed2": log()}).headline


@pytest.mark.parametrize(
    ("names", "group", "groups"),
    [
        ("kl0.1_seed1 kl0.1_seed22 kl0.2_seed1", (), {"kl0.1": 2, "kl0.2": 1}),
        ("a/seed=1/log a/seed=2/log b/seed=1/log", (), {"a/log": 2, "b/log": 1}),
        ("ppo-s0 ppo-s42 sac-s0 sac-s42", (), {"ppo": 2, "sac": 2}),
        ("PPO_1 PPO_2 A2C_1 A2C_2", (), {"PPO": 2, "A2C": 2}),
        (
            "e__a__1__1700000000 e__a__2__1700000050 e__b__1__1700000090 e__b__2__1700000099",
            (),
            {"e_a": 2, "e_b": 2},
        ),
        ("a_32 a_64 b_32 b_64", (), 4),
        ("lr_0.1 lr_0.2 kl_0.1 kl_0.2", (), 4),
        ("run_1 run_2 run_3", (), 3),
        ("steps100 steps200 reps3", (), 3),
        ("ax ay bx", ["a*"], {"a": 2, "bx": 1}),
        ("ax ay bx", {"x": "?x", "y": ["ay"]}, {"x": 2, "y": 1}),
        ("lr=1/x lr=1/y lr=2/x", ["lr=1*"], {"lr=1": 2, "lr=2/x": 1}),
    ],
)
def test_grouping_by_names(names, group, groups):
    found = compare({name: log(steps=8) for name in names.split()}, group=group).groups
    sizes = {name: len(runs) for name, runs in found.items()}
    assert (len(sizes) if isinstance(groups, int) else sizes) == groups


def test_grouping_by_columns_and_files():
    def seeds():
        return pd.concat(log(steps=8, seed=seed).assign(seed=seed) for seed in (7, 42))

    table = pd.concat(seeds().assign(method=name) for name in "ab")
    assert compare(table, run="method").groups == {"a": ["a/7", "a/42"], "b": ["b/7", "b/42"]}
    assert list(map(len, compare({"a": seeds(), "b": seeds()}).groups.values())) == [2, 2]


def test_refusals_name_the_way_out():
    with pytest.raises(InputError, match=r"only one run.* with run="):
        compare(log())
    with pytest.raises(InputError, match=r'group="c\*" fits no run. The runs are "a", "b"'):
        compare({"a": log(), "b": log()}, group="c*")


def test_names_stay_text():
    found = compare({"<script>x</script>": log(0.95), "b": log()})
    assert "<script>" not in found._repr_html_()


def test_real_runs(shared):
    found = collapsescope.compare(shared / "cases/questions/ab_*.csv")
    assert found.best == "ab_B_fix"
    assert compare(shared / "runs/sunlog-*.csv").best == "sunlog-rho0.10_seed42"
    assert compare(shared / "trajectories/llm_naming_game_llama31_collapse.csv").best is None


def test_a_cycle_that_both_share_hides_no_gap():
    days = pd.date_range("2026-01-01", periods=42)
    noise = np.random.default_rng(0).normal(0, 0.01, (2, 42))
    a, b = (
        pd.DataFrame({"date": days, "entropy": level - 1.5 * (days.day_of_week > 4) + own})
        for level, own in zip((3.5, 3.1), noise, strict=True)
    )
    found = collapsescope.compare({"a": a, "b": b})
    assert found.best == "a" and "assigned to the sides at random" in " ".join(str(found).split())


def test_a_small_level_does_not_read_as_none():
    runs = {
        name: pd.DataFrame({"step": range(40), "entropy": level})
        for name, level in (("a", 1.4), ("b", 0.041))
    }
    assert "1.4 nats against 0.041" in collapsescope.compare(runs).headline


def test_runs_with_no_entropy_are_ranked_by_their_score():
    bare = {"a": log().drop(columns="entropy"), "b": log(0.95).drop(columns="entropy")}
    found = shown_everywhere(compare(bare))
    assert found.best == "b" and "nats" not in found.to_text() + str(found.notes)
    assert shown_everywhere(compare(bare | {"c": log(0.4)})).best == "b"
    with pytest.raises(InputError, match="neither a score nor an entropy"):
        compare({"a": bare["a"], "b": log(score=None)})


def test_a_setting_whose_seeds_mostly_broke_loses():
    hot = [broken(50), broken(60, seed=1), log(0.9, seed=2)]
    found = shown_everywhere(compare({"hot": hot, "cool": [log(0.9, seed=s) for s in (3, 4, 5)]}))
    assert found.best_group == "cool"
    assert [group["standing"] for group in found.to_dict()["groups"]] == ["best", "2 of 3 broke"]
    assert "20% of the time" in " ".join(str(found).split())  # Fisher: C(3, 2) / C(6, 2)


def test_a_catalogues_diversity_does_not_outweigh_its_clicks():
    days = pd.date_range("2026-01-01", periods=14)
    sides = {
        name: pd.DataFrame({"date": days, "entropy": entropy, "ctr": ctr})
        for name, entropy, ctr in (("wide", 4.0, 0.0049), ("narrow", 0.5, 0.005))
    }
    found = shown_everywhere(compare(sides))
    assert (found.best, found.to_dict()["reason"]) == (None, "trade-off")
    assert "Prefer" not in found.to_text()


def test_the_gate_judges_every_run(cli, write):
    files = write(trainer_log("broken"), "a.csv"), write(trainer_log("spent"), "b.csv")
    assert cli("compare", *files, "--fail-on", "broken")[0] == 1
    assert cli("compare", *files, "--fail-on", "collapsed")[0] == 0
