from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest

from qadaemon.model.reference import Reference, RodSignal
from qadaemon.service.history import acceptance, baselines, events, references, trends
from qadaemon.service.history.references import references_for
from qadaemon.service.judge import scheduler
from tests.monitoring.results import ACTOR, NAMED, PROTOCOL, SCANNER, Clinic, measured, on, result

MITA = "mita-cct189"
HIGH_DOSE = replace(PROTOCOL, tube_current_ma=900)
PATCH = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


@pytest.fixture
def queued(monkeypatch):
    """These sessions have no images, so the queue is watched where it is asked."""
    asked = []
    for module in (references, scheduler):
        monkeypatch.setattr(module, "queue_batches", lambda db, batches, **options: asked.append((batches, options)))
    return asked


def reference(day, **fields):
    signal = RodSignal(target="5mm_7HU", patch_hu=PATCH, variance=np.ones(2), independent_rois=40.0)
    known = {"scanner": SCANNER, "protocol": HIGH_DOSE, "phantom": MITA, "acquired_at": on(day), "software": "1.0"}
    prepared = Reference(**known, signals=(signal,), **fields)
    return result(day, role="reference", phantom=MITA, protocol=HIGH_DOSE, reference=prepared)


def routine(day, **fields):
    gain = measured("signal_gain", 1 + day / 1000, "all", unit="").within(0.1)
    return result(day, **{"phantom": MITA, "more": [gain]} | fields)


def best(clinic, day):
    first = references_for(clinic.site, SCANNER, on(day))[0]
    return (first.acquired_at - on(0)).days, first.outdated


def test_a_reference_comes_back_as_it_went_in(clinic):
    clinic.record(reference(0))
    [signal] = references_for(clinic.site, SCANNER, on(1))[0].signals
    np.testing.assert_array_equal(signal.patch_hu, PATCH, strict=True)
    assert references_for(clinic.site, replace(SCANNER, serial="8"), on(1)) == ()


def test_the_newest_earlier_reference_serves_unless_a_tube_change_lies_between(clinic):
    for day in (10, 20, 30):
        clinic.record(reference(day))
    assert [best(clinic, day)[0] for day in (5, 19, 29, 35)] == [10, 10, 20, 30]
    for day in (25, 33):
        events.record_event(clinic.site, "CT 1", "tube", actor=ACTOR, text="New tube", at=on(day))
    assert [best(clinic, day) for day in (24, 26, 35)] == [(20, ""), (30, ""), (30, "tube change on 2026-02-07")]
    assert [each.kind for each in events.list_events(clinic.site, "CT 1", since=on(20), until=on(31))] == [
        "reference",
        "tube",
        "reference",
    ]


@pytest.mark.parametrize(
    ("before", "after", "in_use"),
    [("0.9", "1.0", [True, True]), ("1.0", "2.0", [False, False]), ("1.0", "1.0", [True, False])],
    ids=["references of the new software", "of the old", "headers unchanged"],
)
def test_accepting_an_upgrade_spares_the_references_that_show_it(clinic, queued, before, after, in_use):
    clinic.record(reference(9))
    clinic.record(reference(11))
    sides = {"before": [routine(5, software=before)], "after": [routine(10, software=after)]}

    acceptance.accept_upgrade(
        clinic.site, SimpleNamespace(verdict="better", reason="", **sides), actor=ACTOR, at=on(12)
    )

    assert [not each.outdated for each in references.list_references(clinic.site)] == in_use
    assert [not each.outdated for each in references_for(clinic.site, SCANNER, on(13))] == in_use
    events.record_event(clinic.site, "CT 1", "software", actor=ACTOR, text="Patch", at=on(11.5))
    assert best(clinic, 13)[1] == "software change on 2026-01-16"


def test_dates_are_those_of_the_scanners_zone(clinic):
    clinic.configure(f'{NAMED}time_zone = "Europe/Oslo"\n')
    clinic.record(reference(0))
    setup_id, midnight = clinic.record(routine(1)).summary.setup_id, datetime.fromisoformat("2026-01-06")
    events.record_event(clinic.site, "CT 1", "tube", actor=ACTOR, text="New tube", at=midnight)
    assert best(clinic, 1)[1] == references.list_references(clinic.site)[0].outdated == "tube change on 2026-01-06"
    assert [each.kind for each in events.list_events(clinic.site, "CT 1", since=midnight)] == ["tube"]
    baselines.start_baseline(clinic.site, "CT 1", actor=ACTOR, reason="New tube", at=on(2))
    assert len(trends.trends(clinic.site, setup_id, since=midnight)[0].points) == 1


def test_new_software_marks_a_reference_as_outdated(clinic):
    clinic.record(reference(0))
    clinic.record(routine(1, software="2.0"))
    assert references.list_references(clinic.site)[0].outdated == "software change on 2026-01-06"


def test_a_reference_carries_the_gains_of_the_last_ten_sessions_before_this_one(clinic):
    clinic.record(reference(0))
    for day in range(1, 15):
        clinic.record(routine(day))
    gains = references_for(clinic.site, SCANNER, on(13))[0].recent_gains
    assert [gain.value for gain in gains] == pytest.approx([1 + day / 1000 for day in range(3, 13)])


def test_exactly_the_sessions_whose_reference_changes_are_analysed_again(clinic, queued):
    clinic.record(routine(1), batch=101)
    clinic.record(routine(9, phantom="mita"), batch=109)
    clinic.record(routine(30), batch=130)
    clinic.record(routine(30, phantom="water"), batch=200)
    clinic.record(reference(5))
    later = clinic.record(reference(20)).summary.id
    events.record_event(clinic.site, "CT 1", "tube", actor=ACTOR, text="New tube", at=on(25))
    events.record_event(clinic.site, "CT 1", "service", actor=ACTOR, text="Cleaned", at=on(7))
    references.retire_reference(clinic.site, later, actor=ACTOR, reason="Bubble")
    assert best(clinic, 21)[0] == 5
    references.make_reference(clinic.site, later, actor=ACTOR)
    assert [batches for batches, _ in queued] == [[101, 109, 130], [130], [130], [130], [130]]


def test_a_stored_session_is_made_a_reference_by_a_new_analysis(clinic, queued):
    references.make_reference(clinic.site, clinic.record(routine(0), batch=4).summary.id, actor=ACTOR)
    assert queued == [([4], {"role": "reference"})]


def test_a_reference_of_another_release_is_not_used_but_prepared_again_once(clinic, queued):
    clinic.record(reference(0, version=0), batch=4)
    assert references_for(clinic.site, SCANNER, on(1)) == ()
    for _ in range(2):
        scheduler.tick(clinic.site, on(1))
    assert queued == [([4], {})]
