"""Synthetic JSON logs."""

import json

import pytest
from reader_tools import series

from collapsescope.app.errors import InputError
from collapsescope.app.read import limits
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.read.tables import text as text_stream

FALL = {1: 4, 2: 3, 3: 2, 4: 1}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_an_evaluation_row_holds_the_held_out_score():
    text = lines(
        {"split": split, "step": step, "entropy": entropy, "reward": reward}
        for step, value in FALL.items()
        for split, entropy, reward in (("train", value, 1), ("val", 9, 7))
    )
    [run] = read([Source("a", text.encode())]).runs
    assert series(text) == FALL
    assert (set(run.run.trajectory.score.values), set(run.run.held_out.values)) == ({1}, {7})
    assert set(series(text, where=(("split", "val"),)).values()) == {9}


@pytest.mark.parametrize(("name", "groups"), [("type", ("ppo", "grpo")), ("agent", (0, 1))])
def test_groups_are_not_averaged(name, groups):
    text = lines(
        {name: group, "step": step, "entropy": value + at}
        for step, value in FALL.items()
        for at, group in enumerate(groups)
    )
    with pytest.raises(InputError, match=f'--run "{name}"'):
        series(text)


def test_the_parts_of_a_step_are_averaged_but_not_with_those_before_a_restart():
    logged = [(1, 4), (2, 3), (3, 9), (4, 9), (3, 2), (4, 1)]
    text = lines(
        {"step": step, "minibatch": part, "entropy": value + part - 0.5}
        for step, value in logged
        for part in (0, 1)
    )
    assert series(text) == FALL


def test_a_row_of_settings_is_neither_clock_nor_run():
    rows = [{"rl_step": step, "entropy": value} for step, value in FALL.items()]
    assert series(lines([{"steps": 500, "seed": 1, "lr": 0.1}, *rows])) == FALL


def test_steps_out_of_a_total():
    rows = [
        {"entropy": h, "epoch": 0.0, "global_step/max_steps": f"{s}/4"} for s, h in FALL.items()
    ]
    assert series(lines([*rows, {"global_step": 4, "log_history": rows}])) == FALL
    assert series("step,entropy\n9/250,2\n12/250,1\n") == {9: 2, 12: 1}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        {"name": "a", "step": [1, 2, 3, 4], "entropy": [4, 3, 2, 1], "eval": [1, 2]},
        {"steps": 4, "entropy": [4, 3, 2, 1]},
        {"config": {}, "history": [{"step": s, "entropy": h} for s, h in FALL.items()]},
        [[1.7e9, step, value] for step, value in FALL.items()],
    ],
)
def test_whole_documents(document, indent):
    assert series(json.dumps(document, indent=indent)) == FALL


def test_minified_json_may_be_longer_than_a_line(monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 400)
    monkeypatch.setattr(text_stream, "HEAD_BYTES", 64)
    monkeypatch.setattr(text_stream, "BLOCK_CHARACTERS", 64)
    rows = [{"step": step, "entropy": value, "pad": "é" * 300} for step, value in FALL.items()]
    for document in (rows, {"log_history": rows}):
        assert series(json.dumps(document, ensure_ascii=False)) == FALL


def test_an_evaluation_row_is_held_out_in_a_log_with_no_entropy_too():
    text = lines(
        {"type": kind, "step": step, "reward": reward}
        for step in FALL
        for kind, reward in (("train", step), ("eval", 7))
    )
    [run] = read([Source("a", text.encode())]).runs
    assert run.run.trajectory.score.values.tolist() == [1, 2, 3, 4]
    assert set(run.run.held_out.values) == {7}
