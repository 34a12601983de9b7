from unittest.mock import Mock

import pytest
from reader_tools import content_of

from collapsescope.app.read.growing import reader as growing
from collapsescope.app.read.growing.reader import GrowingReader
from collapsescope.app.read.growing.tail import Growth
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source


def followed(header, lines):
    reader, content = GrowingReader(ReadOptions()), header.encode()
    for line in lines:
        content += line.encode()
        growth = Growth(Source("a.csv", content), line.encode(), True, False)
        reader.add(growth)
    return reader, growth


@pytest.mark.parametrize(
    ("header", "lines"),
    [
        (
            "step,entropy,reward,eval_reward\n",
            [f"{2 * at},1.5,{at},\n{2 * at + 1},,,{at if at > 12 else ''}\n" for at in range(20)]
            + ["40,nan,nan,\n"],
        ),
        (
            "step,prompt,text,score\n",
            ["0,p,x,0\n0,p,y,1\n"] + [f"{at // 2},p,t{at % 3},{at // 3}\n" for at in range(2, 40)],
        ),
    ],
)
def test_a_growing_file_has_the_scores_of_the_whole(header, lines):
    reader, growth = followed(header, lines)
    whole, plain = reader.whole(growth), read([growth.whole])
    [grown], [expected] = whole.runs, plain.runs
    assert content_of(whole) == content_of(plain)
    assert repr(grown.run.held_out) == repr(expected.run.held_out)
    assert repr(grown.metrics) == repr(expected.metrics)


@pytest.mark.parametrize("again", [8, 10])
def test_a_restart_leaves_behind_the_steps_that_blew_up(again):
    lines = [f"{at},{1.5 if at < 10 else 'nan'},1\n" for at in range(14)] + [f"{again},1.4,2\n"]
    reader, growth = followed("step,entropy,reward\n", lines)
    [run] = reader.whole(growth).runs
    assert (run.steps[-1], run.run.trajectory.not_a_number) == (again, None)


@pytest.mark.parametrize(
    ("header", "step"),
    [("step,entropy\n", "{0},{1}.5\n"), ("step,state\n", "{0},a\n{0},b\n{0},{1}\n")],
)
def test_a_resumed_file_is_read_whole_at_most_once_more(header, step, monkeypatch):
    count = Mock(wraps=growing.count)
    monkeypatch.setattr(growing, "count", count)
    passes = enumerate([range(1, 31), range(11, 25)])
    reader, growth = followed(header, [step.format(at, nth) for nth, own in passes for at in own])
    assert content_of(reader.whole(growth)) == content_of(read([growth.whole]))
    assert reader.whole(growth).runs[0].steps == list(range(1, 25))
    assert count.call_count <= growing.SETTLED_STEPS + 1
