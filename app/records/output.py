"""Results for other programs: strict JSON, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from collapsescope.app.analysis import shifts
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.wording.cautions import all_notes
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.measurement import METHOD
from collapsescope.core.series import Floats

from . import fixes, forecast_output, since_output
from .institutions import event_records, segment_records

FORMAT = 1

_VERDICT_NAMES = {int(verdict): str(verdict) for verdict in Verdict}


def step_columns(result: JudgedRun) -> dict[str, list[Any]]:
    """The table of steps, a list per column, with None where a value is undefined."""
    measurement = result.measurement
    trajectory, errors = measurement.trajectory, measurement.trajectory.uncertainty
    length = len(trajectory.entropy)

    def column(values: Floats | None) -> list[float | None]:
        if values is None:
            return [None] * length
        return [value if math.isfinite(value) else None for value in values.tolist()]

    def smoothed(values: Floats | None) -> list[float | None]:
        spread = np.full(length, np.nan)
        spread[measurement.judged] = values
        return column(spread)

    samples = column(trajectory.samples)
    columns: dict[str, list[Any]] = {
        "step": result.source.steps,
        "verdict": [_VERDICT_NAMES.get(code) for code in result.judgement.verdicts.tolist()],
        "samples": samples if errors is None else [int(each or 0) for each in samples],
        "entropy": column(trajectory.entropy),
        "entropy_low": column(errors.entropy_low if errors else None),
        "entropy_high": column(errors.entropy_high if errors else None),
        "effective_states": column(np.exp(np.minimum(trajectory.entropy, 700))),
        "dominance": column(trajectory.dominance),
        "dominance_low": column(errors.dominance_low if errors else None),
        "dominance_high": column(errors.dominance_high if errors else None),
        "displacement": column(measurement.displacement),
        "stress": column(measurement.stress),
        "distance": column(measurement.distance),
        "sample_too_small": errors.too_small.tolist() if errors else [None] * length,
    }
    if result.text is not None:
        outputs = result.text.steps(result.name)
        columns["duplicate_share"] = column(outputs.duplicates)
        columns["off_map_share"] = column(outputs.off_map)
        columns["within_prompt_entropy"] = column(outputs.within_prompt)
    if measurement.cycle is not None:
        columns["entropy_without_cycle"] = column(measurement.deseasonalised.entropy)
    if measurement.signal.smoothing > 1:
        columns["smoothed_entropy"] = smoothed(measurement.signal.entropy)
        columns["smoothed_dominance"] = smoothed(measurement.signal.dominance)
    score = measurement.trend.score if measurement.trend else trajectory.score
    columns["score"] = column(score.values if score else None)
    if trajectory.score is not None and (held_out := measurement.run.held_out) is not None:
        columns["training_score"] = column(trajectory.score.values)
        columns["held_out_score"] = column(held_out.values)
    if result.source.equal_score_groups is not None:
        columns["equal_score_groups"] = column(result.source.equal_score_groups)
    return columns


def to_json(audit: JudgedRuns) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "method": METHOD,
        "synthetic": audit.dataset.synthetic,
        "notes": all_notes(audit),
        "since": since_output.since_record(audit),
        "policy": since_output.policy_record(audit),
        "runs": [_run(result) | fixes.fields(audit, result) for result in audit.results],
        "segments": segment_records(audit.results),
        "state_rule": audit.measured.text and audit.measured.text.record(),
        "skipped_runs": list(audit.measured.skipped),
    }


def dumps(document: Mapping[str, Any]) -> str:
    return json.dumps(document, allow_nan=False)


def _run(result: JudgedRun) -> dict[str, Any]:
    judgement, measurement = result.judgement, result.measurement
    limits, columns = judgement.thresholds, step_columns(result)
    return {
        "name": result.name,
        "verdict": str(judgement.verdict),
        "firm": judgement.firm,
        "course": judgement.course,
        "action": judgement.action,
        "broke_at": result.label(judgement.broke_at),
        "best_step": result.label(judgement.best_step),
        "score_name": measurement.trend and measurement.trend.score.name,
        "entropy_spent": judgement.entropy_spent,
        "deciding_bound": judgement.certainty and judgement.certainty.bound,
        "warned_at": result.label(judgement.warned_at),
        "contracted_at": result.label(judgement.contracted_at),
        "declared_at": result.label(judgement.declared_at),
        "rescinded_at": [result.label(step) for step in judgement.rescinded_at],
        "changes": [asdict(each) for each in shifts.changes(result)],
        "cycles": [asdict(each) for each in shifts.cycles(result)],
        "critical_stress": judgement.critical_stress,
        "thresholds": {
            "h_min": judgement.h_min,
            "d_max": judgement.d_max,
            "warn_loss": limits.warn_loss,
            "max_loss": judgement.limits.max_loss,
            "epsilon": limits.epsilon,
            "delta": limits.delta,
            "window": limits.window,
            "rule": limits.rule,
            "interventions": limits.interventions,
            "smoothing": measurement.signal.smoothing,
            "baseline": [result.label(int(step)) for step in measurement.baseline.steps[[0, -1]]],
        },
        "steps": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
        "recovery": _recovery(result),
        "forecast": forecast_output.to_json(result),
        "events": event_records(result),
    }


def _recovery(result: JudgedRun) -> list[dict[str, Any]]:
    entries = [
        {
            "step": result.label(each.branch_step),
            "intervention": each.intervention,
            "trials": each.trials,
            "recovered": each.recovered,
            "p_rec": each.rate,
            "low": each.interval[0],
            "high": each.interval[1],
            "restoration": each.evidence and each.evidence.restored,
            "displacement": each.evidence and each.evidence.displaced,
            "lost_score": each.evidence and each.evidence.lost_score,
            "detectable_rise": each.evidence and each.evidence.noise,
        }
        for each in result.judgement.recoveries
    ]
    if (logged := result.measurement.run.logged_recovery) is not None:
        unknown = dict.fromkeys(["intervention", "trials", "recovered", "low", "high"])
        for step in np.flatnonzero(~np.isnan(logged)).tolist():
            entries.append({"step": result.label(step), **unknown, "p_rec": float(logged[step])})
    return entries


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
