"""The files that a report's claims can be recomputed from, and the digest that ties them to it."""

import hashlib
import json
import platform
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from collapsescope.app import thresholds_file
from collapsescope.app.document import Document
from collapsescope.app.read.source import Source
from collapsescope.app.result import Audit
from collapsescope.app.validation import plain

FORMAT = 2

SETTINGS = "settings.json"
THRESHOLDS = "thresholds.json"
RESULTS = "results.json"
STATES = "states.npz"
AGENTS = "agents.json"


@dataclass(frozen=True)
class Evidence:
    """`hashes` covers the `files` and the inputs, by their names in a bundle."""

    files: Mapping[str, bytes]
    hashes: Mapping[str, str]
    versions: Mapping[str, str]

    @property
    def digest(self) -> str:
        return digest_of(self.hashes)


def digest_of(hashes: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()


def sources_of(case: Document) -> dict[str, Source]:
    """The user's files by their names in a bundle: the inputs, then any transcripts."""
    transcripts = case.agent_runs.transcripts if case.agent_runs else ()
    return {
        _entry(folder, number, each.name): each
        for folder, sources in (("inputs", case.inputs.leaves), ("transcripts", transcripts))
        for number, each in enumerate(sources, 1)
    }


def _entry(folder: str, number: int, name: str) -> str:
    """A file's name as given is kept in settings.json; this one is safe to unpack anywhere."""
    safe = "".join(each if each.isalnum() or each in "._-" else "_" for each in name)
    return f"{folder}/{number}/{safe[-100:].lstrip('.') or 'file'}"


@cache
def versions() -> dict[str, str]:
    """`build` is a digest of the source: with all of these equal, reports are equal to the byte."""
    app, source = Path(__file__).parents[2], hashlib.sha256()
    for folder in (app, app.with_name("core")):
        for path in sorted(folder.rglob("*"), key=Path.as_posix):
            if path.suffix in (".py", ".typ", ".css", ".html"):
                source.update(path.read_bytes())
    found = {name: version(name) for name in ("collapsescope", "numpy", "scipy", "typst")}
    system = f"{platform.system()} {platform.machine()}"
    return found | {
        "build": source.hexdigest()[:12],
        "Python": platform.python_version(),
        "on": system,
    }


def gather(case: Document) -> Evidence:
    audit, inputs = case.judged, case.inputs
    sources = sources_of(case)
    unused = iter(sources)

    def listed(source: Source) -> dict[str, object]:
        about = {key: value for key in ("name", "kind", "run") if (value := getattr(source, key))}
        if source.parts:
            return about | {"parts": [listed(each) for each in source.parts]}
        return about | {"entry": next(unused)}

    settings = {
        "format": FORMAT,
        "files": [listed(each) for each in inputs.files],
        "trials": [listed(each) for each in inputs.trials],
        "given": inputs.given,
        "left_out": inputs.notes,
        "recipe": plain(audit.recipe),
        "particulars": asdict(case.metadata),
        "versions": versions(),
    }
    files = {
        SETTINGS: json.dumps(settings, indent=2).encode(),
        THRESHOLDS: thresholds_file.dump(audit.limits_used(), case.lock),
        RESULTS: Audit.of(audit).to_json().encode(),
    }
    if audit.measured.text is not None:
        files[STATES] = audit.measured.text.rule.to_bytes()
    if case.agent_runs is not None:
        from . import agent_runs

        files[AGENTS] = agent_runs.dump(case.agent_runs, list(unused))
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    hashes |= {name: each.sha256 for name, each in sources.items()}
    return Evidence(files, hashes, versions())
