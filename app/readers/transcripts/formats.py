"""Telling a log's format by its content, and finding the runs in it."""

from dataclasses import replace

from collapsescope.core.agent.transcript import Transcript

from .conversations import read_conversation
from .messages import role_of
from .values import Record, first, records


def find_runs(document: object) -> list[Transcript]:
    if isinstance(document, list):
        return _in_list(document)
    if not isinstance(document, dict):
        return []
    return _marked(_in_object(document), [document])


def _in_list(items: list[object]) -> list[Transcript]:
    lines = records(items)
    if runs := [run for item in items for run in find_runs(item)]:
        return runs
    return _marked(_in_object({"messages": lines}), lines) if any(map(role_of, lines)) else []


def _in_object(document: Record) -> list[Transcript]:
    if run := read_conversation(document):
        return [run]
    return find_runs(first(document, "runs", "results"))


def _marked(runs: list[Transcript], documents: list[Record]) -> list[Transcript]:
    if any(each.get("provenance") == "synthetic" for each in documents):
        return [replace(run, synthetic=True) for run in runs]
    return runs
