"""Logs with a score, and with no dominance or trials."""

import re

import pytest
from browser_tools import hold, upload
from playwright.sync_api import expect
from support import trainer_log

SLIDERS = "rows => rows.map(row => row.id)"


def opened(visit, write, log, headline, sliders):
    page = visit("?data=healthy")
    upload(page, write(log))
    expect(page.locator(".cs-headline")).to_contain_text(headline)
    expect(page.locator('.cs-slider[data-ready="true"]')).to_have_count(sliders)
    return page


def test_a_broken_run_fits_the_screen_and_its_score_can_be_turned_off(visit, write):
    page = opened(visit, write, trainer_log("broken"), "Broke at step 60", 1)
    chart = page.locator(".cs-chart").first
    expect(chart.locator("canvas")).to_have_attribute("aria-label", re.compile("against entropy"))
    for part in (chart, page.locator(".cs-sliders")):
        expect(part).to_be_in_viewport(ratio=1)
    page.get_by_text("How your file was read").click()
    page.locator(".st-key-set_score input").click()
    page.get_by_role("option", name="none", exact=True).click()
    expect(page.locator(".cs-headline")).to_contain_text("Contracted")
    page.locator(".st-key-set_score input").press("Escape")
    page.locator(".st-key-set_time input").click()
    page.get_by_role("option", name="step", exact=True).click()
    expect(page.get_by_text("audit data.csv --time step --score none")).to_be_visible()


@pytest.mark.parametrize(("shift", "names"), [(1, ["h_min"]), (-3, [])])
def test_the_headline_follows_a_drag_of_the_loss_limit(visit, write, shift, names):
    """Entropy falls by 1.6 nats, which is 80% of the effective states."""
    log = "\n".join(row.rsplit(",", 1)[0] for row in trainer_log("spent", shift=shift).split())
    names = [f"cs-{name}" for name in (*names, "warn_loss", "max_loss")]
    page = opened(visit, write, log, "Contracted" if shift > 0 else "Warning", len(names))
    assert page.locator(".cs-track input").evaluate_all(SLIDERS) == names
    if shift > 0:
        hold(page, "h_min", 0.1)
        assert page.locator(".cs-headline").inner_text().startswith("Warning")
        page.mouse.up()
        expect(page).to_have_url(re.compile("max_loss=0.9"))
        page.wait_for_timeout(3000)
    hold(page, "max_loss", 0.6)
    expect(page.locator(".cs-headline")).to_contain_text("Contracted")
    expect(page.locator('.cs-condition[data-status="past"]').first).to_contain_text("80% ≥ 60%")
    assert "max_loss=0.6" not in page.url
