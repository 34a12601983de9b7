"""One browser tab's transcripts and policy."""

import os
import zipfile
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count, groupby
from pathlib import Path, PurePosixPath

from collapsescope.app.agents import pipeline
from collapsescope.app.agents.attached import AgentRuns, runs_of
from collapsescope.app.agents.fleet import AgentAudit
from collapsescope.app.agents.pipeline import AgentResult, AgentRun
from collapsescope.app.agents.result import TranscriptAudit
from collapsescope.app.demos import AGENT_DEMOS, agent_demo
from collapsescope.app.errors import InputError, bare, printable
from collapsescope.app.read import limits
from collapsescope.app.read.discovery.files import list_sources
from collapsescope.app.read.policy_file import read_policy
from collapsescope.app.read.source import Source
from collapsescope.app.read.transcripts.folders import (
    find_logs,
    holds_transcripts,
    parts_of_one_run,
)
from collapsescope.app.store.drafts import OWN, AgentWork, kept_fields
from collapsescope.core.agent.policy import NamedPolicy, with_coherence

from . import tabs
from .server import FILE_VARIABLE

# Beside OWN and the demos: the runs of the bundle that is open, and the policy that they had.
BUNDLED = "bundled"


@dataclass(eq=False)
class Desk(AgentWork):
    """What a draft keeps of the Agent drift page, with the runs that were read from it."""

    shown: str = next(iter(AGENT_DEMOS))
    _runs: dict[Source, list[AgentRun]] = field(default_factory=dict)
    bundled: AgentRuns | None = None
    _bundled_runs: list[AgentRun] = field(default_factory=list)
    # A fleet is not judged again at each click: only a run whose policy, window or readings change.
    _judged: dict[AgentRun, tuple[object, AgentResult]] = field(default_factory=dict)
    _audits: dict[AgentResult, TranscriptAudit] = field(default_factory=dict)

    @property
    def needs_draft(self) -> bool:
        """The address holds nothing of this page."""
        return True

    @property
    def sources(self) -> tuple[Source, ...]:
        if self.shown == BUNDLED and self.bundled:
            return self.bundled.transcripts
        return self.transcripts if self.shown == OWN else (agent_demo(self.shown),)

    @property
    def untuned(self) -> NamedPolicy:
        return self.policies[self.chosen_policy]

    @property
    def tuned(self) -> bool:
        return self.policy != self.untuned.policy

    @property
    def named_policy(self) -> NamedPolicy:
        base = self.untuned
        as_given = self.policy in (base.policy, with_coherence(base.policy))
        name = base.name if as_given else f"{base.name}, tuned"
        return replace(base, name=name, policy=self.policy)

    def ask_coherence(self, on: bool) -> None:
        like = with_coherence(self.untuned.policy) if on else self.untuned.policy
        self.policy = replace(
            self.policy,
            coherence_threshold=like.coherence_threshold if on else 0.0,
            coherence_advisory=like.coherence_advisory,
        )

    def choose(self, key: str) -> None:
        self.tunings[self.chosen_policy] = self.policy
        self.chosen_policy, self.policy = key, self.tunings.pop(key, self.policies[key].policy)

    def offer_bundled(self, held: AgentRuns | None) -> None:
        """They are shown at once, as they were judged, unless the user's own runs are open."""
        if held is None and self.shown == BUNDLED:
            self.shown = OWN if self.transcripts else next(iter(AGENT_DEMOS))
        if held is self.bundled:
            return
        seen_before_reload = self.bundled is None and BUNDLED in self.policies
        self.bundled, self._bundled_runs = held, runs_of(held) if held else []
        if held and not seen_before_reload:
            self.policies[BUNDLED] = replace(held.policy, name=f"{held.policy.name} (the audit's)")
            if self.shown != OWN:
                self.shown = BUNDLED
                self.start_from(BUNDLED)

    def start_from(self, key: str) -> None:
        """Choose a policy, without its tuning."""
        self.choose(key)
        self.policy = self.policies[key].policy

    def take(self, files: tuple[Source, ...]) -> None:
        """They join what is there. A file that is refused changes nothing, and stops no other."""
        self.refusals = ()
        for file in files:
            if file.name.lower().endswith((".md", ".markdown")):
                self._take_policy(file)
            else:
                self._take_log(file)

    def _take_policy(self, file: Source) -> None:
        try:
            new = read_policy(file)
        except InputError as error:
            self._refuse("The policy was not loaded.", error)
            return
        key = next((key for key, named in self.policies.items() if named.text == new.text), None)
        if key is None:
            key = _unused(OWN, self.policies)
            name = _unused(new.name, [named.name for named in self.policies.values()])
            self.policies[key] = replace(new, name=name)
        self.start_from(key)

    def _take_log(self, file: Source) -> None:
        try:
            for log in _unpacked(file):
                try:
                    self.add(log)
                except InputError as error:
                    self._refuse("Not added.", error)
            for policy in _policies_in(file):
                self._take_policy(policy)
        except InputError as error:
            self._refuse("Not added.", error)

    def _refuse(self, lead: str, error: InputError) -> None:
        """The example of a transcript is given once."""
        told = any(error.example in message for _, message in self.refusals)
        self.refusals += ((lead, error.cause if told else str(error)),)

    def add(self, file: Source) -> None:
        """A log that has grown takes the place of its shorter self. Raises InputError."""
        if twin := next((log for log in self.transcripts if log.sha256 == file.sha256), None):
            self.shown = OWN
            copy = "" if twin.name == file.name else f", as {printable(twin.name)}"
            raise InputError(f"{bare(file.name)} is here already{copy}.")
        kept = [log for log in self.transcripts if not _has_grown(log, file)]
        file = replace(file, name=_unused(file.name, [log.name for log in kept]))
        self._read(file)
        self._keep([*kept, file])
        self.shown = OWN

    def remove(self, files: Collection[Source]) -> None:
        self._keep([log for log in self.transcripts if log not in files])
        if not self.transcripts:
            self.joined_audit = None
            self.shown = next(iter(AGENT_DEMOS)) if self.shown == OWN else self.shown

    def _keep(self, files: list[Source]) -> None:
        gone = {log.name for log in self.transcripts} - {log.name for log in files}
        self.context_windows = {
            name: size for name, size in self.context_windows.items() if name not in gone
        }
        self._runs = {log: self._runs[log] for log in files if log in self._runs}
        self.transcripts, self.details = tuple(files), replace(self.details, run=None)

    def set_window(self, files: Collection[str], size: int | None) -> None:
        others = {name: typed for name, typed in self.context_windows.items() if name not in files}
        self.context_windows = others | (dict.fromkeys(files, size) if size else {})

    def _read(self, source: Source) -> list[AgentRun]:
        if source not in self._runs:
            self._runs[source] = pipeline.read_runs([source])
        return self._runs[source]

    def results(self, sources: tuple[Source, ...]) -> list[AgentResult]:
        """Raises InputError."""
        if self.shown == BUNDLED and self.bundled and sources is self.bundled.transcripts:
            runs, windows = self._bundled_runs, self.bundled.windows | self.context_windows
        else:
            runs = [run for source in sources for run in self._read(source)]
            windows = self.context_windows
        earlier, self._judged = self._judged, {}
        for run in runs:
            given = self.named_policy, windows.get(run.file), dict(run.tried)
            if run not in earlier or earlier[run][0] != given:
                earlier[run] = given, pipeline.judge(run, self.policy, windows.get(run.file))
            self._judged[run] = earlier[run]
        return [result for _, result in self._judged.values()]

    def audit(self, results: Sequence[AgentResult]) -> AgentAudit:
        policy = self.named_policy
        self._audits = {
            result: self._audits.get(result) or TranscriptAudit.of(result, policy)
            for result in results
        }
        return AgentAudit(policy.name, list(self._audits.values()))

    def open_served(self, path: Path, *, afresh: bool) -> None:
        """Unless `afresh`, only the logs that are here already, which may have grown."""
        here, shown = {log.name for log in self.transcripts}, self.shown
        for log in find_logs([path]):
            with suppress(InputError, OSError):
                if afresh or log.name in here:
                    with log.open().raw() as content:
                        self.add(Source(log.name, content.read()))
        self.shown = self.shown if afresh else shown


def _unpacked(file: Source) -> list[Source]:
    """A zip is its files, named as they unpack. Others, such as Inspect's, are one log."""
    if not file.name.lower().endswith(".zip"):
        return [file]
    inside = sorted(list_sources([file]).found, key=_folder)
    logs = []
    for folder, members in groupby(inside, _folder):
        logs += _joined(folder, {PurePosixPath(member.name).name: member for member in members})
    return [replace(log, name=log.name.removeprefix(f"{file.name}/")) for log in logs] or [file]


def _folder(member: Source) -> str:
    return member.name.rpartition("/")[0]


def _joined(folder: str, members: dict[str, Source]) -> list[Source]:
    """A folder's logs, of which one may have a file for each message."""

    def content(name: str) -> bytes:
        with members[name].raw() as file:
            return file.read()

    parts = parts_of_one_run(PurePosixPath(folder).name, list(members), content)
    whole = [Source(folder, b"\n".join(map(content, parts)))] if parts else []
    return whole + [member for name, member in members.items() if name not in parts]


def _policies_in(file: Source) -> list[Source]:
    """Damage to a zip has been told by now."""
    damage = suppress(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
    with damage, file.raw() as raw, zipfile.ZipFile(raw) as archive:
        names = [name for name in archive.namelist() if Path(name).name.lower() == "collapse.md"]
        return [Source(name, archive.open(name).read(limits.LINE_BYTES)) for name in names]
    return []


def _has_grown(old: Source, new: Source) -> bool:
    with old.raw() as before, new.raw() as after:
        return old.name == new.name and before.read() == after.read(old.size)


def _unused(name: str, taken: Collection[str]) -> str:
    """The endings stay last, since they may say how a file is read."""
    folder, slash, file = name.rpartition("/")
    stem, dot, endings = file.partition(".")
    numbered = (f"{folder}{slash}{stem} ({number}){dot}{endings}" for number in count(2))
    return next(candidate for candidate in chain([name], numbered) if candidate not in taken)


def served_transcripts() -> Path | None:
    """The file or folder that the server was started with, if it holds agent runs."""
    served = os.environ.get(FILE_VARIABLE)
    return Path(served) if served and holds_transcripts(Path(served)) else None


def current() -> Desk:
    tab = tabs.current()
    kept = tab.work.agents
    if isinstance(kept, Desk):
        return kept
    desk = Desk(**kept_fields(kept)) if kept else Desk()
    if served := served_transcripts():
        desk.open_served(served, afresh=kept is None)
    tab.adopt("agents", desk)
    return desk
