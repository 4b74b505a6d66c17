"""Measurements, read along their trends."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from qadaemon.model.history import Point
from qadaemon.model.judgement import Check, Limits, TrendKey
from qadaemon.monitoring.baseline import Sample, standard_error
from qadaemon.store import codec
from qadaemon.store.codec import moment
from qadaemon.store.database import Database

_JOINED = "measurements m CROSS JOIN sessions s ON s.id = m.session_id"
_COUNTED = "m.trended AND s.baseline_id IS NOT NULL AND s.excluded = ''"
HAS_ARTEFACT = """EXISTS (SELECT 1 FROM trends t CROSS JOIN measurements a
    ON (a.trend_id, a.acquired_at, a.session_id) = (t.id, s.acquired_at, s.id)
    WHERE t.setup_id = s.setup_id AND t.metric IN ('ring_amplitude', 'streak_amplitude')
    AND a.status IN ('warn', 'fail'))"""
"""Of the session ``s``."""
_SAMPLES = f"""SELECT session_id, m.acquired_at, value, low, high,
        (drift_since IS NOT NULL OR status = 'fail') AND s.baseline_id = ?, {{artefact}}
    FROM {_JOINED} WHERE trend_id = ? AND superseded_at IS NULL AND {_COUNTED}
    AND m.acquired_at >= ? AND m.acquired_at < ?"""


class TrendRow(NamedTuple):
    id: int
    unit: str
    headline: bool


def of_setup(db: Database, setup_id: int) -> dict[TrendKey, TrendRow]:
    """A setup's trends, in the order in which they first appeared."""
    rows = db.execute(
        "SELECT id, unit, headline, metric, target, method, version FROM trends WHERE setup_id = ? ORDER BY id",
        (setup_id,),
    )
    return {TrendKey(*key): TrendRow(trend_id, unit, bool(headline)) for trend_id, unit, headline, *key in rows}


def add_checks(db: Database, setup_id: int, session_id: int, at: datetime, checks: Sequence[Check]) -> None:
    """Store a session's measurements as they were judged."""
    db.conn.executemany(
        """INSERT INTO trends (setup_id, metric, target, method, version, unit, headline) VALUES (?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET headline = excluded.headline WHERE headline != excluded.headline""",
        [(setup_id, *TrendKey.of(each), each.unit, each.headline) for each in (check.measurement for check in checks)],
    )
    known = of_setup(db, setup_id)
    rows = []
    for position, check in enumerate(checks):
        each, drift = check.measurement, check.drift
        place = (known[TrendKey.of(each)].id, at.timestamp(), session_id, position)
        judged = (check.status, _limits_id(db, check.limits), check.baseline)
        drifted = (drift.since.timestamp(), drift.level) if drift else (None, None)
        rows.append((*place, each.value, each.low, each.high, each.trended, *judged, *drifted))
    db.conn.executemany("INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def first_samples(db: Database, trend_id: int, baseline_id: int, span: tuple[float, float], count: int) -> list[Sample]:
    """The first samples that count in a stretch of time. One that fails a fixed limit cannot found a baseline."""
    query = f"""{_SAMPLES.format(artefact=HAS_ARTEFACT)}
        AND (status IS NOT 'fail' OR baseline IS NOT NULL) ORDER BY m.acquired_at LIMIT ?"""
    return _samples(db, query, (baseline_id, trend_id, *span, count))


def last_samples(db: Database, trend_id: int, baseline_id: int, span: tuple[float, float], count: int) -> list[Sample]:
    """The last samples that count in a stretch of time, oldest first."""
    query = f"{_SAMPLES.format(artefact=0)} ORDER BY m.acquired_at DESC LIMIT ?"
    return _samples(db, query, (baseline_id, trend_id, *span, count))[::-1]


def approved_samples(db: Database, trend_id: int, baseline_id: int) -> list[Sample]:
    """The samples that a person chose for a baseline."""
    query = f"""SELECT s.id, m.acquired_at, value, low, high, 0, 0
        FROM approved_sessions a CROSS JOIN sessions s ON s.id = a.session_id
        CROSS JOIN measurements m ON (m.trend_id, m.acquired_at, m.session_id) = (?, s.acquired_at, s.id)
        WHERE a.baseline_id = ? AND superseded_at IS NULL AND {_COUNTED} ORDER BY m.acquired_at"""
    return _samples(db, query, (trend_id, baseline_id))


def points(db: Database, trend_id: int, span: tuple[float, float]) -> tuple[Point, ...]:
    """A trend's current routine sessions, oldest first."""
    rows = db.execute(
        f"""SELECT session_id, m.acquired_at, value, low, high, status, bounds, drift_since IS NOT NULL, {_COUNTED}
        FROM {_JOINED} LEFT JOIN limits ON limits.id = limits_id
        WHERE trend_id = ? AND m.acquired_at >= ? AND m.acquired_at < ? AND superseded_at IS NULL AND role = 'routine'
        ORDER BY m.acquired_at""",
        (trend_id, *span),
    )
    return tuple(
        Point(
            session_id, moment(at), value, low, high, status, codec.decode_limits(bounds), drifting == 1, counted == 1
        )
        for session_id, at, value, low, high, status, bounds, drifting, counted in rows
    )


def _samples(db: Database, query: str, values: Sequence[Any]) -> list[Sample]:
    return [
        Sample(session_id, at, value, standard_error(low, high), flagged == 1, artefact == 1)
        for session_id, at, value, low, high, flagged, artefact in db.execute(query, values).fetchall()
    ]


def _limits_id(db: Database, limits: Limits | None) -> int | None:
    if limits is None:
        return None
    bounds = (codec.encode_limits(limits),)
    db.execute("INSERT OR IGNORE INTO limits (bounds) VALUES (?)", bounds)
    return int(db.execute("SELECT id FROM limits WHERE bounds = ?", bounds).fetchone()[0])
