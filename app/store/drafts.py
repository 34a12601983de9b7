"""Drafts: the dashboard's unsaved work, each in a folder with one JSON record and its files.

The names of the fields below are the record's format. Renaming one takes a migration.
"""

import hashlib
import json
import re
import secrets
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from collapsescope.app.agents.attached import AgentRuns
from collapsescope.app.document import Document, ReportMetadata, Verification
from collapsescope.app.errors import InputError, check_format, quote
from collapsescope.app.files import home, write
from collapsescope.app.lock import Lock
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.texts.state_rule import StateMap, StateRule
from collapsescope.app.validation import Invalid, plain, validated
from collapsescope.core.agent.policy import BUILT_IN, NamedPolicy, Policy

from .migrations import drafts as migration

FORMAT = 2
KEPT_DAYS = 30

# The user's own data, and what their latest upload replaced. Other documents have a demo's name.
OWN, REPLACED = "own", "replaced"

_RECORD, _OWNER, _LOCK = "draft.json", "owner.json", "lock"
_ID = re.compile("[0-9a-f]{32}")
_SHA256 = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class Upload:
    """Files that are not yet taken.

    joining: they are more runs, beside the user's own.
    illustration: they come from the playground.
    confirmed: the user wants them although they have a fault, or replace locked work.
    """

    files: tuple[Source, ...]
    joining: bool = False
    illustration: bool = False
    confirmed: bool = False


@dataclass(eq=False)
class TrajectoryWork:
    """The documents, and what editing them needs besides.

    shown: the name of the document that is open. open_run: None on the overview.
    served_path: the server's own path, while the user's files are those found there.
    illustration: whether those files came from the playground.
    spare_trials: trials that came with other data, and are not counted.
    thresholds_file: applies to later uploads too.
    linked_recipe: the settings of a link, which wait for the file that they were made for.
    whole_recipes: the recipe to go back to, from each segment that was opened.
    locked_data: the files that the documents were locked on, to return to.
    confidential_files: the SHA-256 of each file that was marked so, should it be uploaded again.
    bundle_checks: how bundles fared that the draft does not hold, by their files' SHA-256s.
    """

    documents: dict[str, Document] = field(default_factory=dict)
    shown: str = OWN
    open_run: str | None = None
    shared_limits: bool = True
    upload: Upload | None = None
    served_path: str | None = None
    illustration: bool = False
    spare_trials: tuple[Source, ...] = ()
    thresholds_file: Source | None = None
    linked_recipe: Recipe | None = None
    whole_recipes: dict[str, Recipe] = field(default_factory=dict)
    locked_data: tuple[Inputs, ...] = ()
    confidential_files: tuple[str, ...] = ()
    bundle_checks: dict[str, Verification] = field(default_factory=dict)


@dataclass(eq=False)
class AgentWork:
    """The Agent drift page's transcripts and policy.

    shown: a demo's name, or OWN.
    policy: the `chosen_policy` of `policies`, as tuned. `tunings` has the others as they were left.
    context_windows: those that were typed, by their files' names.
    details: whose audit this is. Its `run` is the one that is open; by default, the worst.
    joined_audit: None unless the runs are in the trajectory's audit too. Then, the digest of the
        bundle that the audit came from, or empty.
    refusals: why files of the latest upload were not taken, each with a lead.
    """

    shown: str = OWN
    transcripts: tuple[Source, ...] = ()
    policies: dict[str, NamedPolicy] = field(default_factory=lambda: dict(BUILT_IN))
    chosen_policy: str = "calibrated"
    policy: Policy = BUILT_IN["calibrated"].policy
    tunings: dict[str, Policy] = field(default_factory=dict)
    context_windows: dict[str, int] = field(default_factory=dict)
    details: ReportMetadata = field(default_factory=ReportMetadata)
    joined_audit: str | None = None
    refusals: tuple[tuple[str, str], ...] = ()


@dataclass(eq=False)
class Work:
    """All that a draft holds. A part is None until one of its pages is opened."""

    trajectories: TrajectoryWork | None = None
    agents: AgentWork | None = None

    @property
    def is_confidential(self) -> bool:
        """Whether the document that is open is marked so."""
        work = self.trajectories
        return work is not None and work.documents[work.shown].confidential

    @property
    def title(self) -> str:
        """What to list it as. Empty where there is nothing to come back to."""
        names: list[str] = []
        if trajectories := self.trajectories:
            shown = trajectories.documents.get(trajectories.shown)
            if document := trajectories.documents.get(OWN, shown):
                names += [document.metadata.system, *document.inputs.names[:1]]
            if trajectories.upload and OWN not in trajectories.documents:
                names = [trajectories.upload.files[0].name]
        if self.agents and self.agents.transcripts:
            names += [self.agents.details.system, self.agents.transcripts[0].name]
        return ", ".join(dict.fromkeys(filter(None, names)))


@dataclass(frozen=True)
class _StoredDocument:
    """`inputs` is None where they are the `bundle`'s own, and `states` likewise."""

    inputs: Inputs | None = None
    recipe: Recipe = field(default_factory=Recipe)
    details: ReportMetadata = field(default_factory=ReportMetadata)
    lock: Lock | None = None
    confidential: bool = False
    agent_runs: AgentRuns | None = None
    bundle: Source | None = None
    states: bytes | None = None
    earlier_states: bytes | None = None

    @classmethod
    def of(cls, document: Document) -> "_StoredDocument":
        bundle, embedder = document.bundle, document.embedder
        return cls(
            None if bundle and document.inputs == bundle.as_opened.inputs else document.inputs,
            document.recipe,
            document.metadata,
            document.lock,
            document.confidential,
            document.agent_runs,
            bundle.source if bundle else None,
            embedder.stored.to_bytes() if embedder.stored and not bundle else None,
            embedder.inherited.to_bytes() if embedder.inherited else None,
        )

    def document(self) -> Document:
        if self.bundle:
            from .verify import reopen

            base = reopen(self.bundle)
        else:
            rule = StateRule.from_bytes(self.states) if self.states else None
            embedder = Embedder(stored=rule, stored_only=bool(self.details.withheld))
            base = Document(Inputs(()), embedder=embedder)
        inherited = StateMap.from_bytes(self.earlier_states) if self.earlier_states else None
        return replace(
            base,
            inputs=self.inputs or base.inputs,
            recipe=self.recipe,
            metadata=self.details,
            lock=self.lock,
            confidential=self.confidential,
            agent_runs=self.agent_runs,
            embedder=replace(base.embedder, inherited=inherited),
        )


def kept_fields(part: TrajectoryWork | AgentWork) -> dict[str, Any]:
    """The dashboard's subclasses add fields that are not stored."""
    kind = TrajectoryWork if isinstance(part, TrajectoryWork) else AgentWork
    return {kept.name: getattr(part, kept.name) for kept in fields(kind)}


def _to_record(work: Work) -> dict[str, Any]:
    record = {name: kept_fields(part) for name, part in vars(work).items() if part}
    if work.trajectories:
        record["trajectories"]["documents"] = {
            name: _StoredDocument.of(document)
            for name, document in work.trajectories.documents.items()
        }
    return dict(plain(record))


def _from_record(record: dict[str, Any]) -> Work:
    """Raises Invalid, also for a name that it does not know."""
    parts = dict(record)
    work = Work(agents=validated(AgentWork, parts.pop("agents")) if "agents" in parts else None)
    if "trajectories" in parts:
        rest = dict(parts.pop("trajectories"))
        stored = validated(dict[str, _StoredDocument], rest.pop("documents"))
        types = {kept.name: kept.type for kept in fields(TrajectoryWork)}
        _refuse_unknown(rest.keys() - types.keys())
        work.trajectories = TrajectoryWork(
            {name: document.document() for name, document in stored.items()},
            **{name: validated(types[name], value) for name, value in rest.items()},  # type: ignore[arg-type]
        )
    _refuse_unknown(set(parts))
    return work


def _refuse_unknown(names: set[str]) -> None:
    if names:
        raise Invalid(quote(min(names)), "is not known")


def folder() -> Path:
    return home() / "drafts"


def _places() -> list[Path]:
    try:
        return [place for place in folder().iterdir() if _ID.fullmatch(place.name)]
    except OSError:
        return []


def remove_expired() -> None:
    oldest = time.time() - KEPT_DAYS * 86_400
    for place in _places():
        with suppress(OSError):
            if place.stat().st_mtime < oldest:
                shutil.rmtree(place)


@dataclass(frozen=True)
class Listed:
    id: str
    title: str
    used: datetime


def recent(owners: Sequence[str]) -> list[Listed]:
    """These owners' drafts, the last used first."""
    listed = []
    for place in _places():
        with suppress(OSError, ValueError, LookupError, TypeError):
            label = json.loads((place / _OWNER).read_bytes())
            if label["owner"] in owners and label["title"]:
                used = datetime.fromtimestamp(place.stat().st_mtime)
                listed.append(Listed(place.name, label["title"], used))
    return sorted(listed, key=lambda draft: draft.used, reverse=True)


class Draft:
    """One reader and writer of a draft. Its `id` is None until there is one on disk.

    owners: the names of whoever is using it. It opens for any, and then belongs to the first.
    revision, writer: a mark of the record as last read or written, and of who wrote that.
    """

    def __init__(self, owners: Sequence[str]) -> None:
        self.id: str | None = None
        self.revision = ""
        self.writer = ""
        self._owners = owners
        self._file_names: dict[bytes, str] = {}

    def open(self, wanted: str) -> Work:
        """Raises InputError, and then changes nothing. Opening a draft puts off its expiry."""
        place = folder() / wanted
        # The same words for both, so that an address tells a stranger nothing.
        unavailable = InputError(
            "It belongs to another browser or user, was deleted, or was not opened for "
            f"{KEPT_DAYS} days."
        )
        if not (_ID.fullmatch(wanted) and place.is_dir()):
            raise unavailable
        try:
            with FileLock(place / _LOCK, mode=0o600):
                if not self._may_open(place):
                    raise unavailable
                stored = self._read(place)
                work = _from_record(stored["work"])
                self.revision, self.writer = stored["revision"], stored.get("writer", "")
                # A draft on a full disk still opens.
                with suppress(InputError):
                    self._label(place, work)
        except InputError:
            raise
        except Invalid as error:
            raise InputError(
                f"Another release may have written it: {error}. It is left as it is."
            ) from None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise InputError("Its files are damaged, or cannot be read.") from None
        self.id = wanted
        return work

    def _may_open(self, place: Path) -> bool:
        """One that has no owner goes to the first who brings its address."""
        label = place / _OWNER
        return not label.exists() or json.loads(label.read_bytes())["owner"] in self._owners

    def _read(self, place: Path) -> dict[str, Any]:
        def with_files(value: dict[str, Any]) -> Any:
            name, path = value.get("$bytes"), value.get("$path")
            if isinstance(name, str) and _SHA256.fullmatch(name):
                content = (place / name).read_bytes()
                if hashlib.sha256(content).hexdigest() != name:
                    raise ValueError(f"{name} has been changed")
                self._file_names[content] = name
                return content
            if isinstance(path, str):
                if not Path(path).is_file():
                    raise InputError(f"It needs {quote(path, 200)}. Put that back, and reload.")
                return Path(path)
            return value

        stored = json.loads((place / _RECORD).read_bytes(), object_hook=with_files)
        check_format(stored["format"], FORMAT, "It")
        return migration.from_format_1(stored) if stored["format"] == 1 else dict(stored)

    def save(self, work: Work, writer: str, *, as_copy: bool = False) -> None:
        """Raises InputError. It never writes over what another has saved, but takes a new id."""
        try:
            if self.id and not as_copy and (folder() / self.id).is_dir():
                place = folder() / self.id
                with FileLock(place / _LOCK, mode=0o600):
                    if self._is_latest(place):
                        self._write(place, work, writer)
                        return
            place = folder() / secrets.token_hex(16)
            for level in (home(), folder(), place):
                level.mkdir(0o700, parents=True, exist_ok=True)
            try:
                self._write(place, work, writer)
            except (OSError, InputError):
                shutil.rmtree(place, ignore_errors=True)
                raise
        except OSError as error:
            raise InputError(f"Cannot write in {quote(folder(), 200)}: {error.strerror}.") from None

    def delete(self) -> None:
        if self.id:
            shutil.rmtree(folder() / self.id, ignore_errors=True)
        self.id = None

    def _is_latest(self, place: Path) -> bool:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return bool(json.loads((place / _RECORD).read_bytes())["revision"] == self.revision)
        return False

    def _label(self, place: Path, work: Work) -> None:
        """Apart from the record, so that neither listing nor refusing a draft has to read that."""
        label = {"format": FORMAT, "owner": self._owners[0], "title": work.title}
        content, path = json.dumps(label).encode(), place / _OWNER
        if not (path.exists() and path.read_bytes() == content):
            write(path, content)
        place.touch()

    def _write(self, place: Path, work: Work, writer: str) -> None:
        """The files come first, so that a kill leaves the earlier record with all that it needs."""
        file_names: dict[bytes, str] = {}

        def as_file(value: bytes | Path) -> dict[str, str]:
            if isinstance(value, Path):
                return {"$path": str(value)}
            name = self._file_names.get(value) or hashlib.sha256(value).hexdigest()
            file_names[value] = name
            if not (place / name).exists():
                write(place / name, value)
            return {"$bytes": name}

        self._label(place, work)
        revision = secrets.token_hex(8)
        stored = {"format": FORMAT, "revision": revision, "writer": writer}
        record = json.dumps(stored | {"work": _to_record(work)}, default=as_file)
        write(place / _RECORD, record.encode())
        self.id, self.revision, self.writer = place.name, revision, writer
        self._file_names = file_names
        for file in place.iterdir():
            if file.name not in {_RECORD, _OWNER, _LOCK, *file_names.values()}:
                file.unlink()
