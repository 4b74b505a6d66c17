"""Alerts about sessions that are not the expected ones: another protocol, no known phantom, or off the trends."""

from collections.abc import Sequence

from qadaemon.model.history import SessionSummary
from qadaemon.model.results import SessionResult
from qadaemon.service.judge.alerting import Desk
from qadaemon.service.judge.episodes import CLOCK_SLACK
from qadaemon.store import alerts, sessions

UNRECOGNISED = "unrecognised"


def protocol_topic(phantom: str | None) -> str:
    return f"protocol {phantom}"


def follow(desk: Desk, session: SessionSummary, wrong_protocol: str, replaced: Sequence[int]) -> None:
    """Take in a session that has just been stored. A scanner has one live alert of each topic."""
    scanner = desk.site.config.scanner_key(session.scanner)
    if session.phantom is None:
        why = " ".join(session.reasons).removeprefix("Not recognised.").strip()
        message = f"Images were not recognised as a phantom, and wait in the inbox. {why}".strip()
        _raise(desk, session, UNRECOGNISED, message, replaced)
    elif wrong_protocol:
        message = f"{wrong_protocol} The {session.phantom} session starts a trend of its own, and is not drift."
        _raise(desk, session, protocol_topic(session.phantom), message, replaced)
    for topic in (UNRECOGNISED, protocol_topic(session.phantom)):
        if (alert := desk.live(scanner, topic)) and alert.session_id:
            stray = sessions.summary(desk.db, str, alert.session_id)
            over = not stray.superseded and sessions.made_good(desk.db, stray, desk.now + CLOCK_SLACK)
            # However old, unrecognised images may be a patient's, and somebody has to delete them.
            if alert.session_id == session.id and (topic == UNRECOGNISED or not over):
                desk.tell(alert.id)
            if over:
                desk.close(alert.id)


def follow_untrended(desk: Desk, results: Sequence[SessionResult]) -> None:
    """Take in a batch from a console. One whose scans join no trend would pass every day, unwatched for drift."""
    routine = [result for result in results if result.role == "routine" and result.phantom]
    if not (routine and desk.notify):
        return
    scanner, reason = routine[0].scanner.key, routine[0].untrended
    if all(result.untrended for result in routine):
        desk.raise_system(f"untrended {scanner}", f"A session was not judged for drift. {reason}", "warn", scanner)
    else:
        desk.clear_system(f"untrended {scanner}")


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
