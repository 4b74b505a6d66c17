"""The technologist's answer for today: pass; rescan, and why; or call physics."""

import streamlit as st

from qadaemon.reporting.blocks import Banner, Facts
from qadaemon.reporting.fleet_report import ANSWERS
from qadaemon.reporting.listings import session_link
from qadaemon.reporting.session_report import phantom_name
from qadaemon.service.history.fleet import fleet
from qadaemon.ui import markup, widgets
from qadaemon.ui.choices import choose_scanner
from qadaemon.ui.context import current_site

WHAT_TO_DO = {
    "pass": "Today's QC scan has passed.",
    "rescan": "Scan the phantom again and send it.",
    "call-physics": "Speak to the medical physicist before the first patient.",
    "not-scanned": "Scan the phantom and send it. The answer appears here by itself, within about a minute.",
    "out-of-service": "No QC is due while the scanner is out of service.",
}

st.set_page_config(run_every=widgets.REFRESH_S)
site = current_site()
widgets.title("Today", "Keep this page open, or bookmark it, at the console.")
with st.container(width=420):
    scanner = choose_scanner()
status = next(each for each in fleet(site).scanners if each.scanner == scanner)

badge = ANSWERS[status.answer]
reasons = () if status.answer == "pass" else status.reasons[:3]
st.html(markup.banner_html(Banner(badge.tone, badge.text, [WHAT_TO_DO[status.answer], *reasons]), large=True))
if last := status.last_session:
    phantom = phantom_name(last.phantom, site.phantoms)
    when = session_link(last, site.config.zone)
    widgets.show(
        Facts([("Scanner", scanner), ("Last scan", when), ("Phantom", phantom), ("Protocol", last.protocol.label)])
    )
