"""The technologist's answer for today, and a scanner's place in the fleet."""

from collections.abc import Sequence
from typing import get_args

from qadaemon.model.history import Event, SessionSummary
from qadaemon.model.oversight import Alert, Answer, Standing

_OF_ANSWER: dict[Answer, Standing] = {
    "pass": "pass",
    "rescan": "rescan",
    "call-physics": "fail",
    "not-scanned": "not-scanned",
}


def answer_for(
    today: Sequence[SessionSummary], alerts: Sequence[Alert], outage: Event | None
) -> tuple[Answer, tuple[str, ...]]:
    """The answer and its reasons, from today's routine sessions, newest first, and the live alerts."""
    if outage:
        return "out-of-service", (outage.text,)
    newest = list({session.setup_id: session for session in reversed(today)}.values())
    failures = [reason for session in newest if session.verdict == "fail" for reason in session.reasons]
    # Yesterday's failure stands until a scan clears it or a physicist has seen it.
    unseen = [alert.message for alert in alerts if _is_failure(alert) and alert.state == "open"]
    if failures or unseen:
        return "call-physics", tuple(failures or unseen)
    # Once its alert is closed, a new protocol has been accepted.
    fine = ("pass", "drift", "warn", *([] if any(alert.kind == "protocol" for alert in alerts) else ["protocol"]))
    good = [session for session in newest if session.verdict in fine]
    rescans = [reason for session in newest if _needs_rescan(session, good) for reason in session.reasons]
    if rescans:
        return "rescan", tuple(dict.fromkeys(rescans))
    return ("pass" if good else "not-scanned"), tuple(reason for session in good for reason in session.reasons)


def standing_of(answer: Answer, alerts: Sequence[Alert]) -> Standing:
    """The worst that can be said of a scanner."""
    if answer == "out-of-service":
        return "out-of-service"
    found = {_OF_ANSWER[answer], *map(_standing_of_alert, alerts)}
    return min(found, key=get_args(Standing).index)


def _needs_rescan(session: SessionSummary, good: Sequence[SessionSummary]) -> bool:
    if session.verdict == "rescan":
        return not any(other.phantom == session.phantom and other.acquired_at > session.acquired_at for other in good)
    # A stray series or a second reconstruction does not undo a pass.
    stray = session.verdict in ("protocol", "unrecognised")
    return stray and not any(session.phantom in (None, other.phantom) for other in good)


def _is_failure(alert: Alert) -> bool:
    return alert.kind in ("limit", "drift") and alert.severity == "fail"


def _standing_of_alert(alert: Alert) -> Standing:
    if _is_failure(alert):
        return "fail"
    return "missed" if alert.kind == "missed" else "drift" if alert.kind == "drift" else "warn"
