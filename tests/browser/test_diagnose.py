import re
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from browser_tools import hold, upload
from playwright.sync_api import expect
from support import DEMOS

PROBE = "![x](/probe.png) <img src=/probe.png> **b** `c`"
X_RANGES = "plot => ['', 2, 3, 4].map(n => plot._fullLayout['xaxis' + n].range)"


def headline(page):
    return page.locator(".cs-headline")


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


@pytest.mark.parametrize(
    ("link", "verdict", "badges"),
    [
        ("", "Contracted, but recoverable (firm)", 0),
        ("?data=paper", "Collapsed at step 25 (provisional)", 1),
    ],
)
def test_the_first_screen_shows_the_verdict_the_sliders_and_all_four_panels(
    visit, link, verdict, badges
):
    page = visit(link)
    expect(headline(page)).to_have_text(verdict)
    expect(page.locator(".cs-badge:visible")).to_have_count(badges)
    expect(page.locator(".cs-chart").first.locator(".subplot")).to_have_count(4)
    for part in (page.locator(".cs-chart").first, page.locator(".cs-sliders")):
        expect(part).to_be_in_viewport(ratio=1)
    names = page.locator(".cs-track input").evaluate_all("rows => rows.map(row => row.id)")
    assert names == ["cs-h_min", "cs-d_max", "cs-epsilon"]


def test_each_opening_slider_changes_the_verdict_or_says_why_it_holds(visit):
    page = visit()
    expect(page.locator('.cs-slider[data-ready="true"]')).to_have_count(3)
    why = re.compile("The headline holds at any value: the answers to each prompt .* alike")
    expect(page.locator(".cs-holds")).to_have_text([why, "The headline holds here too.", ""])
    for tile, (name, value) in enumerate([("h_min", 0.5), ("d_max", 0.9)]):
        status = page.locator(".cs-status").nth(tile)
        expect(status).to_contain_text("past")
        hold(page, name, value)
        page.mouse.up()
        expect(status).to_contain_text("within")
    hold(page, "epsilon", 0.8)
    expect(headline(page)).to_have_text("Contracted, but recoverable (provisional)")


def test_a_typed_value_keeps_its_digits_and_its_rounding_is_another_value(visit):
    page = visit("?data=paper")
    for typed in ("0.2339", "0.234"):
        page.locator("#cs-epsilon-typed").fill(typed)
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile(f"epsilon={typed}"))
        expect(page.locator("#cs-epsilon-typed")).to_have_value(typed)


def test_moving_a_slider_changes_the_verdict_and_one_click_restores_it(visit):
    page = visit("?data=paper")
    hold(page, "epsilon", 0.1)
    page.mouse.up()
    expect(page).to_have_url(re.compile("epsilon=0.1"))
    expect(headline(page)).to_have_text("Contracted, but recoverable (provisional)")
    page.get_by_role("button", name="Restore defaults").click()
    expect(headline(page)).to_have_text("Collapsed at step 25 (provisional)")
    expect(page.locator("#cs-epsilon")).to_have_value("0.2")


def test_zoom_is_linked_and_survives_a_slider(visit):
    page = visit("?data=paper")
    plot = page.locator(".js-plotly-plot").first
    box = plot.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 250, box["y"] + 80, steps=4)
    page.mouse.up()
    page.wait_for_function(
        "document.querySelector('.js-plotly-plot')._fullLayout.xaxis4.range[0] > 5"
    )
    zoomed = plot.evaluate(X_RANGES)
    assert zoomed == [zoomed[0]] * 4
    page.locator("#cs-h_min-typed").fill("1.5")
    page.keyboard.press("Enter")
    expect(page.locator(".cs-reasons")).to_contain_text("holds more than its limit allows")
    assert plot.evaluate(X_RANGES) == zoomed


def test_tabs_ticks_and_the_download(visit):
    page = visit("?data=recoverable")
    open_tab(page, "States")
    expect(page.get_by_text('"topic_01" took over')).to_be_visible()
    open_tab(page, "Trials")
    page.get_by_test_id("stCheckbox").get_by_text("original data").click()
    expect(headline(page)).to_contain_text("Collapsed at step 25")
    open_tab(page, "Steps")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the steps").click()
    lines = Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines()
    assert (len(lines), lines[26][:13]) == (51, "25,collapsed,")


def test_a_real_file_needs_no_options(visit, shared):
    page = visit()
    upload(page, shared / "trajectories/llm_naming_game_llama31_collapse.csv")
    expect(headline(page)).to_have_text("40 runs: 40 contracted and untested")
    table = page.get_by_test_id("stDataFrame").locator(".dvn-scroller")
    table.hover(position={"x": 200, "y": 50})
    table.click(position={"x": 200, "y": 50}, delay=100)
    expect(headline(page)).to_have_text("Contracted since round 5: recovery untested")
    expect(page.locator("#cs-epsilon")).to_have_count(0)


def test_bad_input_leaves_the_page_usable_and_a_guess_can_be_changed(visit, write):
    page = visit()
    upload(page, write("step,state,count\n0,a,-1\n", "bad.csv"))
    expect(page.get_by_role("alert")).to_contain_text("Line 2")
    upload(page, write("step,genre,mood\n" + "0,a,x\n0,b,y\n1,a,y\n1,a,x\n" * 50))
    expect(page.get_by_role("alert")).to_contain_text("could be the state")
    page.locator(".st-key-set_state input").click()
    page.get_by_role("option", name="genre").click()
    expect(headline(page)).to_contain_text("Past the limit")
    page.get_by_text("How your file was read").click()
    expect(page.get_by_text("collapsescope audit data.csv --state genre")).to_be_visible()


def test_names_stay_text(visit, write):
    rows = [f"0,{PROBE},50,,,", "0,b,50,,,", f"1,{PROBE},99,,,", f"2,{PROBE},99,1,1,{PROBE}"]
    page = visit()
    upload(
        page,
        write(
            "\n".join(
                [
                    f"step,state,count,trial,branch_step,intervention,{PROBE}",
                    *(f"{row},x" for row in rows),
                    "",
                ]
            )
        ),
    )
    expect(page.locator(".cs-reasons")).to_contain_text(PROBE[:30])
    page.get_by_text("How your file was read").click()
    expect(page.get_by_text("Columns not used")).to_contain_text(PROBE)
    open_tab(page, "States")
    expect(page.get_by_text("took over:")).to_contain_text(PROBE)
    open_tab(page, "Trials")
    expect(page.get_by_test_id("stCheckbox").last).to_contain_text(PROBE)


def test_two_tabs_show_their_own_data(visit, write):
    first = visit()
    upload(first, write("step,entropy\n0,2\n1,2\n", "private.csv"))
    expect(headline(first)).to_contain_text("Healthy")
    second = visit("?data=paper")
    expect(headline(second)).to_contain_text("Collapsed")
    expect(second.get_by_test_id("stSidebar")).not_to_contain_text("private")


def test_the_server_answers_only_to_local_names(server):
    request = urllib.request.Request(server, headers={"Host": "other.example"})
    with pytest.raises(urllib.error.HTTPError, match="400"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)


def test_text_shows_what_took_over_and_checks_other_clusterings(visit):
    page = visit()
    upload(page, DEMOS / "templates/text.csv")
    expect(headline(page)).to_contain_text("The river rose overnight")
    open_tab(page, "Outputs")
    expect(page.get_by_role("listitem").filter(has_text="The river rose").last).to_be_visible()
    open_tab(page, "Other k and seeds")
    page.get_by_role("button", name="Check the verdict").click()
    expect(page.get_by_text(re.compile(r"The verdict holds in \d of 3"))).to_be_visible()
