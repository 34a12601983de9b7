"""Drafts that the second release wrote, of synthetic data, open whole."""

import json
import shutil

import numpy as np
import pytest
from page_tools import FALL, Page
from support import FORMAT_2

from collapsescope.app.dashboard.server import FILE_VARIABLE
from collapsescope.app.store import drafts
from collapsescope.app.texts.state_rule import StateMap
from collapsescope.core.collapse.states import assign_to

FROZEN = FORMAT_2 / "drafts"
ID = "0123456789abcdef" * 2


@pytest.fixture
def restore(home, tmp_path, monkeypatch):
    """Puts a frozen draft in the home. The served file is named from the working folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "synthetic_fall.csv").write_bytes(FALL.encode())

    def copy(name):
        place = shutil.copytree(FROZEN / name, home / "drafts" / ID)
        place.touch()
        return place

    return copy


@pytest.fixture
def opened(restore):
    def open_draft(name):
        restore(name)
        page = Page(draft=ID)
        assert "cannot be opened" not in page.text
        return page

    return open_draft


def held(file):
    """A file's bytes; or every array and label of stored states, whatever their format.

    Format 2 gave an output one state in the baseline, `held_out`, and another after it. It has the
    first at every step, or the same outputs would read as more diverse the second time. Those of
    landmarks are worked out again.
    """
    if b"centres.npy" not in file.read_bytes():
        return file.read_bytes()
    with np.load(file) as stored:
        arrays = {name: stored[name].tobytes() for name in stored}
    about = json.loads(arrays["about"])
    if isinstance(about, dict):
        about = {"forms": []} | about | {"format": None}
    elif "landmark_held_out" not in arrays:
        states = StateMap.from_bytes(file.read_bytes())
        marks = states.landmarks
        again = assign_to(marks.vectors, None, states.centres, states.radius, marks)
        arrays["landmark_held_out"] = again.state.tobytes()
        arrays["landmark_off_map"] = again.off_map.tobytes()
    if "held_out" in arrays:
        arrays["state"], arrays["off_map"] = arrays.pop("held_out"), arrays.pop("held_out_off_map")
    return arrays | {"about": about}


@pytest.mark.parametrize("name", sorted(place.name for place in FROZEN.iterdir()))
def test_saving_in_todays_format_loses_nothing(restore, name):
    place, draft = restore(name), drafts.Draft(["owner"])
    before = [held(file) for file in place.iterdir() if len(file.name) == 64]
    work = draft.open(ID)
    draft.save(work, "a tab")
    assert json.loads((place / "draft.json").read_text())["format"] == drafts.FORMAT
    after = [held(file) for file in place.iterdir() if len(file.name) == 64]
    assert [content for content in before if content not in after] == []
    again = drafts.Draft(["owner"]).open(ID)
    assert vars(again.trajectories) == vars(work.trajectories)
    assert (again.agents and vars(again.agents)) == (work.agents and vars(work.agents))


def test_a_locked_confidential_audit_and_the_upload_that_it_replaced(opened):
    page = opened("locked")
    document = page.space.document
    details = document.metadata
    assert (details.system, details.owner) == ("Feed ranker", "Ranking team")
    assert (details.rationale, document.confidential) == ("Agreed before the run.", True)
    assert (document.recipe.thresholds.h_min, document.recipe.thresholds.epsilon) == (0.3, 0.25)
    assert document.recipe.marking.event == (("4", "new ranker"),)
    assert (page.verdict, document.lock.intact, len(document.lock.log)) == ("untested", False, 3)
    assert [trials.name for trials in page.space.spare_trials] == ["synthetic_other_trials.csv"]
    assert page.press("Return to the locked").verdict == "collapsed"
    assert page.space.document.lock.intact
    earlier = page.press("Back to the earlier upload").space.document
    assert (earlier.metadata.system, earlier.confidential) == ("First system", True)
    assert (page.verdict, earlier.lock.intact, len(earlier.lock.log)) == ("healthy", True, 1)


def test_an_open_segment_limits_for_one_run_and_a_locked_demo(opened):
    page = opened("runs")
    space = page.space
    assert (space.open_run, space.shared_limits) == ("p", False)
    assert space.recipe.reading.where == (("site", "x"),)
    assert space.thresholds_file.name == "synthetic_thresholds.json"
    page.press("Only site x")
    assert (space.recipe.for_run("p").d_max, space.recipe.thresholds.window) == (0.7, 4)
    page.app.selectbox(key="data").set_value("untested")
    # The thresholds file was loaded after the demo was locked.
    assert (page.run().verdict, len(space.document.lock.log)) == ("collapsed", 2)
    assert page.press("Return to the locked").space.document.lock.intact


def test_a_links_settings_still_wait_for_their_file(opened):
    page = opened("awaiting")
    assert (page.space.demo, page.space.document.metadata.owner) == ("ppo", "Demo owner")
    assert page.upload(FALL).space.recipe.thresholds.epsilon == 0.1


def test_an_illustration_stays_one(opened):
    assert "cannot be audited" in opened("illustration").open("audit").app.info[0].value


def test_transcripts_their_policy_and_their_place_in_the_audit(opened):
    page = opened("agents").open("agents")
    desk = page.app.session_state["tab"].work.agents
    assert [file.name for file in desk.sources] == ["synthetic_agent.json"]
    assert (desk.named_policy.name, desk.policy.context_threshold) == ("COLLAPSE.md, tuned", 0.5)
    assert desk.context_windows == {"synthetic_agent.json": 9000}
    assert (desk.details.system, list(desk.tunings)) == ("Coding agent", ["calibrated"])
    assert "synthetic_notes.txt" in page.text
    document = page.open("audit").space.document
    assert (document.agent_runs.transcripts, document.lock.intact) == (desk.sources, True)


def test_reopened_bundles_keep_their_states_and_how_they_fared(opened):
    page = opened("bundle")
    assert (page.verdict, page.space.document.metadata.system) == ("healthy", "Writer")
    assert "a bundle that verified, with the digest 5e08262b" in page.text
    assert page.space.document.embedder.stored is not None


def test_a_bundle_that_failed_stays_marked(opened):
    page = opened("unverified").open("audit")
    assert "This bundle does not verify" in page.text
    assert list(page.downloads("html")) == ["UNVERIFIED-audit.html"]


def test_an_earlier_audit_and_a_departure_from_the_policy(opened, cli):
    cli("policy", "--epsilon", "0.1")
    page = opened("since")
    recipe = page.space.recipe
    assert (recipe.since.file, recipe.policy.departure) == ("synthetic_then.zip", "a pilot")
    assert (page.verdict, recipe.thresholds.epsilon) == ("untested", 0.3)


def test_a_served_file(opened, monkeypatch):
    monkeypatch.setenv(FILE_VARIABLE, "synthetic_fall.csv")
    lock = opened("served").space.document.lock
    assert (lock.intact, len(lock.log)) == (True, 1)


def test_it_is_listed_for_nobody_and_belongs_to_the_first_who_brings_its_address(restore):
    restore("locked")
    assert not [button for button in Page().app.button if "Feed ranker" in button.label]
    assert Page("first", draft=ID).space.demo is None
    assert "belongs to another browser" in Page("second", draft=ID).text
    assert Page("first").press("` Feed ranker").space.demo is None


@pytest.mark.parametrize("name", ["shared", "joined", "parts"])
def test_an_unknown_field_is_named_and_the_draft_left_alone(restore, name):
    record = restore("agents") / "draft.json"
    added = '"parts": {"colour": 1, ' if name == "parts" else f'"colour": 1, "{name}": '
    edited = record.read_text().replace('"parts": {' if name == "parts" else f'"{name}": ', added)
    record.write_text(edited)
    assert "&quot;colour&quot; is not known" in Page(draft=ID).upload(FALL).text
    assert record.read_text() == edited
