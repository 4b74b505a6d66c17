"""A trend as a control chart."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from itertools import groupby, pairwise

import numpy as np

from qadaemon.model import history
from qadaemon.model.history import Period, Point, Trend
from qadaemon.monitoring.wording import trend_name
from qadaemon.reporting.plot import Band, Event, Layer, Line, Marker, Plot, Points
from qadaemon.reporting.style import LOOKS, SERIES
from qadaemon.reporting.words import EVENT_KINDS

_MARKS: dict[str, tuple[Marker, str]] = {
    "": ("circle", SERIES[0]),
    "Not counted": ("ring", LOOKS["muted"].ink),
    "Drifting": ("diamond", SERIES[1]),
    "Warning": ("triangle", LOOKS["warn"].ink),
    "Fail": ("cross", LOOKS["bad"].ink),
}
_LIMITS = (("warn", "Warning limit", LOOKS["warn"].ink), ("fail", "Fail limit", LOOKS["bad"].ink))


def control_chart(trend: Trend, events: Sequence[history.Event], zone: tzinfo) -> Plot:
    """Each session with its interval, over the baseline band and the limits then in force. Needs one point or more."""
    points, key = trend.points, trend.info.key
    times = [_wall(point.at, zone) for point in points]
    margin = max((times[-1] - times[0]) / 50, timedelta(hours=6))
    first, last = times[0] - margin, times[-1] + margin
    layers = [layer for period in trend.periods for layer in _baseline(period, first, last, zone)]
    layers += _limits(points, [first, *(a + (b - a) / 2 for a, b in pairwise(times)), last])
    layers.append(Line(x=times, y=[point.value for point in points], faint=True))
    layers += _marks(points, times)
    # An event after the last session is shown too: a physicist who has just recorded one looks for it.
    layers += [Event(x=at, label=EVENT_KINDS[event.kind]) for event in events if (at := _wall(event.at, zone)) >= first]
    if (drift := trend.info.drift) and (since := _wall(drift.since, zone)) >= first:
        layers.append(Event(x=since, label="Drift began", colour=SERIES[1]))
    title = trend_name(key.metric, key.target, key.method) + (f", version {key.version}" if key.version > 1 else "")
    return Plot(title=title, x_label="", y_label=trend.info.unit, layers=layers)


def _wall(at: datetime, zone: tzinfo) -> datetime:
    return at.astimezone(zone).replace(tzinfo=None)


def _baseline(period: Period, first: datetime, last: datetime, zone: tzinfo) -> Iterator[Layer]:
    baseline, (low, high) = period.baseline, period.level.band
    x = (
        max(first, _wall(baseline.starts_at, zone)),
        min(last, _wall(baseline.ends_at, zone) if baseline.ends_at else last),
    )
    if x[0] < x[1]:
        yield Band(x=x, low=(low, low), high=(high, high), label="Baseline ± 2 SD")
        yield Line(x=x, y=(period.level.centre,) * 2, colour=LOOKS["good"].ink, faint=True)


def _limits(points: Sequence[Point], edges: Sequence[datetime]) -> Iterator[Layer]:
    """Steps that change halfway between sessions."""
    for level, label, colour in _LIMITS:
        for name in (f"{level}_low", f"{level}_high"):
            x, y, start = [], [], 0
            for value, run in groupby(getattr(point.limits, name, None) for point in points):
                end = start + len(list(run))
                x += [edges[start], edges[end]]
                y += [np.nan if value is None else value] * 2
                start = end
            if not np.isnan(y).all():
                yield Line(x=x, y=y, label=label, colour=colour, dashed=True)


def _marks(points: Sequence[Point], times: Sequence[datetime]) -> Iterator[Layer]:
    labels = [_label(point) for point in points]
    for label, (marker, colour) in _MARKS.items():
        if chosen := [index for index, each in enumerate(labels) if each == label]:
            y, low, high = np.array([(points[i].value, points[i].low, points[i].high) for i in chosen], dtype=float).T
            x, ids = [times[i] for i in chosen], [points[i].session_id for i in chosen]
            yield Points(x=x, y=y, low=low, high=high, ids=ids, label=label, marker=marker, colour=colour)


def _label(point: Point) -> str:
    if not point.counted:
        return "Not counted"
    return {"fail": "Fail", "warn": "Warning"}.get(point.status or "", "Drifting" if point.drifting else "")
