"""Baseline periods, and the sessions approved for them."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from qadaemon.errors import NotFoundError
from qadaemon.model.history import Baseline
from qadaemon.monitoring.baseline import FORMED, FROZEN, founders, state_after, without_artefacts
from qadaemon.store.codec import moment
from qadaemon.store.database import Database
from qadaemon.store.trends import HAS_ARTEFACT

_SELECT = """SELECT *, (SELECT min(starts_at) FROM baselines WHERE setup_id = b.setup_id AND starts_at > b.starts_at)
    AS ends_at FROM baselines b"""
_COUNTED = "superseded_at IS NULL AND s.baseline_id IS NOT NULL AND excluded = ''"


def of_setup(db: Database, setup_id: int) -> list[Baseline]:
    """Oldest first."""
    rows = list(db.query(f"{_SELECT} WHERE setup_id = ? ORDER BY starts_at", (setup_id,)))
    return [_baseline(db, row) for row in rows]


def get(db: Database, baseline_id: int) -> Baseline:
    for row in list(db.query(f"{_SELECT} WHERE id = ?", (baseline_id,))):
        return _baseline(db, row)
    raise NotFoundError(f"There is no baseline {baseline_id}.")


def in_force(db: Database, setup_id: int, at: datetime | None) -> Baseline | None:
    """The baseline whose period holds this moment; with None, the newest."""
    rows = db.query(
        f"{_SELECT} WHERE setup_id = ? AND starts_at <= coalesce(?, starts_at) ORDER BY starts_at DESC LIMIT 1",
        (setup_id, at and at.timestamp()),
    )
    return next((_baseline(db, row) for row in list(rows)), None)


def start(db: Database, setup_id: int, at: datetime, now: datetime, actor: str = "", reason: str = "") -> int:
    """Begin a period. One that already begins at this moment is kept."""
    [(baseline_id,)] = db.execute(
        """INSERT INTO baselines (setup_id, starts_at, created_at, started_by, reason) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET started_by = excluded.started_by, reason = excluded.reason RETURNING id""",
        (setup_id, at.timestamp(), now.timestamp(), actor, reason),
    ).fetchall()
    return int(baseline_id)


def extend_back(db: Database, baseline_id: int, at: datetime) -> None:
    db.execute("UPDATE baselines SET starts_at = ? WHERE id = ?", (at.timestamp(), baseline_id))


def created_at(db: Database, baseline_id: int) -> datetime:
    return moment(float(db.execute("SELECT created_at FROM baselines WHERE id = ?", (baseline_id,)).fetchone()[0]))


def approve(db: Database, baseline_id: int, session_ids: Iterable[int], actor: str) -> None:
    db.execute("UPDATE baselines SET approved_by = ? WHERE id = ?", (actor, baseline_id))
    db.execute("DELETE FROM approved_sessions WHERE baseline_id = ?", (baseline_id,))
    db.conn.executemany("INSERT INTO approved_sessions VALUES (?, ?)", [(baseline_id, each) for each in session_ids])


def inherit_approval(db: Database, old_session_id: int, new_session_id: int) -> None:
    """A revision takes the place of the session that it replaces."""
    db.execute(
        "INSERT OR IGNORE INTO approved_sessions SELECT baseline_id, ? FROM approved_sessions WHERE session_id = ?",
        (new_session_id, old_session_id),
    )


def _baseline(db: Database, row: dict[str, Any]) -> Baseline:
    if row["approved_by"]:
        query = f"""SELECT id, 0, 0 FROM approved_sessions a CROSS JOIN sessions s ON id = session_id
            WHERE a.baseline_id = :id AND {_COUNTED} ORDER BY acquired_at"""
    else:
        query = f"""SELECT id, verdict IN ('drift', 'fail') AND baseline_id = :id, {HAS_ARTEFACT} FROM sessions s
            WHERE setup_id = :setup_id AND acquired_at >= :starts_at AND acquired_at < coalesce(:ends_at, 9e99)
            AND {_COUNTED} ORDER BY acquired_at LIMIT {FROZEN}"""
    first = db.execute(query, row).fetchall()
    flagged = {each for each, flag, _ in first if flag}
    ids = [each for each, *_ in first]
    members = founders(ids, flagged.__contains__) + [each for each in ids[FORMED:] if each not in flagged]
    with_artefact = {each for each, _, artefact in first if artefact}
    return Baseline(
        id=row["id"],
        setup_id=row["setup_id"],
        starts_at=moment(row["starts_at"]),
        ends_at=moment(row["ends_at"]),
        state="approved" if row["approved_by"] else state_after(len(first)),
        session_ids=tuple(without_artefacts(members, with_artefact.__contains__)),
        started_by=row["started_by"],
        reason=row["reason"],
        approved_by=row["approved_by"],
    )


def protected_batches(db: Database) -> set[int]:
    """The batches whose images a baseline rests on."""
    rows = list(db.query(_SELECT))
    members = [each for row in rows for each in _baseline(db, row).session_ids]
    query = "SELECT batch_id FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
    return {batch_id for (batch_id,) in db.execute(query, (json.dumps(members),))}
