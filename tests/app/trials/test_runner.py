"""The loop, with a function for a trial."""

import threading

import pandas as pd
import pytest

import collapsescope
from collapsescope import InputError

RUN = pd.DataFrame({"step": range(20), "entropy": [3.0] * 10 + [0.5] * 10, "reward": 0.8})


class Trainer:
    """ "good" and "ruin" bring entropy back, the second at the cost of the reward."""

    def __init__(self, crashes=lambda intervention, seed: False):
        self.calls, self.crashes = [], crashes

    def __call__(self, *, step, intervention, seed, steps):
        self.calls.append((step, intervention, seed))
        if self.crashes(intervention, seed):
            raise MemoryError("out of memory")
        entropy = 2.5 if intervention in ("good", "ruin") else 0.5
        reward = 0.1 if intervention == "ruin" else 0.8
        return [{"step": at, "entropy": entropy, "reward": reward} for at in range(steps)]


def run(trial, fixes, out=None, data=RUN, **options):
    return collapsescope.run_trials(data, trial, fixes, out, **{"tell": [].append} | options)


def test_trials_go_to_the_fix_that_works():
    found = run(trainer := Trainer(), ["idle", "ruin", "good"])
    assert (found.verdict, found.firm, found.step) == ("recoverable", True, 19)
    assert found.recovered == {"good": (3, 3), "ruin": (0, 2), "idle": (0, 2), "control": (0, 3)}
    assert len({seed for *_, seed in trainer.calls}) == 10
    assert "3 of 3 came back" in repr(found)


def test_an_audit_is_firm_where_the_runner_was_and_no_sooner(tmp_path):
    trainer, out = Trainer(), tmp_path / "trials.csv"
    early = run(trainer, "idle", out, max_trials=28, jobs=4)
    assert early.recovered == {"idle": (0, 14), "control": (0, 14)}
    assert "raise max_trials=" in repr(early)
    assert collapsescope.audit(RUN, trials=out).worst.firm is early.firm is False
    planned = pd.read_csv(out).replace("sequential-", "", regex=True)
    assert collapsescope.audit(RUN, trials=planned).worst.firm

    for _ in range(2):
        assert run(trainer, "idle", out, jobs=4).firm
        assert len(set(trainer.calls)) == len(trainer.calls) == 30
    (found := collapsescope.audit(RUN, trials=out)).save_bundle(tmp_path / "audit.zip")
    assert (found.verdict, found.worst.firm) == ("collapsed", True)
    assert collapsescope.verify(tmp_path / "audit.zip")


def test_jobs_run_at_once():
    meeting, trainer = threading.Barrier(2, timeout=60), Trainer()

    def trial(**order):
        meeting.wait()
        return trainer(**order)

    assert not run(trial, "good", jobs=2, max_trials=2).failures


def test_a_crash_is_reported_and_not_counted():
    told = []
    found = run(Trainer(lambda _, seed: seed % 3 == 0), "good", tell=told.append)
    assert found.recovered == {"good": (3, 3), "control": (0, 3)}
    assert "MemoryError: out of memory" in found.failures[0].output
    assert "    MemoryError: out of memory" in told


def test_a_fix_that_always_crashes_allows_a_recovery_but_no_collapse(tmp_path):
    trainer = Trainer(lambda intervention, _: intervention == "broken")
    found = run(trainer, ["broken", "good"])
    assert (found.firm, len(found.failures)) == (True, 5)
    assert "no result; 5 failed" in repr(found)
    with pytest.raises(InputError, match=r'"broken" keep failing.*out of memory'):
        run(trainer, ["broken", "idle"], out := tmp_path / "trials.csv")
    assert not collapsescope.audit(RUN, trials=out).worst.firm


def test_it_carries_on_from_the_same_step_of_a_run_that_has_grown(tmp_path):
    trainer, out = Trainer(), tmp_path / "trials.csv"
    run(trainer, "good", out, RUN[:18], max_trials=2)
    assert run(trainer, "good", out).firm
    assert [step for step, *_ in trainer.calls] == [17] * 6
    with pytest.raises(InputError, match="another run"):
        run(trainer, "good", out, RUN.assign(entropy=RUN.entropy * 1.1))


def test_trials_from_a_healthy_step_say_first_that_they_settle_nothing():
    told = []

    def still_healthy(*, steps, **_):
        return [{"step": at, "entropy": 3.0} for at in range(steps)]

    assert run(still_healthy, "good", from_step=5, tell=told.append).firm is None
    assert "cannot give a firm verdict" in told[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixes": "control"}, "Name a fix to try with intervention="),
        ({"from_step": 99}, 'from_step="99" is not a measured step. They run from 0 to 19'),
        ({"jobs": 0}, "jobs= must be a whole number"),
        ({"timeout": 5}, "A function cannot be ended"),
        ({"out": "trials.parquet"}, "must name a .csv file"),
        ({"windw": 3}, "Did you mean window"),
    ],
)
def test_bad_input_is_refused_before_any_trial(options, message):
    with pytest.raises(InputError, match=message):
        run(trainer := Trainer(), **{"fixes": "good"} | options)
    assert not trainer.calls


@pytest.mark.parametrize("content", ["a,b\n1,2\n", "notes", "step,trial,branch_step\n2,1,1\n"])
def test_another_file_is_never_overwritten(write, content):
    with pytest.raises(InputError, match="something other than the runner's own"):
        run(Trainer(), "good", out := write(content))
    assert out.read_text() == content


def test_two_runners_cannot_share_a_file(tmp_path):
    out, trainer = tmp_path / "trials.csv", Trainer()

    def trial(**order):
        with pytest.raises(InputError, match="already being run"):
            run(trainer, "good", out)
        return trainer(**order)

    assert run(trial, "good", out, max_trials=1).recovered == {"good": (1, 1)}


def test_saved_thresholds_name_the_fixes(write):
    saved = write('{"format": 1, "interventions": ["good"]}', "thresholds.json")
    assert run(Trainer(), None, thresholds=saved).firm
    with pytest.raises(InputError, match='admit "good"'):
        run(Trainer(), "idle", thresholds=saved)


def test_a_monthly_run_takes_trials_that_date_their_months_by_a_day():
    months = pd.period_range("2023-01", periods=24, freq="M").astype(str)
    log = pd.DataFrame({"date": months, "entropy": [3.0] * 12 + [0.5] * 12})

    def trial(step, intervention, seed, steps):
        days = pd.date_range("2025-01-01", periods=steps, freq="MS")
        return pd.DataFrame({"date": days, "entropy": 2.5 if intervention == "fix" else 0.5})

    assert collapsescope.run_trials(log, trial, ["fix"]).recovered["fix"] == (3, 3)
