"""Alerts to acknowledge, comment on and close."""

from datetime import timedelta

import streamlit as st

from qadaemon.model.history import StoredSession
from qadaemon.model.judgement import TrendKey
from qadaemon.model.oversight import Alert
from qadaemon.reporting.blocks import Banner, Cell, Facts, Heading
from qadaemon.reporting.control_chart import control_chart
from qadaemon.reporting.listings import alert_badge, alerts_table, link, notes_table
from qadaemon.reporting.session_report import needs_attention
from qadaemon.reporting.words import moment
from qadaemon.service.history import fleet, results, review
from qadaemon.service.history.events import list_events
from qadaemon.service.history.trends import trends
from qadaemon.service.judge import alerting
from qadaemon.ui import forms, widgets
from qadaemon.ui.choices import asked_id, choose
from qadaemon.ui.context import current_site

LISTED_CLOSED = 50
site = current_site()


def show_list() -> None:
    st.set_page_config(run_every=widgets.REFRESH_S)
    widgets.title("Alerts", "One for each episode. Open an alert to acknowledge it or to comment.")
    with st.container(width=420):
        scanner = (
            choose("Scanner", "name", {"": "All scanners"} | {name: name for name in fleet.scanners(site)}) or None
        )
    live = alerting.list_alerts(site, scanner=scanner, live=True)
    widgets.show(alerts_table(live, site.config.zone) if live else Banner("muted", "No open alerts"))
    if closed := alerting.list_alerts(site, scanner=scanner, live=False, limit=LISTED_CLOSED):
        widgets.show(Heading("Recently closed"), alerts_table(closed, site.config.zone))


def show_alert(alert: Alert) -> None:
    zone, badge = site.config.zone(alert.scanner or ""), alert_badge(alert)
    links = [link("Open the session", "session", id=alert.session_id)] if alert.session_id else []
    if alert.kind == "unrecognised":
        links.append(link("Inbox", "inbox"))
    if alert.scanner:
        links += [link("Trends", "scanner", name=alert.scanner), link("Record service", "events", name=alert.scanner)]
    widgets.title(alert.scanner or "qadaemon", f"Alert {alert.id}", links)
    times = {"Began": alert.since, "Raised": alert.raised_at, "Closed": alert.closed_at}
    facts: list[tuple[str, Cell]] = [(name, moment(at, zone)) for name, at in times.items() if at]
    widgets.show(Banner(badge.tone, badge.text, [alert.message]), Facts([("State", alert.state.capitalize()), *facts]))
    if alert.session_id and alert.metric:
        show_evidence(results.get_session(site, alert.session_id))
    widgets.show(Heading("Review"))
    widgets.listing(notes_table(review.notes_on(site, "alert", alert.id), zone), "No comments yet.")
    if forms.may_change():
        with forms.form(f"alert-{alert.id}"):
            forms.submit(changes(alert), why="Comment or reason")


def show_evidence(session: StoredSession) -> None:
    summary, zone = session.summary, site.config.zone(session.summary.scanner)
    keys = [TrendKey.of(check.measurement) for check in session.judgement.checks if needs_attention(check)]
    since = summary.acquired_at - timedelta(days=90)
    found, events = (
        trends(site, summary.setup_id, keys[:2], since=since),
        list_events(site, summary.scanner, since=since),
    )
    charts = [control_chart(trend, events, zone) for trend in found if trend.points]
    widgets.figures(charts, columns=max(len(charts), 1))


def changes(alert: Alert) -> dict[str, forms.Change]:
    offered: dict[str, forms.Change] = {}
    if alert.state == "open":
        offered["Acknowledge"] = lambda actor, why: alerting.acknowledge_alert(site, alert.id, actor=actor, comment=why)
    offered["Comment"] = lambda actor, why: review.comment(site, "alert", alert.id, actor=actor, text=why)
    if alert.live:
        offered["Close the alert"] = lambda actor, why: alerting.close_alert(site, alert.id, actor=actor, reason=why)
    return offered


if (asked := asked_id()) is None:
    show_list()
else:
    show_alert(alerting.get_alert(site, asked))
