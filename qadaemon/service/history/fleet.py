"""Every scanner at a glance, and whether anybody is watching them."""

from datetime import UTC, datetime, time, timedelta
from typing import Any, get_args

from qadaemon.model.oversight import Alert, Fleet, Health, ScannerStatus, Standing
from qadaemon.monitoring.calendar import out_of_service
from qadaemon.monitoring.standing import answer_for, standing_of
from qadaemon.service.history.scanners import known_keys
from qadaemon.service.judge.episodes import CLOCK_SLACK
from qadaemon.service.site import Site
from qadaemon.store import alerts, events, marks, outbox, sessions
from qadaemon.store.database import Database

SILENCE = timedelta(minutes=3)
"""A daemon whose last heartbeat is older than this is taken for dead."""


def scanners(site: Site) -> tuple[str, ...]:
    """The names of the scanners that have sent images or that the configuration lists."""
    with site.read() as db:
        return tuple(map(site.config.scanner_name, known_keys(site, db)))


def fleet(site: Site, now: datetime | None = None) -> Fleet:
    """Every scanner with today's answer and its live alerts, worst first."""
    now = now or datetime.now(UTC)
    with site.read() as db:
        live = alerts.listed(db, site.config.scanner_name, None, True)
        statuses = [_status(site, db, key, live, now) for key in known_keys(site, db)]
        statuses.sort(key=lambda status: get_args(Standing).index(status.standing))
        return Fleet(scanners=tuple(statuses), health=_health(db, live, now))


def health(site: Site, now: datetime | None = None) -> Health:
    """Whether the daemon is running, and what it cannot do."""
    with site.read() as db:
        return _health(db, alerts.listed(db, site.config.scanner_name, None, True), now or datetime.now(UTC))


def _health(db: Database, live: list[Alert], now: datetime) -> Health:
    heartbeat = marks.get(db, marks.HEARTBEAT)
    return Health(
        daemon_running=heartbeat is not None and abs(now - heartbeat) <= SILENCE,
        last_heartbeat=heartbeat,
        unsent_messages=outbox.count_waiting(db),
        system_alerts=tuple(alert for alert in live if alert.kind == "system"),
    )


def _status(site: Site, db: Database, key: str, live: list[Alert], now: datetime) -> ScannerStatus:
    namer, zone = site.config.scanner_name, site.config.zone(key)
    midnight = datetime.combine(now.astimezone(zone).date(), time(), zone)
    tomorrow = midnight + timedelta(days=1)
    routine: dict[str, Any] = {"scanner": key, "role": "routine"}
    today = sessions.current(db, namer, since=midnight, until=tomorrow, excluded="", **routine)
    last = sessions.current(db, namer, until=now + CLOCK_SLACK, limit=1, **routine)
    own = tuple(alert for alert in live if alert.scanner == namer(key))
    answer, reasons = answer_for(today, own, out_of_service(events.recorded(db, namer, key), now))
    if answer == "not-scanned":
        # The day's scan may have gone to the reference title by mistake.
        astray = sessions.current(db, namer, since=midnight, until=tomorrow, scanner=key, verdict="rescan", excluded="")
        answer, reasons = answer_for(astray, own, None)
    return ScannerStatus(
        scanner=namer(key),
        identity=key,
        standing=standing_of(answer, own),
        answer=answer,
        reasons=reasons,
        drifting=bool(own) and any(episode.drifting for episode in alerts.episodes(db, key)),
        last_session=last[0] if last else None,
        alerts=own,
    )
