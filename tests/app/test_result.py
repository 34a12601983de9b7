import json

import pytest
from support import DEMOS, FORMAT_2, PAPER, RELEASED, audit_of, entries_of, trainer_log

from collapsescope.app import findings
from collapsescope.app.findings.finding import Advice, Check, Finding
from collapsescope.app.result import Audit, outcome_of
from collapsescope.app.store.migrations.results import upgraded
from collapsescope.app.wording.advice import checkpoint
from collapsescope.core.collapse import Verdict

STORED = [
    path
    for folder in (RELEASED, FORMAT_2)
    for path in sorted(folder.glob("*.zip"))
    if "settings.json" in entries_of(path)
]


@pytest.mark.parametrize("path", [PAPER, DEMOS / "ppo_cartpole.csv"])
def test_an_audit_comes_back_whole_from_its_json(path):
    audit = Audit.of(audit_of(path))
    assert Audit.from_dict(json.loads(audit.to_json())) == audit


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_result_opens_with_every_field_that_it_had(path):
    recorded = json.loads(entries_of(path)["results.json"])
    opened = json.loads(Audit.from_dict(upgraded(recorded)).to_json())
    for before, after in zip(recorded["runs"], opened["runs"], strict=True):
        (before.get("forecast") or {}).pop("score_ceiling", None)
        assert {name: after[name] for name in before} == before
        assert after["headline"]
        assert "None" not in after["headline"]


@pytest.fixture
def plugged_in(monkeypatch):
    """A check that always calls for a test, and quotes an output."""
    advice = Advice("test", "Its headline", "Its next step.")
    found = Finding("odd", "high", "Odd", "Odd.", advice=advice, examples=('"a secret"',))
    checks = findings.checks() | {"odd": Check(kind="odd", find=lambda run: [found], advises=True)}
    monkeypatch.setattr(findings, "checks", lambda: checks)


@pytest.mark.parametrize(
    ("course", "action", "tone", "gives_headline", "gives_next_step"),
    [
        ("steady", "test", Verdict.UNTESTED, True, True),
        ("spent", "test", Verdict.UNTESTED, True, True),
        ("broken", "roll_back", Verdict.COLLAPSED, False, False),
    ],
)
def test_the_graver_of_a_finding_and_the_judgement_speaks_for_the_run(
    plugged_in, write, course, action, tone, gives_headline, gives_next_step
):
    run = outcome_of(audit_of(write(trainer_log(course))).results[0])
    assert (run.course, run.action, run.tone) == (course, action, tone)
    assert (run.headline == "Its headline") == gives_headline
    assert (run.decided_by == "odd") == (course == "steady")
    assert (run.next_step == "Its next step.") == gives_next_step


def test_what_a_finding_quotes_stays_out_of_the_json_and_the_report(
    plugged_in, cli, write, tmp_path
):
    path, report = write(trainer_log("steady")), tmp_path / "report.html"
    assert "a secret" in cli("audit", path, "--report", report)[1]
    assert "Its headline" in report.read_text(encoding="utf-8")
    assert "a secret" not in report.read_text(encoding="utf-8") + cli("audit", path, "--json")[1]


@pytest.mark.parametrize(
    ("header", "kind", "saved"),
    [("step", "training", "checkpoint"), ("day", "catalogue", "policy")],
)
def test_a_system_is_spoken_of_in_its_own_terms(write, header, kind, saved):
    rows = "".join(f"{step},{3 if step < 20 else 0.5}\n" for step in range(40))
    [run] = audit_of(write(f"{header},entropy\n{rows}")).results
    assert (run.kind, saved in checkpoint(run)) == (kind, True)
