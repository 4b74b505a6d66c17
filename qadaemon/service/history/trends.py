"""Trends, with their baselines and limits."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

import numpy as np

from qadaemon.errors import NotFoundError
from qadaemon.model.history import Period, Setup, Trend, TrendInfo
from qadaemon.model.judgement import Drift, TrendKey
from qadaemon.model.results import Curve
from qadaemon.monitoring.rules import policy_of
from qadaemon.service.history.scanners import key_of
from qadaemon.service.judge.judging import level_of
from qadaemon.service.site import Site
from qadaemon.store import alerts, baselines, sessions
from qadaemon.store import setups as stored_setups
from qadaemon.store import trends as stored_trends
from qadaemon.store.database import Database


def setups(site: Site, scanner: str) -> tuple[Setup, ...]:
    """The phantoms and protocols of a scanner's routine sessions, the latest used first."""
    with site.read() as db:
        return tuple(stored_setups.of_scanner(db, site.config.scanner_name, key_of(site, db, scanner)))


def trend_list(site: Site, setup_id: int) -> tuple[TrendInfo, ...]:
    """A setup's trends, in the order in which they first appeared."""
    with site.read() as db:
        return tuple(info for _, info in _infos(site, db, setup_id).values())


def trends(
    site: Site, setup_id: int, keys: Iterable[TrendKey] | None = None, *, since: datetime | None = None
) -> tuple[Trend, ...]:
    """Some or all of a setup's trends, with their points and baseline periods."""
    with site.read() as db:
        infos = _infos(site, db, setup_id)
        since = since and site.config.localized(since, stored_setups.scanner_of(db, setup_id))
        shown = [
            each for each in baselines.of_setup(db, setup_id) if not (since and each.ends_at and each.ends_at <= since)
        ]
        found = []
        for key in infos if keys is None else keys:
            if key not in infos:
                raise NotFoundError(f"Setup {setup_id} has no trend {tuple(key)}.")
            trend_id, info = infos[key]
            periods = (Period(baseline=each, level=level) for each in shown if (level := level_of(db, each, trend_id)))
            points = stored_trends.points(db, trend_id, sessions.span(since, None))
            found.append(Trend(info=info, points=points, periods=tuple(periods)))
        return tuple(found)


def baseline_curves(site: Site, session_id: int) -> tuple[Curve, ...]:
    """For each of a session's curves that its baseline's other sessions have too, their mean on the same x."""
    with site.read() as db:
        session = sessions.summary(db, str, session_id)
        baseline = baselines.in_force(db, session.setup_id, session.acquired_at) if session.role == "routine" else None
        members = [each for each in (baseline.session_ids if baseline else ()) if each != session_id]
        others = [curve for each in members for curve in sessions.curves(db, each)]
        own = sessions.curves(db, session_id)
    means = []
    for curve in own:
        alike = [
            each for each in others if (each.kind, each.target, each.method) == (curve.kind, curve.target, curve.method)
        ]
        if alike:
            means.append(replace(curve, y=np.mean([np.interp(curve.x, each.x, each.y) for each in alike], axis=0)))
    return tuple(means)


def _infos(site: Site, db: Database, setup_id: int) -> dict[TrendKey, tuple[int, TrendInfo]]:
    drifts = {
        signal.name: Drift(since=signal.since, level=signal.drift_level)
        for episode in alerts.episodes(db, stored_setups.scanner_of(db, setup_id))
        for signal in episode.signals
        if signal.setup_id == setup_id and signal.severity and signal.drift_level is not None
    }
    known = stored_trends.of_setup(db, setup_id)
    infos = {}
    for key, row in known.items():
        drift = None if key._replace(version=key.version + 1) in known else drifts.get(key[:3])
        # A trend that is judged on another, as AUC is on d′, drifts with it.
        if drifts and (lead := drifts.get((policy_of(site.rules, key).judged_on, key.target, key.method))):
            points = stored_trends.points(db, row.id, sessions.span(lead.since, None))[-5:]
            drift = replace(lead, level=float(np.median([point.value for point in points]))) if points else None
        infos[key] = row.id, TrendInfo(key=key, unit=row.unit, headline=row.headline, drift=drift)
    return infos
