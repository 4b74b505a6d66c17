from dataclasses import replace

import numpy as np
import pytest

from qadaemon.model.judgement import TrendKey
from qadaemon.service.history import baselines, events, fleet, results, review, trends
from qadaemon.service.judge import alerting
from qadaemon.service.judge.recording import record_results
from tests.monitoring.results import ACTOR, NAMED, PROTOCOL, Clinic, measured, on, result, scattered

NOISE = TrendKey("noise_sd", "background", "roi", 1)
WEAK_TUBE = 5 / 0.9**0.5
UNKNOWN = {"phantom": None, "measurements": (), "notes": ("No phantom matches.",)}


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


def noise_trend(clinic, setup_id=1):
    return trends.trends(clinic.site, setup_id, [NOISE])[0]


def test_a_weak_tube_gives_one_explained_alert_on_the_second_day(clinic):
    def day(number, noise):
        dprimes = [measured("dprime", 50 / noise**2, f"{size}mm_7HU", unit="") for size in (3, 5, 7)]
        return clinic.record(scattered(number, noise=noise, more=dprimes)).summary.verdict

    assert {day(number, 5.0) for number in range(33)} == {"pass"}
    assert [day(number, WEAK_TUBE) for number in range(33, 45)] == ["pass"] + ["drift"] * 11

    [alert] = clinic.alerts()
    assert (alert.kind, alert.scanner, alert.metric, alert.state) == ("drift", "CT 1", "noise_sd", "open")
    assert (alert.first_session_at, alert.since) == (on(34), on(33))
    assert all(words in alert.message for words in ("% above its baseline", "2026-02-07", "lower tube output"))
    assert clinic.messages() == ["Warning: CT 1, drift"]
    assert noise_trend(clinic).info.drift.since == on(33)
    assert fleet.fleet(clinic.site, on(44)).scanners[0].drifting


def test_a_step_while_the_baseline_firms_is_not_absorbed(clinic):
    clinic.run(range(11))
    verdicts = [each.summary.verdict for each in clinic.run(range(11, 40), noise=5.35)]
    assert verdicts[1:] == ["drift"] * 28
    assert noise_trend(clinic).periods[0].level.centre == pytest.approx(5, rel=0.01)


def test_a_frozen_baseline_does_not_follow_a_slow_creep(clinic):
    clinic.run(range(33))
    frozen = noise_trend(clinic).periods[0]
    for day in range(33, 83):
        clinic.record(scattered(day, noise=5 * (1 + 0.001 * (day - 32))))
    assert (noise_trend(clinic).periods[0], frozen.baseline.state) == (frozen, "frozen")
    assert [alert.kind for alert in clinic.alerts()] == ["drift"]


def test_an_alert_tells_again_only_when_it_becomes_a_failure_and_closes_by_itself(clinic):
    clinic.run(range(12))
    clinic.run(range(12, 15), noise=5.8)
    alerting.acknowledge_alert(clinic.site, 1, actor=ACTOR)
    clinic.run([15], noise=5.9)
    assert clinic.alerts()[0].state == "acknowledged"
    clinic.run([16, 17], noise=7)
    assert (clinic.alerts()[0].state, clinic.alerts()[0].severity) == ("open", "fail")
    clinic.run(range(18, 22))

    assert [(alert.kind, alert.state) for alert in clinic.alerts()] == [("drift", "closed")]
    assert clinic.messages() == ["Warning: CT 1, outside limits", "FAIL: CT 1, outside limits"]


def test_a_value_that_hovers_at_a_warning_limit_is_one_alert(clinic):
    for day in range(8):
        clinic.record(result(day, more=[measured("uniformity", 4.9 if day % 2 else 5.1)]))
    assert (len(clinic.alerts()), len(clinic.messages())) == (1, 1)


def test_a_standing_warning_does_not_hide_a_later_drift(clinic):
    more = [measured("uniformity", 6.0)]
    clinic.run(range(20), more=more)
    clinic.run(range(20, 24), more=more, texture=0.33)
    assert [(alert.kind, alert.metric) for alert in clinic.alerts()] == [("drift", "nps_fav"), ("limit", "uniformity")]


def test_last_years_survey_imported_today_does_not_join_todays_alert(clinic):
    clinic.record(result(200, water=9))
    clinic.record(result(0, water=9, phantom="acr-464"), notify=False)
    assert [alert.first_session_at for alert in clinic.alerts()] == [on(200), on(0)]


def test_one_fault_seen_under_two_protocols_is_one_alert(clinic):
    for day in range(16):
        for kernel in ("B30", "B60"):
            clinic.record(scattered(day, noise=5 if day < 12 else 5.4, protocol=replace(PROTOCOL, kernel=kernel)))
    [alert] = clinic.alerts()
    assert "B30" in alert.message
    assert "B60" in alert.message


def test_closing_a_mended_drift_does_not_bring_it_back_but_an_unmended_one_returns(clinic):
    clinic.run(range(12))
    clinic.run(range(12, 18), noise=5.4)
    alerting.close_alert(clinic.site, 1, actor=ACTOR, reason="Calibrated")
    clinic.run([18], noise=5.4)
    alerting.close_alert(clinic.site, 2, actor=ACTOR, reason="Calibrated again")
    clinic.run(range(19, 23))
    assert [alert.state for alert in clinic.alerts()] == ["closed", "closed"]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_arrival_gives_the_same_baseline_and_live_alert(tmp_path, seed):
    clinic = Clinic(tmp_path)
    for day in np.random.default_rng(seed).permutation(40):
        clinic.record(scattered(int(day), noise=5.0 if day < 35 else 5.4))
    [period] = noise_trend(clinic).periods
    assert period.level.centre == pytest.approx(np.mean([scattered(day).measurements[0].value for day in range(30)]))
    assert [(alert.kind, alert.since) for alert in clinic.alerts(live=True)] == [("drift", on(35))]


def test_older_history_imported_later_leaves_a_frozen_baseline_alone(clinic):
    clinic.run(range(100, 130))
    for day in range(12):
        clinic.record(scattered(day, noise=7), now=on(310), notify=False)
    assert [round(period.level.centre) for period in noise_trend(clinic).periods] == [7, 5]
    assert not clinic.alerts()


def test_an_old_failure_sent_late_is_filed_and_tells_nobody(clinic):
    clinic.run([20, 21])
    assert clinic.record(result(3, water=9)).summary.verdict == "fail"
    assert [(alert.state, alert.first_session_at) for alert in clinic.alerts()] == [("closed", on(3))]
    assert not clinic.messages()


def test_an_import_tells_nobody_until_a_live_session_shows_the_same_fault(clinic):
    clinic.record(result(0, water=9), notify=False)
    assert (len(clinic.alerts(live=True)), clinic.messages()) == (1, [])
    clinic.record(result(1, water=9))
    assert (len(clinic.alerts()), len(clinic.messages())) == (1, 1)


def test_a_revision_that_passes_withdraws_the_alert_and_its_unsent_message(clinic):
    first = clinic.record(result(0, water=9), batch=7)
    second = clinic.record(result(0), batch=7)
    assert [alert.state for alert in clinic.alerts()] == ["withdrawn"]
    assert not clinic.messages()
    assert [each.id for each in results.list_sessions(clinic.site)] == [second.summary.id]
    assert results.get_session(clinic.site, first.summary.id).result.measurements[1].value == 9
    assert [point.session_id for point in noise_trend(clinic).points] == [second.summary.id]


def test_a_revision_that_still_fails_tells_nobody_twice_and_quotes_its_own_value(clinic):
    clinic.record(result(0, water=9), batch=7)
    clinic.record(result(-0.001, water=8), batch=7)
    [alert] = clinic.alerts()
    assert (alert.state, len(clinic.messages()), "is 8 HU" in alert.message) == ("open", 1, True)
    alerting.close_alert(clinic.site, alert.id, actor=ACTOR, reason="Warm phantom")
    clinic.record(result(0, water=8), batch=7)
    assert [alert.state for alert in clinic.alerts()] == ["closed"]


def test_deleting_the_scan_that_cleared_a_failure_brings_the_failure_back(clinic):
    clinic.record(result(0, water=9))
    clinic.record(result(1), batch=70)
    assert not clinic.alerts(live=True)
    clinic.record(batch=70)
    assert len(clinic.alerts(live=True)) == 1


def test_analysing_a_history_again_keeps_its_alerts_exclusions_and_approval(clinic):
    history = [scattered(day, noise=5.4 if 12 <= day < 18 else 5) for day in range(24)]
    for each in history:
        clinic.record(each)
    baselines.exclude_session(clinic.site, 2, actor=ACTOR, reason="Cold phantom")
    baselines.approve_baseline(clinic.site, 1, actor=ACTOR, session_ids=[1, *range(3, 12)])
    level = noise_trend(clinic).periods[0].level
    for batch, each in enumerate(history, start=1):
        clinic.record(each, batch=batch)
    assert noise_trend(clinic).periods[0].level == level
    assert [point.counted for point in noise_trend(clinic).points[:3]] == [True, False, True]
    assert ([alert.state for alert in clinic.alerts()], len(clinic.messages())) == (["closed"], 1)


def test_a_new_method_version_starts_its_own_trend_and_baseline(clinic):
    clinic.run(range(31))
    for day in range(31, 46):
        clinic.record(result(day, measurements=(measured("noise_sd", 8.0 if day < 44 else 8.5, version=2),)))
        assert len(clinic.alerts()) == (day == 45)


def test_references_and_untrended_sessions_stay_out_of_the_baseline(clinic):
    clinic.run(range(3))
    clinic.record(result(3, noise=1.5, role="reference"))
    clinic.record(result(4, noise=2.0, untrended="Lossy compression."))
    trend = noise_trend(clinic)
    assert [point.counted for point in trend.points] == [True, True, True, False]
    assert (trend.periods[0].level.sessions, [alert.kind for alert in clinic.alerts()]) == (3, ["system"])


def test_a_failure_with_an_impossible_date_is_told_and_the_next_scan_clears_it(clinic):
    clinic.record(result(0), now=on(0))
    clinic.record(result(9000, water=9, untrended="The date is impossible."), now=on(1))
    assert clinic.messages() == ["FAIL: CT 1, outside limits", "Warning: CT 1, system problem"]
    clinic.record(result(2), now=on(2))
    assert not clinic.alerts(live=True)
    assert fleet.fleet(clinic.site, on(2)).scanners[0].last_session.acquired_at == on(2)


def test_a_wrong_protocol_is_named_and_is_not_drift(clinic):
    clinic.run(range(12))
    wrong = clinic.record(result(12, noise=9, protocol=replace(PROTOCOL, kv=100)))
    [alert] = clinic.alerts()
    assert (wrong.summary.verdict, alert.kind, alert.first_session_at) == ("protocol", "protocol", on(12))
    assert "tube voltage 100 kV, not 120 kV" in alert.message
    assert fleet.fleet(clinic.site, on(12)).scanners[0].answer == "rescan"
    clinic.record(result(12.01))
    assert clinic.alerts()[0].state == "closed"
    assert fleet.fleet(clinic.site, on(12.02)).scanners[0].answer == "pass"


def test_an_accepted_protocol_is_no_longer_wrong(clinic):
    clinic.run(range(3))
    new = replace(PROTOCOL, kernel="B40")
    setup_id = clinic.record(result(3, protocol=new)).summary.setup_id
    baselines.accept_protocol(clinic.site, setup_id, actor=ACTOR)
    assert fleet.fleet(clinic.site, on(3)).scanners[0].answer == "pass"
    assert clinic.record(result(4, protocol=new)).summary.verdict == "pass"
    assert not clinic.alerts(live=True)


def test_unrecognised_images_give_one_alert_until_they_are_deleted(clinic):
    clinic.record(result(0, **UNKNOWN), batch=1)
    clinic.record(result(1, **UNKNOWN), batch=2)
    clinic.record(batch=1)
    assert ([(each.kind, each.state) for each in clinic.alerts()], len(clinic.messages())) == (
        [("unrecognised", "open")],
        1,
    )
    clinic.record(batch=2)
    assert not clinic.alerts(live=True)


def test_a_second_rescan_in_a_row_calls_physics(clinic):
    def answer_after(found):
        clinic.record(found)
        status = fleet.fleet(clinic.site, on(0.5)).scanners[0]
        return status.answer, len(status.alerts)

    assert answer_after(result(0, rescan=("The rods were not found.",))) == ("rescan", 0)
    assert answer_after(result(0.1, rescan=("The rods were not found.",))) == ("call-physics", 1)
    assert answer_after(result(0.2)) == ("pass", 0)


def test_new_software_is_an_event_that_the_alert_mentions(clinic):
    clinic.run(range(12))
    clinic.run([14, 15, 12, 13], texture=0.34, software="2.0")
    [event] = events.list_events(clinic.site, "CT 1")
    assert (event.kind, event.at, event.text) == ("software", on(12), "Software 2.0, was 1.0.")
    [alert] = clinic.alerts()
    assert "Software 2.0" in alert.message
    assert "kernel or reconstruction software" in alert.message


def test_the_first_word_of_a_new_kernel_does_not_blame_the_tube(clinic):
    clinic.run(range(12))
    clinic.run([12], noise=6, texture=0.33)
    [alert] = clinic.alerts()
    assert (alert.metric, "kernel" in alert.message, "tube" in alert.message) == ("noise_sd", True, False)


def test_history_keeps_the_limits_then_in_force_and_the_edit_is_audited(clinic):
    clinic.record(result(0, water=4))
    clinic.configure(NAMED + '[[limits]]\nmetric = "ct_number"\nfail_above = 3\n')
    clinic.record(result(1, water=4))
    points = trends.trends(clinic.site, 1)[1].points
    assert [(point.status, point.limits.fail_high) for point in points] == [("pass", 5), ("fail", 3)]
    [entry] = review.audit_trail(clinic.site)
    assert (entry.subject, entry.reason) == ("limits", "metric = ct_number, fail_above = 3.0")


def test_numpy_numbers_are_stored_as_numbers(clinic):
    stored = clinic.record(result(water=np.float32(1.5)))
    assert [each.value for each in stored.result.measurements] == [5, 1.5, 0.3]


def test_the_work_of_recording_does_not_grow_with_the_history(clinic):
    def steps(day):
        counted = []
        with clinic.site.write() as db:
            db.conn.set_progress_handler(lambda: counted.append(1), 100)
            record_results(clinic.site, db, day + 1, [scattered(day)], notify=False, now=on(300))
        return len(counted)

    work = [steps(day) for day in range(160)]
    assert work[-1] <= 1.02 * work[70]


def test_an_impossible_date_is_told_and_silences_no_later_alert(clinic):
    clinic.run(range(3))
    clinic.record(result(900, untrended="Check the console's clock."))
    assert "Check the console's clock." in clinic.alerts(live=True)[0].message

    clinic.record(result(4, protocol=replace(PROTOCOL, kv=100)))

    assert [alert.kind for alert in clinic.alerts(live=True)] == ["protocol"]
    assert clinic.messages() == ["Warning: CT 1, system problem", "Warning: CT 1, wrong protocol"]


def test_a_patient_of_last_week_is_told_though_later_qc_has_passed(clinic):
    clinic.record(result(7))
    clinic.record(result(0, **UNKNOWN))
    assert clinic.messages() == ["Warning: CT 1, images not recognised"]
