"""Keeps a scanner's drift and limit alerts in step with its newest sessions."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from qadaemon.model.history import SessionSummary, StoredSession
from qadaemon.model.judgement import TrendKey
from qadaemon.monitoring.episodes import (
    RESCAN,
    TOGETHER,
    Episode,
    Observation,
    advance,
    explain,
    is_news,
    rescan_signal,
    signal_of,
)
from qadaemon.monitoring.judging import concerns, judge
from qadaemon.monitoring.rules import rules_for
from qadaemon.service.judge.alerting import Desk
from qadaemon.service.judge.judging import pasts_of
from qadaemon.store import alerts, baselines, events, sessions, setups

CLOCK_SLACK = timedelta(days=1)
"""A session dated further ahead than this is never taken for the newest."""


def follow(desk: Desk, stored: StoredSession, replaced: Sequence[int]) -> None:
    """Take in a routine session that has just been stored, in place of the ``replaced`` ones."""
    session = stored.summary
    if session.excluded:
        return
    newest = _newest(desk, session.setup_id)
    seen = _observe(desk, stored)
    # The date of an untrended session may be what is wrong with it.
    if newest is None or session.acquired_at >= newest.acquired_at or (stored.result.untrended and desk.notify):
        _apply(desk, seen, session.id, replaced)
    else:
        review(desk, session.setup_id, replaced)
        _file_past(desk, seen, session, replaced)


def review(desk: Desk, setup_id: int, replaced: Sequence[int] = ()) -> None:
    """Judge a setup's newest session afresh, as its history or baseline has changed. Its stored verdict stands."""
    session = _newest(desk, setup_id)
    if session is None:
        live = alerts.episodes(desk.db, setups.scanner_of(desk.db, setup_id))
        names = dict.fromkeys((signal.name for episode in live for signal in episode.signals), True)
        _apply(desk, Observation(setup_id=setup_id, at=desk.now, measured=names, signals=()), None, replaced)
        return
    stored = sessions.load(desk.db, session)
    baseline = baselines.in_force(desk.db, setup_id, None)
    pasts = None
    if baseline and baseline.starts_at <= session.acquired_at:
        pasts = pasts_of(desk.db, baseline, stored.result, without=session.id)
    judgement = judge(stored.result, desk.site.rules, scanner_name=session.scanner, pasts=pasts)
    _apply(desk, _observe(desk, replace(stored, judgement=judgement)), session.id, replaced)


def _newest(desk: Desk, setup_id: int, before: datetime | None = None) -> SessionSummary | None:
    namer, until = desk.site.config.scanner_name, before or desk.now + CLOCK_SLACK
    found = sessions.current(desk.db, namer, until=until, setup_id=setup_id, role="routine", excluded="", limit=1)
    return found[0] if found else None


def _observe(desk: Desk, stored: StoredSession) -> Observation:
    session, result = stored.summary, stored.result
    setup_id, at = session.setup_id, min(session.acquired_at, desk.now + CLOCK_SLACK)
    if session.verdict == "rescan":
        # Its numbers cannot be trusted, so they neither raise nor clear anything.
        earlier = _newest(desk, setup_id, session.acquired_at)
        again = earlier is not None and earlier.verdict == "rescan" and earlier.batch_id != session.batch_id
        signal = rescan_signal(session.reasons, setup_id=setup_id, session_id=session.id, at=at)
        return Observation(setup_id=setup_id, at=at, measured={}, signals=[signal] if again else [])
    found = concerns(stored.judgement.checks, rules_for(desk.site.rules, result, session.scanner))
    comparable = result.joins_trends
    return Observation(
        setup_id=setup_id,
        at=at,
        measured={RESCAN: True} | {TrendKey.of(each)[:3]: comparable and each.trended for each in result.measurements},
        signals=[signal_of(concern, setup_id=setup_id, session_id=session.id, at=at) for concern in found],
        lingering={TrendKey.of(concern.check.measurement)[:3] for concern in found if concern.lingering},
    )


def _apply(desk: Desk, seen: Observation, session_id: int | None, replaced: Sequence[int]) -> None:
    scanner = setups.scanner_of(desk.db, seen.setup_id)
    known = {episode.alert_id: episode for episode in alerts.episodes(desk.db, scanner, seen.at - TOGETHER)}
    earlier = alerts.shown_by(desk.db, str, [*replaced, session_id or 0], alerts.EPISODE)
    for episode in advance([_disowned(episode, replaced) for episode in known.values()], seen):
        before = known.get(episode.alert_id)
        shown = any(
            each.setup_id == seen.setup_id and each.seen_at == seen.at for each in episode.signals if each.severity
        )
        if before is None and earlier and earlier.id not in known and episode.severity in ("warn", earlier.severity):
            # A person has closed the alert about these very images. Another look at them does not reopen it.
            alert_id = earlier.id
        elif episode != before or shown:
            alert_id = _save(desk, scanner, episode)
            news = before is not None and is_news(before, episode, seen.at)
            if news or (episode.severity and before and not before.severity):
                alerts.change(desk.db, alert_id, state="open", closed_at=None)
            if shown:
                desk.tell(alert_id, again=news)
        else:
            continue
        if shown and session_id:
            alerts.link(desk.db, alert_id, session_id)


def _disowned(episode: Episode, replaced: Sequence[int]) -> Episode:
    """Let any new reading displace those of superseded sessions in the message."""
    signals = (replace(each, size=-1.0) if each.session_id in replaced else each for each in episode.signals)
    return replace(episode, signals=tuple(signals))


def _save(desk: Desk, scanner: str, episode: Episode) -> int:
    columns = alerts.signal_columns(episode.signals)
    if episode.severity:
        lead = episode.ranked[0]
        nearby = events.between(desk.db, str, scanner, lead.since - TOGETHER, None)
        message = explain(episode, setups.labels(desk.db, scanner), nearby, desk.site.config.zone(scanner))
        columns |= {"kind": episode.kind, "severity": episode.severity, "metric": lead.name[0] or None}
        columns |= {"message": message, "since": lead.since}
    if episode.alert_id is None:
        columns |= {"first_session_at": episode.began_at, "raised_at": desk.now}
        return alerts.add(desk.db, scanner=scanner, topic=alerts.EPISODE, **columns)
    alerts.change(desk.db, episode.alert_id, **columns)
    if not episode.severity and desk.alert(episode.alert_id).live:
        desk.close(episode.alert_id)
    return episode.alert_id


def _file_past(desk: Desk, seen: Observation, session: SessionSummary, replaced: Sequence[int]) -> None:
    """A fault in an older session joins the alert of its time or, being over, is filed as a closed one."""
    scanner = setups.scanner_of(desk.db, seen.setup_id)
    for episode in advance([], seen):
        around = {"since": seen.at - TOGETHER, "until": seen.at + TOGETHER}
        neighbours = [each.id for each in sessions.current(desk.db, str, setup_id=session.setup_id, **around)]
        alert = alerts.shown_by(desk.db, str, replaced, alerts.EPISODE)
        if alert := alert or alerts.shown_by(desk.db, str, neighbours, alerts.EPISODE):
            alert_id = alert.id
            alerts.change(desk.db, alert_id, first_session_at=min(seen.at, alert.first_session_at or seen.at))
        else:
            alert_id = _save(desk, scanner, episode)
            alerts.change(desk.db, alert_id, **alerts.signal_columns(()))
            desk.close(alert_id)
        alerts.link(desk.db, alert_id, session.id)
