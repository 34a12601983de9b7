"""What each format gets wrong when it is read naively."""

import json

import pytest

from collapsescope.app.agents.pipeline import AgentRun, judge
from collapsescope.app.agents.prices import usual_window
from collapsescope.app.errors import InputError
from collapsescope.app.read import limits
from collapsescope.app.read.policy_file import find_policy
from collapsescope.app.read.source import Source
from collapsescope.app.read.transcripts.read import from_messages, read_transcripts
from collapsescope.core.agent.transcript import ATTACHMENT, Call
from collapsescope.core.agent.triggers import Readings


def read(content):
    return read_transcripts(Source("log", json.dumps(content).encode()))


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def sizes(run):
    return [turn.context_tokens for turn in run.turns]


def spans(*rows):
    return [
        {
            "traceId": "t",
            "spanId": name,
            "parentSpanId": parent,
            "startTime": 1_700_000_000 + at,
            "attributes": {f"gen_ai.{key}": value for key, value in fields.items()},
        }
        for at, (name, parent, fields) in enumerate(rows)
    ]


def chat(tokens, **cache):
    cached = {f"usage.cache_{key}.input_tokens": value for key, value in cache.items()}
    return {"operation.name": "chat", "usage.input_tokens": tokens, **cached}


def agent(name):
    return {"operation.name": "invoke_agent", "agent.name": name, "usage.input_tokens": 999}


TOOL = {"operation.name": "execute_tool", "tool.name": "ask"}


def test_a_gemini_stream_line_of_unknown_type_is_read_by_its_role_or_noted():
    [run] = read(
        [
            {"type": "init", "session_id": "s", "model": "m"},
            {"type": "prompt", **say("user", "Fix it.")},
            {"type": "thought", "content": "Hm."},
            {"type": "message", **say("assistant", "Done.")},
            {"type": "result", "status": "success"},
        ]
    )
    assert (run.task, run.notes) == ("Fix it.", ("Left out 1 line of an unknown type.",))


@pytest.mark.parametrize(
    ("model", "peak", "window"),
    [
        ("claude-opus-4-6", 0, 1_000_000),
        ("claude-sonnet-4-5", 0, 200_000),
        ("claude-sonnet-4-5", 300_000, 1_000_000),
        ("claude-sonnet-4-5[1m]", 0, 1_000_000),
        ("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", 0, 200_000),
        ("openai:gpt-4o", 0, 128_000),
        ("gpt-4o", 130_000, None),
        ("openai/gpt-5", 0, 272_000),
        ("gpt-5-chat-latest", 0, 128_000),
        ("models/gemini-2.5-pro", 0, 1_048_576),
        ("claude-opus-99", 0, None),
        ("our-sonnet-finetune", 0, None),
        (None, 0, None),
    ],
)
def test_windows(model, peak, window):
    assert usual_window(model, peak) == window


def test_claude_passes_queue_and_stated_window():
    passes = [("message", 50), ("advisor_message", 70), ("message", 60), ("compaction", 5)]
    usage = {"input_tokens": 110, "iterations": [{"type": t, "input_tokens": n} for t, n in passes]}
    queued = [
        {"prompt": [{"type": "text", "text": "Also this"}]},
        {"prompt": "Built", "commandMode": "task-notification"},
        {"prompt": "Hello", "origin": {"kind": "peer"}},
    ]
    [run] = read(
        [
            *(
                {"type": "attachment", "attachment": {"type": "queued_command", **q}}
                for q in queued
            ),
            {"type": "assistant", "message": say("assistant", "Yes", usage=usage, model="m")},
            {
                "type": "result",
                "modelUsage": {"small": {"contextWindow": 5}, "m[1m]": {"contextWindow": 77}},
            },
        ]
    )
    assert (sizes(run), run.task, run.context_window) == ([60], "Also this", 77)


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([chat(100, read=80), chat(200, read=90, creation=10)], [100, 200]),
        ([chat(100, read=80), chat(5, read=180, creation=10)], [180, 195]),
        ([chat(5, creation=100), chat(103, read=100, creation=20)], [105, 123]),
    ],
)
def test_cached_tokens_count_once(calls, expected):
    assert (
        sizes(read(spans(*((str(at), "", each) for at, each in enumerate(calls))))[0]) == expected
    )


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"input": 10, "input_cached_tokens": 90, "output": 5, "total": 105}, 100),
        ({"input": 100, "prompt_details.cache_read": 90, "output": 5, "total": 105}, 100),
        ({"input": 10, "cache_read_input_tokens": 90, "output": 5, "total": 15}, 100),
        ({"prompt_tokens": 100}, 100),
    ],
)
def test_langfuse_usage(usage, expected):
    row = {"id": "o", "traceId": "t", "type": "GENERATION", "usageDetails": usage}
    assert sizes(read([row])[0]) == [expected]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        pytest.param(
            [
                ("1", "a", chat(10)),
                ("t", "1", TOOL),
                ("b", "t", agent("b")),
                ("2", "b", chat(2)),
                ("3", "a", chat(11)),
            ],
            {"t": [10, 11], "t/b": [2]},
            id="an agent as a tool",
        ),
        pytest.param(
            [
                ("1", "a", chat(10)),
                ("b", "a", agent("b")),
                ("2", "b", chat(2)),
                ("3", "a", chat(11)),
            ],
            {"t": [10, 11], "t/b": [2]},
            id="an agent in an agent",
        ),
        pytest.param(
            [
                ("b", "a", agent("b")),
                ("1", "b", chat(10)),
                ("c", "a", agent("c")),
                ("2", "c", chat(11)),
            ],
            {"": [10, 11]},
            id="a handover",
        ),
        pytest.param(
            [
                ("b", "a", agent("b")),
                ("c", "a", agent("c")),
                *((str(n), "bc"[n % 2], chat(n + 1)) for n in range(4)),
            ],
            {"t/b": [1, 3], "t/c": [2, 4]},
            id="side by side",
        ),
        pytest.param(
            [("1", "a", chat(10)), ("t", "a", TOOL), ("2", "t", chat(2)), ("3", "a", chat(11))],
            {"": [10, 11]},
            id="a tool's one question",
        ),
    ],
)
def test_nested_agents_have_their_own_context(rows, expected):
    assert {run.name: sizes(run) for run in read(spans(("a", "", agent("a")), *rows))} == expected


def test_tool_spans_without_content_are_no_calls():
    [run] = read(spans(("1", "", chat(10)), ("t", "", TOOL), ("2", "", chat(11))))
    assert [turn.calls for turn in run.turns] == [(), ()]


def test_inspect_keeps_subagents_and_scorers_apart():
    def call(span, key, tokens):
        usage = {"input_tokens": 1, "input_tokens_cache_read": tokens - 1}
        choices = [{"message": say("assistant", key, id=key)}]
        return {"event": "model", "span_id": span, "output": {"usage": usage, "choices": choices}}

    tree = [("a", None, "agent"), ("b", "a", "agent"), ("s", None, "scorer")]
    events = [
        {"event": "span_begin", "id": k, "name": k, "parent_id": p, "type": t} for k, p, t in tree
    ]
    events += [call("a", "1", 10), call("b", "2", 2), call("a", "3", 11), call("s", "4", 99)]
    messages = [say("assistant", "1", id="1"), say("assistant", "3", id="edited since")]
    sample = {"id": "x", "epoch": 2, "messages": messages, "events": events}
    runs = read({"eval": {"task": "t"}, "samples": [sample]})
    assert {run.name: sizes(run) for run in runs} == {"x (epoch 2)": [10, 11], "x (epoch 2)/b": [2]}


def test_gemini_history_logged_again_after_a_compaction_is_no_new_turn():
    again = [
        {"id": "3", "type": "user", "content": [{"text": "<state_snapshot>So far"}]},
        {"id": "4", "type": "gemini", "content": [{"text": "Got it."}]},
        {"id": "5", "type": "user", "content": [{"text": "Look"}]},
        {"id": "6", "type": "gemini", "content": [{"text": "Looking"}]},
    ]
    before = [
        {"id": "1", "type": "user", "content": "Look"},
        {"id": "2", "type": "gemini", "content": "Looking"},
    ]
    checkpoint, after = (
        {"$set": {"messages": again}},
        {"id": "7", "type": "gemini", "content": "Done"},
    )
    for middle in ([*again, checkpoint], [checkpoint]):
        [run] = read([*before, *middle, after])
        found = [(turn.request, turn.text, turn.compacted) for turn in run.turns]
        assert found == [("Look", "Looking", False), ("", "Done", True)]


def test_codex_exec():
    edit = {"type": "file_change", "changes": [{"path": "a"}], "status": "completed"}
    items = [
        {"type": "reasoning", "text": "Building"},
        {"type": "command_execution", "command": "make", "aggregated_output": "No", "exit_code": 2},
        {"id": "1", **edit},
        {"id": "2", **edit},
    ]
    events = [
        {"type": f"item.{stage}", "item": each}
        for each in items
        for stage in ("started", "completed")
    ]
    [run] = read([*events, {"type": "turn.completed", "usage": {"input_tokens": 10**6}}])
    assert (run.turns[0].text, sizes(run)) == ("Building", [None] * 3)
    assert run.turns[0].calls == (Call("shell", "make", "No\nExit code 2", True),)
    assert run.turns[1].results != run.turns[2].results


def test_openhands_invalid_calls_are_turns():
    call = {"id": "c", "name": "sh", "arguments": "{oops"}
    newer = [
        {"kind": "ActionEvent", "source": "agent", "tool_call": call, "tool_call_id": "c"},
        {"kind": "AgentErrorEvent", "source": "agent", "tool_call_id": "c", "error": "Bad"},
    ]
    assert [turn.calls for turn in read(newer * 2)[0].turns] == [
        (Call("sh", "{oops", "Bad", True),)
    ] * 2
    asked = {"source": "user", "action": "message", "args": {"content": "Go"}}
    older = {"source": "agent", "observation": "error", "content": "Bad"}
    assert [turn.results for turn in read([asked, older, older])[0].turns] == ["Bad"] * 2


PICTURES = {
    "anthropic": lambda data: [
        say(
            "user",
            [{"type": "tool_result", "content": [{"type": "image", "source": {"data": data}}]}],
        )
    ],
    "after the result": lambda data: [
        say("tool", "ok"),
        say("user", [{"type": "image_url", "image_url": {"url": data}}]),
    ],
    "responses": lambda data: [
        {
            "type": "computer_call_output",
            "output": {"type": "computer_screenshot", "image_url": data},
        }
    ],
    "gemini": lambda data: [
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"response": {}, "parts": [{"inlineData": {"data": data}}]}}
            ],
        }
    ],
    "bedrock": lambda data: [
        say("user", [{"toolResult": {"content": [{"image": {"source": {"bytes": data}}}]}}])
    ],
    "in text": lambda data: [say("tool", f"Shot: data:image/png;base64,{data}")],
}


@pytest.mark.parametrize("form", PICTURES)
def test_results_differ_when_their_pictures_do(form):
    scroll = say("assistant", "", tool_calls=[{"name": "scroll"}])
    run = from_messages(
        [each for data in ("AAAA", "BBBB", "AAAA") for each in (scroll, *PICTURES[form](data))]
    )
    one, other, same = (turn.results for turn in run.turns)
    assert one == same != other
    assert ATTACHMENT.search(one)
    assert "AAAA" not in one


def test_scrolling_is_a_loop_only_once_the_screen_stands_still():
    scroll = say("assistant", "", tool_calls=[{"name": "scroll", "arguments": "down"}])

    def status(screens):
        messages = [each for data in screens for each in (scroll, *PICTURES["anthropic"](data))]
        run = AgentRun("", Readings(from_messages(messages)))
        return judge(run, find_policy("calibrated").policy).findings["repetition"].status

    assert (status(map(str, range(15))), status("1" * 15)) == ("ok", "triggered")


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ([say("assistant", [{"type": "invoke", "what": "ls"}])], "invoke"),
        ([say("assistant", "So", toolInvocations=[{"name": "ls"}])], "toolInvocations"),
        ([say("assistant", "So"), {"type": "run_command", "line": "ls"}], "run_command"),
        (
            [
                {"type": "assistant", "message": say("assistant", "So")},
                {"type": "tool_call", "tool_call": {}},
            ],
            "tool_call",
        ),
        ([{"traceId": "t", "parentId": "p", "input": [say("assistant", "So")]}], "a trace"),
        ([{"schemaType": "ModelInvocationLog"}], "Bedrock"),
        ([{"id": "r", "run_type": "chain", "inputs": {}}], "LangSmith"),
    ],
)
def test_look_alikes_are_refused(rows, named):
    with pytest.raises(InputError, match=named):
        read(rows * 3)


def claude_line(uuid, parent, kind, content):
    message = {"role": kind, "content": content, "id": uuid}
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s", "message": message}


def json_lines(lines):
    return Source("log", "".join(json.dumps(line) + "\n" for line in lines).encode())


def test_a_rewound_claude_session_is_read_without_what_was_taken_back():
    lines = [
        claude_line("1", None, "user", "Fix it."),
        claude_line("2", "1", "assistant", "Which file?"),
        claude_line("3", "2", "user", "a.py"),
        claude_line("4", "3", "assistant", "Editing a.py."),
        claude_line("5", "2", "user", "b.py"),
        claude_line("6", "5", "assistant", "Editing b.py."),
    ]
    [run] = read_transcripts(json_lines(lines))
    assert [(turn.request, turn.text) for turn in run.turns] == [
        ("Fix it.", "Which file?"),
        ("b.py", "Editing b.py."),
    ]
    assert run.notes == ("Left out 2 lines that a rewind took back.",)


def test_results_of_calls_made_side_by_side_are_no_rewind():
    calls = [{"type": "tool_use", "id": name, "name": "Read", "input": {}} for name in "ab"]
    results = [[{"type": "tool_result", "tool_use_id": name, "content": name}] for name in "ab"]
    lines = [
        claude_line("1", None, "user", "Fix it."),
        claude_line("2", "1", "assistant", calls),
        claude_line("3", "2", "user", results[0]),
        claude_line("4", "2", "user", results[1]),
    ]
    [run] = read_transcripts(json_lines(lines))
    assert [call.result for call in run.turns[0].calls] == ["a", "b"]


def test_past_the_limit_for_one_document_only_json_lines_are_read(monkeypatch):
    monkeypatch.setattr(limits, "JSON_OBJECT_BYTES", 1000)
    messages = [say("user", "Go."), *[say("assistant", "é" * 70_000)] * 8]
    [run] = read_transcripts(json_lines(messages))
    assert [turn.text for turn in run.turns] == ["é" * 70_000] * 8
    with pytest.raises(InputError, match="Save it as JSON Lines"):
        read_transcripts(Source("log", json.dumps(messages, indent=1).encode()))
