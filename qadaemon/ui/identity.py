"""Works out who sent a request: by token, by signed cookie, or on the word of the hospital's proxy."""

import hashlib
import secrets

from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.requests import HTTPConnection

from qadaemon.model.user import Account, User
from qadaemon.service.accounts import check_token, find_account
from qadaemon.service.site import Site

COOKIE = "qadaemon"
TOKEN_PATHS = ("/api/", "/records/")


class Identities:
    """The sign-ins of one run of the server. Its key is never stored, so a restart signs everybody out."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._settings = site.config.dashboard
        self._signer = URLSafeTimedSerializer(secrets.token_bytes(32), signer_kwargs={"digest_method": hashlib.sha256})
        self._signed_out: set[str] = set()
        self.lifetime_s = round(self._settings.sign_in_hours * 3600)

    def identify(self, connection: HTTPConnection) -> User | None:
        """The user behind a request from a permitted peer, or None if it proves no identity."""
        if self._settings.sign_in == "none":
            return User(name="", role="physicist")
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        offered = scheme.lower() == "bearer" and connection.scope["path"].startswith(TOKEN_PATHS)
        if offered and (user := check_token(self._site, token.strip())):
            return user
        return self._from_proxy(connection) if self._settings.sign_in == "proxy" else self._from_cookie(connection)

    def sign_in(self, account: Account) -> str:
        """The cookie for an account whose password has been checked."""
        return self._signer.dumps([account.user.name, _password_mark(account), secrets.token_hex(16)])

    def sign_out(self, connection: HTTPConnection) -> None:
        """Make this request's cookie worthless, copies included."""
        if claim := self._claim(connection):
            self._signed_out.add(claim[2])

    def _claim(self, connection: HTTPConnection) -> list[str] | None:
        try:
            claim: list[str] = self._signer.loads(connection.cookies.get(COOKIE, ""), max_age=self.lifetime_s)
        except BadData:
            return None
        return None if claim[2] in self._signed_out else claim

    def _from_cookie(self, connection: HTTPConnection) -> User | None:
        claim = self._claim(connection)
        account = find_account(self._site, claim[0]) if claim else None
        return account.user if claim and account and claim[1] == _password_mark(account) else None

    def _from_proxy(self, connection: HTTPConnection) -> User | None:
        settings = self._settings
        names, lists = (_values(connection, header) for header in (settings.user_header, settings.groups_header))
        # A second value means that the proxy passed on one from the browser.
        if len(names) != 1 or not names[0] or len(lists) > 1:
            return None
        groups = {group.strip() for value in lists for group in value.split(",")}
        is_physicist = names[0] in settings.physicists or not groups.isdisjoint(settings.physicist_groups)
        return User(name=names[0], role="physicist" if is_physicist else "viewer")


def _values(connection: HTTPConnection, header: str) -> list[str]:
    wanted = header.lower().encode()
    return [value.decode(errors="replace").strip() for name, value in connection.headers.raw if name == wanted]


def _password_mark(account: Account) -> str:
    """Changes with the password, and tells nothing about it."""
    return hashlib.sha256(account.password_hash.encode()).hexdigest()[:16]
