"""Baselines, and what a physicist may decide about them. Stored verdicts stand; live alerts follow."""

from collections.abc import Iterable
from datetime import UTC, datetime

from qadaemon.errors import InputError
from qadaemon.model.history import Baseline, BaselineChange
from qadaemon.service.history.scanners import key_of
from qadaemon.service.judge import episodes, strays
from qadaemon.service.judge.alerting import Desk
from qadaemon.service.judge.judging import level_of
from qadaemon.service.site import Site
from qadaemon.store import audit, sessions, setups, trends
from qadaemon.store import baselines as stored


def baselines(site: Site, setup_id: int) -> tuple[Baseline, ...]:
    """A setup's baselines, oldest first."""
    with site.read() as db:
        setups.scanner_of(db, setup_id)
        return tuple(stored.of_setup(db, setup_id))


def compare_baselines(site: Site, baseline_id: int) -> tuple[BaselineChange, ...]:
    """Each trend under a baseline, beside the same under the one before it."""
    with site.read() as db:
        after = stored.get(db, baseline_id)
        before = next((each for each in stored.of_setup(db, after.setup_id) if each.ends_at == after.starts_at), None)
        changes = [
            BaselineChange(
                key=key,
                unit=row.unit,
                headline=row.headline,
                before=level_of(db, before, row.id) if before else None,
                after=level_of(db, after, row.id),
            )
            for key, row in trends.of_setup(db, after.setup_id).items()
        ]
    return tuple(change for change in changes if change.before or change.after)


def approve_baseline(
    site: Site, baseline_id: int, *, actor: str, reason: str = "", session_ids: Iterable[int] | None = None
) -> None:
    """Fix a baseline on the sessions that it has now, or on chosen ones of its setup."""
    with site.write() as db:
        baseline = stored.get(db, baseline_id)
        chosen = sorted(set(baseline.session_ids if session_ids is None else session_ids))
        if not chosen:
            raise InputError("A baseline needs at least one session before it can be approved.")
        for session in (sessions.require_current(db, session_id) for session_id in chosen):
            if session.setup_id != baseline.setup_id:
                raise InputError(f"Session {session.id} is of another scanner, phantom or protocol than this baseline.")
            if session.excluded or not session.trended:
                raise InputError(f"Session {session.id} is excluded or off the trends, so it cannot join a baseline.")
        stored.approve(db, baseline_id, chosen, actor)
        why = f"{reason} (sessions {', '.join(map(str, chosen))})".strip()
        audit.append(db, actor, "approved", f"baseline {baseline_id}", why, setups.scanner_of(db, baseline.setup_id))
        episodes.review(Desk(site=site, db=db, now=datetime.now(UTC)), baseline.setup_id)


def start_baseline(
    site: Site, scanner: str, *, actor: str, reason: str, at: datetime | None = None, setup_id: int | None = None
) -> tuple[int, ...]:
    """Start a new baseline at a moment (default: now) for one of a scanner's setups, or all. Gives their numbers."""
    with site.write() as db:
        desk, key = Desk(site=site, db=db, now=datetime.now(UTC)), key_of(site, db, scanner)
        setup_ids = [each.id for each in setups.of_scanner(db, str, key) if setup_id in (None, each.id)]
        if not setup_ids:
            raise InputError(f"{scanner} has no routine sessions{'' if setup_id is None else ' of this setup'}.")
        return start_baselines(desk, setup_ids, past_moment(desk, key, at), actor, audit.required(reason))


def start_baselines(desk: Desk, setup_ids: Iterable[int], at: datetime, actor: str, reason: str) -> tuple[int, ...]:
    """`start_baseline`, inside a transaction."""
    started = []
    for setup_id in setup_ids:
        started.append(stored.start(desk.db, setup_id, at, desk.now, actor, reason))
        audit.append(desk.db, actor, "started", f"baseline {started[-1]}", reason, setups.scanner_of(desk.db, setup_id))
        episodes.review(desk, setup_id)
    return tuple(started)


def past_moment(desk: Desk, scanner: str, at: datetime | None) -> datetime:
    """When something happened: by default now, and without a zone in the scanner's."""
    moment = desk.site.config.localized(at or desk.now, scanner)
    if moment > desk.now + episodes.CLOCK_SLACK:
        raise InputError(f"{moment:%Y-%m-%d} is in the future. Record it once it has happened.")
    return moment


def exclude_session(site: Site, session_id: int, *, actor: str, reason: str) -> None:
    """Take an outlier out of its baseline and of the drift check. It stays on the charts and in the records."""
    _set_excluded(site, session_id, actor, audit.required(reason), excluded=True)


def include_session(site: Site, session_id: int, *, actor: str, reason: str) -> None:
    """Undo `exclude_session`."""
    _set_excluded(site, session_id, actor, audit.required(reason), excluded=False)


def accept_protocol(site: Site, setup_id: int, *, actor: str, reason: str = "") -> None:
    """Declare a new protocol intended, so that it is no longer reported as the wrong one."""
    with site.write() as db:
        desk, scanner = Desk(site=site, db=db, now=datetime.now(UTC)), setups.scanner_of(db, setup_id)
        setups.accept(db, setup_id)
        audit.append(db, actor, "accepted the protocol", f"setup {setup_id}", reason, scanner)
        for session in sessions.current(db, str, setup_id=setup_id, limit=1):
            alert = desk.live(scanner, strays.protocol_topic(session.phantom))
            if alert and alert.session_id and sessions.summary(db, str, alert.session_id).setup_id == setup_id:
                desk.close(alert.id, actor)


def _set_excluded(site: Site, session_id: int, actor: str, reason: str, *, excluded: bool) -> None:
    with site.write() as db:
        session = sessions.require_current(db, session_id)
        if session.role != "routine" or session.phantom is None:
            raise InputError(f"Session {session_id} is on no trend.")
        sessions.exclude(db, session_id, reason if excluded else "")
        audit.append(
            db, actor, "excluded" if excluded else "included", f"session {session_id}", reason, session.scanner
        )
        episodes.review(Desk(site=site, db=db, now=datetime.now(UTC)), session.setup_id)
