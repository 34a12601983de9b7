"""A team's login, against an OpenID provider on loopback."""

import socket
from urllib.parse import urlsplit

import browser_tools
import pytest
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect
from register_tools import put

from collapsescope.app.store import register

SECRETS = """
[auth]
redirect_uri = "http://127.0.0.1:{port}/oauth2callback"
cookie_secret = "only for this test, and long enough to sign with"
client_id = "collapsescope"
client_secret = "any"
server_metadata_url = "http://localhost:{provider}/.well-known/openid-configuration"

[collapsescope]
reviewers = ["Reviewer@example.com"]
"""
USERS = [
    User(sub="reviewer", claims={"name": "Risk board", "email": "reviewer@example.com"}),
    User(sub="engineer", claims={"name": "Risk board", "email": "engineer@example.com"}),
]


@pytest.fixture
def provider():
    with run_server_in_thread(user_claims=USERS) as server:
        yield server


def signed_in(browser, address, subject):
    page = browser.new_page()
    # The provider's own page asks for a style sheet from elsewhere.
    page.route(
        lambda url: urlsplit(url).hostname not in ("127.0.0.1", "localhost"), lambda r: r.abort()
    )
    page.goto(f"{address}systems?system=Router")
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    expect(page.locator(".cs-headline")).to_have_count(0)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name=subject).first.click()
    page.wait_for_url(f"{address}**")
    page.goto(f"{address}systems?system=Router")
    expect(page.locator(".cs-headline")).to_contain_text("Router")
    return page


def test_the_name_comes_from_the_login_and_only_listed_reviewers_decide(
    browser, provider, tmp_path
):
    put("Router", verdict="warning")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / ".streamlit").mkdir()
    secrets = SECRETS.format(port=port, provider=provider.server_port)
    (tmp_path / ".streamlit/secrets.toml").write_text(secrets)
    with browser_tools.dashboard(folder=tmp_path, port=port) as address:
        with signed_in(browser, address, "engineer") as page:
            expect(page.get_by_text("Only the listed reviewers")).to_be_visible()
            expect(page.get_by_role("button", name="Record")).to_have_count(0)
        with signed_in(browser, address, "reviewer") as page:
            expect(page.get_by_role("textbox", name="Your name")).to_be_disabled()
            page.get_by_text("Reject", exact=True).click()
            page.get_by_role("textbox", name="Reason", exact=True).fill("Too narrow")
            page.get_by_role("button", name="Record").click()
            expect(page.get_by_text("Reason: Too narrow")).to_be_visible()
    [made] = register.system("Router").current.decisions
    assert (made.by, made.self_declared) == ("Risk board <reviewer@example.com>", False)
