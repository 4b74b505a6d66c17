"""What came to the daemon and was not kept, who was turned away, and where it listens."""

from dataclasses import asdict, dataclass
from datetime import datetime

from qadaemon.store.codec import moment
from qadaemon.store.database import Database, insert

# Callers choose their own titles, so these tables must not grow without end.
_MAX_ROWS = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class SkippedCount:
    """Objects from one sender that were not kept, for one reason."""

    id: int
    sender: str
    reason: str
    in_inbox: bool
    """True for CT images that were damaged or unusable; false for localizers, reports and the like."""
    count: int
    last_at: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class RefusedCaller:
    """A caller that was turned away."""

    address: str
    calling_ae: str
    called_ae: str
    reason: str
    count: int = 1
    last_at: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoint:
    """What to type into a console."""

    host: str
    port: int
    ae_title: str
    reference_ae_title: str
    tls: bool


def count_skipped(db: Database, sender: str, reason: str, *, in_inbox: bool, at: datetime) -> None:
    """Count one more object."""
    db.execute(
        "INSERT INTO skipped (sender, reason, in_inbox, count, last_at) VALUES (?, ?, ?, 1, ?) "
        "ON CONFLICT (sender, reason) DO UPDATE SET count = count + 1, last_at = excluded.last_at",
        (sender, reason, in_inbox, at.timestamp()),
    )
    _trim(db, "skipped", "in_inbox DESC, last_at DESC")


def skipped(db: Database) -> list[SkippedCount]:
    """The counts, newest first."""
    return [
        SkippedCount(in_inbox=bool(row.pop("in_inbox")), last_at=moment(row.pop("last_at")), **row)
        for row in db.query("SELECT * FROM skipped ORDER BY last_at DESC")
    ]


def delete_skipped(db: Database, skipped_id: int) -> None:
    """Forget a count."""
    db.execute("DELETE FROM skipped WHERE id = ?", (skipped_id,))


def count_refused(db: Database, caller: RefusedCaller) -> None:
    """Count one more refusal."""
    db.execute(
        "INSERT INTO refused_callers VALUES (:address, :calling_ae, :called_ae, :reason, :count, :last_at) "
        "ON CONFLICT (address, calling_ae, called_ae) "
        "DO UPDATE SET count = count + 1, reason = excluded.reason, last_at = excluded.last_at",
        asdict(caller) | {"last_at": caller.last_at.timestamp()},
    )
    _trim(db, "refused_callers", "last_at DESC")


def refused(db: Database) -> list[RefusedCaller]:
    """The refused callers, newest first."""
    rows = db.query("SELECT * FROM refused_callers ORDER BY last_at DESC")
    return [RefusedCaller(last_at=moment(row.pop("last_at")), **row) for row in rows]


def set_endpoint(db: Database, endpoint: Endpoint) -> None:
    """Note where the daemon listens."""
    insert(db, "listener", asdict(endpoint) | {"id": 1}, replace=True)


def endpoint(db: Database) -> Endpoint | None:
    """Where the daemon last listened, if it ever has."""
    rows = db.query("SELECT host, port, ae_title, reference_ae_title, tls FROM listener")
    return next((Endpoint(tls=bool(row.pop("tls")), **row) for row in rows), None)


def watched(db: Database) -> set[str]:
    """The fingerprints of the files taken from watched folders."""
    return {fingerprint for (fingerprint,) in db.execute("SELECT fingerprint FROM watched_files")}


def add_watched(db: Database, fingerprint: str) -> None:
    """Note a file as taken."""
    db.execute("INSERT OR IGNORE INTO watched_files VALUES (?)", (fingerprint,))


def forget_watched(db: Database) -> None:
    """Have the watched folders read afresh."""
    db.execute("DELETE FROM watched_files")


def _trim(db: Database, table: str, order: str) -> None:
    db.execute(f"DELETE FROM {table} WHERE rowid NOT IN (SELECT rowid FROM {table} ORDER BY {order} LIMIT {_MAX_ROWS})")
