"""The names that d287517's manual shows. A program that uses them keeps working."""

import importlib
import inspect
import json
import re

import pytest
from support import DEMOS, FORMAT_2, entries_of

import collapsescope
from collapsescope.app.cli import main

MODULES = {
    "collapsescope": "AgentChecks AuditResult ComparisonResult InputError Monitor RunResult "
    "StepDecision TrialsResult Verification audit check_agent compare run_trials verify",
    "collapsescope.core.collapse": "Judgement Measurement Outcome Run Score Thresholds Trajectory "
    "Trial TrialPlan Verdict displacement distance_from dominance effective_states entropy judge "
    "measure shares_with simulate stress",
    "collapsescope.app.watch": "Decision Guard paused",
}
FLAGS = {
    "serve": "port host",
    "audit": "json fail-on report bundle system owner save since afresh departure thresholds "
    "recipe date confidential event trials run where baseline states seed",
    "compare": "group json report",
    "trials": "command intervention out from jobs max-trials since afresh departure",
    "verify": "signed-by",
    "agent": "policy context-window json fail-on-trigger report system save",
    "watch": "once json",
    "approve": "by list",
    "policy": "warn-loss max-loss epsilon delta window rule thresholds lock by reason json",
    "systems": "audit bundle json report",
    "decide": "decision by reason review-by audit",
}
ARGUMENTS = {
    "audit": "data trials thresholds recipe since afresh departure system owner rationale date "
    "examples confidential save no_cache progress",
    "check_agent": "transcripts policy context_window coherence system save",
    "compare": "data group",
    "run_trials": "data trial interventions out",
    "verify": "bundle signed_by",
}


@pytest.mark.parametrize("module", MODULES)
def test_public_names_stay(module):
    assert set(MODULES[module].split()) <= set(importlib.import_module(module).__all__)


@pytest.mark.parametrize("command", FLAGS)
def test_flags_stay(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(FLAGS[command].split()) <= set(re.findall(r"--([a-z-]+)", capsys.readouterr().out))


@pytest.mark.parametrize("name", ARGUMENTS)
def test_arguments_stay(name):
    parameters = inspect.signature(getattr(collapsescope, name)).parameters
    assert set(ARGUMENTS[name].split()) <= set(parameters)


def test_results_keep_their_attributes():
    audit = collapsescope.audit(DEMOS / "templates/counts.csv")
    shown = [
        (
            audit,
            "verdict course action runs worst notes segments since policy saved_as to_dict to_json "
            "to_text to_frame figure save_report save_bundle",
        ),
        (
            audit.worst,
            "name verdict course action headline broke_at best_step firm warned_at contracted_at "
            "declared_at findings forecast changes cycles events fixes best_fix untested_fixes "
            "to_frame figure",
        ),
        (
            collapsescope.verify(FORMAT_2 / "agent_audit.zip"),
            "ok digest signer differences notes today recomputed",
        ),
    ]
    for result, names in shown:
        assert [name for name in names.split() if not hasattr(result, name)] == []


def keys(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys(inner, f"{path}[]")


@pytest.mark.parametrize("name", ["counts_with_trials", "training", "text"])
def test_the_json_keeps_each_field_that_the_release_wrote(name, audit, write):
    entries = entries_of(FORMAT_2 / f"{name}.zip")
    settings, recorded = (json.loads(entries[f"{part}.json"]) for part in ("settings", "results"))
    words = [write(entries[file["entry"]], file["name"]) for file in settings["files"]]
    for batch in settings["trials"]:
        words += ["--trials", write(entries[batch["entry"]], batch["name"])]
    printed = audit(*words, *(["--event", "30=new data"] if name == "training" else []))
    assert printed["format"] == 1
    # The changelog has the upgrade step for this one.
    assert set(keys(recorded)) - set(keys(printed)) <= {".runs[].forecast.score_ceiling"}


def test_the_agents_json_keeps_each_field_that_the_release_wrote(cli, write):
    entries = entries_of(FORMAT_2 / "agent_audit.zip")
    policy = write(entries["COLLAPSE.md"], "COLLAPSE.md")
    _, out, _ = cli("agent", DEMOS / "synthetic_agent_loop.json", "--policy", policy, "--json")
    assert set(keys(json.loads(entries["results.json"]))) - set(keys(json.loads(out))) == set()
