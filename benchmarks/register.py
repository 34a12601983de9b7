"""The register with 500 systems of 20 audits each, and a decision on every other audit.

The entries are made up, and their bundles are a few bytes: a list reads no bundle that it knows.
"""

import hashlib
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from unittest.mock import patch

from browser_tools import chromium, dashboard
from register_tools import ACTIONS, entry

from collapsescope.app.files import HOME_VARIABLE
from collapsescope.app.store import database, folder, register

from .tools import COMMAND, Row, process_cost

SYSTEMS, AUDITS = 500, 20


def _fill() -> None:
    """In one transaction: 15,000 saves would each wait for the disk."""
    verdicts = list(ACTIONS)
    folder.bundles().mkdir()
    with database.transaction(write=True) as held:
        for system, quarter in product(range(SYSTEMS), range(AUDITS)):
            date = f"{2020 + quarter // 4}-{quarter % 4 * 3 + 1:02}-01"
            verdict = verdicts[(system + quarter * quarter) % len(verdicts)]
            audit = entry(f"System {system}", date, verdict, 40.0 - quarter, owner="A team")
            (folder.bundles() / f"{audit.digest}.zip").write_text(audit.digest)
            folder._enter(held, audit, hashlib.sha256(audit.digest.encode()).hexdigest())
        held.execute(
            'INSERT INTO decisions (digest, decision, "by", reason, date, review_by, '
            "self_declared) SELECT digest, 'conditions', 'Board', 'Retrain first', date, "
            "'2025-06-30', 1 FROM audits WHERE (id + id / 20) % 2"
        )


def _page() -> Iterator[Row]:
    with chromium() as browser, dashboard() as address:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(address)
        whole, one = [], []
        for _ in range(5):
            page.get_by_role("link", name="Diagnose").click()
            page.wait_for_selector(".js-plotly-plot .subplot")
            page.wait_for_timeout(1500)
            start = time.perf_counter()
            page.get_by_role("link", name="Systems").click()
            page.get_by_test_id("glide-cell-0-0").wait_for(state="attached")
            whole.append(time.perf_counter() - start)
            table = page.get_by_test_id("stDataFrame").bounding_box()
            page.wait_for_timeout(500)
            start = time.perf_counter()
            page.mouse.click(table["x"] + 60, table["y"] + 50)
            page.get_by_role("button", name="Record the decision").wait_for()
            one.append(time.perf_counter() - start)
    told = f"{statistics.median(whole):.1f} s (the first time: {whole[0]:.1f} s)"
    yield Row("Systems page, 500 systems of 20 audits: click to table", told, "under 2 s")
    yield Row("One system's page, the same", f"{statistics.median(one):.1f} s")


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, {HOME_VARIABLE: name}):
        _fill()
        # A save does this for its own bundle.
        register.read()
        yield from _page()
        yield Row("`systems --json`, the same", str(process_cost([COMMAND, "systems", "--json"])))
        report = [COMMAND, "systems", "--report", Path(name) / "portfolio.pdf"]
        yield Row("`systems --report`, the same, as PDF", str(process_cost(report, 1)))
