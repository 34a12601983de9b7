import gc
import json
import stat
import tracemalloc
from datetime import date, timedelta

import pytest
from pypdf import PdfReader
from scipy.stats import binomtest
from support import NO_MODELS

import collapsescope
from collapsescope.app.agents import batch, pipeline
from collapsescope.app.models.cache import DiskCache
from collapsescope.app.read.transcripts import folders


@pytest.fixture(autouse=True)
def measured(monkeypatch, tmp_path):
    """The runs that were checked. No model is loaded."""
    seen = []

    def measure(run, check, policy, progress, **options):
        seen.append(run.file)
        run.tried[check] = pipeline._models(policy)[check]

    monkeypatch.setattr(pipeline, "measure", measure)
    monkeypatch.setenv("COLLAPSESCOPE_CACHE", str(tmp_path / "cache"))
    return seen


def run(*steps, **facts):
    messages = [{"role": "user", "content": "Mend the order."}]
    for tool, argument, result in steps or [("look", "1", "fine")]:
        call = {"id": "c", "function": {"name": tool, "arguments": argument}}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": result},
        ]
    return {**facts, "messages": messages}


LOOP = [("pay", "7", "Error: card declined")] * 6


def lines(runs):
    return "".join(json.dumps(one) + "\n" for one in runs)


def test_the_public_fleet(cli, shared, write, tmp_path):
    path, policy = shared / "fleet/gpt-4o-airline.json.gz", write(NO_MODELS, "COLLAPSE.md")
    fleet = json.loads(cli("agent", path, "--policy", policy, "--json", "--by", "task")[1])["fleet"]
    exact = binomtest(116, 200).proportion_ci()
    assert (fleet["runs"], fleet["failed"], fleet["cost"]) == (200, 116, None)
    assert (fleet["failed_low"], fleet["failed_high"]) == pytest.approx(exact)
    assert [tool["errors"] for tool in fleet["tools"][:4]] == [42, 30, 1, 0]
    assert [group["runs"] for group in fleet["groups"]] == [4] * 50


def test_figures_groups_and_healthy_runs_counted_not_listed(cli, write, tmp_path):
    runs = [run(id=f"good{n}", version="a", success=True, note="private") for n in range(9)]
    runs += [run(*LOOP, id=f"bad{n}", version="b", reward=0.0) for n in range(2)]
    path = write(lines([*runs, run(id="open", version="b")]), "runs.jsonl")
    status, out, _ = cli("agent", path, "--report", tmp_path / "r.pdf")
    report = " ".join(PdfReader(tmp_path / "r.pdf").pages[0].extract_text().split())
    for told in (out, report):
        assert "Of 12 runs, 2 set off a trigger; 2 of the 11 with an outcome failed" in told
        assert ("bad1" in told, "good" in told) == (True, False)
    found = collapsescope.check_agent(path, by="version").to_dict()
    assert "private" not in json.dumps(found)
    assert [
        (group["value"], group["runs"], group["failed"], group["failed_of"], group["looped"])
        for group in found["fleet"]["groups"]
    ] == [("b", 3, 2, 2, 2), ("a", 9, 0, 9, 0)]
    assert found["transcripts"][9]["tool_errors"] == {"pay": [1, 2, 3, 4, 5, 6]}
    status, _, err = cli("agent", path, "--by", "colour")
    assert (status, "version" in err) == (2, True)


def test_a_group_is_one_however_its_name_is_spaced_or_accented(write):
    spellings = "v\xe9", " v\xe9 ", "ve\u0301\xa0", " "
    path = write(lines(run(version=spelling) for spelling in spellings), "runs.jsonl")
    groups = collapsescope.check_agent(path, by="version").to_dict()["fleet"]["groups"]
    assert {group["value"]: group["runs"] for group in groups} == {"v\xe9": 3, "(not recorded)": 1}


def test_cost_is_at_list_prices_with_the_cache_and_unknown_otherwise():
    def cost(model):
        usage = {"input_tokens": 1000, "cache_read_input_tokens": 10_000, "output_tokens": 200}
        reply = {"role": "assistant", "content": "Done", "model": model, "usage": usage}
        return collapsescope.check_agent([reply]).to_dict()["fleet"]["cost"]

    # $3 a million tokens in, $0.30 from the cache and $15 out.
    assert (cost("claude-sonnet-4-5"), cost("our-own-7b")) == (pytest.approx(0.009), None)


def test_a_second_pass_checks_only_what_is_new(tmp_path, measured):
    folder = tmp_path / "runs"
    folder.mkdir()
    for name in "abc":
        (folder / f"{name}.json").write_text(json.dumps(run(*LOOP)))
    first = collapsescope.check_agent(folder).to_dict()["transcripts"]
    (folder / "d.json").write_text(json.dumps(run()))
    (folder / "a.json").write_text(json.dumps(run()))
    measured.clear()
    second = collapsescope.check_agent(folder).to_dict()["transcripts"]
    assert (measured, second[1:3]) == (["runs/a.json", "runs/d.json"], first[1:])
    assert stat.S_IMODE(DiskCache(()).path.stat().st_mode) == 0o600
    collapsescope.check_agent(folder, context_window=99)
    assert len(measured) == 6


def test_a_run_keeps_little_in_memory(tmp_path):
    def kept(size):
        folder = tmp_path / str(size)
        folder.mkdir()
        for number in range(size):
            (folder / f"{number}.json").write_text(json.dumps(run(id=number, success=True)))
        collapsescope.check_agent(folder)
        tracemalloc.start()
        checks = collapsescope.check_agent(folder)
        gc.collect()
        used, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert not checks.triggered
        return used

    assert (kept(250) - kept(50)) / 200 < 1_600


def test_a_fleet_has_one_headline_one_action_and_no_note_that_changes_nothing(cli, write):
    path = write(lines([*(run(id=n) for n in range(11)), run(*LOOP)]), "runs.jsonl")
    _, out, err = cli("agent", path, "--policy", write(NO_MODELS, "COLLAPSE.md"))
    assert out.splitlines()[0] == "1 of 12 runs set off a trigger"
    assert (out.count("Next: "), "went round in a loop" in out) == (1, False)
    assert ("--context-window" in err, "--coherence" in err, "usage" in err) == (True, False, False)


def test_pieces_and_workers_give_what_one_reading_gives(write, monkeypatch, tmp_path):
    runs = [run(*LOOP[: n % 7], **({"id": n % 5} if n % 2 else {})) for n in range(30)]
    path, policy = write(lines(runs), "runs.jsonl"), write(NO_MODELS, "COLLAPSE.md")
    whole = collapsescope.check_agent(path, policy=policy, no_cache=True).to_dict()
    for module in (folders, batch):
        monkeypatch.setattr(module, "PIECE_BYTES", 2000)
    monkeypatch.setattr(batch, "PARALLEL_BYTES", 0)
    checks = collapsescope.check_agent(path, policy=policy, no_cache=True)
    assert checks.to_dict() == whole
    assert checks._checked.focus().run.title == checks._audit.ranked[0].title


def test_compare_tells_a_real_change_from_chance(cli, write, tmp_path):
    def with_failures(failures, name):
        return write(lines(run(success=n >= failures) for n in range(40)), f"{name}.jsonl")

    old, same, bad = map(with_failures, (4, 6, 24), ("old", "same", "bad"))
    gate = "--fail-on", "warning"
    assert [cli("compare", *pair, *gate)[0] for pair in ((old, same), (bad, old))] == [0, 0]
    status, out, _ = cli("compare", old, bad, *gate, "--json", "--report", tmp_path / "r.pdf")
    failed = json.loads(out)["differences"][0]
    assert (status, failed["measure"], failed["before"], failed["after"]) == (1, "failed", 0.1, 0.6)
    # 24 of 40 reaches down to 0.4333, and 4 of 40 up to 0.2366: 0.5 - √(0.1667² + 0.1366²).
    assert failed["low"] == pytest.approx(0.2845, abs=1e-3)
    assert "bad.jsonl is worse" in PdfReader(tmp_path / "r.pdf").pages[0].extract_text()
    assert cli("compare", old)[0] == 2


@pytest.mark.parametrize(("later_tools", "healthy"), [("abcdefgh", True), ("aaaaaaaa", False)])
def test_a_fleet_that_narrows_to_one_tool_is_judged_over_time(write, later_tools, healthy):
    runs = [
        run(
            *[
                (tool, str(n), "fine")
                for n, tool in enumerate(later_tools if day > 14 else "abcdefgh")
            ],
            date=str(date(2026, 3, 1) + timedelta(day)),
        )
        for day in range(25)
        for _ in range(5)
    ]
    checks = collapsescope.check_agent(write(lines(runs), "runs.jsonl"), by="day")
    fleet = checks.to_dict()["fleet"]
    assert ("relies on fewer tools" in repr(checks)) != healthy
    assert (fleet["over_time"]["verdict"] == "healthy", len(fleet["groups"])) == (healthy, 25)
