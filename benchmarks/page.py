"""The Diagnose page in Chromium: how soon it follows a slider."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from browser_tools import chromium, dashboard, hold, point_on, upload
from playwright.sync_api import Page
from support import trainer_log

from collapsescope.demo_data.simulated import write

from .judging import long_run
from .tools import Row

# The reasons are written by Python alone, never by the drag.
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


_COUNT_FRAMES = """() => {
  window.frames_ = [];
  const tick = (now) => { window.frames_.push(now); window.ticking = requestAnimationFrame(tick); };
  requestAnimationFrame(tick);
}"""
_FRAME_RATE = """() => {
  cancelAnimationFrame(window.ticking);
  return 1000 * (window.frames_.length - 1) / (window.frames_.at(-1) - window.frames_[0]);
}"""


def frames_a_second(page: Page, name: str = "h_min", high: float = 3.5) -> float:
    """While a slider is dragged to and fro, with a new position on every frame."""
    slider = page.locator(f"#cs-{name}")
    hold(page, name, 0.3)
    page.evaluate(_COUNT_FRAMES)
    for value in (high, 0.3, high):
        page.mouse.move(*point_on(slider, value), steps=60)
    rate = page.evaluate(_FRAME_RATE)
    page.mouse.up()
    page.wait_for_timeout(1500)
    return rate


def run() -> Iterator[Row]:
    with dashboard() as address, chromium() as browser, tempfile.TemporaryDirectory() as folder:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(address + "?data=paper")
        for name in ("Paper demo, 50 steps", "5,000 steps"):
            if name == "5,000 steps":
                write(long_run(5000), Path(folder) / "long.csv")
                upload(page, Path(folder) / "long.csv")
                page.get_by_text("6,800 rows used").wait_for()
            page.wait_for_selector(".js-plotly-plot .subplot")
            page.wait_for_timeout(3000)
            yield Row(f"{name}: frames a second in a drag", f"{frames_a_second(page):.0f}")
            yield Row(f"{name}: release to repaint", f"{repaint_ms(page):.0f} ms")
        log = Path(folder) / "trainer.csv"
        for steps in (5000, 100_000):
            log.write_text(trainer_log("learning", steps, shift=1))
            upload(page, log)
            page.get_by_text(f"{steps:,} rows used").wait_for()
            start = time.perf_counter()
            page.locator('.cs-slider[data-ready="true"]').nth(2).wait_for(timeout=120_000)
            name = f"A trainer's log, {steps:,} steps"
            yield Row(f"{name}: verdict to sliders ready", f"{time.perf_counter() - start:.1f} s")
            for slider, high in (("h_min", 1.9), ("max_loss", 0.95)):
                rate = f"{frames_a_second(page, slider, high):.0f}"
                yield Row(f"{name}: frames a second, dragging {slider}", rate)
