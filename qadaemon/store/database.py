"""Connections, transactions and migrations.

Format N is what the SQL files in ``schema/v1`` to ``schema/vN`` build. A released folder is never edited.
"""

import sqlite3
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from qadaemon.errors import InputError, StorageError

# sqlite-utils works without pandas, but loads it if it can, which doubles the time that most commands take.
sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]
try:
    from sqlite_utils import Database
finally:
    if sys.modules["pandas"] is None:
        del sys.modules["pandas"]

__all__ = ["Database", "connect", "insert", "migrate", "reading", "update", "writing"]

SCHEMA = Path(__file__).parent / "schema"
APPLICATION_ID = int.from_bytes(b"QAdm")
WAIT_S = 60

# Threads queue here, which is fairer and quicker than all of them polling the lock file.
_WRITER = threading.RLock()


def connect(path: Path) -> Database:
    """A connection to an existing database, for one thread. The caller closes it."""
    with _explained(path):
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=WAIT_S)
        db = Database(connection, strict=True, execute_plugins=False)
        db.execute("PRAGMA foreign_keys = ON")
        return db


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """One consistent, read-only view. It never waits for a writer."""
    with _explained(path), closing(connect(path)) as db:
        db.execute("PRAGMA query_only = ON")
        db.begin()
        yield db


@contextmanager
def writing(path: Path, connection: Database | None = None) -> Iterator[Database]:
    """One transaction, committed durably on leaving and rolled back on an exception. Never nest two."""
    # Before 3.51.3, SQLite can corrupt its log when a checkpoint races another commit. Checkpoints run inside
    # commits, after SQLite's own lock is released, so the lock file spans both.
    lock = FileLock(f"{path}.write-lock", mode=0o600)
    with (
        _explained(path),
        _WRITER,
        lock.acquire(timeout=WAIT_S, poll_interval=0.005),
        closing(connect(path)) if connection is None else nullcontext(connection) as db,
    ):
        # A deferred BEGIN that reads first fails at once if another process has committed meanwhile.
        db.execute("BEGIN IMMEDIATE")
        try:
            yield db
            db.commit()
        finally:
            db.rollback()


def insert(db: Database, table: str, row: Mapping[str, object], *, replace: bool = False) -> int:
    """Add a row, and give its number. sqlite-utils' own call would read the table's schema each time."""
    sql = f"{'REPLACE' if replace else 'INSERT'} INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    return db.execute(sql, _stored(row)).lastrowid or 0


def update(db: Database, table: str, row_id: int, columns: Mapping[str, object]) -> None:
    """Change some columns of one row."""
    assignments = ", ".join(f"{name} = ?" for name in columns)
    db.execute(f"UPDATE {table} SET {assignments} WHERE id = ?", [*_stored(columns), row_id])


def migrate(path: Path, schema: Path = SCHEMA) -> None:
    """Bring an empty or older database to the newest format, wholly or not at all. Any other is left untouched."""
    newest = len(list(schema.glob("v*")))
    with reading(path) as db:
        if _format(db, path, newest) == newest:
            return
    with _explained(path), closing(connect(path)) as connection:
        with FileLock(f"{path}.write-lock", mode=0o600, timeout=WAIT_S):
            connection.enable_wal()
        with writing(path, connection) as db:
            # Read again: another process may have migrated while we waited.
            for version in range(_format(db, path, newest) + 1, newest + 1):
                for script in sorted((schema / f"v{version}").glob("*.sql")):
                    db.executescript(script.read_text(encoding="utf-8"))
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {newest}")


def _stored(row: Mapping[str, object]) -> list[object]:
    return [value.timestamp() if isinstance(value, datetime) else value for value in row.values()]


def _format(db: Database, path: Path, newest: int) -> int:
    if db.table_names() and db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise StorageError(f"{path} is another program's database. Choose another data folder.")
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > newest:
        raise StorageError(
            f"{path} has format {found}, and this qadaemon reads up to format {newest}. "
            "It was left untouched: upgrade qadaemon."
        )
    return found


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Timeout as error:
        raise StorageError(f"Another process has been writing to {path} for over {WAIT_S} s. Try again.") from error
    except OverflowError as error:
        raise InputError("A number or date is too large to be that of any record.") from error
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except sqlite3.DatabaseError as error:
        raise StorageError(f"{path}: {error}.") from error
