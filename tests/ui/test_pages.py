"""Every page, and every change that the browser test does not make, through Streamlit's own test runner."""

import tomllib
from datetime import UTC, datetime
from html import unescape

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from qadaemon.dicom.write import write_session
from qadaemon.service.history import baselines, events, references, results, review, trends
from qadaemon.service.intake import inbox
from qadaemon.service.intake.importing import analyze_queued, import_paths
from qadaemon.service.judge import alerting
from qadaemon.service.site import open_site
from qadaemon.settings.files import bundled_root
from qadaemon.simulation.scan import session_of, simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Imaging
from qadaemon.store import traffic
from qadaemon.ui.context import use_site
from tests.ui.sites import DRIFTING, MARKUP, ODD, STEADY, copy_site

PAGES = sorted(path.stem for path in (bundled_root() / "dashboard" / "views").glob("*.py"))


@pytest.fixture
def site(history, tmp_path):
    return copy_site(history, tmp_path / "site")


def visit(site, page, **query):
    use_site(site)
    app = AppTest.from_file(bundled_root() / "dashboard" / "app.py", default_timeout=120)
    app.query_params.update({name: str(value) for name, value in query.items()})
    app.run() if page == "fleet" else app.switch_page(f"views/{page}.py").run()
    assert not app.exception
    return app


def html(app):
    return "\n".join(element.proto.body for element in app.get("html"))


def press(app, label, why="Because.", who="kim"):
    button = next(each for each in app.button if each.label == label)
    for field in (each for each in app.text_input if each.form_id == button.form_id):
        field.set_value(who if field.label == "Your name" else why)
    button.click().run()
    assert not app.exception


def widget(elements, label):
    return next(each for each in elements if each.label == label)


@pytest.mark.parametrize("page", PAGES)
def test_every_page_opens_when_empty_and_when_full_and_keeps_text_as_text(page, site, tmp_path):
    (site.data / "SIMULATED").touch()
    review.comment(site, "session", 1, actor=MARKUP, text=MARKUP)

    empty, full = visit(open_site(tmp_path / "empty", create=True), page), visit(site, page, name=ODD)

    assert "The daemon is not running" in html(empty)
    assert "Simulated data" not in html(empty)
    assert "Simulated data" in html(full)
    assert not any(words in html(full) for words in ("<img src=/fetched", "not running", "That failed"))
    assert not any("/fetched" in each.value for each in full.markdown)


def test_an_empty_installation_says_what_to_type_into_the_console(tmp_path):
    shown = html(visit(open_site(tmp_path, create=True), "fleet"))
    assert all(f">{words}<" in shown for words in ("QADAEMON", "QADAEMON_REF", "11112"))


def test_nothing_is_green_while_the_daemon_is_dead(history, site):
    assert 'class="qa-badge qa-good"' in html(visit(site, "fleet"))
    assert 'class="qa-badge qa-good"' not in html(visit(history, "fleet"))


def test_a_viewer_can_press_nothing(history, tmp_path):
    site = copy_site(history, tmp_path, dashboard='sign_in = "accounts"')
    for page, query in [(page, {}) for page in ("baselines", "events", "log")] + [
        ("session", {"id": 1}),
        ("alerts", {"id": 1}),
    ]:
        app = visit(site, page, **query)
        assert "qa-title" in html(app)
        assert not app.button


@pytest.mark.parametrize(
    ("page", "query", "cause"),
    [("today", {"name": "CT 9"}, '"CT 9"'), ("session", {"id": 9999}, "9999"), ("alerts", {"id": "x"}, '"x"')],
)
def test_a_stale_link_is_explained_and_never_shows_another_record(site, page, query, cause):
    shown = unescape(html(visit(site, page, **query)))
    assert cause in shown
    assert "Acme" not in shown


def test_the_technologist_is_told_of_time_out_of_service(site):
    assert "✓ Pass" in html(visit(site, "today", name=STEADY))
    app = visit(site, "events", name=STEADY)
    press(app, "Take out of service", why="Flooded room.")
    assert "Flooded room." in html(visit(site, "today", name=STEADY))
    press(app, "Return to service")
    assert "✓ Pass" in html(visit(site, "today", name=STEADY))
    press(app, "Withdraw the event")
    assert events.list_events(site, STEADY) == ()


def test_the_drifting_trend_comes_first_and_any_other_can_be_chosen(site):
    app = visit(site, "scanner", name=DRIFTING)
    assert html(app).split('qa-chart-title">')[1].startswith("Noise SD")
    assert "Drift began" in app.get("plotly_chart")[0].proto.spec

    widget(app.selectbox, "Measurement").set_value("nps_fpeak").run()
    assert len(app.get("plotly_chart")) == 1
    assert "NPS peak frequency" in html(app)


def test_a_change_needs_a_name_and_is_audited_with_its_reason(site):
    app = visit(site, "session", id=1)
    press(app, "Exclude as an outlier", who=" ")
    assert "Type your name" in html(app)
    assert not results.get_session(site, 1).summary.excluded

    press(app, "Exclude as an outlier", why="A bubble.")
    assert "Excluded from the baseline" in html(app)
    assert [(each.actor, each.action, each.reason) for each in review.audit_trail(site)] == [
        ("kim", "excluded", "A bubble.")
    ]
    press(app, "Include again")
    assert not results.get_session(site, 1).summary.excluded


def test_a_baseline_is_approved_on_chosen_sessions(site):
    app = visit(site, "baselines", name=STEADY)
    assert "once the next three are sound" in html(app)
    chosen = widget(app.multiselect, "Sessions").value[:11]
    widget(app.multiselect, "Sessions").set_value(chosen)
    press(app, "Approve the baseline")

    (baseline,) = baselines.baselines(site, trends.setups(site, STEADY)[0].id)
    assert (baseline.approved_by, sorted(baseline.session_ids)) == ("kim", sorted(chosen))
    assert "counts its own sessions" not in html(app)


def test_an_alert_is_closed(site):
    (alert,) = alerting.list_alerts(site, live=True)
    press(visit(site, "alerts", id=alert.id), "Close the alert")
    assert "No open alerts" in html(visit(site, "alerts"))


def test_unrecognised_images_are_shown_only_on_request_and_deleted_only_when_confirmed(tmp_path):
    site, imaging = open_site(tmp_path / "site", create=True), Imaging(matrix=128)
    blocks_hu = np.kron(np.random.default_rng(0).uniform(-1000, 1000, (1, 8, 8)), np.ones((16, 16)))
    write_session(session_of([blocks_hu], imaging, np.zeros(1)), tmp_path / "scans")
    import_paths(site, tmp_path / "scans")
    (item,) = inbox.list_inbox(site)

    app = visit(site, "inbox", id=item.batch_id)
    assert not app.get("image")
    press(app, "Show an image")
    assert app.get("image")
    assert "viewed" in review.audit_trail(site)[0].action
    press(app, "Analyse again")
    assert analyze_queued(site).analysed == 1
    app = visit(site, "inbox", id=item.batch_id)
    press(app, "Delete the images")
    assert inbox.list_inbox(site)
    app.checkbox[0].check()
    press(app, "Delete the images")
    assert "The inbox is empty" in html(app)


def test_a_session_is_made_the_reference_and_retired(tmp_path, phantoms):
    site, imaging = open_site(tmp_path / "site", create=True), Imaging(matrix=256, noise_sd_hu=1, thickness_mm=0.625)
    z_mm, rng = slice_positions_mm(40, 0.625), np.random.default_rng(0)
    write_session(simulate_session(phantoms["mita-cct189"], imaging, z_mm=z_mm, rng=rng), tmp_path / "scans")
    import_paths(site, tmp_path / "scans")

    press(visit(site, "references"), "Make it the reference")
    analyze_queued(site)
    assert "Other analyses of these images" in html(visit(site, "session", id=1))
    app = visit(site, "references")
    assert "In use" in html(app)
    press(app, "Retire it")
    assert [each.retired for each in references.list_references(site)] == [True]


def test_a_refused_caller_comes_with_the_lines_that_would_admit_it(history, tmp_path):
    site = copy_site(history, tmp_path, dashboard='[[listener.senders]]\naddress = "127.0.0.1"\nae_title = "CT1"')
    caller = {"address": "127.0.0.2", "calling_ae": 'CT"2', "called_ae": "QADAEMON", "reason": "Not listed."}
    with site.write() as db:
        traffic.count_refused(db, traffic.RefusedCaller(**caller, last_at=datetime.now(UTC)))

    app = visit(site, "setup")

    assert "Not listed." in html(app)
    assert tomllib.loads(app.code[-1].value) == {
        "listener": {"senders": [{"address": "127.0.0.2", "ae_title": 'CT"2'}]}
    }
