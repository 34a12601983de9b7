"""What was saved stays: under other writers, a kill, a full disk, a move and an upgrade."""

import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from register_tools import decide, entry, latest_bundle, put
from support import RELEASED, ROOT

from collapsescope import InputError
from collapsescope.app.store import database, folder, register

PRELUDE = """
import os, signal, sys
from register_tools import *
from collapsescope.app.store import folder, register
def kill(*_): os.kill(os.getpid(), signal.SIGKILL)
"""
WRITER = """
print("ready", flush=True); input()
for day in range(1, 9):
    put("common", f"2026-01-{day:02}", level=float(sys.argv[1]))
    put("twice", f"2026-01-{day:02}")
    found = register.read()
    assert not found.refused and all(each.file for one in found.systems for each in one.saved)
    decide(register.system("twice").audits[0], "approve", sys.argv[1], str(day))
"""


def start(code, *words):
    paths = [str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + code, *map(str, words)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def counts():
    return {each.name: len(each.saved) for each in register.read().systems}


def decided(name="a"):
    put(name)
    decide(register.system(name).current, "approve", "Board", "Fine")
    return register.read()


def sql(home, statement):
    with closing(sqlite3.connect(home / database.FILE)) as held, held:
        return held.execute(statement).fetchall()


@contextmanager
def room_for(size):
    """The system refuses to write a file past this size, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_processes_write_at_once_to_a_register_that_is_not_there_yet(home):
    writers = [start(WRITER, number) for number in (1, 2, 3)]
    for each in writers:
        each.stdout.readline()
    for each in writers:
        each.stdin.write(b"\n")
        each.stdin.close()
    assert [each.wait() for each in writers] == [0, 0, 0]
    assert counts() == {"common": 24, "twice": 8}
    made = register.system("twice").audits[0].decisions
    assert [each.reason for each in made if each.by == "2"] == list("12345678")
    assert len(made) == 24
    assert len(list((home / "bundles").iterdir())) == 32


def test_a_reader_waits_for_a_save_that_has_named_its_file(monkeypatch):
    put("a")
    readers, note = [], folder._note

    def read_meanwhile(held, seen):
        monkeypatch.setattr(folder, "_note", note)
        readers.append(pool.submit(register.read))
        wait(readers, timeout=0.3)
        note(held, seen)

    monkeypatch.setattr(folder, "_note", read_meanwhile)
    with ThreadPoolExecutor() as pool:
        put("b")
    assert readers[0].result().refused == register.read().refused == {}
    assert latest_bundle("b")


def test_a_kill_while_the_bundle_is_written_leaves_nothing_to_see(home):
    before = decided()
    code = "folder.put(entry('b'), lambda file: (file.write(b'half'), file.flush(), kill()))"
    assert start(code).wait() == -9
    assert register.read() == before
    [left] = (home / "bundles").glob(".*.partial")
    os.utime(left, (0, 0))
    put("b")
    assert counts() == {"a": 1, "b": 1}
    assert not left.exists()


def test_a_kill_before_the_commit_leaves_a_bundle_that_is_taken_in(home):
    decided()
    code = (
        "folder._note = kill\n"
        "folder.put(entry('b'), lambda file: file.write(open(sys.argv[1], 'rb').read()))"
    )
    assert start(code, RELEASED / "locked.zip").wait() == -9
    first, second = sorted(register.read().systems, key=lambda each: each.name)
    assert first.current.decision.by == "Board"
    assert (second.current.verdict, len(second.saved)) == ("untested", 1)
    assert sql(home, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("room", [0, 100], ids=["bundle", "journal"])
def test_a_full_disk_is_named_and_loses_nothing(home, room):
    before = decided()
    with room_for(room):
        with pytest.raises(InputError, match=r"has room.*unharmed"):
            put("b")
        with pytest.raises(InputError, match="has room"):
            decide(before.systems[0].current, "reject", "Board", "No")
        assert register.read() == before
    assert register.read() == before
    assert len(list((home / "bundles").iterdir())) == 1
    put("b")
    assert counts() == {"a": 1, "b": 1}


def test_a_database_that_cannot_grow_keeps_every_decision_that_was_confirmed(home):
    audit = decided().systems[0].current
    made = list(audit.decisions)
    with room_for((home / database.FILE).stat().st_size):
        with pytest.raises(InputError, match="has room"):
            for _ in range(20):
                made.append(decide(audit, "reject", "Board", "No. " * 400))
        assert list(register.system("a").current.decisions) == made
    assert sql(home, "PRAGMA integrity_check") == [("ok",)]


def test_a_copy_of_the_folder_is_the_whole_register(home, tmp_path, monkeypatch):
    before = decided()
    shutil.copytree(home, tmp_path / "copy", copy_function=shutil.copy)
    shutil.rmtree(home)
    monkeypatch.setenv("COLLAPSESCOPE_HOME", str(tmp_path / "copy"))
    with room_for(0):
        assert register.read() == before
    assert register.read() == before
    assert latest_bundle("A").parent == tmp_path / "copy/bundles"


def test_a_bundle_that_is_changed_or_lost_is_missed_until_it_is_back(home):
    before = decided()
    path = latest_bundle("a")
    saved = path.read_bytes()
    for harm in (lambda: path.write_bytes(saved[::-1]), path.unlink):
        harm()
        [system] = register.read().systems
        assert system.needs("2026-01-01") == ["evidence"]
        with pytest.raises(InputError, match="missing or has been changed"):
            decide(system.current, "approve", "Board", "Unseen")
        with pytest.raises(InputError, match="missing or has been changed"):
            register.bundle_of(before.systems[0].current)
    (home / "bundles/renamed.zip").write_bytes(saved)
    assert latest_bundle("a").name == "renamed.zip"


def test_other_bytes_under_a_saved_digest_are_not_taken():
    put("a")
    saved = latest_bundle("a").read_bytes()
    folder.put(entry("a"), lambda file: file.write(b"something else"))
    assert latest_bundle("a").read_bytes() == saved


@pytest.mark.parametrize("table", ["audits", "decisions"])
def test_the_database_itself_refuses_changes(home, table):
    decided()
    for statement in (f"UPDATE {table} SET date = '2000-01-01'", f"DELETE FROM {table}"):
        with pytest.raises(sqlite3.IntegrityError, match="never changed"):
            sql(home, statement)


def test_schema_1_opens_for_good(home):
    with closing(sqlite3.connect(home / database.FILE)) as held:
        held.executescript(Path(__file__).with_name("schema_1.sql").read_text())
    [system] = register.read().systems
    assert (system.name, system.current.verdict, system.due) == ("a", "healthy", "2026-06-30")
    assert sql(home, "PRAGMA user_version") == [(len(database.MIGRATIONS),)]


def test_a_migration_is_applied_once_and_whole_or_not_at_all(home, monkeypatch):
    before, known = decided(), database.MIGRATIONS
    added = "ALTER TABLE audits ADD COLUMN team TEXT"
    monkeypatch.setattr(database, "MIGRATIONS", [*known, [added, "DROP TABLE absent"]])
    with pytest.raises(InputError):
        register.read()
    assert sql(home, "PRAGMA user_version") == [(len(known),)]
    monkeypatch.setattr(database, "MIGRATIONS", [*known, [added]])
    assert register.read() == register.read() == before
    assert sql(home, "SELECT team FROM audits") == [(None,)]


def test_a_newer_schema_is_refused_and_left_as_it_is(home):
    decided()
    sql(home, "PRAGMA user_version = 99")
    before = {each: each.read_bytes() for each in home.rglob("*.*")}
    for attempt in (register.read, lambda: put("b")):
        with pytest.raises(InputError, match="newer collapsescope"):
            attempt()
    assert {each: each.read_bytes() for each in home.rglob("*.*")} == before


def test_a_damaged_database_is_named_with_the_way_out(home):
    (home / database.FILE).write_bytes(b"not SQLite" * 100)
    with pytest.raises(InputError, match=r"Put back register\.sqlite from a copy"):
        register.read()
