"""Tool calls that a model wrote inside its text."""

import ast
import re
import warnings
from contextlib import suppress

from .values import decoded, first, record, word

Written = tuple[str, object]
Split = tuple[str, list[Written]]

SHELLS = ("", "bash", "sh", "shell", "console", "mswea_bash_command")

_MARKER = re.compile(r"^[ \t]*\[tool call\]", re.MULTILINE)
_NAME = re.compile(r"[\w.:/-]*")
_FUNCTION = re.compile(r"<function=([\w.:/-]+)>")
_PARAMETER = re.compile(r"<parameter=([\w.-]+)>")
_FENCE = re.compile(r"^[ \t]*```(\w*)[ \t\r]*$", re.MULTILINE)


def split_marked(text: str) -> Split:
    """The prose, and the calls in any markup that can mean nothing else."""
    prose, *marked = _MARKER.split(text)
    if marked:
        return prose, [written_call(each.strip()) for each in marked]
    if _FUNCTION.search(text):
        return _split_functions(text.replace("<tool_call>", "").replace("</tool_call>", ""))
    return _split_tagged(text)


def split_fenced(text: str) -> Split:
    """The last shell block is the command; any before it are part of the prose."""
    fences = list(_FENCE.finditer(text))
    for opening, closing in reversed(list(zip(fences[::2], fences[1::2], strict=False))):
        if opening[1] in SHELLS:
            command = text[opening.end() : closing.start()].strip()
            return text[: opening.start()] + text[closing.end() :], [("bash", command)]
    return text, []


def written_call(text: str) -> Written:
    """`name arguments`, or one object that holds both."""
    whole = record(_literal(text))
    if name := word(whole.get("name")):
        return name, first(whole, "arguments", "args", "parameters", "input")
    name = _NAME.findall(text[:200])[0]
    return name, text[len(name) :].strip()


def _literal(text: str) -> object:
    value = decoded(text)
    if isinstance(value, str) and text.startswith("{'"):
        faults = suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
        with faults, warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    return value


def _split_functions(text: str) -> Split:
    before, *pieces = _FUNCTION.split(text)
    prose = [before]
    calls: list[Written] = []
    for name, piece in zip(pieces[::2], pieces[1::2], strict=True):
        body, _, after = piece.partition("</function>")
        _, *named = _PARAMETER.split(body)
        values = (each.partition("</parameter>")[0].strip("\n") for each in named[1::2])
        calls.append((name, dict(zip(named[::2], values, strict=True)) or body.strip()))
        prose.append(after)
    return "".join(prose), calls


def _split_tagged(text: str) -> Split:
    before, *pieces = text.split("<tool_call>")
    prose, calls = [before], []
    for piece in pieces:
        body, closed, after = piece.partition("</tool_call>")
        if closed:
            calls.append(written_call(body.strip()))
        prose.append(after if closed else f"<tool_call>{piece}")
    return "".join(prose), calls
