import json
from dataclasses import asdict, replace

import pytest
from reader_tools import FILES_TO_GUESS_AT, content_of, forget_names

from collapsescope.app.errors import InputError
from collapsescope.app.read.layout import Layout
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import guess, read
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe


@pytest.mark.parametrize("content", FILES_TO_GUESS_AT)
def test_guesses_repeat_a_reading_whatever_becomes_of_the_names(content, monkeypatch):
    files = [Source("a.csv", content)]
    first = read(files)
    again = read(files, guesses=first.guesses)
    assert (content_of(again), again.guesses, again.notes) == (
        content_of(first),
        first.guesses,
        first.notes,
    )
    forget_names(monkeypatch)
    later = read(files, guesses=first.guesses)
    assert (content_of(later), later.guesses) == (content_of(first), first.guesses)


def test_a_role_that_was_absent_stays_absent():
    files = [Source("a.csv", b"step,state,count\n0,a,9\n0,b,1\n1,a,9\n1,b,1\n")]
    guesses = Layout(layout="events", columns={"time": ("step",), "state": ("state",)})
    assert read(files, guesses=[guesses]).guesses[0].layout == "events"


def test_guesses_stay_small_however_many_states():
    rows = [["step", *(f"s{at}" for at in range(5000))], [0, *[1] * 5000], [1, *[2] * 5000]]
    content = "".join(",".join(map(str, row)) + "\n" for row in rows)
    [guesses] = read([Source("a.csv", content.encode())]).guesses
    assert len(json.dumps(asdict(guesses))) < 400


def test_guesses_that_do_not_fit_are_refused():
    files = [Source("a.csv", b"step,entropy\n0,2\n1,1\n")]
    [guesses] = read(files).guesses
    for wrong, cause in [
        ([guesses] * 2, "for 2 files"),
        ([replace(guesses, columns={"time": ("day",)})], '"day"'),
        ([replace(guesses, layout="counts")], "lack a column"),
        ([replace(guesses, encoding="klingon")], "klingon"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(files, ReadOptions(), guesses=wrong)


@pytest.mark.parametrize("content", FILES_TO_GUESS_AT)
def test_a_layout_from_the_first_rows_reads_the_whole_file(content):
    source = Source("a.csv", content)
    applied, plain = read([source], guesses=[guess(source)]), read([source])
    assert (content_of(applied), applied.guesses) == (content_of(plain), plain.guesses)


def test_a_layout_of_format_2_loads_with_its_edition_and_its_unused_names():
    columns = {"time": ["step"], "not used": ["site"]}
    stored = {"guesses": [{"edition": 2, "layout": "wide", "columns": columns}]}
    [layout] = Recipe.from_json(json.dumps(stored)).guesses
    assert read(
        [Source("a.csv", b"step,a,b,site\n0,5,5,1\n1,9,1,1\n")], guesses=[layout]
    ).states == ["a", "b"]
