"""A scanner's control charts."""

from datetime import timedelta

import streamlit as st

from qadaemon.errors import NotFoundError
from qadaemon.monitoring.wording import trend_name
from qadaemon.reporting.blocks import Banner, Text
from qadaemon.reporting.control_chart import control_chart, main_trends
from qadaemon.reporting.listings import alert_badge, link
from qadaemon.service.history.events import list_events
from qadaemon.service.history.trends import trend_list, trends
from qadaemon.service.judge.alerting import list_alerts
from qadaemon.ui import widgets
from qadaemon.ui.choices import choose, choose_scanner, choose_setup
from qadaemon.ui.context import current_site

PERIODS = {"90": "3 months", "365": "1 year", "all": "All time"}
MAIN_CHARTS = 6

site, heading = current_site(), st.container()
columns = st.columns([3, 6, 3, 2])
with columns[0]:
    scanner = choose_scanner()
with heading:
    csv = link("Download CSV", "records/sessions.csv", scanner=scanner)
    widgets.title(
        scanner, "Trends", [link("Sessions", "session", name=scanner), link("Alerts", "alerts", name=scanner), csv]
    )
    for alert in list_alerts(site, scanner=scanner, live=True, limit=3):
        badge = alert_badge(alert)
        widgets.show(Banner(badge.tone, badge.text, [alert.message]))
with columns[1]:
    setup = choose_setup(scanner)
if setup is None or not (infos := trend_list(site, setup.id)):
    raise NotFoundError("Nothing has been measured here yet.")
with columns[2]:
    metrics = {info.key.metric: trend_name(info.key.metric, "") for info in infos}
    metric = choose("Measurement", "metric", {"main": "Main trends"} | metrics)
with columns[3]:
    days = choose("Period", "days", PERIODS)

if metric == "main":
    drifting = {info.key for info in infos if info.drift}
    keys = main_trends((info.key for info in infos if info.headline or info.drift), drifting)[:MAIN_CHARTS]
else:
    keys = [info.key for info in infos if info.key.metric == metric]

since = None if days == "all" else setup.last_at - timedelta(days=int(days))
events, zone = list_events(site, scanner, since=since), site.config.zone(scanner)
charts = [control_chart(trend, events, zone) for trend in trends(site, setup.id, keys, since=since) if trend.points]
widgets.figures(charts, columns=2 if len(charts) > 1 else 1)
hint = "Click a point to open its session, and drag to zoom. Bars are 95% intervals."
widgets.show(Text(f"{hint} Choose a measurement above to see all of its trends.", muted=True))
