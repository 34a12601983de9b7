"""The manual's two nginx set-ups, with HTTPS, before a dashboard. All of it is on loopback."""

import re
import shutil
import socket
import ssl
import subprocess
import time
from base64 import b64encode
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import browser_tools
import pytest
from playwright.sync_api import expect
from register_tools import put
from support import ROOT

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
MANUAL = (ROOT / "docs/dashboard.md").read_text(encoding="utf-8")
LOCATION, WITH_PASSWORD = re.findall(r"```nginx\n(.*?)```", MANUAL, re.S)
[SECRETS] = re.findall(r"```toml\n(.*?)```", MANUAL, re.S)
SITE = "https://audit.example.com/"
CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate site.pem; ssl_certificate_key site.key;
        {location}
    }}
}}
"""
CERTIFICATE = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout site.key -out site.pem"

pytestmark = pytest.mark.skipif(
    not (NGINX and shutil.which("openssl")), reason="needs nginx and openssl: apt install nginx"
)


@contextmanager
def proxy(location, folder):
    """Yields nginx's port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    subprocess.run(["openssl", *CERTIFICATE.split()], cwd=folder, check=True, capture_output=True)
    with browser_tools.dashboard(folder=folder) as address:
        location = location.replace("127.0.0.1:8501", urlsplit(address).netloc)
        location = location.replace("/etc/nginx", str(folder))
        (folder / "nginx.conf").write_text(CONFIG.format(port=port, location=location))
        with subprocess.Popen([NGINX, "-e", "stderr", "-p", folder, "-c", "nginx.conf"]) as nginx:
            try:
                while not (folder / "nginx.pid").exists():
                    assert nginx.poll() is None, "nginx refused the manual's configuration"
                    time.sleep(0.05)
                yield port
            finally:
                nginx.terminate()


@contextmanager
def visitor(browser, port, **options):
    """A tab in which the manual's site is that port on loopback, and no other name resolves."""
    rules = f"--host-resolver-rules=MAP {urlsplit(SITE).hostname} 127.0.0.1:{port}, MAP * ~NOTFOUND"
    arguments = [*browser_tools.QUIET, "--no-proxy-server", rules]
    with browser.browser_type.launch(executable_path=browser_tools.CHROMIUM, args=arguments) as own:
        yield own.new_page(ignore_https_errors=True, **options)


def status(port, **headers):
    connection = HTTPSConnection("127.0.0.1", port, context=ssl._create_unverified_context())
    with closing(connection):
        connection.request("GET", "/", headers={"Host": urlsplit(SITE).hostname, **headers})
        return connection.getresponse().status


def test_with_a_login_the_sign_in_page_comes_through(browser, tmp_path):
    (tmp_path / ".streamlit").mkdir()
    # Nobody signs in, so the provider is never asked; it is still kept on this machine.
    secrets = SECRETS.replace("login.example.com", "localhost")
    (tmp_path / ".streamlit/secrets.toml").write_text(secrets)
    with proxy(LOCATION, tmp_path) as port, visitor(browser, port) as page:
        page.goto(SITE)
        expect(page.get_by_role("button", name="Sign in")).to_be_visible()


def test_with_a_password_a_reviewer_uploads_and_reads_the_register(browser, tmp_path, write):
    put("Router")
    write("ana:{PLAIN}secret\n", "collapsescope.htpasswd")
    # Over the 1 MB that nginx takes by default.
    log = write("step,state\n" + "".join(f"{n // 20_000},state {n % 7}\n" for n in range(200_000)))
    location = re.sub(r".*proxy_set_header Host.*\n", lambda _: WITH_PASSWORD, LOCATION)
    known = {"username": "ana", "password": "secret"}
    with proxy(location, tmp_path) as port, visitor(browser, port, http_credentials=known) as page:
        password = f"Basic {b64encode(b'ana:secret').decode()}"
        assert (status(port), status(port, Authorization=password)) == (401, 200)
        assert status(port, Authorization=password, Origin="https://other.invalid") == 403
        page.goto(SITE)
        browser_tools.upload(page, log)
        expect(page.locator(".cs-verdict")).to_contain_text("7 kinds")
        page.get_by_role("link", name="Systems").click()
        expect(page.locator(".cs-headline")).to_contain_text("1 system")
