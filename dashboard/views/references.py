"""A scanner's high-dose references, which the model observers take their signal from."""

import streamlit as st

from qadaemon.model.history import SessionSummary, StoredReference
from qadaemon.reporting.blocks import Badge, Cell, Heading, Table, Text
from qadaemon.reporting.listings import session_link
from qadaemon.reporting.session_report import phantom_name
from qadaemon.reporting.words import count, moment
from qadaemon.service.history.references import list_references, make_reference, retire_reference
from qadaemon.service.history.results import list_sessions
from qadaemon.ui import forms, widgets
from qadaemon.ui.choices import choose_scanner
from qadaemon.ui.context import current_site

OFFERED_SESSIONS = 100
site = current_site()


def row(reference: StoredReference) -> list[Cell]:
    session = reference.session
    state = Badge("muted", "Retired") if reference.retired else Badge("good", "In use")
    if reference.outdated and not reference.retired:
        state = Badge("warn", "Outdated")
    phantom, images = (
        phantom_name(session.phantom, site.phantoms),
        f"{session.images} in {count(session.scans, 'scan')}",
    )
    return [session_link(session, site.config.zone), state, phantom, session.protocol.label, images, reference.outdated]


def pick(label: str, sessions: list[SessionSummary]) -> int:
    zone = site.config.zone(scanner)
    labels = {
        each.id: " · ".join([moment(each.acquired_at, zone), each.phantom or "", each.protocol.label])
        for each in sessions
    }
    return st.selectbox(label, list(labels), format_func=labels.__getitem__)


widgets.title("References", "A high-dose session that serves all sessions of its phantom and protocol, at any dose.")
with st.container(width=420):
    scanner = choose_scanner()
references = list_references(site, scanner)
table = Table(
    ("Acquired", "State", "Phantom", "Protocol", "Images", "Changed since"), list(map(row, references)), wide=3
)
widgets.listing(table, "None yet. Scan the low-contrast phantom at a high dose, and send it to the reference AE title.")

if forms.may_change():
    recent = list_sessions(site, scanner=scanner, limit=OFFERED_SESSIONS)
    if routine := [each for each in recent if each.role == "routine" and each.phantom]:
        widgets.show(Heading("Make a session the reference"))
        with forms.form("make"):
            widgets.show(
                Text("For a high-dose scan that was sent as a routine one. It is analysed again, in a moment.")
            )
            chosen = pick("Session", routine)
            forms.submit(
                {"Make it the reference": lambda actor, why: make_reference(site, chosen, actor=actor, reason=why)}
            )
    if current := [each.session for each in references if not each.retired]:
        widgets.show(Heading("Retire a reference"))
        with forms.form("retire"):
            retired = pick("Reference", current)
            forms.submit({"Retire it": lambda actor, why: retire_reference(site, retired, actor=actor, reason=why)})
