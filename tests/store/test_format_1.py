"""What release 1 stored must open in every later release."""

import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from qadaemon.model.reference import REFERENCE_VERSION
from qadaemon.service import accounts
from qadaemon.service.history import baselines, fleet, results, review, trends
from qadaemon.service.history.references import references_for
from qadaemon.service.intake import inbox
from qadaemon.service.site import open_site
from tests.monitoring.results import ACTOR, SCANNER, Clinic, on, result
from tests.store.test_sessions import complete


@pytest.fixture
def clinic(tmp_path):
    with closing(sqlite3.connect(tmp_path / "qadaemon.db")) as db:
        db.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
    return Clinic(tmp_path)


def test_it_gets_the_tables_of_a_new_database(clinic, tmp_path):
    def schema(site):
        with site.read() as db:
            return sorted(db.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL"))

    assert schema(clinic.site) == schema(open_site(tmp_path / "new", create=True))


def test_its_results_are_whole(clinic):
    site = clinic.site
    np.testing.assert_equal(asdict(results.get_session(site, 2).result), asdict(complete()))
    assert len(list(results.iter_sessions(site))) == 16
    replaced = results.get_session(site, 4)
    assert (replaced.summary.superseded, replaced.judgement.checks[1].limits.fail_high) == (True, 5)
    noise = trends.trends(site, replaced.summary.setup_id)[0]
    assert [point.value for point in noise.points] == [5.0] * 11 + [5.4] * 2
    assert (noise.periods[0].level.centre, noise.info.drift.since) == (5.0, on(12))


@pytest.mark.skipif(
    REFERENCE_VERSION > 1, reason="A reference of an earlier version is prepared again from its images."
)
def test_its_reference_is_whole(clinic):
    [reference] = references_for(clinic.site, SCANNER, on(1))
    assert (reference.scanner, reference.images, reference.centred) == (SCANNER, 40, True)
    assert (reference.rods[0].radius_mm, reference.protocol.kernel, reference.protocol.kv) == (40, "B30", 120)
    assert reference.signals[0].patch_hu.tolist() == [[1, 0], [0, 1]]


def test_what_people_decided_stands(clinic):
    site, log = clinic.site, review.monthly_log(clinic.site, "CT 1", 2026, 1)
    assert [note.action for note in log.notes] == ["excluded", "acknowledged", "signed off"]
    assert ([event.text for event in log.events][-1], log.sign_offs[0].actor) == ("Repair", ACTOR)
    assert baselines.baselines(site, log.sessions[-1].summary.setup_id)[0].approved_by == ACTOR
    assert accounts.check_password(site, "physicist", "only for this test")
    assert [item.images for item in inbox.list_inbox(site)] == [1]
    assert fleet.health(site, on(13)).unsent_messages == 1


def test_new_sessions_carry_on_its_trends_and_its_alert(clinic):
    assert clinic.record(result(17, noise=5.4), batch=300).summary.verdict == "drift"
    assert [(alert.kind, alert.state) for alert in clinic.alerts(scanner="CT 1")] == [
        ("drift", "acknowledged"),
        ("limit", "withdrawn"),
    ]
