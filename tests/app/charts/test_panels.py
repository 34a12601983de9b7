import numpy as np
from support import result_of, trainer_log

from collapsescope.app.charts import panels, plotly_spec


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
