"""Drafts of format 1, which held the dashboard's own fields.

A name that is not known here is passed on, so that reading the record refuses it by name.
"""

from typing import Any

from collapsescope.app.read.source import Source
from collapsescope.app.validation import validated

Record = dict[str, Any]

_WORKSPACE = {
    "run": "open_run",
    "shared": "shared_limits",
    "served": "served_path",
    "set_aside": "spare_trials",
    "loaded": "thresholds_file",
    "awaiting_upload": "linked_recipe",
    "wholes": "whole_recipes",
}
_DESK = {
    "data": "shown",
    "own": "transcripts",
    "chosen": "chosen_policy",
    "windows": "context_windows",
    "about": "details",
    "joined": "joined_audit",
}
_CHOICES = ("recipe", "particulars", "lock", "agent_runs")


def from_format_1(stored: Record) -> Record:
    work = dict(stored["parts"])
    if "workspace" in work:
        work["trajectories"] = _trajectories(dict(work.pop("workspace")))
    if "agent_desk" in work:
        work["agents"] = _renamed(work.pop("agent_desk"), _DESK)
    return {"revision": stored["revision"], "work": work}


def _renamed(record: Record, names: dict[str, str]) -> Record:
    return {names.get(name, name): value for name, value in record.items()}


def _trajectories(old: Record) -> Record:
    """Only the open document's choices were fields. The others' were kept in `_left`."""
    shown = old.pop("demo") or "own"
    choices = old.pop("_left") | {shown: {name: old.pop(name) for name in _CHOICES}}
    demo_trials, own, replaced = old.pop("_demo_trials"), old.pop("own"), old.pop("replaced")
    own_choices, bundle = choices.pop("own", {}), old.pop("bundle")
    checks: Record = {}
    # The dashboard fills in a demo's file.
    documents = {
        name: _document({"files": [], "trials": demo_trials.get(name, [])}, choices.get(name, {}))
        for name in (*choices, *demo_trials)
    }
    if own["files"]:
        documents["own"] = _document(own, own_choices) | _reopened(bundle, checks)
    if replaced:
        documents["replaced"] = _document(replaced["inputs"], replaced["choices"])
        documents["replaced"] |= _reopened(replaced["bundle"], checks)
    # There was one mark, and one set of inherited states, for everything in the tab.
    shared = {name: old.pop(name) for name in ("confidential", "earlier_states")}
    marked = [documents[name]["inputs"] for name in ("own", "replaced") if name in documents]
    sources = [validated(Source, file) for inputs in marked for file in inputs["files"]]
    locked_data = list(old.pop("_locked_inputs").values())
    return _renamed(old, _WORKSPACE) | {
        "documents": {name: document | shared for name, document in documents.items()},
        "shown": shown,
        "locked_data": locked_data,
        "confidential_files": [source.sha256 for source in sources if shared["confidential"]],
        "bundle_checks": checks,
    }


def _document(inputs: Record, choices: Record) -> Record:
    return {"inputs": inputs} | _renamed(choices, {"particulars": "details"})


def _reopened(bundle: Record | None, checks: Record) -> Record:
    """The zip was not kept: only its data, its states and how it fared, which goes in `checks`."""
    if bundle is None:
        return {}
    checks[" ".join(file["sha256"] for file in bundle["data"])] = bundle["verification"]
    return {"states": bundle["states"]}
