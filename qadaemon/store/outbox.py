"""Messages that wait to be sent. They are committed with their alert, so a crash loses none."""

from datetime import datetime
from typing import NamedTuple

from qadaemon.model.judgement import Severity
from qadaemon.store.database import Database


class Message(NamedTuple):
    route: str
    severity: Severity
    title: str
    body: str


class Waiting(NamedTuple):
    id: int
    attempts: int
    message: Message


def add(db: Database, alert_id: int, message: Message, now: datetime) -> None:
    db.execute(
        "INSERT INTO outbox (alert_id, route, severity, title, body, due_at) VALUES (?, ?, ?, ?, ?, ?)",
        (alert_id, message.route, message.severity, message.title, message.body, now.timestamp()),
    )


def due(db: Database, now: datetime) -> list[Waiting]:
    """Oldest first."""
    query = "SELECT id, attempts, route, severity, title, body FROM outbox WHERE due_at <= ?"
    return sorted(Waiting(row[0], row[1], Message(*row[2:])) for row in db.execute(query, (now.timestamp(),)))


def count_waiting(db: Database) -> int:
    return int(db.execute("SELECT count(*) FROM outbox WHERE due_at IS NOT NULL").fetchone()[0])


def mark_sent(db: Database, message_id: int, now: datetime) -> None:
    db.execute("UPDATE outbox SET due_at = NULL, sent_at = ? WHERE id = ?", (now.timestamp(), message_id))


def postpone_route(db: Database, route: str, until: datetime) -> None:
    """Count a failed attempt against all that wait for one route, which keeps them in order."""
    query = "UPDATE outbox SET attempts = attempts + 1, due_at = ? WHERE route = ? AND due_at IS NOT NULL"
    db.execute(query, (until.timestamp(), route))


def cancel_alert(db: Database, alert_id: int) -> None:
    db.execute("UPDATE outbox SET due_at = NULL WHERE alert_id = ? AND due_at IS NOT NULL", (alert_id,))


def cancel_route(db: Database, route: str) -> None:
    db.execute("UPDATE outbox SET due_at = NULL WHERE route = ? AND due_at IS NOT NULL", (route,))
