"""Launch to the first verdict, and each page on ten times its demo's input."""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from browser_tools import chromium, dashboard, upload
from playwright.sync_api import Browser, Locator

from collapsescope.demo_data import agents, simulated

from .judging import long_run
from .tools import COMMAND, Row

_BARE = """#!{python}
import sys
import streamlit as st

if st.runtime.exists():
    st.html('<p class="cs-headline">Hello</p>')
else:
    config = {{"server.address": "127.0.0.1", "browser.gatherUsageStats": False}}
    st.App(__file__).run(config=config | {{"server.port": int(sys.argv[-1])}})
"""


def _wait_for(element: Locator) -> None:
    """Playwright's own wait looks only every half second, once the first have passed."""
    deadline = time.perf_counter() + 120
    while not element.count():
        if time.perf_counter() > deadline:
            raise TimeoutError(f"{element} did not appear")
        time.sleep(0.02)


def _launch_seconds(browser: Browser, command: Path) -> float:
    """From starting the process to a headline in a browser with nothing cached."""
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        start = time.perf_counter()
        with dashboard(command=command) as address:
            page.goto(address)
            _wait_for(page.locator(".cs-headline"))
            return time.perf_counter() - start


def _launch(browser: Browser, folder: Path) -> Row:
    bare = folder / "bare.py"
    bare.write_text(_BARE.format(python=sys.executable))
    bare.chmod(0o700)
    pairs = [[_launch_seconds(browser, each) for each in (COMMAND, bare)] for _ in range(5)]
    ours, floor = map(statistics.median, zip(*pairs, strict=True))
    return Row(
        "Launch to the first verdict on screen, over a Streamlit page of one word",
        f"{ours / floor:.2f} ({ours:.1f} s against {floor:.1f} s)",
    )


def run() -> Iterator[Row]:
    with chromium() as browser, tempfile.TemporaryDirectory() as name:
        folder, page = Path(name), browser.new_page(viewport={"width": 1440, "height": 900})
        steps, turns, log = folder / "steps.csv", folder / "turns.json", folder / "growth.csv"
        simulated.write(long_run(500), steps)
        turns.write_text(json.dumps(agents.as_log(agents.DEMOS["loop"] * 10)))
        log.write_text("t,ctx_len\n" + "".join(f"{t},{t * t}\n" for t in range(2000)))

        def timed(what: str, action, done) -> Row:
            page.wait_for_timeout(1500)
            start = time.perf_counter()
            action()
            _wait_for(done)
            return Row(what, f"{time.perf_counter() - start:.1f} s")

        def open_page(title: str):
            return page.get_by_role("link", name=title).click

        yield _launch(browser, folder)
        with dashboard() as address:
            page.goto(address)
            page.wait_for_selector(".js-plotly-plot .subplot")
            yield timed(
                "Diagnose, 500 steps and 180 trials: upload to verdict",
                lambda: upload(page, steps),
                page.get_by_text("2,300 rows used"),
            )
            yield timed(
                "Thresholds, the same",
                open_page("Thresholds"),
                page.get_by_text("The verdict stays"),
            )
            yield timed("Audit, the same", open_page("Audit"), page.locator("iframe"))
            open_page("N2M playground")()
            page.get_by_role("tab", name="Your log").click()
            page.get_by_text("A log of your own loop").wait_for()
            yield timed(
                "Playground, a log of 2,000 steps",
                lambda: upload(page, log),
                page.get_by_text("The best fit"),
            )
            open_page("Agent drift")()
            page.locator(".cs-exhibit mark").first.wait_for(timeout=120_000)
            yield timed(
                "Agent drift, 240 turns", lambda: upload(page, turns), page.get_by_text("240 turns")
            )
        with dashboard(steps) as address:
            page.goto(address)
            _wait_for(page.locator(".cs-headline"))
            yield timed(
                "Live, 500 steps", open_page("Live"), page.locator(".st-key-live_panels .subplot")
            )
