import os
import subprocess
import sys

import numpy as np
import pytest
from support import DEMOS

from collapsescope.app.models import cache, embedding
from collapsescope.app.models.embedding import Embedding, Identity, open_encoder
from collapsescope.app.read.source import no_progress


class Counting:
    """A stand-in encoder that records what it is asked for."""

    def __init__(self, revision="1"):
        self.identity, self.asked = Identity("counting", revision, "test"), []

    def encode(self, texts):
        self.asked += texts
        return [Embedding(np.array([len(text), 1], np.float32), 1) for text in texts]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    return tmp_path


def test_only_what_is_new_is_embedded(folder):
    encoder, newer = Counting(), Counting("2")
    embedding.embed(["a", "bb", "a"], encoder, no_progress)
    vectors, _ = embedding.embed(["bb", "ccc", "a"], encoder, no_progress)
    embedding.embed(["a"], newer, no_progress)
    assert (encoder.asked, newer.asked, vectors[:, 0].tolist()) == (
        ["a", "bb", "ccc"],
        ["a"],
        [2, 3, 1],
    )


def test_an_interrupted_job_resumes(folder, monkeypatch):
    monkeypatch.setattr(embedding, "BATCH_CHARACTERS_PER_CORE", 1)
    encoder, texts = Counting(), [f"text {number}" for number in range(9)]

    def stop_half_way(share, doing):
        if share > 0.5:
            assert "left" in doing
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embedding.embed(texts, encoder, stop_half_way)
    embedding.embed(texts, encoder, no_progress)
    assert encoder.asked == texts


def test_the_cache_is_bounded_and_survives_damage(folder):
    disk = cache.DiskCache(["m"], max_bytes=400_000)
    for batch in range(20):
        disk.put({f"{batch} {number}": bytes(1500) for number in range(50)})
    assert disk.path.stat().st_size < 600_000
    assert list(disk.get(["0 0", "19 49"])) == ["19 49"]
    disk.path.write_bytes(b"not a database" * 999)
    assert disk.get(["19 49"]) == {}
    disk.put({"again": b"1"})
    assert disk.get(["again"]) == {"again": b"1"}


def test_two_writers_and_a_kill_leave_every_entry_whole(folder):
    script = (
        "import sys; from collapsescope.app.models.cache import DiskCache\n"
        "for at in range(0, 10**6, 20):\n"
        "    keys = [f'{sys.argv[1]}{n}' for n in range(at, at + 20)]\n"
        "    DiskCache(['m']).put({key: key.encode() * 99 for key in keys}); print(flush=True)"
    )
    writers = [
        subprocess.Popen([sys.executable, "-c", script, name], stdout=subprocess.PIPE)
        for name in "ab"
    ]
    for writer in writers * 5:
        writer.stdout.readline()
    for writer in writers:
        writer.kill()
        writer.communicate()
    found = cache.DiskCache(["m"]).get([f"{name}{n}" for name in "ab" for n in range(5000)])
    assert {"a99", "b99"} <= found.keys()
    assert all(value == key.encode() * 99 for key, value in found.items())


TEXTS = ["The cat sat on the mat.", "Interest rates rose again.", "bread " * 300 + "galaxy " * 300]


def test_the_fast_path_agrees_with_the_reference_and_covers_long_texts():
    pytest.importorskip("sentence_transformers")
    fast, reference = (
        open_encoder(None, backend).encode([*TEXTS, "galaxy " * 200, "bread " * 200])
        for backend in ("fast", "reference")
    )
    for ours, theirs in zip(fast, reference, strict=True):
        assert ours.vector @ theirs.vector > 0.97
        assert ours.pieces == theirs.pieces
    assert fast[2].pieces == 3
    assert fast[2].vector @ fast[3].vector > fast[4].vector @ fast[3].vector + 0.2
    np.testing.assert_array_equal(
        open_encoder(None, "fast").encode(TEXTS[:1])[0].vector, fast[0].vector
    )


def run_audit(file, environment=None):
    script = (
        "import sys; from collapsescope.app.cli import main; status = main(['audit', sys.argv[1]]);"
        "assert 'torch' not in sys.modules; sys.exit(status)"
    )
    command = [sys.executable, "-c", script, DEMOS / file]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | (environment or {})
    )


def test_text_needs_no_torch(folder):
    assert run_audit("templates/text.csv").returncode == 0


def test_with_no_model_text_says_what_to_do_and_the_rest_works(folder):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder), "HF_HUB_CACHE": str(folder)}
    refused = run_audit("templates/text.csv", offline)
    assert (refused.returncode, "--encoder" in refused.stderr) == (2, True)
    for file in ("templates/vectors.csv", "distilgpt2_self_training.csv.gz"):
        assert run_audit(file, offline).returncode == 0
