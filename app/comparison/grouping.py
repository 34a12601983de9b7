"""Which runs are seeds of one setting, and which are copies of another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.guessing import names
from collapsescope.app.read.run_folders.run_settings import Settings, full_name

from .settings import differing, is_seed, run_columns, spelled

NO_GROUPS = "none"

# A group is named after its settings if no more than these differ.
MAX_NAMING_SETTINGS = 3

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
    by: Literal["names", "patterns", "settings", "one setting", "nothing"]


def group_runs(
    inputs: Inputs, audit: JudgedRuns, settings: dict[str, Settings], patterns: Sequence[str] = ()
) -> Grouping:
    """`patterns` are NAME=PATTERN or PATTERN, with * and ?; the first that fits takes a run."""
    runs = [result.name for result in audit.results]
    alone = {run: [run] for run in runs}
    if list(patterns) == [NO_GROUPS]:
        return Grouping(alone, "nothing")
    if patterns:
        groups = _gathered(runs, _by_patterns(runs, patterns))
        return Grouping(groups, "patterns") if len(groups) > 1 else Grouping(alone, "one setting")
    asked = _by_named_settings(audit, list(settings.values()))
    if asked:
        return Grouping(_gathered(runs, asked), "settings")
    paths = [_path(inputs, audit, run) for run in audit.results]
    seeded = [_SEED.sub("", _STAMP.sub("", path)) if _SEED.search(path) else path for path in paths]
    varied = differing(list(settings.values()))
    if len(set(seeded)) == 1 and seeded != paths and not varied:
        return Grouping(alone, "one setting")
    unstamped = [_STAMP.sub("", path) for path in paths]
    counted = [_COUNTER.sub("", path) for path in unstamped]
    for stems in (seeded, counted, _without_last_number(unstamped)):
        groups = _gathered(runs, list(map(_tidy, stems)))
        if 1 < len(groups) < len(runs):
            return Grouping(groups, "names")
    groups = _by_seeds(settings, list(varied))
    return Grouping(groups, "names") if 1 < len(groups) < len(runs) else Grouping(alone, "nothing")


def fingerprint(result: JudgedRun) -> int:
    run = result.measurement.run
    scores = [score.values for score in (run.trajectory.score, run.held_out) if score]
    logged = result.source.axis, run.trajectory.entropy, *scores
    return hash(tuple(series.tobytes() for series in logged))


def find_copies(results: list[JudgedRun], grouping: Grouping) -> dict[str, str]:
    """The original of each run whose logged values are another's, to the last digit.

    A seed is kept where it matches one of another group, unless its whole group does.
    """
    prints = {result.name: fingerprint(result) for result in results}
    originals: dict[frozenset[int], dict[int, str]] = {}
    copies = {}
    for runs in grouping.groups.values():
        known = originals.setdefault(frozenset(prints[run] for run in runs), {})
        for run in runs:
            if known.setdefault(prints[run], run) != run:
                copies[run] = known[prints[run]]
    # Where all are alike there is nothing else to rank, and the answer says so.
    return copies if len(originals) > 1 else {}


def _by_named_settings(audit: JudgedRuns, settings: list[Settings]) -> list[str]:
    """Each run's group, where --run names settings and not columns."""
    columns = {title for layout in audit.dataset.guesses for title in layout.columns.get("run", ())}
    asked = (full_name(name, settings) for name in audit.recipe.reading.runs if name not in columns)
    named = [name for name in asked if name and not is_seed(name)]
    labels = [_label(own, named) for own in settings] if named else []
    if len(set(labels)) == 1:
        varied = listing(differing(settings)) or "none"
        raise InputError(f"Every run has {labels[0]}. Give --run a setting that differs: {varied}.")
    return labels


def _by_seeds(settings: dict[str, Settings], varied: list[str]) -> dict[str, list[str]]:
    """For runs whose names say nothing: those whose settings differ in their seed alone."""
    groups = _gathered(list(settings), [_label(own, varied) for own in settings.values()])
    for runs in groups.values():
        seeds = {
            tuple(settings[run][key] for key in filter(is_seed, settings[run])) for run in runs
        }
        if len(seeds) < len(runs):
            return {}
    if len(varied) <= MAX_NAMING_SETTINGS:
        return groups
    return {runs[0]: runs for runs in groups.values()}


def _label(settings: Settings, named: list[str]) -> str:
    return ", ".join(f"{name}={spelled(settings.get(name, 'unset'))}" for name in named)


def _path(inputs: Inputs, audit: JudgedRuns, run: JudgedRun) -> str:
    """A run's file and the values of its run columns, where a seed says that it is one."""
    columns = run_columns(inputs, audit, run)
    if not columns:
        return run.name
    parts = [inputs.files[run.source.file].stem] if len(inputs.files) > 1 else []
    for column, value in columns.items():
        if is_seed(column):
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
