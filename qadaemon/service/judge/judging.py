"""Judges a session against what the database holds of its setup."""

import math

from qadaemon.model.history import Baseline
from qadaemon.model.judgement import Level, TrendKey
from qadaemon.model.results import SessionResult
from qadaemon.monitoring.baseline import FORMED, SAMPLES_NEEDED, automatic_level, chosen_level
from qadaemon.monitoring.drift import WINDOW
from qadaemon.monitoring.judging import Past
from qadaemon.store import trends
from qadaemon.store.database import Database
from qadaemon.store.sessions import span


def level_of(db: Database, baseline: Baseline, trend_id: int, *, without: int | None = None) -> Level | None:
    """What a baseline says of a trend, leaving out the session that is to be judged by it.

    A trend that the approved sessions lack, such as a new method's, forms its level by itself.
    """
    start, end = span(baseline.starts_at, baseline.ends_at)
    if baseline.approved_by and (chosen := trends.approved_samples(db, trend_id, baseline.id)):
        after = (math.nextafter(chosen[-1].at_s, math.inf), end)
        later = trends.first_samples(db, trend_id, baseline.id, after, max(0, FORMED - len(chosen)))
        return chosen_level(chosen, [sample for sample in later if sample.session_id != without])
    first = trends.first_samples(db, trend_id, baseline.id, (start, end), SAMPLES_NEEDED)
    return automatic_level([sample for sample in first if sample.session_id != without])


def pasts_of(
    db: Database, baseline: Baseline, result: SessionResult, *, without: int | None = None
) -> dict[TrendKey, Past]:
    """The level and the recent samples of each of a result's trends. The work is bounded, however long the history."""
    known = trends.of_setup(db, baseline.setup_id)
    before = span(baseline.starts_at, result.acquired_at)
    return {
        key: Past(level=level, recent=trends.last_samples(db, known[key].id, baseline.id, before, WINDOW - 1))
        for key in map(TrendKey.of, result.measurements)
        if key in known and (level := level_of(db, baseline, known[key].id, without=without))
    }
