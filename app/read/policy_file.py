"""COLLAPSE.md, in the specification's dialect (fenced YAML) or the template's (bare).

A user's own file is written back with only its changed values replaced.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from collapsescope.app.errors import InputError, NotText, bare, check_format, quote
from collapsescope.core.agent.policy import BUILT_IN, SPEC, NamedPolicy, Policy

from .source import Source, no_progress
from .tables.text import TextStream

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
    "calls_trigger": "coherence_degradation.tool_calls_trigger",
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
    "drift_mean_turns", "repetition_window", "baseline_turns", "drift_interval", "ngram_size",
}  # fmt: skip

# Keys of the two dialects that describe what is done anyway, or are for people.
_DESCRIPTIVE = re.compile(
    r"(on_collapse_detected|restart_requirements)\..*|\w+\.(detection|cosine_distance_metric|strategy"
    r"|preserve_system_prompt|preserve_task_context|retain_system_prompt|check_interval_tokens)"
    r"|log_(file|format|fields)|owner|contact|last_reviewed|review_frequency|spec_(version|url)"
)


@dataclass(frozen=True)
class PolicyEntry:
    """A key, dotted, and its value. `start` and `end` are the value's place in the text."""

    key: str
    node: yaml.Node
    line: int
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.node.value.strip() if isinstance(self.node.value, str) else ""

    def invalid(self, allowed: str) -> InputError:
        return InputError(
            f"Line {self.line}: {self.key} is {quote(self.text)}, but it must be {allowed}."
        )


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
        raise InputError(f"{bare(source.name)}: {cause}") from None


def parse(text: str) -> tuple[Policy, tuple[str, ...]]:
    values: dict[str, Any] = {}
    off: dict[str, Any] = {}
    notes = []
    for entry in entries(text):
        key = entry.key
        if key in FIELDS:
            values[FIELDS[key]] = _value(entry, FIELDS[key])
        elif key in SWITCHES:
            if not _boolean(entry):
                off[SWITCHES[key]] = 0
        elif key == "collapsescope_format":
            check_format(_whole_number(entry, least=1), FORMAT, "It")
        elif not _DESCRIPTIVE.fullmatch(key):
            near = get_close_matches(key, [*FIELDS, *SWITCHES], 1, 0.85)
            notes.append(
                f"Line {entry.line}: {quote(key)} is unknown, and was ignored."
                + "".join(f" Is it {known}?" for known in near)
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


def entries(text: str) -> Iterator[PolicyEntry]:
    """Each top-level key is parsed by itself, so that headings and prose around it do no harm."""
    hidden = {
        at
        for aside in re.finditer(r"(?ms)^```(?!ya?ml)\w+.*?^```|<!--.*?-->", text)
        for at in range(*aside.span())
    }
    places = [at for at, character in enumerate(text) if character == "\n" or at not in hidden]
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
                yield PolicyEntry(key, node, line, places[start], places[last] + 1)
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


def _value(entry: PolicyEntry, field: str) -> Any:
    default = getattr(SPEC, field)
    if isinstance(default, bool):
        return _boolean(entry)
    if isinstance(default, int):
        return _whole_number(entry, least=1 if field in _AT_LEAST_ONE else 0)
    if isinstance(default, float):
        return _fraction(entry)
    if field == "repetition_method" and entry.text not in ("ngrams", "stalled_turns"):
        raise entry.invalid("ngrams or stalled_turns")
    if not entry.text:
        raise entry.invalid("a word")
    return entry.text


def _boolean(entry: PolicyEntry) -> bool:
    value: bool | None = yaml.SafeLoader.bool_values.get(entry.text.lower())
    if value is None:
        raise entry.invalid("true or false")
    return value


def _whole_number(entry: PolicyEntry, least: int) -> int:
    digits = re.sub("[_,]", "", entry.text)
    if not re.fullmatch(r"[0-9]{1,12}", digits) or int(digits) < least:
        raise entry.invalid(f"a whole number, {least} or more")
    return int(digits)


def _fraction(entry: PolicyEntry) -> float:
    number = re.fullmatch(r"([0-9]*\.?[0-9]+(?:e-[0-9]+)?) ?(%?)", entry.text)
    if number:
        value = float(number[1]) / 100 if number[2] else float(number[1])
        if value <= 1:
            return value
    raise entry.invalid("a fraction from 0 to 1, such as 0.85")


_HEADINGS = {
    "context_window_exhaustion": "TRIGGERS",
    "summarization_checkpoints": "PREVENTION",
    "on_collapse_detected": "RECOVERY",
}
_VERSION = f"collapsescope_format: {FORMAT}"


def write_policy(policy: Policy, into: str = "") -> bytes:
    """`into` is the text of the file that the policy was read from, before it was tuned."""
    if into:
        ending = "\r\n" if "\r\n" in into else "\n"
        return _edited(into.replace("\r\n", "\n"), policy).replace("\n", ending).encode()
    fields = [name for name in KEYS if name != "context_window" or policy.context_window]
    lines = ["# COLLAPSE", "", "> Spec: https://collapse.md", *_sections(policy, fields, _HEADINGS)]
    return "\n".join([*lines, "", "## METADATA", "", _VERSION, ""]).encode()


def _key(field: str) -> list[str]:
    return KEYS[field].split()[0].split(".")


def _sections(policy: Policy, fields: Iterable[str], headings: dict[str, str]) -> Iterator[str]:
    above: list[str] = []
    for field in fields:
        *path, name = _key(field)
        if path != above:
            if path[0] in headings:
                yield from ["", f"## {headings[path[0]]}"]
            yield from ["", *(f"{'  ' * depth}{part}:" for depth, part in enumerate(path))]
        yield f"{'  ' * len(path)}{name}: {json.dumps(getattr(policy, field))}"
        above = path


def _edited(text: str, policy: Policy) -> str:
    before, found = parse(text)[0], list(entries(text))
    changed = [name for name in KEYS if getattr(policy, name) != getattr(before, name)]
    if not changed:
        return text
    edits: dict[tuple[int, int], str] = {}
    without_section = []
    for field in changed:
        value = json.dumps(getattr(policy, field))
        stated = [entry for entry in found if FIELDS.get(entry.key) == field]
        edits |= dict(_replacing(text, entry, value) for entry in stated)
        if getattr(policy, field):
            switches = (entry for entry in found if SWITCHES.get(entry.key) == field)
            edits |= dict(_replacing(text, entry, "true") for entry in switches)
        if stated:
            continue
        *path, name = _key(field)
        if beside := _first_line_of(text, path, found):
            at = (beside.start(), beside.start())
            edits[at] = f"{edits.get(at, '')}{beside[1]}{name}: {value}\n"
        else:
            without_section.append(field)
    for (start, end), new in sorted(edits.items(), reverse=True):
        text = text[:start] + new + text[end:]
    added = list(_sections(policy, without_section, {}))
    if all(entry.key != "collapsescope_format" for entry in found):
        added += ["", _VERSION]
    if added and re.search(r"(?m)^```ya?ml", text):
        added = ["", "```yaml", *added[1:], "```"]
    return "\n".join([text.removesuffix("\n"), *added, ""]) if added else text


def _replacing(text: str, entry: PolicyEntry, value: str) -> tuple[tuple[int, int], str]:
    """An anchor stays, and a comment keeps its column."""
    old = text[entry.start : entry.end].rstrip()
    end = entry.start + len(old)
    new = "".join(re.findall(r"^&\S+\s+", old)) + value
    return (entry.start, end), new.ljust(len(old) if text.startswith("  ", end) else 0)


def _first_line_of(text: str, section: list[str], found: list[PolicyEntry]) -> re.Match[str] | None:
    """Where a key can join a section, with its indentation as group 1."""
    for entry in found:
        *path, name = entry.key.split(".")
        if path == section:
            start = sum(len(line) + 1 for line in text.split("\n")[: entry.line - 1])
            # In a section that is written between braces, a new line would need a comma.
            if not re.search(rf"(?m)^\s*{section[-1]}:\s*{{", text):
                return re.compile(rf"( +){re.escape(name)}\s*:").match(text, start)
    return None
