import errno
import os
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from watch_tools import happenings, logged

from collapsescope.app.commands import watch
from collapsescope.app.watch import notify, paused
from collapsescope.app.watch.folder import Folder

TWO_FALLS = "step,entropy\n" + "".join(
    f"{step},{0.1 if step % 40 >= 20 else 2}\n" for step in range(70)
)


@pytest.mark.parametrize("writes", range(12))
def test_a_disk_that_fills_at_any_write_costs_no_event(cli, write, monkeypatch, folder, writes):
    sync, left, rests, sent = os.fsync, [writes], [], []

    def sync_while_there_is_room(descriptor):
        left[0] -= 1
        if left[0] < 0 and len(rests) < 3:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 5)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    def sleep(seconds):
        # Messages go out on other threads.
        patience = time.monotonic() + 10
        while len(sent) < 2 and time.monotonic() < patience:
            time.sleep(0.01)
        rests.append((paused(), len(sent)))
        if len(rests) > 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", sync_while_there_is_room)
    monkeypatch.setattr(watch, "time", SimpleNamespace(sleep=sleep, monotonic=time.monotonic))
    monkeypatch.setattr(notify, "_sent", lambda message, address: not sent.append(message["body"]))
    monkeypatch.setenv(notify.VARIABLE, "json://127.0.0.1/never-sent")
    status, out, err = cli("watch", write(TWO_FALLS))
    assert (status, err.count("No space left"), err.count("room again")) == (130, 1, 1)
    is_paused, messages = rests[2]
    assert (is_paused, messages >= 2) == (True, True)
    assert happenings() == [("untested", 20), ("healthy", 40), ("untested", 60)]
    assert (out.count("\n"), len(sent), len(set(sent))) == (3, 3, 3)
    assert [each["id"] for each in Folder(folder).pauses] == [each["id"] for each in logged()[::2]]
    assert (len(list(folder.glob("checkpoints/*"))), list(folder.rglob("*.partial"))) == (2, [])


@pytest.mark.parametrize("obstacle", [".collapse", ".collapse.log", "read-only"])
def test_a_folder_that_cannot_be_written_to_ends_it_at_once(cli, write, monkeypatch, obstacle):
    def refuse(**_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    if obstacle == "read-only":
        monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    else:
        write("", obstacle) if obstacle == ".collapse" else Path(obstacle).mkdir()
    status, _, err = cli("watch", "not-there-yet.csv")
    assert (status, err.count("\n"), "Cannot write" in err) == (2, 1, True)


def test_what_a_kill_left_half_written_is_removed_and_nothing_else(cli, folder):
    others = [".report.pdf.7.partial", "checkpoints/model.pt.partial"]
    own = ["..collapse.pause", ".collapse/.watch-1.json", "checkpoints/.collapse-2026-ab.json"]
    for name in [*others, *(f"{each}.7.partial" for each in own)]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    cli("watch", "run.csv", "--once")
    assert sorted(folder.rglob("*.partial")) == [folder / each for each in others]
