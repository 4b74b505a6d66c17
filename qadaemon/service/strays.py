"""Alerts about sessions that are not the expected ones: another protocol, or no known phantom."""

from collections.abc import Sequence

from qadaemon.model.history import SessionSummary
from qadaemon.service.alerting import Desk
from qadaemon.store import alerts, sessions

UNRECOGNISED = "unrecognised"


def protocol_topic(phantom: str | None) -> str:
    return f"protocol {phantom}"


def follow(desk: Desk, session: SessionSummary, wrong_protocol: str, replaced: Sequence[int]) -> None:
    """Take in a session that has just been stored. A scanner has one live alert of each topic."""
    scanner = desk.site.config.scanner_key(session.scanner)
    if session.phantom is None:
        message = " ".join(["Images were not recognised as a phantom, and wait in the inbox.", *session.reasons])
        _raise(desk, session, UNRECOGNISED, message, replaced)
    elif wrong_protocol:
        message = f"{wrong_protocol} The {session.phantom} session starts a trend of its own, and is not drift."
        _raise(desk, session, protocol_topic(session.phantom), message, replaced)
    for topic in (UNRECOGNISED, protocol_topic(session.phantom)):
        if (alert := desk.live(scanner, topic)) and alert.session_id:
            stray = sessions.summary(desk.db, str, alert.session_id)
            if not stray.superseded and sessions.made_good(desk.db, stray):
                desk.close(alert.id)
            elif alert.session_id == session.id:
                desk.tell(alert.id)


def _raise(desk: Desk, session: SessionSummary, topic: str, message: str, replaced: Sequence[int]) -> None:
    scanner = desk.site.config.scanner_key(session.scanner)
    if alert := alerts.shown_by(desk.db, str, replaced, topic) or desk.live(scanner, topic):
        alert_id = alert.id
        alerts.change(desk.db, alert_id, message=message)
    else:
        times = {"first_session_at": session.acquired_at, "since": session.acquired_at, "raised_at": desk.now}
        kind = topic.split()[0]
        alert_id = alerts.add(
            desk.db, scanner=scanner, topic=topic, kind=kind, severity="warn", message=message, **times
        )
    alerts.link(desk.db, alert_id, session.id)
