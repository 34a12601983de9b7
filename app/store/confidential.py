"""The same audit with its texts withheld: each is replaced by a number, and the results stay."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from collapsescope.app import pipeline
from collapsescope.app.document import Document
from collapsescope.app.earlier import WITHHELD_FILE
from collapsescope.app.errors import InputError, quote
from collapsescope.app.events import date_order
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.lock import Snapshot, moved_to
from collapsescope.app.read.counting.series import SEQUENTIAL
from collapsescope.app.read.dataset import Dataset, LabelledRun
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.source import Source
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.texts.state_rule import StateRule
from collapsescope.core.collapse import Score, Trajectory


def without_texts(case: Document) -> Document:
    """Only counts, states, mean scores and the names of runs, steps and interventions are left.

    The names of states count as texts: short outputs are read as such. Transcripts are left out.
    """
    audit, text = case.judged, case.judged.measured.text
    dataset = audit.dataset
    if case.metadata.withheld or not (text or dataset.states):
        return replace(case, agent_runs=None)
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    mark = ["provenance"] if dataset.synthetic else []
    scores = list(dict.fromkeys(name for run in dataset.runs for name in _score_names(run)))
    named = ["prompt", "text"] if text else ["state"]
    columns = ["run", "step", "trial", "branch_step", "intervention", *named, "count"]
    writer.writerow([*columns, *scores, *mark])

    def numbered(state: int | None) -> list[str]:
        """Fixed widths keep the states in their order."""
        if state is None:
            return [""] * len(named)
        if text is None:
            return [f"state {state + 1:0{len(str(len(dataset.states)))}}"]
        prompts = text.outputs.prompt
        prompt = "" if prompts is None else f"prompt {prompts[state]:07}"
        return [prompt, f"output {text.outputs.content[state]:07}"]

    for source in dataset.runs:
        writer.writerows(
            [*row, *["synthetic"] * len(mark)] for row in _rows(source, numbered, scores)
        )
    counts = Source(WITHHELD_FILE, table.getvalue().encode())
    batches = zip(case.inputs.trials, dataset.readings[len(case.inputs.files) :], strict=True)
    trials = tuple(batch for batch, reading in batches if reading.layout == "outcomes")
    options = ReadOptions(
        layout="text",
        text="text",
        count="count",
        dates=date_order(dataset, audit.recipe),
        values=audit.recipe.reading.values,
        # A pair of scores was found by its names, and is found again.
        score=scores[0] if len(scores) == 1 else None,
        lower_is_better=audit.recipe.reading.lower_is_better,
    )
    if text is None:
        sampled = all(each.run.trajectory.samples is not None for each in dataset.runs)
        options = replace(options, layout="counts", text=None, state="state")
        options = replace(options, values="counts" if sampled else "amounts")
    since = audit.recipe.since and audit.recipe.since.without_file(dataset)
    inputs, recipe = (
        pipeline.Inputs((counts,), trials),
        replace(audit.recipe.changed(**vars(options)), guesses=(), since=since),
    )
    rule = _blank(text.rule, dataset) if text else None
    embedder, stages = Embedder(stored=rule, renumbered=True), pipeline.Stages()
    again = pipeline.audit(inputs, recipe, embedder, stages)
    particulars = replace(
        case.metadata,
        examples=False,
        withheld=tuple((each.name, each.sha256) for each in case.inputs.sources),
        reading=(
            *without_quotations(audit).dataset.notes,
            "The texts are withheld: each distinct one is replaced by a number.",
        ),
        withheld_segments=tuple((e.name, len(e.segments)) for e in audit.results if e.segments),
    )
    lock = case.lock and moved_to(case.lock, Snapshot.of(inputs, again))
    return replace(
        case,
        inputs=inputs,
        recipe=recipe,
        metadata=particulars,
        embedder=embedder,
        stages=stages,
        lock=lock,
        agent_runs=None,
    )


def without_quotations(audit: JudgedRuns) -> JudgedRuns:
    """For its JSON and notes: no segments or labels, and only files and columns are quoted."""
    dataset = audit.dataset
    harmless = {quote(each.file) for each in dataset.readings} | {
        quote(name)
        for each in dataset.readings
        for name, role in each.columns
        if each.layout != "wide" or role in ("time", "run")
    }

    def blanked(note: str) -> str:
        return _QUOTED.sub(lambda found: found[0] if found[0] in harmless else "(withheld)", note)

    readings = [replace(each, notes=list(map(blanked, each.notes))) for each in dataset.readings]
    text = audit.measured.text
    text = text and replace(text, rule=_blank(text.rule, dataset))
    states = text.labels if text else [f"state {at + 1}" for at in range(len(dataset.states))]
    return replace(
        audit,
        measured=replace(audit.measured, dataset=replace(dataset, readings=readings), text=text),
        results=[
            replace(e, segments=(), withheld_segments=e.worse_segments, states=states, text=text)
            for e in audit.results
        ],
    )


# A text may hold quotation marks, so only one that stands before a pause can close it.
_QUOTED = re.compile(r'".*?"(?=$|[ .,;:)])')


def _blank(rule: StateRule, dataset: Dataset) -> StateRule:
    """Centres and positions come from the texts' meaning, and labels from their words."""
    found = rule.assignment
    blank = replace(
        found, centres=np.zeros((len(found.centres), 0)), position=np.zeros_like(found.position)
    )
    return replace(
        rule,
        assignment=blank,
        labels=[f"state {at + 1}" for at in range(len(rule.labels))],
        equal_score_groups={
            each.name: each.equal_score_groups.tolist()
            for each in dataset.runs
            if each.equal_score_groups is not None
        },
    )


def _score_names(source: LabelledRun) -> list[str]:
    run = source.run
    scores = [run.trajectory.score, run.held_out, *(each.trajectory.score for each in run.trials)]
    return [each.name for each in scores if each]


def _score_cell(score: Score | None, step: int) -> str:
    if score and score.not_a_number is not None and score.not_a_number[step]:
        return "nan"
    return "" if not score or np.isnan(score.values[step]) else repr(float(score.values[step]))


def _rows(
    source: LabelledRun, numbered: Callable[[int | None], list[str]], scores: list[str]
) -> Iterator[list[Any]]:
    """A step's mean scores stand in a row with no text, from which they are read back exactly."""

    def cells(
        trajectory: Trajectory, labels: list[Any], marks: list[Any], held_out: Score | None = None
    ) -> Iterator[list[Any]]:
        own = {each.name: each for each in (trajectory.score, held_out) if each}
        table = trajectory.counts
        if table is None:
            raise InputError(
                "Texts cannot be withheld from files that mix them with logged entropies. Audit "
                "the two kinds apart."
            )
        filled = set(table.step.tolist())
        rows = [(step, None, "") for step in range(table.n_steps) if own or step not in filled]
        rows += zip(table.step.tolist(), table.state.tolist(), table.weight.tolist(), strict=True)
        for step, state, weight in sorted(rows, key=lambda row: row[0]):
            means = [_score_cell(own.get(name) if state is None else None, step) for name in scores]
            count = weight and f"{weight:.17g}"
            yield [source.name, labels[step], *marks, *numbered(state), count, *means]

    yield from cells(source.run.trajectory, source.steps, ["", "", ""], source.run.held_out)
    for number, (trial, labels) in enumerate(
        zip(source.run.trials, source.trial_steps, strict=True), 1
    ):
        name = f"{SEQUENTIAL}{number}" if trial.sequential else number
        yield from cells(
            trial.trajectory, labels, [name, source.steps[trial.branch_step], trial.intervention]
        )
