"""The append-only audit trail."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

from qadaemon.errors import InputError, UsageError
from qadaemon.model.oversight import AuditEntry
from qadaemon.store.codec import moment
from qadaemon.store.database import Database, insert

LONGEST_TEXT = 100_000


def append(db: Database, actor: str, action: str, subject: str, reason: str = "", scanner: str | None = None) -> None:
    """Note a change, in the transaction that makes it. ``scanner`` is the key of the scanner concerned."""
    if not actor.strip():
        raise InputError("Say who is making this change: the actor is empty.")
    if len(reason) > LONGEST_TEXT:
        raise InputError(f"This text has {len(reason):,} characters, and the most is {LONGEST_TEXT:,}.")
    entry = {"actor": actor, "action": action, "subject": subject, "reason": reason, "scanner": scanner}
    insert(db, "audit", entry | {"at": datetime.now(UTC)})


def required(text: str) -> str:
    """A reason or comment that must not be left out."""
    if not text.strip():
        raise UsageError("Give the reason in a few words: it goes into the audit trail.")
    return text


def newest(db: Database, namer: Callable[[str], str], scanner: str | None, limit: int) -> list[AuditEntry]:
    """Newest first."""
    return _entries(db, namer, "?1 IS NULL OR scanner = ?1 ORDER BY id DESC LIMIT ?2", [scanner, limit])


def about(db: Database, namer: Callable[[str], str], subjects: Iterable[str]) -> list[AuditEntry]:
    """Oldest first."""
    return _entries(db, namer, "subject IN (SELECT value FROM json_each(?)) ORDER BY id", [json.dumps(list(subjects))])


def _entries(db: Database, namer: Callable[[str], str], where: str, values: Sequence[object]) -> list[AuditEntry]:
    return [
        AuditEntry(at=moment(row.pop("at")), scanner=(key := row.pop("scanner")) and namer(key), **row)
        for row in db.query(f"SELECT id, at, actor, action, subject, reason, scanner FROM audit WHERE {where}", values)
    ]
