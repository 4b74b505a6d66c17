"""Prepared high-dose references."""

from qadaemon.model.reference import REFERENCE_VERSION, Reference
from qadaemon.store import codec
from qadaemon.store.database import Database


def add(db: Database, session_id: int, reference: Reference, *, retired: bool) -> None:
    values = (session_id, reference.version, codec.encode_reference(reference), retired)
    db.execute("INSERT INTO prepared_references VALUES (?, ?, ?, ?)", values)


def current(db: Database, scanner: str | None) -> dict[int, bool]:
    """The sessions that hold a reference, newest first, each with whether it is retired."""
    rows = db.execute(
        """SELECT id, retired FROM prepared_references CROSS JOIN sessions ON id = session_id
        WHERE superseded_at IS NULL AND scanner = coalesce(?, scanner) ORDER BY acquired_at DESC, id DESC""",
        (scanner,),
    )
    return {session_id: bool(retired) for session_id, retired in rows}


def is_retired(db: Database, session_id: int) -> bool:
    query = "SELECT 1 FROM prepared_references WHERE session_id = ? AND retired"
    return db.execute(query, (session_id,)).fetchone() is not None


def set_retired(db: Database, session_id: int, retired: bool) -> None:
    db.execute("UPDATE prepared_references SET retired = ? WHERE session_id = ?", (retired, session_id))


def load(db: Database, session_id: int) -> Reference | None:
    """None when another release prepared it, and it must be prepared again from its images."""
    query = "SELECT prepared FROM prepared_references WHERE session_id = ? AND version = ?"
    row = db.execute(query, (session_id, REFERENCE_VERSION)).fetchone()
    return codec.decode_reference(row[0]) if row else None


def of_other_versions(db: Database) -> list[tuple[int, int]]:
    """The session and batch of each reference in use that `load` cannot give."""
    query = """SELECT id, batch_id FROM prepared_references CROSS JOIN sessions ON id = session_id
        WHERE version != ? AND NOT retired AND superseded_at IS NULL"""
    return db.execute(query, (REFERENCE_VERSION,)).fetchall()
