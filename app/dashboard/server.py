"""Starting the dashboard, with the project's settings whatever the working folder."""

import glob
import inspect
import ipaddress
import os
import socket
import sys
import threading
import tomllib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read import limits

from .connection import BrowserCookie, ResumeSessions

# How the file named at start-up reaches the page's script.
FILE_VARIABLE = "COLLAPSESCOPE_FILE"

# Who can reach it: "local" users, anyone on a network ("open"), or those with a "login".
ACCESS_VARIABLE = "COLLAPSESCOPE_ACCESS"

# Two threads that import the same packages at once can deadlock, so pages wait for the warm-up.
IMPORTING = threading.Lock()

_FIRST_PAGE = (
    "collapsescope.app.dashboard.views.diagnose",
    "collapsescope.app.dashboard.agent_desk",
    "scipy.special",
    "PIL.Image",  # For the page's icon.
)
_HERE = Path(__file__).parent


def serve(file: Path | None, host: str, port: int | None) -> None:
    if file is not None:
        if not (file.exists() or file.suffix or glob.has_magic(str(file))):
            raise InputError(
                f"{quote(file, 200)} is no file, folder or command. See collapsescope --help."
            )
        if not (file.exists() or glob.has_magic(str(file))):
            print(
                f"{quote(file, 200)} is not there yet; the Live page waits for it.", file=sys.stderr
            )
        os.environ[FILE_VARIABLE] = str(file.resolve())
    local = _check_address(host, port)
    public = _login_host()
    os.environ[ACCESS_VARIABLE] = "local" if local else "open"
    if public:
        os.environ[ACCESS_VARIABLE] = "login"
        print(f"secrets.toml sets up a login: visitors sign in at {public}.", file=sys.stderr)
    elif not local:
        print(
            f"Warning: collapsescope has no login. Anyone who can reach {host} can use it and see "
            "the file that it was started with, so the register of systems is not served. Set up "
            "a login, or put it behind a proxy that has one.",
            file=sys.stderr,
        )
    text = (files("collapsescope.streamlit_config") / "config.toml").read_text(encoding="utf-8")
    config = dict(_flattened(tomllib.loads(text)))
    config |= {"server.address": host, "server.maxUploadSize": limits.UPLOAD_MB}
    if not (local or public):
        # There are no drafts, so only its session keeps the work of a laptop that sleeps.
        config["server.disconnectedSessionTTL"] = 86_400
    if port is not None:
        config["server.port"] = port

    plotly = find_spec("plotly")
    assert plotly and plotly.origin
    routes = [
        Mount(
            "/assets/plotly", _Uncompressed(directory=Path(plotly.origin).parent / "package_data")
        ),
        Mount("/assets", StaticFiles(directory=_HERE / "assets")),
    ]
    # Without this, any web page could reach a local server under a name of its own.
    names = ["localhost", "127.0.0.1", host, f"[{host}]", *([public] if public else [])]
    guard = Middleware(TrustedHostMiddleware, allowed_hosts=names)
    middleware = [guard] if local else []
    middleware += [Middleware(BrowserCookie), Middleware(ResumeSessions)]
    st.App(_HERE / "main.py", routes=routes, middleware=middleware, lifespan=_warming_up).run(
        config=config
    )


def _login_host() -> str | None:
    """The name that visitors sign in at, if Streamlit's secrets set up a login.

    Asking `st.secrets` would make Streamlit settle its configuration before it has ours.
    """
    auth = None
    for folder in (Path.home(), Path.cwd()):
        path = folder / ".streamlit/secrets.toml"
        try:
            auth = tomllib.loads(path.read_text(encoding="utf-8")).get("auth", auth)
        except (FileNotFoundError, NotADirectoryError):
            continue
        # A login may be meant, so a file that cannot be read must not be taken for none.
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot read {quote(path, 200)}: {error}. Correct it, or remove it."
            ) from None
    if not auth:
        return None
    host = urlsplit(str(auth.get("redirect_uri"))).hostname if isinstance(auth, dict) else None
    if not host:
        raise InputError(
            "The [auth] section of secrets.toml needs a redirect_uri, such as "
            '"http://localhost:8501/oauth2callback".'
        )
    if not find_spec("authlib"):
        raise InputError('The login needs Authlib. Add it with: pip install "streamlit[auth]"')
    return host


class _Uncompressed(StaticFiles):
    """Compressing Plotly's 5 MB at each first visit takes far longer than sending it."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Content-Encoding"] = "identity"
        return response


@asynccontextmanager
async def _warming_up(app: st.App) -> AsyncIterator[None]:
    """The first page's code and demo are made ready while the browser is still starting."""

    def warm_up() -> None:
        with IMPORTING:
            for module in _FIRST_PAGE:
                import_module(module)
            if FILE_VARIABLE not in os.environ:
                import_module("collapsescope.app.dashboard.workspace").opening_stages()
            import_module("collapsescope.app.findings").checks()
            # Streamlit reads the stack at its first element. The first reading lists every module.
            inspect.stack()

    threading.Thread(target=warm_up, daemon=True).start()
    yield


def _check_address(host: str, port: int | None) -> bool:
    """Whether only this machine can reach the address."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port or 0), family=family) as probe:
            return ipaddress.ip_address(probe.getsockname()[0]).is_loopback
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {quote(host)}, port {port or 8501}: {error}. "
            "Choose another --host or --port."
        ) from None


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
