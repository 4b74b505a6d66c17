"""Stored sessions."""

from collections.abc import Iterator
from datetime import datetime

from qadaemon.model.history import SessionSummary, StoredSession
from qadaemon.service.history.scanners import key_of
from qadaemon.service.site import Site
from qadaemon.store import sessions

_CHUNK = 200


def list_sessions(
    site: Site,
    *,
    scanner: str | None = None,
    setup_id: int | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int | None = None,
) -> tuple[SessionSummary, ...]:
    """Current revisions acquired from ``since`` up to but not including ``until``, newest first."""
    with site.read() as db:
        filters = {"scanner": scanner and key_of(site, db, scanner), "setup_id": setup_id, "limit": limit}
        start, end = (at and site.config.localized(at, scanner or "") for at in (since, until))
        return tuple(sessions.current(db, site.config.scanner_name, since=start, until=end, **filters))


def iter_sessions(
    site: Site,
    *,
    scanner: str | None = None,
    setup_id: int | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int | None = None,
) -> Iterator[StoredSession]:
    """The sessions of `list_sessions` with their measurements, oldest first. Curves and pictures are left out."""
    found = list_sessions(site, scanner=scanner, setup_id=setup_id, since=since, until=until, limit=limit)[::-1]

    def chunk(start: int) -> list[StoredSession]:
        # No connection is open between steps, so a slow reader holds nothing up and may change threads.
        with site.read() as db:
            return [sessions.load(db, each) for each in found[start : start + _CHUNK]]

    return (stored for start in range(0, len(found), _CHUNK) for stored in chunk(start))


def get_session(site: Site, session_id: int) -> StoredSession:
    """One session in full, superseded or not."""
    with site.read() as db:
        return sessions.load(db, sessions.summary(db, site.config.scanner_name, session_id), whole=True)


def revisions(site: Site, session_id: int) -> tuple[SessionSummary, ...]:
    """Every session that has been made of the same images, newest first."""
    with site.read() as db:
        return tuple(sessions.of_batch(db, site.config.scanner_name, sessions.summary(db, str, session_id).batch_id))
