"""Alerts, the signals behind them, and the sessions that show them."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from qadaemon.errors import NotFoundError
from qadaemon.model.oversight import Alert
from qadaemon.monitoring.episodes import Episode, Signal
from qadaemon.store.codec import moment
from qadaemon.store.database import Database, insert, update
from qadaemon.store.sessions import Namer

EPISODE = "episode"
"""The topic of drift and limit alerts."""
_LIVE = "state IN ('open', 'acknowledged')"
_SHOWN_BY = "FROM alert_sessions CROSS JOIN sessions s ON s.id = session_id WHERE alert_id = alerts.id"
_SELECT = f"""SELECT *, (SELECT s.id {_SHOWN_BY} ORDER BY superseded_at IS NULL DESC, acquired_at DESC) AS session_id
    FROM alerts"""


def add(db: Database, **columns: Any) -> int:
    """Open an alert."""
    return insert(db, "alerts", columns | {"state": "open"})


def change(db: Database, alert_id: int, **columns: Any) -> None:
    update(db, "alerts", alert_id, columns)


def link(db: Database, alert_id: int, session_id: int) -> None:
    db.execute("INSERT OR IGNORE INTO alert_sessions VALUES (?, ?)", (alert_id, session_id))


def get(db: Database, namer: Namer, alert_id: int) -> Alert:
    for alert in _alerts(db, namer, "id = ?", [alert_id]):
        return alert
    raise NotFoundError(f"There is no alert {alert_id}.")


def listed(db: Database, namer: Namer, scanner: str | None, live: bool | None, limit: int | None = None) -> list[Alert]:
    """Live ones first and of those the worst, then the newest."""
    state = "1" if live is None else _LIVE if live else f"NOT {_LIVE}"
    order = f"{_LIVE} DESC, {_LIVE} AND severity = 'fail' DESC, coalesce(first_session_at, raised_at) DESC, id DESC"
    where = f"{state} AND (?1 IS NULL OR scanner = ?1) ORDER BY {order} LIMIT ?2"
    return _alerts(db, namer, where, [scanner, -1 if limit is None else limit])


def during(db: Database, namer: Namer, scanner: str, span: tuple[float, float]) -> list[Alert]:
    """A scanner's alerts that a session of this time shows or, having no sessions, that were live in it."""
    where = f"""scanner = ?1 AND state != 'withdrawn' AND (
        EXISTS (SELECT 1 {_SHOWN_BY} AND acquired_at >= ?2 AND acquired_at < ?3)
        OR first_session_at IS NULL AND coalesce(since, raised_at) < ?3 AND coalesce(closed_at, ?3) >= ?2
    ) ORDER BY id"""
    return _alerts(db, namer, where, [scanner, *span])


def live_on(db: Database, namer: Namer, scanner: str | None, topic: str) -> Alert | None:
    return next(iter(_alerts(db, namer, f"scanner IS ? AND topic = ? AND {_LIVE}", [scanner, topic])), None)


def live_anywhere(db: Database, topic: str) -> list[int]:
    return [alert_id for (alert_id,) in db.execute(f"SELECT id FROM alerts WHERE {_LIVE} AND topic = ?", (topic,))]


def shown_by(db: Database, namer: Namer, session_ids: Iterable[int], topic: str) -> Alert | None:
    """The newest alert on a topic that any of these sessions shows."""
    linked = "SELECT alert_id FROM alert_sessions WHERE session_id IN (SELECT value FROM json_each(?))"
    where = f"id IN ({linked}) AND topic = ? AND state != 'withdrawn' ORDER BY id DESC"
    return next(iter(_alerts(db, namer, where, [json.dumps(list(session_ids)), topic])), None)


def unsupported(db: Database, session_ids: Iterable[int]) -> list[int]:
    """The alerts of these sessions that no current session shows any longer."""
    rows = db.execute(
        f"""SELECT id FROM alerts WHERE state != 'withdrawn'
        AND id IN (SELECT alert_id FROM alert_sessions WHERE session_id IN (SELECT value FROM json_each(?)))
        AND NOT EXISTS (SELECT 1 {_SHOWN_BY} AND superseded_at IS NULL)""",
        (json.dumps(list(session_ids)),),
    )
    return [alert_id for (alert_id,) in rows]


def was_told(db: Database, alert_id: int) -> bool:
    return bool(db.execute("SELECT told FROM alerts WHERE id = ?", (alert_id,)).fetchone()[0])


def episodes(db: Database, scanner: str, ended_since: datetime | None = None) -> list[Episode]:
    """A scanner's live episodes, and those that ended by themselves but were still seen since a time. Oldest first."""
    rows = db.execute(
        f"""SELECT id, kind, first_session_at, signals FROM alerts WHERE scanner = ? AND topic = ? AND ({_LIVE}
        OR state = 'closed' AND closed_by = '' AND signals != '[]' AND last_seen_at >= ?) ORDER BY id""",
        (scanner, EPISODE, ended_since and ended_since.timestamp()),
    )
    return [
        Episode(alert_id=alert_id, kind=kind, began_at=moment(began), signals=tuple(map(_signal, json.loads(signals))))
        for alert_id, kind, began, signals in rows
    ]


def signal_columns(signals: Sequence[Signal]) -> dict[str, Any]:
    """What `add` or `change` must be given to keep an episode's signals."""
    stored = [
        {
            "setup": signal.setup_id,
            "trend": signal.name,
            "session": signal.session_id,
            "text": signal.text,
            "size": signal.size,
            "rising": signal.rising,
            "sign_of": signal.sign_of,
            "severity": signal.severity,
            "failed": signal.failed,
            "relative": signal.relative,
            "since": signal.since.timestamp(),
            "seen_at": signal.seen_at.timestamp(),
            "drift_level": signal.drift_level,
        }
        for signal in signals
    ]
    return {"signals": json.dumps(stored), "last_seen_at": max((signal.seen_at for signal in signals), default=None)}


def _signal(stored: dict[str, Any]) -> Signal:
    return Signal(
        setup_id=stored["setup"],
        name=tuple(stored["trend"]),
        session_id=stored["session"],
        text=stored["text"],
        size=stored["size"],
        rising=stored["rising"],
        sign_of=stored["sign_of"],
        severity=stored["severity"],
        failed=stored["failed"],
        relative=stored["relative"],
        since=moment(stored["since"]),
        seen_at=moment(stored["seen_at"]),
        drift_level=stored["drift_level"],
    )


def _alerts(db: Database, namer: Namer, where: str, values: Sequence[Any]) -> list[Alert]:
    return [
        Alert(
            id=row["id"],
            kind=row["kind"],
            scanner=row["scanner"] and namer(row["scanner"]),
            severity=row["severity"],
            state=row["state"],
            metric=row["metric"],
            message=row["message"],
            first_session_at=moment(row["first_session_at"]),
            since=moment(row["since"]),
            raised_at=moment(row["raised_at"]),
            closed_at=moment(row["closed_at"]),
            session_id=row["session_id"],
        )
        for row in db.query(f"{_SELECT} WHERE {where}", values)
    ]
