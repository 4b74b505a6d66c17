"""The daemon's timed work. It can run at any time and any number of times."""

from datetime import datetime, timedelta

from qadaemon.model.reference import REFERENCE_VERSION
from qadaemon.service.history.fleet import SILENCE
from qadaemon.service.history.scanners import known_keys
from qadaemon.service.intake.reanalysis import queue_batches
from qadaemon.service.judge.alerting import Desk
from qadaemon.service.judge.missed import check_missed
from qadaemon.service.site import Site
from qadaemon.store import marks, references

_RESUMED = "resumed"
# After downtime, consoles resend and the backlog is analysed. Only then is a missing scan really missing.
_CATCH_UP = timedelta(minutes=10)
_WORTH_TELLING = timedelta(hours=1)


def tick(site: Site, now: datetime) -> None:
    """Beat the heart, and look for missed QC and for references of another release."""
    with site.write() as db:
        desk = Desk(site=site, db=db, now=now)
        _beat(desk)
        resumed = marks.get(db, _RESUMED)
        if resumed is None or abs(now - resumed) >= _CATCH_UP:
            for scanner in known_keys(site, db):
                check_missed(desk, scanner)
        _prepare_references_again(desk)


def _beat(desk: Desk) -> None:
    last = marks.get(desk.db, marks.HEARTBEAT)
    marks.put(desk.db, marks.HEARTBEAT, desk.now)
    if last is None or desk.now - last <= SILENCE:
        return
    marks.put(desk.db, _RESUMED, desk.now)
    if desk.now - last >= _WORTH_TELLING:
        start, end = (f"{at.astimezone(desk.site.config.zone()):%Y-%m-%d %H:%M}" for at in (last, desk.now))
        message = f"qadaemon was not running from {start} to {end}. Send any QC scans of that time again."
        desk.close(desk.raise_system("downtime", message, "warn"))


def _prepare_references_again(desk: Desk) -> None:
    """Once for each reference that another release prepared in its own way."""
    for session_id, batch_id in references.of_other_versions(desk.db):
        mark = f"reference {session_id} to version {REFERENCE_VERSION}"
        if marks.get(desk.db, mark) is None:
            marks.put(desk.db, mark, desk.now)
            queue_batches(desk.db, [batch_id])
