"""The checkpoints that lie beside a run's log, known by their names alone. None is opened."""

import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

# `supervise` keeps its record, its links and the abandoned checkpoints in this folder of a run.
SUPERVISED = "_supervised"
KEPT = f"{SUPERVISED}/kept"
CALLBACK_KEPT = "_collapsescope"


class Naming(NamedTuple):
    """The pattern's group is the step. `resume` is the trainer's way to go on from `{path}`."""

    pattern: str
    resume: str = ""


_WEIGHTS = r"\.(?:pt|pth|ckpt|safetensors|zip|pkl)"
_SB3 = "load({path}, env) and learn(…, reset_num_timesteps=False)"
NAMINGS = {
    "transformers": Naming(r"checkpoint-(\d+)/", "resume_from_checkpoint={path}"),
    "verl": Naming(
        r"global_step_(\d+)/", "trainer.resume_mode=resume_path trainer.resume_from_path={path}"
    ),
    "stable-baselines3": Naming(r".*_(\d+)_steps\.zip", _SB3),
    "callback": Naming(r"step_(\d+)\.zip", _SB3),
    "lightning": Naming(r"epoch=\d+-step=(\d+)\.ckpt", "fit(…, ckpt_path={path})"),
    "weights": Naming(rf"(?:model|policy|agent|(?:global_)?step|iter)[-_]?(\d+){_WEIGHTS}"),
    "folder": Naming(r"(?:global_step|step[-_]?|iter[-_]?)(\d+)/"),
    # RLlib's checkpoint_000003 is the fourth that it saved, at whatever step.
    "other": Naming(
        r"(?!checkpoint_0\d{5}/)(?:checkpoint|ckpt)[-_]?(?:step[-_]?)?(\d+)(?:/|\.\w+)"
    ),
}

_HOLDER = re.compile(rf"(?i).*(checkpoints?|ckpts?)|models?|saves?|weights|{CALLBACK_KEPT}")
# As in verl's checkpoints/PROJECT/EXPERIMENT.
_LEVELS_IN_HOLDER = 2
# A folder that is known to be a run's is looked through this far.
LEVELS = 3


@dataclass(frozen=True)
class Checkpoint:
    """`name` is its path from the run's folder. `path` is for this machine, and is never shared."""

    step: int
    naming: str
    name: str
    path: str

    @property
    def usual_name(self) -> str:
        """Where the trainer wrote it, if this is a copy that was kept from rotation."""
        return self.name.removeprefix(f"{KEPT}/").replace(f"{CALLBACK_KEPT}/", "")


def recognise(name: str, *, is_folder: bool) -> tuple[str, int] | None:
    """The naming that a file or folder follows, and its step."""
    for naming, (pattern, _) in NAMINGS.items():
        if match := re.fullmatch(pattern, f"{name}/" if is_folder else name):
            return naming, int(match[1])
    return None


def find(folder: Path, levels: int = LEVELS) -> list[Checkpoint]:
    """Those in a folder, `levels` further in, or in one that is named for holding them; by step.

    Of one step, the trainer's own comes before a kept copy.
    """
    found = [*_search(folder, folder, levels), *_search(folder, folder / KEPT, LEVELS)]
    return sorted(found, key=lambda saved: (saved.step, saved.name != saved.usual_name, saved.name))


def _search(root: Path, folder: Path, levels: int) -> Iterator[Checkpoint]:
    try:
        with os.scandir(folder) as entries:
            listed = [(entry.name, entry.is_dir()) for entry in entries]
    except OSError:  # It has been rotated away, or is someone else's.
        return
    for name, is_folder in listed:
        path = folder / name
        if known := recognise(name, is_folder=is_folder):
            yield Checkpoint(known[1], known[0], path.relative_to(root).as_posix(), str(path))
        elif is_folder and not re.fullmatch(rf"\..*|{SUPERVISED}|earlier_\d+", name):
            if _HOLDER.fullmatch(name) and folder == root:
                yield from _search(root, path, max(levels - 1, _LEVELS_IN_HOLDER))
            elif levels:
                yield from _search(root, path, levels - 1)


def of_several_runs(found: Sequence[Checkpoint]) -> set[str]:
    """The namings that have two series, which are two runs' or two models'."""
    series = defaultdict(set)
    for saved in found:
        place = Path(saved.usual_name)
        series[saved.naming].add((place.parent, re.sub(r"\d+", "", place.name)))
    return {naming for naming, own in series.items() if len(own) > 1}


def of_one_run(found: Sequence[Checkpoint]) -> list[Checkpoint]:
    """A wrong checkpoint is worse than none."""
    unclear = of_several_runs(found)
    return [saved for saved in found if saved.naming not in unclear and not _is_emptied(saved)]


def _is_emptied(saved: Checkpoint) -> bool:
    """verl's rotation deletes the weights, and leaves their folder with the data loader's state."""
    path = Path(saved.path)
    return saved.naming == "verl" and (path / "data.pt").exists() and not (path / "actor").exists()


def nearest_step(steps: Iterable[int], best: float, before: float | None = None) -> int | None:
    """The earlier of two that are as near: what follows a best step may be a break."""
    sound = (step for step in steps if before is None or step < before)
    return min(sound, key=lambda step: (abs(step - best), step), default=None)


def nearest(
    found: Sequence[Checkpoint], best: float, before: float | None = None
) -> Checkpoint | None:
    step = nearest_step((saved.step for saved in found), best, before)
    return next((saved for saved in found if saved.step == step), None)


def steps_around(steps: Iterable[int], best: float) -> list[int]:
    """The best step is known late, and moves on, so a checkpoint is kept on either side of it."""
    ordered = sorted(steps)
    after = bisect_right(ordered, best)
    return ordered[max(after - 1, 0) : after + 1]
