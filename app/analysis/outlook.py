"""A run's forecast, worked out when first asked for. No threshold changes it."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.cells.timeline import Label
from collapsescope.core.collapse import Measurement
from collapsescope.core.studies.ceiling import score_ceiling
from collapsescope.core.studies.forecast import LEAST_STEPS, Crossing, Forecast, forecast

from .future_steps import Future, future_of


@dataclass(frozen=True, eq=False)
class Outlook:
    forecast: Forecast
    future: Future
    score_ceiling: float | None

    def label(self, step: int | None) -> Label | None:
        return None if step is None else self.future.labels[step]


_known: WeakKeyDictionary[Measurement, Outlook] = WeakKeyDictionary()


def outlook_of(result: JudgedRun) -> Outlook | None:
    """None for a run that is too short."""
    measurement = result.measurement
    log = measurement.deseasonalised
    steps = log.measured[log.measured <= result.last]
    if len(steps) < LEAST_STEPS:
        return None
    if measurement not in _known:
        future = future_of(result.source, steps)
        time, most = (
            result.source.axis[steps],
            np.log(log.counts.n_states if log.counts else np.inf),
        )
        found = forecast(
            time, log.entropy[steps], future.axis, continuous=log.continuous, most=most
        )
        _known[measurement] = Outlook(found, future, _ceiling(measurement))
    return _known[measurement]


def is_under_limit(result: JudgedRun) -> bool:
    return result.judgement.contracted or result.judgement.low_entropy


def steps_left(result: JudgedRun, outlook: Outlook) -> Crossing:
    """To the highest entropy at which a step can be contracted. Only a fall has any."""
    if outlook.forecast.trend != "falling" or is_under_limit(result):
        return Crossing(None, None, None)
    return outlook.forecast.crossing(result.judgement.limits.contraction_level)


def _ceiling(measurement: Measurement) -> float | None:
    log, trend = measurement.trajectory, measurement.trend
    if trend is None or log.continuous or measurement.broke is not None:
        return None
    steps, known = np.flatnonzero(~np.isnan(trend.score.values)), log.measured
    sign = -1 if trend.score.lower_is_better else 1
    entropy = np.interp(steps, known, log.entropy[known])
    top = score_ceiling(entropy, sign * trend.score.values[steps])
    return None if top is None else sign * top
