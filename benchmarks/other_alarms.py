"""Whether rldoctor and rlwatch, at their defaults, flag a training run. Nothing is sent."""

import csv
import gzip
import math
from collections.abc import Callable
from importlib.util import find_spec

from .training_runs import Training


def rldoctor(run: Training, severity: str) -> bool:
    """It gets every column, and the entropy and the score by its own names too."""
    from rl_doctor import Severity, diagnose, run_from_records

    with gzip.open(run.path, "rt", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    usual = {"step": "step_column", "entropy": "entropy_column", "reward": "score_column"}
    records = [
        {name: float(cell) for name, cell in row.items() if cell}
        | {name: float(cell) for name, key in usual.items() if (cell := row.get(run.row[key]))}
        for row in rows
    ]
    return bool(diagnose(run_from_records(records)).worst >= Severity[severity])


def rlwatch(run: Training) -> bool:
    """Any critical alert. It reads no files, so it gets the series that collapsescope found."""
    from rlwatch import RLWatchConfig
    from rlwatch.detectors import DetectorSuite

    source = run.audited.source
    series = {
        "entropy": source.run.trajectory.entropy,
        "reward_mean": source.run.trajectory.score.values,
    }
    for name, signal in {"kl_divergence": "kl", "loss": "loss", "grad_norm": "grad_norm"}.items():
        if found := source.signal(signal):
            series[name] = found.values
    suite = DetectorSuite(RLWatchConfig())
    for at, step in enumerate(source.axis):
        logged = {name: values[at] for name, values in series.items() if not math.isnan(values[at])}
        if any(alert.severity == "critical" for alert in suite.check_step(int(step), **logged)):
            return True
    return False


def installed() -> dict[str, Callable[[Training], bool]]:
    alarms: dict[str, Callable[[Training], bool]] = {}
    if find_spec("rl_doctor"):
        alarms["rldoctor, critical"] = lambda run: rldoctor(run, "CRITICAL")
        alarms["rldoctor, warning or worse"] = lambda run: rldoctor(run, "WARNING")
    if find_spec("rlwatch"):
        alarms["rlwatch, critical"] = rlwatch
    return alarms
