"""From the analysis of a batch to stored sessions, verdicts and alerts, all in the caller's transaction."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timedelta

import msgspec

from qadaemon.model.history import Baseline, SessionSummary, StoredSession
from qadaemon.model.results import Measurement, SessionResult
from qadaemon.monitoring.judging import judge
from qadaemon.monitoring.protocols import REGULAR, wrong_protocol
from qadaemon.service.history.references import following_references
from qadaemon.service.judge import episodes, strays
from qadaemon.service.judge.alerting import Desk
from qadaemon.service.judge.judging import pasts_of
from qadaemon.service.site import Site
from qadaemon.store import alerts, audit, baselines, outbox, references, sessions, setups
from qadaemon.store.database import Database

# A history that arrives in one go gives the same baseline in any order. Later, a frozen one stays as it is.
_ARRIVING = timedelta(days=1)


def record_results(
    site: Site, db: Database, batch_id: int, results: Sequence[SessionResult], *, notify: bool, now: datetime
) -> tuple[int, ...]:
    """Store a new revision of a batch, and give its sessions' numbers. With no results, withdraw the batch.

    The last revision is kept, but leaves its baseline and withdraws the alerts that only it showed.
    """
    desk = Desk(site=site, db=db, now=now, notify=notify)
    _audit_limits(site, db)
    replaced = [session for session in sessions.of_batch(db, str, batch_id) if not session.superseded]
    replaced_ids = [session.id for session in replaced]
    affected = {result.scanner.key for result in results if result.reference}
    with ExitStack() as stack:
        for scanner in affected | {session.scanner for session in replaced if session.role == "reference"}:
            stack.enter_context(following_references(site, db, scanner))
        sessions.supersede(db, replaced_ids, now)
        added = [_record(desk, batch_id, _plain(result), replaced) for result in results]
    strays.follow_untrended(desk, results)
    kept = {session.setup_id for session in added if session.role == "routine"}
    for setup_id in {session.setup_id for session in replaced if session.phantom and session.role == "routine"} - kept:
        episodes.review(desk, setup_id, replaced_ids)
    _withdraw_alerts(db, replaced_ids, now)
    return tuple(session.id for session in added)


def withdraw_unrecognised(db: Database, batch_id: int, now: datetime) -> None:
    """Withdraw a batch's unrecognised sessions, whose images are gone. Its other sessions stand."""
    gone = [each.id for each in sessions.of_batch(db, str, batch_id) if not (each.phantom or each.superseded)]
    sessions.supersede(db, gone, now)
    _withdraw_alerts(db, gone, now)


def _withdraw_alerts(db: Database, superseded: Sequence[int], now: datetime) -> None:
    for alert_id in alerts.unsupported(db, superseded):
        alerts.change(db, alert_id, state="withdrawn", closed_at=now)
        outbox.cancel_alert(db, alert_id)


def _record(desk: Desk, batch_id: int, result: SessionResult, replaced: Sequence[SessionSummary]) -> SessionSummary:
    site, db = desk.site, desk.db
    setup_id = setups.id_of(db, result)
    routine = result.role == "routine" and result.phantom is not None
    usual = setups.usual_protocols(db, setup_id, result.acquired_at, REGULAR) if routine else []
    mistake = wrong_protocol(result.protocol, usual)
    baseline = _baseline_for(desk, setup_id, result.acquired_at) if result.joins_trends else None
    judgement = judge(
        result,
        site.rules,
        scanner_name=site.config.scanner_name(result.scanner.key),
        pasts=pasts_of(db, baseline, result) if baseline else None,
        wrong_protocol=mistake,
    )
    # What people decided about these images holds for their new analysis too.
    same = [session for session in replaced if session.setup_id == setup_id]
    old = min(same, key=lambda session: abs(session.acquired_at - result.acquired_at), default=None)
    links = {"batch_id": batch_id, "setup_id": setup_id, "baseline_id": baseline and baseline.id}
    session_id = sessions.add(
        db, result, judgement, recorded_at=desk.now, excluded=old.excluded if old else "", **links
    )
    if old:
        baselines.inherit_approval(db, old.id, session_id)
    if result.reference:
        references.add(db, session_id, result.reference, retired=old is not None and references.is_retired(db, old.id))
    session = sessions.summary(db, site.config.scanner_name, session_id)
    replaced_ids = [each.id for each in replaced]
    strays.follow(desk, session, mistake, replaced_ids)
    if routine:
        episodes.follow(desk, StoredSession(summary=session, result=result, judgement=judgement), replaced_ids)
    return session


def _baseline_for(desk: Desk, setup_id: int, at: datetime) -> Baseline:
    if found := baselines.in_force(desk.db, setup_id, at):
        return found
    for first in baselines.of_setup(desk.db, setup_id)[:1]:
        arriving = first.state == "frozen" and desk.now - baselines.created_at(desk.db, first.id) < _ARRIVING
        if not first.started_by and (arriving or first.state in ("forming", "firming")):
            baselines.extend_back(desk.db, first.id, at)
            return baselines.get(desk.db, first.id)
    return baselines.get(desk.db, baselines.start(desk.db, setup_id, at, desk.now))


def _plain(result: SessionResult) -> SessionResult:
    """With Python's numbers in place of NumPy's, which the database cannot take."""

    def plain(each: Measurement) -> Measurement:
        low, high = (None if end is None else float(end) for end in (each.low, each.high))
        return replace(
            each, value=float(each.value), low=low, high=high, trended=bool(each.trended), headline=bool(each.headline)
        )

    return replace(result, measurements=tuple(map(plain, result.measurements)))


def _audit_limits(site: Site, db: Database) -> None:
    """Note an edit of the site's limits when the first session is judged by it."""
    rules = msgspec.to_builtins(site.config.limits)
    text = "\n".join(", ".join(f"{key} = {value}" for key, value in rule.items()) for rule in rules)
    entries = audit.about(db, str, ["limits"])
    if text != (entries[-1].reason if entries else ""):
        audit.append(db, "configuration file", "changed", "limits", text)
