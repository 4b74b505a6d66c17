"""Whole copies of the database."""

import sqlite3
from contextlib import closing
from pathlib import Path

from qadaemon.errors import StorageError
from qadaemon.store import database


def copy_database(source: Path, target: Path) -> None:
    """Write a consistent copy, even while others write. Copying the file would miss what is still in its log."""
    target.unlink(missing_ok=True)
    target.touch(mode=0o600)
    try:
        with closing(database.connect(source)) as db, closing(sqlite3.connect(target)) as copy:
            db.conn.backup(copy)
            # One file with no log beside it, which also opens from a read-only medium.
            copy.execute("PRAGMA journal_mode = DELETE")
    except (sqlite3.DatabaseError, StorageError) as error:
        target.unlink()
        raise StorageError(f"{source} cannot be copied to {target.parent}: {error}") from error


def require_tables(path: Path) -> None:
    """Refuse a file that is no database, or an empty one."""
    with database.reading(path) as db:
        if not db.table_names():
            raise StorageError(f"The backup {path} is empty.")


def put_to_use(path: Path) -> None:
    """Make a copy into a working database of the newest format, or refuse it."""
    database.migrate(path)
    with closing(database.connect(path)) as db:
        db.enable_wal()
    if fault := damage_in(path):
        raise StorageError(f"The backup is damaged: {fault}")


def damage_in(path: Path) -> str:
    """The first fault that SQLite finds in a database; empty if it is sound."""
    with database.reading(path) as db:
        verdict = str(db.execute("PRAGMA integrity_check(1)").fetchone()[0])
        if verdict == "ok" and db.execute("PRAGMA foreign_key_check").fetchone():
            return "a row refers to one that is missing"
    return "" if verdict == "ok" else verdict
