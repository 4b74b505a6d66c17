"""How a session compares with its limits and its baseline."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, Self, TypeAlias

from qadaemon.model.results import Measurement

Status: TypeAlias = Literal["pass", "warn", "fail"]
Severity: TypeAlias = Literal["warn", "fail"]
Verdict: TypeAlias = Literal["pass", "drift", "warn", "protocol", "fail", "rescan", "unrecognised", "reference"]


class TrendKey(NamedTuple):
    """What names a trend among those of one scanner, phantom and protocol."""

    metric: str
    target: str
    method: str
    version: int

    @classmethod
    def of(cls, measurement: Measurement) -> Self:
        return cls(measurement.metric, measurement.target, measurement.method, measurement.version)


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """The bounds on one value, in its unit: the tighter of the fixed ones and those set about the baseline."""

    warn_low: float | None = None
    warn_high: float | None = None
    fail_low: float | None = None
    fail_high: float | None = None
    source: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Drift:
    """A sustained departure from the baseline."""

    since: datetime
    """The estimate of the first session affected."""
    level: float
    """Where the trend now lies."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    """One measurement as it was judged."""

    measurement: Measurement
    status: Status | None = None
    """None, like ``limits``, where no limit applies."""
    limits: Limits | None = None
    baseline: float | None = None
    drift: Drift | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgement:
    """A session's verdict, with one check for each of its measurements, in their order."""

    verdict: Verdict
    reasons: tuple[str, ...] = ()
    """A sentence for each thing that keeps it from a plain pass, worst first."""
    checks: tuple[Check, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Level:
    """What a baseline says of one trend."""

    centre: float
    sd: float
    """The scatter from one session to the next."""
    sessions: int
    typical_error: float = 0.0
    """The standard error that these sessions' intervals imply; 0 where they have none."""

    @property
    def band(self) -> tuple[float, float]:
        """The centre ± 2 SD, where about 19 in 20 sessions fall."""
        return self.centre - 2 * self.sd, self.centre + 2 * self.sd
