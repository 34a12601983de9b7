from itertools import product

import numpy as np
import pytest

from collapsescope.app.wording import n2m
from collapsescope.core.n2m.loop import Loop, simulate
from collapsescope.core.n2m.regime import fate


def told(**settings):
    loop = Loop(**settings)
    ending = fate(loop, seed=0)
    return f"{n2m.headline(ending)}. {n2m.summary(simulate(loop, 200, 20, seed=0).size, ending)}"


def test_a_leak_levels_off_where_gain_and_loss_are_equal():
    # δ(1 - ε) × 1.5Γ / leak = 0.5 × 0.9 × 15 / 0.01
    assert fate(Loop(start=20, leak=0.01), seed=0).size == pytest.approx(675, rel=0.02)
    assert "levels off near 6" in told(start=20, leak=0.01)


def test_a_slow_gain_passes_the_threshold_after_the_steps_shown():
    # ln(10 / 5) / (δ(1 - ε) × 0.01 / 2) = 308
    assert fate(Loop(start=5, below=0.01), seed=0).crossed_at == pytest.approx(308, rel=0.05)
    assert told(start=1, below=0.01, delta=0.05).startswith("Creeping")


@pytest.mark.parametrize(("start", "delta"), [(0, 2), (5, 0.05), (5, 2), (20, 0), (20, 0.05)])
def test_the_sentence_agrees_with_a_longer_run_over_the_grid(start, delta):
    for below, leak in product([0, 0.01], [0, 0.01]):
        settings = {"start": start, "delta": delta, "below": below, "leak": leak}
        words = told(**settings)
        size = simulate(Loop(**settings), 3000, 4, seed=1).size.mean(axis=1)
        grows = size[-500:].mean() > 1.2 * size[1500:2000].mean()
        assert ("runs away" in words or "Creeping" in words) == grows, (settings, words)
        assert not ("runs away" in words and "does not pass" in words)
        assert ("stays at" in words) == (np.ptp(size) == 0)


def test_a_loop_that_flips_or_fades_is_not_said_to_level_off():
    flipping = told(**vars(n2m.PRESETS["bit"].loop))
    assert "never settles, but moves between about 0 and 1" in flipping
    fading = told(start=8, leak=0.5)
    assert ("to about 0 in" in fading, "fades to nothing" in fading) == (True, True)


@pytest.mark.parametrize(
    ("power", "regime"), [(0.5, "slower than linear"), (1, "linear"), (2, "faster than linear")]
)
def test_growth_is_named_by_its_power(power, regime):
    assert str(n2m.regime_of(np.arange(200.0)[:, None] ** power)) == regime


def test_spoiling_every_message_stops_the_growth():
    assert np.ptp(simulate(Loop(masking=1), 50, 5, seed=0).size) == 0
    assert "stops" in n2m.setting("masking", Loop(masking=1))
    assert "only slows" in n2m.setting("masking", Loop(masking=0.996))
