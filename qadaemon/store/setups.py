"""Setups: a scanner, a phantom and a protocol, whose sessions can be compared."""

from datetime import datetime

from qadaemon.errors import NotFoundError
from qadaemon.model.acquisition import Protocol
from qadaemon.model.history import Setup
from qadaemon.model.results import SessionResult
from qadaemon.store import codec
from qadaemon.store.codec import moment
from qadaemon.store.database import Database
from qadaemon.store.sessions import CURRENT, ROUTINE, Namer


def id_of(db: Database, result: SessionResult) -> int:
    """The setup that a result belongs to, made if it is the first."""
    values = (result.scanner.key, result.phantom or "", codec.encode_protocol(result.protocol))
    db.execute("INSERT OR IGNORE INTO setups (scanner, phantom, protocol) VALUES (?, ?, ?)", values)
    return int(db.execute("SELECT id FROM setups WHERE (scanner, phantom, protocol) = (?, ?, ?)", values).fetchone()[0])


def of_scanner(db: Database, namer: Namer, scanner: str) -> list[Setup]:
    """A scanner's setups that have routine sessions of a known phantom, the latest used first."""
    rows = db.execute(
        f"""SELECT setup_id, phantom, protocol, count(*), min(acquired_at), max(acquired_at), accepted
        FROM setups JOIN sessions ON setup_id = setups.id WHERE setups.scanner = ? AND phantom != '' AND {ROUTINE}
        GROUP BY setup_id ORDER BY 6 DESC, 4 DESC""",
        (scanner,),
    )
    return [
        Setup(
            id=setup_id,
            scanner=namer(scanner),
            phantom=phantom,
            protocol=codec.decode_protocol(protocol),
            sessions=count,
            first_at=moment(first),
            last_at=moment(last),
            accepted=bool(accepted),
        )
        for setup_id, phantom, protocol, count, first, last, accepted in rows
    ]


def labels(db: Database, scanner: str) -> dict[int, str]:
    """Phantom and protocol in a few words, for each of a scanner's setups."""
    rows = db.execute("SELECT id, phantom, protocol FROM setups WHERE scanner = ?", (scanner,))
    return {setup_id: f"{phantom}, {codec.decode_protocol(protocol).label}" for setup_id, phantom, protocol in rows}


def scanner_of(db: Database, setup_id: int) -> str:
    """The key of a setup's scanner."""
    row = db.execute("SELECT scanner FROM setups WHERE id = ?", (setup_id,)).fetchone()
    if row is None:
        raise NotFoundError(f"There is no setup {setup_id}.")
    return str(row[0])


def scanners(db: Database) -> list[str]:
    """The key of every scanner that has a current session."""
    used = f"SELECT 1 FROM sessions WHERE setup_id = setups.id AND {CURRENT}"
    return [scanner for (scanner,) in db.execute(f"SELECT DISTINCT scanner FROM setups WHERE EXISTS ({used})")]


def accept(db: Database, setup_id: int) -> None:
    db.execute("UPDATE setups SET accepted = 1 WHERE id = ?", (setup_id,))


def usual_protocols(db: Database, setup_id: int, at: datetime, regular: int) -> list[Protocol]:
    """The protocols that were in regular use for this phantom before this one appeared; none once it is regular."""
    times = f"SELECT acquired_at FROM sessions WHERE {ROUTINE} AND setup_id ="
    rows = db.execute(
        f"""SELECT other.protocol FROM setups own JOIN setups other USING (scanner, phantom)
        WHERE own.id = :id AND other.id != :id AND NOT own.accepted
            AND coalesce(({times} :id ORDER BY 1 LIMIT 1 OFFSET :n), :at) >= :at
            AND ({times} other.id ORDER BY 1 LIMIT 1 OFFSET :n) < min(:at, coalesce(({times} :id ORDER BY 1), :at))""",
        {"id": setup_id, "at": at.timestamp(), "n": regular - 1},
    )
    return [codec.decode_protocol(protocol) for (protocol,) in rows]
