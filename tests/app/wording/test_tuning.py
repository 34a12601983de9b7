import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import PAPER, result_of

from collapsescope.app import pipeline, tables, thresholds_file
from collapsescope.app.charts import views
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.wording import planner, sensitivity
from collapsescope.app.wording.sliders import sliders
from collapsescope.core.collapse import Thresholds, Trajectory, Verdict, measure, simulate
from collapsescope.core.studies.sweeps import false_alarms
from collapsescope.core.studies.trials import sensitivity as trial_sensitivity


def test_margins_lie_at_the_last_steps_values(write):
    result = result_of(write("step,entropy,dominance\n0,3,0.1\n1,1.234,0.777\n"))
    h_min, d_max = (sensitivity.margin(result, slider) for slider in sliders(result)[:2])
    assert (h_min.below, h_min.above) == ((pytest.approx(1.234, abs=1e-3), Verdict.WARNING), None)
    assert (d_max.below, d_max.above) == (None, (pytest.approx(0.777, abs=1e-3), Verdict.WARNING))
    assert sensitivity.how_far(result).startswith(
        "The verdict stays untested until the diversity limit (H_min) falls past 1.23"
    )


def test_a_margin_beyond_the_end_of_the_slider_is_told(write):
    result = result_of(write("step,entropy,dominance,p_rec\n0,3,0.1,\n1,0,1,0.7\n"))
    assert "(ε) rises past 0.70 (to collapsed)" in sensitivity.how_far(result)


def test_the_map_is_the_rule_at_every_cell(write):
    found = sensitivity.verdict_map(
        result_of(write("step,entropy,dominance\n0,3,0.1\n1,2.51,0.305\n")), 20
    )
    low, high = np.meshgrid(found.x >= 2.51, found.y <= 0.305)
    expected = np.select(
        [low & high, low | high], [Verdict.UNTESTED, Verdict.WARNING], Verdict.HEALTHY
    )
    np.testing.assert_array_equal(found.verdicts, expected)


def test_the_paper_demos_sweep_and_lead_time():
    result = result_of(PAPER, h_min=2.0, d_max=0.5)
    assert sensitivity.epsilon_sweep(result)["Declared"] == [None, 25, 25, 25, 25]
    assert "step 22, 3 steps before" in sensitivity.lead_time(result)
    assert "in-sample" in sensitivity.lead_time(result)


def test_false_alarms_match_the_binomial_tail():
    steady = measure(Trajectory.from_counts([[180, 20]] * 30))
    found = false_alarms(steady, steady, Thresholds(h_min=0.0, d_max=0.945), seed=0)
    assert found.warned / found.runs == pytest.approx(
        1 - stats.binom.cdf(188, 200, 0.9) ** 30, abs=0.08
    )
    assert found.contracted == 0
    assert false_alarms(steady, steady, Thresholds(), seed=0).warned <= 9


def test_the_detectable_rise_is_twice_the_spread_of_a_frozen_systems_rise():
    shares = np.tile([0.7, 0.2, 0.1], (11, 1))
    runs = [simulate(shares, [400] + [100] * 10, seed=seed).trajectory for seed in range(400)]
    spread = np.std([each.entropy[1:].mean() - each.entropy[0] for each in runs])
    exact = measure(Trajectory.from_counts([[280, 80, 40]] * 2))
    assert trial_sensitivity(exact, 1, 100, 10).detectable == pytest.approx(2 * spread, rel=0.1)


@pytest.mark.parametrize(
    ("steps", "following"),
    [
        ((0, 50), [100, 150]),
        (("2023-11", "2023-12"), ["2024-01", "2024-02"]),
        (("gen_8", "gen_9"), ["gen_10", "gen_11"]),
    ],
)
def test_a_filled_in_template_settles_the_verdict(write, audit, steps, following):
    main = write("step,a,b\n{},500,500\n{},1000,0\n".format(*steps))
    found = pipeline.audit(pipeline.Inputs((Source.from_path(main),)), Recipe.of(window=2))
    blank = planner.template(found, found.results[0], 1, 14, ["fix"])
    assert blank["step"][:2] == following
    filled = pd.read_csv(io.BytesIO(tables.to_csv(blank))).assign(a=1000, b=0)
    [run] = audit(main, "--trials", write(filled.to_csv(index=False), "trials.csv"))["runs"]
    assert (run["verdict"], run["firm"], len(run["recovery"])) == ("collapsed", True, 2)


def test_saved_thresholds_load_again_and_options_win(write, audit):
    thresholds = Thresholds(h_min=2.0, d_max=0.5, epsilon=0.1, interventions=("fresh prompts",))
    file = write(
        thresholds_file.dump(Recipe.of(**vars(thresholds), baseline=3)),
        "t.json",
    )
    [run] = audit(PAPER, "--thresholds", file)["runs"]
    assert (run["verdict"], run["thresholds"]["baseline"]) == ("recoverable", [0, 2])
    assert audit(PAPER, "--thresholds", file, "--epsilon", 0.2)["runs"][0]["declared_at"] == 25


def test_a_run_can_have_limits_of_its_own(write, audit):
    file = write(json.dumps({"format": 1, "h_min": 0.5, "runs": {"b": {"h_min": 1.5}}}), "t.json")
    runs = audit(write("run,step,entropy\na,0,1.6\na,1,1\nb,0,1.6\nb,1,1\n"), "--thresholds", file)[
        "runs"
    ]
    assert [run["verdict"] for run in runs] == ["healthy", "untested"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("h_min = 2", "cannot be used as thresholds"),
        ('{"h_min": 2}', '"format"'),
        ('{"format": 99}', "newer"),
        ('{"format": 1, "hmin": 2}', '"hmin"'),
        ('{"format": 1, "h_min": "2"}', "h_min"),
        ('{"format": 1, "epsilon": 20}', "between 0 and 1"),
    ],
)
def test_bad_threshold_files(write, refused, content, cause):
    assert cause in refused(PAPER, "--thresholds", write(content, "t.json"))


def test_a_map_of_one_limit_names_its_areas_inside_the_chart(write):
    result = result_of(write("step,entropy\n0,0.6\n1,0.2\n"))
    found = sensitivity.verdict_map(result, 20)
    [panel] = views.verdict_map(result, found).panels
    assert found.up is None
    assert [(tag.x > 0.2, 0 < tag.y < 1) for tag in panel.tags] == [(False, True), (True, True)]
