"""Every scanner at a glance, worst first."""

from datetime import UTC, datetime

import streamlit as st

from qadaemon.reporting.blocks import Banner
from qadaemon.reporting.fleet_report import fleet_table, fleet_tiles
from qadaemon.reporting.words import count
from qadaemon.service.history.fleet import fleet
from qadaemon.service.intake.status import daemon_status
from qadaemon.ui import markup, widgets
from qadaemon.ui.console import show_console_settings
from qadaemon.ui.context import current_site

st.set_page_config(run_every=widgets.REFRESH_S)
site, now = current_site(), datetime.now(UTC)
found = fleet(site, now)

updated = f"Updated {now.astimezone(site.config.zone()):%a %d %b, %H:%M:%S}"
widgets.title(
    "Fleet", f"{count(len(found.scanners), 'scanner')}, worst first · {updated}" if found.scanners else updated
)
if found.scanners:
    st.html(markup.tiles_html(fleet_tiles(found)))
    widgets.show(fleet_table(found, site.config.zone))
else:
    widgets.show(
        Banner("info", "Waiting for the first scan", ["Scan a phantom and send it here. It appears by itself."])
    )
    show_console_settings(site, daemon_status(site))
