import numpy as np
import pytest

from collapsescope.core.collapse import Trajectory, measure
from collapsescope.core.studies.events import event_effect


def effect_of(level, at, sd=0.02, seed=0):
    log = level + np.random.default_rng(seed).normal(0, sd, len(level))
    steps = np.arange(len(log))
    return event_effect(measure(Trajectory.from_metrics(log)), steps[:at], steps[at:])


@pytest.mark.parametrize("since_the_fall", [1, 3, 30, 600])
def test_a_quarter_regained(since_the_fall):
    level = np.repeat([4, 2, 2.5], [20, since_the_fall, 40])
    share = effect_of(level, 20 + since_the_fall).regained
    assert 0.2 < share.low < 0.25 < share.high < 0.3


@pytest.mark.parametrize(
    "course",
    [
        lambda t: 2 + 0.02 * t,
        lambda t: 3.5 - 0.02 * t,
        lambda t: 3.5 - 0.03 * np.minimum(t, 40),
        lambda t: 2 + 2 * np.exp(-t / 15),
        lambda t: 3 - 0.8 * ((t + 2) % 7 < 2),
    ],
    ids=["rising", "falling", "a fall that stops", "levelling off", "weekends"],
)
def test_what_was_happening_anyway_is_no_effect(course):
    level = np.append(np.full(21, 4.0), course(np.arange(70)))
    assert effect_of(level, 61).direction == "unclear"


def test_a_harmful_change_to_a_healthy_system_has_no_share():
    effect = effect_of(np.repeat([4, 3.5], 30), 30)
    assert (effect.direction, effect.regained) == ("fell", None)
    assert effect.change.low < -0.5 < effect.change.high


def test_a_later_peak_was_never_lost():
    effect = effect_of(np.repeat([2, 3, 1, 2, 5], 30), 90)
    assert effect.regained.value == pytest.approx(0.5, abs=0.03)
    assert effect.latest == pytest.approx(5, abs=0.03)


def test_too_few_steps_give_no_interval():
    assert effect_of(np.array([4, 2, 3.0]), 2).change is None


def test_a_smaller_sample_is_no_fall():
    sizes = np.repeat([600, 250], 40)
    counts = np.random.default_rng(0).multinomial(sizes, np.full(100, 0.01))
    log, steps = Trajectory.from_counts(counts), np.arange(80)
    assert log.entropy[:40].mean() - log.entropy[40:].mean() > 0.1
    assert event_effect(measure(log), steps[:40], steps[40:]).direction == "unclear"
