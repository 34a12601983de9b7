"""What a run's folder adds to its log: the checkpoints on disk, and the supervised attempts."""

import glob
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from collapsescope.app.read.dataset import Branch, Dataset, LabelledRun
from collapsescope.app.read.source import Source
from collapsescope.core.collapse import Score, Trajectory

from . import attempts, checkpoints

_INSIDE_A_RUN = re.compile(rf"checkpoint-\d+|{checkpoints.CALLBACK_KEPT}")
# Trainers write these once for each run, beside other files of the same format.
_ONE_A_FOLDER = ("trainer_state", "progress")
# A console log keeps three decimals.
_ROUNDING = 6e-4


def with_run_folders(dataset: Dataset, logs: Sequence[Source]) -> Dataset:
    """Checkpoints do not name their run, so it needs a folder to itself, or a supervised one."""
    by_name = {log.name: log for log in logs}
    names = [dataset.readings[run.file].file for run in dataset.runs]
    by_file = {name: _folders(by_name.get(name)) for name in set(names)}
    folders = [by_file[name] for name in names]
    runs_inside = Counter(folder for around in folders for folder in around)
    records = {folder: attempts.load(folder) for folder in runs_inside}
    runs, supervised = [], dict[Path, list[LabelledRun]]()
    for run, name, around in zip(dataset.runs, names, folders, strict=True):
        own = [folder for folder in around if records[folder]]
        own = own or [folder for folder in around if runs_inside[folder] == 1]
        if own and "/" not in name and not records[own[-1]] and _has_peers(own[-1] / name):
            own = []
        if not own or run.time_kind != "number":
            runs.append(run)
            continue
        # The folder of a lone file may be anything, such as a home folder.
        folder, levels = own[-1], checkpoints.LEVELS if "/" in name else 0
        runs.append(_with_attempts(_with_checkpoints(run, folder, levels), records[folder]))
        if records[folder]:
            supervised.setdefault(folder, []).append(runs[-1])
    superseded = [run for logged in supervised.values() for run in _superseded(logged)]
    return replace(dataset, runs=[run for run in runs if run not in superseded])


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


def _has_peers(file: Path) -> bool:
    """Whether a log that was named alone lies among files like it, which may be other runs."""
    if not file.suffix or file.stem in _ONE_A_FOLDER:
        return False
    return any(other != file for other in file.parent.glob(f"*{glob.escape(file.suffix)}"))


def _with_checkpoints(run: LabelledRun, folder: Path, levels: int) -> LabelledRun:
    """Later ones are left from a branch that was abandoned, or from another run."""
    found = checkpoints.of_one_run(checkpoints.find(folder, levels))
    return replace(run, checkpoints=tuple(saved for saved in found if saved.step <= run.axis[-1]))


def _with_attempts(run: LabelledRun, tried: list[attempts.Attempt]) -> LabelledRun:
    """The record has every branch, also where the trainer wrote its log again."""
    branches = tuple(_branch(attempt, run) for attempt in tried[:-1] if attempt.abandoned)
    summaries = tuple(replace(attempt, abandoned=()) for attempt in tried)
    return replace(run, attempts=summaries, abandoned=branches or run.abandoned)


def _branch(attempt: attempts.Attempt, run: LabelledRun) -> Branch:
    axis, entropy, score = np.array(attempt.abandoned, dtype=float).T
    # What the Trainer's state calls "reward", its TensorBoard log calls "train/reward".
    name, own = attempt.score_name, run.run.trajectory.score
    if own and own.name.removeprefix("train/") == name.removeprefix("train/"):
        name = own.name
    trajectory = Trajectory(entropy, score=Score(score, name))
    return Branch(axis.tolist(), axis, trajectory, attempt.intervention)


def _superseded(logged: list[LabelledRun]) -> list[LabelledRun]:
    """A trainer may begin a new log at each start, and a supervised folder is still one run."""
    live = [run for run in logged if not _took_abandoned_branch(run)] or logged
    fullest = max(live, key=lambda run: len(run.axis))
    ahead = [run for run in live if run.axis[-1] > fullest.axis[-1]]
    return [run for run in logged if run is not fullest and run not in ahead]


def _took_abandoned_branch(run: LabelledRun) -> bool:
    own = run.run.trajectory
    for branch in run.abandoned:
        shared, here, there = np.intersect1d(run.axis, branch.axis[1:], return_indices=True)
        pairs = [(own.entropy[here], branch.trajectory.entropy[there + 1])]
        score = branch.trajectory.score
        if own.score and score and own.score.name == score.name:
            pairs.append((own.score.values[here], score.values[there + 1]))
        is_alike = all(np.allclose(*pair, _ROUNDING, _ROUNDING, equal_nan=True) for pair in pairs)
        if len(shared) and is_alike:
            return True
    return False
