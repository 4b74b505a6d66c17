"""Tells a console whose clock has been reset from one that sends its old scans."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

from qadaemon.model.results import SessionResult
from qadaemon.store import batches
from qadaemon.store.batches import Batch
from qadaemon.store.database import Database

_LONGEST_GAP = timedelta(days=5 * 365)
_DOUBT = "The acquisition date is over five years before this scanner's other scans. Check the console's clock."


def with_date_checked(db: Database, batch: Batch, results: Sequence[SessionResult]) -> Sequence[SessionResult]:
    """The results, off the trends if a console has gone back to a date that no run of scans leads up from.

    As history, they would found a baseline, and a failure among them would tell nobody. Imports are taken on trust.
    """
    if batch.live_at is None or batch.live_at - batch.acquired_at <= _LONGEST_GAP:
        return results
    later = batches.timeline(db, batch.common.scanner.key, batch.acquired_at, batch.live_at)
    gaps = (end for (start, _), (end, _) in pairwise(later) if end - start > _LONGEST_GAP)
    resumed_at = next(gaps, None)
    if resumed_at and any(at >= resumed_at and received_at < batch.live_at for at, received_at in later):
        return [replace(result, untrended=result.untrended or _DOUBT) for result in results]
    return results
