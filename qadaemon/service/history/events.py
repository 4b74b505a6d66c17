"""Service events and out-of-service periods."""

from datetime import UTC, datetime
from typing import get_args

from qadaemon.errors import InputError, UsageError
from qadaemon.model.history import Event, EventKind
from qadaemon.monitoring.calendar import out_of_service
from qadaemon.service.history.baselines import past_moment, start_baselines
from qadaemon.service.history.references import following_references
from qadaemon.service.history.scanners import key_of
from qadaemon.service.judge.alerting import Desk
from qadaemon.service.site import Site
from qadaemon.store import audit, events, setups

RECORDABLE = tuple(kind for kind in get_args(EventKind) if kind != "reference")


def list_events(
    site: Site, scanner: str, *, since: datetime | None = None, until: datetime | None = None
) -> tuple[Event, ...]:
    """What has happened to a scanner, oldest first, with the new software and references that its images show."""
    with site.read() as db:
        start, end = (at and site.config.localized(at, scanner) for at in (since, until))
        return tuple(events.between(db, site.config.scanner_name, key_of(site, db, scanner), start, end))


def record_event(  # noqa: PLR0913
    site: Site,
    scanner: str,
    kind: EventKind,
    *,
    actor: str,
    text: str,
    at: datetime | None = None,
    until: datetime | None = None,
    new_baselines: bool = False,
) -> int:
    """Record an event (default: now), and give its number. A time without a zone is in the scanner's.

    An out-of-service period lasts ``until`` a time, or until `return_to_service`. A tube, detector or software
    change outdates the scanner's references. ``new_baselines`` starts them for all its setups, from the event.
    """
    if kind not in RECORDABLE:
        raise UsageError(f'"{kind}" is no kind of event. Choose one of: {", ".join(RECORDABLE)}.')
    with site.write() as db:
        desk, key = Desk(site=site, db=db, now=datetime.now(UTC)), key_of(site, db, scanner)
        outage = kind == "out-of-service"
        start = site.config.localized(at, key) if at and outage else past_moment(desk, key, at)
        end = until and site.config.localized(until, key)
        if end and (not outage or end <= start):
            raise UsageError("Only an out-of-service period has an end, and that must come after its start.")
        event = Event(scanner=scanner, kind=kind, at=start, until=end, text=audit.required(text), actor=actor)
        with following_references(site, db, key):
            return add_event(desk, key, event, new_baselines=new_baselines)


def add_event(desk: Desk, key: str, event: Event, *, new_baselines: bool) -> int:
    """`record_event`, inside a transaction and `following_references`."""
    event_id = events.add(desk.db, key, event)
    audit.append(desk.db, event.actor, f"recorded {event.kind}", f"event {event_id}", event.text, key)
    if new_baselines:
        setup_ids = [setup.id for setup in setups.of_scanner(desk.db, str, key)]
        start_baselines(desk, setup_ids, event.at, event.actor, event.text)
    return event_id


def return_to_service(site: Site, scanner: str, *, actor: str, reason: str = "", at: datetime | None = None) -> None:
    """End a scanner's out-of-service period (default: now)."""
    with site.write() as db:
        key = key_of(site, db, scanner)
        end = site.config.localized(at or datetime.now(UTC), key)
        if not out_of_service(events.recorded(db, str, key), end):
            raise InputError(f"{scanner} is not out of service at that time.")
        while (period := out_of_service(events.recorded(db, str, key), end)) and period.id:
            events.end(db, period.id, end)
            audit.append(db, actor, "returned to service", f"event {period.id}", reason, key)


def withdraw_event(site: Site, event_id: int, *, actor: str, reason: str) -> None:
    """Take back an event that was recorded by mistake. Baselines that it started remain."""
    with site.write() as db:
        scanner = events.scanner_of(db, event_id)
        audit.append(db, actor, "withdrew", f"event {event_id}", audit.required(reason), scanner)
        with following_references(site, db, scanner):
            events.withdraw(db, event_id)
