from datetime import UTC, date, datetime, timedelta

import pytest

from qadaemon.model.acquisition import Scanner
from qadaemon.service.history import baselines, events, fleet, review
from qadaemon.service.judge import alerting
from qadaemon.service.judge.alerting import Desk
from qadaemon.service.judge.missed import check_missed
from qadaemon.service.judge.scheduler import tick
from tests.monitoring.results import ACTOR, NAMED, ROUTE, SCANNER, Clinic, on, result

WEEKDAYS = '[calendar]\ndays = ["mon", "tue", "wed", "thu", "fri"]\ndue = "9:00"\n'


def look(clinic, at):
    with clinic.site.write() as db:
        check_missed(Desk(site=clinic.site, db=db, now=at), SCANNER.key)
    return [(alert.state, alert.message) for alert in clinic.alerts()]


def test_missed_days_are_one_alert_that_the_next_scan_closes(tmp_path):
    clinic = Clinic(tmp_path, WEEKDAYS + NAMED + ROUTE)
    clinic.record(result(3))
    assert look(clinic, on(4) + timedelta(minutes=119)) == []
    assert look(clinic, on(4) + timedelta(hours=2)) == [("open", "No QC scan for Friday 2026-01-09, due by 9:00.")]
    assert "2 due days" in look(clinic, on(7.5))[0][1]
    assert fleet.fleet(clinic.site, on(7.5)).scanners[0].standing == "missed"
    clinic.record(result(8))
    assert look(clinic, on(8.01))[0][0] == "closed"
    assert (len(look(clinic, on(8.5))), clinic.messages()) == (1, ["Warning: CT 1, QC missed"])


def test_a_late_scan_closes_the_alert_but_an_unusable_one_does_not(tmp_path):
    clinic = Clinic(tmp_path, WEEKDAYS + NAMED)
    clinic.record(result(0, rescan=("Off centre.",)))
    assert look(clinic, on(0)) == []
    assert look(clinic, on(0.2))[0][0] == "open"
    clinic.record(result(0.3))
    assert look(clinic, on(0.31))[0][0] == "closed"


def test_a_scanner_first_seen_after_its_due_time_owes_nothing_that_day(tmp_path):
    clinic = Clinic(tmp_path, WEEKDAYS + ROUTE)
    clinic.record(result(-30), notify=False)
    assert (look(clinic, on(0.3)), clinic.messages()) == ([], [])
    assert look(clinic, on(1.3)) == [("open", "No QC scan for Tuesday 2026-01-06, due by 9:00.")]


def test_todays_scan_sent_as_a_reference_is_explained_at_the_console(tmp_path):
    clinic = Clinic(tmp_path)
    clinic.record(result(0, role="reference"))
    (status,) = fleet.fleet(clinic.site, on(0.1)).scanners
    assert (status.answer, "send them as routine scans" in status.reasons[0]) == ("rescan", True)
    clinic.record(result(0.05))
    assert fleet.fleet(clinic.site, on(0.1)).scanners[0].answer == "pass"


def test_days_are_the_scanners_own_also_when_the_clocks_change(tmp_path):
    daily = 'calendar = { days = ["sat", "sun", "mon"], due = "02:30" }\n'
    clinic = Clinic(tmp_path, f'{NAMED}time_zone = "Europe/Oslo"\n{daily}')
    clinic.record(result(acquired_at=datetime.fromisoformat("2026-03-27T23:30Z")))  # Saturday, 00:30
    assert look(clinic, datetime.fromisoformat("2026-03-27T23:40Z")) == []
    assert look(clinic, datetime.fromisoformat("2026-03-28T12:00Z")) == []
    clinic.record(result(acquired_at=datetime.fromisoformat("2026-03-29T22:30Z")))  # Monday, 00:30
    assert look(clinic, datetime.fromisoformat("2026-03-30T12:00Z")) == [
        ("closed", "No QC scan for Sunday 2026-03-29, due by 02:30.")
    ]


def test_holidays_and_outages_are_not_missed(tmp_path):
    clinic = Clinic(tmp_path, f"{WEEKDAYS}holidays = [2026-01-05]\n{NAMED}")
    events.record_event(clinic.site, "CT 1", "out-of-service", actor=ACTOR, text="Tube arcing", at=on(0.5))
    assert look(clinic, on(0)) == look(clinic, on(2.5)) == []
    assert fleet.fleet(clinic.site, on(2)).scanners[0].answer == "out-of-service"
    events.return_to_service(clinic.site, "CT 1", actor=ACTOR, at=on(2.6))
    assert "Thursday" in look(clinic, on(3.5))[0][1]


def test_weekly_qc_may_be_done_on_any_day_of_its_week(tmp_path):
    clinic = Clinic(tmp_path, f'[calendar]\ndays = ["fri"]\nwithin_days = 7\n{NAMED}')
    clinic.record(result(1))
    assert look(clinic, on(1)) == look(clinic, on(4.5)) == []
    assert "Friday 2026-01-16" in look(clinic, on(11.5))[0][1]


def test_after_downtime_the_gap_is_told_and_missed_days_are_caught_up(tmp_path):
    clinic = Clinic(tmp_path, WEEKDAYS + NAMED)
    clinic.record(result(0))
    tick(clinic.site, on(0.1))
    assert fleet.health(clinic.site, on(0.1)).daemon_running
    assert not fleet.health(clinic.site, on(0.11)).daemon_running

    for minute in range(0, 11, 2):
        tick(clinic.site, on(3.2) + timedelta(minutes=minute))
        if minute == 2:  # The console resends what it could not deliver.
            for day in (1, 3):
                clinic.record(result(day))
    missed, downtime = clinic.alerts()
    assert "Wednesday 2026-01-07" in missed.message
    assert "not running from 2026-01-05 09:24 to 2026-01-08 11:48" in downtime.message


def test_with_no_calendar_nothing_is_missed_but_an_old_pass_is_not_todays(tmp_path):
    clinic = Clinic(tmp_path)
    clinic.record(result(0))
    tick(clinic.site, on(40))
    assert (clinic.alerts(), fleet.fleet(clinic.site, on(40)).scanners[0].standing) == ((), "not-scanned")


def test_the_fleet_is_worst_first_and_a_failure_stands_until_seen(tmp_path):
    clinic = Clinic(tmp_path)
    for serial, fields in (("1", {}), ("2", {"water": 9}), ("3", {"rescan": ("Off centre.",)})):
        clinic.record(result(0, scanner=Scanner(serial=serial), **fields))
    found = fleet.fleet(clinic.site, on(0.1)).scanners
    assert [(each.scanner, each.answer) for each in found] == [
        ("2", "call-physics"),
        ("3", "rescan"),
        ("CT 1", "not-scanned"),
        ("1", "pass"),
    ]
    assert found[1].reasons == ("Off centre.",)
    assert fleet.fleet(clinic.site, on(1)).scanners[0].answer == "call-physics"
    alerting.acknowledge_alert(clinic.site, 1, actor=ACTOR)
    assert [getattr(fleet.fleet(clinic.site, on(1)).scanners[0], name) for name in ("standing", "answer")] == [
        "fail",
        "not-scanned",
    ]


def test_a_system_alert_is_told_once_while_it_lasts(tmp_path):
    clinic = Clinic(tmp_path)
    for free in ("900 MB", "800 MB"):
        alerting.raise_system_alert(clinic.site, "disk", f"{free} free.", severity="warn")
    assert [alert.message for alert in fleet.health(clinic.site).system_alerts] == ["800 MB free."]
    alerting.raise_system_alert(clinic.site, "disk", "Full.")
    alerting.clear_system_alert(clinic.site, "disk")
    assert (fleet.health(clinic.site).system_alerts, len(clinic.messages())) == ((), 2)


@pytest.fixture
def january(tmp_path):
    clinic = Clinic(tmp_path, WEEKDAYS + NAMED)
    clinic.run([0, 1, 3, 40])
    clinic.record(result(4, water=9))
    events.record_event(clinic.site, "CT 1", "out-of-service", actor=ACTOR, text="Repair", at=on(5), until=on(30))
    review.comment(clinic.site, "alert", 1, actor=ACTOR, text="Service called")
    review.sign_off_sessions(clinic.site, [1], actor=ACTOR)
    return clinic


def test_the_monthly_log_holds_gaps_limits_comments_and_events(january):
    log = review.monthly_log(january.site, "CT 1", 2026, 1)
    states = [log.days[date(2026, 1, day)] for day in (2, 6, 7, 9, 12)]
    assert states == ["not-due", "done", "missed", "done", "out-of-service"]
    assert [each.summary.signed_by for each in log.sessions] == [ACTOR, "", "", ""]
    assert log.sessions[-1].judgement.checks[1].limits.fail_high == 5
    assert [note.reason for note in log.notes] == ["Service called", ""]
    assert (len(log.days), len(log.alerts), len(log.events), len(log.baselines)) == (31, 1, 1, 1)


@pytest.mark.parametrize(
    ("later", "changed"),
    [
        (lambda clinic: clinic.record(result(2), now=datetime.now(UTC) + timedelta(seconds=1)), True),
        (lambda clinic: baselines.exclude_session(clinic.site, 1, actor=ACTOR, reason="Cold"), True),
        (lambda clinic: events.withdraw_event(clinic.site, 1, actor=ACTOR, reason="Other scanner"), True),
        (lambda clinic: review.comment(clinic.site, "session", 1, actor=ACTOR, text="Seen"), False),
    ],
)
def test_a_signed_month_shows_when_it_has_changed_since(january, later, changed):
    review.sign_off_month(january.site, "CT 1", 2026, 1, actor=ACTOR)
    signed = review.monthly_log(january.site, "CT 1", 2026, 1)
    assert ([entry.actor for entry in signed.sign_offs], signed.changed_since_sign_off) == ([ACTOR], False)
    later(january)
    assert review.monthly_log(january.site, "CT 1", 2026, 1).changed_since_sign_off == changed
