"""Alerts, the state of the fleet, and the records of who did what. ``scanner`` is always the site's name for it."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, TypeAlias

from qadaemon.model.history import Baseline, Event, SessionSummary, StoredSession
from qadaemon.model.judgement import Severity

AlertKind: TypeAlias = Literal["drift", "limit", "missed", "protocol", "unrecognised", "system"]
AlertState: TypeAlias = Literal["open", "acknowledged", "closed", "withdrawn"]
Answer: TypeAlias = Literal["pass", "rescan", "call-physics", "not-scanned", "out-of-service"]
Standing: TypeAlias = Literal["fail", "missed", "rescan", "drift", "warn", "not-scanned", "pass", "out-of-service"]
"""Worst first."""
DayState: TypeAlias = Literal["done", "missed", "out-of-service", "not-due", "upcoming"]


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditEntry:
    """Who did what, when and why. Comments and sign-offs are entries too, with their text as the ``reason``."""

    id: int
    at: datetime
    actor: str
    action: str
    subject: str
    reason: str
    scanner: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert:
    """One episode that somebody should know of."""

    id: int
    kind: AlertKind
    scanner: str | None
    severity: Severity
    state: AlertState
    metric: str | None
    message: str
    first_session_at: datetime | None
    since: datetime | None
    """When the trouble is thought to have begun."""
    raised_at: datetime
    closed_at: datetime | None
    session_id: int | None
    """The newest session that shows it."""

    @property
    def live(self) -> bool:
        return self.state in ("open", "acknowledged")


@dataclass(frozen=True, slots=True, kw_only=True)
class ScannerStatus:
    """One line of the fleet."""

    scanner: str
    identity: str
    standing: Standing
    answer: Answer
    """What the technologist is told today."""
    reasons: tuple[str, ...]
    drifting: bool
    last_session: SessionSummary | None
    alerts: tuple[Alert, ...]
    """The live ones, worst first."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Health:
    """Whether anybody is watching."""

    daemon_running: bool
    last_heartbeat: datetime | None
    unsent_messages: int
    system_alerts: tuple[Alert, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Fleet:
    """Every scanner, worst first."""

    scanners: tuple[ScannerStatus, ...]
    health: Health


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class MonthlyLog:
    """A scanner's month, in its own time zone, for the inspector."""

    scanner: str
    identity: str
    days: dict[date, DayState]
    sessions: tuple[StoredSession, ...]
    """Oldest first, without curves or pictures."""
    baselines: tuple[Baseline, ...]
    alerts: tuple[Alert, ...]
    events: tuple[Event, ...]
    notes: tuple[AuditEntry, ...]
    """Comments on, and changes to, these sessions and alerts."""
    sign_offs: tuple[AuditEntry, ...]
    changed_since_sign_off: bool
