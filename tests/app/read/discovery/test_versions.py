import csv
import io
import json

import pandas as pd
import pytest
from version_tools import answers, as_json, prompts

from collapsescope.app.errors import InputError
from collapsescope.app.read.counting.outputs import prompt_name
from collapsescope.app.read.discovery.files import list_sources
from collapsescope.app.read.discovery.logs import Finder
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.tables import to_csv

OLD, NEW = ([f'Well, "{text}" and so on' for text in answers(seed, 12)] for seed in (0, 1))
ASKED = prompts(12)


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def as_csv(rows):
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return file.getvalue()


def chat(prompt, text):
    said = {"system": "Be brief.", "user": prompt, "assistant": text}
    return [{"role": role, "content": content} for role, content in said.items()]


def parquet(pairs):
    return pd.DataFrame({"messages": [chat(*pair) for pair in pairs]}).to_parquet()


PAIRED = {
    "completion.csv": lambda pairs: as_csv([("Prompt", "Completion"), *pairs]),
    "titled.csv": lambda pairs: as_csv([("Values", ""), ("prompt", "response"), *pairs]),
    "fenced.csv": lambda pairs: f"```csv\n{as_csv([('prompt', 'response'), *pairs])}```\n",
    "alpaca.json": lambda pairs: json.dumps(
        [{"id": n, "instruction": p, "input": "", "output": t} for n, (p, t) in enumerate(pairs)]
    ),
    "stamped.jsonl": lambda pairs: lines(
        {"timestamp": f"2024-05-01T10:00:{n:02}", "question": p, "generation": t}
        for n, (p, t) in enumerate(pairs)
    ),
    "messages.jsonl": lambda pairs: lines({"messages": chat(*pair)} for pair in pairs),
    "chats.json": lambda pairs: json.dumps([chat(*pair) for pair in pairs]),
    "messages.parquet": parquet,
    "sharegpt.json": lambda pairs: json.dumps(
        [
            {"conversations": [{"from": "human", "value": p}, {"from": "gpt", "value": t}]}
            for p, t in pairs
        ]
    ),
    "trl.jsonl": lambda pairs: lines(
        {"prompt": chat(*pair)[:2], "completion": chat(*pair)[2:]} for pair in pairs
    ),
}
BARE = {
    "column.csv": lambda texts: as_csv([["story"], *([text] for text in texts)]),
    "unquoted.csv": lambda texts: "\n".join(["\ufefftext", *texts]),
    "lines.txt": "\r\n".join,
    "list.json": json.dumps,
    "object.json": lambda texts: json.dumps({"outputs": texts}),
    "field.jsonl": lambda texts: lines({"text": text} for text in texts),
    "column.parquet": lambda texts: pd.DataFrame({"review": texts}).to_parquet(),
}


def dataset_of(files, **options):
    sources = [
        Source(name, content if isinstance(content, bytes) else content.encode())
        for name, content in files
    ]
    return read(
        Finder(ReadOptions(**options)).find(list_sources(sources)).logs, ReadOptions(**options)
    )


def rows_of(dataset):
    [run] = dataset.runs
    table, outputs = run.run.trajectory.counts, dataset.outputs
    return {
        (run.steps[step], prompt_name(dataset.states[state]), outputs.texts[outputs.content[state]])
        for step, state in zip(table.step, table.state, strict=True)
    }


@pytest.mark.parametrize("shape", [*PAIRED, *BARE])
def test_each_shape_gives_the_same_answers(shape):
    suffix, asked = shape.partition(".")[2], ASKED if shape in PAIRED else [""] * 12
    files, expected = [], set()
    for name, texts in (("old", OLD), ("new", NEW)):
        pairs = list(zip(asked, texts, strict=True))
        content = PAIRED[shape](pairs) if shape in PAIRED else BARE[shape](texts)
        files.append((f"{name}.{suffix}", content))
        expected |= {(name, *pair) for pair in pairs}
    assert rows_of(dataset_of(files)) == expected


@pytest.mark.parametrize(
    ("files", "steps"),
    [
        (["llama-13b.json", "llama-7b.json"], ["llama-13b", "llama-7b"]),
        (["v3.json", "v1.json", "v2.json"], ["v3", "v1", "v2"]),
        (["v1.json", "v10.json", "v2.json"], ["v1", "v2", "v10"]),
        (["b/outputs.json", "a/outputs.json"], ["b", "a"]),
        (["same.json", "same.json"], ["same (1)", "same (2)"]),
        (["step_20.json", "step_10.json"], [10, 20]),
    ],
)
def test_steps_are_named_after_the_files_in_the_order_given(files, steps):
    [run] = dataset_of([(name, as_json(OLD)) for name in files]).runs
    assert run.steps == steps


def test_files_with_steps_of_their_own_are_runs():
    table = as_csv([("step", "text"), *((at % 3, text) for at, text in enumerate(OLD))])
    assert [run.name for run in dataset_of([("a.csv", table), ("b.csv", table)]).runs] == ["a", "b"]


def test_options_choose_the_column_and_the_rows():
    table = as_csv([("topic", "first", "second"), *zip("ab" * 6, OLD, NEW, strict=True)])
    found = dataset_of([("x.csv", table), ("y.csv", table)], text="second", where=(("topic", "a"),))
    assert found.outputs.texts == sorted(NEW[::2])


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (as_json(NEW)[:-50], "cut off"),
        (as_json([""] * 12), "new.json"),
        (as_csv([("first", "second"), *zip(OLD, NEW, strict=True)]), "--text"),
        (lines({"prompt": "p", "outputs": [text, text]} for text in NEW), "its own row"),
        (None, "each version's file"),
    ],
    ids=["damaged", "empty answers", "two columns", "lists", "alone"],
)
def test_what_cannot_be_read_says_why(second, cause):
    files = [("old.json", as_json(OLD)), ("new.json", second)]
    with pytest.raises(InputError, match=cause):
        dataset_of(files if second else files[:1])


def test_records_of_one_field_hold_answers_however_short():
    files = [
        Source(f"{word}.json", json.dumps([{"output": f"{word} words"}] * 3).encode())
        for word in ("old", "new")
    ]
    dataset = read(Finder().find(list_sources(files)).logs)
    assert dataset.outputs.texts == ["new words", "old words"]


@pytest.mark.parametrize("models", [("model-v2", "model-v1"), ("gpt-7b", "base", "gpt-1b")])
def test_the_models_in_a_file_of_ours_keep_its_order(models):
    steps = [model for model in models for _ in OLD]
    table = to_csv({"step": steps, "prompt": ASKED * len(models), "text": OLD * len(models)})
    [run] = read([Source("answers.csv", table)]).runs
    assert run.steps == list(models)
