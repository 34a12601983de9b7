import re

from browser_tools import upload
from page_tools import STEADY
from playwright.sync_api import expect
from support import entries_of

SHORT_TEXTS = "step,output\n" + "".join(
    f"{step},zebrafish says w{at % (4 if step < 5 else 1)}\n"
    for step in range(8)
    for at in range(40)
)


def test_a_download_has_what_was_just_entered_and_work_survives(visit, write, tmp_path):
    page = visit()
    upload(page, write(SHORT_TEXTS))
    expect(page).to_have_url(re.compile("data=own.*draft=|draft=.*data=own"))
    page.get_by_role("link", name="Audit").click()
    expect(page.get_by_text("Saved as a draft")).to_be_visible()
    expect(page.locator("iframe")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("textbox", name="System").fill("Feed ranker")
        # Both clicks in one turn of the browser, so that no answer from the server comes between.
        page.evaluate(
            """() => {
              const named = (kind, text) =>
                [...document.querySelectorAll(kind)].findLast((it) => it.innerText.includes(text));
              document.activeElement.blur();
              named("label", "are confidential").querySelector("input").click();
              named("button", "evidence bundle").click();
            }"""
        )
    download.value.save_as(tmp_path / "audit.zip")
    entries = entries_of(tmp_path / "audit.zip")
    assert b"Feed ranker" in entries["report.html"]
    assert [name for name, content in entries.items() if b"zebrafish" in content] == []

    page.get_by_role("button", name="Present").click()
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()
    report = "document.querySelector('iframe[title=\"The audit report\"]')"
    page.wait_for_function(f"{report} === document.activeElement")
    page.keyboard.press("PageDown")
    expect(page.frame_locator("iframe").locator("footer")).to_contain_text("screen 2 of")
    page.keyboard.press("Escape")
    expect(page.get_by_test_id("stSidebar")).to_be_visible()

    other = visit("?" + page.url.split("?")[1])
    upload(other, write(STEADY, "other.csv"))
    expect(other.get_by_text("goes on in a copy")).to_be_visible()
    page.goto(page.url.replace("audit?", "?"))
    page.get_by_role("tab", name="States").click()
    table = page.get_by_test_id("stDataFrame")
    table.hover()
    expect(table.get_by_role("button", name="Search")).to_be_visible()
    expect(table.get_by_role("button", name="Download")).to_be_hidden()
    page.get_by_role("link", name="Audit").click()
    expect(page.get_by_role("textbox", name="System")).to_have_value("Feed ranker")
    expect(page.get_by_role("checkbox", name="confidential")).to_be_checked()
