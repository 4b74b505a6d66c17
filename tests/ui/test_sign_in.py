"""Sign-in, against real servers."""

import socket
import ssl
import time

import pytest
import trustme
from starlette.requests import HTTPConnection
from websockets.exceptions import ConnectionClosed

from qadaemon.errors import ConfigError
from qadaemon.service import accounts
from qadaemon.ui.identity import COOKIE, Identities
from qadaemon.ui.server import build_server
from qadaemon.ui.sign_in import MAX_FAILURES
from tests.ui.clients import Client, draw
from tests.ui.sites import copy_site, serving

PASSWORD = "correct horse battery"
GUARDED = ("/", "/session?id=1", "/api/health", "/api/sessions", "/records/sessions.csv", "/_stcore/metrics")
HTTPS = 'certificate = "cert.pem"\nprivate_key = "key.pem"\n'


@pytest.fixture(scope="module")
def site(history, tmp_path_factory):
    return copy_site(history, tmp_path_factory.mktemp("accounts"), dashboard=f'sign_in = "accounts"\n{HTTPS}')


@pytest.fixture(scope="module")
def client(site):
    authority, tls = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(tls)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(site.data / "cert.pem")
    certificate.private_key_pem.write_to_path(site.data / "key.pem")
    accounts.add_account(site, "Zoë", PASSWORD, role="physicist", actor="test")
    with serving(site) as (_, port):
        yield Client(port, tls)


def sign_in(client, name, password=PASSWORD, query=""):
    return client.request(f"/sign-in{query}", method="POST", form={"name": name, "password": password})


def cookie(reply):
    return {"Cookie": reply.headers["Set-Cookie"].partition(";")[0]}


def test_nothing_is_served_without_signing_in(client):
    claims = ({}, {"Cookie": f"{COOKIE}=made.up"}, {"Authorization": "Bearer x"}, {"X-Qadaemon-User": "physicist:x"})
    for headers in claims:
        assert {client.status(path, headers) for path in (*GUARDED, "/media/a.pdf", "/assets/links.js")} == {401}
        assert not client.websocket_opens(headers)


def test_a_shared_link_survives_signing_in_and_signing_out_ends_the_cookie(client):
    form = client.request("/session?id=1", {"Accept": "text/html"}).headers["Location"]
    reply = sign_in(client, " zoë ", query=form.removeprefix("/sign-in"))

    assert reply.headers["Location"] == "/session?id=1"
    assert {"httponly", "secure", "samesite=lax"} <= set(reply.headers["Set-Cookie"].lower().split("; "))
    assert {client.status(path, cookie(reply)) for path in GUARDED} == {200}
    client.request("/sign-out", cookie(reply), method="POST")
    assert client.status("/", cookie(reply)) == 401


def test_signing_in_never_leads_to_another_site(client):
    assert sign_in(client, "Zoë", query="?next=//other.invalid").headers["Location"] == "/"


def test_guessing_is_stopped(client, site):
    accounts.add_account(site, "guessed", PASSWORD, role="viewer", actor="test")

    assert {sign_in(client, "guessed", f"guess {n}").status for n in range(MAX_FAILURES)} == {401}
    assert sign_in(client, "Guessed").status == 429
    assert sign_in(client, "x" * 10_000).status == 413


def test_a_viewer_gets_no_forms_whatever_the_browser_claims(client, site):
    accounts.add_account(site, "viewer", PASSWORD, role="viewer", actor="test")

    with client.websocket(cookie(sign_in(client, "viewer")) | {"X-Qadaemon-User": "physicist:x"}) as link:
        drawn = draw(link, "events")
    assert "viewer (viewer)" in drawn
    assert "Record the event" not in drawn


def test_an_open_page_ends_with_its_role_and_a_cookie_with_its_password(client, site):
    accounts.add_account(site, "leaver", PASSWORD, role="physicist", actor="test")
    headers = cookie(sign_in(client, "leaver"))

    with client.websocket(headers) as link:
        assert "Record the event" in draw(link, "events")
        accounts.set_role(site, "leaver", "viewer", actor="test")
        with pytest.raises(ConnectionClosed):
            draw(link, "events")
    assert client.status("/", headers) == 200
    accounts.set_password(site, "leaver", "another long password", actor="test")
    assert client.status("/", headers) == 401


def test_a_token_reads_the_api_alone_until_revoked(client, site):
    headers = {"Authorization": f"Bearer {accounts.add_token(site, 'monitoring', actor='test')}"}

    assert [client.status(path, headers) for path in ("/api/scanners", "/records/sessions.csv", "/")] == [200, 200, 401]
    assert not client.websocket_opens(headers)
    accounts.remove_token(site, "monitoring", actor="test")
    assert client.status("/api/scanners", headers) == 401


def test_a_cookie_expires(client, site, monkeypatch):
    identities = Identities(site)
    header = f"{COOKIE}={identities.sign_in(accounts.find_account(site, 'Zoë'))}".encode()
    request = HTTPConnection({"type": "http", "path": "/", "headers": [(b"cookie", header)]})

    assert identities.identify(request).name == "Zoë"
    later = time.time() + 12 * 3600 + 5
    monkeypatch.setattr(time, "time", lambda: later)
    assert identities.identify(request) is None


def test_only_the_proxy_may_name_a_user(history, tmp_path):
    try:
        socket.create_server(("127.0.0.2", 0)).close()
    except OSError:
        pytest.skip("This system has one loopback address.")
    settings = 'sign_in = "proxy"\nproxies = ["127.0.0.2"]\nurl = "https://qa.invalid"\nphysicist_groups = ["physics"]'
    user = {"X-Forwarded-User": "kim"}
    with serving(copy_site(history, tmp_path, dashboard=settings)) as (_, port):
        proxy, stranger = Client(port, source="127.0.0.2"), Client(port)

        assert stranger.status("/", user | {"X-Forwarded-For": "127.0.0.2"}) == 403
        assert not stranger.websocket_opens(user)
        assert proxy.status("/") == 401
        assert proxy.status("/api/scanners", user | {"Host": "qa.invalid", "Origin": "https://qa.invalid"}) == 200
        for groups, role in (("staff", "viewer"), ("staff, physics", "physicist")):
            with proxy.websocket(user | {"X-Forwarded-Groups": groups}) as link:
                assert f"kim ({role})" in draw(link, "audit")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('host = "0.0.0.0"', "needs sign-in"),
        ('url = "https://qa.invalid"', "needs sign-in"),
        ('proxies = ["127.0.0.1"]', "needs sign-in"),
        ('host = "::"\nsign_in = "accounts"', "needs HTTPS"),
        (f'host = "0.0.0.0"\nsign_in = "accounts"\n{HTTPS}', "Set `url`"),
        ('sign_in = "proxy"', "needs `proxies`"),
        ('sign_in = "proxy"\nproxies = ["0.0.0.0/0"]', "every address"),
        ('sign_in = "accounts"', "Nobody could sign in"),
        (HTTPS, "cert.pem"),
    ],
)
def test_it_refuses_to_start_unsafely(history, tmp_path, settings, cause):
    with pytest.raises(ConfigError, match=cause):
        build_server(copy_site(history, tmp_path, dashboard=settings, alive=False))
