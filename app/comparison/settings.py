"""The settings in which compared runs differ."""

from string import ascii_uppercase

import numpy as np

from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.guessing import names
from collapsescope.app.read.run_folders import run_settings
from collapsescope.app.read.run_folders.run_settings import Settings, Value, Withheld
from collapsescope.app.read.trainers import signals

_SEED_WORDS = frozenset(["seed", "replicate", "replication", "rep", "repeat"])


def is_seed(name: str) -> bool:
    return not names.words(name).isdisjoint(_SEED_WORDS)


def run_columns(inputs: Inputs, audit: JudgedRuns, run: JudgedRun) -> dict[str, str]:
    """The value of each column that named the run."""
    file = run.source.file
    columns = audit.dataset.guesses[file].columns.get("run", ())
    values = run.name.removeprefix(f"{inputs.files[file].stem}/").rsplit("/", len(columns) - 1)
    return dict(zip(columns, values, strict=False))


def read_settings(inputs: Inputs, audit: JudgedRuns) -> dict[str, Settings]:
    """By run: those of its configs or, if no run has any, numbers that its log holds fixed."""
    by_file = [run_settings.of_source(source) for source in inputs.files]
    found: dict[str, Settings] = {}
    for run in audit.results:
        stored = by_file[run.source.file]
        found[run.name] = dict(stored.get(run.name) or stored.get("", {}))
    if not any(found.values()):
        found = _fixed_numbers(audit)
    for run in audit.results:
        for column, cell in run_columns(inputs, audit, run).items():
            if column in audit.recipe.reading.runs and names.rank(column, names.RUN) is None:
                number = loosely(cell)
                found[run.name][column] = cell if number is None else number
    return _lettered(found)


def _fixed_numbers(audit: JudgedRuns) -> dict[str, Settings]:
    fixed: dict[str, dict[str, float]] = {run.name: {} for run in audit.results}
    moving = set()
    for run in audit.results:
        for name, series in run.source.metrics.items():
            logged = series[~np.isnan(series)]
            if 2 * len(logged) > len(series) and logged.min() == logged.max():
                fixed[run.name][name] = float(logged[0])
            elif len(logged):
                moving.add(name)
    return {
        run: run_settings.harmless(
            {name: own[name] for name in own if name not in moving and not signals.is_signal(name)}
        )
        for run, own in fixed.items()
    }


def _lettered(found: dict[str, Settings]) -> dict[str, Settings]:
    """The paths of models and data become "(A)", "(B)" and so on."""
    withheld = {
        name for own in found.values() for name, value in own.items() if isinstance(value, Withheld)
    }
    for name in withheld:
        seen: dict[Value, int] = {}
        for own in found.values():
            if name in own:
                turn, letter = divmod(seen.setdefault(own[name], len(seen)), len(ascii_uppercase))
                own[name] = f"({ascii_uppercase[letter]}{turn or ''})"
    return found


def differing(settings: list[Settings]) -> dict[str, list[Value | None]]:
    """Each run's value of the settings that differ, but for seeds."""
    every = dict.fromkeys(name for own in settings for name in own if not is_seed(name))
    table = {name: [own.get(name) for own in settings] for name in every}
    return {name: values for name, values in table.items() if len(set(values) - {None}) > 1}


def spelled(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e12 else f"{value:.6g}"
    return str(value)
