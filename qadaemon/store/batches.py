"""Batches, and the queue of those that wait for analysis."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from qadaemon.errors import NotFoundError
from qadaemon.model.image import Common
from qadaemon.model.session import Role
from qadaemon.store.codec import moment
from qadaemon.store.database import Database, insert, update
from qadaemon.store.images import StoredImage, common_of, settings_id
from qadaemon.store.sessions import span

_FROM = "FROM batches JOIN image_settings ON image_settings.id = settings_id"


@dataclass(frozen=True, slots=True, kw_only=True)
class Batch:
    """A batch's row. The schema explains its columns."""

    id: int
    common: Common
    stream: str
    role: Role
    acquired_at: datetime
    ends_at: datetime
    received_at: datetime
    images: int
    pixels: int
    wanted: int
    done: int
    live: bool
    live_at: datetime | None
    phantom_id: str | None
    failure: str
    purged: bool


def get(db: Database, batch_id: int) -> Batch:
    """One batch."""
    if not (found := _select(db, "batches.id = ?", batch_id)):
        raise NotFoundError(f"There is no batch {batch_id}.")
    return found[0]


def save(db: Database, batch_id: int | None, images: Sequence[StoredImage], *, live_at: datetime | None) -> int:
    """Describe a batch by its images, and queue it. ``live_at`` is set when a console has just sent some."""
    header = images[0].header
    times = [image.header.acquired_at for image in images]
    row = {
        "settings_id": settings_id(db, header.common),
        "role": header.role,
        "acquired_at": min(times),
        "ends_at": max(times),
        "received_at": max(image.received_at for image in images),
        "images": len(images),
        "pixels": len(images) * header.common.grid.rows * header.common.grid.columns,
    } | ({"live": 1, "live_at": live_at} if live_at else {})
    if batch_id is None:
        return insert(db, "batches", row)
    update(db, "batches", batch_id, row)
    db.execute("UPDATE batches SET wanted = wanted + 1 WHERE id = ?", (batch_id,))
    return batch_id


def empty(db: Database, batch_id: int) -> None:
    """Note that a batch has lost all its images. The row stays, for its old revisions."""
    sql = "UPDATE batches SET images = 0, pixels = 0, wanted = wanted + 1, done = wanted + 1, failure = '' WHERE id = ?"
    db.execute(sql, (batch_id,))


def near(db: Database, settings: int, role: Role, start: datetime, end: datetime) -> list[Batch]:
    """The batches that images of these settings and times could belong to."""
    where = "settings_id = ? AND ends_at >= ? AND acquired_at <= ? AND role = ? AND images AND NOT purged"
    return _select(db, where, settings, start.timestamp(), end.timestamp(), role)


def queue(db: Database, batch_ids: Iterable[int]) -> int:
    """Ask for a new analysis of those batches that still have their images. Returns how many do."""
    sql = "UPDATE batches SET wanted = wanted + 1 WHERE id = ? AND images AND NOT purged"
    return db.conn.executemany(sql, ((batch_id,) for batch_id in batch_ids)).rowcount


def set_role(db: Database, batch_id: int, role: Role) -> None:
    """Make a batch and its images routine, or a reference."""
    db.execute("UPDATE batches SET role = ? WHERE id = ?", (role, batch_id))
    db.execute("UPDATE images SET role = ? WHERE batch_id = ?", (role, batch_id))


def set_phantom(db: Database, batch_id: int, phantom_id: str) -> None:
    """Name the phantom that a batch shows."""
    db.execute("UPDATE batches SET phantom_id = ? WHERE id = ?", (phantom_id, batch_id))


def set_purged(db: Database, batch_id: int, purged: bool) -> None:
    """Note whether a batch's files are gone. Without them it leaves the queue."""
    db.execute("UPDATE batches SET purged = ?1, done = iif(?1, wanted, done) WHERE id = ?2", (purged, batch_id))


def set_returned(db: Database, batch_id: int, at: datetime) -> None:
    """Note that a batch's files have come back. The retention rule counts from now."""
    update(db, "batches", batch_id, {"purged": False, "received_at": at})


def finish(db: Database, batch: Batch, *, failure: str = "") -> None:
    """Take a batch off the queue."""
    db.execute("UPDATE batches SET done = ?, live = 0, failure = ? WHERE id = ?", (batch.wanted, failure, batch.id))


def waiting(db: Database, *, live: bool, limit: int, since: datetime | None = None) -> list[Batch]:
    """The head of the queue: references first, then in order of acquisition."""
    where = "done < wanted AND live = ? AND acquired_at >= ? ORDER BY role = 'routine', acquired_at, batches.id LIMIT ?"
    return _select(db, where, live, span(since, None)[0], limit)


def count_waiting(db: Database, *, live: bool) -> int:
    """How many batches are queued or being analysed."""
    return int(db.execute("SELECT count(*) FROM batches WHERE done < wanted AND live = ?", (live,)).fetchone()[0])


def restart_waiting(db: Database, stream: str) -> None:
    """Void any analysis under way that a new reference could have served."""
    sql = f"SELECT batches.id {_FROM} WHERE done < wanted AND role = 'routine' AND stream = ?"
    queue(db, [batch_id for (batch_id,) in db.execute(sql, (stream,))])


def busy_streams(db: Database) -> set[str]:
    """The streams of which a console's images are settling or queued."""
    sql = """SELECT stream FROM image_settings WHERE id IN (SELECT settings_id FROM batches WHERE done < wanted AND live
        UNION SELECT settings_id FROM images WHERE batch_id IS NULL AND live)"""
    return {stream for (stream,) in db.execute(sql)}


def judged_ahead_of(db: Database, batch_id: int, sent_since: datetime) -> list[int]:
    """The finished batches, sent by a console since a time, that follow this one on a trend."""
    sql = """SELECT DISTINCT b.id FROM sessions own CROSS JOIN sessions later USING (setup_id)
        CROSS JOIN batches b ON b.id = later.batch_id
        WHERE own.batch_id = ?1 AND own.superseded_at IS NULL AND own.baseline_id IS NOT NULL
        AND later.acquired_at > own.acquired_at AND later.superseded_at IS NULL AND later.baseline_id IS NOT NULL
        AND b.id != ?1 AND live_at >= ?2 AND done = wanted"""
    return [later_id for (later_id,) in db.execute(sql, (batch_id, sent_since.timestamp()))]


def timeline(db: Database, scanner: str, since: datetime, until: datetime) -> list[tuple[datetime, datetime]]:
    """When each of a scanner's batches of a stretch of time was acquired and received, in order of acquisition."""
    sql = f"SELECT acquired_at, received_at {_FROM} WHERE scanner = ? AND images AND acquired_at BETWEEN ? AND ?"
    rows = db.execute(f"{sql} ORDER BY 1", (scanner, *span(since, until)))
    return [(moment(acquired), moment(received)) for acquired, received in rows]


def ids_of(db: Database, scanner: str | None = None, since: datetime | None = None) -> list[int]:
    """The batches that have their images: of one scanner or all, from a time on."""
    sql = f"SELECT batches.id {_FROM} WHERE images AND NOT purged AND coalesce(scanner = ?, 1) AND acquired_at >= ?"
    return [batch_id for (batch_id,) in db.execute(sql, (scanner, span(since, None)[0]))]


def in_inbox(db: Database) -> list[Batch]:
    """The batches that failed, or hold an image with a problem, newest first."""
    ids = "SELECT batch_id FROM images WHERE problem != '' UNION SELECT id FROM batches WHERE failure != ''"
    return _select(db, f"batches.id IN ({ids}) AND done = wanted AND NOT purged ORDER BY received_at DESC")


def expired(db: Database, before: datetime) -> list[int]:
    """The analysed routine batches that arrived before a time and still have their files."""
    sql = (
        "SELECT id FROM batches WHERE received_at < ? AND role = 'routine' AND done = wanted AND images AND NOT purged"
    )
    return [batch_id for (batch_id,) in db.execute(sql, (before.timestamp(),))]


def _select(db: Database, where: str, *values: Any) -> list[Batch]:
    plain = ("id", "stream", "role", "images", "pixels", "wanted", "done", "phantom_id", "failure")
    return [
        Batch(
            common=common_of(row["settings"]),
            acquired_at=moment(row["acquired_at"]),
            ends_at=moment(row["ends_at"]),
            received_at=moment(row["received_at"]),
            live=bool(row["live"]),
            live_at=moment(row["live_at"]),
            purged=bool(row["purged"]),
            **{name: row[name] for name in plain},
        )
        for row in db.query(f"SELECT batches.*, settings, stream {_FROM} WHERE {where}", values)
    ]
