import csv
import io
import json
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.results import Measurement, NotMeasured, SessionResult, Skipped
from qadaemon.reporting.records import session_record, write_csv, write_json

RESULT = SessionResult(
    scanner=Scanner(maker="Acme"),
    protocol=Protocol(fov_mm=180, matrix=512),
    acquired_at=datetime(2026, 3, 2, 6, 10, tzinfo=UTC),
    role="routine",
    software="1",
    scan_indices=tuple(range(10)),
    images=100,
    phantom="mita-cct189",
    measurements=(Measurement(metric="auc", target="5mm_7HU", method="hl-cho", value=np.float32(-0.5), low=0.25),),
    not_measured=(NotMeasured(metric="slice_width", reason="This phantom has no ramps."),),
)


def written(write, *arguments):
    stream = io.StringIO()
    write(stream, *arguments)
    return stream.getvalue()


def test_json_holds_the_documented_fields():
    record = session_record(RESULT, scanner="CT 2", zone=ZoneInfo("Europe/Oslo"))
    found = json.loads(written(write_json, iter([record, record]), [Skipped(source="IM1", reason="Localizer image.")]))

    session = found["sessions"][1]
    assert [session[name] for name in ("scanner", "acquired_at", "phantom", "role", "scans", "images")] == [
        *("CT 2", "2026-03-02T07:10:00+01:00", "mita-cct189", "routine", 10, 100)
    ]
    names = ("metric", "target", "method", "value", "unit", "low", "high")
    assert [session["measurements"][0][name] for name in names] == ["auc", "5mm_7HU", "hl-cho", -0.5, "", 0.25, None]
    assert session["not_measured"] == [{"metric": "slice_width", "reason": "This phantom has no ramps."}]
    assert found["skipped"] == [{"source": "IM1", "reason": "Localizer image."}]
    assert json.loads(written(write_json, [])) == {"sessions": [], "skipped": []}


def test_csv_keeps_text_from_becoming_a_formula_and_numbers_as_numbers():
    names = ["=1+1", " +1", "\t@SUM(A1)", "-2", 'CT "2", Łódź\nward']
    records = [session_record(RESULT, scanner=name) for name in names]
    records.append(session_record(replace(RESULT, phantom=None, measurements=())))

    rows = list(csv.DictReader(io.StringIO(written(write_csv, records))))

    assert [row["scanner"] for row in rows] == ["'=1+1", "'+1", "'@SUM(A1)", "'-2", 'CT "2", Łódź ward', "Acme"]
    assert [row["value"] for row in rows] == ["-0.5"] * 5 + [""]
