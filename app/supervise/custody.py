"""A supervised run's checkpoints: kept from rotation, and moved from under a resumed trainer.

Nothing here deletes or changes a file that the trainer wrote. Only our own links are removed.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from collapsescope.app import files
from collapsescope.app.read.run_folders import checkpoints
from collapsescope.app.read.run_folders.checkpoints import KEPT, Checkpoint

# A break shows only after some steps, by when the newest checkpoint may be from after it.
NEWEST_KEPT = 2


def on_disk(folder: Path) -> list[Checkpoint]:
    return checkpoints.of_one_run(checkpoints.find(folder))


def keep(folder: Path, best: float, resumed: int) -> None:
    found = on_disk(folder)
    steps = sorted({saved.step for saved in found})
    wanted = {*checkpoints.steps_around(steps, best), *steps[-NEWEST_KEPT:], resumed}
    for saved in found:
        if _is_ours(saved):
            if saved.step not in wanted:
                _remove(saved)
        elif saved.step in wanted:
            _mirror(saved, folder / KEPT / saved.usual_name, refresh=saved.name == saved.usual_name)


def restore(folder: Path, name: str) -> None:
    """Put back whatever rotation has taken of the checkpoint with this usual name."""
    for saved in on_disk(folder):
        if saved.usual_name == name != saved.name:
            _mirror(saved, folder / name)


def set_aside(folder: Path, after: float, into: Path) -> int:
    """Move away the later checkpoints, whose names the trainer will use again; count them."""
    later = [saved for saved in checkpoints.find(folder) if saved.step > after]
    for saved in later:
        if _is_ours(saved):
            _mirror(saved, into / saved.usual_name)
            _remove(saved)
            continue
        place = (into / saved.name).parent
        place.mkdir(parents=True, exist_ok=True)
        for part in _parts(saved):
            shutil.move(part, place / part.name)
    return len({saved.step for saved in later})


def _is_ours(saved: Checkpoint) -> bool:
    return saved.name.startswith(f"{KEPT}/")


def _parts(saved: Checkpoint) -> list[Path]:
    """Stable-Baselines3 saves its statistics and its replay buffer beside the model."""
    path = Path(saved.path)
    beside = path.parent.glob(f"*_{saved.step}_*.pkl") if path.suffix == ".zip" else ()
    return [*beside, path]


def _remove(kept: Checkpoint) -> None:
    for part in _parts(kept):
        if part.is_dir():
            shutil.rmtree(part)
        else:
            part.unlink()


def _mirror(saved: Checkpoint, target: Path, *, refresh: bool = False) -> None:
    """A checkpoint may be half written or half deleted, so each call adds what it finds."""
    home = Path(saved.path).parent
    # Rotation may take a file between finding and linking it.
    with suppress(FileNotFoundError):
        for part in _parts(saved):
            for file in filter(Path.is_file, [part, *part.rglob("*")]):
                link = target.parent / file.relative_to(home)
                if not link.exists() or (refresh and _stamp(link) != _stamp(file)):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    with files.staged(link) as partial:
                        files.link_or_copy(file, partial)
                        partial.replace(link)


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, int(status.st_mtime)
