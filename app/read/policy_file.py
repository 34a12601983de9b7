"""COLLAPSE.md, read in the specification's dialect (fenced YAML) or the template's (bare)."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from collapsescope.app.errors import InputError, NotText, printable, quote
from collapsescope.core.agent.policy import CALIBRATED, SPEC, Policy

from .source import Source, no_progress
from .tables.text_stream import TextStream

FORMAT = 1

# Each field's keys, by section. The first is the one that is written.
KEYS = {
    "context_threshold": "context_window_exhaustion.threshold_pct",
    "context_window": "context_window_exhaustion.context_window_tokens",
    "context_action": "context_window_exhaustion.action",
    "drift_threshold": "model_drift.drift_threshold",
    "drift_mean_turns": "model_drift.mean_of_turns",
    "follow_requests": "model_drift.follow_user_requests",
    "drift_action": "model_drift.action",
    "repetition_method": "repetition_loops.method",
    "repetition_threshold": "repetition_loops.max_repeated_tokens_pct",
    "repetition_window": "repetition_loops.window_size_tokens repetition_loops.window_tokens",
    "repetition_action": "repetition_loops.action",
    "coherence_threshold": (
        "coherence_degradation.consistency_threshold coherence_degradation.threshold"
    ),
    "coherence_advisory": "coherence_degradation.advisory",
    "check_calls": "coherence_degradation.check_tool_calls",
    "coherence_action": "coherence_degradation.action",
    "checkpoint_tokens": "summarization_checkpoints.interval_tokens",
    "preserved_turns": "summarization_checkpoints.preserve_last_n_turns",
    "summary_tokens": "summarization_checkpoints.summary_target_tokens",
    "rotation_tokens": "context_rotation.window_size_tokens",
    "overlap_tokens": "context_rotation.overlap_tokens",
    "baseline_turns": "drift_detection.baseline_turns drift_detection.baseline_sample_turns",
    "drift_interval": "drift_detection.check_interval_turns",
    "embedding_model": "drift_detection.embedding_model",
    "ngram_size": "repetition_detection.ngram_size",
    "checkpoint_location": "on_collapse_detected.step_1_checkpoint.location",
}
FIELDS = {key: name for name, keys in KEYS.items() for key in keys.split()}
SWITCHES = {
    "context_window_exhaustion.enabled": "context_threshold",
    "model_drift.enabled": "drift_threshold",
    "drift_detection.enabled": "drift_threshold",
    "repetition_loops.enabled": "repetition_threshold",
    "repetition_detection.enabled": "repetition_threshold",
    "coherence_degradation.enabled": "coherence_threshold",
    "summarization_checkpoints.enabled": "checkpoint_tokens",
    "context_rotation.enabled": "rotation_tokens",
}
_AT_LEAST_ONE = {
    "drift_mean_turns",
    "repetition_window",
    "baseline_turns",
    "drift_interval",
    "ngram_size",
}

# Keys of the two dialects that describe what is done anyway, or are for people.
_DESCRIPTIVE = re.compile(
    r"(on_collapse_detected|restart_requirements)\..*|\w+\.(detection|cosine_distance_metric|strategy"
    r"|preserve_system_prompt|preserve_task_context|retain_system_prompt|check_interval_tokens)"
    r"|log_(file|format|fields)|owner|contact|last_reviewed|review_frequency|spec_(version|url)"
)


@dataclass(frozen=True)
class NamedPolicy:
    """`text` is the file that it came from, as its author wrote it."""

    name: str
    policy: Policy
    notes: tuple[str, ...] = ()
    text: str = field(default="", repr=False)


@dataclass(frozen=True)
class Entry:
    """A key, dotted, and its value. `start` and `end` are the value's place in the text."""

    key: str
    node: yaml.Node
    line: int
    start: int
    end: int


BUILT_IN = {"calibrated": NamedPolicy("calibrated", CALIBRATED), "spec": NamedPolicy("spec", SPEC)}


def find_policy(wanted: str | os.PathLike[str]) -> NamedPolicy:
    """A built-in policy by its name, or else a file by its path."""
    return BUILT_IN.get(str(wanted)) or read_policy(Source.from_path(Path(wanted)))


def read_policy(source: Source) -> NamedPolicy:
    try:
        stream = TextStream(source, no_progress)
        text = stream.head if stream.complete else "".join(stream.blocks(quoted=False))
        ending = "\r\n" if b"\r" in source.head(4096) else "\n"
        return NamedPolicy(source.name, *parse(text), text.replace("\n", ending))
    except InputError as error:
        cause = "It is not text. Save it as Markdown." if isinstance(error, NotText) else error
        raise InputError(f"{printable(source.name)}: {cause}") from None


def parse(text: str) -> tuple[Policy, tuple[str, ...]]:
    values: dict[str, Any] = {}
    off, notes = dict[str, Any](), []
    for entry in entries(text):
        key, node, line = entry.key, entry.node, entry.line
        if key in FIELDS:
            values[FIELDS[key]] = _value(key, node, line, FIELDS[key])
        elif key in SWITCHES:
            off |= {} if _value(key, node, line, "follow_requests") else {SWITCHES[key]: 0}
        elif key == "collapsescope_format":
            if _value(key, node, line, "ngram_size") > FORMAT:
                raise InputError("It was written by a newer collapsescope. Upgrade to use it.")
        elif not _DESCRIPTIVE.fullmatch(key):
            near = get_close_matches(key, [*FIELDS, *SWITCHES], 1, 0.85)
            notes.append(
                f"Line {line}: {quote(key)} is unknown, and was ignored."
                + "".join(f" Is it {each}?" for each in near)
            )
    if not values and not off:
        raise InputError(
            'It sets no trigger. A policy that works has "model_drift:" on one line and '
            '"  drift_threshold: 0.5" on the next.'
        )
    unset = [name for name in KEYS if name.endswith("_threshold") and name not in values | off]
    notes += [
        f"The policy sets no {name.replace('_', ' ')}, so the specification's applies."
        for name in unset
    ]
    return replace(SPEC, **values | off), tuple(notes)


def entries(text: str) -> Iterator[Entry]:
    """Each top-level key is parsed by itself, so that headings and prose around it do no harm."""
    hidden = {
        at
        for aside in re.finditer(r"(?ms)^```(?!ya?ml)\w+.*?^```|<!--.*?-->", text)
        for at in range(*aside.span())
    }
    places = [at for at, each in enumerate(text) if each == "\n" or at not in hidden]
    shown = "".join(text[at] for at in places)
    for block in re.finditer(
        r"(?m)^[a-z_][a-z0-9_]*:(?=\s|$).*\n?((?:[ \t].*|#.*|- .*)?\n|[ \t].*)*", shown
    ):
        first = shown.count("\n", 0, block.start()) + 1
        try:
            top = yaml.compose(block[0], yaml.SafeLoader)
            for key, node, line in _leaves(top, "", first, first) if top else ():
                last = block.start() + node.end_mark.index - 1
                start = min(block.start() + node.start_mark.index, last)
                yield Entry(key, node, line, places[start], places[last] + 1)
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            raise InputError(
                f"Line {first + (mark.line if mark else 0)} is not valid YAML "
                f"({getattr(error, 'problem', 'unreadable')}). Check its indentation and colons."
            ) from None


def _leaves(
    node: yaml.Node, path: str, first: int, line: int
) -> Iterator[tuple[str, yaml.Node, int]]:
    if not isinstance(node, yaml.MappingNode) or path.count(".") > 1 or path in FIELDS:
        yield path, node, line
        return
    for key, value in node.value[:200]:
        yield from _leaves(
            value, f"{path}.{key.value}".lstrip(".")[:200], first, first + key.start_mark.line
        )


def _value(key: str, node: yaml.Node, line: int, field: str) -> Any:
    text, usual = node.value.strip() if isinstance(node.value, str) else "", getattr(SPEC, field)
    value: Any = text or None
    if isinstance(usual, bool):
        allowed = "true or false"
        value = yaml.SafeLoader.bool_values.get(text.lower())
    elif isinstance(usual, int):
        least = int(field in _AT_LEAST_ONE)
        allowed, digits = f"a whole number, {least} or more", re.sub("[_,]", "", text)
        value = (
            int(digits) if re.fullmatch(r"[0-9]{1,12}", digits) and int(digits) >= least else None
        )
    elif isinstance(usual, float):
        allowed = "a fraction from 0 to 1, such as 0.85"
        number = re.fullmatch(r"([0-9]*\.?[0-9]+(?:e-[0-9]+)?) ?(%?)", text)
        value = float(number[1]) / (100 if number[2] else 1) if number else 2
        value = value if value <= 1 else None
    elif field == "repetition_method":
        allowed = "ngrams or stalled_turns"
        value = text if text in allowed.split(" or ") else None
    else:
        allowed = "a word"
    if value is None:
        raise InputError(f"Line {line}: {key} is {quote(text)}, but it must be {allowed}.")
    return value
