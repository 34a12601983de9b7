"""One browser tab's documents: which is open, how uploads change them, and what came of it."""

import glob
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from collapsescope.app import lock as locks
from collapsescope.app import organisation, thresholds_file
from collapsescope.app.demos import DEMOS, OPENING_DEMO, SWEEP_DEMO
from collapsescope.app.document import Document, ReportMetadata, Verification, today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.lock import Lock, Snapshot, digests
from collapsescope.app.pipeline import Inputs, Stages, audit
from collapsescope.app.read.counting.batches import REPEATED
from collapsescope.app.read.dataset import Dataset
from collapsescope.app.read.discovery.files import list_sources
from collapsescope.app.read.discovery.logs import Finder
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.read.transcripts.folders import holds_transcripts
from collapsescope.app.recipe import Layer, Recipe
from collapsescope.app.settings import RunLimits, names_in
from collapsescope.app.store.archive import is_bundle
from collapsescope.app.store.drafts import OWN, REPLACED, TrajectoryWork, Upload, kept_fields
from collapsescope.app.texts.embedder import Embedder

from . import address, tabs, uploads
from .server import FILE_VARIABLE

TABLE_ONLY = (
    "A bundle holds only the table that was measured. To read the data another way, or to add "
    "runs or trials, upload the original files."
)


@dataclass(frozen=True)
class Objection:
    """Why an upload waits for the user's word: it has a `fault`, or would replace a `lock`."""

    fault: str | None
    lock: Lock | None


@dataclass(eq=False)
class Workspace(TrajectoryWork):
    """What a draft keeps, and what follows from it.

    judged: the open document's result. Where there is none, `problem` says why.
    refusal: why the latest upload or change was not taken.
    trials_note: what became of the latest trials.
    """

    judged: JudgedRuns | None = None
    problem: str | None = None
    refusal: str | None = None
    objection: Objection | None = None
    trials_note: str = ""

    # The open document

    @property
    def document(self) -> Document:
        return self.documents[self.shown]

    def edit(self, **changes: Any) -> None:
        self.documents[self.shown] = replace(self.document, **changes)

    def describe(self, **details: Any) -> None:
        self.edit(metadata=replace(self.document.metadata, **details))

    @property
    def inputs(self) -> Inputs:
        return self.document.inputs

    @property
    def recipe(self) -> Recipe:
        return self.document.recipe

    @property
    def demo(self) -> str | None:
        return None if self.shown == OWN else self.shown

    @property
    def dataset(self) -> Dataset | None:
        """It is there even where judging it failed."""
        return self.judged.dataset if self.judged else self.document.stages.dataset

    @property
    def result(self) -> JudgedRun | None:
        """The run that is open, or the only one."""
        if self.judged is None:
            return None
        if len(self.judged.dataset.runs) == 1:
            return self.judged.results[0]
        return next((run for run in self.judged.results if run.name == self.open_run), None)

    @property
    def default_recipe(self) -> Recipe:
        return Recipe() if self.demo is None else DEMOS[self.demo].recipe

    @property
    def verification(self) -> Verification | None:
        """How the bundle fared that the open document's data came from, if it came from one."""
        bundle = self.document.bundle
        if bundle and digests(bundle.as_opened.inputs) == digests(self.inputs):
            return bundle.verification
        if not self.bundle_checks:
            return None
        return self.bundle_checks.get(" ".join(file.sha256 for file in self.inputs.sources))

    @property
    def withholds(self) -> bool:
        """Whether there are texts here that must not leave."""
        return self.document.confidential and not self.document.metadata.withheld

    @property
    def needs_draft(self) -> bool:
        """Whether it has more than the address holds, or than the server brings back by itself."""
        uploaded = OWN in self.documents and not self.served_path
        worked_on = any(_is_worked_on(document) for document in self.documents.values())
        return uploaded or worked_on or bool(self.upload or self.thresholds_file)

    def marked(self, name: str) -> str:
        """A download's name. A table or a thresholds file has no page to carry the mark."""
        return f"UNVERIFIED-{name}" if self.document.metadata.unverified else name

    def for_report(self) -> Document:
        """The open document, as of today unless it is locked. It still has its texts."""
        assert self.judged is not None
        if self.document.as_bundled:
            return self.document
        lock = self.document.lock
        day = lock.day if lock else None
        if lock is None and (lock := organisation.lock_for(self.inputs, self.judged)):
            # The policy's lock is older than the audit, so the first report's date is kept.
            day = self.document.metadata.date or today()
            self.describe(date=day)
        about = self.document.metadata
        example = about.example or self.demo is not None
        about = replace(about, date=day or today(), run=None, example=example)
        return replace(self.document, metadata=about, lock=lock)

    def embedder(self, progress: Progress = no_progress) -> Embedder:
        return replace(self.document.embedder, progress=progress)

    def refresh(self, progress: Progress) -> None:
        """Judge the open document, and log any change since its lock."""
        document, embedder = self.document, self.embedder(progress)
        self.judged = self.problem = None
        try:
            self.judged = replace(document, embedder=embedder).judged
        except InputError as error:
            self.problem = str(error)
        # What an earlier method locked stays as it was recorded, until the user changes something.
        if self.judged and document.lock and not document.as_bundled:
            self.edit(lock=locks.track(document.lock, self.inputs, self.judged, _now(), embedder))
        self.track_details()
        self._keep_locked_data()
        progress(1, "")

    def track_details(self) -> None:
        document, lock = self.document, self.document.lock
        if lock is None or self.judged is None or document.as_bundled:
            return
        # An older bundle's lock has no details: they were as the bundle has them.
        if document.bundle and not lock.latest.details:
            lock = locks.track_details(lock, document.bundle.as_opened.details, _now())
        self.edit(lock=locks.track_details(lock, document.details, _now()))

    # Changing it

    def change(self, **options: Any) -> None:
        """H_min and D_max go to the open run alone, unless limits are shared."""
        recipe, run = self.recipe, self.result
        limits = {name: options[name] for name in options.keys() & vars(RunLimits())}
        if self.judged and limits:
            # Whether they are set decides the default of `max_loss`, so that is spelled out first.
            recipe = recipe.pinning(max_loss=(run or self.judged.results[0]).movable.max_loss)
        one_of_several = bool(recipe.per_run) or self.open_run is not None
        try:
            if limits and run and one_of_several and not self.shared_limits:
                recipe = recipe.changed_for_run(run.name, **limits)
                options = {name: options[name] for name in options.keys() - limits}
            recipe = recipe.changed(**options)
            if recipe.reading != self.recipe.reading:
                self._require_files()
            self.edit(recipe=recipe)
        except InputError as error:
            self.refusal = str(error)

    def _require_files(self) -> None:
        if self.inputs.table is not None:
            raise InputError(TABLE_ONLY)

    def use_recipe(self, recipe: Recipe) -> None:
        """One that comes whole, and so says whether runs share their limits."""
        self.edit(recipe=recipe)
        self.shared_limits = not recipe.per_run

    def load_thresholds(self, source: Source) -> None:
        """Raises InputError, and then changes nothing."""
        recipe, lock = thresholds_file.load(source, self.recipe)
        if self.demo is None:
            self.use_recipe(recipe)
            self.edit(lock=self.document.lock or lock)
        else:
            # Its baseline, runs, interventions and lock are those of data that is yet to come.
            limits = recipe.file.without({"interventions", *names_in("measuring")}).settings
            self.edit(recipe=self.recipe.with_file(Layer(limits)))
        self.thresholds_file = source

    def mark_confidential(self, confidential: bool) -> None:
        self.edit(confidential=confidential)
        files = set(self.confidential_files) - uploads.checksums(self.inputs)
        for document in self.documents.values():
            if document.confidential:
                files |= uploads.checksums(document.inputs)
        self.confidential_files = tuple(sorted(files))

    def lock_audit(self, by: str, reason: str) -> None:
        assert self.judged is not None
        pinned = thresholds_file.pinned(self.judged)
        now = replace(
            Snapshot.of(self.inputs, self.judged), recipe=pinned, details=self.document.details
        )
        self.edit(
            recipe=replace(pinned, guesses=self.recipe.guesses),
            lock=locks.lock(now, by, reason, _now(), self.document.lock),
        )
        self._keep_locked_data()

    def _keep_locked_data(self) -> None:
        """A bundle's own data is in the bundle."""
        documents = self.documents.values()
        wanted = [document.lock.locked.data for document in documents if document.lock]
        if not wanted:
            self.locked_data = ()
            return
        at_hand = [document.inputs for document in documents if not document.bundle]
        known = {digests(inputs): inputs for inputs in (*at_hand, *self.locked_data)}
        self.locked_data = tuple(known[data] for data in dict.fromkeys(wanted) if data in known)

    def return_to_lock(self) -> None:
        """The locked files come back too, if this tab has had them."""
        lock, bundle = self.document.lock, self.document.bundle
        assert lock is not None
        for inputs in (*self.locked_data, *([bundle.as_opened.inputs] if bundle else [])):
            if digests(inputs) == lock.locked.data:
                self.edit(inputs=inputs, confidential=self._is_confidential(inputs))
        same_data = digests(self.inputs) == lock.locked.data
        self.use_recipe(lock.locked.recipe if same_data else lock.locked.recipe.unguessed())

    def _is_confidential(self, inputs: Inputs) -> bool:
        """The mark stays on for data that follows marked data, and for files that ever had it."""
        follows_marked = OWN in self.documents and self.documents[OWN].confidential
        return self._has_marked_file(inputs) or follows_marked

    def _has_marked_file(self, inputs: Inputs) -> bool:
        marked = self.confidential_files
        return bool(marked) and not uploads.checksums(inputs).isdisjoint(marked)

    # Trials

    def add_trials(self, batches: tuple[Source, ...]) -> None:
        """They join those of the data shown. One that is refused changes nothing."""
        notes, refusals = [], []
        for given in batches:
            # Among several runs, trials that name none are those of the run that is open.
            batch = replace(given, run=self.open_run) if self.open_run else given
            try:
                notes += self._try_trials(batch)
            except InputError as error:
                refusals.append(str(error))
                continue
            self._set_trials((*self.inputs.trials, batch))
            self.spare_trials = tuple(spare for spare in self.spare_trials if spare != given)
        if refusals and self.demo is not None:
            refusals.append(
                "A demo is shown: if the trials are of your own run, upload that first."
            )
        self.refusal, self.trials_note = " ".join(refusals) or None, " ".join(notes)

    def _try_trials(self, batch: Source) -> list[str]:
        """The notes on trials that it repeats. Raises InputError."""
        self._require_files()
        inputs = self.inputs
        for twin in inputs.trials:
            if twin.sha256 == batch.sha256:
                alias = "" if twin.name == batch.name else f", as those of {quote(twin.name)}"
                raise InputError(f"The trials in {quote(batch.name)} are counted already{alias}.")
        # While the run itself cannot be read, there is nothing to try them against.
        if self.dataset is None:
            return []
        dataset = read(inputs.files, self.recipe.reading, (*inputs.trials, batch))
        return [note for note in dataset.readings[-1].notes if note.startswith(REPEATED)]

    def remove_trials(self, batch: Source) -> None:
        self._set_trials(tuple(other for other in self.inputs.trials if other is not batch))
        self.trials_note = ""

    def _set_trials(self, trials: tuple[Source, ...]) -> None:
        self.edit(inputs=replace(self.inputs, trials=trials), recipe=self.recipe.unguessed())

    # Opening another

    def show(self, name: str) -> None:
        """OWN, or a demo. A demo starts afresh unless it was worked on."""
        if self.demo in self.documents and not _is_worked_on(self.document):
            del self.documents[self.shown]
        if name not in self.documents:
            stages = opening_stages().copy() if name == OPENING_DEMO else Stages()
            self.documents[name] = Document(_demo_inputs(name), DEMOS[name].recipe, stages=stages)
        self.shown, self.open_run, self.trials_note = name, None, ""
        self.shared_limits = not self.recipe.per_run

    def offer_sweep(self) -> None:
        """In place of the opening demo, whose one run leaves nothing to compare."""
        untouched = self.recipe == self.default_recipe and not _is_worked_on(self.document)
        if self.demo == OPENING_DEMO and untouched:
            self.show(SWEEP_DEMO)

    def go_back(self) -> None:
        """To the work that the latest upload replaced; doing it again goes forward."""
        self._put(self.documents.pop(REPLACED))
        trials = self.inputs.trials
        self.spare_trials = tuple(spare for spare in self.spare_trials if spare not in trials)

    def _put(self, document: Document) -> None:
        """In the place of the user's own, which can be gone back to."""
        if OWN in self.documents and not self.illustration:
            # New stages let go of the data that was read.
            self.documents[REPLACED] = replace(self.documents[OWN], stages=Stages())
        self.documents[OWN] = document
        self.illustration, self.served_path = False, None
        self.show(OWN)

    def offer(
        self, files: tuple[Source, ...], *, joining: bool = False, illustration: bool = False
    ) -> None:
        """Logs, a zip of them, a bundle, or a thresholds file."""
        self.upload = Upload(files, joining and self.demo is None, illustration)
        self.objection = None

    def answer(self, *, take_it: bool) -> None:
        """To the objection."""
        self.upload = replace(self.upload, confirmed=True) if self.upload and take_it else None
        self.objection = None

    def take_upload(self, progress: Progress) -> None:
        """It is tried on a copy, so that one that is refused or not confirmed changes nothing."""
        upload = self.upload
        if upload is None or self.objection:
            return
        trial = replace(self, documents=dict(self.documents), upload=None)
        try:
            trial._receive(upload)
            replaced = trial.documents.get(REPLACED)
            if replaced and replaced is not self.documents.get(REPLACED) and not upload.confirmed:
                trial.refresh(progress)
                # Where the files shown cannot be judged either, there is no verdict to protect.
                unjudged = self.problem and self.demo is None
                fault = None if unjudged or trial.document.bundle else trial.problem
                if fault or replaced.lock:
                    self.objection = Objection(fault, replaced.lock)
                    return
        except InputError as error:
            self.upload, self.refusal = None, str(error)
            return
        except Exception:
            # Or the draft would meet the same fault at every reload.
            self.upload = None
            raise
        vars(self).update(vars(trial))

    def _receive(self, upload: Upload) -> None:
        limits = [file for file in upload.files if uploads.is_thresholds(file)]
        files = tuple(file for file in upload.files if file not in limits)
        if len(files) == 1 and is_bundle(files[0]):
            self._open_bundle(files[0])
        elif files:
            inputs = Inputs.of(Finder().find(list_sources(files)))
            if upload.joining:
                self._require_files()
                inputs = uploads.joined(self.inputs, inputs)
            self._open_files(inputs, joining=upload.joining)
            self.illustration = upload.illustration
        for file in limits:
            self.load_thresholds(file)

    def _open_bundle(self, source: Source) -> None:
        from collapsescope.app.store.verify import reopen

        document = reopen(source)
        if self._has_marked_file(document.inputs):
            document = replace(document, confidential=True)
        self._set_aside(self._trials_at_hand())
        self._put(document)
        self.open_run, self.linked_recipe = document.metadata.run, None

    def _open_files(self, inputs: Inputs, *, joining: bool = False) -> None:
        """A new version of the same files keeps the choices made; a grown run, its trials too."""
        own, trials = self.documents.get(OWN), self._trials_at_hand()
        # Nothing of a bundle that failed, or that lacks its texts, is carried over to whole files.
        if own and (own.metadata.unverified or own.metadata.withheld) and not joining:
            own = None
        if own and inputs.files == own.inputs.files:
            self.show(OWN)
            return
        has_grown = own is not None and uploads.has_grown(own, inputs)
        if has_grown:
            inputs = replace(inputs, trials=trials)
        elif own and trials and uploads.checksums(own.inputs) <= uploads.checksums(inputs):
            inputs = replace(inputs, trials=uploads.tied_to_their_run(own, inputs))
        else:
            self._set_aside(trials)
        confidential = self._is_confidential(inputs)
        if own and (inputs.names == own.inputs.names or has_grown or joining):
            # A period that was typed for the earlier file would put this one in its place.
            about = replace(own.metadata, date="")
            if not joining:
                about = replace(about, period=None, example=False)
            own = replace(own, inputs=inputs, metadata=about, bundle=None, stages=Stages())
            self._put(replace(own, recipe=own.recipe.unguessed()))
        else:
            self._put(Document(inputs, (self.linked_recipe or Recipe()).unguessed()))
            if self.thresholds_file:
                self.load_thresholds(self.thresholds_file)
        self.linked_recipe = None
        if confidential:
            self.mark_confidential(True)

    def _trials_at_hand(self) -> tuple[Source, ...]:
        """Those that came before any run of the user's own may have been meant for the first."""
        document = self.documents.get(OWN) or self.documents.get(self.shown)
        return document.inputs.trials if document and document.inputs.table is None else ()

    def _set_aside(self, trials: tuple[Source, ...]) -> None:
        self.spare_trials = tuple(dict.fromkeys((*self.spare_trials, *trials)))

    def open_served(self, served: str) -> None:
        """A file that is not there yet is no fault: the Live page waits for it."""
        path = Path(served)
        try:
            if path.is_file() and is_bundle(Source.from_path(path)):
                self._open_bundle(Source.from_path(path))
            elif path.exists() or glob.has_magic(served):
                self._open_files(uploads.found_at(served))
            else:
                return
            self.served_path = served
        except InputError as error:
            self.refusal = str(error)


def _now() -> str:
    return f"{today()} {datetime.now().astimezone():%H:%M %Z}"


def _is_worked_on(document: Document) -> bool:
    """Beyond its recipe, which the address holds."""
    if document.bundle:
        return not document.as_bundled
    described = document.metadata != ReportMetadata()
    return described or document.confidential or bool(document.lock or document.inputs.trials)


@cache
def _demo_inputs(demo: str) -> Inputs:
    return Inputs((DEMOS[demo].source,))


@cache
def opening_stages() -> Stages:
    """Every new tab shows this demo, so its texts are read and measured once for all."""
    stages = Stages()
    audit(_demo_inputs(OPENING_DEMO), DEMOS[OPENING_DEMO].recipe, stages=stages)
    return stages


def current() -> Workspace:
    tab = tabs.current()
    kept = tab.work.trajectories
    if isinstance(kept, Workspace):
        return kept
    space = _from_draft(kept) if kept else _from_address()
    tab.adopt("trajectories", space)
    return space


def _from_draft(kept: TrajectoryWork) -> Workspace:
    """With the demos and the served files as they are today."""
    space = Workspace(**kept_fields(kept))
    for name, document in space.documents.items():
        if name in DEMOS and not document.inputs.files:
            inputs = replace(document.inputs, files=_demo_inputs(name).files)
            space.documents[name] = replace(document, inputs=inputs)
    if space.shown not in (OWN, *DEMOS):
        space.show(OWN if OWN in space.documents else OPENING_DEMO)
    served = space.served_path
    if served and served == os.environ.get(FILE_VARIABLE) and not space.documents[OWN].bundle:
        own = space.documents[OWN]
        with suppress(InputError):
            inputs = replace(uploads.found_at(served), trials=own.inputs.trials)
            if inputs.files != own.inputs.files:
                space.documents[OWN] = replace(own, inputs=inputs, recipe=own.recipe.unguessed())
    return space


def _from_address() -> Workspace:
    space, link = Workspace(), address.read()
    served = os.environ.get(FILE_VARIABLE)
    if served and not holds_transcripts(Path(served)):
        space.open_served(served)
    has_files = OWN in space.documents
    if link.demo in DEMOS or not has_files:
        space.show(link.demo if link.demo in DEMOS else OPENING_DEMO)
    if link.demo == OWN and not has_files:
        space.linked_recipe = link.applied_to(Recipe(), uploading=True)
    else:
        space.use_recipe(link.applied_to(space.recipe))
        space.open_run = link.run or space.open_run
    return space
