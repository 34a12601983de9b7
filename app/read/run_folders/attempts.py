"""The record that `supervise` keeps in a run's folder: each attempt, and the steps that it lost."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from collapsescope.app import files
from collapsescope.app.errors import InputError, check_format, quote
from collapsescope.app.validation import plain, validated

from .checkpoints import SUPERVISED

FORMAT = 1

Outcome = Literal["running", "sound", "broken", "crashed", "interrupted"]


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One start of the trainer, from `step`, whose `checkpoint` is named from the run's folder.

    began: the time, in ISO 8601.
    score: the level at which it ended, of the series that was judged.
    best_step, broke_at: of one that broke.
    abandoned: of one that was rolled back, each lost step with its entropy and its score.
    """

    intervention: str
    seed: int
    began: str = ""
    step: int = 0
    checkpoint: str = ""
    outcome: Outcome = "running"
    last_step: float | None = None
    score: float | None = None
    score_name: str = ""
    best_step: float | None = None
    broke_at: float | None = None
    abandoned: tuple[tuple[float, float | None, float | None], ...] = field(default=(), repr=False)


def record_path(folder: Path) -> Path:
    return folder / SUPERVISED / "attempts.json"


def load(folder: Path) -> list[Attempt]:
    path = record_path(folder)
    try:
        record = json.loads(path.read_bytes())
        check_format(record["format"], FORMAT, quote(path, 200))
        return validated(list[Attempt], record["attempts"])
    except (FileNotFoundError, NotADirectoryError):
        return []
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(
            f"{quote(path, 200)}, the record of supervised attempts, cannot be read. Restore it, "
            "or move its folder away."
        ) from None


def save(folder: Path, attempts: list[Attempt]) -> None:
    record = {"format": FORMAT, "attempts": plain(attempts)}
    files.write(record_path(folder), json.dumps(record).encode())
