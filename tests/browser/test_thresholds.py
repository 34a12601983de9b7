import json
import re
from pathlib import Path

import pytest
from browser_tools import hold, upload
from playwright.sync_api import expect
from support import PAPER, result_of

from collapsescope.app.wording import conditions
from collapsescope.app.wording import verdict as wording


def ready(page):
    expect(page.locator('.cs-slider[data-ready="true"]')).to_have_count(3)


@pytest.mark.parametrize(
    ("name", "values"), [("h_min", (1.0, 1.8, 3.0)), ("d_max", (0.9, 0.6)), ("epsilon", (0.1, 0.4))]
)
def test_the_verdict_mid_drag_is_pythons(visit, name, values):
    page = visit("?data=paper")
    for value in values:
        ready(page)
        address = page.url
        hold(page, name, value)
        held = float(page.locator(f"#cs-{name}").input_value())
        expected = result_of(PAPER, **{"h_min": 2.0, "d_max": 0.5, name: held})
        assert page.locator(".cs-headline").inner_text() == wording.headline(expected)
        assert page.locator(".cs-condition b").all_inner_texts() == [
            each.comparison for each in conditions.conditions(expected)
        ]
        assert page.url == address
        page.mouse.up()
        expect(page).not_to_have_url(address)


def test_the_keyboard_works_and_the_address_keeps_the_thresholds(visit):
    page = visit("?data=paper")
    page.locator("#cs-epsilon").focus()
    for _ in range(8):
        page.keyboard.press("ArrowLeft")
    expect(page).to_have_url(re.compile("epsilon=0.12"))
    again = visit("?" + page.url.split("?")[1])
    expect(again.locator(".cs-headline")).to_contain_text("recoverable")
    expect(visit("?data=paper&epsilon=7&window=x").locator("#cs-epsilon")).to_have_value("0.2")


def test_clicking_the_map_moves_the_sliders_and_an_upload_survives_the_change_of_page(visit, write):
    page = visit()
    upload(page, write("step,entropy,dominance\n0,3,0.1\n1,2.5,0.2\n"))
    expect(page.locator(".cs-headline")).to_contain_text("Healthy")
    page.get_by_role("link", name="Thresholds").click()
    expect(page.locator(".heatmaplayer image")).to_be_attached()
    box = page.locator(".cs-clickable .nsewdrag").bounding_box()
    page.mouse.click(box["x"] + 0.92 * box["width"], box["y"] + 0.86 * box["height"])
    expect(page.locator(".cs-headline")).to_contain_text("Contracted")
    assert float(page.locator("#cs-h_min").input_value()) > 2.5


def test_calibrate_plan_save_and_load(visit, write):
    page = visit("?data=paper")
    page.get_by_role("link", name="Thresholds").click()
    page.get_by_role("tab", name="Calibrate").click()
    page.get_by_role("button", name="Use these limits").click()
    expect(page.locator("#cs-d_max")).to_have_value("0.26")
    expect(page.get_by_text("Would warn in vain")).to_be_visible()
    page.get_by_role("tab", name="Plan trials").click()
    expect(page.get_by_text("The smallest rise that they could detect")).to_be_visible()
    page.get_by_role("tab", name="Save and load").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the thresholds").click()
    saved = json.loads(Path(download.value.path()).read_bytes())
    assert saved["h_min"] == pytest.approx(1.89, abs=0.01)
    changed = write(json.dumps(saved | {"epsilon": 0.05}), "thresholds.json")
    page.locator("[class*=st-key-thresholds_file] input").set_input_files(changed)
    expect(page.locator("#cs-epsilon")).to_have_value("0.05")
