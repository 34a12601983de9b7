"""A run's tables, and how tables leave: as strict JSON, or as CSV that is safe in a spreadsheet."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Verdict
from collapsescope.core.series import Floats

FORMAT = 1

# A step that was not judged has the code -1, and so takes the last.
_VERDICT_NAMES = np.array([*map(str, Verdict), None])


class StepColumns(Mapping[str, list[Any]]):
    """A table by column. A column becomes a list, with None for NaN, only when it is read."""

    def __init__(self, arrays: Mapping[str, NDArray[Any] | list[Any]]) -> None:
        self._arrays = arrays

    def __getitem__(self, name: str) -> list[Any]:
        values = self._arrays[name]
        if isinstance(values, list):
            return values
        if values.dtype.kind == "f":
            return [value if math.isfinite(value) else None for value in values.tolist()]
        return list(values.tolist())

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


def step_columns(run: JudgedRun) -> StepColumns:
    measurement = run.measurement
    trajectory, errors = measurement.trajectory, measurement.trajectory.uncertainty
    unknown = np.full(len(trajectory.entropy), np.nan)
    samples: NDArray[Any] | None = trajectory.samples
    if errors is not None and samples is not None:
        samples = np.nan_to_num(samples).astype(np.int64)

    def smoothed(values: Floats | None) -> Floats:
        spread = unknown.copy()
        spread[measurement.judged] = values
        return spread

    columns: dict[str, Any] = {
        "step": run.source.steps,
        "verdict": _VERDICT_NAMES[run.judgement.verdicts] if run.has_entropy else None,
        "samples": samples,
        "entropy": trajectory.entropy,
        "entropy_low": errors and errors.entropy_low,
        "entropy_high": errors and errors.entropy_high,
        "effective_states": np.exp(np.minimum(trajectory.entropy, 700)),
        "dominance": trajectory.dominance,
        "dominance_low": errors and errors.dominance_low,
        "dominance_high": errors and errors.dominance_high,
        "displacement": measurement.displacement,
        "stress": measurement.stress,
        "distance": measurement.distance,
        "sample_too_small": errors and errors.too_small,
    }
    if run.text is not None:
        outputs = run.text.steps(run.name)
        columns["duplicate_share"] = outputs.duplicates
        columns["off_map_share"] = outputs.off_map
        columns["within_prompt_entropy"] = outputs.within_prompt
    if measurement.cycle is not None:
        columns["entropy_without_cycle"] = measurement.deseasonalised.entropy
    if measurement.signal.smoothing > 1:
        columns["smoothed_entropy"] = smoothed(measurement.signal.entropy)
        columns["smoothed_dominance"] = smoothed(measurement.signal.dominance)
    score = measurement.trend.score if measurement.trend else trajectory.score
    columns["score"] = score.values if score else None
    if trajectory.score is not None and measurement.run.held_out is not None:
        columns["training_score"] = trajectory.score.values
        columns["held_out_score"] = measurement.run.held_out.values
    equal_rewards = run.source.signal("equal_rewards")
    if equal_rewards is not None:
        columns["equal_score_groups"] = equal_rewards.values
    return StepColumns(
        {name: unknown if array is None else array for name, array in columns.items()}
    )


def thresholds_record(run: JudgedRun) -> dict[str, Any]:
    judgement, measurement, limits = run.judgement, run.measurement, run.judgement.thresholds
    baseline = [run.label(int(step)) for step in measurement.baseline.steps[[0, -1]]]
    return {
        "h_min": judgement.h_min if run.has_entropy else None,
        "d_max": judgement.d_max,
        "warn_loss": limits.warn_loss,
        "max_loss": judgement.limits.max_loss,
        "epsilon": limits.epsilon,
        "delta": limits.delta,
        "window": limits.window,
        "rule": limits.rule,
        "interventions": None if limits.interventions is None else list(limits.interventions),
        "smoothing": measurement.signal.smoothing,
        "baseline": baseline if run.has_entropy else None,
    }


def recovery_records(run: JudgedRun) -> list[dict[str, Any]]:
    records = [
        {
            "step": run.label(arm.branch_step),
            "intervention": arm.intervention,
            "trials": arm.trials,
            "recovered": arm.recovered,
            "p_rec": arm.rate,
            "low": arm.interval[0],
            "high": arm.interval[1],
            "restoration": arm.evidence and arm.evidence.restored,
            "displacement": arm.evidence and arm.evidence.displaced,
            "lost_score": arm.evidence and arm.evidence.lost_score,
            "detectable_rise": arm.evidence and arm.evidence.noise,
        }
        for arm in run.judgement.recoveries
    ]
    logged = run.measurement.run.logged_recovery
    if logged is not None:
        unknown = dict.fromkeys(["intervention", "trials", "recovered", "low", "high"])
        for step in np.flatnonzero(~np.isnan(logged)).tolist():
            records.append({"step": run.label(step), **unknown, "p_rec": float(logged[step])})
    return records


def dumps(document: Mapping[str, Any]) -> str:
    """An object in it is turned into a dictionary only when its turn comes, which saves memory."""
    return json.dumps(document, allow_nan=False, default=lambda part: part.to_dict())


def to_csv(columns: Mapping[str, Sequence[Any]], *, synthetic: bool = False) -> bytes:
    """With a BOM, which spreadsheets need to read UTF-8, and the format version on each row."""
    text = io.StringIO()
    writer = csv.writer(text)
    marks = {"collapsescope_format": FORMAT} | ({"provenance": "synthetic"} if synthetic else {})
    writer.writerow([*_inert(columns), *marks])
    writer.writerows([*_inert(row), *marks.values()] for row in zip(*columns.values(), strict=True))
    return text.getvalue().encode("utf-8-sig")


def _inert(cells: Iterable[Any]) -> list[Any]:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return [
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        else cell
        for cell in cells
    ]
