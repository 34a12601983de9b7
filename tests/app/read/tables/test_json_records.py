import gzip
import json
import tracemalloc

import pytest
from reader_tools import series

from collapsescope.app.errors import InputError
from collapsescope.app.read import limits
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.read.tables import text
from collapsescope.app.read.tables.containers import open_table

ROWS = [{"step": step, "entropy": 9 - step, "said": '], {"é": [1'} for step in range(9)]


def opened(content):
    return open_table(Source("log", content.encode()), None, no_progress)


def lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("piece", [1, 7, 50])
def test_a_list_is_read_wherever_its_pieces_end(monkeypatch, piece, indent):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", piece)
    content = json.dumps(ROWS, indent=indent, ensure_ascii=False)
    assert series(content) == {step: 9 - step for step in range(9)}


@pytest.mark.parametrize("end", ["", ",", ",]", "]]", "] {}", ', {"step": 9'])
def test_a_list_that_does_not_end_rightly_is_refused(end):
    with pytest.raises(InputError, match="damaged or cut off at record 10"):
        opened(json.dumps(ROWS)[:-1] + end)


def test_a_list_is_never_held_whole(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 10_000)
    monkeypatch.setattr(text, "HEAD_BYTES", 10_000)
    content = json.dumps([{"step": 1, "entropy": 2, "pad": [[0.5]] * 100}] * 1000, indent=0)
    table = opened(content)
    tracemalloc.start()
    rows = sum(len(chunk.lines) for chunk in table.chunks([0, 1]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Parsed whole, each of the 100,000 inner lists would take over 100 bytes.
    assert (rows, peak < 3_000_000) == (1000, True)


def test_an_object_is_limited_by_its_unpacked_size(monkeypatch):
    monkeypatch.setattr(limits, "JSON_OBJECT_BYTES", 5_000)
    packed = gzip.compress(json.dumps({"log_history": ROWS * 100}).encode())
    assert len(packed) < 5_000
    with pytest.raises(InputError, match="JSON Lines"):
        series(packed)


def test_new_keys_on_each_row_get_no_columns_beside_an_entropy():
    rows = [{"step": step, "entropy": 1, "prompts": {f"p{step}": 0}} for step in range(3000)]
    rows[1500]["eval_reward"] = rows[2900]["eval_reward"] = 0.5
    for content in (lines(rows), "".join(f"{ {**row, **row['prompts']} }\n" for row in rows)):
        table = opened(content)
        assert table.header == ["step", "entropy", "eval_reward"]
        assert any("3,000 keys" in note for note in table.notes)


def test_rare_states_are_all_kept_or_else_refused():
    rows = [{"step": step, f"s{step}": 1} for step in range(6000)]
    assert len(opened(lines(rows[:600])).header) == 601
    with pytest.raises(InputError, match="same keys"):
        opened(lines(rows))


@pytest.mark.parametrize("above", ["```json", "// exported on Monday"])
def test_what_stands_above_the_json_is_named(above):
    with pytest.raises(InputError, match="comment or a Markdown fence"):
        opened(f"{above}\n{json.dumps(ROWS, indent=1)}")
