"""Alerts: reading them, answering them, and raising those about qadaemon itself."""

from dataclasses import dataclass
from datetime import UTC, datetime

from qadaemon.errors import InputError
from qadaemon.model.judgement import Severity
from qadaemon.model.oversight import Alert
from qadaemon.service.history.scanners import key_of
from qadaemon.service.site import Site
from qadaemon.store import alerts, audit, outbox
from qadaemon.store.database import Database

_TITLES = {
    "drift": "drift",
    "limit": "outside limits",
    "missed": "QC missed",
    "protocol": "wrong protocol",
    "unrecognised": "images not recognised",
    "system": "system problem",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Desk:
    """Where alerts are handled during one transaction."""

    site: Site
    db: Database
    now: datetime
    notify: bool = True

    def alert(self, alert_id: int) -> Alert:
        return alerts.get(self.db, self.site.config.scanner_name, alert_id)

    def live(self, scanner: str | None, topic: str) -> Alert | None:
        return alerts.live_on(self.db, self.site.config.scanner_name, scanner, topic)

    def tell(self, alert_id: int, *, again: bool = False) -> None:
        """Put an alert in the outbox for each route that wants it: once, unless there is news."""
        if not self.notify or (alerts.was_told(self.db, alert_id) and not again):
            return
        alert, config = self.alert(alert_id), self.site.config
        subject = " ".join(filter(None, ["SIMULATED" * self.site.simulated, config.site.name, alert.scanner]))
        fails = alert.severity == "fail"
        what = _TITLES["limit" if fails and alert.kind == "drift" else alert.kind]
        title = f"{'FAIL' if fails else 'Warning'}: {subject or 'qadaemon'}, {what}"
        body = f"{alert.message}\n\n{config.dashboard.address}/alerts?id={alert_id}"
        for route in config.routes_for(alert.scanner, alert.severity):
            outbox.add(self.db, alert_id, outbox.Message(route.name, alert.severity, title, body), self.now)
        alerts.change(self.db, alert_id, told=True)

    def close(self, alert_id: int, actor: str = "") -> None:
        alerts.change(self.db, alert_id, state="closed", closed_at=self.now, closed_by=actor)

    def raise_system(self, key: str, message: str, severity: Severity, scanner: str | None = None) -> int:
        """Open the system alert with this key, or bring its message up to date."""
        if found := self.live(scanner, f"system {key}"):
            alert_id = found.id
            alerts.change(self.db, alert_id, message=message, severity=severity)
        else:
            columns = {"scanner": scanner, "topic": f"system {key}", "message": message, "raised_at": self.now}
            alert_id = alerts.add(self.db, kind="system", severity=severity, **columns)
        self.tell(alert_id, again=found is not None and (found.severity, severity) == ("warn", "fail"))
        return alert_id

    def clear_system(self, key: str) -> None:
        for alert_id in alerts.live_anywhere(self.db, f"system {key}"):
            self.close(alert_id)


def list_alerts(
    site: Site, *, scanner: str | None = None, live: bool | None = None, limit: int | None = None
) -> tuple[Alert, ...]:
    """Alerts: the live ones first, then the newest. ``live`` keeps only those, or only the others."""
    with site.read() as db:
        key = None if scanner is None else key_of(site, db, scanner)
        return tuple(alerts.listed(db, site.config.scanner_name, key, live, limit))


def get_alert(site: Site, alert_id: int) -> Alert:
    """One alert, by its number."""
    with site.read() as db:
        return alerts.get(db, site.config.scanner_name, alert_id)


def acknowledge_alert(site: Site, alert_id: int, *, actor: str, comment: str = "") -> None:
    """Say that somebody has seen an alert. It stays live, and silent unless it gets worse."""
    with site.write() as db:
        _answer(db, alert_id, actor, "acknowledged", comment)
        alerts.change(db, alert_id, state="acknowledged")


def close_alert(site: Site, alert_id: int, *, actor: str, reason: str) -> None:
    """Say that an alert is dealt with. A later session that shows the same fault raises a new one."""
    with site.write() as db:
        _answer(db, alert_id, actor, "closed", audit.required(reason))
        Desk(site=site, db=db, now=datetime.now(UTC)).close(alert_id, actor)


def raise_system_alert(
    site: Site,
    key: str,
    message: str,
    *,
    scanner: str | None = None,
    severity: Severity = "fail",
    now: datetime | None = None,
) -> None:
    """Report a fault of qadaemon or its computer. While it lasts, the same ``key`` tells nobody twice."""
    with site.write() as db:
        Desk(site=site, db=db, now=now or datetime.now(UTC)).raise_system(key, message, severity, scanner)


def clear_system_alert(site: Site, key: str, *, now: datetime | None = None) -> None:
    """Close the system alert with this key, if there is one."""
    with site.write() as db:
        Desk(site=site, db=db, now=now or datetime.now(UTC)).clear_system(key)


def _answer(db: Database, alert_id: int, actor: str, action: str, reason: str) -> None:
    alert = alerts.get(db, str, alert_id)
    if not alert.live:
        raise InputError(f"Alert {alert_id} is already {alert.state}.")
    audit.append(db, actor, action, f"alert {alert_id}", reason, alert.scanner)
