"""Named moments, such as how far the scheduler has come."""

from datetime import datetime

from qadaemon.store.codec import moment
from qadaemon.store.database import Database

HEARTBEAT = "heartbeat"


def get(db: Database, name: str) -> datetime | None:
    return next((moment(at) for (at,) in db.execute("SELECT at FROM marks WHERE name = ?", (name,))), None)


def put(db: Database, name: str, at: datetime) -> None:
    db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", (name, at.timestamp()))
