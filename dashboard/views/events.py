"""A scanner's service log, and its periods out of service."""

from datetime import UTC, datetime

import streamlit as st

from qadaemon.monitoring.calendar import out_of_service
from qadaemon.reporting.blocks import Banner, Heading
from qadaemon.reporting.listings import events_table, link
from qadaemon.reporting.words import EVENT_KINDS, moment
from qadaemon.service.history import events
from qadaemon.ui import forms, widgets
from qadaemon.ui.choices import choose_scanner
from qadaemon.ui.context import current_site

site = current_site()


def offer_service() -> None:
    with forms.form("service"):
        with st.container(horizontal=True):
            kinds = [kind for kind in events.RECORDABLE if kind != "out-of-service"]
            kind = st.selectbox("Event", kinds, format_func=EVENT_KINDS.__getitem__, width=260)
            at = forms.moment_input("When", zone)
        anew = st.checkbox("Start new baselines from this event")
        forms.submit(
            {
                "Record the event": lambda actor, why: events.record_event(
                    site, scanner, kind, actor=actor, text=why, at=at, new_baselines=anew
                )
            },
            why="What was done",
        )


def offer_downtime() -> None:
    with forms.form("downtime"):
        with st.container(horizontal=True):
            at, until = forms.moment_input("From", zone), forms.moment_input("Until, if known", zone, empty=True)
        forms.submit(
            {
                "Take out of service": lambda actor, why: events.record_event(
                    site, scanner, "out-of-service", actor=actor, text=why, at=at, until=until
                )
            }
        )


def offer_withdrawal(labels: dict[int, str]) -> None:
    with forms.form("withdraw"):
        chosen = st.selectbox("Event recorded by mistake", list(labels), format_func=labels.__getitem__)
        forms.submit(
            {"Withdraw the event": lambda actor, why: events.withdraw_event(site, chosen, actor=actor, reason=why)}
        )


heading = st.container()
with st.container(width=420):
    scanner = choose_scanner()
with heading:
    links = [link("Trends", "scanner", name=scanner), link("Baselines", "baselines", name=scanner)]
    widgets.title("Service events", "Each is marked on the scanner's trends and listed in its monthly log.", links)
zone, now = site.config.zone(scanner), datetime.now(UTC)
found = sorted(events.list_events(site, scanner), key=lambda event: event.at, reverse=True)

if out_of_service(found, now):
    widgets.show(Banner("muted", "Out of service", ["No QC is due until the scanner is back."]))
    if forms.may_change():
        with forms.form("return"):
            back = forms.moment_input("Back since", zone)
            forms.submit(
                {
                    "Return to service": lambda actor, why: events.return_to_service(
                        site, scanner, actor=actor, reason=why, at=back
                    )
                },
                why="Comment",
            )
widgets.listing(events_table(found, zone), "Nothing has been recorded for this scanner.")

if forms.may_change():
    widgets.show(Heading("Record"))
    recorded = {each.id: f"{moment(each.at, zone)} · {EVENT_KINDS[each.kind]}" for each in found if each.id is not None}
    tabs = st.tabs(["Service", "Time out of service", "Correction"][: 3 if recorded else 2])
    with tabs[0]:
        offer_service()
    with tabs[1]:
        offer_downtime()
    if recorded:
        with tabs[2]:
            offer_withdrawal(recorded)
