"""A run that is held in arrays, as a dataset: by a file's names and rules, without the file."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.read.counting.measures import (
    convert_measures,
    logged_trajectory,
    metrics_of,
    note_masked,
    scored_run,
)
from collapsescope.app.read.counting.tally import Tally
from collapsescope.app.read.dataset import UNNAMED_RUN, Dataset, LabelledRun
from collapsescope.app.read.guessing.logged import claim_logged, claim_scores
from collapsescope.app.read.guessing.places import claim_given
from collapsescope.app.read.guessing.roles import Roles, narrowed
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import reading_of
from collapsescope.app.read.source import Source
from collapsescope.app.read.tables.table import Row, Table
from collapsescope.core.collapse import Trajectory
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.series import Floats


def dataset_of(
    name: str,
    steps: Floats,
    columns: Mapping[str, Floats],
    options: ReadOptions,
    *,
    counts: CountTable | None = None,
    states: Sequence[str] = (),
) -> Dataset:
    """No step is looked at in Python, so this can be called again and again as a run grows.

    Args:
        name: stands for the file's.
        steps: strictly rising.
        columns: a value a step for each logged name: NaN where nothing was logged, and infinity
            where NaN or an infinity was.
        counts: steps by `states`. Without them, one of the columns must be an entropy or a score.
    """
    table = Table.from_rows(["step", *columns], partial(_extremes, columns.values()))
    roles = _roles(table, options, counted=counts is not None)
    logged = dict(enumerate(columns.values(), 1))
    # Units are converted in place.
    logged |= {at: logged[at].copy() for at in roles.measures.values()}
    tally = Tally(Source(name), table, roles, roles.recorded(), rows=len(steps), logged=logged)
    tally.line = np.arange(1, len(steps) + 1)
    if counts is None:
        convert_measures(tally, options)
        metrics = metrics_of(roles, logged)
        trajectory, masked_steps = logged_trajectory(roles, logged, metrics)
        note_masked(tally, masked_steps)
    else:
        metrics = metrics_of(roles, logged)
        sampled = False if options.values == "amounts" else None
        trajectory = Trajectory.from_counts(counts, sampled=sampled)

    whole = np.array_equal(steps, np.floor(steps))
    run = LabelledRun(
        name=UNNAMED_RUN,
        run=scored_run(trajectory, roles, logged, options),
        time_name="step",
        time_kind="number",
        steps=steps.astype(np.int64).tolist() if whole else list(map(_label, steps.tolist())),
        axis=np.asarray(steps, float),
        metrics=metrics,
    )
    return Dataset([run], list(states), [reading_of(tally, options)], synthetic=False)


def _label(step: float) -> Label:
    return step if step % 1 else int(step)


def _extremes(columns: Iterable[Floats]) -> list[tuple[int, Row]]:
    """Each column's lowest and highest number, as two rows: roles depend on no other values."""
    lowest, highest = ["1"], ["2"]
    for values in columns:
        finite = values[np.isfinite(values)]
        lowest.append(repr(float(finite.min())) if len(finite) else "")
        highest.append(repr(float(finite.max())) if len(finite) else "")
    return [(1, lowest), (2, highest)]


def _roles(table: Table, options: ReadOptions, *, counted: bool) -> Roles:
    roles = narrowed(table, options, trials_file=False)
    roles.columns.claim(roles.columns.all[0], "time")
    named = ReadOptions(entropy=options.entropy, dominance=options.dominance, score=options.score)
    claim_given(roles, named, trials_file=False)
    if counted:
        roles.layout = "counts"
    else:
        claim_logged(roles, options)
    claim_scores(roles, options, logged=not counted)
    return roles
