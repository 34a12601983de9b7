import numpy as np
import pandas as pd
import pytest
from support import PAPER, result_of, trainer_log

import collapsescope
from collapsescope.app.charts.panels import four_panels
from collapsescope.app.dashboard.panels.sliders import _scene
from collapsescope.app.wording.sensitivity import with_value


def falling(labels, name="step"):
    """Synthetic: a straight fall from 2 nats to 1.1, which is 1 a ninth of the run later."""
    entropy = np.linspace(2, 1.1, len(labels)) + np.random.default_rng(0).normal(
        0, 0.005, len(labels)
    )
    return f"{name},entropy\n" + "".join(
        f"{a},{h:.4f}\n" for a, h in zip(labels, entropy, strict=True)
    )


def dates(start, every, form="%Y-%m-%d"):
    return list(pd.date_range(start, periods=24, freq=every).strftime(form))


@pytest.mark.parametrize(
    ("labels", "unit"),
    [
        (list(range(0, 2400, 100)), "steps"),
        ([each / 4 for each in range(24)], "steps"),
        (dates("2024-02-10", "D"), "days"),
        (dates("2024-01-01", "7D"), "weeks"),
        (dates("2024-01-01", "6h", "%Y-%m-%dT%H:%M:%S"), "hours"),
        (dates("2023-03-01", "MS", "%Y-%m"), "months"),
        (dates("2023-03-01", "ME"), "months"),
        (dates("2001-01-01", "YS"), "years"),
        ([f"{2020 + each // 4}-Q{each % 4 + 1}" for each in range(24)], "months"),
        ([f"gen_{each:02}" for each in range(0, 48, 2)], "steps"),
    ],
)
def test_the_future_has_the_labels_that_the_log_would_go_on_to(write, labels, unit):
    run = collapsescope.audit(write(falling(labels[:12])), h_min=1, kind="training").worst
    assert list(run.forecast.to_frame()["step"]) == labels[12:]
    assert run.forecast.contracts_at in labels[12:15]
    assert f" {unit} (range" in run.findings[0] or f" {unit[:-1]} (range" in run.findings[0]


def test_a_long_future_is_thinned_and_a_short_run_has_none(write, audit):
    steps = audit(write(falling(range(1, 5001))))["runs"][0]["forecast"]["steps"]
    assert (len(steps), steps[-1]["step"]) == (250, 10_000)
    assert all(each["low"] < each["entropy"] < each["high"] for each in steps)
    assert audit(write(falling(range(7))))["runs"][0]["forecast"] is None


def test_a_healthy_run_near_its_limit_is_told_so(write, cli, audit):
    path = write(falling(range(1, 181)))
    [run] = audit(path, "--h-min", 1)["runs"]
    found = run["forecast"]
    assert found["earliest"] <= 200 <= found["contracts_at"] <= found["latest"]
    told = " ".join(cli("audit", path, "--h-min", 1)[1].split())
    assert f"limit of 2.7 kinds of output in about {found['contracts_at'] - 180} steps" in told
    assert audit(path, "--h-min", 1.5)["runs"][0]["forecast"]["contracts_at"] is None


def test_a_drag_shows_what_its_release_will_and_leaves_the_plot_alone(write):
    path = write(falling(range(1, 181)))
    hints, spans = set(), set()
    for h_min in (0.2, 0.95, 1.05, 1.5):
        figure = four_panels(result_of(path, h_min=h_min))
        scene = _scene(with_value(result_of(path), h_min=h_min), "h_min", [])
        assert scene["hint"] == figure.panels[0].hint
        hints.add(scene["hint"])
        spans.add((figure.x.span, figure.panels[0].y.span))
    assert (len(hints), len(spans)) == (4, 1)


def test_only_a_fall_is_shown_a_forecast(write):
    def hint(path):
        return four_panels(result_of(path)).panels[0].hint

    steady = write(trainer_log("steady"))
    run = collapsescope.audit(steady).to_dict()["runs"][0]
    assert (hint(steady), run["forecast"]["trend"]) == ("", "none")
    assert "forecast" not in [finding["kind"] for finding in run["findings"]]
    assert hint(write(trainer_log("broken"))) == hint(PAPER) == ""


def test_a_log_that_ends_on_its_weekly_dip_is_forecast_at_its_usual_level():
    days = pd.date_range("2024-01-01", periods=56)
    entropy = np.where(days.day_of_week < 5, 3, 2) + np.random.default_rng(0).normal(0, 0.02, 56)
    log = pd.DataFrame({"date": days, "entropy": entropy})
    found = collapsescope.audit(log, kind="training").worst.forecast
    assert found.trend == "none"
    assert found.steps[0]["entropy"] > 2.6


@pytest.mark.parametrize("seen", [250, 330, 400])
def test_a_straight_fall_is_looked_at_again_before_it_contracts(seen):
    step = np.arange(500)
    entropy = 2 - step / 430 + np.random.default_rng(0).normal(0, 0.005, 500)
    log = pd.DataFrame({"step": step, "entropy": entropy})
    contracted_at = collapsescope.audit(log, h_min=1).worst.contracted_at
    found = collapsescope.audit(log[:seen], h_min=1).worst.forecast
    assert found.earliest <= contracted_at
    assert found.contracts_at == pytest.approx(430, abs=6)
