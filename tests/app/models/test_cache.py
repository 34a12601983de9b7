import os

import numpy as np
import pytest

from collapsescope.app.models.cache import FOLDER_VARIABLE, DiskCache


@pytest.mark.parametrize("kept", [0.001, 0.05, 0.3, 0.6, 0.97, 0.995, 0.9999])
def test_a_cache_that_was_cut_off_gives_nothing_wrong_and_heals(tmp_path, monkeypatch, kept):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    random, cache = np.random.default_rng(0), DiskCache(["model"])
    values = {str(at): random.bytes(size) for at, size in enumerate([1500] * 30 + [90_000])}
    cache.put(values)
    whole = cache.path.read_bytes()
    cache.path.write_bytes(whole[: int(len(whole) * kept)])

    found = cache.get(list(values))
    assert found.items() <= values.items()
    cache.put({text: value for text, value in values.items() if text not in found})
    cache.put(values)
    assert cache.get(list(values)) == values


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize("already_there", [False, True])
def test_only_its_owner_can_read_the_cache(tmp_path, monkeypatch, already_there):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    tmp_path.chmod(0o755)
    cache = DiskCache(["model"])
    if already_there:
        cache.put({"older": b"vector"})
        cache.path.chmod(0o644)
    cache.put({"text": b"vector"})
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    assert cache.get(["text"]) == {"text": b"vector"}
