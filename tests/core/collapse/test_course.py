"""Runs built so that the right answer can be read off their construction."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collapsescope.core.collapse import (
    Outcome,
    Run,
    Score,
    Thresholds,
    Trajectory,
    Trial,
    judge,
    measure,
)

STEPS = np.arange(200)


def path(*points, noise=0.0, seed=0):
    """Through (step, value) points."""
    values = np.interp(STEPS, *zip(*points, strict=True))
    return values + np.random.default_rng(seed).normal(0, noise, len(STEPS))


HELD, NARROWING = path((0, 1), noise=0.02), path((0, 1), (80, 0.2), noise=0.01)
RISING, LEVEL = path((0, 0.1), (199, 0.8), noise=0.03), path((0, 0.1), (60, 0.6), noise=0.03)
CRASH = path((0, 0.1), (119, 0.6), (120, 0.05), noise=0.03, seed=1)


def judged(entropy, score=None, limits=None, **more):
    log = Trajectory.from_metrics(entropy)
    return judge(measure(Run(log if score is None else log.scored(score), **more)), limits)


@pytest.mark.parametrize(
    ("entropy", "score", "course", "action", "verdict"),
    [
        (HELD, RISING, "steady", "continue", "healthy"),
        (NARROWING, RISING, "learning", "continue", "untested"),
        (NARROWING, LEVEL, "spent", "test", "untested"),
        (HELD, CRASH, "broken", "roll_back", "warning"),
        (NARROWING, CRASH, "broken", "roll_back", "untested"),
        (HELD, None, None, "continue", "healthy"),
        (NARROWING, None, None, "test", "untested"),
        (path((0, 1), (100, 1), (110, 9), noise=0.02), None, None, "watch", "warning"),
    ],
)
def test_course_and_action(entropy, score, course, action, verdict):
    found = judged(entropy, score)
    assert (found.course, found.action, str(found.verdict)) == (course, action, verdict)


@pytest.mark.parametrize(("recovered", "action"), [(14, "fix"), (0, "stop")])
def test_trials_come_before_the_course(recovered, action):
    assert judged(NARROWING, RISING, outcomes=[Outcome(199, "a", 14, recovered)]).action == action


@pytest.mark.parametrize(
    "score",
    [
        Score(CRASH),
        Score(CRASH * 1e6),
        Score(CRASH * 2000 - 1400),
        Score(2 - 3 * CRASH, lower_is_better=True),
        Score(np.where(STEPS % 10 == 0, CRASH, np.nan)),
    ],
)
def test_a_break_is_dated_whatever_the_scores_scale_sign_or_spacing(score):
    found = judged(HELD, score)
    assert (found.broke_at, found.warned_at) == (120, 120)
    assert 100 <= found.best_step < 120


def test_a_smaller_fall_is_a_break_only_while_entropy_explodes():
    score = path((0, 0.9), (149, 0.9), (150, 0.6), noise=0.03)
    assert judged(HELD / 10, score).course == "steady"
    assert judged(path((0, 0.1), (149, 0.1), (152, 0.5), noise=0.005), score).broke_at == 150


@pytest.mark.parametrize("step", [0, 3, 100, 199])
@pytest.mark.parametrize("value", [-50, 50])
def test_one_odd_score_breaks_nothing(step, value):
    assert judged(HELD, np.where(step == STEPS, value, LEVEL)).course == "steady"


@pytest.mark.parametrize(("low", "broke_at"), [(2, None), (3, 25)])
def test_a_break_takes_three_low_scores(low, broke_at):
    score = np.append(path((0, 0.8), noise=0.02)[:25], [0.05] * low)
    assert judged(HELD[: 25 + low], score).broke_at == broke_at


def test_a_run_that_breaks_in_its_first_steps():
    assert judged(HELD[:40], [0.4, 0.3, 0.12] + [0] * 37).broke_at == 3


def test_an_entropy_summed_over_a_batch_narrows_only_by_halving():
    assert judged(path((0, 800), (199, 600), noise=3), RISING).course == "steady"
    assert judged(path((0, 800), (150, 300), noise=3), RISING).course == "learning"


def test_a_break_that_healed_goes_in_the_history():
    score = path((0, 0.6), (79, 0.6), (80, 0), (119, 0), (120, 0.6), noise=0.02)
    measured = measure(Trajectory.from_metrics(HELD).scored(score))
    [(start, end)] = measured.trend.healed
    assert (judge(measured).course, start, 120 <= end <= 130) == ("steady", 80, True)


def test_noise_alone_seldom_breaks_a_run():
    rng = np.random.default_rng(0)
    scores = [*rng.binomial(1, 0.4, (50, 200)), *rng.normal(0, 1, (50, 200))]
    scores += [*rng.lognormal(0, 1, (50, 200))]
    assert sum(judged(HELD, each).course == "broken" for each in scores) <= 3


def test_a_held_out_score_overrules_the_training_reward():
    falling = np.where(STEPS % 10 == 0, path((0, 0.3), (80, 0.6), (199, 0.45), noise=0.005), np.nan)
    run = Run(Trajectory.from_metrics(NARROWING).scored(RISING), held_out=Score(falling, "eval"))
    measured = measure(run)
    found = judge(measured)
    assert (found.course, measured.trend.score.name) == ("spent", "eval")
    assert 70 <= found.best_step <= 100


@pytest.mark.parametrize(
    ("missing", "broke_at"),
    [(STEPS >= 150, 150), (STEPS == 199, None), (STEPS % 10 > 0, None), (STEPS < 50, None)],
)
def test_a_log_that_turns_to_nan_is_broken_and_one_padded_with_it_is_not(missing, broke_at):
    log = replace(Trajectory.from_metrics(np.where(missing, np.nan, HELD)), not_a_number=missing)
    found = judge(measure(log))
    assert (found.broke_at, str(found.verdict)) == (broke_at, "warning" if broke_at else "healthy")


@pytest.mark.parametrize(
    ("earlier", "broke_at"),
    [(STEPS < 0, 150), (STEPS == 40, 150), (STEPS % 10 > 0, None)],
    ids=["never before", "one overflow", "an evaluation that stops"],
)
def test_a_score_that_turns_to_nan_breaks_the_run(earlier, broke_at):
    missing = earlier | (STEPS >= 150)
    score = Score(np.where(missing, np.nan, RISING), not_a_number=missing)
    assert judged(HELD, score).broke_at == broke_at


def test_empty_cells_are_no_break():
    log = Trajectory.from_metrics(np.where(STEPS >= 150, np.nan, HELD))
    assert judge(measure(replace(log, not_a_number=STEPS < 0))).broke_at is None


def test_two_evaluations_make_a_level():
    score = np.full(200, np.nan)
    score[10::20] = [0.6, 0.61, 0.59, 0.6, 0.62, 0.6, 0.61, 0.6, 0.05, 0.04]
    assert judged(HELD, score).broke_at == 170


def test_an_explosion_after_a_warm_up_is_no_reference():
    entropy = path((0, 0.2), (8, 1), (100, 1), (105, 4), noise=0.02)
    assert judged(entropy).exploded


def test_the_step_to_go_back_to_lies_before_the_nan():
    missing = STEPS >= 150
    log = replace(Trajectory.from_metrics(np.where(missing, np.nan, HELD)), not_a_number=missing)
    assert 130 < judge(measure(log.scored(RISING))).best_step < 150


def test_a_fall_within_prompts_decides_and_trials_on_the_overall_entropy_do_not():
    trials = [Trial(199, "control", Trajectory.from_metrics(HELD[:10]))] * 14
    found = judged(HELD, within_prompt=NARROWING, trials=trials)
    assert (str(found.verdict), found.signs[0]) == ("untested", "contracted within prompts")


class TestRelativeLimits:
    # 1,000 even states fall to 50: 95% of them, with no state dominant.
    TAIL = measure(Trajectory.from_counts([[50] * 1000] * 6 + [[1000] * 50 + [0] * 950] * 6))

    @pytest.mark.parametrize(
        ("limits", "verdict"),
        [
            ({}, "untested"),
            ({"max_loss": 0.96}, "warning"),
            ({"h_min": 1}, "warning"),
            ({"h_min": 1, "max_loss": 0.9}, "untested"),
            ({"h_min": 1, "d_max": 0.5, "warn_loss": 0.96}, "healthy"),
        ],
    )
    def test_a_long_tail(self, limits, verdict):
        assert str(judge(self.TAIL, Thresholds(**limits)).verdict) == verdict

    @pytest.mark.parametrize(
        ("fall", "verdict"), [(0.5, "healthy"), (1.0, "warning"), (2.5, "untested")]
    )
    @pytest.mark.parametrize("start", [0.3, -4])
    def test_only_the_changes_of_a_continuous_entropy_count(self, start, fall, verdict):
        entropy = path((0, start), (50, start), (100, start - fall), noise=0.02)
        assert str(judged(entropy).verdict) == verdict


class TestNoSingleStepDecides:
    def test_one_odd_last_row_only_warns_and_three_contract(self):
        found = judged(np.append(HELD, 0))
        assert (str(found.verdict), found.signs) == ("warning", ("one step",))
        assert judged(np.append(HELD, [0, 0, 0])).contracted_at == 200

    def test_one_good_row_ends_no_contraction(self):
        assert str(judged(np.append(NARROWING, 1)).verdict) == "untested"

    @pytest.mark.parametrize("smoothing", [1, 5, 25])
    def test_smoothing_does_not_move_the_step_to_go_back_to(self, smoothing):
        log = Trajectory.from_metrics(path((0, 1), (99, 1), (100, 0.2), noise=0.03))
        found = judge(measure(log, smoothing=smoothing))
        assert (found.contracted_at, found.last_safe_step) == (100, 99)

    def test_the_reference_rises_and_a_warm_up_is_no_contraction(self):
        entropy = path((0, 0.2), (40, 2.5), (120, 2.5), (140, 0.3), noise=0.02)
        found = judged(entropy)
        assert found.h_min == pytest.approx(1.25, abs=0.02)
        assert 120 < found.warned_at < found.contracted_at < 135
        assert (
            str(judge(measure(Trajectory.from_metrics(entropy), baseline=3)).verdict) == "healthy"
        )

    def test_an_explosion_is_no_reference(self):
        entropy = path((0, 0.5), (60, 0.5), (65, 8), (120, 8), (125, 0.5), noise=0.02)
        assert str(judged(entropy).verdict) == "healthy"

    def test_a_high_level_that_held_for_half_of_a_run_can_be_lost(self):
        entropy = path((0, 0.5), (40, 0.5), (50, 3), (150, 3), (160, 0.4), noise=0.02)
        assert str(judged(entropy).verdict) == "untested"

    @pytest.mark.parametrize("every", [1, 10, 100])
    def test_a_run_that_is_already_falling_is_compared_with_where_it_began(self, every):
        steps = np.arange(0, 2000, every)
        entropy = (
            0.3 + 0.7 * np.exp(-steps / 30) + np.random.default_rng(0).normal(0, 0.005, len(steps))
        )
        assert judged(entropy).h_min == pytest.approx(0.5, abs=0.02)


SHARES = st.floats(0.05, 1)


@given(st.integers(0, 10**6), st.lists(st.tuples(SHARES, SHARES), min_size=4, max_size=4))
def test_a_laxer_limit_never_gives_a_worse_verdict(seed, pairs):
    rng = np.random.default_rng(seed)
    entropy = np.abs(2 + np.cumsum(rng.normal(0, 0.25, 80)) + rng.normal(0, 0.1, 80))
    measured = measure(Trajectory.from_metrics(entropy, np.exp(-entropy)))
    (h, d, warn, most), (lax_h, lax_d, lax_warn, lax_most) = zip(*map(sorted, pairs), strict=True)
    strict = Thresholds(h_min=2 * lax_h, d_max=d, warn_loss=warn, max_loss=most)
    lax = Thresholds(h_min=2 * h, d_max=lax_d, warn_loss=lax_warn, max_loss=lax_most)
    assert judge(measured, lax).verdict <= judge(measured, strict).verdict


@pytest.mark.parametrize(("last", "cause"), [(3.0, "entropy exploded"), (0.1, None)])
def test_a_small_loss_is_a_break_only_while_entropy_is_still_exploded(last, cause):
    entropy = np.r_[np.full(60, 0.1), np.full(6, 3.0), np.full(3, last)]
    reward = np.r_[np.full(60, 0.7), np.full(9, 0.48)]
    broke = measure(Trajectory.from_metrics(entropy).scored(reward)).broke
    assert (broke and broke.cause) == cause
