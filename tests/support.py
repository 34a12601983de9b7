"""Builders that several test files share."""

import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from collapsescope.app import pipeline
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.core.collapse import Outcome, Run, Trajectory, measure

ROOT = Path(__file__).parents[1]
SHARED = ROOT.with_name("shared") / "data"
DEMOS = ROOT / "demo_data"
RELEASED = ROOT / "tests/release/fixtures/format_1"
FORMAT_2 = ROOT / "tests/release/fixtures/format_2"
PAPER = DEMOS / "synthetic_paper_collapsed.csv"

needs_models = pytest.mark.skipif(find_spec("torch") is None, reason="needs the models extra")

# A policy that turns off the two checks that need a model.
NO_MODELS = "model_drift:\n  enabled: false\ncoherence_degradation:\n  enabled: false\n"

# H and D of a step that is healthy, warns, or is contracted, at H_min 1.5 and D_max 0.3.
STEP_KINDS = {"h": (3.0, 0.1), "w": (2.9, 0.5), "c": (1.0, 0.8)}


def scripted(steps, outcomes=()):
    """A run spelled with one letter a step; outcomes are (step, trials, recovered[, name])."""
    entropy, dominance = np.array([STEP_KINDS[kind] for kind in steps]).T
    judged = [Outcome(step, (*name, "fix")[0], n, k) for step, n, k, *name in outcomes]
    return measure(
        Run(Trajectory.from_metrics(entropy, dominance), (), judged), baseline=1, smoothing=1
    )


def trainer_log(course, steps=100, shift=0.0):
    """A synthetic log on this course. Entropy begins at 2 + `shift`; a break comes at 60%."""
    share, rng = np.arange(steps) / steps, np.random.default_rng(0)
    entropy = np.full(steps, 2.0) if course == "steady" else np.interp(share, [0.1, 0.5], [2, 0.4])
    reward = np.interp(share, [0, 1 if course in ("learning", "steady") else 0.4], [0.1, 0.8])
    if course == "broken":
        reward[share >= 0.6] = 0
    table = np.c_[entropy + shift, reward] + rng.normal(0, 0.005, (steps, 2))
    return "step,entropy,reward\n" + "".join(
        f"{step},{h:.4f},{score:.4f}\n" for step, (h, score) in enumerate(table)
    )


def column(run, name):
    return [step[name] for step in run["steps"]]


def audit_of(path, **thresholds):
    inputs = pipeline.Inputs((Source.from_path(path),))
    return pipeline.audit(inputs, Recipe.of(**thresholds))


def result_of(path, **thresholds):
    return audit_of(path, **thresholds).results[0]


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezipped(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path
