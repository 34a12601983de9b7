"""Work outlives a reload, a restart, a second tab and a wrong upload."""

import json
import os
import stat
import time
from unittest.mock import patch

import pytest
from page_tools import FALL, OUTCOMES, STEADY, Page
from support import DEMOS, NO_MODELS

from collapsescope.app.dashboard import identity
from collapsescope.app.dashboard.server import ACCESS_VARIABLE, FILE_VARIABLE
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.files import HOME_VARIABLE
from collapsescope.app.store.drafts import AgentWork
from collapsescope.core.agent.policy import Policy


@pytest.fixture(autouse=True)
def drafts(tmp_path, monkeypatch):
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "home"))
    return tmp_path / "home" / "drafts"


def test_the_whole_audit_comes_back_and_only_its_user_can_read_it(drafts):
    page = Page().upload(FALL).upload(OUTCOMES, "trials.csv", into=1).lock()
    page.app.text_input(key="audit_system").set_value("Feed ranker")
    page.space.mark_confidential(True)
    page.run().upload(STEADY).press("Replace").change(h_min=0.3)
    again = page.reloaded()
    assert again.space.documents == page.space.documents
    assert again.space.document.confidential
    assert again.space.document.metadata.system == "Feed ranker"
    assert again.space.document.lock.by == "Risk team (self-declared)"
    assert again.press("Return to the locked").verdict == "collapsed"
    assert again.space.document.lock.intact
    [folder] = drafts.iterdir()
    assert len(folder.name) == 32
    if os.name == "posix":
        kept = [drafts, *drafts.rglob("*")]
        assert {stat.S_IMODE(each.stat().st_mode) & 0o077 for each in kept} == {0}


def test_transcripts_and_policy_come_back_though_another_page_saved_between():
    log = (DEMOS / "synthetic_agent_healthy.json").read_bytes()
    page = Page()
    page.app.session_state["tab"].work.agents = AgentWork(
        "loop", policy=Policy(drift_threshold=0, coherence_threshold=0)
    )
    page.open("agents").upload(NO_MODELS, "COLLAPSE.md").upload(log, "mine.json")
    before = page.app.session_state["tab"].work.agents
    desk = (
        page.reloaded().upload(FALL).reloaded().open("agents").app.session_state["tab"].work.agents
    )
    assert [each.content for each in desk.sources] == [log]
    assert (desk.named_policy, desk.chosen_policy) == (before.named_policy, "own")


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
    assert (first.inputs.names, first.recipe.thresholds.h_min) == (("run.csv",), 0.3)
    assert second.inputs.names == ("other.csv",)


def test_a_draft_can_be_deleted_and_expires_unless_it_is_used(drafts):
    deleted, old, used = (Page().upload(FALL) for _ in range(3))
    assert deleted.press("Delete this").press("Delete it").space.demo
    assert "draft" not in deleted.app.query_params
    for page, days in ((old, 31), (used, 29)):
        then = time.time() - days * 86_400
        os.utime(drafts / page.app.session_state["tab"].draft.id, (then, then))
    assert used.reloaded().space.demo is None
    [left] = drafts.iterdir()
    assert time.time() - left.stat().st_mtime < 86_400
    assert "not opened for 30 days" in old.reloaded().text


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (lambda text: text[:-20], "damaged"),
        (lambda text: text.replace('"format": 2', '"format": 99'), "newer"),
        (lambda text: text.replace('"shared_limits": true', '"shared_limits": []'), "Another"),
        (lambda text: text.replace('"shared_limits"', '"colour"'), "&quot;colour&quot; is not"),
        (lambda text: text.replace('"inputs"', '"colour"'), "&quot;colour&quot; is not known"),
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
    assert page.change(h_min=0.3).reloaded().space.demo is None


def test_a_server_open_to_a_network_keeps_nothing(drafts, monkeypatch):
    monkeypatch.setenv(ACCESS_VARIABLE, "open")
    assert "draft" not in Page().upload(FALL).app.query_params
    assert not drafts.exists()


def test_a_served_file_is_read_anew_and_not_copied(write, monkeypatch, drafts):
    monkeypatch.setenv(FILE_VARIABLE, str(file := write(FALL)))
    page = Page().lock()
    file.write_text(FALL + "8,x,98,1,1\n")
    again = page.reloaded()
    assert again.space.document.lock.log[-1].what.startswith("Changed the data")
    assert again.press("Return to the locked").space.document.lock.intact
    assert {each.name for each in drafts.glob("*/*")} <= {"draft.json", "owner.json", "lock"}


def test_files_that_the_record_no_longer_needs_are_removed(drafts):
    page = Page().upload(FALL).upload(OUTCOMES, "trials.csv", into=1)
    assert OUTCOMES.encode() in [file.read_bytes() for file in drafts.glob("*/*")]
    page.press("Remove the trials")
    assert OUTCOMES.encode() not in [file.read_bytes() for file in drafts.glob("*/*")]


@pytest.mark.parametrize(
    ("content", "name"),
    [("Dear all,\nsee you\n", "run.csv"), (b"\x89PNG\0\0", "a.png"), (b"PK\3\4cut", "audit.zip")],
)
def test_a_refused_upload_changes_nothing(content, name):
    page = Page().upload(FALL).upload(OUTCOMES, "trials.csv", into=1).lock()
    before = page.space.document
    assert "Not changed." in page.upload(content, name).text
    for space in (page.space, page.reloaded().space):
        assert space.document == before


def test_replacing_locked_work_asks_first_and_can_be_undone():
    page = Page().upload(FALL).lock().upload(STEADY, "other.csv")
    assert ("Replace locked work?" in page.text, page.verdict) == (True, "untested")
    assert "Replace locked work?" not in page.press("Keep the locked").text
    assert page.upload(STEADY, "other.csv").press("Replace it").verdict == "healthy"
    assert page.space.document.lock is None
    assert page.reloaded().press("Back to the earlier upload").space.document.lock.intact


def test_a_locked_demo_is_still_locked_after_a_look_at_another():
    page = Page(data="paper").lock()
    for name in ("untested", "paper"):
        page.app.selectbox(key="data").set_value(name)
        page.run()
    assert page.space.document.lock.intact


def test_thresholds_loaded_before_the_data_apply_to_it():
    policy = json.dumps({"format": 1, "h_min": 0.001, "d_max": 1.0})
    page = Page().upload(policy, "policy.json").reloaded().upload(FALL)
    assert (page.space.recipe.thresholds.h_min, page.verdict) == (0.001, "warning")
    assert page.press("Stop applying").upload(FALL, "other.csv").verdict == "untested"


def recent(page):
    return [button.label for button in page.app.button if "open_draft" in (button.key or "")]


@pytest.mark.parametrize("name", ["diagnose", "audit", "playground"])
def test_a_copied_address_gives_another_browser_the_settings_alone(drafts, name):
    sender = Page().upload(FALL, "secret.csv").change(epsilon=0.1).open(name)
    stored = {file: file.read_bytes() for file in drafts.glob("*/*.json")}
    receiver = Page("another browser", **sender.app.query_params)
    assert "own" not in receiver.space.documents
    assert "draft" not in receiver.app.query_params
    assert not [button for button in receiver.app.button if "Delete" in button.label]
    assert recent(receiver) == []
    if name != "playground":
        assert receiver.upload(STEADY).space.recipe.thresholds.epsilon == 0.1
    assert {file: file.read_bytes() for file in stored} == stored
    assert sender.reloaded().space.inputs.names == ("secret.csv",)


def test_a_draft_follows_its_user_once_they_sign_in_and_leaves_the_browser():
    def signed_in(subject, browser):
        with patch.object(identity.st, "user", {"is_logged_in": True, "iss": "x", "sub": subject}):
            return "own" in Page(browser, **address).space.documents

    address = Page("laptop").upload(FALL).app.query_params
    assert signed_in("owner", "laptop")
    assert signed_in("owner", "phone")
    assert not signed_in("colleague", "laptop")


def test_a_plain_visit_lists_recent_work_and_opens_it():
    Page().upload(FALL, "first.csv")
    Page().upload(STEADY, "second.csv")
    page = Page()
    assert [label.split("`")[1].strip() for label in recent(page)] == ["second.csv", "first.csv"]
    assert page.press("` first.csv").verdict == "untested"
    assert (recent(page), page.reloaded().space.inputs.names) == ([], ("first.csv",))
    assert len(recent(page.press("Put it aside"))) == 2


def test_a_browser_without_cookies_is_told_that_nothing_is_kept(drafts):
    page = Page(None).upload(FALL)
    assert any("refuses cookies" in caption.value for caption in page.app.caption)
    assert not drafts.exists()


def test_the_confidential_mark_stays_with_its_data():
    def marked():
        return page.space.document.confidential

    page = Page().upload(FALL, "first.csv").open("audit")
    page.app.checkbox(key="audit_confidential").check()
    page.run().upload(STEADY, "second.csv")
    assert marked()
    page.app.checkbox(key="audit_confidential").uncheck()
    page = page.run().reloaded()
    assert not marked()
    page.press("Back to the earlier upload")
    assert marked()
    page.press("Back to the earlier upload").upload(FALL.replace("60", "61"), "third.csv")
    assert not marked()
    page.upload(FALL, "first again.csv")
    assert marked()


def test_a_reload_while_an_upload_is_being_judged_finds_the_upload():
    page = Page().upload(STEADY, "first.csv")
    with patch.object(Workspace, "refresh", side_effect=lambda _: identity.st.stop()):
        page.upload(FALL, "second.csv")
    again = page.reloaded()
    assert (again.space.inputs.names, again.verdict) == (("second.csv",), "untested")
    assert again.space.documents["replaced"].inputs.names == ("first.csv",)


def test_a_question_about_an_upload_outlives_a_reload():
    page = Page().upload(FALL).lock().upload(STEADY, "other.csv").reloaded()
    assert page.press("Replace it").verdict == "healthy"
