import json
import logging
import socket
import threading
from dataclasses import replace
from datetime import timedelta
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from qadaemon.cli import main
from qadaemon.errors import StorageError
from qadaemon.model.acquisition import Scanner
from qadaemon.service.history import fleet
from qadaemon.service.judge.notifications import deliver, unusable_routes
from qadaemon.service.site import Site, open_site
from tests.monitoring.results import NAMED, PROTOCOL, Clinic, measured, on, result

NOW = on(300)
TOKEN = "s3cr3t-t0ken"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = 500 if self.path in self.server.broken else 200
        if status == 200:
            self.server.received.append((self.path, body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.received, server.broken = [], set()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def mail():
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    controller = Controller(Inbox(), hostname="127.0.0.1", port=port)
    controller.start()
    yield controller
    controller.stop()


def route(hook, name, more=""):
    return f'[[routes]]\nname = "{name}"\nurl = "json://127.0.0.1:{hook.server_port}/{name}/{TOKEN}"\n{more}\n'


def test_an_email_arrives_once_and_header_text_stays_text(tmp_path, mail):
    url = f"mailto://127.0.0.1:{mail.port}?from=qa@example.org&to=physics@example.org"
    clinic = Clinic(tmp_path, f'[[routes]]\nname = "mail"\nurl = "{url}"\n')
    scanner = Scanner(station="Łódź\r\nBcc: x@example.org")
    clinic.record(result(water=9, scanner=scanner, protocol=replace(PROTOCOL, kernel="<img src=x>")))
    for _ in range(2):
        deliver(clinic.site, NOW)

    [message] = mail.handler
    assert (message["Subject"], message["Bcc"]) == ("FAIL: Łódź Bcc: x@example.org, outside limits", None)
    assert message.get_content_type() == "text/plain"
    assert all(words in message.get_content() for words in ("<img src=x>", "/alerts?id=1"))


def test_routes_choose_by_scanner_and_severity(tmp_path, hook):
    routes = route(hook, "all") + route(hook, "pager", 'severity = "fail"') + route(hook, "own", 'scanners = ["CT 1"]')
    clinic = Clinic(tmp_path, NAMED + routes)
    clinic.record(result(more=[measured("uniformity", 6.0)]))
    clinic.record(result(water=9, scanner=Scanner(station="CT 2")))
    deliver(clinic.site, NOW)
    assert [(path.split("/")[1], body["title"]) for path, body in hook.received] == [
        ("all", "Warning: CT 1, outside limits"),
        ("own", "Warning: CT 1, outside limits"),
        ("all", "FAIL: CT 2, outside limits"),
        ("pager", "FAIL: CT 2, outside limits"),
    ]


def test_a_broken_route_is_retried_across_restarts_is_reported_and_leaks_no_secret(tmp_path, hook, caplog):
    caplog.set_level(logging.DEBUG)
    clinic = Clinic(tmp_path, NAMED + route(hook, "flaky") + route(hook, "sound"))
    hook.broken.add(f"/flaky/{TOKEN}")
    clinic.record(result(water=9))
    for hour in range(4):
        deliver(open_site(tmp_path), NOW + timedelta(hours=hour))
    assert [body["title"] for _, body in hook.received] == [
        "FAIL: CT 1, outside limits",
        "FAIL: qadaemon, system problem",
    ]
    assert '"flaky"' in fleet.health(clinic.site).system_alerts[0].message

    hook.broken.clear()
    deliver(clinic.site, NOW + timedelta(hours=3, seconds=1))
    assert len(hook.received) == 2
    deliver(clinic.site, NOW + timedelta(hours=4))
    assert (hook.received[2][0], hook.received[2][1]["title"]) == (f"/flaky/{TOKEN}", "FAIL: CT 1, outside limits")
    health = fleet.health(clinic.site)
    assert (health.system_alerts, health.unsent_messages) == ((), 0)
    assert "flaky" in caplog.text
    assert TOKEN not in caplog.text + repr(clinic.site.config)
    assert all(TOKEN.encode() not in path.read_bytes() for path in tmp_path.glob("qadaemon.db*"))


def test_nothing_is_sent_that_could_not_be_noted_as_sent(tmp_path, hook, monkeypatch):
    def full(*_):
        raise StorageError("database or disk is full")

    clinic = Clinic(tmp_path, route(hook, "all"))
    clinic.record(result(water=9))
    monkeypatch.setattr(Site, "write", full)
    with pytest.raises(StorageError):
        deliver(clinic.site, NOW)
    assert hook.received == []


def test_nothing_is_sent_when_nothing_is_wrong(tmp_path, hook):
    clinic = Clinic(tmp_path, route(hook, "all"))
    clinic.run(range(3))
    deliver(clinic.site, NOW)
    assert hook.received == []


def test_the_test_message_reports_each_route_without_its_address(tmp_path, hook, capsys):
    clinic = Clinic(tmp_path, route(hook, "good") + f'[[routes]]\nname = "typo"\nurl = "jsno://{TOKEN}"\n')
    assert main(["alerts", "--data", str(tmp_path), "--test"]) == 1
    out, err = capsys.readouterr()
    assert "good: sent." in out
    assert "typo: NOT sent" in out
    assert TOKEN not in out + err
    assert (len(hook.received), unusable_routes(clinic.site)) == (1, ("typo",))
