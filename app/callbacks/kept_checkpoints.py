"""Keeps a Trainer's checkpoint of the best step out of reach of `save_total_limit`.

The Trainer neither rotates what is in our folder nor, for its underscore, pushes it to the Hub.
"""

import shutil
from pathlib import Path

from collapsescope.app import files
from collapsescope.app.read.run_folders.checkpoints import CALLBACK_KEPT, nearest_step, steps_around


def keep(output: Path, best: float, now: int, broke_at: float | None, *, ended: bool) -> None:
    """Two are kept until the run has ended, and then the nearest alone."""
    found = _checkpoints(output, now)
    wanted, chosen = steps_around(found, best), nearest_step(found, best, broke_at)
    if ended and chosen is not None:
        wanted = [step for step in wanted if step == chosen]
    for step in wanted:
        target = output / CALLBACK_KEPT / found[step].name
        if not target.exists():
            part = target.with_suffix(".part")
            shutil.rmtree(part, ignore_errors=True)
            shutil.copytree(found[step], part, copy_function=files.link_or_copy)
            part.rename(target)
    for step, path in _numbered(output / CALLBACK_KEPT).items():
        if step <= now and step not in wanted:
            shutil.rmtree(path)


def forget(output: Path, step: int) -> None:
    """A run that has gone back has saved this step anew."""
    shutil.rmtree(output / CALLBACK_KEPT / f"checkpoint-{step}", ignore_errors=True)


def nearest(output: Path, best: float, now: int, broke_at: float | None) -> Path | None:
    """One from before the break, if there is any."""
    found = _checkpoints(output, now)
    step = nearest_step(found, best, broke_at)
    return None if step is None else found[step]


def _checkpoints(output: Path, now: int) -> dict[int, Path]:
    """Those of later steps are left from another run."""
    found = _numbered(output) | _numbered(output / CALLBACK_KEPT)
    return {step: found[step] for step in found if step <= now}


def _numbered(folder: Path) -> dict[int, Path]:
    labels = {path.name.removeprefix("checkpoint-"): path for path in folder.glob("checkpoint-*/")}
    return {int(label): path for label, path in labels.items() if label.isdecimal()}
