import numpy as np
import pytest
from support import scripted

from collapsescope.core.collapse import (
    Outcome,
    Run,
    Thresholds,
    Trajectory,
    TrialPlan,
    Verdict,
    judge,
    measure,
    simulate,
)

W3 = Thresholds(h_min=1.5, d_max=0.3, window=3)
FAIL, PASS = (20, 0), (20, 20)


def letters(judgement):
    return "".join("hwruC"[code] for code in judgement.verdicts)


@pytest.mark.parametrize(
    ("steps", "outcomes", "expected"),
    [
        ("hhwcc", [], "hhwuu"),
        ("hccc", [(2, *FAIL)], "huCC"),
        ("hccc", [(2, *PASS)], "hurr"),
        ("hccc", [(2, 20, 4)], "huCC"),
        # A collapse stays until W steps in a row are not contracted; its trials then fall silent.
        ("hchhchh", [(1, *FAIL)], "hCCCCCC"),
        ("hchhhc", [(1, *FAIL)], "hCCChu"),
        # Later trials rescind it, from any step.
        ("hcccc", [(1, *FAIL), (3, *PASS)], "hCCrr"),
        ("hchwc", [(1, *FAIL), (3, *PASS)], "hCCwu"),
        # Failures from a step that was not contracted speak for W steps.
        ("hwhhccc", [(1, *FAIL)], "hwhhCCC"),
        ("hwhhhc", [(1, *FAIL)], "hwhhhu"),
        # Successes from such a step are set aside whole.
        ("hwc", [(1, *PASS)], "hwu"),
        ("hwwc", [(1, *FAIL), (2, *PASS)], "hwwC"),
        ("hchhhc", [(1, *PASS)], "hrhhhu"),
        # One fix that works is enough; pooled, this would be 9 of 69.
        ("hc", [(1, 30, 0, "a"), (1, 30, 0, "b"), (1, 9, 9, "c")], "hr"),
    ],
)
def test_which_trials_apply(steps, outcomes, expected):
    assert letters(judge(scripted(steps, outcomes), W3)) == expected


def test_history_names_the_declaration_in_force():
    judgement = judge(scripted("hwccccc", [(2, *FAIL), (4, *PASS), (5, *FAIL)]), W3)
    assert (judgement.warned_at, judgement.contracted_at) == (1, 2)
    assert (judgement.rescinded_at, judgement.declared_at) == ((4,), 5)
    assert judge(scripted("hchhh", [(1, *FAIL)]), W3).declared_at is None


@pytest.mark.parametrize(
    ("steps", "outcomes", "doubts"),
    [
        ("hc", [(1, 14, 0)], ()),
        ("hc", [(1, 13, 0)], ("few trials",)),
        ("hc", [(1, 14, 0, "a"), (1, 5, 0, "b")], ("few trials",)),
        ("hwc", [(1, *FAIL)], ("early branch",)),
        ("hc", [(1, 10, 5)], ()),
        ("hc", [(1, 10, 5, "a"), (1, 10, 0, "b")], ("few trials",)),
        ("hcccc", [(1, *PASS)], ()),
        ("hccccc", [(1, *PASS)], ("old trials",)),
    ],
)
def test_firm_or_provisional(steps, outcomes, doubts):
    judgement = judge(scripted(steps, outcomes), W3)
    assert (judgement.certainty.doubts, judgement.firm) == (doubts, not doubts)


def test_the_papers_three_of_twenty_is_provisional():
    judgement = judge(scripted("hc", [(1, 20, 3)]))
    assert (judgement.verdict, judgement.firm) == (Verdict.COLLAPSED, False)
    assert judgement.certainty.bound == pytest.approx(0.344, abs=5e-4)


def test_only_admissible_interventions_decide_but_self_healing_always_counts():
    weak = Thresholds(interventions=("weak",))
    arms = [(1, *FAIL, "weak"), (1, *PASS, "strong")]
    assert judge(scripted("hc", arms), weak).verdict is Verdict.COLLAPSED
    assert (
        judge(scripted("hc", [*arms, (1, *PASS, "control")]), weak).verdict is Verdict.RECOVERABLE
    )
    assert judge(scripted("hc", arms), Thresholds(interventions=())).verdict is Verdict.UNTESTED


def test_a_logged_rate_is_always_provisional():
    run = Run(Trajectory.from_metrics([3, 3, 1, 1]), logged_recovery=np.array([1, 0.9, 0.5, 0]))
    judgement = judge(measure(run))
    assert (letters(judgement), judgement.firm, judgement.d_max) == ("hhrC", False, None)


def test_half_the_effective_states_gone_is_a_warning():
    assert letters(judge(measure(Trajectory.from_metrics([4, 3.35, 3.25], [0.1] * 3)))) == "hhw"


def breaking(outcomes):
    entropy = [4, 3.99, 3.97, 3.95, 3.9, 3.85, 3.45, 3.4, 1.9]
    run = Run(
        Trajectory.from_metrics(entropy), outcomes=[Outcome(at, "fix", 20, k) for at, k in outcomes]
    )
    return judge(measure(run))


def test_critical_stress_is_the_lowest_peak_that_fails():
    judgement = breaking([(4, 19), (7, 2), (8, 0)])
    assert (judgement.stress_estimate.lower, judgement.critical_stress) == pytest.approx(
        (0.03, 0.35)
    )
    assert judgement.warned_at == 6


@pytest.mark.parametrize(
    ("outcomes", "obstacle"),
    [
        ([], "no trials"),
        ([(4, 19), (8, 19)], "none failed"),
        ([(8, 0)], "none passed"),
        ([(4, 0), (8, 19)], "not separated"),
    ],
)
def test_without_critical_stress_stress_changes_no_verdict(outcomes, obstacle):
    judgement = breaking(outcomes)
    assert (judgement.critical_stress, judgement.stress_estimate.obstacle) == (None, obstacle)
    assert judgement.warned_at == 8


@pytest.mark.parametrize("bad", [{"epsilon": 20}, {"d_max": 50}, {"h_min": np.nan}, {"window": 0}])
def test_bad_thresholds_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Thresholds(**bad)


@pytest.mark.parametrize(
    ("entropy", "dominance", "limits", "signs"),
    [
        (3.9, 0.1, {}, ()),
        (3.9, 0.5, {}, ("high dominance",)),
        (3.2, 0.1, {}, ("under warning level",)),
        (3.5, 0.1, {"critical_stress": 0.4}, ("stress",)),
        (3.5, 0.1, {"h_min": 3.6}, ("low entropy",)),
        (
            1.0,
            0.8,
            {},
            ("low entropy", "high dominance", "most variety lost", "under warning level"),
        ),
    ],
)
def test_the_judgement_says_why_it_warns(entropy, dominance, limits, signs):
    measured = measure(Trajectory.from_metrics([4, 4, entropy], [0.1, 0.1, dominance]))
    assert judge(measured, Thresholds(**limits)).signs == signs


@pytest.mark.parametrize(
    ("steps", "outcomes", "since", "safe", "contracted"),
    [
        ("hhh", [], 0, None, False),
        ("hhwhcc", [], 4, 1, True),
        ("hcch", [(2, *FAIL)], 2, 0, False),
    ],
)
def test_since_when_and_where_to_go_back_to(steps, outcomes, since, safe, contracted):
    found = judge(scripted(steps, outcomes), W3)
    assert (found.since, found.last_safe_step, found.contracted) == (since, safe, contracted)


@pytest.mark.parametrize(
    ("before", "after", "exploded"),
    [(3, 4.3, False), (3, 4.4, True), (1, 2.1, True), (0.1, 0.35, False), (0.1, 0.45, True)],
)
def test_entropy_explodes(before, after, exploded):
    assert judge(measure(Trajectory.from_metrics([before, after]))).exploded is exploded


def test_the_judgement_says_which_limits_are_defaults():
    assert judge(scripted("hc")).defaults == ("h_min", "d_max")
    assert judge(scripted("hc"), Thresholds(h_min=0.1)).defaults == ("d_max",)
    assert judge(measure(Trajectory.from_metrics([3, 1])), Thresholds(h_min=2)).defaults == ()


def test_results_print_in_a_line():
    run = simulate(np.full((500, 50), 0.02), 200, [TrialPlan(400, "fix", 20, 0)], seed=0)
    measured = measure(run)
    for each in (run, run.trajectory, run.trials[0], measured, judge(measured)):
        assert len(repr(each)) < 120
