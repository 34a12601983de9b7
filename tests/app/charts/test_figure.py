import numpy as np

from collapsescope.app.charts import plotly_spec
from collapsescope.app.charts.figure import Axis, Figure, Line, Panel, band, extremes


def test_thinning_keeps_the_extremes():
    values = np.random.default_rng(0).normal(size=100_000)
    values[[123, 45_678, 500]] = 50, -50, np.nan
    kept = extremes(values, 1000)
    assert len(kept) <= 1002
    assert {0, 123, 45_678, 99_999} <= set(kept.tolist())
    thinned = band(np.arange(100_000.0), values, values, "#000000", 900)
    assert (thinned.low.min(), thinned.high.max()) == (-50, 50)


def test_plotly_gets_names_as_text():
    name, x = "<a href='x'>%{y}</a>", np.zeros(2)
    figure = Figure(
        "", Axis(name, (0, 1)), [Panel("", Axis("", (0, 1)), [Line(name, x, x, "#000000")])]
    )
    plot = plotly_spec.to_plotly(figure, 300)
    assert (
        plot["layout"]["xaxis"]["title"]["text"]
        == plot["data"][0]["meta"]
        == "&lt;a href='x'&gt;%{y}&lt;/a&gt;"
    )
