import json

import pytest

from collapsescope.app.read.source import Source
from collapsescope.app.read.transcripts.read import read_transcripts
from collapsescope.core.agent.transcript import Call

SAID = [{"role": "user", "content": "Go"}, {"role": "assistant", "content": "Done"}]
USE = {"type": "tool_use", "id": "1", "name": "ls", "input": {}}
REFUSED = {"type": "tool_result", "tool_use_id": "1", "content": "no", "is_error": True}


def read(document):
    text = document if isinstance(document, str) else json.dumps(document)
    [run] = read_transcripts(Source("log", text.encode()))
    return run


@pytest.mark.parametrize(
    ("document", "failed"),
    [
        ({"messages": SAID, "metadata": {"resolved": False}}, True),
        ({"messages": SAID, "reward": 1.0}, False),
        ({"messages": SAID, "reward": 0.4}, None),
        ({"messages": SAID, "info": {"exit_status": "Submitted"}}, None),
        ({"messages": SAID, "epoch": 1, "target": "", "scores": {"s": {"value": "I"}}}, True),
        ("Role,Content,Outcome\nuser,Go,\nassistant,Done,passed\n", False),
        (
            [
                {"type": "item.completed", "item": {"type": "agent_message", "text": "Done"}},
                {"type": "turn.failed"},
            ],
            True,
        ),
    ],
)
def test_outcomes(document, failed):
    assert read(document).failed is failed


def test_a_stream_gives_its_outcome_cost_version_and_errors():
    stream = [
        {"type": "system", "subtype": "init", "claude_code_version": "2.1"},
        {"type": "assistant", "message": {"content": [USE]}},
        {"type": "user", "message": {"content": [REFUSED]}},
        {"type": "result", "is_error": True, "total_cost_usd": 0.25},
    ]
    run = read([line | {"session_id": "s"} for line in stream])
    assert (run.failed, run.cost, dict(run.labels)["version"]) == (True, 0.25, "2.1")
    assert run.turns[0].calls[0].failed


def test_a_result_is_an_error_only_where_it_says_so_of_itself():
    errors = ['{"error": "gone"}', "KeyError: 'a'", "built\nExit code 2", "Error executing tool"]
    others = [
        '{"error": null}',
        '{"error": ""}',
        "errors.py",
        "0 errors\nExit code 0",
        "Error codes",
    ]
    assert [said for said in errors + others if Call("a", "", said).failed] == errors
