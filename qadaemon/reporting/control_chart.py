"""A trend as a control chart."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from itertools import groupby, pairwise

import numpy as np

from qadaemon.model import history
from qadaemon.model.history import Period, Point, Trend
from qadaemon.model.judgement import Severity, TrendKey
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
_MAIN_METRICS = ("auc", "noise_sd", "nps_fav", "ttf50", "eauc", "ct_number", "uniformity")
_LIMITS = {"warn": ("Warning limit", LOOKS["warn"].ink), "fail": ("Fail limit", LOOKS["bad"].ink)}


def main_trends(keys: Iterable[TrendKey], troubled: Container[TrendKey]) -> list[TrendKey]:
    """Trends in the order to show them: one of each metric before a second of any, and those in trouble first."""
    seen: Counter[str] = Counter()
    ranks = {}
    for key in sorted(dict.fromkeys(keys), key=lambda key: key not in troubled):
        place = _MAIN_METRICS.index(key.metric) if key.metric in _MAIN_METRICS else len(_MAIN_METRICS)
        ranks[key] = (seen[key.metric], key not in troubled, place)
        seen[key.metric] += 1
    return sorted(ranks, key=ranks.__getitem__)


def control_chart(trend: Trend, events: Sequence[history.Event], zone: tzinfo) -> Plot:
    """Each session with its interval, over the baseline band and the limits then in force. Needs one point or more."""
    points, key = trend.points, trend.info.key
    times = [_wall(point.at, zone) for point in points]
    margin = max((times[-1] - times[0]) / 50, timedelta(hours=6))
    first, last = times[0] - margin, times[-1] + margin
    bands = [layer for period in trend.periods for layer in _baseline(period, first, last, zone)]
    edges = [first, *(a + (b - a) / 2 for a, b in pairwise(times)), last]
    warns, fails = _limits(points, edges, "warn"), _limits(points, edges, "fail")
    # Distant fail limits would flatten the very changes that the chart is for.
    breached = any(point.status in ("warn", "fail") for point in points)
    low, high = _span(points, [*bands, *warns, *(fails if breached or not warns else ())])
    if not any(low <= y <= high for line in fails for y in np.asarray(line.y)):
        fails = [replace(line, label=f"{line.label} (off scale)") for line in fails]
    layers = [
        *bands,
        *warns,
        *fails,
        Line(x=times, y=[each.value for each in points], faint=True),
        *_marks(points, times),
    ]
    # An event after the last session is shown too: a physicist who has just recorded one looks for it.
    layers += [Event(x=at, label=EVENT_KINDS[event.kind]) for event in events if (at := _wall(event.at, zone)) >= first]
    if (drift := trend.info.drift) and first <= (since := _wall(drift.since, zone)) <= last:
        layers.append(Event(x=since, label="Drift began", colour=SERIES[1]))
    title = f"{trend_name(key.metric, key.target)} · {key.method} v{key.version}"
    return Plot(title=title, x_label="", y_label=trend.info.unit, layers=layers, y_range=(low, high))


def _wall(at: datetime, zone: tzinfo) -> datetime:
    return at.astimezone(zone).replace(tzinfo=None)


def _baseline(period: Period, first: datetime, last: datetime, zone: tzinfo) -> Iterator[Band | Line]:
    baseline, (low, high) = period.baseline, period.level.band
    x = (
        max(first, _wall(baseline.starts_at, zone)),
        min(last, _wall(baseline.ends_at, zone) if baseline.ends_at else last),
    )
    if x[0] < x[1]:
        yield Band(x=x, low=(low, low), high=(high, high), label="Baseline ± 2 SD")
        yield Line(x=x, y=(period.level.centre,) * 2, colour=LOOKS["good"].ink, faint=True)


def _limits(points: Sequence[Point], edges: Sequence[datetime], level: Severity) -> list[Line]:
    """The lower and upper limit, as steps that change halfway between sessions."""
    (label, colour), lines = _LIMITS[level], []
    for name in (f"{level}_low", f"{level}_high"):
        x, y, start = [], [], 0
        for value, run in groupby(getattr(point.limits, name, None) for point in points):
            end = start + len(list(run))
            x += [edges[start], edges[end]]
            y += [np.nan if value is None else value] * 2
            start = end
        if not np.isnan(y).all():
            lines.append(Line(x=x, y=y, label=label, colour=colour, dashed=level == "warn"))
    return lines


def _span(points: Sequence[Point], layers: Sequence[Band | Line]) -> tuple[float, float]:
    """What holds the points and these layers, with room for the events' labels."""
    values = [value for point in points for value in (point.value, point.low, point.high) if value is not None]
    for layer in layers:
        values += np.ravel([layer.low, layer.high] if isinstance(layer, Band) else [layer.y]).tolist()
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    room = 0.14 * (high - low) or 0.05 * abs(high) or 1.0
    return low - room, high + room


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
