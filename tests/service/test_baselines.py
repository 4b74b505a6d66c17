from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from qadaemon.errors import InputError, NotFoundError
from qadaemon.model.results import Curve
from qadaemon.service.history import baselines, events, review, trends
from tests.monitoring.results import ACTOR, NAMED, PROTOCOL, Clinic, measured, on, result


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


def test_a_baseline_forms_firms_and_freezes(clinic):
    states = []
    for day in range(31):
        clinic.run([day])
        states.append(baselines.baselines(clinic.site, 1)[0].state)
    assert states == ["forming"] * 9 + ["firming"] * 20 + ["frozen"] * 2
    assert baselines.baselines(clinic.site, 1)[0].session_ids == tuple(range(1, 31))


def test_a_tube_change_starts_a_baseline_closes_the_drift_and_shows_before_and_after(clinic):
    clinic.run(range(12))
    clinic.run(range(12, 16), noise=4.6)
    assert clinic.alerts(live=True)
    events.record_event(clinic.site, "CT 1", "tube", actor=ACTOR, text="New tube", at=on(11.5), new_baselines=True)
    assert not clinic.alerts(live=True)
    assert {each.summary.verdict for each in clinic.run(range(16, 30), noise=4.6)} == {"pass"}

    old, new = baselines.baselines(clinic.site, 1)
    assert (old.ends_at, new.starts_at, new.started_by, len(new.session_ids)) == (on(11.5), on(11.5), ACTOR, 18)
    noise = baselines.compare_baselines(clinic.site, new.id)[0]
    assert (noise.before.centre, noise.after.centre) == pytest.approx((5, 4.6), rel=0.01)
    assert [entry.action for entry in review.audit_trail(clinic.site, scanner="CT 1")] == ["started", "recorded tube"]


def test_a_new_baseline_does_not_excuse_a_fixed_limit(clinic):
    clinic.record(result(0, water=9))
    baselines.start_baseline(clinic.site, "CT 1", actor=ACTOR, reason="Service", at=on(1))
    assert len(clinic.alerts(live=True)) == 1


def test_excluding_an_outlier_mends_the_baseline_and_can_be_undone(clinic):
    clinic.record(result(0, noise=9))
    assert clinic.record(result(1, noise=5)).summary.verdict == "fail"
    baselines.exclude_session(clinic.site, 1, actor=ACTOR, reason="Wrong phantom size")
    assert (trends.trends(clinic.site, 1)[0].periods[0].level.centre, clinic.alerts(live=True)) == (5, ())
    baselines.include_session(clinic.site, 1, actor=ACTOR, reason="It was right")
    assert trends.trends(clinic.site, 1)[0].periods[0].level.centre == 9


@pytest.mark.parametrize(
    ("history", "verdicts"),
    [
        ([{"water": 9}, {}], ["fail", "pass"]),
        ([{}, {"noise": 9}, {}], ["pass", "fail", "pass"]),
        ([{"noise": 9}, {"noise": 5}, {"noise": 5.1}, {}], ["pass", "fail", "fail", "pass"]),
    ],
)
def test_one_bad_early_scan_does_not_condemn_the_good_ones(clinic, history, verdicts):
    assert [clinic.record(result(day, **fields)).summary.verdict for day, fields in enumerate(history)] == verdicts


@pytest.mark.parametrize(
    ("ringed", "members", "centre"), [("-r-", (1, 3), 5), ("-r", (1,), 5), ("-rr", (1, 2, 3), 5.125)]
)
def test_sessions_with_a_ring_stay_out_of_a_baseline_unless_they_are_the_most(clinic, ringed, members, centre):
    for day, mark in enumerate(ringed):
        noise, ring_hu = (5 + day / 8, 2.0) if mark == "r" else (5, 0.0)
        clinic.record(result(day, noise=noise, more=(measured("ring_amplitude", ring_hu),)))
    assert baselines.baselines(clinic.site, 1)[0].session_ids == members
    level = baselines.compare_baselines(clinic.site, 1)[0].after
    assert (level.sessions, level.centre) == (len(members), pytest.approx(centre))


def test_a_ring_that_stays_never_joins_a_formed_baseline(clinic):
    clinic.run(range(10))
    clinic.run(range(10, 26), more=(measured("ring_amplitude", 2.0),))
    assert baselines.baselines(clinic.site, 1)[0].session_ids == tuple(range(1, 11))
    assert baselines.compare_baselines(clinic.site, 1)[0].after.sessions == 10


def test_an_approved_acceptance_scan_stays_the_centre(clinic):
    clinic.record(result(0, noise=5))
    baselines.approve_baseline(clinic.site, 1, actor=ACTOR, reason="Acceptance")
    verdicts = [clinic.record(result(day, noise=5 + 0.15 * day)).summary.verdict for day in range(1, 6)]
    assert verdicts == ["pass", "pass", "pass", "warn", "warn"]
    [baseline] = baselines.baselines(clinic.site, 1)
    assert (baseline.state, baseline.approved_by, baseline.session_ids) == ("approved", ACTOR, (1,))


def test_approving_a_forming_baseline_as_it_stands_leaves_out_a_failed_session(clinic):
    verdicts = [clinic.record(result(day, noise=noise)).summary.verdict for day, noise in enumerate([5, 5, 5, 9, 5])]
    baselines.approve_baseline(clinic.site, 1, actor=ACTOR)
    assert (verdicts[3], baselines.baselines(clinic.site, 1)[0].session_ids) == ("fail", (1, 2, 3, 5))


def test_the_baseline_curve_is_the_mean_of_the_other_sessions(clinic):
    for day, (points, slope) in enumerate([(5, 1.0), (9, 3.0), (3, 50.0)]):
        x = np.linspace(0, 1, points)
        curve = Curve(kind="nps", target="background", method="m", x=x, y=slope * x, x_label="", y_label="")
        clinic.record(result(day, curves=(curve,)))
    [mean] = trends.baseline_curves(clinic.site, 3)
    assert mean.y == pytest.approx([0, 1, 2])


def test_a_time_without_a_zone_is_the_scanners(tmp_path):
    clinic = Clinic(tmp_path, NAMED + 'time_zone = "Asia/Tokyo"\n')
    events.record_event(
        clinic.site, "CT 1", "service", actor=ACTOR, text="PM", at=datetime.fromisoformat("2026-01-05 16:00")
    )
    assert events.list_events(clinic.site, "Acme One 7")[0].at == on(0)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda site: baselines.exclude_session(site, 2, actor=ACTOR, reason=" "), InputError, "reason"),
        (lambda site: baselines.exclude_session(site, 2, actor="", reason="x"), InputError, "actor"),
        (lambda site: baselines.exclude_session(site, 1, actor=ACTOR, reason="x"), InputError, "newer revision"),
        (lambda site: baselines.exclude_session(site, 99, actor=ACTOR, reason="x"), NotFoundError, "no session 99"),
        (lambda site: baselines.exclude_session(site, 10**20, actor=ACTOR, reason="x"), InputError, "too large"),
        (lambda site: baselines.approve_baseline(site, 1, actor=ACTOR, session_ids=[3]), InputError, "another"),
        (lambda site: baselines.approve_baseline(site, 1, actor=ACTOR, session_ids=[]), InputError, "at least one"),
        (lambda site: baselines.start_baseline(site, "CT 9", actor=ACTOR, reason="x"), NotFoundError, '"CT 1"'),
        (
            lambda site: baselines.start_baseline(site, "CT 1", actor=ACTOR, reason="x", at=on(9e4)),
            InputError,
            "future",
        ),
        (lambda site: events.record_event(site, "CT 1", "oil", actor=ACTOR, text="x"), InputError, "tube, detector"),
        (lambda site: events.return_to_service(site, "CT 1", actor=ACTOR), InputError, "not out of service"),
    ],
)
def test_a_refused_change_says_why_and_changes_nothing(clinic, change, error, words):
    clinic.record(result(0), batch=1)
    clinic.record(result(0), batch=1)
    clinic.record(result(1, protocol=replace(PROTOCOL, kv=80)), batch=2)
    before = baselines.baselines(clinic.site, 1)
    with pytest.raises(error, match=words):
        change(clinic.site)
    assert (baselines.baselines(clinic.site, 1), review.audit_trail(clinic.site)) == (before, ())
