"""The one gate before pages, WebSocket, downloads and API."""

import re
from ipaddress import ip_address, ip_network
from urllib.parse import quote, urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qadaemon.model.user import User
from qadaemon.settings.dashboard import DashboardSettings, is_loopback
from qadaemon.ui.identity import TOKEN_PATHS, Identities

USER_HEADER = "x-qadaemon-user"
"""How the gate tells a page who is looking, as ``role:name``. What a browser sends under this name is replaced."""
SIGN_IN_PATH = "/sign-in"

_POLICY_VIOLATION = 1008
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_STREAMLIT_SCRIPT = "sha256-THxz9J9+wf7rhwR2YkXJoSZ13UCmYyC+3lNDv2+8ugA="  # the one line inline in its index.html
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; "
        f"script-src 'self' '{_STREAMLIT_SCRIPT}'; "
        "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Gate:
    """ASGI middleware that checks the peer, the Host and Origin headers and the sign-in, in that order."""

    def __init__(self, app: ASGIApp, *, settings: DashboardSettings, identities: Identities) -> None:
        self._app = app
        self._settings = settings
        self._identities = identities
        self._proxies = [ip_network(proxy) for proxy in settings.proxies]
        self._hosts = {settings.host, urlsplit(settings.address).hostname}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        connection, send = HTTPConnection(scope), _with_headers(send, scope["path"])
        if objection := self._objection(connection):
            return await _refuse(PlainTextResponse(objection, 403), scope, receive, send)
        if scope["type"] == "http" and scope["path"] == SIGN_IN_PATH and self._settings.sign_in == "accounts":
            return await self._app(scope, receive, send)
        user = await run_in_threadpool(self._identities.identify, connection)
        if user is None:
            return await _refuse(self._ask_to_sign_in(connection), scope, receive, send)
        MutableHeaders(scope=scope)[USER_HEADER] = f"{user.role}:{quote(user.name)}"
        if scope["type"] == "websocket":
            receive = self._while_signed_in(connection, user, receive, send)
        return await self._app(scope, receive, send)

    def _objection(self, connection: HTTPConnection) -> str:
        peer = connection.scope["client"][0]
        if self._proxies and not any(ip_address(peer) in proxy for proxy in self._proxies):
            return f"This dashboard answers only its proxy, at {self._settings.address}. {peer} is not in `proxies`."
        # A foreign Host is how another site would read a loopback server, by pointing its own name here.
        host = connection.headers.get("host", "").lower()
        match = _HOST.fullmatch(host)
        name = (match[1] or match[2]) if match else ""
        if not (is_loopback(name) or name in self._hosts):
            return f"This dashboard answers only at {self._settings.address}."
        scheme = "https" if self._settings.certificate else "http"
        own_origins = (f"{scheme}://{host}", self._settings.address.lower().removesuffix(":443"))
        if any(origin.lower() not in own_origins for origin in connection.headers.getlist("origin")):
            return "Requests from other sites are refused."
        return ""

    def _ask_to_sign_in(self, connection: HTTPConnection) -> Response:
        path = connection.scope["path"]
        if self._settings.sign_in == "accounts" and "text/html" in connection.headers.get("accept", ""):
            target = f"{quote(path)}?{connection.url.query}".removesuffix("?")
            return RedirectResponse(f"{SIGN_IN_PATH}?{urlencode({'next': target})}", 303)
        if path.startswith(TOKEN_PATHS):
            message = "Send a token as `Authorization: Bearer TOKEN`."
            return JSONResponse({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
        hint = f" The proxy must name you in one {self._settings.user_header} header."
        return PlainTextResponse(f"You are not signed in.{hint if self._settings.sign_in == 'proxy' else ''}", 401)

    def _while_signed_in(self, connection: HTTPConnection, user: User, receive: Receive, send: Send) -> Receive:
        """An open page must not outlive its sign-in or its role, so check again at each of its messages."""

        async def checked() -> Message:
            message = await receive()
            is_request = message["type"] == "websocket.receive"
            if is_request and await run_in_threadpool(self._identities.identify, connection) != user:
                await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
                return {"type": "websocket.disconnect", "code": _POLICY_VIOLATION}
            return message

        return checked


async def _refuse(response: Response, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
    else:
        await response(scope, receive, send)


def _with_headers(send: Send, path: str) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.update(_HEADERS)
            if not path.startswith("/static/"):
                headers["Cache-Control"] = "no-store"
        await send(message)

    return sending
