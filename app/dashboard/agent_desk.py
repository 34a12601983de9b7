"""One browser tab's transcripts and policy."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import count

from collapsescope.app.agents import pipeline
from collapsescope.app.agents.pipeline import AgentResult, AgentRun
from collapsescope.app.demos import AGENT_DEMOS, agent_demo
from collapsescope.app.errors import InputError, printable
from collapsescope.app.read.discovery.files import list_sources
from collapsescope.app.read.policy_file import NamedPolicy, read_policy
from collapsescope.app.read.source import Source
from collapsescope.app.read.transcripts.read import EXAMPLE
from collapsescope.app.store.drafts import OWN, AgentWork, kept_fields
from collapsescope.core.agent.policy import with_coherence

from . import tabs


@dataclass(eq=False)
class Desk(AgentWork):
    """What a draft keeps of the Agent drift page, with the runs that were read from it."""

    shown: str = next(iter(AGENT_DEMOS))
    _runs: dict[Source, list[AgentRun]] = field(default_factory=dict)

    @property
    def needs_draft(self) -> bool:
        """The address holds nothing of this page."""
        return True

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.transcripts if self.shown == OWN else (agent_demo(self.shown),)

    @property
    def tuned(self) -> bool:
        return self.policy != self.policies[self.chosen_policy].policy

    @property
    def named_policy(self) -> NamedPolicy:
        base = self.policies[self.chosen_policy]
        as_given = self.policy in (base.policy, with_coherence(base.policy))
        name = base.name if as_given else f"{base.name}, tuned"
        return replace(base, name=name, policy=self.policy)

    def ask_coherence(self, on: bool) -> None:
        usual = with_coherence(self.policies[self.chosen_policy].policy)
        self.policy = replace(
            self.policy,
            coherence_threshold=usual.coherence_threshold if on else 0.0,
            coherence_advisory=(
                usual if on else self.policies[self.chosen_policy].policy
            ).coherence_advisory,
        )

    def choose(self, key: str) -> None:
        self.tunings[self.chosen_policy] = self.policy
        self.chosen_policy, self.policy = key, self.tunings.pop(key, self.policies[key].policy)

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
        self.choose(key)

    def _take_log(self, file: Source) -> None:
        try:
            for log in _unpacked(file):
                try:
                    self.add(log)
                except InputError as error:
                    self._refuse("Not added.", error)
        except InputError as error:
            self._refuse("Not added.", error)

    def _refuse(self, lead: str, error: InputError) -> None:
        """The example of a transcript is given once."""
        told = any(EXAMPLE in message for _, message in self.refusals)
        self.refusals += ((lead, str(error).removesuffix(EXAMPLE) if told else str(error)),)

    def add(self, file: Source) -> None:
        """A log that has grown takes the place of its shorter self. Raises InputError."""
        if twin := next((log for log in self.transcripts if log.sha256 == file.sha256), None):
            self.shown = OWN
            copy = "" if twin.name == file.name else f", as {printable(twin.name)}"
            raise InputError(f"{printable(file.name)} is here already{copy}.")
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
        return [
            pipeline.judge(run, self.policy, self.context_windows.get(source.name))
            for source in sources
            for run in self._read(source)
        ]


def _unpacked(file: Source) -> tuple[Source, ...]:
    """A zip is its files, named as they unpack. Others, such as Inspect's, are one log."""
    if not file.name.lower().endswith(".zip"):
        return (file,)
    inside = list_sources([file]).found
    return tuple(replace(e, name=e.name.removeprefix(f"{file.name}/")) for e in inside) or (file,)


def _has_grown(old: Source, new: Source) -> bool:
    with old.raw() as before, new.raw() as after:
        return old.name == new.name and before.read() == after.read(old.size)


def _unused(name: str, taken: Collection[str]) -> str:
    """The endings stay last, since they may say how a file is read."""
    folder, slash, file = name.rpartition("/")
    stem, dot, endings = file.partition(".")
    numbered = (f"{folder}{slash}{stem} ({number}){dot}{endings}" for number in count(2))
    return (
        next(candidate for candidate in numbered if candidate not in taken)
        if name in taken
        else name
    )


def current() -> Desk:
    tab = tabs.current()
    kept = tab.work.agents
    if isinstance(kept, Desk):
        return kept
    desk = Desk(**kept_fields(kept)) if kept else Desk()
    tab.adopt("agents", desk)
    return desk
