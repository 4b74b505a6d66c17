"""The audit trail: who changed what, when and why."""

import streamlit as st

from qadaemon.reporting.blocks import Table
from qadaemon.reporting.words import moment
from qadaemon.service.history.fleet import scanners
from qadaemon.service.history.review import audit_trail
from qadaemon.ui import widgets
from qadaemon.ui.choices import choose
from qadaemon.ui.context import current_site

site = current_site()
widgets.title("Audit trail", "Every change, newest first. Entries can be neither edited nor deleted.")
left, right, _ = st.columns([3, 2, 3])
with left:
    scanner = choose("Scanner", "name", {"": "All scanners"} | {name: name for name in scanners(site)})
with right:
    limit = choose("Show", "limit", {str(amount): f"The newest {amount:,}" for amount in (200, 2000, 20000)})

zone = site.config.zone()
rows = [
    (moment(entry.at, zone), entry.actor, entry.scanner or "", f"{entry.action}: {entry.subject}", entry.reason)
    for entry in audit_trail(site, scanner=scanner or None, limit=int(limit))
]
widgets.listing(Table(("When", "Who", "Scanner", "What", "Why"), rows, wide=4), "Nothing has been changed yet.")
