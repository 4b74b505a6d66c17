"""Kills a daemon again and again while it works, and then counts what is missing."""

import json
import random
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from filelock import FileLock, Timeout

from qadaemon.service.history.fleet import health
from qadaemon.service.history.results import list_sessions
from qadaemon.service.intake.inbox import list_inbox
from qadaemon.service.intake.status import daemon_status
from qadaemon.service.judge.alerting import list_alerts
from qadaemon.service.site import open_site
from qadaemon.service.upkeep import database_damage
from tests.daemon.process import served, wait_for
from tests.daemon.ways import associate, send
from tests.dicom.samples import changed, patient, save, water

PHASES = ("receiving", "analysing", "committing", "notifying")
OPTIONS = ("--no-dashboard", "--settle", "0.1")
IMAGES = 6


class _Pager(BaseHTTPRequestHandler):
    def do_POST(self):
        with suppress(OSError, ValueError):
            title = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["title"]
            if self.server.on_request():
                self.server.delivered.append(title)
                self.send_response(200)
                self.end_headers()

    def log_message(self, *_):
        pass


def kill_repeatedly(folder, kills, seed):
    """Returns the number of kills that struck in each phase, and the counts of all that must be zero."""
    rng, unanswered, struck, orphans = random.Random(seed), [], Counter(), 0
    with ThreadingHTTPServer(("127.0.0.1", 0), _Pager) as pager:
        pager.delivered = []
        threading.Thread(target=pager.serve_forever, daemon=True).start()
        (folder / "data").mkdir()
        route = f'[[routes]]\nname = "pager"\nurl = "json://127.0.0.1:{pager.server_port}"'
        (folder / "data" / "qadaemon.toml").write_text(route)
        site = open_site(folder / "data", create=True)
        for turn in range(kills):
            # Each turn's water reads 20 HU, which must raise an alert. Every fifth is a patient.
            images = (patient if turn % 5 == 2 else water)(seed=turn % 7)
            images = changed(images, DeviceSerialNumber=f"no{turn}x", RescaleIntercept=-1004)
            unanswered += save(images, folder / "console")
            pager.on_request = lambda: True
            with served(site.data, *OPTIONS) as daemon:
                struck[_strike(site, daemon, pager, unanswered, PHASES[turn % 4], rng)] += 1
            orphans += len(daemon.orphans())
        pager.on_request = lambda: True
        _finish(site, unanswered)
        pager.shutdown()
    return struck, _losses(site, kills, pager.delivered) | {"processes left running": orphans}


def _strike(site, daemon, pager, unanswered, phase, rng):
    """Send, and kill at a random moment of a phase. Returns the phase, or "idle" if the moment was missed."""
    if phase == "receiving":
        timer = threading.Timer(rng.uniform(0, 0.01), daemon.process.kill)
        _send(daemon.port, unanswered, rng.randrange(len(unanswered)), timer)
        return phase
    if phase == "notifying":
        # The message is on its way, and is lost with the daemon.
        pager.on_request = daemon.process.kill
        _send(daemon.port, unanswered)
        return phase if wait_for(daemon.process.poll, 30) else "idle"
    # What the last kill left is finished first, so that the next write is that of a new result.
    wait_for(lambda: daemon_status(site).idle)
    _send(daemon.port, unanswered)
    wait_for(lambda: not daemon_status(site).receiving, pause_s=0.01)
    if phase == "committing":
        lock = FileLock(f"{site.database}.write-lock")
        wait_for(lambda: _is_held(lock), 10, 0.001)
    time.sleep(rng.uniform(0, 0.008 if phase == "committing" else 0.03))
    daemon.process.kill()
    daemon.process.wait()
    return phase if daemon_status(site).waiting else "idle"


def _is_held(lock):
    with suppress(Timeout), lock.acquire(timeout=0):
        return False
    return True


def _send(port, unanswered, doomed=None, timer=None):
    """As a console does: an image is sent again until it has been answered with success, and never after."""
    association = associate(port, unanswered)
    # pynetdicom can miss the end of a connection, and would then wait half a minute for an answer.
    association.dimse_timeout = 2
    for index, path in enumerate(list(unanswered)):
        if index == doomed:
            timer.start()
        with suppress(RuntimeError):
            if association.is_established and association.send_c_store(path).get("Status") == 0:
                unanswered.remove(path)
    if timer:
        timer.join()
    association.abort()


def _finish(site, unanswered):
    with served(site.data, *OPTIONS) as daemon:
        assert not unanswered or set(send(daemon.port, unanswered)) == {0}
        wait_for(lambda: daemon_status(site).idle and not health(site).unsent_messages, 600, 0.2)


def _losses(site, kills, delivered):
    counted = Counter()
    for session in list_sessions(site):
        counted[session.scanner] += session.images if session.phantom else 0
    for item in list_inbox(site):
        counted[item.scanner] += item.images
    scanners = [f"Acme One no{turn}x" for turn in range(kills)]
    raised = {alert.scanner for alert in list_alerts(site, live=True) if alert.kind in ("limit", "unrecognised")}
    return {
        "images lost": sum(max(IMAGES - counted[scanner], 0) for scanner in scanners),
        "images counted twice": sum(max(counted[scanner] - IMAGES, 0) for scanner in scanners),
        "alerts not raised": len(set(scanners) - raised),
        "alerts not delivered": sum(not any(scanner in title for title in delivered) for scanner in scanners),
        "database faults": int(bool(database_damage(site))),
    }
