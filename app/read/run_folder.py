"""What a run's folder adds to its log: the checkpoints on disk, and the supervised attempts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from collapsescope.core.collapse import Score, Trajectory

from . import attempts, checkpoints
from .dataset import Branch, Dataset, LabelledRun
from .source import Source

_INSIDE_A_RUN = re.compile(rf"checkpoint-\d+|{checkpoints.CALLBACK_KEPT}")


def with_run_folders(dataset: Dataset, logs: Sequence[Source]) -> Dataset:
    """Only a run that has a folder to itself gains anything: checkpoints do not name their run."""
    by_name = {log.name: log for log in logs}
    folders = [_folders(by_name.get(dataset.readings[run.file].file)) for run in dataset.runs]
    runs_inside = Counter(folder for own in folders for folder in own)
    runs = []
    for run, around in zip(dataset.runs, folders, strict=True):
        own = [folder for folder in around if runs_inside[folder] == 1]
        # The folder of a lone file may be anything, such as a home folder.
        levels = checkpoints.LEVELS if "/" in dataset.readings[run.file].file else 0
        is_usable = own and run.time_kind == "number"
        runs.append(_with_folders(run, own, levels) if is_usable else run)
    return replace(dataset, runs=runs)


def _folders(log: Source | None) -> list[Path]:
    """From the one that holds the log, outwards to the one that the user named."""
    file = log.leaves[-1] if log else None
    if file is None or not isinstance(file.content, Path):
        return []
    folders = list(file.content.parents)
    inside = 0
    while inside < len(folders) - 1 and _INSIDE_A_RUN.fullmatch(folders[inside].name):
        inside += 1
    return folders[inside : max(len(PurePosixPath(file.name).parents) - 1, inside + 1)]


def _with_folders(run: LabelledRun, folders: list[Path], levels: int) -> LabelledRun:
    found = checkpoints.find(folders[-1], levels)
    # Later ones are left from a branch that was abandoned, or from another run.
    reached = [saved for saved in checkpoints.of_one_run(found) if saved.step <= run.axis[-1]]
    tried = next(filter(None, map(attempts.load, reversed(folders))), [])
    # The record has every branch, also where the trainer wrote its log again.
    branches = tuple(_branch(attempt) for attempt in tried[:-1] if attempt.abandoned)
    return replace(
        run,
        checkpoints=tuple(reached),
        attempts=tuple(replace(attempt, abandoned=()) for attempt in tried),
        abandoned=branches or run.abandoned,
    )


def _branch(attempt: attempts.Attempt) -> Branch:
    axis, entropy, score = np.array(attempt.abandoned, dtype=float).T
    trajectory = Trajectory(entropy, score=Score(score, attempt.score_name))
    return Branch(axis.tolist(), axis, trajectory, attempt.intervention)
