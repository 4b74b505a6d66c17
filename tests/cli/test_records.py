import csv
import io
import json
import sys
from datetime import UTC, datetime

import pytest

from qadaemon.cli import main
from qadaemon.service.history import review
from qadaemon.service.site import open_site
from qadaemon.store import traffic
from tests.monitoring.results import NAMED, Clinic, result


@pytest.fixture
def clinic(tmp_path):
    clinic = Clinic(tmp_path, NAMED + 'time_zone = "Europe/Oslo"\n')
    clinic.record(result(0), batch=1)
    clinic.record(result(0, noise=5.1), batch=1)
    clinic.record(result(1, water=9), batch=2)
    return clinic


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    return open_site(tmp_path_factory.mktemp("empty"), create=True).data


@pytest.fixture
def run(clinic, capsys):
    def run(*words, status=0):
        assert main([*words, "--data", str(clinic.folder)]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return run


def test_export_gives_current_revisions_in_the_scanners_zone(run):
    first, second = json.loads(run("export", "--json"))["sessions"]
    assert (first["scanner"], first["acquired_at"], second["verdict"]) == ("CT 1", "2026-01-05T08:00:00+01:00", "fail")
    assert first["measurements"][0]["value"] == 5.1
    rows = list(csv.DictReader(io.StringIO(run("export", "--csv", "--scanner", "CT 1", "--since", "2026-01-06 08:00"))))
    assert [float(row["value"]) for row in rows] == [5, 9, 0.3]


def test_an_unknown_scanner_is_an_error_before_anything_is_printed(clinic, capsys):
    assert main(["export", "--json", "--scanner", "CT 9", "--data", str(clinic.folder)]) == 1
    assert capsys.readouterr() == ("", 'qadaemon: There is no scanner "CT 9". Known scanners: "CT 1".\n')


def test_alerts_are_listed_acknowledged_and_closed(run, clinic):
    def listed():
        [alert] = json.loads(run("alerts", "--json"))["alerts"]
        return [alert[name] for name in ("kind", "scanner", "metric", "first_session_at", "state")]

    assert listed() == ["limit", "CT 1", "ct_number", "2026-01-06T08:00:00+01:00", "open"]
    assert "fail limit" in " ".join(run("alerts").split())
    run("alerts", "--acknowledge", "1", "--by", "physicist")
    assert listed()[-1] == "acknowledged"
    assert "reason" in run("alerts", "--close", "1", status=2)
    run("alerts", "--close", "1", "--reason", "Calibrated", "--by", "engineer")
    assert listed()[-1] == "closed"
    assert [(each.actor, each.reason) for each in review.notes_on(clinic.site, "alert", 1)] == [
        ("physicist", ""),
        ("engineer", "Calibrated"),
    ]
    assert "no [[routes]]" in run("alerts", "--test", status=1)


def test_the_physicists_decisions_can_be_made_from_a_terminal(run):
    assert all(words in run("status") for words in ("NOT RUNNING", "call-physics", "Acme One 7"))
    assert "fail" in run("sessions", "--limit", "1")
    run("baseline", "exclude", "3", "--reason", "Warm")
    run("baseline", "include", "3", "--reason", "Not warm")
    run("baseline", "approve", "1", "--sessions", "2")
    run("baseline", "accept", "1")
    run("event", "add", "CT 1", "tube", "--reason", "New [bold]tube", "--at", "2026-02-01", "--new-baselines")
    run("baseline", "start", "CT 1", "--reason", "Again")
    assert [run("baseline", "list").count(state) for state in ("approved", "forming")] == [1, 2]
    run("event", "add", "CT 1", "out-of-service", "--reason", "Flood", "--at", "2026-03-01")
    assert "out-of-service" in run("status")
    run("event", "end", "CT 1")
    assert "New [bold]tube" in run("event", "list", "CT 1")
    run("event", "withdraw", "1", "--reason", "Other scanner")
    assert "tube" not in run("event", "list", "CT 1")
    assert all(words in run("audit") for words in ("Not warm", "withdrew", "returned to service"))
    assert "no references" in run("reference", "list")
    assert "no phantom with low-contrast rods" in run("reference", "make", "2", status=1)
    assert "not in use" in run("reference", "retire", "2", "--reason", "Bubble", status=1)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("compare a b --margin -3", "margin"),
        ("compare 1 b --data .", "not a list"),
        ("compare 1 2 --data . --phantom water", "leave those options out"),
        ("plan --auc nan", "AUC"),
        ("plan --rods 0", "--rods"),
        ("simulate water scans --dose 0", "dose"),
        ("serve --settle -1", "--settle"),
        ("demo --dashboard-port 70000", "--dashboard-port"),
        ("sessions --limit -1", "--limit"),
        ("report session 99999999999999999999", "SESSION"),
        ("report month 2026-13", "not a month"),
        ("export --csv --since 0001-01-01", "--since"),
        ("event add CT1 flood --reason Rain --data .", "no kind of event"),
        ("inbox", "dismiss"),
    ],
)
def test_wrong_usage_exits_with_2_and_names_the_cause(empty, monkeypatch, capsys, command, cause):
    monkeypatch.chdir(empty)
    with pytest.raises(SystemExit, match="2"):
        sys.exit(main(command.split()))
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_help_survives_a_stream_that_is_not_utf_8(monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    with pytest.raises(SystemExit, match="0"):
        main(["plan", "--help"])
    assert b"--margin" in stream.buffer.getvalue()


def test_a_count_of_what_was_not_kept_is_dismissed(run, clinic):
    with clinic.site.write() as db:
        traffic.count_skipped(db, "CT1", "Localizer image.", in_inbox=False, at=datetime.now(UTC))
    entry, sender, *_ = run("inbox", "list").splitlines()[-1].split()

    assert sender == "CT1"
    run("inbox", "dismiss", entry, "--reason", "Seen")
    assert "Localizer" not in run("inbox", "list")
    assert "dismissed" in run("audit")
