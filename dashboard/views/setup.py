"""How to connect a console, and what the daemon is doing."""

import streamlit as st

from qadaemon.reporting.blocks import Badge, Cell, Facts, Heading, Table
from qadaemon.reporting.words import count, moment
from qadaemon.service.history.fleet import fleet
from qadaemon.service.intake.inbox import list_skipped
from qadaemon.service.intake.status import daemon_status
from qadaemon.ui import widgets
from qadaemon.ui.console import show_console_settings
from qadaemon.ui.context import current_site

st.set_page_config(run_every=widgets.REFRESH_S)
site = current_site()
status, found, zone = daemon_status(site), fleet(site), site.config.zone()
facts: list[tuple[str, Cell]] = [
    ("Daemon", Badge("good", "Running") if found.health.daemon_running else Badge("bad", "Not running")),
    ("Arriving", count(status.receiving, "session")),
    ("Waiting for analysis", count(status.waiting, "session")),
    ("Alert routes", ", ".join(route.name for route in site.config.routes) or Badge("warn", "None")),
    ("Unsent alerts", str(found.health.unsent_messages)),
    ("Time zone", str(zone)),
]
widgets.title("Set-up", "How to connect a console, and what the daemon is doing.")
widgets.show(Facts(facts))
show_console_settings(site, status)

if found.scanners:
    rows = [
        (each.scanner, each.identity, " ".join(site.config.calendar_of(each.identity).days).title() or "No calendar")
        for each in sorted(found.scanners, key=lambda each: each.scanner)
    ]
    widgets.show(Heading("Scanners"), Table(("Name", "Identity, for the configuration", "QC is due"), rows, wide=1))
if passed_over := [each for each in list_skipped(site) if not each.in_inbox]:
    counts = [(moment(each.last_at, zone), each.sender, each.reason, str(each.count)) for each in passed_over]
    widgets.show(Heading("Received, but not kept"), Table(("Last", "From", "What", "Count"), counts, (3,), wide=2))
