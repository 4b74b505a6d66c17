"""Numbers, times and states as people read them."""

import math
from datetime import datetime, tzinfo

from qadaemon.model.history import EventKind
from qadaemon.model.judgement import Check, Limits, Verdict
from qadaemon.model.oversight import AlertKind
from qadaemon.model.results import Measurement
from qadaemon.reporting.blocks import Badge

VERDICTS: dict[Verdict, Badge] = {
    "pass": Badge("good", "Pass"),
    "drift": Badge("warn", "Drift"),
    "warn": Badge("warn", "Warning"),
    "protocol": Badge("warn", "Other protocol"),
    "fail": Badge("bad", "Fail"),
    "rescan": Badge("warn", "Rescan"),
    "unrecognised": Badge("muted", "Not recognised"),
    "reference": Badge("info", "Reference"),
}
ALERT_KINDS: dict[AlertKind, str] = {
    "drift": "Drift",
    "limit": "Out of limits",
    "missed": "Missed QC",
    "protocol": "Other protocol",
    "unrecognised": "Not recognised",
    "system": "System",
}
EVENT_KINDS: dict[EventKind, str] = {
    "tube": "Tube change",
    "detector": "Detector change",
    "software": "Software change",
    "calibration": "Calibration",
    "service": "Other service",
    "out-of-service": "Out of service",
    "reference": "New reference",
}


def number(value: float, unit: str = "", *, like: float | None = None) -> str:
    """A value to the precision that its unit deserves, or to that of the value ``like``.

    >>> number(-997.26, "HU"), number(5.234, "HU"), number(50.016, "mm"), number(0.87149), number(-0.001, "HU")
    ('−997.3', '5.23', '50.02', '0.871', '0.00')
    """
    size = abs(value if like is None else like)
    if unit in ("HU", "mm", "deg"):
        decimals = 1 if unit != "mm" and size >= 100 else 2
    else:
        decimals = min(5, max(0, 3 - math.ceil(math.log10(size)))) if size else 2
    return f"{value:z.{decimals}f}".replace("-", "−")


def interval(measurement: Measurement) -> str:
    """The 95% interval, if there is one."""
    low, high = measurement.low, measurement.high
    if low is None or high is None:
        return ""
    return " to ".join(number(end, measurement.unit, like=measurement.value) for end in (low, high))


def limits_text(limits: Limits | None, unit: str) -> str:
    """The range outside which a value fails, then in brackets the one outside which it warns.

    >>> limits_text(Limits(fail_low=-5, fail_high=5, warn_high=3.5), "HU").splitlines()
    ['−5 to 5', '(≤ 3.5)']
    """
    if limits is None:
        return ""
    fail, warn = _range(limits.fail_low, limits.fail_high, unit), _range(limits.warn_low, limits.warn_high, unit)
    return f"{fail}\n({warn})".strip() if warn and warn != fail else fail


def _range(low: float | None, high: float | None, unit: str) -> str:
    ends = [number(end, unit) for end in (low, high) if end is not None]
    ends = [end.rstrip("0").rstrip(".") if "." in end else end for end in ends]
    return " to ".join(ends) if len(ends) != 1 else f"{'≤' if low is None else '≥'} {ends[0]}"


def check_badge(check: Check) -> Badge | str:
    """The worst that can be said of one measurement; nothing where no limit applies."""
    if check.drift and check.status in (None, "pass"):
        return VERDICTS["drift"]
    return VERDICTS[check.status] if check.status else ""


def moment(at: datetime | None, zone: tzinfo) -> str:
    """A time on the local clock, to the minute."""
    return f"{at.astimezone(zone):%Y-%m-%d\N{NO-BREAK SPACE}%H:%M}" if at else ""


def day(at: datetime, zone: tzinfo) -> str:
    """The local date of a time."""
    return at.astimezone(zone).date().isoformat()


def count(amount: int, noun: str) -> str:
    """An amount with its noun.

    >>> count(1, "scan"), count(10, "scan")
    ('1 scan', '10 scans')
    """
    return f"{amount} {noun}{'' if amount == 1 else 's'}"
