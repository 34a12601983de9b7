"""The dashboard's state, without a browser."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from page_tools import FALL, OUTCOMES, STEADY, TEXTS, Page
from support import DEMOS, FORMAT_2, NO_MODELS, PAPER, RELEASED, entries_of, trainer_log

import collapsescope
from collapsescope.app.dashboard.feeds import Feed
from collapsescope.app.reports.report import marks
from collapsescope.app.store import bundles


@pytest.mark.parametrize(
    ("act", "logged", "verdict"),
    [
        (lambda page: page.change(where={"step": [0, 1, 7]}), "Changed where from none", None),
        (lambda page: page.change(exclude="a"), 'Changed exclude from none to ["a"]', "warning"),
        (lambda page: page.change(h_min=0.001), "Changed h_min", "warning"),
        (lambda page: page.press("Remove the trials"), "Changed the data", "untested"),
        (
            lambda page: page.upload(STEADY).press("Replace"),
            "Changed the data from run.csv (",
            "healthy",
        ),
    ],
)
def test_any_change_after_a_lock_is_logged_marks_a_draft_and_can_be_undone(act, logged, verdict):
    page = Page().upload(FALL).upload(OUTCOMES, "trials.csv", into=1).lock()
    assert (page.verdict, marks(page.case)) == ("collapsed", [])
    act(page)
    assert marks(page.case) == ["DRAFT: CHANGED SINCE LOCK"]
    entry = page.space.document.lock.log[1]
    assert entry.what.startswith(logged)
    assert "Collapsed at step" in entry.effect
    if verdict in ("untested", "healthy"):
        assert page.verdict == verdict
    page.press("Return to the locked settings")
    assert (page.verdict, marks(page.case)) == ("collapsed", [])
    assert len(page.space.document.lock.log) > 2


def test_another_number_of_states_after_a_lock_is_logged():
    page = Page().upload(TEXTS).lock()
    page.app.number_input(key="set_states").set_value(2)
    assert page.run().space.document.lock.log[-1].what == "Changed states from the default to 2"
    assert not page.space.document.lock.intact


def test_a_locked_confidential_bundle_reopens_locked_and_holds_no_filter(tmp_path):
    secret = "She scored twice in the last ten minutes."
    page = Page().upload(TEXTS).lock().change(where={"prompt": ["Write one sentence.", secret]})
    page.lock()
    with (tmp_path / "b.zip").open("wb") as file:
        bundles.write(replace(page.case, confidential=True), file)
    assert not any(b"scored twice" in each for each in entries_of(tmp_path / "b.zip").values())
    assert collapsescope.verify(tmp_path / "b.zip")
    assert Page().upload((tmp_path / "b.zip").read_bytes(), "b.zip").space.document.lock.intact


@pytest.mark.parametrize(
    "bundle",
    [*sorted(RELEASED.glob("*.zip")), FORMAT_2 / "confidential.zip"],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_an_older_bundle_opens_with_its_record_also_after_a_reload(bundle):
    page, entries = Page().upload(bundle.read_bytes(), bundle.name).reloaded(), entries_of(bundle)
    document = page.space.document
    assert (document.as_bundled, document.metadata.unverified) == (True, ())
    assert page.downloads("recorded.pdf") == {"recorded.pdf": entries["report.pdf"]}
    assert page.downloads("recorded.json") == {"recorded.json": entries["results.json"]}
    if bundle.stem == "locked":
        assert (document.lock.intact, len(document.lock.log)) == (True, 1)


def test_where_todays_method_differs_the_page_shows_both():
    page = Page().upload((RELEASED / "column_h.zip").read_bytes(), "old.zip")
    assert "As recorded, by method 1: Healthy" in page.text
    assert "method says something else" in page.text
    assert page.verdict == "untested"


def test_a_bundle_of_a_table_takes_new_limits_but_no_other_reading_or_trials():
    bundle = Page().upload(FALL).open("audit").downloads("zip")["audit.zip"]
    page = Page().upload(bundle, "audit.zip").reloaded()
    assert page.space.document.as_bundled
    assert "upload the original files" in page.change(exclude="a").text
    assert "upload the original files" in page.upload(OUTCOMES, "trials.csv", into=1).text
    assert page.space.document.as_bundled
    assert page.change(h_min=0.001).reloaded().verdict == "warning"
    page.upload(FALL).upload(OUTCOMES, "trials.csv", into=1)
    assert (page.space.document.bundle, page.space.recipe.thresholds.h_min) == (None, 0.001)
    assert counts_of(page) == [(0, 14)]


def test_the_reading_panel_names_the_columns_that_were_not_used():
    page = Page().upload(FALL)
    page.app.session_state["reading"] = True
    assert "Columns not used: &quot;site&quot;" in page.run().text


def test_the_address_holds_the_whole_recipe():
    page = Page(data="paper").change(h_min=None, interventions=[], values="amounts", seed=3)
    page.space.shared_limits, page.space.open_run = False, "main"
    page.change(d_max=0.7)
    assert page.space.recipe.per_run
    assert Page(**page.app.query_params).space.recipe == page.space.recipe


def test_a_released_link_still_applies_and_a_bad_value_is_passed_over():
    page = Page(data="paper", epsilon="0.1", window="soon", intervention=["fresh prompts"])
    assert (page.verdict, page.space.recipe.thresholds.h_min) == ("recoverable", 2.0)


def test_the_page_gives_the_commands_audit_and_names_a_control_in_an_error(audit):
    page = Page().upload(PAPER.read_bytes())
    assert page.verdict == audit(PAPER)["runs"][0]["verdict"]
    page.change(every="week")
    assert "“Group steps by”" in page.text
    assert "--every" not in page.text


@pytest.mark.parametrize("page_first", [False, True])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "step,state,kind\n"
            + "".join(f"{at // 40},s{at % 4},k{at % 4 if at < 280 else 0}\n" for at in range(400)),
            ["--state", "kind"],
        ),
        (STEADY, ["--h-min", 2, "--d-max", 0.2]),
    ],
)
def test_live_follows_the_watchers_recipe(cli, write, monkeypatch, content, words, page_first):
    file = write(content)
    os.utime(file, (0, 0))
    monkeypatch.chdir(file.parent)
    feed = Feed(file, file.parent)
    if page_first:
        feed.advance()
        assert str(feed.follower.watch.judged.results[0].judgement.verdict) == "healthy"
    assert "Paused" in cli("watch", file, "--once", *words)[2]
    feed.advance()
    assert str(feed.follower.watch.judged.results[0].judgement.verdict) == "untested"


def test_live_follows_the_watchers_states_and_policy(cli, write, monkeypatch):
    texts = write((DEMOS / "distilgpt2_self_training.csv.gz").read_bytes(), "texts.csv.gz")
    log = write((DEMOS / "synthetic_agent_healthy.json").read_bytes(), "log.json")
    monkeypatch.chdir(log.parent)
    cli("watch", log, "--once", "--policy", write(NO_MODELS, "P.md"), "--context-window", 100)
    feed = Feed(log, log.parent)
    feed.advance()
    assert "context" in [each.check for each in feed.follower.watch.results[0].triggered]
    assert feed.follower.watch.policy.drift_threshold == 0
    texts.write_bytes(b"")
    cli("watch", texts, "--once", "--states", 100)
    assert Feed(texts, log.parent).follower.trajectory.recipe.clustering.states == 100


def test_a_thresholds_file_before_the_data_leaves_the_demo_whole_and_waits_for_the_upload():
    limits = '{"format": 1, "epsilon": 0.1, "baseline_from": "1", "interventions": ["reported"]}'
    page = Page().upload(limits, "thresholds.json")
    assert (page.space.problem, page.verdict) == (None, "recoverable")
    assert page.space.recipe.thresholds.epsilon == 0.1
    recipe = page.upload(FALL).space.recipe
    assert (recipe.measuring.baseline_from, recipe.thresholds.interventions) == ("1", ("reported",))


def test_each_question_opens_its_example():
    page = Page()
    assert page.space.demo == "distilgpt2"
    assert all(title.endswith("?") for title in page.app.selectbox(key="data").options[:5])
    page.app.selectbox(key="data").set_value("recommender")
    assert page.run().space.result.kind == "catalogue"
    page.app.selectbox(key="data").set_value("sweep")
    assert "compared" in page.run().mounted
    page.app.selectbox(key="data").set_value("agents")
    assert page.run().app.selectbox(key="agent_data").value == "loop"


def test_no_slider_is_offered_for_a_loss_that_the_run_cannot_reach():
    """Two actions start at 0.68 nats, so at most 49% of the effective states can go."""
    sliders = Page(data="cartpole").mounted["sliders"]["sliders"]
    assert [slider["name"] for slider in sliders] == ["h_min"]


def test_moving_h_min_leaves_the_loss_limit_on():
    page = Page().upload(trainer_log("learning")).change(h_min=0.1)
    assert page.space.result.judgement.limits.max_loss == 0.9


@pytest.mark.parametrize("shift", [0, -3])
def test_a_trainers_log_can_be_tuned_and_calibrated(shift):
    page = Page().upload(trainer_log("learning", shift=shift))
    page.app.switch_page("views/thresholds.py")
    assert "the advice from “carry on”" in page.run().text
    assert [each.value for each in page.app.metric] == ["0%", "0%"]


def test_of_several_runs_thresholds_opens_on_the_worst():
    page = Page(data="sweep")
    page.app.switch_page("views/thresholds.py")
    assert "most needs attention is 0.03/3" in page.run().text
    assert page.mounted["verdict"]["headline"].startswith("Broke at")
    worst = next(run for run in page.space.judged.results if run.name == "0.03/3")
    slider = page.mounted["sliders"]["sliders"][0]
    assert slider["value"] == pytest.approx(worst.judgement.h_min, abs=1e-3)


def test_a_refused_zip_changes_nothing_and_does_not_block_the_next_upload(tmp_path):
    for name, content in (("a", FALL), ("b", STEADY)):
        (tmp_path / "runs" / name).mkdir(parents=True)
        (tmp_path / "runs" / name / "log.csv").write_text(content, encoding="utf-8")
    packed = Path(shutil.make_archive(tmp_path / "runs", "zip", tmp_path / "runs")).read_bytes()
    page = Page().upload(STEADY).upload(packed[:-50], "cut.zip")
    assert ("zip that is cut off" in page.text, page.space.inputs.names) == (True, ("run.csv",))
    assert not page.app.file_uploader[0].value
    assert [each.name for each in page.upload(packed, "runs.zip").space.judged.results] == [
        "a",
        "b",
    ]


def test_the_page_joins_several_run_columns():
    rows = (f"{lr},{model},{step},2\n" for model in "ab" for lr in (1, 2) for step in (0, 1))
    page = Page().upload("lr,model,step,entropy\n" + "".join(rows))
    page.app.multiselect(key="set_run").set_value(["model", "lr"])
    assert [run.name for run in page.run().space.dataset.runs] == ["a/1", "a/2", "b/1", "b/2"]
    assert page.app.query_params["run_column"] == ["model", "lr"]


def counts_of(page):
    return [(arm.recovered, arm.trials) for arm in page.space.result.judgement.recoveries]


def test_batches_join_are_listed_and_can_be_removed():
    page = Page().upload(FALL).upload(OUTCOMES.replace(",0", ",5"), "first.csv", into=1)
    page.upload(OUTCOMES, "second.csv", into=1)
    assert counts_of(page) == [(5, 28)]
    page.upload(OUTCOMES, "again.csv", into=1)
    assert "counted already" in page.text
    page.upload(OUTCOMES.replace("7,", "70,"), "wrong.csv", into=1)
    assert "wrong.csv: Line 2" in page.text
    assert [each.name for each in page.space.inputs.trials] == ["first.csv", "second.csv"]
    assert counts_of(page.press("Remove the trials ` first.csv")) == [(0, 14)]


def test_a_grown_run_keeps_its_trials_and_another_run_is_only_offered_them():
    page = Page().upload(FALL).upload(OUTCOMES, "trials.csv", into=1)
    assert counts_of(page.upload(FALL + "8,x,98,1,1\n", "run (1).csv")) == [(0, 14)]
    assert counts_of(page.upload(FALL.replace("60", "70"), "run (1).csv")) == []
    assert counts_of(page.press("Use the trials")) == [(0, 14)]


def test_trials_on_a_demo_are_used_or_refused():
    page = Page(data="untested").upload(OUTCOMES.replace("7,", "39,"), "trials.csv", into=1)
    assert page.verdict == "collapsed"
    page.upload(OUTCOMES.replace("7,", "700,"), "mine.csv", into=1)
    assert "upload that first" in page.text
    assert [each.name for each in page.space.inputs.trials] == ["trials.csv"]


def test_the_thresholds_page_shows_only_what_varies():
    opening, paper = Page().open("thresholds"), Page(data="paper").open("thresholds")
    assert (len(opening.app.dataframe), "stress_chart" in opening.mounted) == (0, False)
    assert (len(paper.app.dataframe), "stress_chart" in paper.mounted) == (1, True)


def test_one_versions_answers_wait_for_the_next_versions():
    def answers(kinds):
        return "prompt,text\n" + "".join(
            f"Say thing {at},The {at % kinds}th answer is a sentence of several plain words.\n"
            for at in range(40)
        )

    page = Page().upload(answers(40), "old.csv")
    labels = [uploader.label for uploader in page.app.main.file_uploader]
    assert labels == ["Add the next version's answers", "Earlier audit's bundle"]
    assert page.upload(answers(2), "new.csv").space.result.source.steps == ["old", "new"]


def test_a_lone_step_after_an_earlier_audit_has_only_tabs_that_work(write, tmp_path):
    collapsescope.audit(write(STEADY)).save_bundle(tmp_path / "then.zip")
    page = Page().upload("step,a,b,c\n9,98,1,1\n").open("audit")
    page.upload((tmp_path / "then.zip").read_bytes(), "then.zip", into=-1)
    assert [tab.label for tab in page.open("thresholds").app.tabs] == ["Save and load"]
    assert "Trials" not in [tab.label for tab in page.open("diagnose").app.tabs]
