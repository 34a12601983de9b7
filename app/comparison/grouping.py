"""Which runs are seeds of one setting."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.guessing import names

NO_GROUPS = "none"

_SEED_COLUMNS = {"seed", "replicate", "replication", "rep", "repeat"}
_SEED = re.compile(r"(?<![a-z])(?:seed|replicate|repeat|rep)[-_=: ]?\d+(?!\.?\d)", re.IGNORECASE)
# These may number settings just as well.
_COUNTER = re.compile(r"(?<![a-z\d])(?:s|(?:run|trial)[-_= ]?)\d+(?![a-z]|\.?\d)", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(.*[^-_/ ])[-_/ ]+(\d{1,4})((?:[-_/]\D*)?)")
# Trainers add the time at which a run began.
_STAMP = re.compile(r"20\d\d-?\d\d-?\d\d(?:[-_T]\d\d[-:]?\d\d(?:[-:]?\d\d)?)?|(?<!\d)1\d{9}(?!\d)")


@dataclass(frozen=True)
class Grouping:
    """`groups` has each setting's runs, by name. With "one setting", each run stands alone."""

    groups: dict[str, list[str]]
    by: Literal["names", "patterns", "one setting", "nothing"]


def group_runs(inputs: Inputs, audit: JudgedRuns, patterns: Sequence[str] = ()) -> Grouping:
    """`patterns` are NAME=PATTERN or PATTERN, with * and ?; the first that fits takes a run."""
    runs = [result.name for result in audit.results]
    alone = {run: [run] for run in runs}
    if list(patterns) == [NO_GROUPS]:
        return Grouping(alone, "nothing")
    if patterns:
        groups = _gathered(runs, _by_patterns(runs, patterns))
        return Grouping(groups, "patterns") if len(groups) > 1 else Grouping(alone, "one setting")
    paths = [_path(inputs, audit, run.name, run.source.file) for run in audit.results]
    seeded = [_SEED.sub("", _STAMP.sub("", p)) if _SEED.search(p) else p for p in paths]
    if len(set(seeded)) == 1 and seeded != paths:
        return Grouping(alone, "one setting")
    unstamped = [_STAMP.sub("", path) for path in paths]
    counted = [_COUNTER.sub("", path) for path in unstamped]
    for settings in (seeded, counted, _without_last_number(unstamped)):
        groups = _gathered(runs, list(map(_tidy, settings)))
        if 1 < len(groups) < len(runs):
            return Grouping(groups, "names")
    return Grouping(alone, "nothing")


def _path(inputs: Inputs, audit: JudgedRuns, run: str, file: int) -> str:
    """A run's file and the values of its run columns, where a seed says that it is one."""
    stem, columns = inputs.files[file].stem, audit.dataset.guesses[file].columns.get("run", ())
    if not columns:
        return run
    parts = [stem] if len(inputs.files) > 1 else []
    values = run.removeprefix(f"{stem}/").rsplit("/", len(columns) - 1)
    for column, value in zip(columns, values, strict=False):
        if not names.words(column).isdisjoint(_SEED_COLUMNS):
            value = "seed0"
        elif value.isdigit() and names.key(column) in ("run", "run_id", "trial"):
            value = f"run{value}"
        parts.append(value)
    return "/".join(parts)


def _without_last_number(paths: list[str]) -> list[str]:
    """As in PPO_1 and PPO_2. Batch sizes and the like do not count up one by one."""
    found = [_LAST_NUMBER.fullmatch(_tidy(path)) for path in paths]
    settings = [
        match[1] + match[3] if match else path for match, path in zip(found, paths, strict=True)
    ]
    numbers: dict[str, set[int]] = {}
    for setting, match in zip(settings, found, strict=True):
        numbers.setdefault(setting, set()).add(int(match[2]) if match else -1)
    counting = all(1 < len(seen) == max(seen) - min(seen) + 1 for seen in numbers.values())
    return settings if counting else paths


def _tidy(name: str) -> str:
    return re.sub(r"([-_/, ])[-_/, ]+", r"\1", name).strip("-_/,. ") or "seeds"


def _by_patterns(runs: list[str], patterns: Sequence[str]) -> list[str]:
    def fitting(pattern: str) -> list[str]:
        return [run for run in runs if run == pattern or fnmatchcase(run, pattern)]

    settings: dict[str, str] = {}
    for given in patterns:
        # A run's own name may hold "=", as lr=0.1 does.
        name, _, pattern = ("", "", given) if fitting(given) else given.partition("=")
        found = fitting(pattern)
        if not found:
            raise InputError(
                f"--group {quote(given)} fits no run. The runs are {listing(runs, 4)}. Write a "
                'pattern such as "fix*" or "fixed=fix*", or "none".'
            )
        settings = dict.fromkeys(found, name or _tidy(pattern.strip("*?"))) | settings
    return [settings.get(run, run) for run in runs]


def _gathered(runs: list[str], settings: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for run, setting in zip(runs, settings, strict=True):
        groups.setdefault(setting, []).append(run)
    return groups
