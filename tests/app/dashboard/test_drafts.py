"""Work outlives a reload, a restart, a second tab and a wrong upload."""

import json
import os
import stat
import time
from dataclasses import replace

import pytest
from page_tools import FALL, OUTCOMES, STEADY, Page
from support import DEMOS, NO_MODELS

from collapsescope.app.dashboard.server import ACCESS_VARIABLE, FILE_VARIABLE
from collapsescope.app.home import HOME_VARIABLE
from collapsescope.app.store import drafts as draft


@pytest.fixture(autouse=True)
def drafts(tmp_path, monkeypatch):
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "home"))
    return tmp_path / "home" / "drafts"


def test_the_whole_audit_comes_back_and_only_its_user_can_read_it(drafts):
    page = Page().upload(FALL).upload(OUTCOMES, "trials.csv", into=1).lock()
    page.app.text_input(key="audit_system").set_value("Feed ranker")
    page.space.confidential = True
    page.run().upload(STEADY).press("Replace").change(h_min=0.3)
    again = page.reloaded()
    for name in ("own", "recipe", "run", "particulars", "lock", "confidential"):
        assert getattr(again.space, name) == getattr(page.space, name)
    assert again.space.particulars.system == "Feed ranker"
    assert again.space.lock.by == "Risk team (self-declared)"
    assert again.press("Return to the locked").verdict == "collapsed"
    assert again.space.lock.intact
    [folder] = drafts.iterdir()
    assert len(folder.name) == 32
    if os.name == "posix":
        kept = [drafts, *drafts.rglob("*")]
        assert {stat.S_IMODE(each.stat().st_mode) & 0o077 for each in kept} == {0}


def test_transcripts_and_policy_come_back_though_another_page_saved_between():
    log = (DEMOS / "synthetic_agent_healthy.json").read_bytes()
    page = Page()
    page.app.session_state["tab"].record["agent_desk"] = {"policy": {"drift_threshold": 0}}
    page.app.session_state["tab"].record["agent_desk"]["policy"]["coherence_threshold"] = 0
    page.open("agents").upload(NO_MODELS, "COLLAPSE.md").upload(log, "mine.json")
    before = page.app.session_state["agent_desk"]
    desk = page.reloaded().upload(FALL).reloaded().open("agents").app.session_state["agent_desk"]
    assert [each.content for each in desk.sources] == [log]
    assert (desk.named_policy, desk.chosen) == (before.named_policy, "own")


def test_a_link_to_settings_needs_no_draft_and_outlives_one(drafts):
    page = Page(data="paper").change(epsilon=0.1).open("audit")
    assert ("draft" in page.app.query_params, drafts.exists()) == (False, False)
    for missing in ("0" * 32, "../drafts"):
        other = Page(**page.app.query_params, draft=missing)
        assert (other.verdict, "cannot be opened" in other.text) == ("recoverable", True)


def test_two_tabs_on_one_draft_each_keep_their_work():
    first = Page().upload(FALL)
    second = first.reloaded()
    first.change(h_min=0.3)
    second.upload(STEADY, "other.csv")
    assert "goes on in a copy" in second.text
    first, second = first.reloaded().space, second.reloaded().space
    assert (first.own.names, first.recipe.thresholds.h_min) == (("run.csv",), 0.3)
    assert second.own.names == ("other.csv",)


def test_a_draft_can_be_deleted_and_expires_unless_it_is_used(drafts):
    deleted, old, used = (Page().upload(FALL) for _ in range(3))
    assert not deleted.press("Delete this").press("Delete it").space.own.files
    assert "draft" not in deleted.app.query_params
    for page, days in ((old, 31), (used, 29)):
        then = time.time() - days * 86_400
        os.utime(drafts / page.app.session_state["tab"].draft.id, (then, then))
    assert used.reloaded().space.own.files
    [left] = drafts.iterdir()
    assert time.time() - left.stat().st_mtime < 86_400
    assert "not opened for 30 days" in old.reloaded().text


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (lambda text: text[:-20], "damaged"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "newer"),
        (lambda text: text.replace('"shared": true', '"shared": []'), "Another release"),
    ],
)
def test_a_draft_that_cannot_be_read_is_named_and_left_alone(drafts, edit, told):
    page = Page().upload(FALL)
    [record] = drafts.glob("*/draft.json")
    record.write_text(edited := edit(record.read_text()))
    again = page.reloaded()
    assert told in again.text
    again.upload(STEADY)
    assert record.read_text() == edited


def test_where_nothing_can_be_written_the_page_works_and_says_so(drafts):
    drafts.parent.write_text("a file in the folder's place")
    page = Page().upload(FALL)
    assert (page.verdict, "The draft is not saved" in page.text) == ("untested", True)
    drafts.parent.unlink()
    assert page.change(h_min=0.3).reloaded().space.own.files


def test_a_server_open_to_a_network_keeps_nothing(drafts, monkeypatch):
    monkeypatch.setenv(ACCESS_VARIABLE, "open")
    assert "draft" not in Page().upload(FALL).app.query_params
    assert not drafts.exists()


def test_a_served_file_is_read_anew_and_not_copied(write, monkeypatch, drafts):
    monkeypatch.setenv(FILE_VARIABLE, str(file := write(FALL)))
    page = Page().lock()
    file.write_text(FALL + "8,x,98,1,1\n")
    again = page.reloaded()
    assert again.space.lock.log[-1].what.startswith("Changed the data")
    assert again.press("Return to the locked").space.lock.intact
    assert {each.name for each in drafts.glob("*/*")} <= {"draft.json", "lock"}


def test_files_that_the_record_no_longer_needs_are_removed(drafts):
    stored = draft.Draft()
    for content in (b"first", b"second"):
        stored.save({"file": content})
    assert draft.Draft().open(stored.id) == {"file": b"second"}
    assert b"first" not in [each.read_bytes() for each in drafts.glob("*/*")]


@pytest.mark.parametrize(
    ("content", "name"),
    [("Dear all,\nsee you\n", "run.csv"), (b"\x89PNG\0\0", "a.png"), (b"PK\3\4cut", "audit.zip")],
)
def test_a_refused_upload_changes_nothing(content, name):
    page = Page().upload(FALL).upload(OUTCOMES, "trials.csv", into=1).lock()
    before = replace(page.space)
    assert "Not changed." in page.upload(content, name).text
    for space in (page.space, page.reloaded().space):
        assert (space.own, space.recipe, space.lock) == (before.own, before.recipe, before.lock)


def test_replacing_locked_work_asks_first_and_can_be_undone():
    page = Page().upload(FALL).lock().upload(STEADY, "other.csv")
    assert ("Replace locked work?" in page.text, page.verdict) == (True, "untested")
    assert "Replace locked work?" not in page.press("Keep the locked").text
    assert page.upload(STEADY, "other.csv").press("Replace it").verdict == "healthy"
    assert page.space.lock is None
    assert page.reloaded().press("Back to the earlier upload").space.lock.intact


def test_a_locked_demo_is_still_locked_after_a_look_at_another():
    page = Page(data="paper").lock()
    for name in ("untested", "paper"):
        page.app.selectbox(key="data").set_value(name)
        page.run()
    assert page.space.lock.intact


def test_thresholds_loaded_before_the_data_apply_to_it():
    policy = json.dumps({"format": 1, "h_min": 0.001, "d_max": 1.0})
    page = Page().upload(policy, "policy.json").reloaded().upload(FALL)
    assert (page.space.recipe.thresholds.h_min, page.verdict) == (0.001, "warning")
    assert page.press("Stop applying").upload(FALL, "other.csv").verdict == "untested"
