"""The order in which queued batches are analysed. A verdict builds on those before it, yet daily QC cannot wait."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from qadaemon.sessions.grouping import grouped
from qadaemon.store import batches
from qadaemon.store.batches import Batch
from qadaemon.store.database import Database

SMALL_PIXELS = 128 * 512 * 512
"""The largest batch that the worker kept for daily QC takes."""
RECENT = timedelta(days=1)
_ONE_SENDING = timedelta(hours=1)
_LOOK_AHEAD = 500


def queued(db: Database, *, live: bool, quiet: bool) -> list[Batch]:
    """The head of the queue: batches from consoles, the others, or both."""
    bulk = batches.waiting(db, live=False, limit=_LOOK_AHEAD) if quiet else []
    if not live:
        return bulk
    today = batches.waiting(db, live=True, limit=_LOOK_AHEAD, since=datetime.now(UTC) - RECENT)
    older = batches.waiting(db, live=True, limit=_LOOK_AHEAD)
    # Today's QC goes first. But its verdict builds on the days before, so a few seconds' worth of those go with it.
    due = {batch.stream for batch in today}
    backlogs = (alike for alike in grouped(older, lambda batch: batch.stream) if alike[0].stream in due)
    short = [batch for alike in backlogs if sum(each.pixels for each in alike) <= SMALL_PIXELS for batch in alike]
    # What overtook a backlog is judged again once, when all of that is in.
    busy = batches.busy_streams(db) if bulk else set()
    return [*short, *today, *older, *(batch for batch in bulk if not (batch.live_at and batch.stream in busy))]


def next_batch(queue: Sequence[Batch], running: Sequence[Batch], *, express: bool) -> Batch | None:
    """What an idle worker is to take. The express one takes only small batches from consoles."""
    taken = {batch.id for batch in running}
    preparing = {(batch.stream, batch.live) for batch in (*running, *queue) if batch.role == "reference"}

    def is_ready(batch: Batch) -> bool:
        # It waits for its reference; and if it is live, for the session before it, unless that is a larger one.
        waits = batch.role == "routine" and (batch.stream, batch.live) in preparing
        ahead = (each for each in running if each.live and batch.live and each.stream == batch.stream)
        return not (batch.id in taken or waits or any(each.pixels <= batch.pixels for each in ahead))

    ready = filter(is_ready, queue)
    if not express:
        return next(ready, None)
    small = (batch for batch in ready if batch.live and batch.pixels <= SMALL_PIXELS)
    heads = (alike[0] for alike in grouped(small, lambda batch: batch.stream))
    return min(heads, key=lambda batch: (datetime.now(UTC) - batch.acquired_at > RECENT, batch.pixels), default=None)


def requeue_overtakers(db: Database, batch: Batch) -> None:
    """Once a batch from a console is recorded, queue the later ones that came with it and were judged without it."""
    if batch.live and batch.live_at:
        batches.queue(db, batches.judged_ahead_of(db, batch.id, batch.live_at - _ONE_SENDING))
