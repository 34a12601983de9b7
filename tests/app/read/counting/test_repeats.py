"""Synthetic logs that go back to an earlier step, and tables that only seem to."""

import io
import json
import random

import pandas as pd
import pytest

import collapsescope
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source


def logged(steps, entropy):
    return [{"step": step, "entropy": entropy + step / 1e6, "reward": entropy} for step in steps]


def as_csv(rows):
    return pd.DataFrame(rows, dtype=object).to_csv(index=False)


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_console(rows):
    return "".join(
        " - ".join(f"{name}:{value}" for name, value in row.items()) + "\n" for row in rows
    )


def as_metric_after_metric(rows):
    lines = [f"{row['step']},{key},{row[key]}\n" for key in ("entropy", "reward") for row in rows]
    return "step,key,value\n" + "".join(lines)


def as_reward_before_entropy(rows):
    lines = [f"{row['step']},{key},{row[key]}\n" for row in rows for key in ("reward", "entropy")]
    return "step,key,value\n" + "".join(lines)


def only_run(text):
    [run] = read([Source("log", text.encode())]).runs
    return run


ROLLED_BACK = logged(range(1, 31), 1) + logged(range(11, 21), 2)


@pytest.mark.parametrize(
    "written", [as_csv, as_json_lines, as_console, as_metric_after_metric, as_reward_before_entropy]
)
def test_a_resumed_log_is_its_live_branch_and_the_rest_is_history(written):
    run = only_run(written(ROLLED_BACK))
    assert run.steps == list(range(1, 21))
    assert run.run.trajectory.score.values.tolist() == [1] * 10 + [2] * 10
    [history] = run.abandoned
    assert history.steps == list(range(11, 31))
    assert history.trajectory.score.values.tolist() == [1] * 20


@pytest.mark.parametrize(
    ("passes", "live", "abandoned"),
    [
        ([range(1, 31), [11]], range(1, 12), [range(11, 31)]),
        ([range(1, 21), range(11, 41)], range(1, 41), [range(11, 21)]),
        ([range(1, 21), range(1, 6)], range(1, 6), [range(1, 21)]),
        (
            [range(1, 31), range(21, 26), range(11, 15)],
            range(1, 15),
            [range(21, 31), range(11, 26)],
        ),
        # Resumed from a checkpoint between two logged steps.
        (
            [range(10, 310, 10), range(105, 145, 10)],
            [*range(10, 110, 10), 105, 115, 125, 135],
            [range(110, 310, 10)],
        ),
    ],
)
def test_rollbacks_of_every_shape(passes, live, abandoned):
    rows = [row for number, steps in enumerate(passes, 1) for row in logged(steps, number)]
    run = only_run(as_csv(rows))
    assert run.steps == list(live)
    assert [branch.steps for branch in run.abandoned] == list(map(list, abandoned))


def test_an_export_that_runs_newest_first_has_the_same_live_branch():
    assert only_run(as_csv(ROLLED_BACK[::-1])).steps == list(range(1, 21))


STEPS = list(range(1, 121))
ORDERS = {
    "newest first": STEPS[::-1],
    "sorted as text": sorted(STEPS, key=str),
    "halves swapped": STEPS[60:] + STEPS[:60],
    "halves swapped, and overlapping": STEPS[59:] + STEPS[:60],
    "odd steps, then even ones": STEPS[::2] + STEPS[1::2],
    "a late row": [*STEPS[:36], *STEPS[37:], 37],
    "a late block": STEPS[:30] + STEPS[50:] + STEPS[30:50],
    "a row again, at the end": [*STEPS, 37],
    "a block again, in the middle": STEPS[:50] + STEPS[29:35] + STEPS[50:],
    **{f"shuffled {seed}": random.Random(seed).sample(STEPS, len(STEPS)) for seed in range(3)},
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_table_that_is_merely_out_of_order_loses_nothing(order):
    run = only_run(as_csv(logged(ORDERS[order], 1)))
    assert (run.steps, run.abandoned) == (STEPS, ())


def test_an_evaluation_of_an_earlier_step_is_no_rollback():
    late = [{"step": step, "eval_reward": step} for step in (10, 20)]
    run = only_run(as_json_lines(logged(range(1, 31), 1) + late))
    assert (run.steps[-1], run.abandoned, run.run.held_out.values[19]) == (30, (), 20)


def test_each_run_goes_back_by_itself():
    other = logged(range(1, 41), 1)
    pairs = zip(ROLLED_BACK, other, strict=True)
    rows = [{"run": name, **row} for pair in pairs for name, row in zip("ab", pair, strict=True)]
    runs = read([Source("log", as_csv(rows).encode())]).runs
    assert [(run.steps[-1], len(run.abandoned)) for run in runs] == [(20, 1), (40, 0)]


def test_a_year_that_comes_again_is_revised():
    rows = [f"{year},5,5\n" for year in range(2000, 2020)] + ["2010,9,1\n", "2011,9,1\n"]
    run = only_run("year,coal,gas\n" + "".join(rows))
    assert (run.steps[-1], run.run.trajectory.dominance[10]) == (2019, 0.9)


def test_a_dataframe_is_rolled_back_as_its_file_is():
    frame = pd.read_csv(io.StringIO(as_csv(ROLLED_BACK)))
    [run] = collapsescope.audit(frame).to_dict()["runs"]
    assert [row["step"] for row in run["steps"]] == list(range(1, 21))


@pytest.mark.parametrize("name", ["defaults/resumed.log", "training/verl_rolled_back.log"])
def test_logs_that_were_resumed_after_a_break(shared, name):
    [run] = collapsescope.audit(shared / "cases" / name).runs
    assert (run.course in ("steady", "learning"), run.action) == (True, "continue")


def observed(steps, states, site="x"):
    return "".join(f"{step},{state},{site}\n" for step in steps for state in states)


FIRST_PASS = "step,state,site\n" + observed(range(1, 21), "abcd") + observed(range(21, 31), "aaaa")


def test_events_are_rolled_back_too():
    found = read([Source("log", (FIRST_PASS + observed(range(16, 24), "abcd")).encode())])
    [run] = found.runs
    assert (run.steps, set(run.run.trajectory.dominance)) == (list(range(1, 24)), {0.25})
    assert found.readings[0].dropped == {"abandoned by a rollback": 15 * 4}


@pytest.mark.parametrize(
    "more",
    [
        observed(range(1, 24), "abcd"),
        observed(range(16, 24), "abcd", site="y"),
        observed(range(16, 24), "eeee"),
        observed([16], "abcd"),
        observed([16, 17, 31, 32, 33], "abcd"),
    ],
    ids=["another worker", "another site", "another state", "late rows", "late rows, then more"],
)
def test_events_that_go_back_for_another_reason_add_up(more):
    run = only_run(FIRST_PASS + more)
    assert run.run.trajectory.samples.sum() == (FIRST_PASS + more).count("\n") - 1
