import contextlib
import copy
import csv
import gzip
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Source
from collapsescope.app.read.transcripts.read import from_messages, read_transcripts
from collapsescope.core.agent.transcript import Call


def read(content):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    return read_transcripts(
        Source("log", content.encode() if isinstance(content, str) else content)
    )


def lines(records):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def claude(kind, content, message=None, **more):
    return {"type": kind, "sessionId": "s", "message": say(kind, content, **message or {}), **more}


def codex(kind, **payload):
    return {"type": kind, "timestamp": "2025-01-01T00:00:00Z", "payload": payload}


def span(name, parent, start, **attributes):
    pairs = [
        {"key": f"gen_ai.{key.replace('__', '.')}", "value": {"stringValue": json.dumps(value)}}
        for key, value in attributes.items()
    ]
    when = str((1_700_000_000 + start) * 10**9)
    ids = {"traceId": "t", "spanId": name, "parentSpanId": parent}
    return {**ids, "startTimeUnixNano": when, "attributes": pairs}


ARGUMENTS = {"path": "a", "all": True}
LS = Call("ls", '{"all": true, "path": "a"}', "a.py")
CHAT = [say("user", "Look"), say("assistant", "Looking")]
USE = {"type": "tool_use", "id": "c", "name": "ls", "input": ARGUMENTS}
RESULT = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "a.py"}]}
WORDS = {"type": "text", "text": "Looking"}
FUNCTION = {"id": "c", "function": {"name": "ls", "arguments": json.dumps(ARGUMENTS)}}
OPENAI = [
    CHAT[0],
    say("assistant", "Looking", tool_calls=[FUNCTION]),
    say("tool", "a.py", tool_call_id="c"),
    say("assistant", "Done"),
]
ASKED = {"role": "user", "parts": [{"type": "text", "content": "Look"}]}
CALLED = {
    "role": "assistant",
    "parts": [WORDS, {"type": "tool_call", "id": "c", "name": "ls", "arguments": ARGUMENTS}],
}
ANSWERED = {
    "role": "tool",
    "parts": [{"type": "tool_call_response", "id": "c", "response": "a.py"}],
}
SPANS = [
    span("c", "", 3, input__messages=[ASKED, CALLED, ANSWERED], output__messages=OPENAI[3:]),
    span("a", "", 1, usage__input_tokens=9),
    span("b", "a", 2, usage__input_tokens=9, input__messages=[ASKED], output__messages=[CALLED]),
]
ROWS = [(OPENAI[:1], OPENAI[1]), (OPENAI[:3], OPENAI[3])]
BEDROCK_USE = {"toolUse": {"toolUseId": "c", "name": "ls", "input": ARGUMENTS}}
BEDROCK_RESULT = {"toolResult": {"toolUseId": "c", "content": [{"text": "a.py"}]}}
GEMINI_RESULT = {"functionResponse": {"id": "c", "name": "ls", "response": {"output": "a.py"}}}
GEMINI_REPLY = {"id": "g", "type": "gemini", "content": "Looking"}
GEMINI_CALL = {"id": "c", "name": "ls", "args": ARGUMENTS, "result": [GEMINI_RESULT]}
INSPECT_CALL = {"id": "c", "function": "ls", "arguments": ARGUMENTS, "type": "function"}
OPENINFERENCE = [
    {
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Look",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.contents.0.message_content.text": "Looking",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "ls",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": LS.arguments,
    },
    {"openinference.span.kind": "TOOL", "tool.name": "ls", "output.value": "a.py"},
    {"llm": {"output_messages": [{"message": OPENAI[3]}]}},
]


def pydantic(kind, *parts):
    return {"kind": kind, "parts": [{"part_kind": part, **fields} for part, fields in parts]}


SAMPLES = {
    "bedrock": [
        say("user", [{"text": "Look"}, {"cachePoint": {"type": "default"}}]),
        say(
            "assistant",
            [
                {"reasoningContent": {"reasoningText": {"text": "Looking", "signature": "x"}}},
                BEDROCK_USE,
            ],
        ),
        say("user", [BEDROCK_RESULT]),
        say("assistant", [{"text": "Done"}]),
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": "Look"}]},
        {
            "role": "model",
            "parts": [
                {"text": "Looking", "thought": True},
                {"functionCall": {"name": "ls", "args": ARGUMENTS}},
            ],
        },
        {
            "role": "user",
            "parts": [{"functionResponse": {"name": "ls", "response": {"content": "a.py"}}}],
        },
        {"role": "model", "parts": [{"text": "Done"}]},
    ],
    "gemini-cli": [
        {"sessionId": "s", "projectHash": "p"},
        {
            "$set": {
                "messages": [
                    {"id": "0", "type": "user", "content": "<session_context>x</session_context>"}
                ]
            }
        },
        {"id": "u", "type": "user", "content": [{"text": "Look"}]},
        GEMINI_REPLY,
        {**GEMINI_REPLY, "toolCalls": [GEMINI_CALL]},
        {"id": "r", "type": "user", "content": [GEMINI_RESULT]},
        {"id": "x", "type": "gemini", "content": "Taken back"},
        {"$rewindTo": "x"},
        {"id": "h", "type": "gemini", "content": "Done"},
    ],
    "gemini-stream": [
        {"type": "init", "session_id": "s", "model": "m"},
        {"type": "message", **CHAT[0]},
        *({"type": "message", **say("assistant", each, delta=True)} for each in ("Loo", "king")),
        {"type": "tool_use", "tool_name": "ls", "tool_id": "c", "parameters": ARGUMENTS},
        {"type": "tool_result", "tool_id": "c", "status": "success", "output": "a.py"},
        {"type": "message", **OPENAI[3], "delta": True},
    ],
    "pydantic-ai": [
        pydantic("request", ("user-prompt", {"content": "Look"})),
        pydantic(
            "response",
            ("text", {"content": "Looking"}),
            ("tool-call", {"tool_name": "ls", "args": ARGUMENTS}),
        ),
        pydantic("request", ("tool-return", {"content": "a.py"})),
        pydantic("response", ("text", {"content": "Done"})),
    ],
    "inspect": {
        "epoch": 1,
        "events": [{"event": "model", "output": {"usage": {"input_tokens": 9}}}],
        "attachments": {"h": "Looking"},
        "messages": [
            CHAT[0],
            say("assistant", "attachment://h", tool_calls=[INSPECT_CALL]),
            say("tool", "", tool_call_id="c", error={"type": "unknown", "message": "a.py"}),
            OPENAI[3],
        ],
    },
    "openinference": [
        {"context": {"trace_id": "t", "span_id": at + 1}, "attributes": each}
        for at, each in enumerate(OPENINFERENCE)
    ],
    "langfuse": {
        "data": [
            {
                "id": at,
                "traceId": "t",
                "type": "GENERATION",
                "startTime": f"2025-01-01T00:00:0{at}Z",
                "input": json.dumps({"messages": sent}),
                "output": json.dumps(said),
            }
            for at, (sent, said) in reversed(list(enumerate(ROWS)))
        ]
    },
    "langsmith": [
        {"id": "r", "trace_id": "r", "run_type": "chain", "outputs": {"messages": OPENAI}},
        *(
            {
                "id": at,
                "trace_id": "r",
                "parent_run_id": "r",
                "run_type": "llm",
                "inputs": {"messages": [sent]},
                "outputs": {"generations": [[{"message": said}]]},
            }
            for at, (sent, said) in enumerate(ROWS)
        ),
    ],
    "agents-sdk": [
        {
            "object": "trace.span",
            "id": at,
            "trace_id": "t",
            "span_data": {"type": "generation", "input": sent, "output": [said]},
        }
        for at, (sent, said) in enumerate(ROWS)
    ],
    "openai": OPENAI,
    "anthropic": [CHAT[0], say("assistant", [WORDS, USE]), say("user", [RESULT]), OPENAI[3]],
    "tau-bench": [{"task_id": 0, "traj": OPENAI}],
    "swe-agent": {
        "trajectory": [],
        "history": [say("user", "Look", message_type="observation"), *OPENAI[1:]],
    },
    "mini-swe-agent": {"trajectory_format": "mini-swe-agent-1.1", "messages": OPENAI},
    "langchain": [
        {"type": "human", "data": {"content": "Look"}},
        {"type": "ai", "content": "Looking", "tool_calls": [{"name": "ls", "args": ARGUMENTS}]},
        {"lc": 1, "id": ["messages", "ToolMessage"], "kwargs": {"content": "a.py"}},
        {"type": "ai", "content": "Done"},
    ],
    "sharegpt": {
        "conversations": [
            {"from": "human", "value": "Look"},
            {"from": "gpt", "value": f"Looking\n[tool call] ls {json.dumps(ARGUMENTS)}"},
            {"from": "observation", "value": "a.py"},
            {"from": "gpt", "value": "Done"},
        ]
    },
    "claude-code": [
        claude("user", "<system-reminder>Be brief</system-reminder>Look"),
        claude("user", "Loaded a skill", isMeta=True),
        claude("assistant", [WORDS], {"id": "m", "usage": {"input_tokens": 1}}),
        claude("assistant", [USE], {"id": "m", "usage": {"cache_read_input_tokens": 9}}),
        claude("user", [RESULT]),
        claude("assistant", "Done", {"id": "n"}),
    ],
    "codex": [
        codex("session_meta", id="s"),
        codex("response_item", **say("user", "<environment_context>x</environment_context>")),
        codex("response_item", **CHAT[0]),
        codex("response_item", **CHAT[1]),
        codex("response_item", type="function_call", call_id="c", **FUNCTION["function"]),
        codex("event_msg", type="token_count", info={"last_token_usage": {"input_tokens": 9}}),
        codex("response_item", type="function_call_output", call_id="c", output="a.py"),
        codex("response_item", **OPENAI[3]),
    ],
    "openhands": [
        {"id": 0, "source": "user", "action": "message", "args": {"content": "Look"}},
        {"id": 1, "source": "agent", "action": "ls", "args": {**ARGUMENTS, "thought": "Looking"}},
        {"id": 2, "source": "agent", "observation": "ls", "cause": 1, "content": "a.py"},
        {"id": 3, "source": "agent", "action": "message", "args": {"content": "Done"}},
    ],
    "atif": {
        "schema_version": "ATIF-v1.6",
        "steps": [
            {"source": "user", "message": "Look"},
            {
                "source": "agent",
                "message": "Looking",
                "tool_calls": [{"function_name": "ls", "arguments": ARGUMENTS}],
                "observation": {"results": [{"content": "a.py"}]},
            },
            {"source": "agent", "message": "Done"},
        ],
    },
    "otel": {"resourceSpans": [{"scopeSpans": [{"spans": SPANS}]}]},
}


def test_every_public_sample_matches_its_manifest(shared):
    folder = shared / "agents"
    labelled = {r.name: r for r in read_transcripts(Source.from_path(folder / "labelled.jsonl.gz"))}
    for row in csv.DictReader((folder / "MANIFEST.csv").read_text().splitlines()):
        if not row["assistant_turns"]:
            continue
        file, _, name = row["file"].partition("#")
        runs = [labelled[name]] if name else read_transcripts(Source.from_path(folder / file))
        turns = [turn for run in runs for turn in run.turns]
        peak = max(turn.context_tokens or 0 for turn in turns)
        expected = int(row["assistant_turns"]), int(row["peak_context_tokens"] or 0)
        assert (len(turns), peak) == expected, row["file"]
        assert name or runs[0].source_format == row["format"]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_run(name):
    [run] = read(SAMPLES[name])
    assert (run.source_format, run.name) == (name, "")
    assert [(turn.request, turn.text, turn.calls) for turn in run.turns] == [
        ("Look", "Looking", (replace(LS, marked_failed=name == "inspect"),)),
        ("", "Done", ()),
    ]


@pytest.mark.parametrize(
    "content",
    [
        lines(CHAT),
        "# exported\n" + lines(CHAT),
        gzip.compress(lines(CHAT).encode(), mtime=0),
        lines(CHAT).encode("utf-16"),
        "\n".join(json.dumps(each, indent=1) for each in CHAT),
        "role,content\nuser,Look\nassistant,Looking\n",
        'Content;Role\r\nLook;User\r\n"Looking";Assistant\r\n',
    ],
)
def test_containers(content):
    assert read(content)[0].turns == from_messages(CHAT).turns


@pytest.mark.parametrize("tokens", ["1200", "1200.0", "1,200", "1.200", "1\u202f200"])
def test_token_counts_as_spreadsheets_write_them(tokens):
    [run] = read(f"role;content;context_tokens\nAssistant:;Hi;{tokens}\n")
    assert run.turns[0].context_tokens == 1200


def test_runs_are_named_and_never_joined():
    runs = [{"id": "a", "messages": CHAT, "provenance": "synthetic"}, {"messages": CHAT}]
    assert [(run.name, run.synthetic) for run in read(lines(runs))] == [("a", True), ("2", False)]
    tagged = [{**message, "run_id": name} for message in CHAT for name in "ab"]
    assert [run.name for run in read(lines(tagged))] == ["a", "b"]


def test_results_are_matched_by_id_then_by_order():
    calls = [{"id": name, "name": name} for name in "abc"]
    results = [say("tool", "C", tool_call_id="c"), say("tool", "A"), say("tool", "B")]
    run = from_messages([say("assistant", None, tool_calls=calls), *results, CHAT[1], results[1]])
    assert [call.result for call in run.turns[0].calls] == ["A", "B", "C"]
    assert run.turns[1].calls == (Call("", "", "A"),)


@pytest.mark.parametrize(
    ("text", "name", "arguments"),
    [
        ("[tool call] Search[cats]", "Search", "[cats]"),
        ("[tool call] {'name': 'ls', 'args': {'a': 1}}", "ls", '{"a": 1}'),
        ("<function=ls>\n<parameter=a>1</parameter>\n</function>", "ls", '{"a": "1"}'),
        ('<tool_call>{"name": "ls", "arguments": {"a": 1}}</tool_call>', "ls", '{"a": 1}'),
        ("```bash\nls\n```", "bash", "ls"),
    ],
)
def test_calls_in_text(text, name, arguments):
    run = from_messages([say("assistant", f"So\n{text}"), say("user", "OBSERVATION: x"), CHAT[1]])
    assert (run.turns[0].text, run.task) == ("So", "")
    assert run.turns[0].calls == (Call(name, arguments, "OBSERVATION: x"),)


def test_a_shell_block_in_a_chat_is_prose():
    run = from_messages([say("assistant", "Try\n```bash\nls\n```"), say("user", "Thanks"), CHAT[1]])
    assert (run.turns[0].calls, run.task) == ((), "Thanks")


def test_claude_code_compaction_and_sidechains():
    main, side = read(
        [
            claude("assistant", "Aside", isSidechain=True, agentId="helper"),
            *SAMPLES["claude-code"],
            {"type": "system", "subtype": "compact_boundary", "sessionId": "s"},
            claude("user", "So far", isCompactSummary=True),
            claude("assistant", "Again"),
        ]
    )
    assert [(turn.compacted, turn.context_tokens) for turn in main.turns] == [
        (False, 9),
        (False, None),
        (True, None),
    ]
    assert (main.turns[2].request, side.name, side.turns[0].text) == ("", "helper", "Aside")


def test_cut_line_and_odd_characters():
    text = lines([say("assistant", "a\u2028b")]) + json.dumps(say("assistant", "\ud83d"))
    [run] = read(text + '\n{"role": "assi')
    assert [turn.text for turn in run.turns] == ["a\u2028b", "\ufffd"]
    assert run.notes == ("The last line (3) is cut off, and was left out.",)


@pytest.mark.parametrize(
    "content", ["", "hello", "a,b\n1,2\n", "{}", CHAT[:1], bytes(range(20)) * 9, "[" * 10**5]
)
def test_refusals_show_a_form_that_works(content):
    with pytest.raises(InputError, match=r"^log: .*A form that works"):
        read(content)


@pytest.mark.parametrize("piece", ["<system-reminder>", "```\n", "\n", " "])
def test_unclosed_markup_stays_text(piece):
    text = piece * 300
    (turn,) = from_messages([say(role, text) for role in ("user", "assistant", "user")]).turns
    assert (turn.request, turn.text, turn.calls) == (text.strip(), text.strip(), ())


def test_each_unclosed_function_is_a_call():
    (turn,) = from_messages([say("user", "Go"), say("assistant", "<function=a>" * 300)]).turns
    assert (turn.text, turn.calls) == ("", (Call("a"),) * 300)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


ODD = [None, True, -1, 1e999, 10**400, "", "\ud800", "²", [], [None], [[]], {}, {"type": []}]


@settings(max_examples=700)
@given(st.sampled_from(list(SAMPLES)), st.data())
def test_oddly_typed_fields_give_only_input_errors(name, data):
    sample = json.loads(json.dumps(SAMPLES[name]))
    for holder, key in data.draw(st.lists(st.sampled_from(list(places(sample))), max_size=4)):
        holder[key] = copy.deepcopy(data.draw(st.sampled_from(ODD)))
    with contextlib.suppress(InputError):
        for run in read(sample):
            "".join(turn.request + turn.output + turn.results for turn in run.turns).encode()


@settings(max_examples=200)
@given(
    st.sampled_from([*map(json.dumps, SAMPLES.values()), lines(OPENAI), "role,content\nai,Hi\n"]),
    st.integers(0, 900),
    st.integers(0, 900),
    st.binary(max_size=4),
)
def test_damaged_bytes_give_only_input_errors(text, at, lost, junk):
    raw = text.encode()
    with contextlib.suppress(InputError):
        read(raw[: at % len(raw)] + junk + raw[at % len(raw) + lost :])
