"""Keeps a Trainer's checkpoint of the best step out of reach of `save_total_limit`."""

import os
import shutil
from pathlib import Path

# The Trainer neither rotates what is in here nor, for the underscore, pushes it to the Hub.
FOLDER = "_collapsescope"


def keep(output: Path, best: float, now: int, broke_at: float | None, *, ended: bool) -> None:
    """The best step is the middle of a stretch, so it is known late, and moves on.

    Hence two are kept until the run has ended: the last up to it, and the first after it.
    """
    found = _checkpoints(output, now)
    before = [step for step in found if step <= best]
    after = [step for step in found if step > best]
    wanted = before[-1:] + after[:1]
    chosen = nearest(output, best, now, broke_at)
    if ended and chosen:
        wanted = [step for step in wanted if found[step] == chosen]
    for step in wanted:
        target = output / FOLDER / found[step].name
        if not target.exists():
            part = target.with_suffix(".part")
            shutil.rmtree(part, ignore_errors=True)
            shutil.copytree(found[step], part, copy_function=_link)
            part.rename(target)
    for step, path in _numbered(output / FOLDER).items():
        if step <= now and step not in wanted:
            shutil.rmtree(path)


def forget(output: Path, step: int) -> None:
    """A run that has gone back has saved this step anew."""
    shutil.rmtree(output / FOLDER / f"checkpoint-{step}", ignore_errors=True)


def nearest(output: Path, best: float, now: int, broke_at: float | None) -> Path | None:
    """One from before the break, if there is any."""
    found = _checkpoints(output, now)
    sound = [step for step in found if broke_at is None or step < broke_at]
    return found[min(sound, key=lambda step: abs(step - best))] if sound else None


def _checkpoints(output: Path, now: int) -> dict[int, Path]:
    """Those of later steps are left from another run."""
    found = _numbered(output) | _numbered(output / FOLDER)
    return {step: found[step] for step in sorted(found) if step <= now}


def _numbered(folder: Path) -> dict[int, Path]:
    labels = {path.name.removeprefix("checkpoint-"): path for path in folder.glob("checkpoint-*/")}
    return {int(label): path for label, path in labels.items() if label.isdecimal()}


def _link(source: str, target: str) -> None:
    """A hard link takes no time, and no space until the original is deleted. Buckets have none."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
