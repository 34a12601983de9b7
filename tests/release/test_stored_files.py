"""What each release stored opens whole: format 1 is 38d2b47's, and format 2 is d287517's.

The fixtures hold synthetic data. Never write them again with a later release.
"""

import json
import shutil

import pytest
from support import FORMAT_2, RELEASED, entries_of, rezipped

import collapsescope
from collapsescope.app.read.source import Source
from collapsescope.app.store import bundles
from collapsescope.app.store.following import from_bundle
from collapsescope.app.store.verify import NOT_VOUCHED_FOR, reopen
from collapsescope.app.texts.embedder import Embedder

AGENT_AUDIT = FORMAT_2 / "agent_audit.zip"
BUNDLES = sorted({*RELEASED.glob("*.zip"), *FORMAT_2.glob("*.zip")} - {AGENT_AUDIT})
every_bundle = pytest.mark.parametrize(
    "bundle", BUNDLES, ids=lambda path: f"{path.parent.name}-{path.stem}"
)


def record(bundle, name):
    return json.loads(entries_of(bundle)[f"{name}.json"])


def inputs_of(bundle, write):
    entries = entries_of(bundle)
    files = record(bundle, "settings")["files"]
    return [write(entries[file["entry"]], file["name"]) for file in files]


@every_bundle
def test_a_bundle_verifies_by_its_digest_and_an_edited_one_does_not(cli, bundle, tmp_path):
    digest = record(bundle, "manifest")["digest"]
    status, out, _ = cli("verify", bundle, "--digest", digest)
    assert status == 0, out
    entries = entries_of(bundle)
    entries["results.json"] = entries["results.json"].replace(b'"window": ', b'"window": 1')
    assert cli("verify", rezipped(tmp_path / "edited.zip", entries), "--digest", digest)[0] == 1


@every_bundle
def test_a_bundle_opens_with_its_results_reports_settings_and_lock(bundle):
    document, entries = reopen(Source.from_path(bundle)), entries_of(bundle)
    opened, limits = document.bundle, record(bundle, "thresholds")
    assert (opened.html, opened.pdf) == (entries["report.html"], entries["report.pdf"])
    assert [(run.name, run.verdict) for run in opened.recorded.runs] == [
        (run["name"], run["verdict"]) for run in record(bundle, "results")["runs"]
    ]
    assert document.metadata.date == record(bundle, "settings")["particulars"]["date"]
    assert document.recipe.thresholds.epsilon == limits["epsilon"]
    assert (document.lock and document.lock.by) == (limits.get("lock") or {}).get("by")
    assert (document.metadata.unverified, opened.is_current) == ((), False)
    assert bool(opened.verification.today) != opened.verification.ok


@pytest.mark.parametrize("bundle", sorted(set(FORMAT_2.glob("*.zip"))), ids=lambda path: path.stem)
def test_format_2_needs_nobody_to_vouch_for_it(bundle):
    assert collapsescope.verify(bundle).differences == []


def test_texts_that_cannot_be_judged_again_need_someone_to_vouch():
    found = collapsescope.verify(RELEASED / "confidential.zip")
    assert found.differences == [NOT_VOUCHED_FOR]
    assert "gives no answer" in found.today[1]


@every_bundle
def test_any_bundle_hands_on_its_recorded_verdict_and_reference(bundle):
    since = from_bundle(Source.from_path(bundle), Embedder()).since
    assert since.digest == record(bundle, "manifest")["digest"]
    if collapsescope.verify(bundle) or bundle.stem == "confidential":
        recorded = record(bundle, "results")["runs"]
        assert [run.verdict for run in since.runs.values()] == [run["verdict"] for run in recorded]


def test_a_reference_that_cannot_be_measured_again_is_the_recorded_baselines_mean():
    bundle = RELEASED / "confidential.zip"
    [recorded] = record(bundle, "results")["runs"]
    first, last = recorded["thresholds"]["baseline"]
    baseline = [step["entropy"] for step in recorded["steps"] if first <= step["step"] <= last]
    [run] = from_bundle(Source.from_path(bundle), Embedder()).since.runs.values()
    assert run.level.entropy == pytest.approx(sum(baseline) / len(baseline))


def test_a_confidential_audit_of_format_1_can_be_followed_from_its_record(write):
    bundle = RELEASED / "confidential.zip"
    [file], [recorded] = inputs_of(RELEASED / "text.zip", write), record(bundle, "results")["runs"]
    since = collapsescope.audit(file, since=bundle, afresh="new states").since
    assert since["runs"][0]["verdict_before"] == recorded["verdict"]


@pytest.mark.parametrize("name", ["locked", "with_agent_runs", "confidential", "since"])
def test_an_older_bundle_is_written_again_as_one_of_today(name, tmp_path):
    document = reopen(Source.from_path(FORMAT_2 / f"{name}.zip"))
    with (tmp_path / "again.zip").open("wb") as file:
        bundles.write(document, file)
    again = reopen(Source.from_path(tmp_path / "again.zip"))
    assert (again.bundle.verification.differences, again.bundle.is_current) == ([], True)
    assert (again.lock, again.originals) == (document.lock, document.originals)
    assert not any(name.startswith("inputs/") for name in entries_of(tmp_path / "again.zip"))


@pytest.mark.parametrize("folder", [RELEASED, FORMAT_2], ids=lambda path: path.name)
def test_a_thresholds_file_opens_whole_with_its_lock(folder, audit, write, tmp_path):
    stored = json.loads((folder / "thresholds.json").read_bytes())
    [file], report = inputs_of(folder / "locked.zip", write), tmp_path / "report.html"
    [run] = audit(file, "--thresholds", folder / "thresholds.json", "--report", report)["runs"]
    for name in ("h_min", "d_max", "epsilon", "delta", "window", "rule"):
        assert run["thresholds"][name] == stored[name]
    assert run["thresholds"]["baseline"] == [0, 3]
    html = report.read_text(encoding="utf-8")
    assert ("Locked by Risk team: agreed" in html, "DRAFT" in html) == (True, False)


def test_a_locked_policy_still_holds(audit, write, home):
    shutil.copy(FORMAT_2 / "policy.json", home)
    [file] = inputs_of(FORMAT_2 / "under_policy.zip", write)
    assert audit(file)["policy"] == record(FORMAT_2 / "under_policy.zip", "results")["policy"]


def as_listed(now, then):
    """Without the fields that the JSON has gained."""
    if isinstance(then, dict):
        return {name: as_listed(now[name], then[name]) for name in then}
    if isinstance(then, list):
        return [as_listed(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_a_register_opens_with_its_audits_decisions_and_reports(cli, home, tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1798848000")
    shutil.copytree(FORMAT_2 / "register", home, dirs_exist_ok=True)
    listed = json.loads((FORMAT_2 / "register.json").read_bytes())
    assert as_listed(json.loads(cli("systems", "--json")[1]), listed) == listed
    [system], report = listed["systems"], tmp_path / "report.html"
    for saved in (*system["agent_audits"], *system["audits"]):
        words = "systems", system["name"], "--audit", saved["digest"], "--report", report
        assert cli(*words)[0] == 0
        assert saved["digest"][:16] in report.read_text(encoding="utf-8")
    for told in (saved["headline"], "Retrain first", "Too narrow", "the same verdict"):
        assert told in report.read_text(encoding="utf-8")
