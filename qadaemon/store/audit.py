"""The append-only audit trail."""

from datetime import UTC, datetime

from qadaemon.errors import InputError
from qadaemon.store.database import Database


def append(db: Database, actor: str, action: str, subject: str, reason: str = "", scanner: str | None = None) -> None:
    """Note a change, in the transaction that makes it. ``scanner`` is the key of the scanner concerned."""
    if not actor.strip():
        raise InputError("Say who is making this change: the actor is empty.")
    db.execute(
        "INSERT INTO audit (at, actor, action, subject, reason, scanner) VALUES (?, ?, ?, ?, ?, ?)",
        (datetime.now(UTC).timestamp(), actor, action, subject, reason, scanner),
    )
