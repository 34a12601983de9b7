"""What stands between a browser and Streamlit: the browser's name, and resuming a lost session."""

import asyncio
import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState

BROWSER_COOKIE = "collapsescope_browser"
BROWSER_TOKEN = re.compile("[0-9a-f]{64}")
# The longest that browsers allow. Each visit renews it.
_COOKIE_SECONDS = 400 * 86_400


class BrowserCookie:
    """Gives each browser a random secret, which its drafts belong to and no address holds."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _opens_a_page(Request(scope)):
            await self.app(scope, receive, send)
            return
        token = Request(scope).cookies.get(BROWSER_COOKIE, "")
        if not BROWSER_TOKEN.fullmatch(token):
            token = secrets.token_hex(32)
        cookie = f"{BROWSER_COOKIE}={token}; Max-Age={_COOKIE_SECONDS}; Path=/"

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("Set-Cookie", f"{cookie}; HttpOnly; SameSite=Lax")
                headers["Cache-Control"] = "private, no-cache"
            await send(message)

        await self.app(scope, receive, send_with_cookie)


def _opens_a_page(request: Request) -> bool:
    """A tab that is open already asks for the server's health before it connects again."""
    is_page = "text/html" in request.headers.get("accept", "")
    return request.method == "GET" and (is_page or request.url.path.endswith("/_stcore/health"))


class ResumeSessions:
    """Lets the first action count in a tab whose session is gone, as after a restart.

    Streamlit calls back only the widgets that a session has drawn, so a new session drops what the
    browser sends first. Here the page is first drawn unseen, and the action is delivered after it.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A tab that has had a session names it as its third subprotocol.
        if scope["type"] != "websocket" or len(scope["subprotocols"]) < 3:
            await self.app(scope, receive, send)
            return
        connection = _Reconnection(scope["subprotocols"][2], send)
        listening = asyncio.create_task(connection.listen(receive))
        try:
            await self.app(scope, connection.inbox.get, connection.send)
        finally:
            listening.cancel()


class _Reconnection:
    """One WebSocket. `_held` is the browser's request for a run, while the page is drawn unseen."""

    def __init__(self, earlier_session: str, send: Send) -> None:
        self.inbox: asyncio.Queue[Message] = asyncio.Queue()
        self._earlier_session = earlier_session
        self._send = send
        self._held: BackMsg | None = None
        self._resumed = False

    async def listen(self, receive: Receive) -> None:
        while True:
            message = await receive()
            request = None if self._resumed else _run_request(message)
            if request is None:
                self.inbox.put_nowait(message)
            else:
                self._hold(request)
            if message["type"] == "websocket.disconnect":
                return

    def _hold(self, request: BackMsg) -> None:
        # The new session knows no fragment yet.
        request.rerun_script.ClearField("fragment_id")
        if self._held is None:
            self._deliver(_without_actions(request))
        else:
            # A later request repeats every value, but no click.
            widgets = request.rerun_script.widget_states.widgets
            named = {widget.id for widget in widgets}
            for widget in self._held.rerun_script.widget_states.widgets:
                if _is_click(widget) and widget.id not in named:
                    widgets.append(widget)
        self._held = request

    def _deliver(self, request: BackMsg) -> None:
        self.inbox.put_nowait({"type": "websocket.receive", "bytes": request.SerializeToString()})

    async def send(self, message: Message) -> None:
        if self._held is not None and message.get("bytes"):
            reply = ForwardMsg.FromString(message["bytes"])
            kind = reply.WhichOneof("type")
            session_lives = reply.new_session.initialize.session_id == self._earlier_session
            is_drawn = (
                kind == "script_finished"
                and reply.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN
            )
            if session_lives or is_drawn:
                self._deliver(self._held)
                self._held, self._resumed = None, True
            # These would put the saved values back in the fields that were just edited.
            if kind in ("delta", "ref_hash", "script_finished"):
                return
        await self._send(message)


def _run_request(message: Message) -> BackMsg | None:
    request: BackMsg = BackMsg.FromString(message.get("bytes") or b"")
    return request if request.HasField("rerun_script") else None


def _is_click(widget: WidgetState) -> bool:
    return "trigger" in (widget.WhichOneof("value") or "")


def _without_actions(request: BackMsg) -> BackMsg:
    """The other values stay, since they say which tabs and panels are open."""
    passive = BackMsg()
    passive.CopyFrom(request)
    widgets = passive.rerun_script.widget_states.widgets
    del widgets[:]
    for widget in request.rerun_script.widget_states.widgets:
        if not (_is_click(widget) or widget.HasField("file_uploader_state_value")):
            widgets.append(widget)
    return passive
