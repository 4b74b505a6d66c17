"""Stored sessions and their trends, as the services give them back. ``scanner`` is always the site's name for it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from qadaemon.model.acquisition import Protocol
from qadaemon.model.judgement import Drift, Judgement, Level, Limits, Status, TrendKey, Verdict
from qadaemon.model.results import SessionResult
from qadaemon.model.session import Role

EventKind: TypeAlias = Literal["tube", "detector", "software", "calibration", "service", "out-of-service", "reference"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """One scanner, phantom and protocol: the sessions that can be compared with each other."""

    id: int
    scanner: str
    phantom: str
    protocol: Protocol
    sessions: int
    first_at: datetime
    last_at: datetime
    accepted: bool
    """Whether a person has declared this protocol intended."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionSummary:
    """A stored session without its measurements."""

    id: int
    batch_id: int
    """The images behind it. All revisions of a session share this."""
    setup_id: int
    scanner: str
    phantom: str | None
    protocol: Protocol
    acquired_at: datetime
    recorded_at: datetime
    role: Role
    scans: int
    images: int
    verdict: Verdict
    reasons: tuple[str, ...]
    software: str
    qadaemon_version: str
    trended: bool
    excluded: str
    """Why a person took it out of its baseline and the drift check; empty when nobody has."""
    superseded: bool
    signed_by: str


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class StoredSession:
    """A stored session in full, judged by the limits then in force."""

    summary: SessionSummary
    result: SessionResult
    judgement: Judgement


@dataclass(frozen=True, slots=True, kw_only=True)
class Baseline:
    """A dated period of one setup, and the sessions that say what is normal in it."""

    id: int
    setup_id: int
    starts_at: datetime
    ends_at: datetime | None
    state: Literal["forming", "firming", "frozen", "approved"]
    session_ids: tuple[int, ...]
    started_by: str
    """Empty when it formed by itself."""
    reason: str
    approved_by: str


class Point(NamedTuple):
    """One session on a trend, with the limits then in force."""

    session_id: int
    at: datetime
    value: float
    low: float | None
    high: float | None
    status: Status | None
    limits: Limits | None
    drifting: bool
    counted: bool
    """False when excluded, or short of its protocol: it is shown, but takes no part in baseline or drift."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Period:
    """A baseline, with what it says of one trend."""

    baseline: Baseline
    level: Level


@dataclass(frozen=True, slots=True, kw_only=True)
class TrendInfo:
    """A trend without its points."""

    key: TrendKey
    unit: str
    headline: bool
    drift: Drift | None
    """Set while an alert holds that it is drifting."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Trend:
    """What a control chart shows."""

    info: TrendInfo
    points: tuple[Point, ...]
    periods: tuple[Period, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class BaselineChange:
    """One trend under a baseline and under the one before it."""

    key: TrendKey
    unit: str
    headline: bool
    before: Level | None
    after: Level | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """Something that happened to a scanner."""

    scanner: str
    kind: EventKind
    at: datetime
    text: str
    until: datetime | None = None
    """The end of an out-of-service period; None while it lasts."""
    id: int | None = None
    """None, with no actor, for what the images show: a new software version or a new reference."""
    actor: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredReference:
    """A high-dose session that serves as a reference."""

    session: SessionSummary
    outdated: str
    retired: bool
