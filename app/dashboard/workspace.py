"""One browser tab's data and recipe, and the audit that follows from them.

Nothing here is shared between tabs. The fields typed `Kept` make up its draft.
"""

import glob
import os
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from collapsescope.app import lock as locks
from collapsescope.app import organisation, pipeline, thresholds_file
from collapsescope.app.dashboard import tabs
from collapsescope.app.dashboard.server import FILE_VARIABLE
from collapsescope.app.dashboard.tabs import Kept, KeptAlong
from collapsescope.app.demos import DEMOS
from collapsescope.app.document import AgentRuns, Document, ReportMetadata, Verification, today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.lock import Entry, FileDigest, Lock, Snapshot, digests
from collapsescope.app.pipeline import Inputs, Stages
from collapsescope.app.read.bundle_shape import is_bundle
from collapsescope.app.read.counting.batches import REPEATED
from collapsescope.app.read.dataset import Dataset, LabelledRun
from collapsescope.app.read.discovery.files import list_paths, list_sources
from collapsescope.app.read.discovery.logs import Finder
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.recipe import Recipe, RunLimits
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.texts.state_rule import StateMap, StateRule

from . import address


@dataclass(frozen=True)
class Reopened:
    """`particulars` carry a failure with them, into every report and bundle made from here."""

    verification: Verification
    data: tuple[FileDigest, ...]
    recipe: Recipe
    particulars: ReportMetadata
    log: tuple[Entry, ...]
    states: bytes | None

    @cached_property
    def rule(self) -> StateRule | None:
        return None if self.states is None else StateRule.from_bytes(self.states)

    def holds(
        self, inputs: Inputs, recipe: Recipe, about: ReportMetadata, lock: Lock | None
    ) -> bool:
        now = digests(inputs), recipe, about, lock.log if lock else ()
        return now == (self.data, self.recipe, self.particulars, self.log)


def reopen(source: Source) -> tuple["Contents", Reopened]:
    """Raises InputError where there is no audit to show."""
    from collapsescope.app.store.archive import open_archive
    from collapsescope.app.store.contents import contents
    from collapsescope.app.store.verify import verify

    archive = open_archive(source)
    stored, checked = contents(archive), verify(archive)
    faults = stored.particulars.unverified or tuple(checked.differences)
    return stored, Reopened(
        checked,
        digests(stored.inputs),
        stored.recipe,
        replace(stored.particulars, unverified=faults),
        stored.lock.log if stored.lock else (),
        stored.rule.to_bytes() if stored.rule else None,
    )


@dataclass(frozen=True)
class Choices:
    """What the user has settled about one set of data. Each is a field of the workspace too."""

    recipe: Recipe = field(default_factory=Recipe)
    particulars: ReportMetadata = field(default_factory=ReportMetadata)
    lock: Lock | None = None
    agent_runs: AgentRuns | None = None


@dataclass(frozen=True)
class Replaced:
    """The user's own work, as it was before the latest upload."""

    inputs: Inputs
    choices: Choices
    bundle: Reopened | None


@dataclass(frozen=True)
class Upload:
    """Files that are not yet taken. `joining` ones are more runs beside the user's own.

    It waits for the user's word while it has a `fault`, or would replace work that is `locked`.
    """

    files: tuple[Source, ...]
    joining: bool = False
    illustration: bool = False
    fault: str | None = None
    locked: Lock | None = None
    insisted: bool = False


@dataclass(eq=False)
class Workspace:
    """`demo` is None while the user's `own` files are shown; `run` is None on the overview.

    `problem` is the message that stands in place of a result, and `refusal` says why the latest
    upload or change was not taken. `bundle` is the one that the files came from, if they did. An
    `illustration` came from the playground. Trials that came with other data are `set_aside`, and
    `trials_note` says what became of the latest. The thresholds file that was `loaded` applies to
    later uploads too. `served` is the server's own path, while the files are those found there.
    `wholes` has the recipe to go back to from each segment that was opened.
    """

    demo: KeptAlong[str | None] = None
    own: Kept[Inputs] = Inputs(())
    served: KeptAlong[str | None] = None
    upload: Upload | None = None
    replaced: Kept[Replaced | None] = None
    uploads: int = 0
    trial_uploads: int = 0
    set_aside: Kept[tuple[Source, ...]] = ()
    trials_note: str = ""
    recipe: KeptAlong[Recipe] = field(default_factory=Recipe)
    run: KeptAlong[str | None] = None
    shared: KeptAlong[bool] = True
    wholes: KeptAlong[dict[str, Recipe]] = field(default_factory=dict)
    awaiting_upload: KeptAlong[Recipe | None] = None
    loaded: Kept[Source | None] = None
    particulars: Kept[ReportMetadata] = field(default_factory=ReportMetadata)
    lock: Kept[Lock | None] = None
    agent_runs: Kept[AgentRuns | None] = None
    confidential: Kept[bool] = False
    illustration: Kept[bool] = False
    bundle: Kept[Reopened | None] = None
    earlier_states: Kept[bytes | None] = None

    audit: JudgedRuns | None = None
    problem: str | None = None
    refusal: str | None = None

    # By a demo's name, or OWN_DATA.
    _left: KeptAlong[dict[str, Choices]] = field(default_factory=dict)
    _demo_trials: Kept[dict[str, tuple[Source, ...]]] = field(default_factory=dict)
    _locked_inputs: KeptAlong[dict[str, Inputs]] = field(default_factory=dict)
    _stages: Stages = field(default_factory=Stages)

    def __post_init__(self) -> None:
        """A draft comes back with the served files as they are today."""
        if self.demo is not None and self.demo not in DEMOS:
            self.open_demo(None if self.own.files else next(iter(DEMOS)))
        if self.served and self.served == os.environ.get(FILE_VARIABLE):
            with suppress(InputError):
                if (found := _found_at(self.served)).files != self.own.files:
                    self.own = replace(found, trials=self.own.trials)
                    self.recipe = replace(self.recipe, guesses=())

    @property
    def inputs(self) -> Inputs:
        if self.demo is None:
            return self.own
        return Inputs((_demo_source(self.demo),), self._demo_trials.get(self.demo, ()))

    @property
    def dataset(self) -> Dataset | None:
        return self._stages.dataset

    @property
    def opened_with(self) -> Recipe:
        return Recipe() if self.demo is None else DEMOS[self.demo].recipe

    @property
    def result(self) -> JudgedRun | None:
        """The run that is open, or the only one."""
        if self.audit is None:
            return None
        if len(self.audit.dataset.runs) == 1:
            return self.audit.results[0]
        return next((each for each in self.audit.results if each.name == self.run), None)

    @property
    def as_bundled(self) -> bool:
        """Whether this is still the audit that the bundle holds."""
        held = self.bundle if self.demo is None else None
        return bool(held and held.holds(self.own, self.recipe, self.particulars, self.lock))

    @property
    def case(self) -> Document:
        """With the texts in it: what leaves the page comes from `downloads.case`."""
        assert self.audit is not None
        about = self.particulars
        unchanged = self.as_bundled and self.run == about.run and not self.withholds
        about = replace(about, date=(unchanged and about.date) or today(), run=self.run)
        runs = self.agent_runs if about.agents else None
        lock = self.lock or organisation.lock_for(self.inputs, self.audit)
        return Document(
            self.inputs,
            self.recipe,
            about,
            lock,
            agent_runs=runs,
            embedder=self.embedder(),
            stages=self._stages,
        )

    @property
    def withholds(self) -> bool:
        return self.confidential and not self.particulars.withheld

    def open_demo(self, demo: str | None) -> None:
        """None goes back to the user's files. They are as they were left, as is a demo's audit."""
        if self.demo is None or self.lock or self.particulars != ReportMetadata():
            self._left[self.demo or address.OWN_DATA] = self._choices
        self.demo, self.run, self.trials_note = demo, None, ""
        usual = Choices() if demo is None else Choices(DEMOS[demo].recipe)
        self._choose(self._left.pop(demo or address.OWN_DATA, usual))

    @property
    def _choices(self) -> Choices:
        return Choices(self.recipe, self.particulars, self.lock, self.agent_runs)

    def _choose(self, choices: Choices) -> None:
        vars(self).update(vars(choices))
        self.shared = not self.recipe.per_run

    def offer(
        self, files: tuple[Source, ...], *, joining: bool = False, illustration: bool = False
    ) -> None:
        """Logs, a zip of them, a bundle, or a thresholds file."""
        self.uploads += 1
        self.upload = Upload(files, joining and self.demo is None, illustration)

    def take_upload(self, progress: Progress) -> None:
        """It is tried on a copy, so that one that is refused or not confirmed changes nothing."""
        upload = self.upload
        if upload is None or ((upload.fault or upload.locked) and not upload.insisted):
            return
        trial = copy(self)
        trial.upload, trial._stages = None, Stages()
        trial._left, trial._locked_inputs = dict(self._left), dict(self._locked_inputs)
        try:
            trial._receive(upload)
        except InputError as error:
            self.upload, self.refusal = None, str(error)
            return
        if trial.replaced is not self.replaced and trial.replaced and not upload.insisted:
            trial.refresh(progress)
            # Where the files shown cannot be judged either, there is no verdict to protect.
            fault = None if self.problem and self.demo is None else trial.problem
            if fault or trial.replaced.choices.lock:
                self.upload = replace(upload, fault=fault, locked=trial.replaced.choices.lock)
                return
        vars(self).update(vars(trial))

    def _receive(self, upload: Upload) -> None:
        policies = [each for each in upload.files if _is_thresholds(each)]
        if files := tuple(each for each in upload.files if each not in policies):
            if len(files) == 1 and is_bundle(files[0]):
                self._open_bundle(files[0])
            else:
                beside = [leaf for each in self.own.files for leaf in each.leaves]
                listed = list_sources((*beside, *files) if upload.joining else files)
                self._open(Inputs.of(Finder().find(listed)), joining=upload.joining)
            self.illustration = upload.illustration
        for each in policies:
            self.load_thresholds(each)

    def open_served(self, served: str) -> None:
        """A file that is not there yet is no fault: the Live page waits for it."""
        path = Path(served)
        try:
            if path.is_file() and is_bundle(source := Source.from_path(path)):
                self._open_bundle(source)
            elif path.exists() or glob.has_magic(served):
                self._open(_found_at(served))
                self.served = served
        except InputError as error:
            self.refusal = str(error)

    def _open(self, inputs: Inputs, *, joining: bool = False, afresh: bool = False) -> None:
        """A new version of the same files keeps the choices made; a grown run, its trials too."""
        # Trials that came before any run of the user's own may have been meant for this one.
        earlier = self.own.trials if self.own.files else self.inputs.trials
        self.open_demo(None)
        # Nothing of a bundle that failed is carried over to honest files.
        afresh = afresh or (bool(self.particulars.unverified) and not joining)
        if inputs.files == self.own.files and not afresh:
            return
        if self.own.files and not self.illustration:
            self.replaced = Replaced(self.own, self._choices, self.bundle)
        grown = not afresh and self._has_grown_to(inputs)
        if afresh or not (inputs.names == self.own.names or grown or joining):
            self._choose(Choices(self.awaiting_upload or Recipe()))
            self.bundle = None
            if self.loaded:
                self.load_thresholds(self.loaded)
        self.own = replace(inputs, trials=earlier) if grown else inputs
        if not grown:
            self.set_aside = tuple(dict.fromkeys((*self.set_aside, *earlier)))
        self.recipe, self.awaiting_upload, self.served = self.recipe.unguessed(), None, None

    def _open_bundle(self, source: Source) -> None:
        stored, bundle = reopen(source)
        self._open(stored.inputs, afresh=True)
        self._choose(Choices(stored.recipe, bundle.particulars, stored.lock, stored.agent_runs))
        self.bundle, self.run = bundle, stored.particulars.run

    def go_back(self) -> None:
        """To the work that the latest upload replaced; doing it again goes forward."""
        assert self.replaced is not None
        self.open_demo(None)
        back = self.replaced
        self.replaced = (
            None if self.illustration else Replaced(self.own, self._choices, self.bundle)
        )
        self.own, self.bundle, self.illustration, self.served = (
            back.inputs,
            back.bundle,
            False,
            None,
        )
        self.set_aside = tuple(each for each in self.set_aside if each not in self.own.trials)
        self._choose(back.choices)

    def load_thresholds(self, source: Source) -> None:
        """Raises InputError, and then changes nothing."""
        recipe, lock = thresholds_file.load(source, self.recipe)
        self._choose(replace(self._choices, recipe=recipe, lock=self.lock or lock))
        self.loaded = source

    def _has_grown_to(self, inputs: Inputs) -> bool:
        own, reading = self.own, self.recipe.reading
        with suppress(InputError):
            return bool(own.trials) and carries_on(
                read(own.files, reading), read(inputs.files, reading, own.trials)
            )
        return False

    def add_trials(self, batches: tuple[Source, ...]) -> None:
        """They join those of the data shown. One that is refused changes nothing."""
        self.trial_uploads, notes, refusals = self.trial_uploads + 1, [], []
        for batch in batches:
            inputs = self.inputs
            try:
                if twin := next((t for t in inputs.trials if t.sha256 == batch.sha256), None):
                    copy = "" if twin.name == batch.name else f", as those of {quote(twin.name)}"
                    raise InputError(
                        f"The trials in {quote(batch.name)} are counted already{copy}."
                    )
                # While the run itself cannot be read, there is nothing to try them against.
                if self.dataset is not None:
                    found = read(inputs.files, self.recipe.reading, (*inputs.trials, batch))
                    notes += [n for n in found.readings[-1].notes if n.startswith(REPEATED)]
            except InputError as error:
                refusals.append(str(error))
                continue
            self._set_trials((*inputs.trials, batch))
            self.set_aside = tuple(each for each in self.set_aside if each != batch)
        if refusals and self.demo is not None:
            refusals.append(
                "A demo is shown: if the trials are of your own run, upload that first."
            )
        self.refusal, self.trials_note = " ".join(refusals) or None, " ".join(notes)

    def remove_trials(self, batch: Source) -> None:
        self._set_trials(tuple(each for each in self.inputs.trials if each is not batch))
        self.trials_note = ""

    def _set_trials(self, trials: tuple[Source, ...]) -> None:
        if self.demo is None:
            self.own = replace(self.own, trials=trials)
        else:
            self._demo_trials[self.demo] = trials
        self.recipe = replace(self.recipe, guesses=())

    def attach_agents(self, rows: tuple[tuple[str, ...], ...], runs: AgentRuns | None) -> None:
        """The report's table of agent findings, and what a bundle needs to recompute it."""
        self.particulars, self.agent_runs = replace(self.particulars, agents=rows), runs

    def lock_audit(self, by: str, reason: str) -> None:
        assert self.audit is not None
        pinned = thresholds_file.pinned(self.audit)
        self.recipe = replace(pinned, guesses=self.recipe.guesses)
        now = replace(Snapshot.of(self.inputs, self.audit), recipe=pinned)
        self.lock = locks.lock(now, by, reason, _now(), self.lock)

    def return_to_lock(self) -> None:
        """The locked files come back too, if this tab has had them."""
        assert self.lock is not None
        locked, kept = self.lock.locked, self._locked_inputs.get(self.demo or address.OWN_DATA)
        if kept and locks.digests(kept) == locked.data:
            if self.demo is None:
                self.own = kept
            self._set_trials(kept.trials)
        same_data = locks.digests(self.inputs) == locked.data
        self.recipe = locked.recipe if same_data else replace(locked.recipe, guesses=())
        self.shared = not self.recipe.per_run

    def embedder(self, progress: Progress = no_progress) -> Embedder:
        rule = self.bundle.rule if self.bundle else None
        states = StateMap.from_bytes(self.earlier_states) if self.earlier_states else None
        only = bool(self.particulars.withheld)
        return Embedder(progress, stored=rule, stored_only=only, inherited=states)

    def change(self, **options: Any) -> None:
        """H_min and D_max go to the open run alone, unless limits are shared.

        Whether they are set decides the default of `max_loss`, so that is first spelled out.
        """
        recipe, opened = self.recipe, self.result
        limits = {name: options[name] for name in options.keys() & vars(RunLimits())}
        if self.audit and limits:
            recipe = recipe.pinning(max_loss=(opened or self.audit.results[0]).movable.max_loss)
        try:
            if limits and opened and not self.shared and (recipe.per_run or self.run is not None):
                recipe = recipe.changed_for_run(opened.name, **limits)
                options = {name: options[name] for name in options.keys() - limits}
            self.recipe = recipe.changed(**options)
        except InputError as error:
            self.refusal = str(error)

    def refresh(self, progress: Progress) -> None:
        inputs, embedder = self.inputs, self.embedder(progress)
        self.audit = self.problem = None
        try:
            found = pipeline.audit(inputs, self.recipe, embedder, self._stages)
            self.audit = self.particulars.told(found)
        except InputError as error:
            self.problem = str(error)
        if self.audit is not None and self.lock is not None:
            self.lock = locks.track(self.lock, inputs, self.audit, _now(), embedder)
            if self.lock.latest.data == self.lock.locked.data:
                self._locked_inputs[self.demo or address.OWN_DATA] = inputs
        progress(1, "")


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"


@cache
def _demo_source(demo: str) -> Source:
    return DEMOS[demo].source


def _found_at(served: str) -> Inputs:
    path = Path(served)
    listed = list_sources((Source.from_path(path),)) if path.is_file() else list_paths([path])
    return Inputs.of(Finder().find(listed))


def _is_thresholds(source: Source) -> bool:
    with suppress(InputError):
        small = source.name.lower().endswith(".json") and source.size <= thresholds_file.MAX_BYTES
        return small and bool(thresholds_file.load(source, Recipe()))
    return False


def current() -> Workspace:
    return tabs.part("workspace", Workspace, _from_address)


def _from_address() -> Workspace:
    space = Workspace()
    if served := os.environ.get(FILE_VARIABLE):
        space.open_served(served)
    link = address.read()
    if link.demo in DEMOS or not space.own.files:
        space.open_demo(link.demo if link.demo in DEMOS else next(iter(DEMOS)))
    if link.demo == address.OWN_DATA and not space.own.files:
        space.awaiting_upload = link.applied_to(Recipe(), uploading=True)
    else:
        space.recipe, space.run = link.applied_to(space.recipe), link.run or space.run
        space.shared = not space.recipe.per_run
    return space


def carries_on(earlier: Dataset, later: Dataset) -> bool:
    """By what was measured, since a name may be shared by any two logs, or change on download."""
    return all(any(_starts(old, new) for new in later.runs) for old in earlier.runs)


def _starts(old: LabelledRun, new: LabelledRun) -> bool:
    # The last step may have been half written.
    steps = max(len(old.steps) - 1, 1)
    return old.steps[:steps] == new.steps[:steps] and np.allclose(
        old.run.trajectory.entropy[:steps], new.run.trajectory.entropy[:steps], equal_nan=True
    )


if TYPE_CHECKING:
    from collapsescope.app.store.contents import Contents
