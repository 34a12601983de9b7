"""Folders, archives and the limit on a turn."""

import gzip
import io
import json
import sys

import pyarrow as pa
import pytest

from collapsescope.app.agents.batch import check_paths
from collapsescope.app.errors import InputError
from collapsescope.app.read import limits
from collapsescope.app.read.source import Source
from collapsescope.app.read.transcripts.documents import read_text
from collapsescope.app.read.transcripts.folders import find_logs
from collapsescope.app.read.transcripts.read import from_messages, read_transcripts
from collapsescope.core.agent.policy import BUILT_IN

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile


def chat(text="Done"):
    return [{"role": "user", "content": "Go"}, {"role": "assistant", "content": text}]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def checked(*paths):
    return check_paths(paths, BUILT_IN["spec"], None, use_cache=False).audit.transcripts


def eval_log(raw):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("_journal/start.json", "{}")
        archive.writestr("samples/1_epoch_1.json", b'{"messages": %s}' % raw)
    return packed.getvalue()


def test_a_folder_is_its_transcripts_and_names_the_rest(tmp_path):
    strays = {"README.md": "Runs", "cut.json": '[{"role": "us', "settings.json": {"a": 1}}
    files = {"a/run.json": chat(), "b/run.json": chat(), ".git/x.json": chat(), **strays}
    found = checked(write(tmp_path / "logs", files))
    assert [run.file for run in found] == ["logs/a/run.json", "logs/b/run.json"]
    notes = [note for note in found[0].notes if note.startswith("Skipped")]
    assert [note.partition(":")[0] for note in notes] == [f"Skipped logs/{name}" for name in strays]
    assert "cut off" in notes[1]
    assert notes[2] == "Skipped logs/settings.json: This is not a transcript in a known format."
    with pytest.raises(InputError, match=r"^settings\.json: This is not a transcript"):
        checked(tmp_path / "logs", tmp_path / "logs" / "settings.json")


def test_a_folder_without_transcripts_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no transcript in .*notes\.txt"):
        checked(write(tmp_path, {"notes.txt": "hello"}))


def test_a_file_for_each_event_is_one_run(tmp_path):
    events = {
        f"run/events/{at}.json": {"source": "agent", "action": "message", "message": str(at)}
        for at in range(12)
    }
    [log] = find_logs([write(tmp_path, events)])
    [run] = read_transcripts(log.open())
    assert [turn.text for turn in run.turns] == list(map(str, range(12)))


def test_a_file_for_each_message_is_one_run_and_a_file_for_each_run_is_not(tmp_path):
    said = [message for at in range(6) for message in chat(str(at))]
    files = {f"a/msg_{at}.json": {"message": message} for at, message in enumerate(said)}
    files |= {f"b/run_{at}.json": {"messages": chat()} for at in range(3)}
    joined, *others = find_logs([write(tmp_path, files)])
    [run] = read_transcripts(joined.open())
    assert ([turn.text for turn in run.turns], len(others)) == (list("012345"), 3)


PACKINGS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "zstd": lambda raw: pa.compress(raw, "zstd", asbytes=True),
    "eval": eval_log,
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_turn_past_the_limit_is_refused_however_it_is_packed(packing, monkeypatch):
    monkeypatch.setattr(limits, "TURN_CHARACTERS", 1000)

    def read(size):
        raw = json.dumps(chat("x" * size)).encode()
        return read_transcripts(Source("log", PACKINGS[packing](raw)))

    assert read(900)[0].turns[0].text == "x" * 900
    with pytest.raises(InputError, match="more than 1,000 characters in turn 1"):
        read(1100)


def test_a_turn_of_many_pieces_is_held_to_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "TURN_CHARACTERS", 1000)
    with pytest.raises(InputError, match="turn 1"):
        from_messages(chat(["piece"] * 300))


def test_reading_stops_inside_an_endless_string(monkeypatch):
    monkeypatch.setattr(limits, "TURN_CHARACTERS", 10**6)
    stream = io.BytesIO(json.dumps(chat('a "b" \\' * 10**6)).encode())
    with pytest.raises(InputError, match="one turn"):
        read_text(stream, "utf-8")
    assert stream.tell() < 3 * 10**6
    many = json.dumps(chat("ends in \\") * 40_000)
    assert read_text(io.BytesIO(many.encode()), "utf-8") == many


def test_a_cut_off_eval_log_says_so():
    with pytest.raises(InputError, match="cut off"):
        read_transcripts(Source("log", eval_log(b"[]")[:-30]))
