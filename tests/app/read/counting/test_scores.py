import io
import json
from math import nan

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from collapsescope.app.errors import InputError
from collapsescope.app.read.layout import Layout
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source


def dataset(text, guesses=(), **options):
    return read([Source("a.csv", text.encode())], ReadOptions(**options), guesses=guesses)


def trajectory(text, **options):
    return dataset(text, **options).runs[0].run.trajectory


@pytest.mark.parametrize(
    "text",
    [
        "step,entropy,reward\n0,2,-1.5\n1,,0.25\n2,1,\n",
        "step;entropy;reward\n0;2;-1,5\n1;;0,25\n2;1;NA\n",
        "step,entropy,reward\n0,2,\n0,,-1\n0,,-2\n1,,0.25\n2,1,\n",
        "step,entropy,reward\n0,9,9\n1,,9\n0,2,-1.5\n1,,0.25\n2,1,\n",
        "step,key,value\n0,entropy,2\n0,reward,-1.5\n1,reward,0.25\n2,entropy,1\n3,reward_max,7\n",
        "Step,x - entropy,x - reward\n0,2,-1.5\n1,,0.25\n2,1,\n",
        "metric,0,1,2\nentropy,2,,1\nreward,-1.5,0.25,\n",
        "step,state,reward\n0,a,-1\n0,b,-2\n1,,0.25\n2,a,\n2,a,\n",
        "step,state,count,reward\n0,a,3,-1\n0,b,1,-3\n1,,,0.25\n2,a,4,\n2,b,1,\n",
        "step,text,reward\n0,one,-1\n0,two,-2\n1,,0.25\n2,one,\n2,one,\n",
        "step,e0,e1,reward\n0,.1,.2,-1\n0,.3,.1,-2\n1,.1,.2,0.25\n2,.1,.2,\n2,.1,.2,\n",
        "step,a,b,reward\n0,50,50,-1.5\n1,60,41,0.25\n2,90,12,\n",
    ],
)
def test_every_layout_gives_the_score(text):
    first = dataset(text)
    for found in (first, dataset(text, first.guesses)):
        [run] = found.runs
        assert (run.steps, run.run.trajectory.score.name) == ([0, 1, 2], "reward")
        assert_allclose(run.run.trajectory.score.values, [-1.5, 0.25, nan])
        assert "reward" not in found.states
        assert "no value" not in found.readings[0].dropped


LOG = "step,entropy,loss,reward,rewards/a/mean,eval_reward\n0,2.5,5,1,7,\n1,1,4,2,8,3\n"


def test_a_choice_among_scores_is_told_and_can_be_overruled():
    found = dataset(LOG)
    run = found.runs[0].run
    assert (run.trajectory.score.name, run.held_out.name) == ("reward", "eval_reward")
    assert any('"rewards/a/mean"' in hint and "--score" in hint for hint in found.hints)
    run = dataset(LOG, score="loss", lower_is_better=True).runs[0].run
    assert (run.trajectory.score.merit.tolist(), run.held_out) == ([-5, -4], None)
    assert trajectory(LOG, score="none").score is None
    with pytest.raises(InputError, match="--score needs numbers"):
        dataset("step,entropy,x\n0,2,a\n1,1,b\n", score="x")


def test_an_empty_training_score_leaves_the_held_out_one_alone():
    run = dataset("step,entropy,reward,eval_reward\n0,2,,1\n1,1,,2\n").runs[0].run
    assert (run.trajectory.score.name, run.held_out) == ("eval_reward", None)
    assert trajectory("step,entropy,reward,accuracy\n0,2,,1\n1,1,,2\n").score.name == "accuracy"


def test_guesses_without_a_score_read_none():
    stored = Layout(layout="metrics", columns={"time": ("step",), "entropy": ("h",)})
    assert trajectory("step,h,reward\n0,2,1\n1,1,2\n", guesses=[stored]).score is None


def test_a_bad_score_refuses_nothing():
    found = dataset('step,entropy,reward\n0,2.5,1\n1,1.5,oops\n2,1,"1,5"\n3,1,4\n4,1,5\nbest,,5\n')
    assert_allclose(found.runs[0].run.trajectory.score.values, [1, nan, nan, 4, 5])
    assert any('line 3: "oops"' in note for note in found.notes)


def test_grouped_steps_average_the_score():
    logged = "step,entropy,reward\n0,2,1\n1,2,nan\n2,1,2\n3,1,5\n"
    events = "step,state,success\n0,a,True\n1,b,True\n2,a,true\n3,a,false\n3,a,False\n3,a,False\n"
    assert trajectory(logged, every="2").score.values.tolist() == [1, 3.5]
    assert trajectory(events, every="2").score.values.tolist() == [1, 0.25]


def test_each_trial_has_its_score():
    text = "step,entropy,reward,trial,branch_step,intervention\n0,2,1,,,\n1,1,2,,,\n"
    [run] = dataset(text + "2,2,3,1,1,fix\n2,2,4,2,1,fix\n").runs
    assert [each.trajectory.score.values.tolist() for each in run.run.trials] == [[3], [4]]


def test_what_is_no_score_of_the_system_stays_as_it_was():
    assert trajectory("step,state,credit_score\n0,a,1\n0,b,1\n1,a,2\n1,a,2\n").score is None
    wide = "step,a,b,score\n0,5,5,3\n1,9,1,4\n"
    assert "score" in dataset(wide, layout="wide").states
    assert dataset(wide, score="score").states == ["a", "b"]
    assert dataset("step,reward,episodes,tokens\n0,0.5,10,100\n1,0.6,20,200\n").states == []


def test_a_row_of_a_table_with_time_across_can_be_named():
    found = dataset("state,2020,2021\na,5,9\nb,5,1\nprofit,-2,3\n", score="profit")
    assert (found.states, found.runs[0].run.trajectory.score.values.tolist()) == (
        ["a", "b"],
        [-2, 3],
    )


def test_the_share_of_prompts_with_equal_scores():
    rows = ["0,p,x,1", "0,p,y,0", "0,q,x,1", "0,q,x,1", "0,lone,x,1"]
    rows += ["1,p,x,0", "1,q,y,0", "1,r,y,0"]
    [run] = dataset("\n".join(["step,prompt,text,score", *rows, "2,p,x,0", "2,p,,0"])).runs
    assert_allclose(run.signal("equal_rewards").values, [0.5, nan, 1])
    assert dataset(LOG).runs[0].signal("equal_rewards") is None


def test_nan_is_marked_in_csv_and_json():
    text = "step,entropy,reward\n0,2,1\n1,1,inf\n2,NaN,2\n3,-inf,nan\n"
    frame = pd.read_csv(io.StringIO(text))
    lines = "".join(json.dumps(row) + "\n" for row in frame.to_dict("records"))
    sources = [Source("a", each.encode()) for each in (text, lines)]
    for source in sources:
        found = read([source]).runs[0].run.trajectory
        assert_allclose([found.entropy, found.score.values], [[2, 1, nan, nan], [1, nan, 2, nan]])
        assert found.not_a_number.tolist() == [False, False, True, True]
        assert found.score.not_a_number.tolist() == [False, True, False, True]
    assert trajectory("step,entropy\n0,2\n1,1\n2,NA\n3,\n").not_a_number is None


def test_a_log_that_ends_in_nan(shared):
    [run] = read([Source.from_path(shared / "cases/verdicts/ends_in_nan.csv")]).runs
    assert np.flatnonzero(run.run.trajectory.not_a_number).tolist() == list(range(40, 100))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("step,entropy\n0,1\n1,-1e-9\n2,-3\n", [1, 0, -3]),
        ("step,train/entropy_loss\n0,-1\n1,2\n", [1, -2]),
        ("step,train/entropy_loss,train/std\n0,1,0.09\n1,2,0.03\n", [-1, -2]),
        ("step,objective/entropy,response_length\n0,200,100\n1,150,\n2,100,50\n", [2, 2, 2]),
        (
            "step,key,value\n0,entropy_sum,8\n0,reply_len,4\n1,entropy_sum,6\n1,reply_len,3\n",
            [2, 2],
        ),
        ("step,objective/entropy,policy/entropy_avg\n0,200,2\n1,100,1\n", [2, 1]),
        ("step,entropy,response_length\n0,2,100\n1,1,50\n", [2, 1]),
    ],
)
def test_negative_and_summed_entropies(text, expected):
    assert trajectory(text).entropy.tolist() == expected


def test_a_summed_entropy_says_so_and_stays_whole_without_the_length():
    assert any("sum over each" in note for note in dataset("step,sum_entropy\n0,9\n1,8\n").notes)
    text = "step,objective/entropy,response_length\n0,200,100\n1,100,50\n"
    assert trajectory(text, exclude=("response_length",)).entropy.tolist() == [200, 100]


def test_clicks_stay_the_score_above_a_totals_row():
    rows = "".join(f"{step},{item},{int(item == 'a')}\n" for step in (1, 2) for item in "aabc")
    [run] = dataset(f"step,item,clicked\n{rows}Total,,4\n").runs
    assert run.run.trajectory.score.values.tolist() == [0.5, 0.5]
