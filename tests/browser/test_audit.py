from browser_tools import upload
from playwright.sync_api import expect

# What is split between two screens, or runs off the foot of one.
CUT_OFF = """main => [...main.querySelectorAll("figure, .banner, p, tr")].filter(block => {
    const [box, ...rest] = block.getClientRects();
    return rest.length || box.bottom > main.getBoundingClientRect().bottom + 1;
}).map(block => block.textContent)"""


def test_lock_change_export_present_and_reopen(visit, cli, tmp_path):
    page = visit("?data=paper")
    page.get_by_role("link", name="Audit").click()
    report = page.frame_locator("iframe")
    expect(report.locator(".marks")).to_have_text("DRAFT · SYNTHETIC")
    page.get_by_role("textbox", name="System").fill("Loop <b>7</b>")
    page.keyboard.press("Enter")
    expect(report.locator("h1")).to_have_text("Collapse audit: Loop <b>7</b>")
    page.get_by_role("textbox", name="Your name").fill("Risk team")
    page.get_by_role("textbox", name="Reason").fill("agreed beforehand")
    page.get_by_role("button", name="Lock", exact=True).click()
    expect(report.locator(".marks")).to_have_text("SYNTHETIC")
    page.locator("#cs-epsilon-typed").fill("0.1")
    page.keyboard.press("Enter")
    expect(report.get_by_text("Changed epsilon from 0.2 to 0.1")).to_be_attached()

    with page.expect_download() as download:
        page.get_by_role("button", name="Download evidence bundle").click()
    download.value.save_as(tmp_path / "audit.zip")
    assert cli("verify", tmp_path / "audit.zip")[0] == 0
    page.get_by_role("button", name="Present").click()
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()
    page.set_viewport_size({"width": 1280, "height": 720})
    expect(report.locator("footer")).to_contain_text("screen 1 of")
    assert report.locator("main").evaluate(CUT_OFF) == []
    report.get_by_role("button", name="Next").click()
    expect(report.locator("figure").first).to_be_in_viewport(ratio=1)

    other = visit()
    upload(other, tmp_path / "audit.zip")
    expect(other.get_by_text("Reopened from a bundle that verifies")).to_be_visible()
    expect(other.locator(".cs-headline")).to_contain_text("recoverable")
    other.get_by_role("link", name="Audit").click()
    reopened = other.frame_locator("iframe")
    expect(report.locator("footer")).to_contain_text(reopened.locator("footer").inner_text())
