"""Files and a recipe in, an audit out. Every front end comes through `audit`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary, ref

import numpy as np

from collapsescope.app.errors import InputError, bare, listing, quote
from collapsescope.app.events import check_events, compare_events, date_order
from collapsescope.app.judged import JudgedRun, JudgedRuns, MeasuredRuns
from collapsescope.app.kinds import guess_kind
from collapsescope.app.read.dataset import Dataset, LabelledRun, Unread
from collapsescope.app.read.discovery.logs import Found
from collapsescope.app.read.discovery.versions import as_versions
from collapsescope.app.read.options import SystemKind
from collapsescope.app.read.read import read
from collapsescope.app.read.run_folders.run_folder import with_run_folders
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.segments import find_suspects, healed_segments, worse_segments
from collapsescope.app.settings import MeasureOptions
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.texts.text_states import find_states
from collapsescope.core import collapse
from collapsescope.core.collapse import Judgement, Measurement, Run, Thresholds, Trajectory, measure
from collapsescope.core.collapse.arms import find_misplaced
from collapsescope.core.studies.catalogue import thin_steps, without_steps

T = TypeVar("T")

# A judgement of trials refers to its measurement, so a strong reference would keep both for good.
_latest_judgements: WeakKeyDictionary[Measurement, ref[Judgement]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Inputs:
    """Several files are several runs, and each of the `trials` is a batch that joins the others.

    For logs that were found in a folder or a zip, `given` is what the user named, and `notes` say
    which files were left out. Those that are `unread` seem to be runs.

    With a `table`, as from a bundle, the files are not read: they only name the originals.
    """

    files: tuple[Source, ...]
    trials: tuple[Source, ...] = ()
    given: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unread: tuple[Unread, ...] = ()
    table: Dataset | None = None

    @classmethod
    def of(cls, found: Found, trials: tuple[Source, ...] = ()) -> "Inputs":
        return cls(found.logs, trials, found.given, found.notes, found.unread)

    @property
    def names(self) -> tuple[str, ...]:
        return self.given or tuple(source.name for source in self.files)

    @property
    def leaves(self) -> list[Source]:
        return [leaf for source in self.sources for leaf in source.leaves]

    @property
    def sources(self) -> tuple[Source, ...]:
        return (*self.files, *self.trials)


class Stages:
    """The latest outcome of each stage, for a caller that audits again and again."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[object, Any]] = {}

    def copy(self) -> "Stages":
        """For another caller, who starts from the same outcomes."""
        other = Stages()
        other._latest = dict(self._latest)
        return other

    def run(self, stage: str, given: object, work: Callable[[], T]) -> T:
        """A refused file is remembered, since it may have been long. A model is asked for again."""
        if stage not in self._latest or self._latest[stage][0] != given:
            self._latest.pop(stage, None)
            try:
                self._latest[stage] = given, work()
            except InputError as error:
                if stage == "read":
                    self._latest[stage] = given, error
                raise
        _, outcome = self._latest[stage]
        if isinstance(outcome, InputError):
            raise InputError(outcome.message)
        return cast(T, outcome)

    @property
    def dataset(self) -> Dataset | None:
        """What was last read, which is there even where judging it failed."""
        _, outcome = self._latest.get("read", (None, None))
        return outcome if isinstance(outcome, Dataset) else None


def audit(
    inputs: Inputs, recipe: Recipe, embedder: Embedder | None = None, stages: Stages | None = None
) -> JudgedRuns:
    """Read, measure and judge. With `stages`, only what has changed is done again."""
    embedder, stages = embedder or Embedder(), stages or Stages()
    return judge(dataset_of(inputs, recipe, embedder, stages), recipe, embedder, stages)


def dataset_of(inputs: Inputs, recipe: Recipe, embedder: Embedder, stages: Stages) -> Dataset:
    if inputs.table is not None:
        table = inputs.table
        return stages.run("read", table, lambda: table)
    guesses = recipe.guesses * len(inputs.sources) if len(recipe.guesses) == 1 else recipe.guesses
    if guesses and len(guesses) != len(inputs.sources):
        raise InputError(f"--recipe is for {len(guesses)} files. Name them all, or leave it out.")

    follows_versions = recipe.since is not None and recipe.since.has_named_steps

    def read_inputs() -> Dataset:
        version = lone_version(inputs, recipe) if follows_versions else None
        files = (version,) if version else inputs.files
        found = read(files, recipe.reading, inputs.trials, embedder.progress, guesses)
        found = with_run_folders(found, inputs.files)
        return replace(found, finding=inputs.notes, unread=(*inputs.unread, *found.unread))

    return stages.run("read", (inputs, recipe.reading, guesses, follows_versions), read_inputs)


def lone_version(inputs: Inputs, recipe: Recipe) -> Source | None:
    """One file of texts with no step, which only an earlier audit gives something to be held to."""
    return as_versions(inputs.files, recipe.reading, fewest=1) if len(inputs.files) == 1 else None


def judge(
    dataset: Dataset, recipe: Recipe, embedder: Embedder | None = None, stages: Stages | None = None
) -> JudgedRuns:
    """The one way from data to verdicts, for files, bundles and runs that are still growing."""
    embedder, stages = embedder or Embedder(), stages or Stages()
    measured = stages.run(
        "measure",
        _all_that_measures(dataset, recipe),
        lambda: _with_suspects(measure_runs(dataset, recipe, embedder), recipe),
    )
    marked = stages.run("mark", (measured, recipe.marking), lambda: _with_events(measured, recipe))
    return stages.run("judge", (marked, recipe), lambda: judge_runs(marked, recipe))


def _all_that_measures(dataset: Dataset, recipe: Recipe) -> tuple[object, ...]:
    return dataset, recipe.reading.kind, recipe.clustering, recipe.measuring, recipe.since


def stages_for_copy(copy: Dataset, judged: JudgedRuns) -> Stages:
    """For a copy of the data with the same series and fewer words, which is not measured again.

    Texts are, since their states are then those of a stored rule.
    """
    stages, measured = Stages(), judged.measured
    if measured.text is None:
        sources = {source.name: source for source in copy.runs}
        runs = [(sources[source.name], measurement) for source, measurement in measured.runs]
        stages.run(
            "measure",
            _all_that_measures(copy, judged.recipe),
            lambda: _with_suspects(MeasuredRuns(copy, runs, measured.skipped), judged.recipe),
        )
    return stages


def measure_runs(dataset: Dataset, recipe: Recipe, embedder: Embedder) -> MeasuredRuns:
    """Texts and vectors are first sorted into states, by a rule fitted on every run's baseline."""
    since = recipe.since
    if since:
        since.check(dataset)
    if dataset.outputs is None:
        runs, skipped = _measure_each(dataset, dataset.runs, recipe)
        _check_trials(runs)
        return MeasuredRuns(dataset, runs, skipped)
    # A single step cannot be measured without the earlier reference.
    one_step = all(len(source.steps) == 1 for source in dataset.runs)
    if one_step and since and since.withheld:
        raise InputError(
            f"The bundle of the audit of {since.date} is confidential, so it lacks the states to "
            "judge one version by. Bring the earlier version's file too, before this one."
        )
    own = recipe if one_step else recipe.only("reading", "measuring")
    runs, skipped = _measure_each(dataset, dataset.runs, own)
    # States are fitted on the opening steps, so that the fit stays as it is while a run grows.
    openings = [(source, found.opening) for source, found in runs]
    text = find_states(dataset.outputs, openings, recipe, embedder)
    sources = [
        text.clustered(source, since.previous_run(dataset, source) if since else None)
        for source, _ in runs
    ]
    if since:
        since.check_states(dataset, sources)
    runs, more = _measure_each(dataset, sources, recipe)
    _check_trials(runs)
    return MeasuredRuns(dataset, runs, skipped | more, text)


def _with_suspects(measured: MeasuredRuns, recipe: Recipe) -> MeasuredRuns:
    alone = recipe.only("measuring").changed(kind=_kind(measured.dataset, recipe))

    def measure_one(source: LabelledRun) -> Measurement:
        # An inherited level is the whole's.
        return _measure_each(measured.dataset, [source], alone)[0][0][1]

    suspects = {
        source.name: find_suspects(source, whole, measured.text, measure_one)
        for source, whole in measured.runs
        if source.pooling.segments
    }
    return replace(measured, suspects=suspects)


def _with_events(measured: MeasuredRuns, recipe: Recipe) -> MeasuredRuns:
    marked = recipe.marking.event
    if not marked:
        return measured
    check_events(measured.dataset, recipe)
    order = date_order(measured.dataset, recipe)
    events = {
        source.name: compare_events(source, own, marked, order) for source, own in measured.runs
    }
    suspects = {
        source.name: [
            replace(suspect, events=compare_events(source, suspect.measurement, marked, order))
            for suspect in measured.suspects.get(source.name, ())
        ]
        for source, _ in measured.runs
    }
    return replace(measured, events=events, suspects=suspects)


def _measure_each(
    dataset: Dataset, sources: list[LabelledRun], recipe: Recipe
) -> tuple[list[tuple[LabelledRun, Measurement]], dict[str, str]]:
    runs, skipped, measuring = [], {}, recipe.measuring
    is_catalogue = _kind(dataset, recipe) == "catalogue"
    for source in sources:
        try:
            if source.is_thin:
                raise ValueError(
                    "most steps hold only one or two observations, and there are too few of them "
                    "for --every to group"
                )
            start = _find_step(source, measuring.baseline_from)
            measurement = measure(
                _evidence_of(source.run) if is_catalogue else source.run,
                baseline=measuring.baseline,
                baseline_start=start,
                smoothing=measuring.smoothing,
                every_step=source.time_kind == "number" and bool(np.ptp(source.axis[:2]) <= 1),
                axis=source.axis,
                dated=source.time_kind == "date",
                inherited=recipe.since.inheritance(dataset, source) if recipe.since else None,
                inherited_form=recipe.since.form_levels(dataset, source) if recipe.since else None,
            )
            if is_catalogue:
                measurement = replace(measurement, run=source.run)
            runs.append((source, measurement))
        except ValueError as error:
            skipped[source.name] = str(error)
    if not runs:
        advice = (
            "Change --baseline, --baseline-from or --smoothing."
            if measuring != MeasureOptions()
            else "Bring a longer run, or check the columns used (--time, --run)."
        )
        reason = next(iter(skipped.values()))
        raise InputError(f"{bare(dataset.readings[0].file)}: {reason}. {advice}")
    return runs, skipped


def _kind(dataset: Dataset, recipe: Recipe) -> SystemKind:
    kind = recipe.reading.kind or guess_kind(dataset)
    if kind == "catalogue" and not all(run.run.trajectory.has_entropy for run in dataset.runs):
        raise InputError(
            "A catalogue is judged on its diversity, and this log has only a score. Bring counts "
            "of its items, or leave out --kind."
        )
    return kind


def _evidence_of(catalogue: Run) -> Run:
    """Its score and its thin steps are shown, and decide nothing."""
    log = replace(catalogue.trajectory, score=None)
    if log.counts is not None and log.samples is not None and not catalogue.branch_steps:
        thin = thin_steps(log.counts)
        if thin.any():
            log = Trajectory.from_counts(without_steps(log.counts, thin))
    return replace(catalogue, trajectory=log, held_out=None)


def _check_trials(runs: list[tuple[LabelledRun, Measurement]]) -> None:
    """Another run's trials would give a firm verdict on this one, so they stop the whole audit."""
    for source, measured in runs:
        found = find_misplaced(measured.run, measured.arms, measured.entropy_noise)
        if found is None:
            continue
        which, way_out = "control trials", "Bring trials that were started from this run there."
        if not found.controls:
            which = "trials"
            way_out += " If a fix does lower entropy at once, add control trials to show it."
        raise InputError(
            f"The trials do not start where the run {quote(source.name)} stood. At their branch "
            f"step, {source.steps[found.branch_step]}, its entropy is {found.run_entropy:.3g} "
            f"nats, but the {which} start at {found.trial_entropy:.3g}. {way_out}"
        )


def _find_step(source: LabelledRun, label: str | None) -> int | None:
    if label is None:
        return None
    labels = [str(step) for step in source.steps]
    if label not in labels:
        raise ValueError(
            f"the baseline cannot start at {quote(label)}: the steps are {listing(labels, 3)}"
        )
    return labels.index(label)


def _judgement(measurement: Measurement, thresholds: Thresholds) -> Judgement:
    """A report's copy takes its original's, since the measurement and the limits are the same."""
    latest = _latest_judgements.get(measurement)
    judgement = latest() if latest else None
    if judgement is None or judgement.thresholds != thresholds:
        judgement = collapse.judge(measurement, thresholds)
        _latest_judgements[measurement] = ref(judgement)
    return judgement


def judge_runs(measured: MeasuredRuns, recipe: Recipe) -> JudgedRuns:
    tried = measured.interventions
    named = recipe.thresholds.interventions or ()
    unknown = [name for name in named if name not in tried]
    if tried and unknown:
        raise InputError(
            f"No trial used the intervention {listing(unknown)}. The trials have {listing(tried)}: "
            "choose among them with --intervention."
        )
    states = measured.text.labels if measured.text else measured.dataset.states
    kind, results = _kind(measured.dataset, recipe), []
    for position, (source, measurement) in enumerate(measured.runs):
        judgement = _judgement(measurement, recipe.for_run(source.name))
        suspects = measured.suspects.get(source.name, ())
        results.append(
            JudgedRun(
                source,
                states,
                measurement,
                judgement,
                measured.text,
                token=f"{measured.token}/{position}",
                segments=worse_segments(suspects, judgement),
                events=measured.events.get(source.name, ()),
                kind=kind,
                healed_segments=healed_segments(suspects, judgement),
            )
        )
    return JudgedRuns(measured, replace(recipe, guesses=measured.dataset.guesses), results)
