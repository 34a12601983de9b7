"""The Diagnose page in Chromium: how soon it follows a slider."""

import statistics
from collections.abc import Iterator

from browser_tools import chromium, dashboard, hold
from playwright.sync_api import Page

from .tools import Row

# The slider's help line and the reasons are written by Python alone, never by the drag.
_TIME_TO_REPAINT = """() => {
  const reasons = document.querySelector(".cs-reasons");
  window.repainted = new Promise((resolve) => addEventListener("pointerup", () => {
    const released = performance.now(), before = reasons.textContent;
    const check = () => requestAnimationFrame(reasons.textContent === before
      ? check : () => resolve(performance.now() - released));
    check();
  }, { once: true, capture: true }));
}"""


def repaint_ms(page: Page) -> float:
    """From a release that changes the verdict to the frame after the page shows Python's answer."""
    times = []
    for value in (0.5, 2.5) * 5:
        hold(page, "h_min", value)
        page.evaluate(_TIME_TO_REPAINT)
        page.mouse.up()
        times.append(page.evaluate("window.repainted"))
        page.wait_for_timeout(1200)
    return statistics.median(times)


def run() -> Iterator[Row]:
    with dashboard() as address, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(address)
        page.wait_for_selector(".js-plotly-plot .subplot")
        page.wait_for_timeout(2000)
        yield Row(
            "Paper demo: slider release to repaint", f"{repaint_ms(page):.0f} ms", "under 300 ms"
        )
