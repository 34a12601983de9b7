"""`audit --save`, `agent --save`, `systems` and `decide`."""

import io
import json
import shutil
from dataclasses import replace

import pytest
from pypdf import PdfReader
from register_tools import latest_bundle, put
from support import FORMAT_2, NO_MODELS, RELEASED, entries_of, rezipped

import collapsescope
from collapsescope.app.store import bundles, register
from collapsescope.app.store.saving import save_audit
from collapsescope.demo_data import agents

FALL = "step,a,b,c\n" + "".join(
    f"{step},{top},{(100 - top) // 2},{(100 - top) // 2}\n"
    for step, top in enumerate([34, 34, 34, 34, 60, 90, 98, 98])
)
STEADY = "step,a,b,c\n" + "".join(f"{step},34,33,33\n" for step in range(8))
APPROVAL = "--decision", "approve", "--by", "Risk board", "--reason", "Agreed"


@pytest.fixture(autouse=True)
def midsummer(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1782864000")  # 2026-07-01


@pytest.fixture
def listed(cli):
    def run():
        status, out, err = cli("systems", "--json")
        assert status == 0, err
        return json.loads(out)

    return run


def test_audits_are_saved_decided_on_and_reported_with_their_decisions(
    cli, write, listed, home, tmp_path
):
    steady = write(STEADY, "q1.csv")
    first = collapsescope.audit(steady, system="Router", owner="Care", date="2026-03-31", save=True)
    copy = tmp_path / "copy.zip"
    _, _, err = cli("audit", write(FALL), "--system", " router", "--save", "--bundle", copy)
    assert 'audit 2 of "Router"' in err
    saved = latest_bundle("Router")
    assert saved.read_bytes() == copy.read_bytes()

    cli("decide", "Router", *APPROVAL)
    terms = "--decision", "conditions", "--by", "<b>Audit</b>", "--reason", "Retrain first"
    status, _, err = cli("decide", "Router", *terms, "--review-by", "2026-09-30")
    assert (status, "supersedes" in err) == (0, True)
    [system] = listed()["systems"]
    old, new = system["audits"]
    assert (system["name"], system["owner"], system["trend"]) == ("Router", "Care", "worse")
    assert (old["date"], old["verdict"], old["action"]) == ("2026-03-31", "healthy", "continue")
    assert (old["digest"], old["decision"]) == (first.saved_as, None)
    assert old["level"] == pytest.approx(3, abs=0.05)
    assert (new["verdict"], new["action"]) == ("untested", "test")
    assert [each["decision"] for each in new["decisions"]] == ["approve", "conditions"]
    assert new["decision"] == {
        "digest": collapsescope.verify(saved).digest,
        "decision": "conditions",
        "by": "<b>Audit</b>",
        "reason": "Retrain first",
        "date": "2026-07-01",
        "review_by": "2026-09-30",
        "self_declared": True,
        "conditions": [],
    }

    report, out = tmp_path / "r.html", tmp_path / "out.zip"
    assert cli("systems", "Router", "--report", report, "--bundle", out)[0] == 0
    for told in (new["digest"], "&lt;b&gt;Audit", "self-declared", "Retrain first", "2026-09-30"):
        assert told in report.read_text()
    assert out.read_bytes() == saved.read_bytes() == copy.read_bytes()
    cli("systems", "Router", "--audit", old["digest"][:8], "--report", report)
    assert "SUPERSEDED" in report.read_text()
    assert "Retrain first" not in report.read_text()


def test_a_confidential_audit_is_saved_without_its_texts(cli, write, home):
    rows = [f"{n // 6},zebrafish answer number {n % 6} of this batch" for n in range(24)]
    texts = write("\n".join(["step,text", *rows]))
    assert cli("audit", texts, "--system", "Chat", "--save", "--confidential")[0] == 0
    kept = [
        *entries_of(latest_bundle("Chat")).values(),
        (home / "register.sqlite").read_bytes(),
    ]
    assert not any(b"zebrafish" in each for each in kept)


def test_an_agent_audit_joins_its_system_and_can_be_decided_on(cli, write, listed, home, tmp_path):
    put("Helpdesk")
    log = write(json.dumps(agents.as_log(agents.DEMOS["loop"])), "run.json")
    policy = write(NO_MODELS, "COLLAPSE.md")
    assert cli("agent", log, "--policy", policy, "--system", "Helpdesk", "--save")[0] == 0
    [system] = listed()["systems"]
    [found] = system["agent_audits"]
    assert (len(system["audits"]), found["triggered"], system["needs"]) == (1, True, ["agents"])
    cli("decide", "Helpdesk", *APPROVAL, "--audit", found["digest"])
    assert listed()["systems"][0]["needs"] == []
    cli("systems", "Helpdesk", "--audit", found["digest"], "--report", tmp_path / "r.html")
    assert "Approved by Risk board (self-declared)" in (tmp_path / "r.html").read_text()

    # With no database, the bundle alone brings the audit back, unless it has been changed.
    (home / "register.sqlite").unlink()
    assert listed()["systems"][0]["agent_audits"] == [found]
    entries = entries_of(home / found["bundle"])
    entries["summary.json"] = entries["summary.json"].replace(b"true", b"false")
    rezipped(home / "bundles/calm.zip", entries)
    assert "bundles/calm.zip" in [each["file"] for each in listed()["refused"]]


def test_released_bundles_join_when_dropped_in(cli, listed, home, tmp_path):
    (home / "bundles/Old ranker").mkdir(parents=True)
    shutil.copy(RELEASED / "locked.zip", home / "bundles/Old ranker")
    shutil.copy(RELEASED / "locked.zip", home / "bundles/the same again.zip")
    shutil.copy(FORMAT_2 / "confidential.zip", home)
    found = listed()
    assert found["refused"] == []
    digests = {each["name"]: [a["digest"] for a in each["audits"]] for each in found["systems"]}
    assert digests == {
        name: [json.loads(entries_of(file)["manifest.json"])["digest"]]
        for name, file in (
            ("Old ranker", RELEASED / "locked.zip"),
            ("confidential", FORMAT_2 / "confidential.zip"),
        )
    }
    assert "dropped in, not signed" in cli("systems", "old ranker")[1]
    cli("decide", "old ranker", *APPROVAL)
    cli("systems", "old ranker", "--report", tmp_path / "r.html")
    assert digests["Old ranker"][0] in (tmp_path / "r.html").read_text()
    assert "Risk board" in (tmp_path / "r.html").read_text()


def test_a_tampered_bundle_is_left_out_and_a_half_copied_one_waits(cli, listed, home):
    entries = entries_of(RELEASED / "locked.zip")
    entries["results.json"] = entries["results.json"].replace(b"untested", b"healthy")
    rezipped(home / "tampered.zip", entries)
    whole = (RELEASED / "metrics.zip").read_bytes()
    (home / "half.zip").write_bytes(whole[:5000])
    found = listed()
    assert found["systems"] == []
    assert [each["file"] for each in found["refused"]] == ["half.zip", "tampered.zip"]
    assert "does not verify" in cli("systems")[2]
    (home / "half.zip").write_bytes(whole)
    assert [each["name"] for each in listed()["systems"]] == ["half"]


def test_a_bundle_made_from_one_that_failed_stays_out(write, listed, home):
    case = collapsescope.audit(write(STEADY), system="Washed")._document
    case = replace(case, metadata=replace(case.metadata, unverified=("It was changed.",)))
    with pytest.raises(collapsescope.InputError, match="does not verify"):
        save_audit(case)
    with (home / "washed.zip").open("wb") as file:
        bundles.write(case, file)
    assert (listed()["systems"], len(listed()["refused"])) == ([], 1)


def test_the_portfolio_puts_what_needs_attention_first(cli, listed, tmp_path):
    put("Fine", owner="Search")
    put("Late")
    put("Settled", verdict="collapsed")
    put("Slipping", level=40.0)
    put("Slipping", "2026-04-01", "warning", 18.0)
    put("Stuck", verdict="untested", level=5.4)
    put("Stuck", "2026-04-01", "healthy", 5.4)
    put("Worst", verdict="collapsed", firm=False)
    cli("decide", "Late", *APPROVAL, "--review-by", "2026-06-30")
    put("Late", "2026-04-01")
    cli("decide", "Settled", *APPROVAL, "--review-by", "2026-07-01")
    assert [(each["name"], each["needs"], each["trend"]) for each in listed()["systems"]] == [
        ("Worst", ["undecided"], None),
        ("Slipping", ["undecided"], "worse"),
        ("Late", ["overdue"], "same"),
        ("Stuck", ["undecided"], "no recovery"),
        ("Settled", [], None),
        ("Fine", [], None),
    ]
    _, out, _ = cli("systems", "--report", tmp_path / "p.pdf")
    pages = PdfReader(io.BytesIO((tmp_path / "p.pdf").read_bytes())).pages
    pdf = " ".join(" ".join(page.extract_text() for page in pages).split())
    for told in ("4 of 6 systems need attention", "fell from 40 to 18", "Search", "(provisional)"):
        assert told in pdf
        assert told in out


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["audit", "absent.csv", "--save"], "Give one with --system"),
        (["audit", "absent.csv", "--save", "--system", "a", "--date", "2062-01-01"], "--date"),
        (["decide", "Ruoter", *APPROVAL], 'It has "Router"'),
        (["decide", "Router", *APPROVAL, "--review-by", "soon"], "2024-03-31"),
        (["decide", "Router", *APPROVAL, "--reason", " "], "--reason"),
        (["decide", "Router", *APPROVAL, "--audit", "xyz"], "no audit whose digest"),
        (["systems", "--bundle", "b.zip"], "one system"),
    ],
)
def test_mistakes_are_named_and_change_nothing(cli, words, told):
    put("Router")
    before = register.read()
    status, out, err = cli(*words)
    assert (status, out, told in err) == (2, "", True), err
    assert register.read() == before


def test_looking_at_an_empty_register_writes_nothing(listed, home):
    assert listed() == {"format": 1, "systems": [], "refused": []}
    assert list(home.iterdir()) == []


def test_a_report_on_several_files_is_titled_after_the_run_that_it_follows(cli, write, tmp_path):
    cli(
        "audit", write(STEADY, "fine.csv"), write(FALL, "sick.csv"), "--report", tmp_path / "r.html"
    )
    title = (tmp_path / "r.html").read_text().split("<title>")[1].split("</title>")[0]
    assert ("sick" in title, "fine" in title) == (True, False)


def test_verify_checks_a_saved_agent_audit_by_its_signature(cli, refused, write, home, tmp_path):
    log = write(json.dumps(agents.as_log(agents.DEMOS["loop"])), "run.json")
    cli("agent", log, "--policy", write(NO_MODELS, "COLLAPSE.md"), "--system", "Desk", "--save")
    [path] = (home / "bundles").iterdir()
    status, out, _ = cli("verify", path)
    assert (status, "were not recomputed" in out, "results follow" in out) == (0, True, False)
    assert register.system("Desk").current.digest in out
    assert cli("verify", path, "--signed-by", "0" * 32)[0] == 1
    entries, other = entries_of(path), tmp_path / "other.zip"
    assert collapsescope.verify(rezipped(other, {f"a/{n}": e for n, e in entries.items()}))
    swapped = collapsescope.verify(rezipped(other, entries | {"report.pdf": b"%PDF"}))
    assert swapped.differences == ['"report.pdf" has been changed.']
    del entries["signature.json"]
    assert not collapsescope.verify(rezipped(other, entries))
    other.write_bytes(path.read_bytes()[:2000])
    assert "is cut off" in cli("verify", other)[2]
    assert "saved audit of agents" in refused(path)


def test_naming_a_system_without_saving_remembers_nothing(audit, write, home):
    low = write(STEADY.replace("34,33,33", "98,1,1"), "low.csv")
    audit(write(FALL), "--system", "Router")
    assert audit(low, "--system", "Router") == audit(low)
    assert list(home.iterdir()) == []


def test_the_portfolio_keeps_a_decision_in_sight_when_a_newer_audit_is_saved(cli, tmp_path):
    put("Router", "2026-01-01")
    cli("decide", "Router", "--decision", "reject", "--by", "Risk board", "--reason", "Too narrow")
    put("Router", "2026-04-01")
    cli("systems", "--report", tmp_path / "p.html")
    assert "and not on the later one: Rejected by Risk board" in (tmp_path / "p.html").read_text()


def test_a_job_with_no_home_folder_can_name_its_system(cli, write, monkeypatch):
    log = write(FALL)
    monkeypatch.setenv("COLLAPSESCOPE_HOME", f"{log}/home")
    assert cli("audit", log, "--system", "Router")[0] == 0
    status, _, err = cli("audit", log, "--system", "Router", "--save")
    assert (status, "Cannot use the register" in err) == (2, True)
