"""Comments, sign-off, the audit trail and the monthly log."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, TypeAlias

from qadaemon.errors import InputError, UsageError
from qadaemon.model.oversight import AuditEntry, DayState, MonthlyLog
from qadaemon.monitoring.calendar import days_from
from qadaemon.service.history.scanners import key_of
from qadaemon.service.judge.missed import day_states
from qadaemon.service.site import Site
from qadaemon.store import alerts, audit, baselines, events, sessions
from qadaemon.store.database import Database

Subject: TypeAlias = Literal["alert", "session"]


def comment(site: Site, on: Subject, number: int, *, actor: str, text: str) -> None:
    """Add a comment to an alert or a session. It can never be changed."""
    with site.write() as db:
        found = alerts.get(db, str, number) if on == "alert" else sessions.summary(db, str, number)
        audit.append(db, actor, "commented", f"{on} {number}", audit.required(text), found.scanner)


def notes_on(site: Site, on: Subject, number: int) -> tuple[AuditEntry, ...]:
    """All that people have said of, or done to, an alert or a session. Oldest first."""
    with site.read() as db:
        return tuple(audit.about(db, site.config.scanner_name, [f"{on} {number}"]))


def sign_off_sessions(site: Site, session_ids: Iterable[int], *, actor: str, comment: str = "") -> None:
    """Say that these sessions have been reviewed. A later revision of one needs its own sign-off."""
    with site.write() as db:
        for session in [sessions.require_current(db, session_id) for session_id in session_ids]:
            audit.append(db, actor, sessions.SIGNED_OFF, f"session {session.id}", comment, session.scanner)


def sign_off_month(site: Site, scanner: str, year: int, month: int, *, actor: str, comment: str = "") -> None:
    """Say that a scanner's monthly log has been reviewed as it now stands."""
    first = _days_of(year, month)[0]
    with site.write() as db:
        key = key_of(site, db, scanner)
        if first > datetime.now(site.config.zone(key)).date():
            raise InputError(f"{first:%B %Y} has not begun, so there is nothing to sign.")
        audit.append(db, actor, sessions.SIGNED_OFF, _month_subject(key, first), comment, key)


def audit_trail(site: Site, *, scanner: str | None = None, limit: int = 500) -> tuple[AuditEntry, ...]:
    """Who changed what, when and why. Newest first."""
    with site.read() as db:
        return tuple(audit.newest(db, site.config.scanner_name, scanner and key_of(site, db, scanner), limit))


def monthly_log(site: Site, scanner: str, year: int, month: int) -> MonthlyLog:
    """All that an inspector asks of one scanner's month."""
    days, namer = _days_of(year, month), site.config.scanner_name
    with site.read() as db:
        key = key_of(site, db, scanner)
        start, end = (
            datetime.combine(day, time(), site.config.zone(key)) for day in (days[0], days[-1] + timedelta(1))
        )
        found = sessions.current(db, namer, scanner=key, since=start, until=end)[::-1]
        raised = alerts.during(db, namer, key, sessions.span(start, end))
        # A comment on an earlier revision is still part of the record.
        revisions = [each for session in found for each in sessions.of_batch(db, str, session.batch_id)]
        subjects = [*(f"session {each.id}" for each in revisions), *(f"alert {alert.id}" for alert in raised)]
        sign_offs = audit.about(db, namer, [_month_subject(key, days[0])])
        return MonthlyLog(
            scanner=namer(key),
            identity=key,
            days=_recorded_days(site, db, key, days),
            sessions=tuple(sessions.load(db, session) for session in found),
            baselines=tuple(
                each
                for setup_id in dict.fromkeys(session.setup_id for session in found)
                for each in baselines.of_setup(db, setup_id)
                if each.starts_at < end and (each.ends_at or end) > start
            ),
            alerts=tuple(raised),
            events=tuple(events.between(db, namer, key, start, end)),
            notes=tuple(audit.about(db, namer, subjects)),
            sign_offs=tuple(sign_offs),
            changed_since_sign_off=bool(sign_offs) and _changed(db, key, (start, end), subjects, sign_offs[-1]),
        )


def _changed(
    db: Database, scanner: str, month: tuple[datetime, datetime], subjects: list[str], signed: AuditEntry
) -> bool:
    """Whether the facts of a month differ from those that were signed. A later comment changes no fact."""
    recorded = [f"event {event_id}" for event_id in events.ever_recorded(db, scanner, *month)]
    decisions = (entry for entry in audit.about(db, str, subjects) if entry.action in ("excluded", "included"))
    amendments = (entry for entry in audit.about(db, str, recorded) if entry.action != "returned to service")
    later = any(entry.id > signed.id for entry in (*decisions, *amendments))
    return later or sessions.changed_since(db, scanner, *month, signed.at)


def _recorded_days(site: Site, db: Database, scanner: str, days: list[date]) -> dict[date, DayState]:
    """Nothing was missed before a scanner's records begin."""
    now = datetime.now(UTC)
    first = (sessions.first_time(db, scanner) or now).astimezone(site.config.zone(scanner)).date()
    states = day_states(site, db, scanner, days, now)
    return {day: "not-due" if state == "missed" and day < first else state for day, state in states.items()}


def _days_of(year: int, month: int) -> list[date]:
    if not (1 <= month <= 12 and 1971 <= year <= 9000):
        raise UsageError(f"{year}-{month:02} is no month.")
    return days_from(date(year, month, 1), date(year + month // 12, month % 12 + 1, 1) - timedelta(days=1))


def _month_subject(scanner: str, first: date) -> str:
    return f"{first:%Y-%m} log of {scanner}"
