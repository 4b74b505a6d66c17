"""A scanner's month: review it, sign it off, and download the log."""

from datetime import date, datetime

import streamlit as st

from qadaemon.reporting.blocks import Heading
from qadaemon.reporting.listings import link
from qadaemon.reporting.monthly_report import days_table, month_summary, record_blocks
from qadaemon.service.history import review
from qadaemon.service.history.trends import setups
from qadaemon.ui import forms, widgets
from qadaemon.ui.choices import choose, choose_scanner
from qadaemon.ui.context import current_site

site, heading = current_site(), st.container()
left, right, _ = st.columns([3, 2, 3])
with left:
    scanner = choose_scanner()
zone = site.config.zone(scanner)
today = datetime.now(zone).date()
first = min([today, *(setup.first_at.astimezone(zone).date() for setup in setups(site, scanner))])
counted = range(today.year * 12 + today.month - 1, first.year * 12 + first.month - 2, -1)
months = {f"{start:%Y-%m}": start for start in (date(index // 12, index % 12 + 1, 1) for index in counted)}
with right:
    chosen = choose("Month", "month", {key: f"{start:%B %Y}" for key, start in months.items()})
year, month = months[chosen].year, months[chosen].month
log = review.monthly_log(site, scanner, year, month)

with heading:
    links = [
        link("Download the log", "records/monthly.pdf", scanner=scanner, month=chosen),
        link("Download CSV", "records/sessions.csv", scanner=scanner, since=min(log.days), until=max(log.days)),
    ]
    widgets.title("Monthly log", f"{scanner} · {months[chosen]:%B %Y}", links)
widgets.show(*month_summary(log, zone), days_table(log, zone, site.phantoms))
widgets.show(*record_blocks(log, zone))

if forms.may_change():
    widgets.show(Heading("Sign off"))
    unsigned = [session.summary.id for session in log.sessions if not session.summary.signed_by]
    changes: dict[str, forms.Change] = {
        "Sign off the month": lambda actor, why: review.sign_off_month(
            site, scanner, year, month, actor=actor, comment=why
        )
    }
    if unsigned:
        changes["Sign off its sessions so far"] = lambda actor, why: review.sign_off_sessions(
            site, unsigned, actor=actor, comment=why
        )
    # A session that arrives after the page was drawn makes this another form, so nobody signs what they have not seen.
    with forms.form(f"month-{chosen}-{[session.summary.id for session in log.sessions]}"):
        forms.submit(changes, why="Comment")
