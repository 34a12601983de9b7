"""Writing a COLLAPSE.md: a new one, or the user's own with only its changed values replaced."""

import json
import re
from collections.abc import Iterable, Iterator

from collapsescope.app.read.policy_file import FIELDS, FORMAT, KEYS, SWITCHES, Entry, entries, parse
from collapsescope.core.agent.policy import Policy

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
    above = list[str]()
    for field in fields:
        *path, name = _key(field)
        if path != above:
            yield from ["", f"## {headings[path[0]]}"] if path[0] in headings else []
            yield from ["", *(f"{'  ' * depth}{part}:" for depth, part in enumerate(path))]
        yield f"{'  ' * len(path)}{name}: {json.dumps(getattr(policy, field))}"
        above = path


def _edited(text: str, policy: Policy) -> str:
    before, found = parse(text)[0], list(entries(text))
    changed = [name for name in KEYS if getattr(policy, name) != getattr(before, name)]
    if not changed:
        return text
    edits, homeless = dict[tuple[int, int], str](), []
    for field in changed:
        value = json.dumps(getattr(policy, field))
        stated = [each for each in found if FIELDS.get(each.key) == field]
        edits |= dict(_replacing(text, each, value) for each in stated)
        if getattr(policy, field):
            switches = (each for each in found if SWITCHES.get(each.key) == field)
            edits |= dict(_replacing(text, each, "true") for each in switches)
        if stated:
            continue
        *path, name = _key(field)
        if beside := _first_line_of(text, path, found):
            at = (beside.start(), beside.start())
            edits[at] = f"{edits.get(at, '')}{beside[1]}{name}: {value}\n"
        else:
            homeless.append(field)
    for (start, end), new in sorted(edits.items(), reverse=True):
        text = text[:start] + new + text[end:]
    added = list(_sections(policy, homeless, {}))
    if all(each.key != "collapsescope_format" for each in found):
        added += ["", _VERSION]
    if added and re.search(r"(?m)^```ya?ml", text):
        added = ["", "```yaml", *added[1:], "```"]
    return "\n".join([text.removesuffix("\n"), *added, ""]) if added else text


def _replacing(text: str, entry: Entry, value: str) -> tuple[tuple[int, int], str]:
    """An anchor stays, and a comment keeps its column."""
    old = text[entry.start : entry.end].rstrip()
    end = entry.start + len(old)
    new = "".join(re.findall(r"^&\S+\s+", old)) + value
    return (entry.start, end), new.ljust(len(old) if text.startswith("  ", end) else 0)


def _first_line_of(text: str, section: list[str], found: list[Entry]) -> re.Match[str] | None:
    """Where a key can join a section, with its indentation as group 1."""
    for entry in found:
        *path, name = entry.key.split(".")
        if path == section:
            start = sum(len(line) + 1 for line in text.split("\n")[: entry.line - 1])
            # In a section that is written between braces, a new line would need a comma.
            if not re.search(rf"(?m)^\s*{section[-1]}:\s*{{", text):
                return re.compile(rf"( +){re.escape(name)}\s*:").match(text, start)
    return None
