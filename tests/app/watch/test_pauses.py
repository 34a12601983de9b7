import json
import os
from pathlib import Path

import pytest
from watch_tools import LOOPS_ONLY, happenings, logged, session, step_of

from collapsescope.app.dashboard.feeds import Feed
from collapsescope.app.watch import paused
from collapsescope.app.watch.folder import Folder, identity

LOOP = range(8, 20)


@pytest.fixture
def watch(cli, write):
    policy = write(LOOPS_ONLY, "COLLAPSE.md")
    return lambda content, *words: cli(
        "watch", write(content, "log.jsonl"), "--once", "--policy", policy, *words
    )


def marker():
    return json.loads(Path(".collapse.pause").read_bytes())


def test_an_approved_loop_stays_approved_as_runs_join_it(watch, cli):
    watch(session("a", LOOP))
    cli("approve", "--by", "Risk team")
    watch(session("a", LOOP) + session("b"))
    watch(session("c") + session("a", range(8, 30), 30) + session("b"))
    assert (paused(), [kind for kind, _ in happenings()]) == (False, ["repetition", "approval"])


@pytest.mark.parametrize(
    "content",
    [
        session("b", LOOP),
        session("a", LOOP) + session("a", LOOP).replace('"a"}', '"b"}'),
        session("a", [*LOOP, *range(45, 60)], 60),
    ],
    ids=["the task run again", "a copy of the run", "a second loop"],
)
def test_another_loop_pauses_again(watch, cli, content):
    watch(session("a", LOOP))
    cli("approve", "--by", "Risk team")
    watch(content)
    assert [kind for kind, _ in happenings()] == ["repetition", "approval", "repetition"]
    assert paused()


def test_a_loop_that_the_first_release_logged_is_not_told_again(watch):
    watch(session("a", LOOP))
    [entry] = logged()
    Path(".collapse.pause").unlink()
    # Its id came from the file, the run's name, task and start, the check and the turn.
    entry["id"] = identity("log.jsonl", "", "Fix the build.", None, "repetition", entry["turn"])
    Path(".collapse.log").write_text(json.dumps(entry) + "\n", encoding="utf-8")
    watch(session("a", LOOP) + session("b", LOOP))
    assert [each["session_id"] for each in logged()] == ["log.jsonl", "log.jsonl: b"]


def test_each_pause_needs_its_own_approval(watch, cli):
    watch(session("a", LOOP) + session("b"))
    first = marker()
    watch(session("a", LOOP) + session("b", range(20, 32), 32))
    assert marker() | {"also_waiting": []} == first
    assert cli("approve", "--list")[1].count("Checkpoint: ") == 2
    out = cli("approve", "--by", "Ops")[1]
    assert (out.startswith("log.jsonl: a: "), "Still paused" in out, paused()) == (True,) * 3
    second = marker()
    assert second["session_id"] == "log.jsonl: b"
    # Someone else who saw the first must not clear the second.
    assert cli("approve", first["id"][:6], "--by", "Late")[0] == 2
    assert not Folder(Path()).approve("Late", first["id"])
    assert cli("approve", second["id"][:6], "--by", "Risk team")[0] == 0
    approvals = [(each["approves"], each["approved_by"]) for each in logged()[2:]]
    assert (paused(), approvals) == (False, [(first["id"], "Ops"), (second["id"], "Risk team")])


def test_a_marker_made_by_hand_is_a_pause_of_its_own(watch, cli, monkeypatch):
    Path(".collapse.pause").touch()
    watch(session("a", LOOP))
    assert "made by hand" in cli("approve", "--by", "Ops")[1]
    assert marker()["collapse_type"] == "repetition"


def test_the_flag_clears_only_the_oldest_pause(watch, monkeypatch):
    watch(both := session("a", LOOP) + session("b", LOOP))
    monkeypatch.setenv("COLLAPSE_CLEARED", "true")
    watch(both)
    watch(both)
    assert marker()["session_id"] == "log.jsonl: b"


def test_an_approved_break_stays_approved_as_runs_join_its_folder(cli, folder):
    for name, low in (("a", 0.1), ("b", 2), ("c/d", 2)):
        (folder / "runs" / name).mkdir(parents=True)
        rows = "".join(f"{step},{2 if step < 9 else low}\n" for step in range(15))
        (folder / "runs" / name / "progress.csv").write_text(f"step,entropy\n{rows}", "utf-8")
        cli("watch", "runs", "--once")
        cli("approve", "--by", "Ops")
    assert [kind for kind, _ in happenings()] == ["untested", "approval"]


def test_the_page_finds_the_run_that_paused(watch, folder):
    watch(session("a", LOOP))
    watch(session("healthy") + session("worse", range(2, 40), 40) + session("a", LOOP))
    feed = Feed(folder / "log.jsonl", folder)
    feed.advance()
    titles = [feed.run_of(each).run.title for each in feed.folder.pauses]
    assert titles == ["log.jsonl: a", "log.jsonl: worse"]
    assert feed.run_of({"id": "0", "session_id": "guard-1"}) is None


SNAPSHOT = {"type": "file-history-snapshot", "messageId": "m", "snapshot": {}}
QUEUED = {"type": "queue-operation", "operation": "enqueue", "timestamp": "2026-01-01T10:00:00Z"}
ASKED = {"type": "user", "uuid": "u", "message": {"role": "user", "content": "Fix it."}}


@pytest.mark.parametrize(
    "lines",
    [
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Fix it."}],
        [QUEUED, SNAPSHOT, ASKED, *[SNAPSHOT] * 9],
        [{"type": "session_meta", "timestamp": "2026-01-01T10:00:00Z", "payload": {"id": "s"}}],
    ],
    ids=["messages", "claude code", "codex"],
)
def test_a_transcripts_first_lines_are_waited_on(watch, lines):
    for end in range(1, len(lines) + 1):
        status, _, err = watch("".join(json.dumps(each) + "\n" for each in lines[:end]))
        assert (status, "repl" in err, "--" in err) == (0, True, False), err


def test_a_document_caught_half_written_is_still_a_transcript(write, folder):
    content = json.dumps({"messages": step_of(0) + step_of(1)}, indent=1).encode()
    feed = Feed(write(content, "log.json"), folder)
    next(feed.follower.poll())
    write(content[: content.index(b"\n", len(content) // 2) + 1], "log.json")
    feed.advance()
    assert "JSON is damaged or cut off" in str(feed.follower.problem)


def test_fail_on_trigger_cannot_pass_where_no_check_could_run(watch):
    asked = json.dumps({"role": "user", "content": "Fix it."}) + "\n"
    blanked = json.dumps({"role": "assistant", "content": "[REDACTED]"}) + "\n"
    for content in (asked, (asked + blanked) * 9):
        status, _, err = watch(content, "--fail-on-trigger")
        assert (status, "No check could run" in err, watch(content)[0]) == (2, True, 0)
    assert [watch(session("a", each), "--fail-on-trigger")[0] for each in ((), LOOP)] == [0, 1]


def test_a_folder_of_transcripts_is_refused_as_such(cli, folder):
    (folder / "logs").mkdir()
    asked = [
        ASKED | {"uuid": str(at), "timestamp": f"2026-01-01T10:00:{at:02}Z"} for at in range(9)
    ]
    reply = {"type": "assistant", "message": {"role": "assistant", "content": "Done."}}
    lines = [*asked, reply | {"timestamp": "2026-01-01T10:01:00Z"}]
    (folder / "logs/a.jsonl").write_text("".join(json.dumps(e) + "\n" for e in lines), "utf-8")
    status, _, err = cli("watch", "logs", "--once")
    assert (status, "holds transcripts" in err) == (2, True), err


@pytest.mark.parametrize("seen_on_the_way", [True, False])
def test_a_rerun_that_repeats_an_approved_run_pauses_again(watch, cli, seen_on_the_way):
    watch(session("a", LOOP))
    cli("approve", "--by", "Ops")
    cli("watch", "log.jsonl", "--once", "--policy", "COLLAPSE.md")
    assert not paused()
    if seen_on_the_way:
        watch(session("a", turns=3))
    for _ in range(2):
        watch(session("a", LOOP))
    assert [kind for kind, _ in happenings()] == ["repetition", "approval", "repetition"]


def test_each_of_two_loops_pauses(shared, watch):
    watch((shared / "cases/agents-at-work/second_loop_after_six_turns.jsonl").read_bytes())
    assert len(Folder(Path()).pauses) == 2


def test_a_waiting_pause_keeps_its_checkpoint(watch):
    watch("".join(session(name, LOOP) for name in "abcdefg"))
    assert [Path(pause["checkpoint"]).exists() for pause in Folder(Path()).pauses] == [True] * 7


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_only_their_owner_can_read_the_files(watch):
    Path(".collapse.log").touch(0o644)
    watch(session("a", LOOP))
    written = [*Path().glob(".collapse*"), *Path("checkpoints").iterdir()]
    assert [path.stat().st_mode & 0o077 for path in written] == [0] * 4
