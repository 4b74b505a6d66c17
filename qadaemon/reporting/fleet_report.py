"""The state of the fleet and of the daemon as blocks."""

import re
from datetime import tzinfo

from qadaemon.model.oversight import Answer, Fleet, Health, ScannerStatus, Standing
from qadaemon.reporting.blocks import Badge, Banner, Cell, Table
from qadaemon.reporting.listings import Zones, link, session_link
from qadaemon.reporting.words import VERDICTS, count, day, moment

STANDINGS: dict[Standing, Badge] = {
    "fail": VERDICTS["fail"],
    "missed": Badge("bad", "Missed QC"),
    "rescan": VERDICTS["rescan"],
    "drift": VERDICTS["drift"],
    "warn": VERDICTS["warn"],
    "not-scanned": Badge("muted", "Not scanned today"),
    "pass": VERDICTS["pass"],
    "out-of-service": Badge("muted", "Out of service"),
}
ANSWERS: dict[Answer, Badge] = {
    "pass": VERDICTS["pass"],
    "rescan": VERDICTS["rescan"],
    "call-physics": Badge("bad", "Call physics"),
    "not-scanned": STANDINGS["not-scanned"],
    "out-of-service": STANDINGS["out-of-service"],
}
_GROUPS: list[tuple[Badge, tuple[Standing, ...]]] = [
    (Badge("bad", "Failed or missed"), ("fail", "missed")),
    (Badge("warn", "Need attention"), ("rescan", "drift", "warn")),
    (Badge("muted", "Not scanned today"), ("not-scanned",)),
    (Badge("good", "Passed"), ("pass",)),
    (Badge("muted", "Out of service"), ("out-of-service",)),
]


def health_banners(health: Health, zone: tzinfo) -> list[Banner]:
    """What is wrong with qadaemon itself."""
    if not health.daemon_running:
        since = f"It was last alive at {moment(health.last_heartbeat, zone)}. " if health.last_heartbeat else ""
        lines = [f"{since}No scan is received or judged, and no alert is sent, until “qadaemon serve” runs."]
        return [Banner("bad", "The daemon is not running", lines)]
    lines = [alert.message for alert in health.system_alerts]
    severe = any(alert.severity == "fail" for alert in health.system_alerts)
    return [Banner("bad" if severe else "warn", "qadaemon needs attention", lines)] if lines else []


def fleet_tiles(fleet: Fleet) -> list[tuple[Badge, int]]:
    """How many scanners stand how."""
    return [
        (_unless_dead(badge, fleet.health), sum(each.standing in standings for each in fleet.scanners))
        for badge, standings in _GROUPS
    ]


def fleet_table(fleet: Fleet, zones: Zones) -> Table:
    """One row a scanner, worst first."""
    rows = [_row(each, fleet.health, zones) for each in fleet.scanners]
    return Table(("Status", "Scanner", "What to know", "Last session", "Alerts"), rows, wide=2)


def _gist(status: ScannerStatus, zone: tzinfo) -> str:
    """One sentence on why a scanner stands as it does. The rest is a click away."""
    if not status.alerts or status.standing in ("rescan", "out-of-service"):
        return next(iter(status.reasons), "")
    alert = status.alerts[0]
    sentence = re.split(r"(?<=\.)\s", alert.message, maxsplit=1)[0]
    return f"{sentence} Since {day(alert.since, zone)}." if alert.since and alert.metric else sentence


def _row(status: ScannerStatus, health: Health, zones: Zones) -> list[Cell]:
    badge = _unless_dead(STANDINGS[status.standing], health)
    if status.drifting and status.standing != "drift":
        badge = Badge(badge.tone, f"{badge.text}, drift")
    target = {"id": status.alerts[0].id} if len(status.alerts) == 1 else {"name": status.scanner}
    return [
        badge,
        link(status.scanner, "scanner", name=status.scanner),
        _gist(status, zones(status.scanner)),
        session_link(status.last_session, zones) if status.last_session else "",
        link(count(len(status.alerts), "alert"), "alerts", **target) if status.alerts else "",
    ]


def _unless_dead(badge: Badge, health: Health) -> Badge:
    """Nothing is green while nobody is watching."""
    return badge if health.daemon_running or badge.tone != "good" else Badge("muted", f"{badge.text}, unwatched")
