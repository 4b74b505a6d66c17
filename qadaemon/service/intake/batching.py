"""Puts images that have settled into batches. A late image changes its batch, which gives a new revision."""

from collections.abc import Sequence
from datetime import UTC, datetime

from qadaemon.service.judge.recording import record_results
from qadaemon.service.site import Site
from qadaemon.sessions.grouping import SESSION_GAP, batches_of, grouped, runs_of
from qadaemon.store import batches, images
from qadaemon.store.database import Database
from qadaemon.store.images import Settling, StoredImage


def form_batches(site: Site, *, received_before: datetime, live: bool, quiet: bool) -> datetime | None:
    """Batch each run of images of which none came after a time: those from consoles, the others, or both.

    Returns when the last image came to the run that will settle next, if any is left.
    """
    with site.read() as db:
        runs = [run for run in _runs(db) if (live if any(part.live for part in run) else quiet)]
    last_times = [max(part.received_at for part in run) for run in runs]
    for run, last_at in zip(runs, last_times, strict=True):
        if last_at <= received_before:
            with site.write() as db:
                _regroup(site, db, run)
    return min((last_at for last_at in last_times if last_at > received_before), default=None)


def refresh_batch(site: Site, db: Database, batch_id: int) -> None:
    """After a batch has lost images: queue it again, or withdraw its results if none is left."""
    if remaining := images.of_batch(db, batch_id):
        batches.save(db, batch_id, remaining, live_at=None)
        if batches.get(db, batch_id).purged:
            batches.set_purged(db, batch_id, True)
    else:
        batches.empty(db, batch_id)
        record_results(site, db, batch_id, (), notify=False, now=datetime.now(UTC))


def _runs(db: Database) -> list[list[Settling]]:
    alike = grouped(images.settling(db), lambda part: (part.settings_id, part.role))
    # Each part spans under a minute, and a run that is cut too soon joins its neighbour's batch in any case.
    runs = (run for parts in alike for run in runs_of(parts, lambda part: part.starts_at))
    return sorted(runs, key=lambda run: run[0].starts_at)


def _regroup(site: Site, db: Database, run: Sequence[Settling]) -> None:
    fresh = images.settling_in(db, run)
    start, end = run[0].starts_at - SESSION_GAP, run[-1].ends_at + SESSION_GAP
    neighbours = batches.near(db, run[0].settings_id, run[0].role, start, end)
    before = {batch.id: images.of_batch(db, batch.id) for batch in neighbours}
    by_id = {image.header.id: image for members in (fresh, *before.values()) for image in members}
    # A batch keeps its number, so that its results are superseded and not doubled.
    vacated = {image.left_batch_id for image in fresh if image.left_batch_id} - before.keys()
    free = {*before, *(batch_id for batch_id in vacated if not images.of_batch(db, batch_id))}
    for headers in batches_of(image.header for image in by_id.values()):
        members = [by_id[header.id] for header in headers]
        batch_id = min(free.intersection(image.batch_id or image.left_batch_id for image in members), default=None)
        if batch_id is not None:
            free.remove(batch_id)
            vacated.discard(batch_id)
            batches.set_purged(db, batch_id, False)
        if not _is_unchanged(members, before.get(batch_id or 0)):
            _save(db, batch_id, members)
    for batch_id in sorted(free | vacated):
        refresh_batch(site, db, batch_id)


def _is_unchanged(members: Sequence[StoredImage], before: Sequence[StoredImage] | None) -> bool:
    return before is not None and {image.header.id for image in members} == {image.header.id for image in before}


def _save(db: Database, batch_id: int | None, members: Sequence[StoredImage]) -> None:
    live_at = max((image.received_at for image in members if image.live and image.batch_id is None), default=None)
    saved_id = batches.save(db, batch_id, members, live_at=live_at)
    images.move(db, (image.header.id for image in members), saved_id)
