"""A physicist's week, and a stopped server, in a real browser."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from qadaemon.service import accounts
from qadaemon.service.history import review
from qadaemon.service.judge import alerting, scheduler
from tests.ui.sites import DRIFTING, MARKUP, ODD, build_site, copy_site, serving

PASSWORD = "correct horse battery"


@pytest.fixture
def site(tmp_path):
    site = copy_site(build_site(tmp_path / "history"), tmp_path / "site", dashboard='sign_in = "accounts"')
    accounts.add_account(site, "duty physicist", PASSWORD, role="physicist", actor="test")
    return site


def settled(page):
    expect(page.locator(".stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator("[data-stale=true]")).to_have_count(0)


def follow(page, link, heading):
    page.get_by_role("link", name=link).first.click()
    expect(page.locator(".qa-title")).to_contain_text(heading)
    settled(page)


def change(page, field, text, button, outcome):
    form = page.locator(".stForm", has=page.get_by_role("button", name=button, exact=True))
    form.get_by_label(field).fill(text)
    form.get_by_role("button", name=button, exact=True).click()
    expect(page.locator(".qa-table, .qa-banner").filter(has_text=outcome).first).to_be_visible()
    settled(page)


def test_from_the_alert_to_the_signed_log(page, site, tmp_path):
    with serving(site) as (server, port):
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_label("Name").fill("duty physicist")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()

        # The drifting scanner heads the fleet.
        worst = page.locator(".qa-table tbody tr").first
        expect(worst).to_contain_text("▲ Drift")
        expect(worst).to_contain_text(DRIFTING)
        follow(page, "1 alert", "Alert")
        expect(page.locator(".qa-banner")).to_contain_text("tube output")
        follow(page, "Open the session", "Session of")
        expect(page.get_by_role("img", name="2-D NPS")).to_be_visible()
        expect(page.locator(".legendtext", has_text="Baseline").first).to_be_visible()
        page.go_back()
        change(page, "Comment or reason", MARKUP, "Acknowledge", MARKUP)
        assert alerting.list_alerts(site)[0].state == "acknowledged"

        follow(page, "Record service", "Service events")
        change(page, "What was done", "Tube replaced", "Record the event", "Tube replaced")
        follow(page, "Baselines", "Baselines")
        change(page, "Why", "", "Start a new baseline", "Nothing was changed")
        change(page, "Why", "After the tube change", "Start a new baseline", "After the tube change")
        expect(page.get_by_role("heading", name="Before and after")).to_be_visible()

        # A click on a point opens its session, and that link works by itself.
        follow(page, "Trends", DRIFTING)
        expect(page.get_by_text("Tube change").first).to_be_visible()
        page.locator(".js-plotly-plot").first.locator(".scatterlayer .point").first.click(force=True)
        expect(page.locator(".qa-title")).to_contain_text("Session of")
        first_day = page.locator(".qa-title").text_content()
        page.go_back()
        expect(page.locator(".js-plotly-plot").first).to_be_visible()
        expect(page.locator(".qa-title")).to_contain_text("Trends")
        page.go_forward()
        expect(page.locator(".qa-title")).to_have_text(first_day)
        page.reload()
        expect(page.locator(".qa-title")).to_have_text(first_day)
        change(page, "Comment or reason", "Images checked", "Sign off", "Images checked")

        follow(page, "Fleet", "Fleet")
        follow(page, ODD, ODD)
        page.get_by_role("combobox", name="Scanner").click()
        expect(page.get_by_role("option", name=ODD)).to_be_visible()
        page.get_by_role("option", name=DRIFTING).click()
        expect(page.locator(".qa-title")).to_contain_text(DRIFTING)
        follow(page, "Monthly log", f"{DRIFTING} · {datetime.now(UTC):%B %Y}")
        change(page, "Comment", "Reviewed", "Sign off the month", "Signed off by duty physicist")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the log").click()
        download.value.save_as(tmp_path / "log.pdf")
        for link, heading in (
            ("Today", "Today"),
            ("Inbox", "Inbox"),
            ("References", "References"),
            ("Set-up", "Set-up"),
        ):
            follow(page, link, heading)
        follow(page, "Audit trail", "Audit trail")

        # The fleet refreshes itself, and cannot look healthy once the server has gone.
        page.clock.install()
        follow(page, "Fleet", "Fleet")
        scheduler.tick(site, datetime.now(UTC))
        alerting.raise_system_alert(site, "disk", "The disk is nearly full.")
        page.clock.fast_forward(10_000)
        expect(page.get_by_text("The disk is nearly full.")).to_be_visible()
        server.terminate()
        expect(page.locator(".stMain")).to_have_css("filter", "grayscale(1)")
        expect(page.get_by_text("Connection error")).to_be_attached()
        expect(page.get_by_text("Connection error")).to_be_hidden()
        assert "Not connected" in page.locator(".stApp").evaluate("app => getComputedStyle(app, '::before').content")

    log = " ".join(" ".join(each.extract_text() for each in PdfReader(tmp_path / "log.pdf").pages).split())
    assert [words for words in ("Signed off by duty physicist", "Tube replaced", MARKUP) if words not in log] == []
    actions = [entry.action for entry in review.audit_trail(site) if entry.actor == "duty physicist"]
    assert actions[-3:] == ["started", "recorded tube", "acknowledged"]
    assert actions.count("signed off") == 2
