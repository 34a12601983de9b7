"""Writes the synthetic demos beside this file: python -m collapsescope.demo_data.simulated

The paper publishes no data. Its experiment is rebuilt from the values that its text gives.
"""

import csv
from pathlib import Path

import numpy as np

from collapsescope.core.collapse import Run, Trajectory, TrialPlan, shares_with, simulate
from collapsescope.core.series import Floats

STEPS, STATES, SAMPLES = 50, 50, 1000

# With this seed, the sampled H and D at step 25 are within 0.03 and 0.01 of the paper's.
SEED = 32

# Step, H and D: a slow decline, a sudden break at step 22, and a floor.
PAPER = [
    (0, 3.82, 0.08), (4, 3.78, 0.08), (15, 3.12, 0.14), (21, 2.90, 0.22), (22, 2.50, 0.39),
    (24, 2.20, 0.49), (25, 2.00, 0.55), (27, 1.90, 0.58), (32, 1.82, 0.60), (49, 1.81, 0.60),
]  # fmt: skip


def _path(points: list[tuple[int, float, float]], states: int = STATES) -> Floats:
    steps, entropy, dominance = zip(*points, strict=True)
    every = np.arange(steps[-1] + 1)
    return shares_with(np.interp(every, steps, entropy), np.interp(every, steps, dominance), states)


def demos(seed: int = SEED) -> dict[str, Run]:
    fresh = [
        TrialPlan(step, "fresh prompts", 20, back) for step, back in [(15, 19), (20, 14), (25, 3)]
    ]
    original = [TrialPlan(step, "original data", 20, back) for step, back in [(25, 18), (45, 17)]]
    controls = [TrialPlan(step, "control", 20, 0) for step in (25, 45)]
    healthy = [(0, 2.85, 0.13), (20, 2.75, 0.16), (39, 2.80, 0.14)]
    contraction = [
        (0, 2.85, 0.12),
        (8, 2.80, 0.14),
        (18, 2.1, 0.38),
        (28, 0.9, 0.78),
        (39, 0.7, 0.84),
    ]
    return {
        "paper_collapsed": simulate(_path(PAPER), SAMPLES, fresh, seed=seed),
        "paper_recoverable": simulate(
            _path(PAPER), SAMPLES, fresh + original + controls, seed=seed
        ),
        "healthy": simulate(_path(healthy, 20), 500, seed=seed),
        "contraction_untested": simulate(_path(contraction, 20), 500, seed=seed),
    }


def _rows(trajectory: Trajectory) -> list[list[int]]:
    assert trajectory.counts is not None
    table = trajectory.counts
    dense = np.zeros((table.n_steps, table.n_states), dtype=int)
    dense[table.step, table.state] = table.weight
    return [list(row) for row in dense.tolist()]


def write(run: Run, path: Path) -> None:
    """In the wide layout; `provenance` is what marks the data as synthetic wherever it shows."""
    main = _rows(run.trajectory)
    marks = ["trial", "branch_step", "intervention"] if run.trials else []
    states = [f"topic_{state + 1:02}" for state in range(len(main[0]))]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["step", *marks, *states, "provenance"])
        for step, counts in enumerate(main):
            writer.writerow([step, *[""] * len(marks), *counts, "synthetic"])
        for number, trial in enumerate(run.trials, 1):
            for step, counts in enumerate(_rows(trial.trajectory), trial.branch_step + 1):
                mark = [number, trial.branch_step, trial.intervention]
                writer.writerow([step, *mark, *counts, "synthetic"])


if __name__ == "__main__":
    for name, demo in demos().items():
        write(demo, Path(__file__).with_name(f"synthetic_{name}.csv"))
