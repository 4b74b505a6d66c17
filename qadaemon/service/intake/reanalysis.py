"""Queues stored images for a new analysis. Each gives a new revision, and nothing is overwritten."""

from collections.abc import Iterable
from datetime import datetime

from qadaemon.errors import InputError
from qadaemon.model.session import Role
from qadaemon.service.history.scanners import key_of
from qadaemon.service.site import Site
from qadaemon.store import audit, batches
from qadaemon.store.database import Database


def queue_batches(
    db: Database, batch_ids: Iterable[int], *, role: Role | None = None, phantom_id: str | None = None
) -> int:
    """Queue batches inside the caller's transaction, and return how many still have their images.

    ``role`` and ``phantom_id`` hold for all later analyses too.
    """
    ids = sorted(set(batch_ids))
    for batch_id in ids if role or phantom_id else ():
        if batches.get(db, batch_id).purged:
            raise InputError("This session's images have been deleted, so it cannot be analysed again.")
        if role:
            batches.set_role(db, batch_id, role)
        if phantom_id:
            batches.set_phantom(db, batch_id, phantom_id)
    return batches.queue(db, ids)


def queue_reanalysis(
    site: Site, *, actor: str, reason: str = "", scanner: str | None = None, since: datetime | None = None
) -> int:
    """Queue every session that still has its images, or those of one scanner or from a time on. Returns how many.

    A time with no zone is in the scanner's.
    """
    with site.write() as db:
        key = key_of(site, db, scanner) if scanner else None
        start = since and site.config.localized(since, key or "")
        count = queue_batches(db, batches.ids_of(db, key, start))
        audit.append(db, actor, "asked for re-analysis", f"{count} sessions", reason, key)
    return count
