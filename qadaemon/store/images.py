"""The index of image files."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from qadaemon.model.image import Common, ImageHeader
from qadaemon.model.session import Role
from qadaemon.store.codec import moment
from qadaemon.store.database import Database, insert

_HEADER = ("id", "role", "series_uid", "acquisition", "instance", "z_mm", "current_ma", "digest", "encoding", "detail")


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredImage:
    """An image's row."""

    header: ImageHeader
    file: str
    received_at: datetime
    live: bool
    batch_id: int | None = None
    left_batch_id: int | None = None
    scan: int | None = None
    problem: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Settling:
    """Images with one settings row and role, acquired within one minute, that are in no batch yet."""

    settings_id: int
    role: Role
    starts_at: datetime
    ends_at: datetime
    received_at: datetime
    live: bool


class ImageFile(NamedTuple):
    """Where an image is."""

    image_id: str
    name: str
    batch_id: int | None
    shows_phantom: bool


def add(db: Database, image: StoredImage) -> None:
    """Index an image as settling, in place of any earlier copy."""
    header = image.header
    row = {name: getattr(header, name) for name in _HEADER} | {
        "file": image.file,
        "settings_id": settings_id(db, header.common),
        "acquired_at": header.acquired_at,
        "received_at": image.received_at,
        "live": image.live,
        "left_batch_id": image.left_batch_id,
    }
    insert(db, "images", row, replace=True)


def settings_id(db: Database, common: Common) -> int:
    """The row for what some images have in common, made if it is new."""
    text = msgspec.json.encode(common).decode()
    if row := db.execute("SELECT id FROM image_settings WHERE settings = ?", (text,)).fetchone():
        return int(row[0])
    stream = hashlib.sha256(repr((common.scanner.key, common.protocol.without_dose().settings())).encode()).hexdigest()
    return insert(db, "image_settings", {"settings": text, "scanner": common.scanner.key, "stream": stream[:16]})


def find(db: Database, image_id: str) -> StoredImage | None:
    """The image with this ID, if it has come before."""
    return next(iter(_select(db, "images.id = ?", image_id)), None)


def of_batch(db: Database, batch_id: int) -> list[StoredImage]:
    """A batch's images."""
    return _select(db, "batch_id = ?", batch_id)


def settling(db: Database) -> list[Settling]:
    """A summary of the images in no batch."""
    rows = db.execute(
        "SELECT settings_id, role, min(acquired_at), max(acquired_at), max(received_at), max(live) FROM images "
        "WHERE batch_id IS NULL GROUP BY settings_id, role, CAST(acquired_at / 60 AS INTEGER)"
    )
    return [
        Settling(
            settings_id=settings,
            role=role,
            starts_at=moment(start),
            ends_at=moment(end),
            received_at=moment(received),
            live=bool(live),
        )
        for settings, role, start, end, received, live in rows
    ]


def settling_in(db: Database, run: Sequence[Settling]) -> list[StoredImage]:
    """The images behind consecutive summaries."""
    where = "batch_id IS NULL AND settings_id = ? AND role = ? AND acquired_at BETWEEN ? AND ?"
    ends = run[0].starts_at.timestamp() - 0.001, run[-1].ends_at.timestamp() + 0.001
    return _select(db, where, run[0].settings_id, run[0].role, *ends)


def move(db: Database, image_ids: Iterable[str], batch_id: int) -> None:
    """Put images in a batch."""
    sql = "UPDATE images SET batch_id = ?, left_batch_id = NULL WHERE id = ?"
    db.conn.executemany(sql, ((batch_id, image_id) for image_id in image_ids))


def mark(db: Database, scans: Mapping[str, int], problems: Mapping[str, str]) -> None:
    """Note each image's scan in the current results, or why it is in the inbox, or both."""
    rows = ((scans.get(image_id), problems.get(image_id, ""), image_id) for image_id in {*scans, *problems})
    db.conn.executemany("UPDATE images SET scan = ?, problem = ? WHERE id = ?", rows)


def delete(db: Database, image_ids: Iterable[str]) -> None:
    """Forget images."""
    db.conn.executemany("DELETE FROM images WHERE id = ?", ((image_id,) for image_id in image_ids))


def files(db: Database) -> list[ImageFile]:
    """Every image's file."""
    sql = "SELECT id, file, batch_id, scan NOT NULL AND problem = '' FROM images"
    return [ImageFile(image_id, file, batch_id, bool(known)) for image_id, file, batch_id, known in db.execute(sql)]


@lru_cache(maxsize=256)
def common_of(settings: str) -> Common:
    """The value of a settings row."""
    return msgspec.json.decode(settings, type=Common)


def _select(db: Database, where: str, *values: Any) -> list[StoredImage]:
    sql = f"SELECT images.*, settings FROM images JOIN image_settings ON image_settings.id = settings_id WHERE {where}"
    return [
        StoredImage(
            header=ImageHeader(
                common=common_of(row["settings"]),
                acquired_at=moment(row["acquired_at"]),
                **{name: row[name] for name in _HEADER},
            ),
            received_at=moment(row["received_at"]),
            live=bool(row["live"]),
            **{name: row[name] for name in ("file", "batch_id", "left_batch_id", "scan", "problem")},
        )
        for row in db.query(sql, values)
    ]
