import numpy as np
import pytest
from support import DEMOS, result_of, trainer_log

import collapsescope
from collapsescope.app.charts import panels, plotly_spec
from collapsescope.app.charts.figure import Axis
from collapsescope.app.wording.conditions import conditions


def test_the_score_takes_the_places_of_dominance_and_trials(write):
    figure = panels.four_panels(result_of(write(trainer_log("broken"))))
    assert [each.title for each in figure.panels[1::2]] == ["B  Score", "D  Score against entropy"]
    assert {each.label: each.x for each in figure.marks}["broke"] == 60
    layout = plotly_spec.to_plotly(figure, 500)["layout"]
    assert "matches" in layout["xaxis3"]
    assert "matches" not in layout["xaxis4"]
    shapes = plotly_spec.standalone(figure, "run", synthetic=True).layout.shapes
    assert "x4" not in {each.xref for each in shapes}


def test_negative_entropies_and_their_limits_are_in_view(write):
    panel = panels.four_panels(result_of(write(trainer_log("spent", shift=-3)))).panels[0]
    levels = [each.level for each in panel.rules_in_view]
    np.testing.assert_allclose(levels, [-1 - np.log(10), -1 - np.log(2)], atol=0.02)
    assert panel.y.span[0] < -2.6 < -1 < panel.y.span[1] < 0


def test_an_outlier_is_told_and_does_not_flatten_the_rest(write):
    rows = "".join(f"{step},{900 if step == 30 else 2}\n" for step in range(60))
    figure = panels.four_panels(result_of(write("step,entropy\n" + rows)))
    assert figure.panels[0].y.span[1] < 3
    assert "off the scale, to 900" in [each.name for each in figure.legend_entries()]


def test_a_panel_with_nothing_to_draw_is_left_out_and_its_neighbour_takes_the_row(write):
    figure = panels.four_panels(result_of(write("step,a,b\n0,50,50\n1,60,40\n2,99,1\n")))
    assert [panel.title[0] for panel in figure.panels] == ["A", "B", "C"]
    assert plotly_spec.to_plotly(figure, 500)["layout"]["xaxis3"]["domain"] == [0, 1]


def test_no_day_is_drawn_past_a_limit_that_did_not_apply_to_it(shared):
    """The log opens on one storm, so its early days are held to a limit of one kind: 0 nats."""
    run = result_of(shared / "trajectories/news_attention_hurricanes.csv")
    panel, judged = panels.four_panels(run).panels[0], run.measurement.judged
    x, entropy = run.source.axis[judged], run.measurement.signal.entropy
    limit = np.full(len(x), -np.inf)
    for rule in panel.rules_in_view:
        if rule.shade:
            start, end = rule.stretch(Axis("", (-np.inf, np.inf)))
            limit[(x >= start) & (x < end)] = rule.level
    assert limit == pytest.approx([0] * 25 + [0.609] * 5, abs=0.001)
    assert not (entropy < limit).any()
    [thin] = [layer for layer in panel.layers if layer.name == "not judged"]
    assert not set(thin.x) & set(x)


def test_a_filter_bubble_has_a_panel_with_the_findings_levels():
    run = result_of(DEMOS / "synthetic_recommender.csv.gz")
    panel, users = panels.four_panels(run).panels[2], run.source.pooling.users
    assert panel.title == "C  What each user sees"
    assert list(panel.layers[1].y) == [users.before] * 2 + [users.after] * 2
    assert ("Each user", "past") in [(tile.name, tile.status) for tile in conditions(run)]


def test_a_lone_step_is_named_fills_the_strip_and_has_no_stress_panel(write):
    earlier = write("step,a,b\n0,50,50\n1,50,50\n", "earlier.csv")
    collapsescope.audit(earlier).save_bundle(earlier.with_suffix(".zip"))
    later = collapsescope.audit(write("step,a,b\n2,99,1\n"), since=earlier.with_suffix(".zip"))
    figure = panels.four_panels(later._judged.results[0])
    assert (len(figure.panels), figure.x.ticks) == (2, [(2, "2")])
    assert tuple(figure.strip.edges) == figure.x.span
