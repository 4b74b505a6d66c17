"""Sessions and alerts as JSON and CSV, for ``analyze``, ``export`` and the API."""

import csv
import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime, tzinfo
from typing import Any, TextIO, TypeAlias

from qadaemon.model.history import Setup, StoredSession, Trend
from qadaemon.model.oversight import Alert
from qadaemon.model.results import Measurement, SessionResult, Skipped

Record: TypeAlias = dict[str, Any]

_SESSION_COLUMNS = ("id", "scanner", "acquired_at", "phantom", "role", "protocol", "scans", "images", "verdict")
_MEASUREMENT_COLUMNS = ("metric", "target", "method", "version", "value", "unit", "low", "high", "trended", "note")
# Where the list separator is a semicolon, a spreadsheet also starts a cell after one.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?="*[=+@-])')


def session_record(
    result: SessionResult,
    *,
    scanner: str | None = None,
    zone: tzinfo | None = None,
    session_id: int | None = None,
    verdict: str | None = None,
) -> Record:
    """One entry of ``sessions``. Times are given in ``zone``, or else in this machine's."""
    return {
        "id": session_id,
        "scanner": scanner or result.scanner.key,
        "acquired_at": iso(result.acquired_at, zone),
        "phantom": result.phantom,
        "role": result.role,
        "scans": result.scans,
        "images": result.images,
        "verdict": verdict,
        "protocol": result.protocol.label,
        "software": result.software,
        "pose": asdict(result.pose) if result.pose else None,
        "measurements": [_measurement_record(each, result) for each in result.measurements],
        "not_measured": [{"metric": entry.metric, "reason": entry.reason} for entry in result.not_measured],
        "notes": list(result.notes),
        "rescan": list(result.rescan),
        "untrended": result.untrended,
    }


def stored_record(session: StoredSession, zone: tzinfo) -> Record:
    """One entry of ``sessions``, for a stored session."""
    summary = session.summary
    return session_record(
        session.result, scanner=summary.scanner, zone=zone, session_id=summary.id, verdict=summary.verdict
    )


def trend_record(setup: Setup, trend: Trend, zone: tzinfo) -> Record:
    """One entry of ``trends``."""
    names = ("session_id", "value", "low", "high", "status", "drifting", "counted")
    return {
        "scanner": setup.scanner,
        "phantom": setup.phantom,
        "protocol": setup.protocol.label,
        **trend.info.key._asdict(),
        "unit": trend.info.unit,
        "points": [
            {"acquired_at": iso(point.at, zone)} | {name: getattr(point, name) for name in names}
            for point in trend.points
        ],
    }


def alert_record(alert: Alert, *, zone: tzinfo) -> Record:
    """One entry of ``alerts``."""
    names = ("id", "kind", "scanner", "metric", "message", "state", "severity", "session_id")
    times = ("first_session_at", "since", "raised_at", "closed_at")
    return {name: getattr(alert, name) for name in names} | {name: iso(getattr(alert, name), zone) for name in times}


def iso(at: datetime | None, zone: tzinfo | None) -> str | None:
    """A time as ISO 8601 with its offset, to the second."""
    return at.astimezone(zone).isoformat(timespec="seconds") if at else None


def file_stem(text: str) -> str:
    """Text made safe as part of a file's name.

    >>> file_stem("../CT 2: Łódź")
    'CT-2-Łódź'
    """
    return re.sub(r"\W+", "-", text).strip("-")[:60]


def write_json(stream: TextIO, sessions: Iterable[Record], skipped: Iterable[Skipped] = ()) -> None:
    """Write one session a line, so that years of them need not be in memory at once."""
    stream.write('{"sessions": [')
    for index, record in enumerate(sessions):
        stream.write(("," if index else "") + "\n" + json.dumps(record, allow_nan=False, default=_plain))
    stream.write(f'\n], "skipped": {json.dumps([asdict(entry) for entry in skipped])}}}\n')


def write_csv(stream: TextIO, sessions: Iterable[Record]) -> None:
    """Write one row a measurement. A session with none still has a row."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(_SESSION_COLUMNS + _MEASUREMENT_COLUMNS)
    for record in sessions:
        start = [_cell(record[name]) for name in _SESSION_COLUMNS]
        for measurement in record["measurements"] or [{}]:
            writer.writerow(start + [_cell(measurement.get(name)) for name in _MEASUREMENT_COLUMNS])


def _measurement_record(measurement: Measurement, result: SessionResult) -> Record:
    record = {name: getattr(measurement, name) for name in _MEASUREMENT_COLUMNS}
    return record | {"trended": measurement.trended and result.joins_trends}


def _plain(number: Any) -> Any:
    return number.item()  # a NumPy scalar


def _cell(value: object) -> object:
    """Keep a spreadsheet from running text as a formula.

    >>> _cell("=1+1"), _cell("CT;@2"), _cell(-3.5)
    ("'=1+1", "CT;'@2", -3.5)
    """
    return _FORMULA_START.sub("'", " ".join(value.split())) if isinstance(value, str) else value
