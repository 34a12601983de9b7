"""Where a run is heading, and how long it has got."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.cells.future_steps import Future, future_of
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.wording import terms
from collapsescope.core.collapse import Measurement
from collapsescope.core.series import Ints
from collapsescope.core.studies import forecast as study
from collapsescope.core.studies.forecast import LEAST_STEPS, Crossing

from .finding import Check, Finding, Severity

if TYPE_CHECKING:
    import pandas as pd

LEGEND = "forecast, with its range"


@dataclass(frozen=True)
class Forecast:
    """Where entropy is heading. Steps are in the run's own labels.

    trend: "falling", "rising" or "none".
    contracts_at: the step at which the forecast reaches the limit on entropy. None where it does
        not, or the run is already there.
    earliest, latest: the same for the two edges of the 80% band.
    steps: `step`, `entropy`, `low` and `high`, as far again as the run has come.
    """

    trend: str
    contracts_at: Label | None
    earliest: Label | None
    latest: Label | None
    steps: list[dict[str, Any]] = field(repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each of `steps`."""
        import pandas as pd

        return pd.DataFrame(self.steps)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Forecast":
        return cls(**{name: record[name] for name in cls.__dataclass_fields__})


@dataclass(frozen=True, eq=False)
class Outlook:
    """A forecast, and the steps that it is for. No threshold changes it."""

    forecast: study.Projection
    future: Future

    def label(self, step: int | None) -> Label | None:
        return None if step is None else self.future.labels[step]


_outlooks: WeakKeyDictionary[Measurement, Outlook] = WeakKeyDictionary()


def outlook_of(run: JudgedRun) -> Outlook | None:
    """Worked out when first asked for. None for a run that is too short, or a catalogue."""
    measurement, steps = run.measurement, _steps_used(run)
    if len(steps) < LEAST_STEPS or not applies(run):
        return None
    if measurement not in _outlooks:
        log, future = measurement.deseasonalised, future_of(run.source, steps)
        most = np.log(log.counts.n_states if log.counts else np.inf)
        time, entropy = run.source.axis[steps], log.entropy[steps]
        found = study.forecast(time, entropy, future.axis, continuous=log.continuous, most=most)
        _outlooks[measurement] = Outlook(found, future)
    return _outlooks[measurement]


def shown(run: JudgedRun) -> Outlook | None:
    """Only the fall of an unbroken training run is foretold better than by "no change"."""
    if run.kind != "training" or run.judgement.course == "broken":
        return None
    outlook = outlook_of(run)
    return outlook if outlook and outlook.forecast.trend == "falling" else None


def steps_left(run: JudgedRun, outlook: Outlook) -> Crossing:
    """To the highest entropy at which a step can be contracted. Only a fall has any."""
    if outlook.forecast.trend != "falling" or _is_under_limit(run):
        return Crossing(None, None, None)
    return outlook.forecast.crossing(run.judgement.limits.contraction_level)


def forecast_of(run: JudgedRun) -> Forecast | None:
    outlook = outlook_of(run)
    if outlook is None:
        return None
    path = outlook.forecast
    columns = outlook.future.labels, path.entropy.tolist(), path.low.tolist(), path.high.tolist()
    steps = [
        {"step": step, "entropy": entropy, "low": low, "high": high}
        for step, entropy, low, high in zip(*columns, strict=True)
    ]
    return Forecast(**_figures(run, outlook), steps=steps)


def find(run: JudgedRun) -> Iterator[Finding]:
    """The forecast comes first on the screen where it meets the limit."""
    outlook = shown(run)
    if outlook is None:
        return
    left = steps_left(run, outlook)
    severity: Severity = "low"
    if left.likely is not None:
        severity = "high"
    elif left.earliest is not None and left.earliest < len(outlook.future.labels) / 2:
        severity = "medium"
    yield Finding(
        "forecast", severity, "Forecast", _prospect(run, outlook), figures=_figures(run, outlook)
    )


def applies(run: JudgedRun) -> bool:
    """Forecasts have been tested on training runs, and on no live system."""
    return run.has_entropy and run.kind != "catalogue"


def missing(run: JudgedRun) -> str | None:
    return f"{LEAST_STEPS} steps or more" if len(_steps_used(run)) < LEAST_STEPS else None


def in_short(run: JudgedRun, outlook: Outlook) -> str:
    """For the top of the entropy panel."""
    left = steps_left(run, outlook)
    if _is_under_limit(run):
        return "Forecast: under the limit, and still falling"
    if left.likely is not None:
        about = _span(run, outlook, left.likely)
        return f"Forecast: limit in about {about} ({_range(outlook, left)})"
    if left.earliest is not None:
        return f"Forecast: limit in {_span(run, outlook, left.earliest)} at the earliest"
    return f"Forecast: falling, but no limit within {_span(run, outlook, -1)}"


def _steps_used(run: JudgedRun) -> Ints:
    measured = run.measurement.deseasonalised.measured
    return measured[measured <= run.last]


def _is_under_limit(run: JudgedRun) -> bool:
    return run.judgement.contracted or run.judgement.low_entropy


def _figures(run: JudgedRun, outlook: Outlook) -> dict[str, Any]:
    left = steps_left(run, outlook)
    return {
        "trend": outlook.forecast.trend,
        "contracts_at": outlook.label(left.likely),
        "earliest": outlook.label(left.earliest),
        "latest": outlook.label(left.latest),
    }


def _prospect(run: JudgedRun, outlook: Outlook) -> str:
    left = steps_left(run, outlook)
    if _is_under_limit(run):
        return "Diversity is under its limit, and still falling."
    if left.earliest is None:
        within = _span(run, outlook, -1)
        return f"Diversity is falling, but is not expected to reach its limit within {within}."
    limit = terms.with_unit(run, terms.levels(run, run.judgement.limits.contraction_level)[0])
    again = f"Look again by {_at(run, outlook, left.earliest)}."
    if left.likely is None:
        return (
            f"Diversity is falling. Most falls level off, but this one could reach its limit of "
            f"{limit} in {_span(run, outlook, left.earliest)}. {again}"
        )
    return (
        f"Diversity is on course to reach its limit of {limit} in about "
        f"{_span(run, outlook, left.likely)} (range: {_range(outlook, left)}). {again}"
    )


def _range(outlook: Outlook, left: Crossing) -> str:
    assert left.earliest is not None
    end = f"over {_number(outlook, -1)}" if left.latest is None else _number(outlook, left.latest)
    return f"{_number(outlook, left.earliest)} to {end}"


def _number(outlook: Outlook, step: int) -> str:
    ahead = outlook.future.ahead[step]
    return f"{ahead:,.0f}" if ahead >= 100 else f"{ahead:.3g}"


def _span(run: JudgedRun, outlook: Outlook, step: int) -> str:
    number, unit = _number(outlook, step), outlook.future.unit or run.step_word
    return f"{number} {unit}" if number == "1" else f"{number} {unit}s"


def _at(run: JudgedRun, outlook: Outlook, step: int) -> str:
    label = outlook.future.labels[step]
    return label if isinstance(label, str) else f"{run.step_word} {label}"


CHECK = Check(kind="forecast", find=find, applies=applies, missing=missing)
