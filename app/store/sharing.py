"""What may leave: the table that was measured, and nothing that was not used.

Every report, bundle and download is made from `shared(document)`. Its figures are the document's.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from collapsescope.app.document import Document
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.lock import Snapshot, moved_to
from collapsescope.app.pipeline import Inputs, Stages, stages_for_copy
from collapsescope.app.read.dataset import Dataset, LabelledRun, Reading
from collapsescope.app.read.layout import UNUSED_ROLES
from collapsescope.app.read.trainers import signals
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.texts.state_rule import StateRule

WITHHELD = "The texts are withheld: each distinct one is replaced by a number."


def shared(document: Document) -> Document:
    """The same audit on the measured table alone; if it is confidential, on numbers alone.

    The names of states and segments count as texts, since short outputs are read as such.
    """
    judged = document.judged
    dataset, text = judged.dataset, judged.measured.text
    has_texts = bool(text or dataset.states) and not document.metadata.withheld
    withholds = document.confidential and has_texts
    reported = {
        (segment.column, segment.value)
        for run in judged.results
        for segment in (*run.segments, *run.healed_segments)
    }

    def prepared() -> tuple[Inputs, Stages]:
        table = measured_only(dataset, reported)
        if withholds:
            table = _without_texts(table)
        return _on_table(document.inputs, table), stages_for_copy(table, judged)

    # Kept with its own stages, so that moving a limit measures neither audit again.
    inputs, stages = document.stages.run("share", (judged.measured, withholds, reported), prepared)
    rule = text.rule if text else None
    if rule and withholds:
        rule = _without_meaning(rule)
    result = replace(
        document,
        inputs=inputs,
        agent_runs=None if document.confidential else document.agent_runs,
        bundle=None,
        embedder=Embedder(stored=rule, renumbered=True),
        stages=stages,
    )
    return _marked_withheld(result, judged) if withholds else result


def _on_table(inputs: Inputs, table: Dataset) -> Inputs:
    files = tuple(source.without_content() for source in inputs.files)
    trials = tuple(source.without_content() for source in inputs.trials)
    return Inputs(files, trials, inputs.given, table=table)


def measured_only(dataset: Dataset, reported: Collection[tuple[str, str]] = ()) -> Dataset:
    """Prompts and segments only tell groups apart, and a segment may be named after a person.

    So their words go, but for the segments that are `reported`, by column and value.
    """
    return replace(
        dataset,
        runs=[_measured_run(run, reported) for run in dataset.runs],
        states=dataset.states if dataset.outputs is None else [],
        readings=[_used_part(reading) for reading in dataset.readings],
        finding=(),
    )


def _measured_run(run: LabelledRun, reported: Collection[tuple[str, str]]) -> LabelledRun:
    metrics = {name: values for name, values in run.metrics.items() if signals.is_signal(name)}
    unscanned = ("other columns",) if run.pooling.unscanned else ()
    segments = tuple(
        segment
        if (segment.column, segment.value) in reported
        else replace(segment, value=f"segment {number}")
        for number, segment in enumerate(run.pooling.segments, 1)
    )
    pooling = replace(run.pooling, segments=segments, unscanned=unscanned)
    checkpoints = tuple(replace(saved, path=saved.name) for saved in run.checkpoints)
    return replace(run, metrics=metrics, pooling=pooling, checkpoints=checkpoints)


def _used_part(reading: Reading) -> Reading:
    columns = [(name, role) for name, role in reading.columns if role not in UNUSED_ROLES]
    return replace(reading, columns=columns, sample=[], hints=[])


def _without_texts(dataset: Dataset) -> Dataset:
    width = len(str(len(dataset.states)))
    return replace(
        dataset,
        runs=[replace(run, pooling=replace(run.pooling, segments=())) for run in dataset.runs],
        states=[f"state {number:0{width}}" for number in range(1, len(dataset.states) + 1)],
        readings=[_unquoted(reading) for reading in dataset.readings],
        unread=tuple(replace(unread, reason="the reason is withheld") for unread in dataset.unread),
        outputs=dataset.outputs
        and replace(dataset.outputs, texts=[], vectors=None, prompt_digests=None),
    )


def _unquoted(reading: Reading) -> Reading:
    """Any note may hold a cell, and a wide table's columns are named after its states."""
    roles = {role: names for role, names in reading.guesses.columns.items() if role != "excluded"}
    named = {name for names in roles.values() for name in names}
    rows = reading.rows_used + sum(reading.dropped.values())
    return replace(
        reading,
        columns=[(name, role) for name, role in reading.columns if name in named],
        dropped={},
        notes=[f"Read {reading.rows_used:,} of {rows:,} rows as {reading.layout}.", WITHHELD],
        guesses=replace(reading.guesses, columns=roles, total_states=None, total_rows=None),
    )


def _without_meaning(rule: StateRule) -> StateRule:
    """Centres and positions come from the texts' meaning, and labels from their words."""
    assignment = replace(
        rule.assignment,
        centres=np.zeros((len(rule.assignment.centres), 0)),
        position=np.zeros_like(rule.assignment.position),
    )
    labels = [f"state {number}" for number in range(1, len(rule.labels) + 1)]
    forms = [form.unquoted() for form in rule.forms]
    return replace(rule, assignment=assignment, labels=labels, forms=forms)


def _marked_withheld(document: Document, original: JudgedRuns) -> Document:
    metadata = replace(
        document.metadata,
        examples=False,
        withheld=tuple((source.name, source.sha256) for source in document.inputs.sources),
        withheld_segments=tuple(
            (run.name, len(run.segments)) for run in original.results if run.segments
        ),
    )
    # Filters quote cells, and the table has been through them already.
    recipe = document.recipe.changed(where=None, exclude=None, include=None)
    document = replace(document, recipe=recipe, metadata=metadata)
    if document.lock is None:
        return document
    now = Snapshot.of(document.inputs, document.judged)
    return replace(document, lock=moved_to(document.lock, now))
