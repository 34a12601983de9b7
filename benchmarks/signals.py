"""The trainers' signals on real runs, and whether they warn: python -m benchmarks signals"""

import csv
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from collapsescope.app import findings, pipeline
from collapsescope.app.findings import moved_first, trainer_log
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe

from .labelled_runs import FOLDER
from .tools import Row

TRAINING = FOLDER.with_name("training")
KINDS = ("no_signal", "truncated", "gamed", "unstable", "length")
LOOKS, MOST_FALSE = 25, 0.1
RATIOS = {"grad_norm": (3, 5, 10), "kl": (5, 10, 20), "length": (1 / 0.6, 2.5, 4)}


class Labelled(NamedTuple):
    row: dict[str, str]
    run: JudgedRun

    @property
    def broken(self) -> bool:
        return self.row["label"] == "broken"

    @property
    def sound(self) -> bool:
        return not {"broken", "unclear"} & set(self.row["label"].split("|"))


class Rule(NamedTuple):
    """It warns when `needed` of its signals are at once beyond their ratios of this strictness."""

    signals: tuple[str, ...]
    strictness: int
    needed: int


def _runs() -> Iterator[Labelled]:
    with (TRAINING / "MANIFEST.csv").open(encoding="utf-8") as manifest:
        for row in csv.DictReader(manifest):
            source = Source(row["file"], (TRAINING / row["file"]).read_bytes())
            yield Labelled(row, pipeline.audit(pipeline.Inputs((source,)), Recipe()).results[0])


def _rules() -> Iterator[Rule]:
    for size, strictness in itertools.product((1, 2, 3), range(3)):
        for signals in itertools.combinations(RATIOS, size):
            yield from (Rule(signals, strictness, needed) for needed in range(1, size + 1))


def _warning_rules(labelled: Labelled) -> set[Rule]:
    """Those that warn at some look: before the labelled break, or anywhere in a sound run."""
    run, end = labelled.run, len(labelled.run.source.axis)
    if labelled.broken:
        end = int(np.searchsorted(run.source.axis, float(labelled.row["broke_at"])))
    warning = set()
    for until in np.unique(np.linspace(1, end, LOOKS).astype(int)).tolist():
        beyond = {
            (signal, strictness)
            for signal, ratios in RATIOS.items()
            for strictness, ratio in enumerate(ratios)
            if trainer_log.move_of(run, signal, trainer_log.opening(until), until, ratio)
        }
        for rule in _rules():
            if sum((signal, rule.strictness) in beyond for signal in rule.signals) >= rule.needed:
                warning.add(rule)
    return warning


def _early_warning(runs: list[Labelled]) -> Iterator[Row]:
    warned = [
        (labelled, _warning_rules(labelled))
        for labelled in runs
        if labelled.row["kind"] == "llm-rl"
        and (labelled.sound or (labelled.broken and labelled.row["broke_at"]))
        and any(map(labelled.run.source.signal, RATIOS))
    ]

    def best_rule(without: str) -> Rule:
        others = [pair for pair in warned if pair[0].row["project"] != without]

        def merit(rule: Rule) -> tuple[bool, float, float]:
            false = np.mean([rule in rules for labelled, rules in others if labelled.sound])
            true = np.mean([rule in rules for labelled, rules in others if labelled.broken])
            return false <= MOST_FALSE, true, -false

        return max(_rules(), key=merit)

    def shares(hits: list[bool]) -> str:
        pairs = list(zip(hits, (labelled.broken for labelled, _ in warned), strict=True))
        return "; ".join(
            _share([hit for hit, broken in pairs if broken is kind]) for kind in (True, False)
        )

    chosen = {project: best_rule(project) for project in {run.row["project"] for run, _ in warned}}
    yield Row(
        f"The best of {len(list(_rules()))} warning rules, each project left out: breaks; sound",
        shares([chosen[labelled.row["project"]] in rules for labelled, rules in warned]),
    )
    for signal, ratios in RATIOS.items():
        hits = [Rule((signal,), 0, 1) in rules for _, rules in warned]
        yield Row(f"{signal} moves {ratios[0]:.2g} times: breaks; sound", shares(hits))


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}"


def run() -> Iterator[Row]:
    if not TRAINING.is_dir():
        yield Row("Signals", "skipped: the public data in ../shared/data is not here")
        return
    runs = list(_runs())
    broken = [labelled.run for labelled in runs if labelled.broken]
    silent = [labelled.run for labelled in runs if labelled.row["silent"]]
    sound = [labelled.run for labelled in runs if labelled.sound and not labelled.row["silent"]]
    for kind in KINDS:
        shares = []
        for group in (broken, silent, sound):
            checked = [run for run in group if kind not in findings.not_checked(run)]
            checked = [run for run in checked if findings.checks()[kind].applies(run)]
            shown = [
                [found for found in findings.of_run(run) if found.prominent] for run in checked
            ]
            shares.append(_share([kind in {found.kind for found in own} for own in shown]))
        yield Row(f"{kind}, where it can be checked: broken; silent; sound", "; ".join(shares))
    timelines = [bool(moved_first.moves(run)) for run in broken if run.judgement.broke_at]
    yield Row("Breaks with a signal that moved first", _share(timelines))
    yield from _early_warning(runs)
