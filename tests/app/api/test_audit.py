import json
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import DEMOS, NO_MODELS, PAPER, RELEASED, ROOT

import collapsescope
from collapsescope.app.wording.spelling import in_python, on_page

WIDE = {"a": [25, 25, 70, 97], "b": [25, 25, 10, 1], "c": [25, 25, 10, 1], "d": [25, 25, 10, 1]}


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, pl.scan_csv])
def test_a_real_log_gives_the_same_audit_from_a_dataframe_as_from_the_command(shared, audit, read):
    file = shared / "trajectories/grpo_7_4_plus_clip_ratio_metrics.csv"
    assert collapsescope.audit(read(file)).to_dict() == audit(file)


def test_trials_and_options_come_as_keywords(audit):
    frame = pd.read_csv(PAPER)
    main, trials = frame[frame.trial.isna()], frame[frame.trial.notna()]
    found = collapsescope.audit(
        main, trials=trials, h_min=2, d_max=0.5, window=np.int64(10), intervention="fresh prompts"
    )
    expected = audit(PAPER, "--h-min", 2, "--d-max", 0.5, "--intervention", "fresh prompts")
    assert found.to_dict()["runs"] == expected["runs"]
    assert (found.verdict, found.runs[0].declared_at, found.runs[0].firm) == (
        "collapsed",
        25,
        False,
    )


@pytest.mark.parametrize(
    ("index", "label"),
    [
        (None, 3),
        (pd.Index([100, 200, 300, 400]), 400),
        (pd.Index([f"gen_{at}" for at in range(4)], name="generation"), "gen_3"),
        (pd.date_range("2024-03-01", periods=4), "2024-03-04"),
        (pd.period_range("2024-01", periods=4, freq="M"), "2024-04"),
    ],
)
def test_results_carry_the_users_own_step_labels(index, label):
    frame = pd.DataFrame(WIDE, index=index)
    before = frame.copy()
    found = collapsescope.audit(frame)
    assert (found.verdict, found.runs[0].contracted_at) == ("untested", label)
    assert found.to_frame().step.iloc[-1] == label
    assert frame.equals(before)


def test_a_column_may_mix_numbers_and_names():
    frame = pd.DataFrame({"step": [0] * 4 + [1] * 4, "state": [1, "a", 1, "a", 1, 1, 1, None]})
    assert collapsescope.audit(frame).to_frame().entropy.tolist() == pytest.approx([np.log(2), 0])


def test_several_tables_are_several_runs(write):
    steady = pd.DataFrame({"step": range(4), **dict.fromkeys("abcd", 25)})
    found = collapsescope.audit({"v1.5": steady, "narrow": pd.DataFrame(WIDE)})
    assert [(run.name, run.verdict) for run in found.runs] == [
        ("v1.5", "healthy"),
        ("narrow", "untested"),
    ]
    assert (found.worst.name, len(found.to_frame())) == ("narrow", 8)


def test_it_prints_in_a_few_lines_and_shows_the_panels_with_names_as_text():
    found = collapsescope.audit(pd.DataFrame(WIDE).rename(columns={"a": "<img src=x>"}))
    assert repr(found).startswith("Contracted since step 3")
    assert len(repr(found).splitlines()) <= 6
    shown = found._repr_html_()
    assert ("<svg" in shown, "&lt;img src=x&gt;" in shown, "<img" in shown) == (True, True, False)
    entropy = next(trace for trace in found.figure().data if trace.name == "H")
    assert entropy.y[0] == pytest.approx(np.log(4), abs=1e-4)


def test_a_dataframes_bundle_verifies(tmp_path):
    found = collapsescope.audit(pl.DataFrame({"step": range(4), **WIDE}), system="Ranker")
    found.save_bundle(tmp_path / "a.zip")
    found.save_report(str(tmp_path / "a.pdf"))
    checked = collapsescope.verify(tmp_path / "a.zip")
    assert (bool(checked), checked.differences, checked.today) == (True, [], [])
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_where_todays_method_differs_verify_gives_both():
    checked = collapsescope.verify(RELEASED / "run_named_sum.zip")
    assert not checked.ok
    assert collapsescope.verify(RELEASED / "run_named_sum.zip", digest=checked.digest).ok
    assert "2 runs: 2 healthy" in checked.today[0]
    assert "3 runs: 1 contracted" in checked.today[1]
    assert collapsescope.verify(RELEASED / "counts_with_trials.zip").today == []


@pytest.mark.parametrize(
    ("data", "options", "said"),
    [
        (PAPER, {"epsilon": 20}, "epsilon= must be between 0 and 1"),
        (PAPER, {"window": 2.5}, "window= must be a valid integer"),
        (PAPER, {"h_min": True}, "h_min= cannot be True"),
        (PAPER, {"time": "--day"}, 'time= names the column "--day"'),
        (PAPER, {"hmin": 1}, "Did you mean h_min?"),
        (PAPER, {"where": "step"}, "where= takes COLUMN=VALUE"),
        (pd.DataFrame({"step": [1, 2], "state": list("ab")}), {}, "(time=, run=)"),
        (np.eye(3), {}, "A ndarray cannot be audited"),
        ([], {}, "There is no data"),
    ],
)
def test_errors_name_arguments(data, options, said):
    with pytest.raises(collapsescope.InputError) as caught:
        collapsescope.audit(data, **options)
    assert said in str(caught.value)


def test_the_shell_names_a_flag_and_the_page_a_control(refused):
    message = refused(PAPER, "--epsilon", 20)
    assert "--epsilon must be between 0 and 1" in message
    assert "“Recovery rate that is failure (ε)” must be" in on_page(message)
    assert in_python('Use --run "a --time b". See --help.') == 'Use run="a --time b". See --help.'


@pytest.mark.parametrize("text", ["run --seed 3", 'a" --time b', '5" --seed 3', "“a” --time b"])
def test_a_users_text_is_not_taken_for_a_flag(write, text):
    title = text.replace('"', '""')
    with pytest.raises(collapsescope.InputError) as caught:
        collapsescope.audit(write(f'step,"{title}"\n1,2\n2,2\n', f"{text}.csv"), entropy="absent")
    for said in (str(caught.value), on_page(caught.value.message)):
        assert (said.count(text), "--entropy" in said) == (2, False)


def test_an_input_is_never_overwritten(write):
    file = write(PAPER.read_bytes(), "run.html")
    with pytest.raises(collapsescope.InputError, match="is an input"):
        collapsescope.audit(file).save_report(file)
    assert file.read_bytes() == PAPER.read_bytes()


def test_check_agent_takes_a_path_or_messages(write):
    file, policy = DEMOS / "synthetic_agent_loop.json", write(NO_MODELS, "COLLAPSE.md")
    messages = json.loads(file.read_bytes())["messages"]
    from_file, from_list = (
        collapsescope.check_agent(each, policy=policy) for each in (file, messages)
    )
    assert (from_file.triggered, from_list.triggered) == (True, True)
    first, second = (each.to_dict()["transcripts"][0] for each in (from_file, from_list))
    assert first["checks"]["repetition"] == second["checks"]["repetition"]


def test_importing_the_package_loads_nothing_heavy():
    program = "import collapsescope, sys; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_every_folder_is_packaged():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    folders = {
        ".".join(["collapsescope", *path.parent.relative_to(ROOT).parts])
        for top in ("app", "core")
        for path in (ROOT / top).rglob("*.py")
    }
    assert folders - set(listed["packages"]) == {"collapsescope.app.api.root"}
