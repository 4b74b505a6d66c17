"""Results made up from numbers, and a site to record them in."""

from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np

from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.results import Measurement, SessionResult
from qadaemon.service.history import results
from qadaemon.service.judge import alerting
from qadaemon.service.judge.recording import record_results
from qadaemon.service.site import open_site

SCANNER = Scanner(maker="Acme", model="One", serial="7")
PROTOCOL = Protocol(kv=120, tube_current_ma=200, thickness_mm=5, fov_mm=250, matrix=512, kernel="B30")
MONDAY = datetime(2026, 1, 5, 7, tzinfo=UTC)
NAMED = '[[scanners]]\nidentity = "Acme One 7"\nname = "CT 1"\n'
# Nothing is sent unless a test delivers the outbox.
ROUTE = '[[routes]]\nname = "physics"\nurl = "unused://"\n'
ACTOR = "physicist"


def on(day):
    return MONDAY + timedelta(days=day)


def measured(metric, value, target="background", method="roi", **fields):
    return Measurement(metric=metric, target=target, method=method, value=value, **{"unit": "HU"} | fields)


def result(day=0, *, noise=5.0, water=0.0, texture=0.3, more=(), **fields):
    usual = (
        measured("noise_sd", noise),
        measured("ct_number", water, "water"),
        measured("nps_fav", texture, unit="1/mm"),
    )
    defaults = {
        "scanner": SCANNER,
        "protocol": PROTOCOL,
        "acquired_at": on(day),
        "role": "routine",
        "software": "1.0",
        "scan_indices": (0,),
        "images": 4,
        "phantom": "water",
        "measurements": (*usual, *more),
    }
    return SessionResult(**defaults | fields)


def scattered(day, *, noise=5.0, **fields):
    """With 0.7% of day-to-day variation in the noise."""
    return result(day, noise=noise * (1 + 0.007 * np.random.default_rng(day).standard_normal()), **fields)


class Clinic:
    """A site that records each result as a batch of its own, unless told which."""

    def __init__(self, folder, config=NAMED + ROUTE):
        self.folder, self.batches = folder, count(1)
        self.configure(config)

    def configure(self, config):
        (self.folder / "qadaemon.toml").write_text(f'[site]\ntime_zone = "UTC"\n{config}', encoding="utf-8")
        self.site = open_site(self.folder, create=True)

    def record(self, *found, batch=None, notify=True, now=None):
        with self.site.write() as db:
            ids = record_results(self.site, db, batch or next(self.batches), found, notify=notify, now=now or on(300))
        return results.get_session(self.site, ids[0]) if ids else None

    def run(self, days, **fields):
        return [self.record(scattered(day, **fields)) for day in days]

    def alerts(self, **filters):
        return alerting.list_alerts(self.site, **filters)

    def messages(self):
        with self.site.read() as db:
            return [title for (title,) in db.execute("SELECT title FROM outbox WHERE due_at IS NOT NULL ORDER BY id")]
