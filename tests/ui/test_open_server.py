"""The server with its defaults: on loopback, with no sign-in."""

import csv
import io
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from pypdf import PdfReader

from qadaemon.service.judge.alerting import clear_system_alert, raise_system_alert
from qadaemon.service.judge.scheduler import tick
from tests.ui.clients import Client
from tests.ui.sites import DAYS, DRIFTING, ODD, STEADY, copy_site, serving


@pytest.fixture(scope="module")
def site(history, tmp_path_factory):
    return copy_site(history, tmp_path_factory.mktemp("open"))


@pytest.fixture(scope="module")
def client(site):
    with serving(site) as (process, port):
        yield Client(port)
        process.stdin.close()
        assert process.wait(60) == 0, "The server must stop when its parent is gone."


def get(client, path, **query):
    return client.request(f"{path}?{urlencode(query)}")


def test_foreign_hosts_and_origins_are_refused(client):
    own = {"Origin": f"http://127.0.0.1:{client.port}"}
    other = {"Origin": f"http://127.0.0.1:{client.port - 1}"}
    for path in ("/", "/api/scanners", "/_stcore/metrics", "/records/sessions.csv"):
        assert client.status(path, own) == client.status(path, {"Host": "localhost:9000"}) == 200
        for headers in (other, {"Origin": "null"}, {"Host": "other.invalid"}, {"Host": "localhost.other.invalid"}):
            assert client.status(path, headers) == 403
    assert client.websocket_opens(own)
    assert not client.websocket_opens(other)


def test_answers_forbid_framing_outside_content_and_caching(client):
    headers = client.request("/").headers
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"


def test_health_follows_the_heartbeat_and_system_alerts(client, site):
    def health():
        reply = client.request("/api/health")
        return reply.status, reply.json()["status"]

    tick(site, datetime.now(UTC) - timedelta(minutes=5))
    assert health() == (503, "down")
    tick(site, datetime.now(UTC))
    assert health() == (200, "ok")
    raise_system_alert(site, "disk", "The disk is full.")
    assert health() == (503, "failing")
    clear_system_alert(site, "disk")


def test_scanners_come_worst_first_and_lead_to_their_sessions_and_alerts(client):
    worst = client.request("/api/scanners").json()["scanners"][0]
    session = client.request(f"/api/sessions/{worst['last_session_id']}").json()
    alerts = get(client, "/api/alerts", scanner=DRIFTING, live="true").json()["alerts"]

    assert (worst["scanner"], worst["drifting"]) == (DRIFTING, True)
    assert (session["scanner"], session["acquired_at"]) == (DRIFTING, worst["last_session_at"])
    assert "nps" in {curve["kind"] for curve in session["curves"]}
    assert [alert["metric"] for alert in alerts] == ["noise_sd"]


def test_sessions_trends_and_csv_give_the_same_values_for_whole_days(client):
    today = datetime.now(UTC).date()
    days = {"scanner": STEADY, "since": today - timedelta(days=3), "until": today - timedelta(days=1)}
    sessions = get(client, "/api/sessions", **days).json()["sessions"]
    rows = csv.DictReader(io.StringIO(get(client, "/records/sessions.csv", **days).body.decode("utf-8-sig")))
    (trend,) = get(client, "/api/trends", scanner=STEADY, metric="noise_sd").json()["trends"]

    noise = [each["value"] for session in sessions for each in session["measurements"] if each["metric"] == "noise_sd"]
    assert len(noise) == 3
    assert noise == [float(row["value"]) for row in rows if row["metric"] == "noise_sd"]
    assert noise == [point["value"] for point in trend["points"][DAYS - 4 : DAYS - 1]]


def test_a_log_downloads_under_a_safe_name(client):
    reply = get(client, "/records/monthly.pdf", scanner=ODD, month=f"{datetime.now(UTC):%Y-%m}")

    assert "/" not in reply.headers["Content-Disposition"]
    assert "Monthly CT QC log" in PdfReader(io.BytesIO(reply.body)).pages[0].extract_text()


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/api/sessions?since=yesterday", 400, "since"),
        ("/api/sessions?scaner=CT", 400, "scaner"),
        ("/api/sessions?limit=5001", 400, "5000"),
        ("/api/sessions?scanner=nobody", 404, "nobody"),
        ("/api/sessions/99999", 404, "99999"),
        (f"/api/sessions/{10**30}", 400, "id"),
        ("/api/session", 404, "path"),
        ("/records/monthly.pdf?scanner=Acme+One+1&month=2026-13", 400, "2026-13"),
    ],
)
def test_a_wrong_query_is_explained(client, path, status, cause):
    reply = client.request(path)
    assert reply.status == status
    assert cause in reply.json()["error"]


def test_the_api_takes_no_changes(client):
    assert client.request("/api/alerts", method="POST").status == 405
