import pandas as pd
import pytest
from support import DEMOS, result_of

from collapsescope.app.charts.figure import Line
from collapsescope.app.charts.observables import intervention_colours
from collapsescope.app.charts.panels import four_panels


def test_the_score_panel_shows_each_fixs_mean_score():
    file = DEMOS / "ppo_frozenlake.csv"
    panel = four_panels(result_of(file)).panels[1]
    lines = {each.name: each for each in panel.layers if isinstance(each, Line)}
    for name, rows in pd.read_csv(file).groupby("intervention"):
        means = rows.groupby("step").reward.mean()
        assert list(lines[name].x) == list(means.index)
        assert list(lines[name].y) == pytest.approx(list(means))
        assert panel.y.span[0] < means.min() <= means.max() < panel.y.span[1]


def test_fixes_that_differ_only_in_zeros_keep_their_colours_in_every_process(write):
    names = ["bonus 0.0001", "bonus 0.001", "bonus 0.01", "bonus 0.1"]
    rows = "".join(f"2,1,1,1,{name}\n" for name in reversed(names))
    file = write("step,entropy,trial,branch_step,intervention\n0,3,,,\n1,1,,,\n" + rows)
    assert [name for name in intervention_colours(result_of(file)) if name in names] == names
