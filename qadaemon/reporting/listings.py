"""Tables of sessions, alerts, events, baselines and audit entries, for pages and the monthly log."""

from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from typing import TypeAlias
from urllib.parse import urlencode

from qadaemon.model.history import Baseline, BaselineChange, Event, SessionSummary
from qadaemon.model.judgement import Level
from qadaemon.model.oversight import Alert, AuditEntry
from qadaemon.model.phantom import Phantom
from qadaemon.monitoring.wording import trend_name
from qadaemon.reporting.blocks import Badge, Link, Table
from qadaemon.reporting.session_report import phantom_name
from qadaemon.reporting.words import ALERT_KINDS, EVENT_KINDS, VERDICTS, moment, number

Zones: TypeAlias = Callable[[str], tzinfo]
"""A scanner's time zone from its name; the site's from an empty name."""


def link(text: str, path: str, **query: object) -> Link:
    """A link to a view of the dashboard.

    >>> link("CT 2", "scanner", name="CT 2 & 3").url
    '/scanner?name=CT+2+%26+3'
    """
    return Link(text, f"/{path}?{urlencode(query)}".removesuffix("?"))


def session_link(session: SessionSummary, zones: Zones) -> Link:
    """A session by its time of acquisition."""
    return link(moment(session.acquired_at, zones(session.scanner)), "session", id=session.id)


def alert_badge(alert: Alert) -> Badge:
    """An alert's kind, in the tone of its severity while it is live."""
    return Badge("muted" if not alert.live else "bad" if alert.severity == "fail" else "warn", ALERT_KINDS[alert.kind])


def remark(session: SessionSummary) -> str:
    """The one thing to know about a session besides its verdict."""
    return f"Excluded: {session.excluded}" if session.excluded else next(iter(session.reasons), "")


def sessions_table(sessions: Sequence[SessionSummary], zones: Zones, phantoms: Mapping[str, Phantom]) -> Table:
    rows = [
        (
            session_link(session, zones),
            VERDICTS[session.verdict],
            phantom_name(session.phantom, phantoms),
            session.protocol.label,
            remark(session),
            session.signed_by,
        )
        for session in sessions
    ]
    return Table(("Acquired", "Verdict", "Phantom", "Protocol", "Remarks", "Signed by"), rows, wide=4)


def alerts_table(alerts: Sequence[Alert], zones: Zones) -> Table:
    rows = [
        (
            link(moment(alert.raised_at, zones(alert.scanner or "")), "alerts", id=alert.id),
            alert_badge(alert),
            alert.scanner or "",
            alert.message,
            alert.state.capitalize(),
        )
        for alert in alerts
    ]
    return Table(("Raised", "Kind", "Scanner", "Message", "State"), rows, wide=3)


def events_table(events: Sequence[Event], zone: tzinfo) -> Table:
    rows = [
        (
            moment(event.at, zone),
            (moment(event.until, zone) or "Further notice") if event.kind == "out-of-service" else "",
            EVENT_KINDS[event.kind],
            event.text,
            event.actor or "Seen in the images",
        )
        for event in events
    ]
    return Table(("When", "Until", "Event", "What", "Recorded by"), rows, wide=3)


def baselines_table(baselines: Sequence[Baseline], zone: tzinfo) -> Table:
    rows = [
        (
            moment(baseline.starts_at, zone),
            moment(baseline.ends_at, zone) or "Current",
            baseline.state.capitalize(),
            str(len(baseline.session_ids)),
            baseline.reason or "Formed by itself",
            baseline.started_by,
            baseline.approved_by,
        )
        for baseline in baselines
    ]
    return Table(("From", "Until", "State", "Sessions", "Why", "Started by", "Approved by"), rows, numeric=(3,), wide=4)


def change_table(changes: Sequence[BaselineChange]) -> Table:
    """Each trend under a baseline, beside the baseline before it if there was one."""
    compared = any(change.before for change in changes)
    rows = []
    for change in changes:
        row = [trend_name(*change.key[:3]), change.unit]
        if compared:
            row += [_level(change.before, change.unit), _level(change.after, change.unit), _difference(change)]
        rows.append(row if compared else [*row, _level(change.after, change.unit)])
    levels = ("Before: mean ± SD (sessions)", "After", "Change") if compared else ("Mean ± SD (sessions)",)
    return Table(("Measurement", "Unit", *levels), rows, numeric=(2, 3, 4))


def _level(level: Level | None, unit: str) -> str:
    if level is None:
        return "No sessions yet"
    scatter = f" ± {number(level.sd, unit, like=level.centre)}" if level.sessions > 1 else ""
    return f"{number(level.centre, unit)}{scatter} ({level.sessions})"


def _difference(change: BaselineChange) -> str:
    if not (change.before and change.after):
        return ""
    shown = number(change.after.centre - change.before.centre, change.unit, like=change.before.centre)
    return f"+{shown}" if shown.strip("0.") and shown[0].isdigit() else shown


def notes_table(entries: Sequence[AuditEntry], zone: tzinfo) -> Table:
    rows = [(moment(each.at, zone), each.actor, f"{each.action}: {each.subject}", each.reason) for each in entries]
    return Table(("When", "Who", "What", "Why, or comment"), rows, wide=3)
