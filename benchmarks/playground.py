"""The N2M simulator, and its page."""

import statistics
import time
from collections.abc import Iterator

import numpy as np
from browser_tools import chromium, dashboard

from collapsescope.core.n2m.experiments import regime_map
from collapsescope.core.n2m.loop import Loop, simulate

from .tools import Row, median_seconds


def run() -> Iterator[Row]:
    seconds = median_seconds(lambda: simulate(Loop(), 1000, 1000, seed=0), 9)
    yield Row("N2M: 1,000 rollouts of 1,000 steps", f"{seconds * 1000:.0f} ms", "under 150 ms")
    across = {"start": np.linspace(0, 40, 40), "epsilon": np.linspace(0, 1, 40)}
    yield Row(
        "N2M: a 40 × 40 map",
        f"{median_seconds(lambda: regime_map(Loop(), across, 120, seed=0), 5):.2f} s",
        "under 2 s",
    )
    with dashboard() as address, chromium() as browser:
        page, times = browser.new_page(viewport={"width": 1440, "height": 900}), []
        page.goto(f"{address}playground")
        page.wait_for_selector(".heatmaplayer image")
        for key, moving in [("Home", "false"), ("End", "true")] * 4:
            page.wait_for_timeout(1200)
            page.locator(".st-key-n2m_start").get_by_role("slider").press(key)
            start = time.perf_counter()
            page.wait_for_function(
                f"document.querySelector('.js-plotly-plot').data[1].y.at(-1) > 1 === {moving}"
            )
            times.append(time.perf_counter() - start)
    yield Row(
        "N2M: key press to the chart's repaint",
        f"{statistics.median(times) * 1000:.0f} ms",
        "under 500 ms",
    )
