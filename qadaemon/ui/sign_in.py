"""The sign-in form for local accounts."""

import asyncio
import logging
import re
import time
from collections import deque
from html import escape
from pathlib import Path
from string import Template
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from qadaemon.service.accounts import check_password, tidy_name
from qadaemon.service.site import Site
from qadaemon.ui.gate import SIGN_IN_PATH
from qadaemon.ui.identity import COOKIE, Identities

MAX_FAILURES = 10
FAILURE_WINDOW_S = 300
MAX_FORM_BYTES = 8192

_PAGE = Template(Path(__file__).with_name("sign_in.html").read_text(encoding="utf-8"))
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
_log = logging.getLogger(__name__)


class SignIn:
    """The routes that sign people in and out, and the count of recent wrong passwords."""

    def __init__(self, site: Site, identities: Identities) -> None:
        self._site = site
        self._identities = identities
        self._failures: deque[tuple[float, str]] = deque()
        self._one_at_a_time = asyncio.Lock()  # each check takes 64 MB
        self.routes = [
            Route(SIGN_IN_PATH, self._sign_in, methods=["GET", "POST"]),
            Route("/sign-out", self._sign_out, methods=["POST"]),
        ]

    async def _sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return self._form()
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_FORM_BYTES:
                return self._form("That is too long for a name and a password.", 413)
        fields = dict(parse_qsl(body.decode(errors="replace")))
        async with self._one_at_a_time:
            return await self._check(request, fields.get("name", ""), fields.get("password", ""))

    async def _check(self, request: Request, name: str, password: str) -> Response:
        now, who = time.monotonic(), tidy_name(name).casefold()
        while self._failures and self._failures[0][0] < now - FAILURE_WINDOW_S:
            self._failures.popleft()
        if sum(failed == who for _, failed in self._failures) >= MAX_FAILURES:
            return self._form(f"Too many wrong passwords. Try again in {FAILURE_WINDOW_S // 60} minutes.", 429)
        account = await run_in_threadpool(check_password, self._site, name, password)
        if account is None:
            self._failures.append((now, who))
            # Not the name: people type their password there.
            _log.warning("A sign-in from %s failed.", request.scope["client"][0])
            return self._form("The name or the password is wrong.", 401)
        target = request.query_params.get("next", "/")
        response = RedirectResponse(target if _OWN_PATH.fullmatch(target) else "/", 303)
        secure = self._site.config.dashboard.address.startswith("https:")
        cookie = self._identities.sign_in(account)
        response.set_cookie(COOKIE, cookie, self._identities.lifetime_s, secure=secure, httponly=True, samesite="lax")
        return response

    async def _sign_out(self, request: Request) -> Response:
        self._identities.sign_out(request)
        response = RedirectResponse(SIGN_IN_PATH, 303)
        response.delete_cookie(COOKIE)
        return response

    def _form(self, problem: str = "", status: int = 200) -> Response:
        site = "Simulated data" if self._site.simulated else self._site.config.site.name or "CT quality assurance"
        return HTMLResponse(_PAGE.substitute(site=escape(site), problem=escape(problem)), status)
