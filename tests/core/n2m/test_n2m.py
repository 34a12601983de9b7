import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Source
from collapsescope.app.read.tables.growth_log import read_growth_log
from collapsescope.app.wording import n2m as wording
from collapsescope.app.wording.n2m import PRESETS
from collapsescope.core.n2m import experiments, measures
from collapsescope.core.n2m.experiments import Swarm
from collapsescope.core.n2m.loop import Loop, crossing_steps, simulate
from collapsescope.core.n2m.regime import Fate, Regime


def size(loop, steps=200):
    return simulate(loop, steps, 200, seed=0).size


def test_the_slope_is_delta_times_the_mean_worth():
    assert (size(Loop(delta=0.4, epsilon=0.25, gamma=10))[-1].mean() - 12) / 200 == pytest.approx(
        0.4 * 0.75 * 15, rel=0.01
    )
    fading = sum(1 - 0.5 * t**-0.5 for t in range(1, 201))
    assert size(Loop(delta=1, epsilon=0, kappa=0.5))[-1].mean() - 12 == pytest.approx(
        15 * fading, rel=0.01
    )


def test_crossing_times():
    steady = Loop(start=1, delta=0.4, below=1, deterministic=True)
    assert crossing_steps(size(replace(steady, source="constant")), 10)[0] == math.ceil(9 / 0.4)
    assert crossing_steps(size(steady), 10)[0] == math.ceil(math.log(10) / math.log(1.2))
    assert size(PRESETS["printed"].loop).max() == 1


@pytest.mark.parametrize(
    ("loop", "regime"),
    [
        *(
            (PRESETS[name].loop, "linear")
            for name in ("runaway", "collisions", "greedy", "repaired")
        ),
        (PRESETS["stall"].loop, "fixed"),
        (PRESETS["bursts"].loop, "bursting"),
        (PRESETS["bit"].loop, "bounded"),
        (Loop(window=200), "bounded"),
        (Loop(leak=0.05), "bounded"),
        (Loop(update="overwrite", delta=1), "bounded"),
        (Loop(update="overwrite", delta=1, deterministic=True), "fixed"),
        (Loop(update="super-linear"), "faster than linear"),
    ],
)
def test_regimes(loop, regime):
    assert str(wording.regime_of(size(loop))) == regime


@given(
    st.builds(
        Loop,
        **dict.fromkeys(["delta", "start", "window", "kappa", "alpha"], st.floats(0, 1e12)),
        **dict.fromkeys(["epsilon", "below", "leak", "keep"], st.floats(0, 1)),
        gamma=st.floats(1e-9, 1e12),
        update=st.sampled_from(["append", "overwrite", "sub-linear", "super-linear"]),
    )
)
def test_no_setting_overflows(loop):
    found = simulate(loop, 60, 4, seed=0)
    assert np.isfinite([found.size.sum(), found.omega.sum(), found.spent.sum()]).all()
    assert "nan" not in wording.summary(
        found.size, Fate(Regime.BOUNDED, found.size.max(), 0, found.size.max(), 0, None)
    )


def test_a_uniform_swarm():
    swarm = Swarm.spread(5, 0.3, 0.6)
    assert swarm.spectral_radius() == pytest.approx(4 * 0.6 * 1.3)
    assert swarm.thresholds(10) == pytest.approx([10 / (0.6 * 5 * 1.3)] * 5)
    slope = (swarm.sizes(Loop(start=4, epsilon=0), 200, 100, seed=0)[-1].mean() - 4) / 200
    assert slope == pytest.approx(0.6 * 5 * 1.3 * 0.5 * 15, rel=0.02)


@pytest.mark.parametrize(("valve", "weaker"), [("masking", 0.97), ("window", 1.03), ("gate", 1.03)])
def test_the_weakest_valve_holds_and_a_weaker_one_does_not(valve, weaker):
    held = experiments.weakest_valve(Loop(), valve, 1e7, 200, 40, seed=0)
    loose = replace(held, **{valve: getattr(held, valve) * weaker})
    spent = [np.quantile(simulate(each, 200, 40, seed=0).spent, 0.95) for each in (held, loose)]
    assert spent[0] <= 1e7 < spent[1]
    assert experiments.weakest_valve(Loop(), "masking", 10, 200, 40, seed=0) is None


def test_lz78_by_hand():
    # 1|0|11|01|010|00|10: seven symbols, and pointers of 0, 1, 2, 2, 3, 3 and 3 bits.
    assert measures.lz78_bits([int(bit) for bit in "1011010100010"], 2) == 21
    # 0|00|0, the last a bare pointer.
    assert measures.lz78_bits([0, 0, 0, 0], 2) == 1 + 2 + 2
    random = np.random.default_rng(0).integers(2, size=1024).tolist()
    assert measures.lz78_bits(random, 2) == pytest.approx(1340, abs=40)
    assert measures.compression_gain(random, 2) == 0


def test_the_other_measures_by_hand():
    assert measures.fisher_information([0, 0, 0, 1], 2) == 2
    assert measures.neighbour_information([0, 1, 0, 1, 0], 2) == 1
    expected = stats.entropy([3.5, 0.5], [0.5, 3.5], base=2)
    assert measures.symmetrised_kl([0] * 3, [1] * 3, 2) == pytest.approx(expected)


def test_logs():
    def regime(values):
        rows = "".join(f"{t};{value}\n" for t, value in reversed(list(enumerate(values))))
        return str(
            wording.regime_of_log(read_growth_log(Source("log", f"t;ctx_len\n{rows}".encode())))
        )

    assert regime([22 * t + t % 3 for t in range(10)]) == "linear"
    assert regime([2**t for t in range(12)]) == "faster than linear"
    assert regime([t % 7 * 10 for t in range(40)]) == "bursting"
    with pytest.raises(InputError, match="Line 2"):
        regime([1] * 9 + ["x"])
