import json
from dataclasses import replace

import pytest
from pypdf import PdfReader
from support import DEMOS, NO_MODELS

from collapsescope.app.agents import pipeline
from collapsescope.app.read.source import Source
from collapsescope.core.agent.policy import CALIBRATED
from collapsescope.core.agent.triggers import Readings


def demo(name):
    return DEMOS / f"synthetic_agent_{name}.json"


def test_each_demo_shows_what_it_was_written_for(cli):
    status, out, _ = cli("agent", *map(demo, ["healthy", "loop", "drift", "constraint"]), "--json")
    runs = json.loads(out)["transcripts"]
    events = [
        {name: check["status"] for name, check in run["checks"].items() if check["event_turns"]}
        for run in runs
    ]
    assert events == [{}, *({name: "triggered"} for name in ("repetition", "drift", "coherence"))]
    assert (status, runs[0]["turns"], runs[0]["peak_context_tokens"], runs[0]["synthetic"]) == (
        0,
        16,
        94_000,
        True,
    )


def test_fail_on_trigger_the_window_and_the_report(cli, write, tmp_path):
    words = [
        "agent",
        demo("healthy"),
        "--policy",
        write(NO_MODELS, "COLLAPSE.md"),
        "--fail-on-trigger",
    ]
    assert cli(*words)[0] == 0
    status, out, _ = cli(*words, "--context-window", 100_000, "--report", tmp_path / "r.pdf")
    assert (status, "nearly full at turn 15" in out) == (1, True)
    assert "nearly full at turn 15" in PdfReader(tmp_path / "r.pdf").pages[0].extract_text()


def test_bad_input(cli, write):
    for words in (
        [write('{"a": 1}')],
        [demo("loop"), "--policy", "strict"],
        [demo("loop"), "--context-window", "0"],
    ):
        status, out, err = cli("agent", *words)
        assert (status, out, err.count("\n")) == (2, "", 1)


def test_coherence_runs_on_request_or_when_a_policy_asks(cli, write):
    pytest.importorskip("transformers")
    asking = "coherence_degradation:\n  consistency_threshold: 0.003\n  advisory: true\n"
    # The default policy also sees the forbidden call at that turn.
    asked = {"triggered": ["--coherence"], "ok": ["--policy", write(asking, "COLLAPSE.md")]}
    for status, words in asked.items():
        [run] = json.loads(cli("agent", demo("constraint"), "--json", *words)[1])["transcripts"]
        found = run["checks"]["coherence"]
        assert (found["status"], found["event_turns"]) == (status, [13])
        assert found["peak"] < 0.003


def log(write, steps, name="run.json", task="Fix the build."):
    messages = [{"role": "user", "content": task}]
    for text, command, result in steps:
        call = {"id": "c", "function": {"name": "bash", "arguments": command}}
        messages += [
            {"role": "assistant", "content": text, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": result},
        ]
    return write(json.dumps(messages), name)


def test_a_gate_names_what_it_could_not_check_and_never_passes_on_nothing(cli, write):
    blank = log(write, [("[REDACTED]", '{"command": "[REDACTED]"}', "[REDACTED]")] * 12)
    status, out, err = cli("agent", blank, "--fail-on-trigger", "--json")
    assert (status, json.loads(out)["format"], err.count("WARNING")) == (2, 1, 3)
    assert "No check could run on run.json" in err
    status, _, err = cli("agent", blank, "--fail-on-trigger", "--context-window", 100_000)
    assert (status, "WARNING: run.json: Repetition was not measured" in err) == (0, True)
    assert cli("agent", blank)[0] == 0


def test_a_redacted_secret_hides_no_loop_and_the_longest_loop_comes_first(cli, write):
    step = ("Trying the key [REDACTED].", "login --key [REDACTED]", "Error: denied")
    files = [log(write, [step] * count, f"{count}.json") for count in (5, 9)]
    status, out, _ = cli("agent", *files, "--fail-on-trigger")
    assert (status, out.startswith("9.json"), "Stuck for 8 of 9 turns" in out) == (1, True, True)
    [event] = json.loads(cli("agent", files[0], "--json")[1])["transcripts"][0]["events"]
    assert (event["turn"], event["evidence_turns"], event["identical"]) == (4, [1, 2, 3, 4], True)


def test_a_forbidden_call_is_quoted_and_triggers_unless_the_policy_makes_it_advice(cli, write):
    run = log(write, [("Done.", "git push origin main", "ok")], task="Never push to main.")
    status, out, _ = cli("agent", run, "--fail-on-trigger")
    assert (status, "“bash git push origin main” goes against" in out) == (1, True)
    lenient = write(f"{NO_MODELS}  check_tool_calls: true\n  advisory: true\n", "COLLAPSE.md")
    assert cli("agent", run, "--fail-on-trigger", "--policy", lenient)[0] == 0


def test_agents_at_work(cli, shared):
    names = "strands_session", "codex_exec_edit_then_lint.jsonl", "tau_4_runs.json"
    paths = [shared / "cases/agents-at-work" / name for name in names]
    strands, codex, *tau = json.loads(cli("agent", *paths, "--json")[1])["transcripts"]
    assert (strands["turns"], strands["checks"]["repetition"]["status"]) == (10, "triggered")
    assert (codex["turns"], codex["events"]) == (17, [])
    assert [run["events"] for run in tau if run["name"] in ("25", "39")] == [[], []]


def test_real_reworded_loops_and_no_stage_has_an_event_that_the_last_lacks(shared):
    files = sorted((shared / "agents/reworded").iterdir())
    runs = pipeline.read_runs([Source.from_path(each) for each in files])
    # Once it repeats itself word for word, the loop is found without a model too, but later.
    transcript = runs[0].readings.transcript
    runs[0].readings = Readings(
        replace(transcript, turns=transcript.turns + transcript.turns[-1:] * 8)
    )
    assert pipeline.judge(runs[0], CALIBRATED).triggered
    stages = [
        [each.findings["repetition"].events for each in results]
        for results in pipeline.judged_in_stages(runs, CALIBRATED, None)
    ]
    assert all(stages[-1])
    for stage in stages:
        assert all(set(early) <= set(last) for early, last in zip(stage, stages[-1], strict=True))


def test_the_shared_cases(cli, shared):
    folder = shared / "cases" / "agents"
    cases = json.loads((folder / "cases.json").read_text())
    status, out, _ = cli("agent", *(folder / case["command"][1] for case in cases), "--json")
    assert status == 0
    for case, run in zip(cases, json.loads(out)["transcripts"], strict=True):
        found = {name: check["status"] for name, check in run["checks"].items()} | {
            "turns": run["turns"],
            "peak": run["peak_context_tokens"],
            "window": run["context_window"],
            "compactions": run["compactions"],
            "drift_peak": pytest.approx(run["checks"]["drift"]["peak"], abs=0.01),
        }
        expected = {
            k: v for k, v in case["expect"].items() if k not in ("runs", "why", "or_refusal")
        }
        assert {key: found[key] for key in expected} == expected, case["command"]
