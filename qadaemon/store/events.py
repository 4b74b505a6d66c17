"""What has happened to a scanner: as people record it, and as its sessions show it."""

from datetime import datetime

from qadaemon.errors import NotFoundError
from qadaemon.model.history import Event
from qadaemon.store.codec import moment
from qadaemon.store.database import Database, insert
from qadaemon.store.sessions import Namer, span


def add(db: Database, scanner: str, event: Event) -> int:
    row = {name: getattr(event, name) for name in ("kind", "at", "until", "text", "actor")}
    return insert(db, "events", row | {"scanner": scanner})


def end(db: Database, event_id: int, at: datetime) -> None:
    db.execute("UPDATE events SET until = ? WHERE id = ?", (at.timestamp(), event_id))


def withdraw(db: Database, event_id: int) -> None:
    db.execute("UPDATE events SET withdrawn = 1 WHERE id = ?", (event_id,))


def scanner_of(db: Database, event_id: int) -> str:
    for (scanner,) in db.execute("SELECT scanner FROM events WHERE id = ? AND NOT withdrawn", (event_id,)).fetchall():
        return str(scanner)
    raise NotFoundError(f"There is no event {event_id}.")


def recorded(db: Database, namer: Namer, scanner: str) -> list[Event]:
    """Those that people recorded, oldest first."""
    rows = db.execute(
        "SELECT id, kind, at, until, text, actor FROM events WHERE scanner = ? AND NOT withdrawn ORDER BY at",
        (scanner,),
    )
    return [
        Event(
            id=event_id, scanner=namer(scanner), kind=kind, at=moment(at), until=moment(until), text=text, actor=actor
        )
        for event_id, kind, at, until, text, actor in rows
    ]


def ever_recorded(db: Database, scanner: str, since: datetime, until: datetime) -> list[int]:
    """The events that touch a stretch of time, withdrawn ones too."""
    query = """SELECT id FROM events WHERE scanner = ?1 AND at < ?3
        AND iif(kind = 'out-of-service', coalesce(until, ?2), at) >= ?2"""
    return [event_id for (event_id,) in db.execute(query, (scanner, *span(since, until)))]


def between(db: Database, namer: Namer, scanner: str, since: datetime | None, until: datetime | None) -> list[Event]:
    """Every event that touches a stretch of time, oldest first.

    New software and references are read off the sessions, so they are right in whatever order those arrived.
    """
    start, stop = span(since, until)
    known = "scanner = ?1 AND superseded_at IS NULL AND software != ''"
    shown = db.execute(
        f"""SELECT 'software', acquired_at, 'Software ' || software || ', was ' || earlier || '.' FROM (
            SELECT acquired_at, software, lag(software) OVER (ORDER BY acquired_at) AS earlier FROM sessions
            WHERE {known} AND acquired_at < ?3 AND acquired_at >= coalesce(
                (SELECT acquired_at FROM sessions WHERE {known} AND acquired_at < ?2 ORDER BY 1 DESC), ?2)
        ) WHERE software != earlier AND acquired_at >= ?2
        UNION ALL SELECT 'reference', acquired_at, 'New high-dose reference for ' || phantom || '.'
        FROM prepared_references CROSS JOIN sessions s ON s.id = session_id JOIN setups ON setups.id = setup_id
        WHERE s.scanner = ?1 AND superseded_at IS NULL AND NOT retired AND acquired_at >= ?2 AND acquired_at < ?3""",
        (scanner, start, stop),
    )
    found = [Event(scanner=namer(scanner), kind=kind, at=moment(at), text=text) for kind, at, text in shown]
    for event in recorded(db, namer, scanner):
        _, last = span(None, event.until if event.kind == "out-of-service" else event.at)
        if event.at.timestamp() < stop and last >= start:
            found.append(event)
    return sorted(found, key=lambda event: event.at)
