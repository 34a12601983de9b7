"""A fix fits the evidence. What a real run shows is worked out here, with pandas alone."""

import numpy as np
import pandas as pd
import pytest

import collapsescope

RAISE_ENTROPY = {"entropy bonus", "higher clip", "temperature"}
STEPS = np.arange(1, 101)
FALLS = np.where(STEPS > 60, 0.05, 0.6)


def fixes_for(data):
    return {fix["name"]: fix["change"] for fix in collapsescope.audit(data).worst.untested_fixes}


@pytest.mark.parametrize(
    ("signals", "name", "setting"),
    [
        ({"reward": FALLS, "actor/pg_loss": 1}, "slower learning", "actor.optim.lr"),
        ({"reward": FALLS, "Loss/surrogate": 1}, "KL limit", "desired_kl"),
        ({"reward": FALLS, "completion_length": 9, "kl": -0.3}, "KL estimator", "k3"),
        ({"completions/clipped_ratio": 0.9}, "longer replies", "max_completion_length"),
        ({"frac_reward_zero_std": 1, "memory(GiB)": 9}, "larger groups", "--num_generations"),
    ],
)
def test_the_evidence_chooses_the_fix_and_the_trainer_its_name(signals, name, setting):
    fixes = fixes_for(pd.DataFrame({"step": STEPS, "entropy": 1.0, "reward": 0.3, **signals}))
    assert setting in fixes[name]
    assert len(fixes) <= 2


@pytest.mark.parametrize(
    "name", ["r_verl_entropy_climbs.log", "swift_finished_logging.jsonl", "trl_nan_as_none.log"]
)
def test_an_explosion_nan_or_a_trainer_without_it_gets_no_entropy_bonus(shared, name):
    fixes = fixes_for(shared / "cases/training" / name)
    assert fixes
    assert not fixes.keys() & {"entropy bonus", "temperature"}


def ends(table, column):
    """The medians of a column's first and last fifth."""
    values = table[column].dropna() if column in table else pd.Series([np.nan])
    fifth = max(len(values) // 5, 1)
    return values[:fifth].median(), values[-fifth:].median()


def test_no_real_run_is_given_a_fix_that_would_worsen_what_it_shows(shared):
    given = 0
    for row in pd.read_csv(shared / "training/MANIFEST.csv").itertuples():
        path = shared / "training" / row.file
        run, table = collapsescope.audit(path).worst, pd.read_csv(path)
        fixes = {fix["name"] for fix in run.untested_fixes}
        harmful = set()
        first, last = ends(table, row.entropy_column)
        if last > 1.5 * first > 0:
            harmful |= RAISE_ENTROPY
        if run.course == "broken":
            harmful |= RAISE_ENTROPY | {"faster learning"}
        for column in table.filter(regex=r"(^|/|_)(grad_norm|kl|kl_loss|kl_div)$"):
            first, last = ends(table, column)
            if "grad" in column and last > 10 * first > 0:
                harmful.add("faster learning")
            if "kl" in column and last < -0.01:
                harmful.add("KL penalty")
        assert not fixes & harmful, row.file
        assert len(fixes) in ((1, 2) if run.action in ("test", "roll_back") else (0,)), row.file
        given += bool(fixes)
    assert given > 50
