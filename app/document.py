"""An audit with everything around it: its data, its recipe, who it is for, and its lock."""

import os
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from collapsescope.app import pipeline
from collapsescope.app.errors import InputError, printable
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.lock import AGENTS, Lock
from collapsescope.app.period import Period, data_key
from collapsescope.app.pipeline import Inputs, Stages
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.result import Audit, RunAudit, worst_run
from collapsescope.app.texts.embedder import Embedder

if TYPE_CHECKING:
    from collapsescope.app.agents.attached import AgentRuns
    from collapsescope.app.portfolio import Decision, FollowUp

UNVERIFIED = "FROM A BUNDLE THAT DOES NOT VERIFY"


@dataclass(frozen=True, kw_only=True)
class ReportMetadata:
    """What the user says about an audit. `run` is the one that was open on the page.

    Where texts were withheld, `withheld` has each original file's name and SHA-256, and
    `reading` says how they were read, and `withheld_segments` how many of each run's were worse
    than the whole. `agents` is a table of agent findings, header first.
    `unverified` has what was wrong with the bundle that the audit was reopened from.
    `period` overrules the data's own dates. `example` says that the data is a demo's.
    """

    date: str = ""
    system: str = ""
    owner: str = ""
    rationale: str = ""
    examples: bool = False
    run: str | None = None
    withheld: tuple[tuple[str, str], ...] = ()
    reading: tuple[str, ...] = ()
    agents: tuple[tuple[str, ...], ...] = ()
    unverified: tuple[str, ...] = ()
    withheld_segments: tuple[tuple[str, int], ...] = ()
    period: Period | None = None
    example: bool = False


@dataclass(frozen=True)
class Evidence:
    """What ties a report to its bundle: the digest, and the versions that made both."""

    digest: str
    versions: dict[str, str]


@dataclass(frozen=True, repr=False)
class Verification:
    """True where the bundle verifies.

    digest: that of the evidence, which the report prints.
    differences: each thing that does not match; none where it verifies.
    notes: each thing that could not be checked, as a sentence.
    today: for a bundle of another method, the recorded answer and today's, where they differ.
    signer: the fingerprint of the key that signed the manifest; None without a good signature.
    recomputed: whether every figure was worked out again. False for a bundle of another method,
        and for a saved audit of agents.
    """

    digest: str
    differences: list[str]
    notes: list[str]
    today: list[str] = field(default_factory=list)
    signer: str | None = None
    recomputed: bool = True

    @property
    def ok(self) -> bool:
        return not self.differences

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if not self.ok:
            lines = ["NOT VERIFIED", *(f"- {fault}" for fault in self.differences), *self.today]
            return "\n".join(map(printable, lines))
        signed = f"Signed with the key: {self.signer}" if self.signer else "Not signed."
        lines = ["Verified.", f"Digest: {self.digest}", signed, *self.today]
        if self.notes:
            lines += ["Not checked:", *(f"- {note}" for note in self.notes)]
        if self.recomputed:
            lines.append("This shows that the results follow from the bundle's data and settings.")
        else:
            lines.append("This shows that the bundle is whole.")
        lines.append("It does not show that the data is true or complete.")
        return "\n".join(map(printable, lines))


@dataclass(frozen=True, eq=False)
class OpenedBundle:
    """The bundle that a document came from: what it recorded, and how it fared.

    source: the zip itself, from which `store.verify.reopen` makes the same document again.
    as_opened: the document before anything was changed.
    is_current: whether today's method made it. If not, `verification.today` may give two answers.
    recorded, versions: its result, and what made it.
    results, html, pdf: its results.json and its reports, as recorded.
    """

    source: Source
    verification: Verification
    as_opened: "Document"
    is_current: bool
    recorded: Audit
    versions: dict[str, str]
    results: bytes
    html: bytes
    pdf: bytes


@dataclass(frozen=True)
class Document:
    """Change one with `dataclasses.replace`, which costs only the stages that the change touches.

    confidential: its texts, and the names of its states, must not leave in any download.
    decisions, follow_up: those on it, oldest first, and what earlier ones left for it. They
        come from the register, and are never part of a bundle.
    embedder: has the states that a bundle recorded, or that an earlier audit handed on.
    """

    inputs: Inputs
    recipe: Recipe = field(default_factory=Recipe)
    metadata: ReportMetadata = field(default_factory=ReportMetadata)
    lock: Lock | None = None
    confidential: bool = False
    agent_runs: "AgentRuns | None" = None
    bundle: OpenedBundle | None = None
    decisions: tuple["Decision", ...] = ()
    follow_up: "FollowUp | None" = field(default=None, compare=False)
    embedder: Embedder = field(default_factory=Embedder, compare=False, repr=False)
    stages: Stages = field(default_factory=Stages, compare=False, repr=False)

    @cached_property
    def judged(self) -> JudgedRuns:
        """By today's method. Raises InputError."""
        self._check_table()
        judged = pipeline.audit(self.inputs, self.recipe, self.embedder, self.stages)
        # Of a confidential copy's worse segments, only the number is known.
        worse = dict(self.metadata.withheld_segments)
        if not worse:
            return judged
        runs = [replace(run, withheld_segments=worse.get(run.name, 0)) for run in judged.results]
        return replace(judged, results=runs)

    @cached_property
    def audit(self) -> Audit:
        return Audit.of(self.judged)

    def _check_table(self) -> None:
        if self.inputs.table is None or self.bundle is None:
            return
        opened = self.bundle.as_opened
        if (self.recipe.reading, self.inputs.trials) != (
            opened.recipe.reading,
            opened.inputs.trials,
        ):
            raise InputError(
                "A bundle holds only the table that was measured. To read the data another way, "
                "or to add trials, upload the original files."
            )

    @property
    def _replaced_files(self) -> list[tuple[str, str]]:
        """Format 2 put counts in the place of the files whose texts were withheld."""
        withheld = list(self.metadata.withheld)
        return withheld if withheld and withheld[0][1] != self.inputs.files[0].sha256 else []

    @property
    def originals(self) -> list[tuple[str, str]]:
        """The name and SHA-256 of each file that was audited."""
        return self._replaced_files or [(file.name, file.sha256) for file in self.inputs.leaves]

    @property
    def data_key(self) -> str:
        files = self._replaced_files or [(file.name, file.sha256) for file in self.inputs.files]
        return data_key([sha256 for _, sha256 in files], self.recipe.reading.where)

    @property
    def period(self) -> Period | None:
        """It takes no verdict, since it decides which audit this one follows. Raises InputError."""
        try:
            dataset = pipeline.dataset_of(self.inputs, self.recipe, self.embedder, self.stages)
        except InputError:
            if pipeline.lone_version(self.inputs, self.recipe) is None:
                raise
            return self.metadata.period  # It can be read once the earlier audit is known.
        return self.metadata.period or dataset.period

    def dated(self, day: str) -> "Document":
        return replace(self, metadata=replace(self.metadata, date=day))

    @property
    def details(self) -> dict[str, str]:
        """What a lock logs besides the recipe and the data, each by its name in the log."""
        about, runs = self.metadata, self.agent_runs
        details = {
            "the system's name": about.system.strip(),
            "the owner": about.owner.strip(),
            "the rationale": about.rationale.strip(),
            "the period": str(about.period or ""),
        }
        if runs is None:
            # A confidential bundle has the agents' findings, and nothing to tell their policy by.
            return details if about.agents else details | {f"{AGENTS} runs": ""}
        logs = (f"{log.name} ({log.sha256[:8]})" for log in runs.transcripts)
        fired = sum(found.status == "triggered" for found in runs.findings)
        agents = {
            "runs": ", ".join(logs),
            **{f"policy's {name}": value for name, value in vars(runs.policy.policy).items()},
            "context windows": sorted(runs.windows.values()) or "",
            "checks that fired": fired,
        }
        return details | {f"{AGENTS} {name}": str(value) for name, value in agents.items()}

    @property
    def as_bundled(self) -> bool:
        """Whether it came from a bundle, and nothing has been changed since."""
        return self.bundle is not None and replace(self, bundle=None) == self.bundle.as_opened

    @property
    def focus(self) -> JudgedRun:
        """The run that a report follows: the worst, as the register does."""
        return worst_run(self.judged)

    @cached_property
    def focus_audit(self) -> RunAudit:
        return RunAudit.of(self.focus, self.judged)


def today() -> str:
    """SOURCE_DATE_EPOCH is the usual way to ask a tool for the same bytes on another day."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    now = datetime.fromtimestamp(int(epoch[:11]), UTC) if epoch.isdecimal() else datetime.now()
    return now.date().isoformat()
