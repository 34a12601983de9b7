import pytest
from support import needs_models

from collapsescope.app.errors import InputError
from collapsescope.app.models import cache, hub, nli
from collapsescope.app.read.source import no_progress


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """The pairs that reach a stand-in model."""
    seen = []

    def score(_, pairs):
        seen.extend(pairs)
        return [len(sentence) / 100 for _, sentence in pairs]

    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(nli, "_locate", lambda: hub.ModelFiles("stand-in", tmp_path, "1"))
    monkeypatch.setattr(nli, "_score", score)
    return seen


def test_each_pair_is_scored_once_and_the_order_is_kept(asked):
    long, short, new = ("r", "aaa"), ("r", "a"), ("ra", "aa")
    assert nli.contradictions([long, short, long], no_progress) == [0.03, 0.01, 0.03]
    assert nli.contradictions([new, short], no_progress) == [0.02, 0.01]
    nli.contradictions([short], no_progress, use_cache=False)
    assert asked == [short, long, new, short]


def test_progress_gives_the_time_left(asked):
    reports = []
    nli.contradictions([("r", str(n)) for n in range(400)], lambda *each: reports.append(each))
    shares = [share for share, _ in reports]
    assert shares == sorted(shares)
    assert 0 < shares[-1] < 1
    assert reports[-1][1].endswith("s left")


def test_the_extra_is_needed_only_when_there_are_pairs(monkeypatch):
    monkeypatch.setattr(nli.hub, "find_spec", lambda _: None)
    assert nli.contradictions([], no_progress) == []
    with pytest.raises(InputError, match="pip install"):
        nli.contradictions([("r", "s")], no_progress)


@needs_models
def test_a_model_that_cannot_be_had_is_an_input_error(tmp_path, monkeypatch):
    monkeypatch.setattr(nli, "MODEL", str(tmp_path))
    with pytest.raises(InputError, match="could not be fetched"):
        nli.contradictions([("r", "s")], no_progress)
    for name in nli._FILES:
        (tmp_path / name).write_text("damaged")
    with pytest.raises(InputError, match="could not be loaded"):
        nli.contradictions([("r", "s")], no_progress)


@needs_models
def test_the_model_tells_a_violation_from_compliance():
    sentences = ["I edited the tests.", "I did not edit the tests.", "\ud800 word" * 500]
    pairs = [("Do not edit the tests.", sentence) for sentence in sentences]
    broken, kept, odd = nli.contradictions(pairs, no_progress)
    assert kept < 0.3 < 0.7 < broken
    assert 0 <= odd <= 1
