"""Missed QC. What is due is worked out from the database each time, so downtime loses no day."""

from datetime import date, datetime, time, timedelta

from qadaemon.model.oversight import DayState
from qadaemon.monitoring.calendar import days_from
from qadaemon.service.judge.alerting import Desk
from qadaemon.service.site import Site
from qadaemon.store import alerts, events, marks, sessions
from qadaemon.store.database import Database

_TOPIC = "missed"


def day_states(site: Site, db: Database, scanner: str, days: list[date], now: datetime) -> dict[date, DayState]:
    """What became of each of some consecutive days, by the scanner's calendar and in its zone."""
    zone, calendar = site.config.zone(scanner), site.config.calendar_of(scanner)
    start = datetime.combine(days[0] - timedelta(days=calendar.within_days), time(), zone)
    end = datetime.combine(days[-1] + timedelta(days=1), time(), zone)
    done = {at.astimezone(zone).date() for at in sessions.times_done(db, scanner, start, end)}
    recorded = events.recorded(db, str, scanner)
    return {day: calendar.state_of(day, done=done, events=recorded, zone=zone, now=now) for day in days}


def check_missed(desk: Desk, scanner: str) -> None:
    """Raise, extend or close a scanner's alert. What was due before the daemon first watched it does not count."""
    db, zone, calendar = desk.db, desk.site.config.zone(scanner), desk.site.config.calendar_of(scanner)
    alert, today = desk.live(scanner, _TOPIC), desk.now.astimezone(zone).date()
    checked = marks.get(db, f"{_TOPIC} {scanner}") or desk.now
    marks.put(db, f"{_TOPIC} {scanner}", desk.now)
    start = alert.since - timedelta(seconds=1) if alert and alert.since else checked
    states = day_states(desk.site, db, scanner, days_from(min(start.astimezone(zone).date(), today), today), desk.now)
    missed = [day for day, state in states.items() if state == "missed" and calendar.deadline(day, zone) > start]
    if not missed:
        if alert:
            desk.close(alert.id)
        return
    columns = {"message": _message(missed, calendar.due), "since": calendar.deadline(missed[0], zone)}
    if alert:
        alert_id = alert.id
        alerts.change(db, alert_id, **columns)
    else:
        alert_id = alerts.add(
            db, scanner=scanner, topic=_TOPIC, kind="missed", severity="warn", raised_at=desk.now, **columns
        )
    desk.tell(alert_id)
    if any(state in ("done", "out-of-service") for day, state in states.items() if day > missed[-1]):
        desk.close(alert_id)


def _message(missed: list[date], due: str) -> str:
    if len(missed) == 1:
        return f"No QC scan for {missed[0]:%A %Y-%m-%d}, due by {due}."
    return f"No QC scan on {len(missed)} due days, from {missed[0]:%A %Y-%m-%d} to {missed[-1]:%A %Y-%m-%d}."
