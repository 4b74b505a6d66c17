"""Sessions. A session's results are written once; a new revision only marks it as superseded."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeAlias

from qadaemon import __version__
from qadaemon.errors import InputError, NotFoundError
from qadaemon.model.history import SessionSummary, StoredSession
from qadaemon.model.judgement import Check, Drift, Judgement
from qadaemon.model.results import Curve, SessionResult
from qadaemon.store import codec, trends
from qadaemon.store.codec import moment
from qadaemon.store.database import Database, insert, update

Namer: TypeAlias = Callable[[str], str]
"""Gives the site's name for a scanner's key."""

SIGNED_OFF = "signed off"
_SUMMARY = f"""
    SELECT s.id, batch_id, setup_id, s.scanner, phantom, protocol, acquired_at, recorded_at, role, scans, images,
        verdict, reasons, software, qadaemon_version, baseline_id, excluded, superseded_at,
        (SELECT actor FROM audit WHERE subject = 'session ' || s.id AND action = '{SIGNED_OFF}' ORDER BY id DESC)
            AS signed_by
    FROM sessions s JOIN setups ON setups.id = setup_id"""
CURRENT = "superseded_at IS NULL"
ROUTINE = f"{CURRENT} AND role = 'routine'"


def add(db: Database, result: SessionResult, judgement: Judgement, **links: Any) -> int:
    """Store a result. ``links`` are its batch_id, setup_id, baseline_id, recorded_at and excluded."""
    row = links | {
        "scanner": result.scanner.key,
        "acquired_at": result.acquired_at,
        "role": result.role,
        "scans": result.scans,
        "images": int(result.images),
        "software": result.software,
        "qadaemon_version": __version__,
        "verdict": judgement.verdict,
        "reasons": json.dumps(judgement.reasons),
    }
    session_id = insert(db, "sessions", row)
    blobs = codec.encode_details(result), codec.encode_curves(result.curves), codec.encode_pictures(result.pictures)
    db.execute("INSERT INTO session_details VALUES (?, ?, ?, ?)", (session_id, *blobs))
    trends.add_checks(db, links["setup_id"], session_id, result.acquired_at, judgement.checks)
    return session_id


def supersede(db: Database, session_ids: Sequence[int], now: datetime) -> None:
    for session_id in session_ids:
        update(db, "sessions", session_id, {"superseded_at": now})


def exclude(db: Database, session_id: int, reason: str) -> None:
    """An empty reason takes the session back in."""
    db.execute("UPDATE sessions SET excluded = ? WHERE id = ?", (reason, session_id))


def summary(db: Database, namer: Namer, session_id: int) -> SessionSummary:
    for found in _summaries(db, namer, "s.id = ?", [session_id]):
        return found
    raise NotFoundError(f"There is no session {session_id}.")


def require_current(db: Database, session_id: int) -> SessionSummary:
    """A session that people may still act on, with its scanner's key."""
    found = summary(db, str, session_id)
    if found.superseded:
        raise InputError(f"Session {session_id} has been replaced by a newer revision. Use that one.")
    return found


def of_batch(db: Database, namer: Namer, batch_id: int) -> list[SessionSummary]:
    """Every revision, newest first."""
    return _summaries(db, namer, "batch_id = ? ORDER BY s.id DESC", [batch_id])


def current(
    db: Database, namer: Namer, *, since: datetime | None = None, until: datetime | None = None, **filters: Any
) -> list[SessionSummary]:
    """Current sessions in [since, until), newest first. ``filters`` are limit, and columns to match."""
    limit = filters.pop("limit", None)
    equal = {name: value for name, value in filters.items() if value is not None}
    where = " AND ".join([CURRENT, "acquired_at >= ? AND acquired_at < ?", *(f"s.{name} = ?" for name in equal)])
    return _summaries(
        db,
        namer,
        f"{where} ORDER BY acquired_at DESC, s.id DESC LIMIT ?",
        [*span(since, until), *equal.values(), -1 if limit is None else limit],
    )


def span(since: datetime | None, until: datetime | None) -> tuple[float, float]:
    """Stored bounds for a stretch of time whose ends may be open."""
    return since.timestamp() if since else -math.inf, until.timestamp() if until else math.inf


def times_done(db: Database, scanner: str, since: datetime, until: datetime) -> list[datetime]:
    """When QC was done: the routine sessions that gave numbers, good or bad."""
    rows = db.execute(
        f"""SELECT acquired_at FROM sessions WHERE scanner = ? AND acquired_at >= ? AND acquired_at < ? AND {ROUTINE}
        AND verdict NOT IN ('rescan', 'unrecognised')""",
        (scanner, *span(since, until)),
    )
    return [moment(at) for (at,) in rows]


def made_good(db: Database, stray: SessionSummary, until: datetime) -> bool:
    """Whether a later scan up to a time, of the same phantom if that is known, has been under a usual protocol."""
    query = f"""SELECT 1 FROM sessions s CROSS JOIN setups ON setups.id = setup_id
        WHERE s.scanner = ? AND acquired_at > ? AND acquired_at < ? AND setup_id != ? AND phantom = coalesce(?, phantom)
        AND {ROUTINE} AND verdict NOT IN ('protocol', 'rescan', 'unrecognised') LIMIT 1"""
    values = (stray.scanner, *span(stray.acquired_at, until), stray.setup_id, stray.phantom)
    return bool(db.execute(query, values).fetchall())


def changed_since(db: Database, scanner: str, since: datetime, until: datetime, after: datetime) -> bool:
    """Whether a session of this stretch of time was added or superseded after a moment."""
    query = """SELECT 1 FROM sessions WHERE scanner = ? AND acquired_at >= ? AND acquired_at < ?
        AND coalesce(superseded_at, recorded_at) > ? LIMIT 1"""
    return bool(db.execute(query, (scanner, *span(since, until), after.timestamp())).fetchall())


def first_time(db: Database, scanner: str) -> datetime | None:
    """When a scanner's records begin."""
    query = f"SELECT acquired_at FROM sessions WHERE scanner = ? AND {CURRENT} ORDER BY acquired_at"
    return next((moment(at) for (at,) in db.execute(f"{query} LIMIT 1", (scanner,))), None)


def load(db: Database, found: SessionSummary, *, whole: bool = False) -> StoredSession:
    """A session with its measurements and checks and, if ``whole``, its curves and pictures."""
    rows = db.execute(
        """SELECT metric, target, method, version, value, low, high, trended,
            status, bounds, baseline, drift_since, drift_level
        FROM sessions s CROSS JOIN trends t USING (setup_id)
        CROSS JOIN measurements m ON (m.trend_id, m.acquired_at, m.session_id) = (t.id, s.acquired_at, s.id)
        LEFT JOIN limits ON limits.id = limits_id WHERE s.id = ? ORDER BY position""",
        (found.id,),
    ).fetchall()
    result = codec.decode_result(found, _blob(db, "details", found.id), rows)
    if whole:
        pictures = codec.decode_pictures(_blob(db, "pictures", found.id))
        result = replace(result, curves=curves(db, found.id), pictures=pictures)
    checks = tuple(
        Check(
            measurement=measurement,
            status=status,
            limits=codec.decode_limits(bounds),
            baseline=baseline,
            drift=None if since is None else Drift(since=moment(since), level=level),
        )
        for measurement, (*_, status, bounds, baseline, since, level) in zip(result.measurements, rows, strict=True)
    )
    judgement = Judgement(verdict=found.verdict, reasons=found.reasons, checks=checks)
    return StoredSession(summary=found, result=result, judgement=judgement)


def curves(db: Database, session_id: int) -> tuple[Curve, ...]:
    return codec.decode_curves(_blob(db, "curves", session_id))


def _blob(db: Database, column: str, session_id: int) -> bytes:
    return bytes(db.execute(f"SELECT {column} FROM session_details WHERE session_id = ?", (session_id,)).fetchone()[0])


def _summaries(db: Database, namer: Namer, where: str, values: Sequence[Any]) -> list[SessionSummary]:
    return [
        SessionSummary(
            id=row["id"],
            batch_id=row["batch_id"],
            setup_id=row["setup_id"],
            scanner=namer(row["scanner"]),
            phantom=row["phantom"] or None,
            protocol=codec.decode_protocol(row["protocol"]),
            acquired_at=moment(row["acquired_at"]),
            recorded_at=moment(row["recorded_at"]),
            role=row["role"],
            scans=row["scans"],
            images=row["images"],
            verdict=row["verdict"],
            reasons=tuple(json.loads(row["reasons"])),
            software=row["software"],
            qadaemon_version=row["qadaemon_version"],
            trended=row["baseline_id"] is not None,
            excluded=row["excluded"],
            superseded=row["superseded_at"] is not None,
            signed_by=row["signed_by"] or "",
        )
        for row in db.query(f"{_SUMMARY} WHERE {where}", values)
    ]
