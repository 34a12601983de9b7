import json
from pathlib import Path

from browser_tools import dashboard, upload
from playwright.sync_api import expect
from support import NO_MODELS, needs_models


@needs_models
def test_a_loop_shows_its_evidence_and_a_policy_judges_it_again(visit, write):
    page = visit()
    page.get_by_role("link", name="Agent drift").click()
    headline = page.locator(".st-key-agent_verdict .cs-headline")
    expect(headline).to_have_text("The agent went round in a loop at turn 20")
    expect(page.locator(".cs-exhibit mark").first).to_contain_text("FAILED test_refund")
    page.get_by_text("Look for contradictions", exact=True).click()
    expect(page.locator(".cs-condition").filter(has_text="Coherence")).to_contain_text(
        "lowest", timeout=120_000
    )

    page.get_by_role("tab", name="Prevention, replayed").click()
    expect(page.get_by_text("would have made 3 checkpoints")).to_be_visible()
    page.get_by_role("tab", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the events").click()
    [line] = map(json.loads, Path(download.value.path()).read_text(encoding="utf-8").splitlines())
    assert (line["collapse_type"], line["action_taken"]) == ("repetition", "interrupt_and_log")

    upload(page, write("context_window_exhaustion:\n  threshold_pct: 0.1\n", "COLLAPSE.md"))
    expect(headline).to_have_text("The context was nearly full at turn 4")


def test_clicking_an_event_opens_its_evidence(visit, write):
    page = visit()
    page.get_by_role("link", name="Agent drift").click()
    expect(page.locator(".cs-exhibit").first).to_be_visible()
    upload(
        page, write(f"{NO_MODELS}context_window_exhaustion:\n  threshold_pct: 0.1\n", "COLLAPSE.md")
    )
    expect(page.locator(".cs-headline")).to_contain_text("nearly full")
    points = page.locator(".st-key-agent_triggers .point")
    expect(points).to_have_count(2)
    points.first.click(force=True)
    expect(page.get_by_text("The prompt was 22,000 tokens")).to_be_visible()


@needs_models
def test_a_served_transcript_opens_on_its_verdict_however_late_the_scripts_load(browser, write):
    again = {"role": "assistant", "content": "I am sorry, let me try that again."}
    log = write(
        "\n".join(map(json.dumps, [{"role": "user", "content": "Go"}, *[again] * 8])), "a.jsonl"
    )
    with dashboard(log) as address, browser.new_page() as page:
        held = []
        page.route("**/assets/dom.js", lambda route: held.append(route))
        page.goto(address)
        window = page.get_by_label("Context window (tokens)", exact=True)
        window.fill("5000")
        window.press("Enter")
        # Every element has had new data by now.
        expect(page.get_by_text("as given by you")).to_be_visible()
        held[0].continue_()
        expect(page.locator(".cs-headline")).to_have_text(
            "The agent went round in a loop at turn 6"
        )
        expect(page.locator(".st-key-agent_triggers .cs-chart")).to_be_visible()
