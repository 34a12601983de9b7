"""How often the run that ends best is told to stop early, and how often a setting is blamed."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from support import DEMOS, SHARED

import collapsescope
from collapsescope.core.studies.setting_effects import on_breaking, on_score

from .tools import Row

# Of one project, runs count as a sweep if they log one score and have this share of the longest.
MIN_RUNS, MIN_LENGTH, MIN_VALUES = 3, 0.5, 30
DRAWS, RUNS, SETTINGS = 200, 24, 6

Sweep = dict[str, pd.DataFrame]


def _real_sweeps() -> Iterator[tuple[str, Sweep]]:
    demo = pd.read_csv(DEMOS / "ppo_sweep.csv").groupby(["learning_rate", "seed"])
    yield "demo", {f"{rate}/seed{seed}": log[["step", "reward"]] for (rate, seed), log in demo}
    if not SHARED.is_dir():
        return
    runs = collapsescope.compare(SHARED / "sweep")._found.distinct
    logs = {
        run.name: pd.DataFrame({"step": run.x, "reward": run.score.values}).dropna()
        for run in runs
        if run.score and run.left_out is None
    }
    yield "sweep", logs
    manifest = pd.read_csv(SHARED / "training/MANIFEST.csv")
    for (project, step, score), rows in manifest.groupby(
        ["project", "step_column", "score_column"]
    ):
        logs = {}
        for file in rows["file"]:
            log = pd.read_csv(SHARED / "training" / file, usecols=[step, score]).dropna()
            if len(log) >= MIN_VALUES:
                logs[file] = pd.DataFrame({"step": log[step], "reward": log[score]})
        longest = max((log["step"].max() for log in logs.values()), default=0)
        logs = {
            name: log for name, log in logs.items() if log["step"].max() >= MIN_LENGTH * longest
        }
        if len(logs) >= MIN_RUNS:
            yield project, logs


def _backtest(logs: Sweep) -> tuple[bool, int, int]:
    """From the first third: whether the final best is told to stop, and how many of how many."""
    final = collapsescope.compare(logs)._found
    sound = [run for run in final.distinct if run.levels and run.failed_at is None]
    best = max(sound, key=lambda run: run.value("score") or 0)
    early = {name: log[log["step"] <= final.window[1] / 3] for name, log in logs.items()}
    found = collapsescope.compare({name: log for name, log in early.items() if len(log) > 1})
    decisions = {run["name"]: run["decision"] for run in found.to_dict()["runs"]}
    return (
        decisions.get(best.name) == "stop",
        list(decisions.values()).count("stop"),
        len(decisions),
    )


def _blamed() -> Iterator[Row]:
    """Synthetic random searches: uniform settings, normal scores, and a fifth of runs broken."""
    rng, counts = np.random.default_rng(0), np.zeros((3, 2))
    for _ in range(DRAWS):
        table = {str(name): rng.random(RUNS).tolist() for name in range(SETTINGS)}
        noise, planted = rng.normal(size=RUNS), 2 * (np.array(table["0"]) > 0.5)
        searches = (
            on_breaking(table, rng.random(RUNS) < 0.2),
            on_score(table, noise, 2),
            [
                effect
                for effect in on_score(table, noise + planted, 2)
                if effect.division.name == "0"
            ],
        )
        counts += [(bool(found), any(effect.firm for effect in found)) for found in searches]
    titles = "no setting breaks runs", "no setting moves the score", "one moves it by 2 SD"
    for title, (named, firm) in zip(titles, counts / DRAWS, strict=True):
        what = f"simulated, {RUNS} runs of {SETTINGS} settings, {title}: named; without a caveat"
        yield Row(what, f"{named:.0%}; {firm:.0%}")


def run() -> Iterator[Row]:
    results = []
    for name, logs in _real_sweeps():
        results.append(_backtest(logs))
        wrong, stopped, runs = results[-1]
        yield Row(
            f"{name}: told to stop", f"{stopped} of {runs}{', with the best' if wrong else ''}"
        )
    wrong, stopped, runs = np.sum(results, axis=0)
    yield Row("from the first third, the final best is told to stop", f"{wrong} of {len(results)}")
    yield Row("all runs that are told to stop", f"{stopped} of {runs}")
    yield from _blamed()
