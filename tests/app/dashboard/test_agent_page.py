import io
import json
import shlex
import zipfile
from html import unescape

import pytest
import streamlit
from page_tools import FALL, STEADY, Page
from support import NO_MODELS

from collapsescope.app.agents import pipeline
from collapsescope.app.dashboard.agent_desk import Desk
from collapsescope.app.read.source import Source
from collapsescope.app.store import archive, bundles
from collapsescope.app.store.verify import verify

POLICY = (
    f"# Ours\n\n{NO_MODELS}repetition_loops:\n  method: stalled_turns\n"
    "  max_repeated_tokens_pct: 0.45  # by hand\n\n## ON CALL\nRing the desk.\n"
)
LONG = " ".join(f"line{number}" for number in range(900))


def log(commands, answer=lambda command: f"Error: {command} failed"):
    messages = [{"role": "user", "content": "Mend the build."}]
    for number, command in enumerate(commands):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        call = {"id": str(number), "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": str(number), "content": answer(command)},
        ]
    return json.dumps(messages)


HEALTHY = log(["ls", "git log", "pytest"], lambda command: f"Output of {command}")
BLIP, STUCK = log(["make"] * 7), log(["make all"] * 30)


@pytest.fixture(autouse=True)
def no_models(monkeypatch):
    def measure(run, check, policy, progress, **options):
        run.tried[check] = pipeline._models(policy)[check]

    monkeypatch.setattr(pipeline, "measure", measure)


@pytest.fixture
def downloads(monkeypatch):
    """Each download button's content, as a click would get it."""
    offered = {}
    monkeypatch.setattr(
        streamlit, "download_button", lambda _, make, name, *a, **k: offered.update({name: make})
    )
    return lambda name: offered[name]().decode()


class AgentPage(Page):
    def __init__(self, **query):
        self.tab = "Notes"
        super().__init__(**query)
        self.open("agents")

    def run(self):
        self.app.session_state["agent_tabs"] = self.tab
        return super().run()

    def at(self, tab):
        self.tab = tab
        return self.run()

    def reloaded(self):
        return AgentPage(**self.app.query_params)

    def set(self, kind, key, value):
        getattr(self.app, kind)(key=key).set_value(value)
        return self.run()

    @property
    def desk(self):
        return self.app.session_state["tab"].work.agents

    @property
    def ranking(self):
        table = self.app.dataframe[0].value
        return list(zip(table["Run"], table["Turns stuck"], strict=True))

    @property
    def added(self):
        """Whether each run in the trajectory's audit has its context measured."""
        rows = self.open("audit").space.for_report().metadata.agents[1:]
        return {row[0]: "Context use not measured" not in row[-1] for row in rows}


def test_uploads_add_up_rank_by_turns_stuck_and_can_be_removed():
    page = AgentPage().upload(HEALTHY, "a.json").upload(BLIP, "b.json").upload(STUCK, "b.json")
    assert page.ranking == [("b (2).json", 29), ("b.json", 6), ("a.json", 0)]
    page = page.press("Remove ` b.json").reloaded()
    assert page.ranking == [("b (2).json", 29), ("a.json", 0)]
    page.press("Remove ` a.json").press("Remove ` b (2)")
    assert page.desk.sources[0].name.startswith("synthetic")


def test_a_zip_adds_its_transcripts_and_a_wrong_file_costs_nothing():
    packed, desk = io.BytesIO(), Desk()
    with zipfile.ZipFile(packed, "w") as file:
        for name, content in {"a.json": HEALTHY, "notes.txt": "Hello", "b.json": BLIP}.items():
            file.writestr(name, content)
    desk.take((Source("runs.zip", packed.getvalue()), Source("copy.json", BLIP.encode())))
    assert [each.name for each in desk.transcripts] == ["a.json", "b.json"]
    stray, twin = (message for _, message in desk.refusals)
    assert stray.startswith("notes.txt: ")
    assert twin == "copy.json is here already, as b.json."


def test_a_log_that_has_grown_takes_its_own_place():
    lines, desk = [json.dumps(each) + "\n" for each in json.loads(STUCK)], Desk()
    desk.take((Source("run.jsonl", "".join(lines[:9]).encode()),))
    desk.set_window(["run.jsonl"], 500)
    desk.take((Source("run.jsonl", "".join(lines).encode()),))
    [result] = desk.results(desk.transcripts)
    assert (len(result.run.readings.transcript.turns), result.window) == (30, 500)


def test_cuts_are_marked_and_every_named_turn_can_be_read_whole():
    page = AgentPage().upload(log([f"cat {LONG}"] * 8, lambda _: f"{LONG} END"), "long.json")
    assert ("more characters]" in page.text, "END" in page.text) == (True, False)
    [named] = page.app.get("button_group")
    assert named.options == ["1", "2", "3", "4", "5", "6"]
    named.set_value([1, 6])
    assert page.run().text.count(f"{LONG} END") == 2
    assert "Turn 6: result" in page.text


def test_calls_that_differ_are_not_called_the_same():
    varied = log([f"pip install thing --retries {n}" for n in range(9)], lambda _: "Error: denied")
    told = AgentPage().upload(varied, "varied.json").text
    assert "is like an earlier one" in told
    assert ("the same" in told, "exactly" in told) == (False, False)


def test_a_typed_window_stays_with_its_log_and_out_of_the_policy(
    downloads, cli, write, monkeypatch
):
    page = AgentPage().upload(POLICY, "COLLAPSE.md").upload(HEALTHY, "my run.json")
    page = page.set("number_input", "agent_window", 25).reloaded().at("Export")
    policy, command = downloads("COLLAPSE.md"), shlex.split(page.app.code[0].value)
    assert policy == POLICY
    assert "--context-window 25" in downloads("agent-audit.html")
    monkeypatch.chdir(write(HEALTHY, "my run.json").parent)
    write(policy, "COLLAPSE.md")
    [found] = json.loads(cli(*command[1:], "--json")[1])["transcripts"]
    assert (found["context_window"], found["checks"]["context"]["status"]) == (25, "triggered")

    page.upload(STUCK, "next.json")
    assert page.app.number_input(key="agent_window").value is None
    assert [each.window for each in page.desk.results(page.desk.transcripts)] == [25, None]
    assert page.app.code[0].value.count("--context-window") == 1
    assert downloads("COLLAPSE.md") == POLICY
    page.set("number_input", "agent_window", 90)
    assert page.app.code[0].value.count("--context-window") == 2


def test_a_rejected_policy_is_told_until_it_is_dismissed():
    page = AgentPage().upload("model_drift:\n  drift_threshold: 30\n", "COLLAPSE.md")
    assert "Line 2" in page.run().set("slider", "drift_threshold", 0.5).text
    assert "Line 2" not in page.press("Dismiss").text


def test_each_policy_keeps_its_tuning(downloads):
    page = AgentPage().set("slider", "drift_threshold", 0.5).upload(POLICY, "COLLAPSE.md")
    page.set("slider", "repetition_threshold", 0.6).upload(NO_MODELS, "COLLAPSE.md")
    page = page.reloaded().set("selectbox", "agent_policy", "calibrated")
    assert page.app.slider(key="drift_threshold").value == 0.5
    assert page.press("Undo the tuning").app.slider(key="drift_threshold").value == 0.65
    page.set("selectbox", "agent_policy", "own")
    assert downloads("COLLAPSE.md").startswith(POLICY.replace("0.45", "0.6 "))


def test_coherence_runs_on_request_and_is_no_tuning():
    page = AgentPage()
    [run] = [each.run for each in page.desk.results(page.desk.sources)]
    assert "coherence" not in run.tried
    page.set("checkbox", "agent_coherence", True)
    assert ("coherence" in run.tried, page.desk.named_policy.name) == (True, "calibrated")


def test_the_report_stands_alone_names_all_runs_and_details_the_open_one(downloads):
    page = AgentPage().open("diagnose").upload(FALL).open("audit")
    page.set("text_input", "audit_system", "Ranker").open("agents")
    page.upload(HEALTHY, "a.json").upload(STUCK, "b.json").upload(BLIP, "c.json")
    page.desk.details = type(page.desk.details)(run="c.json")
    page.at("Export")
    report = unescape(downloads("agent-audit.html"))
    assert "Agent audit: 3 runs in 3 files" in report
    assert "Ranker" not in report
    overview, detail = report.split("One run in detail")
    assert "2 of 3 runs set off a trigger" in overview
    assert overview.index("b.json") < overview.index("c.json")
    assert "c.json. Stuck for 6 of 7 turns" in detail
    page.set("text_input", "agent_system", "Helpdesk").reloaded().at("Export")
    assert "Agent audit: Helpdesk" in downloads("agent-audit.html")


def test_added_findings_skip_a_demo_outlive_uploads_and_stay_up_to_date():
    page = AgentPage().upload(POLICY, "COLLAPSE.md").upload(BLIP, "a.json").at("Export")
    assert page.press("Add to the audit").added == {}
    assert page.open("diagnose").upload(FALL).added == {"a.json": False}
    page.open("agents").set("number_input", "agent_window", 9000).upload(STUCK, "b.json")
    page = page.open("diagnose").upload(STEADY, "other.csv").reloaded()
    assert page.added == {"a.json": True, "b.json": False}

    bundle = io.BytesIO()
    bundles.write(page.space.for_report(), bundle)
    assert verify(archive.open_archive(Source("audit.zip", bundle.getvalue()))).ok
    assert page.press("Leave them out").added == {}

    other = AgentPage().open("diagnose").upload(bundle.getvalue(), "audit.zip")
    assert set(other.added) == {"a.json", "b.json"}
    assert other.open("agents").ranking == [("b.json", 29), ("a.json", 6)]
    assert other.reloaded().ranking == other.ranking
    other.upload(HEALTHY, "c.json").at("Export").press("Add to the audit")
    assert other.added == {"a.json": True, "b.json": False, "c.json": False}
    assert other.reloaded().added == other.added


def test_loosening_the_agent_policy_after_the_lock_is_logged_and_marked():
    page = AgentPage().upload(POLICY, "COLLAPSE.md").upload(STUCK, "b.json").at("Export")
    page.press("Add to the audit").open("diagnose").upload(FALL).lock()
    page.open("agents").set("slider", "repetition_threshold", 0.0).open("audit")
    lock = page.space.document.lock
    assert not lock.intact
    assert 'repetition_threshold from "0.45" to "0.0"' in lock.log[-1].what


def test_a_zips_policy_is_used_and_uploading_it_again_drops_the_tuning():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as file:
        file.writestr("runs/a.json", BLIP)
        file.writestr("runs/COLLAPSE.md", POLICY)
    page = AgentPage().upload(packed.getvalue(), "runs.zip")
    assert page.desk.named_policy.name == "runs/COLLAPSE.md"
    page.set("slider", "repetition_threshold", 0.6).upload(POLICY, "COLLAPSE.md")
    assert page.app.slider(key="repetition_threshold").value == 0.45


def test_a_fleet_lists_only_flagged_runs_until_a_figure_is_clicked():
    runs = [{"id": f"r{n}", "success": n > 2, "messages": json.loads(HEALTHY)} for n in range(11)]
    runs.append({"id": "stuck", "messages": json.loads(BLIP)})
    page = AgentPage().upload(json.dumps(runs), "f.json")

    def listed():
        return [title.removeprefix("f.json: ") for title in page.app.dataframe[-1].value["Run"]]

    assert listed() == ["stuck"]
    cards = page.mounted["fleet_verdict"], page.mounted["agent_verdict"]
    assert [(bool(card["next"]), bool(card.get("minor"))) for card in cards] == [(1, 0), (0, 1)]
    page.press("**Failed**")
    assert listed() == ["r0", "r1", "r2"]
    assert "Error: make failed" in page.press("**Tool errors**").text


def test_a_reload_keeps_the_demo():
    page = AgentPage()
    other = page.app.selectbox(key="agent_data").set_value("drift").value
    assert page.run().reloaded().desk.shown == other
