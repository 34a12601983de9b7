"""Which kind of system a dataset is the log of. The same curve means different things in each."""

from collections import Counter

import numpy as np

from collapsescope.app.read.dataset import Dataset, LabelledRun
from collapsescope.app.read.guessing import names
from collapsescope.app.read.options import SystemKind
from collapsescope.app.read.trainers import signals
from collapsescope.core.collapse.cycles import DAY
from collapsescope.core.series import median

_CALENDAR_UNITS = {"day", "week", "month", "quarter", "year", "yr"}


def guess_kind(dataset: Dataset) -> SystemKind:
    """That of most of its runs. A score alone can be judged only as a trainer's."""
    if not all(source.run.trajectory.has_entropy for source in dataset.runs):
        return "training"
    [(kind, _)] = Counter(_kind_of(run, dataset) for run in dataset.runs).most_common(1)
    return kind


def _kind_of(source: LabelledRun, dataset: Dataset) -> SystemKind:
    run = source.run
    score = run.trajectory.score
    rewarded = score is not None and not names.is_response(score.name)
    if dataset.outputs is not None:
        # Outputs with a reward each are a policy's rollouts.
        return "training" if rewarded else "outputs"
    # A live system cannot be restarted from a saved step, and has no gradient.
    restarted = run.branch_steps or run.logged_recovery is not None
    if restarted or any(map(signals.is_signal, source.metrics)):
        return "training"

    days = 0.0
    if source.time_kind == "date" and len(source.axis) > 1:
        days = median(np.diff(source.axis)) / DAY
    elif names.key(source.time_name) in _CALENDAR_UNITS:
        days = 1.0
    if rewarded:
        # A trainer's clock may be the wall's.
        return "catalogue" if days >= 1 and run.trajectory.counts is not None else "training"

    columns = dataset.readings[source.file].guesses.columns if dataset.readings else {}
    of_goods = any(names.words(title) & names.GOODS for title in columns.get("state", ()))
    served = score is not None or "user" in columns
    return "catalogue" if days >= 1 / 24 or of_goods or served else "training"
