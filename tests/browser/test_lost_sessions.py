"""The first action counts in a tab whose session is gone, and a draft stays in its browser."""

import re
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import browser_tools
import pytest
from browser_tools import upload
from page_tools import FALL, STEADY
from playwright.sync_api import expect
from support import entries_of

SECRET = FALL.replace("a,b,c", "zebrafish,b,c")


class Tab:
    """A page on a server of its own, whose connection can be cut."""

    def __init__(self, browser, stack):
        self._stack, self._server = stack, stack.enter_context(ExitStack())
        self.address = self._server.enter_context(browser_tools.dashboard())
        self.page = stack.enter_context(browser.new_context()).new_page()
        self.online = True
        self.deaf = False
        self.page.route_web_socket(re.compile("stream"), self._connect)
        self.page.goto(self.address)

    def _connect(self, route):
        if not self.online:
            route.close()
            return
        self._ends = route, route.connect_to_server()
        self.deaf = False
        route.on_message(lambda message: self.deaf or self._ends[1].send(message))

    def wait_until(self, connected):
        state = expect(self.page.get_by_test_id("stApp"))
        check = state.to_have_attribute if connected else state.not_to_have_attribute
        check("data-test-connection-state", "CONNECTED")

    def settle(self):
        expect(self.page.get_by_text("Saved as a draft")).to_be_visible()
        app = self.page.get_by_test_id("stApp")
        for _ in range(2):
            self.page.wait_for_timeout(400)
            expect(app).to_have_attribute("data-test-script-state", "notRunning")

    @contextmanager
    def after_a_restart(self):
        self.settle()
        self._server.close()
        self.wait_until(connected=False)
        self._server.enter_context(browser_tools.dashboard(port=urlsplit(self.address).port))
        self.wait_until(connected=True)
        yield

    @contextmanager
    def after_time_offline(self):
        self.settle()
        self._outlast_the_session()
        yield

    @contextmanager
    def on_a_dead_connection(self):
        """As when a laptop wakes: the browser has yet to notice that nobody is listening."""
        self.settle()
        self.deaf = True
        yield
        self.page.wait_for_timeout(500)
        self._outlast_the_session()

    def _outlast_the_session(self):
        self.online = False
        for end in self._ends:
            end.close()
        self.wait_until(connected=False)
        time.sleep(2)
        self.online = True
        self.wait_until(connected=True)


@pytest.fixture
def tab(browser, monkeypatch, write):
    monkeypatch.setenv("STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL", "1")
    with ExitStack() as stack:
        tab = Tab(browser, stack)
        expect(tab.page.locator(".cs-headline")).to_be_visible()
        upload(tab.page, write(SECRET, "first.csv"))
        expect(tab.page).to_have_url(re.compile("draft="))
        tab.settle()
        tab.page.get_by_role("link", name="Audit").click()
        expect(tab.page.locator("iframe")).to_be_visible()
        yield tab
        expect(tab.page.get_by_test_id("stException")).to_have_count(0)


@pytest.mark.parametrize("loss", ["after_a_restart", "after_time_offline", "on_a_dead_connection"])
def test_the_first_action_takes_effect(tab, loss, write, tmp_path):
    page, session_lost = tab.page, getattr(tab, loss)
    draft = re.search("draft=\\w+", page.url)[0]
    system = page.get_by_role("textbox", name="System")

    with session_lost():
        system.fill("Feed ranker")
        system.press("Enter")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("Feed ranker")
    expect(system).to_have_value("Feed ranker")

    with session_lost():
        page.get_by_text("are confidential").click()
    with page.expect_download(timeout=60_000) as download, session_lost():
        page.get_by_role("button", name="evidence bundle").click()
    download.value.save_as(tmp_path / "audit.zip")
    entries = entries_of(tmp_path / "audit.zip")
    assert b"Feed ranker" in entries["report.html"]
    assert [name for name, content in entries.items() if b"zebrafish" in content] == []

    # On a dead connection an upload cannot begin, and the uploader says so.
    if loss != "on_a_dead_connection":
        with session_lost():
            upload(page, write(STEADY, "second.csv"))
        expect(page.get_by_role("button", name="Back to the earlier upload")).to_be_visible()
    assert draft in page.url


def test_another_browser_gets_nothing_and_this_one_finds_its_work(tab, browser):
    with browser.new_context() as other:
        page = other.new_page()
        page.goto(tab.page.url)
        expect(page.get_by_text("belongs to another browser")).to_be_visible()
        expect(page.locator("iframe")).to_be_visible()
        expect(page.get_by_text("first.csv")).to_have_count(0)
    tab.page.goto(tab.address)
    tab.page.get_by_role("button", name="first.csv").click()
    expect(tab.page.locator(".cs-headline")).to_contain_text("Contracted since")
