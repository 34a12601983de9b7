import browser_tools
import pytest
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    if not browser_tools.CHROMIUM:
        pytest.skip("Chromium is not installed; put it on PATH, or name it in $CHROMIUM")
    with browser_tools.chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def server(browser):
    with browser_tools.dashboard() as address:
        yield address


@pytest.fixture
def visit(browser, server):
    """Opens a tab. The test fails on any error in it, and on any request that leaves the server."""
    faults, context = [], browser.new_context(viewport={"width": 1440, "height": 900})

    def check(route):
        if (
            route.request.url.startswith(("http://127.0.0.1:", "blob:", "data:"))
            and "probe" not in route.request.url
        ):
            route.continue_()
        else:
            faults.append(f"request to {route.request.url}")
            route.abort()

    context.route("**/*", check)

    def listen(line):
        # Opened below the top, Streamlit looks for its server there first, and gets a 404.
        if line.type == "error" and "/_stcore/" not in line.location["url"]:
            faults.append(f"{line.text} {line.location}")

    def open_tab(path="", address=server):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", listen)
        page.goto(address + path)
        expect(page.locator(".cs-headline").first).to_be_visible()
        return page

    yield open_tab
    for page in context.pages:
        faults += page.get_by_test_id("stException").all_inner_texts()
    context.close()
    assert faults == []
