import shlex

import pandas as pd
import pytest
from support import DEMOS

import collapsescope
from collapsescope.app import remedies
from collapsescope.app.commands.arguments import parse
from collapsescope.app.wording import command, planner

FALL = [3] * 5 + [2, 1, 0.5, 0.5]


def log(header="step,entropy", more=""):
    return f"{header}\n" + "".join(f"{at},{h}{more}\n" for at, h in enumerate(FALL))


def tried(write, *rows):
    outcomes = "step,intervention,recovered,trials\n" + "".join(f"8,{row}\n" for row in rows)
    return collapsescope.audit(write(log()), trials=write(outcomes, "trials.csv"))


def words(text):
    return " ".join(text.split())


def test_every_front_end_names_the_same_fix(write, tmp_path):
    found = tried(write, "mild,10,20", "strong,19,20", "control,0,20")
    [run] = found.to_dict()["runs"]
    assert found.worst.best_fix == run["best_fix"] == "strong"
    assert [each["intervention"] for each in found.worst.fixes] == ["strong", "mild", "control"]
    assert 'Use "strong" (19 of 20 came back): it came back more often' in words(found.to_text())
    found.save_report(tmp_path / "a.html")
    assert "(19 of 20 came back): it came back more often" in (tmp_path / "a.html").read_text(
        "utf-8"
    )


def test_fixes_that_the_trials_cannot_tell_apart_are_both_offered(write):
    found = tried(write, "a,15,20", "b,17,20")
    assert found.worst.best_fix is None
    assert 'Apply "b" or "a" (the trials cannot tell them apart)' in words(found.to_text())


@pytest.mark.parametrize(("back", "of", "close"), [(0, 10, False), (3, 20, True), (4, 20, True)])
def test_hundreds_more_trials_are_never_simply_advised(write, back, of, close):
    told = words(tried(write, f"a,{back},{of}").to_text())
    assert ("too close to the limit of 20% to settle" in told) == close
    assert ("to settle it, run about 4 more trials" in told) != close


@pytest.mark.parametrize(
    ("column", "setting"),
    [
        ("completions/mean_length", "epsilon_high"),
        ("actor/pg_loss", "actor_rollout_ref.actor.entropy_coeff"),
        ("train/ppo_clip_ratio", "--actor.entropy_coef"),
        ("rollout/ep_len_mean", "ent_coef"),
        ("losses/clipfrac", "--ent-coef"),
        ("loss", "the weight of entropy"),
    ],
)
def test_before_any_trial_the_trainers_own_settings_are_suggested(write, column, setting):
    found = collapsescope.audit(write(log(f"step,entropy,{column}", ",1")))
    assert setting in " ".join(each["change"] for each in found.worst.untested_fixes)
    assert "untested on this run" in found.to_text()
    assert not tried(write, "a,0,14").worst.untested_fixes


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("bevo-873907", "Stable-Baselines3"),
        ("gpg-qwen2-7b_math_megatron.log", "verl"),
        ("sunlog-rho1.00_seed42.log", "TRL"),
    ],
)
def test_real_logs_are_known_by_their_columns(shared, name, kind):
    found = collapsescope.audit(shared / "runs/as-written" / name)._judged
    assert kind in remedies.usual(found, found.results[0])[0]


def test_the_trials_command_is_one_that_the_runner_takes(write):
    rows = "".join(f"{run},{line}\n" for run in ("x", "y z") for line in log().split()[1:])
    case = collapsescope.audit(
        write(f"model,step,entropy\n{rows}"), run="model", window=4
    )._document
    result = case.judged.results[1]
    line = command.trials_command(case.judged, result, 8, ["a; b", "-c"], case.inputs)
    args = parse(shlex.split(line)[1:])
    assert (args.intervention, args.from_step, args.window) == (["a; b", "-c"], "8", 4)
    assert (args.inputs.name, args.where) == ("data.csv", ["model=y z"])
    assert "collapsescope trials" in collapsescope.audit(write(log())).to_text()


def test_the_quoted_cost_is_what_the_runner_spends(write):
    def spent(entropy):
        def trial(step, intervention, seed, steps):
            level = entropy if intervention == "fix" else 0.5
            return [{"step": step + 1, "entropy": level}]

        found = collapsescope.run_trials(write(log()), trial, "fix", window=1, tell=lambda _: None)
        return sum(trials for _, trials in found.recovered.values())

    told = planner.runner_cost(0.2, 1)
    assert f"after {spent(3)} trials in all if a fix always works, and {spent(0.5)} if" in told


def test_a_recovery_whose_score_was_not_logged_says_so_first():
    both = pd.read_csv(DEMOS / "ppo_frozenlake.csv")
    assert not any("Score not checked" in each for each in collapsescope.audit(both).worst.findings)
    run, trials = both[both.trial.isna()], both[both.trial.notna()].drop(columns="reward")
    first, *_ = collapsescope.audit(
        run[["step", "entropy", "reward"]], trials=trials
    ).worst.findings
    assert first.startswith('Score not checked: The trials did not log "reward"')
