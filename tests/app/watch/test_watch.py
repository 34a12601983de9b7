import json
import random
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from aiosmtpd.controller import Controller
from browser_tools import COMMAND
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import DEMOS

from collapsescope.app.analysis import output
from collapsescope.app.dashboard.live_feed import Feed
from collapsescope.app.watch import Guard, notify, paused
from collapsescope.app.watch.events import respond
from collapsescope.app.watch.folder import Folder

NO_MODELS = "model_drift:\n  enabled: false\ncoherence_degradation:\n  enabled: false\n"
WIDE = (DEMOS / "synthetic_contraction_untested.csv").read_bytes()
ROWS = [
    (step, state)
    for step in range(16)
    for state in np.random.default_rng(step).permutation(["a"] * (8 + 2 * step) + list("bcde") * 8)[
        :40
    ]
    if step < 13
] + [(step, "a") for step in (13, 14, 15) for _ in range(40)]
FILES = {
    "wide": WIDE,
    "events": (
        "step,state\r\n" + "".join(f'{step},"{state}"\r\n' for step, state in ROWS)
    ).encode(),
    "jsonl": "".join(
        json.dumps({"step": step, "state": state}) + "\n" for step, state in ROWS
    ).encode(),
    "metrics": (
        "step,entropy\n" + "".join(f"{step},{2 - step / 10:.1f}\n" for step in range(18))
    ).encode(),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def logged(folder=Path()):
    log = folder / ".collapse.log"
    return (
        [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
        if log.exists()
        else []
    )


def happenings(folder=Path()):
    return [(each["collapse_type"], each.get("step", each.get("turn"))) for each in logged(folder)]


def replay(content, cuts, folder):
    file, notifier = folder / "run", notify.Notifier(folder, "")
    feed = Feed(file, Folder(folder).state.parent, read_only=False)
    for start, end in zip([0, *cuts], [*cuts, len(content)], strict=True):
        with file.open("ab") as out:
            out.write(content[start:end])
        for events in feed.follower.poll():
            respond(events, feed.folder, notifier)
    return feed.follower.watch


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(sorted(FILES)), st.lists(st.floats(0, 1), max_size=12))
def test_any_cutting_gives_audits_verdicts_and_the_same_events(tmp_path_factory, audit, name, cuts):
    content, (cut, whole) = FILES[name], (tmp_path_factory.mktemp("watch") for _ in range(2))
    watch = replay(content, sorted(int(each * len(content)) for each in cuts), cut)
    replay(content, [], whole)
    expected = audit(cut / "run", "--thresholds", watch.saved.with_suffix(".thresholds.json"))[
        "runs"
    ]
    assert json.loads(output.dumps(output.to_json(watch.audit)))["runs"] == expected
    assert happenings(cut) == happenings(whole)
    assert paused(cut)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(0, 1), max_size=8))
def test_any_cutting_of_a_transcript_gives_its_one_event(tmp_path_factory, cuts):
    messages = json.loads((DEMOS / "synthetic_agent_loop.json").read_bytes())["messages"]
    content, folder = (
        "".join(json.dumps(each) + "\n" for each in messages).encode(),
        tmp_path_factory.mktemp("agent"),
    )
    replay(content, sorted(int(each * len(content)) for each in cuts), folder)
    assert happenings(folder) == [("repetition", 19)]
    [checkpoint] = (folder / "checkpoints").iterdir()
    assert json.loads(checkpoint.read_bytes())["compacted_context"]["constraints"] == [
        "Never delete the invoices table."
    ]


def test_missing_hovering_approved_and_replaced(cli, write):
    assert cli("watch", "data.csv", "--once")[0] == 0
    hovering = "step,entropy\n" + "".join(
        f"{step},{2 if step < 6 else 0.9 + step % 2 / 5}\n" for step in range(60)
    )
    write(hovering)
    for _ in range(2):
        assert cli("watch", "data.csv", "--once", "--fail-on", "untested")[0] == 0
    assert happenings() == [("untested", 6)]
    assert "Checkpoint: checkpoints/collapse-" in cli("approve", "--by", "Risk team")[1]
    cli("watch", "data.csv", "--once")
    assert (paused(), logged()[-1]["approved_by"]) == (False, "Risk team")
    write(FILES["metrics"])
    assert cli("watch", "data.csv", "--once", "--fail-on", "warning")[0] == 1
    assert paused()


def test_the_flag_clears_one_pause(cli, write, monkeypatch):
    cli("watch", write(FILES["metrics"]), "--once")
    monkeypatch.setenv("COLLAPSE_CLEARED", "true")
    cli("watch", "data.csv", "--once")
    assert not paused()
    for _ in range(2):
        cli("watch", write(WIDE), "--once")
    assert paused()


def test_checkpoints_stay_inside_and_the_newest_five_are_kept(folder):
    (folder / "work").mkdir()
    (folder / "work/link").symlink_to(folder)
    work = Folder(folder / "work")
    for number, location in enumerate(["../x.json", f"{folder}/x.json", "link/x.json"] * 3):
        assert work.checkpoint(f"{number:016x}", location, {}).startswith("checkpoints/")
    assert sorted(each.name[-6] for each in (folder / "work/checkpoints").iterdir()) == list(
        "45678"
    )
    assert [each.name for each in folder.iterdir()] == ["work"]


def test_killed_at_any_moment_it_loses_and_repeats_nothing(write, folder):
    file = write(
        "step,entropy\n"
        + "".join(f"{step},{0.5 if step % 12 > 5 else 2}\n" for step in range(1200))
    )
    log = folder / ".collapse.log"
    for size in (1, 8_000, 30_000):
        watcher = subprocess.Popen([COMMAND, "watch", file], stdout=subprocess.DEVNULL)
        while not log.exists() or log.stat().st_size < size:
            assert watcher.poll() is None
            time.sleep(random.Random(size).uniform(0.001, 0.005))
        watcher.kill()
        watcher.wait()
        assert paused()
    with log.open("ab") as torn:
        torn.write(b'{"format": 1, "collapse_ty')
    with file.open("a") as more:
        more.write("".join(f"{step},2\n" for step in range(1200, 1206)))
    subprocess.run([COMMAND, "watch", file, "--once"], check=True, capture_output=True)
    assert happenings() == [
        ("untested" if step % 12 else "healthy", step) for step in range(6, 1201, 6)
    ]


def test_mail_and_a_webhook_that_fails_once(cli, write, monkeypatch, folder):
    mails, posts = [], []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            mails.append(envelope.content)
            return "250 OK"

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(posts) == 1 else 200)
            self.end_headers()

        def log_message(self, *ignored):
            pass

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    smtp, http = (
        Controller(Mailbox(), hostname="127.0.0.1", port=port),
        HTTPServer(("127.0.0.1", 0), Hook),
    )
    smtp.start()
    threading.Thread(target=http.serve_forever, daemon=True).start()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv(
        notify.VARIABLE,
        f"mailto://127.0.0.1:{port}?from=a@example.com&to=b@example.com "
        f"json://me:s3cret@127.0.0.1:{http.server_port}/t0ken",
    )
    try:
        status, out, err = cli(
            "watch",
            write("step,entropy\n" + "".join(f"{at},{2 * (at < 6)}\n" for at in range(8))),
            "--once",
        )
    finally:
        smtp.stop()
        http.shutdown()
        http.server_close()
    assert (status, len(mails), len(posts)) == (0, 1, 2)
    assert "At step 6" in posts[1]["message"]
    assert [kind for kind, _ in happenings()] == ["untested", "delivery"]
    written = (
        out
        + err
        + "".join(each.read_text(encoding="utf-8") for each in folder.rglob("*") if each.is_file())
    )
    assert "s3cret" not in written
    assert "t0ken" not in written


def test_a_guard_compacts_and_keeps_the_essentials(write):
    guard = Guard(
        write(
            NO_MODELS
            + "summarization_checkpoints:\n  interval_tokens: 900\n  summary_target_tokens: 50\n",
            "COLLAPSE.md",
        )
    )
    messages, actions = (
        [{"role": "system", "content": "Never push."}, {"role": "user", "content": "Count."}],
        [],
    )
    for turn in range(30):
        reply = {"role": "assistant", "content": " ".join(f"w{turn}x{word}" for word in range(60))}
        decision = guard.check([*messages, reply, {"role": "user", "content": "More."}])
        messages = decision.messages
        actions.append(decision.action)
        assert (messages[0]["content"], messages[1]["content"][:6], messages[-2]) == (
            "Never push.",
            "Count.",
            reply,
        )
    assert set(actions) == {"go on", "compact"}
    assert len(messages) < 32
