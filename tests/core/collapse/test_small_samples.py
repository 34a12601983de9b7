import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from collapsescope.core.collapse import Thresholds, Trajectory, Verdict, judge, measure
from collapsescope.core.studies.explanations import find_caveats
from collapsescope.core.studies.sweeps import verdict_map

# Eight even states; then three draws that agree, as they do by chance once in 64 steps.
SHRUNK = Trajectory.from_counts([[50] * 8] * 2 + [[3] + [0] * 7] * 6)


def shifted(measured, laxer_by):
    h_min, d_max = measured.signal.h_min, measured.signal.d_max
    return judge(measured, Thresholds(h_min=h_min - laxer_by, d_max=d_max + laxer_by))


def test_laxer_limits_keep_the_guard_and_stricter_ones_apply_as_set():
    measured = measure(SHRUNK, smoothing=1)
    judgements = [shifted(measured, by) for by in (1e-9, 0, -1e-9)]
    assert [str(each.verdict) for each in judgements] == ["healthy", "healthy", "untested"]
    told = ["small steps" in find_caveats(measured, each) for each in judgements]
    assert told == [True, True, False]


def test_the_verdict_map_tells_guarded_limits_from_others_that_split_the_steps_alike():
    measured = measure(SHRUNK, smoothing=1)
    found = verdict_map(measured, Thresholds(), [0.5, 1.5], [0.2, 0.9])
    assert found.verdicts.tolist() == [
        [Verdict.WARNING, Verdict.UNTESTED],
        [Verdict.HEALTHY, Verdict.WARNING],
    ]


shifts = st.lists(st.sampled_from([0, 1e-9, -1e-9]) | st.floats(-1, 1), min_size=2, max_size=2).map(
    sorted
)


@given(st.integers(0, 2**32), shifts, shifts, st.sampled_from([None, 0.1]))
def test_a_laxer_limit_never_gives_a_worse_verdict(seed, h_shifts, d_shifts, critical):
    rng = np.random.default_rng(seed)
    shares = (
        rng.dirichlet(np.full(rng.integers(2, 12), 3))
        ** np.linspace(1, rng.uniform(1, 5), 20)[:, None]
    )
    sizes = np.r_[[300] * 5, rng.choice([1, 2, 3, 8, 300], 15)]
    counts = rng.multinomial(sizes, shares / shares.sum(axis=1, keepdims=True))
    measured = measure(Trajectory.from_counts(counts), smoothing=int(rng.choice([1, 3])))
    strict, lax = (
        Thresholds(
            h_min=max(measured.signal.h_min - h_shift, 0),
            d_max=min(max(measured.signal.d_max + d_shift, 0), 1),
            critical_stress=critical,
        )
        for h_shift, d_shift in zip(h_shifts, d_shifts, strict=True)
    )
    assert np.all(judge(measured, lax).verdicts <= judge(measured, strict).verdicts)
