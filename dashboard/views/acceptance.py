"""The acceptance test of a new reconstruction, on stored sessions."""

import streamlit as st

from qadaemon.model.comparison import Comparison
from qadaemon.reporting.acceptance_report import evidence_blocks, summary_blocks
from qadaemon.reporting.blocks import Banner, Heading, Text
from qadaemon.reporting.records import file_stem
from qadaemon.reporting.session_report import phantom_name
from qadaemon.reporting.words import count, day, moment
from qadaemon.service.files.acceptance import acceptance_pdf, plan_study
from qadaemon.service.history.acceptance import accept_upgrade, acceptance_of, compare_stored, session_numbers
from qadaemon.service.history.results import list_sessions
from qadaemon.ui import forms, widgets
from qadaemon.ui.choices import choose, choose_scanner
from qadaemon.ui.context import current_site

OFFERED_SESSIONS = 500
site = current_site()


@st.cache_resource(max_entries=4, show_spinner="Measuring both sides…")
def compared(data: str, before: list[int], after: list[int], margin_percent: float) -> Comparison:
    return compare_stored(site, before, after, margin_percent=margin_percent)


def pick(label: str, parameter: str) -> list[int]:
    """Sessions, kept in the address."""
    key, asked = f"sessions-{parameter}", st.query_params.get(parameter)
    st.session_state[key] = [number for number in (session_numbers(asked) if asked else ()) if number in labels]

    def follow() -> None:
        st.query_params[parameter] = ",".join(map(str, st.session_state[key]))

    return st.multiselect(label, list(labels), format_func=labels.__getitem__, key=key, on_change=follow, wrap=True)


widgets.title(
    "Acceptance test", "Is the new reconstruction at least as good as the old one, and what dose does it save?"
)
with st.container(horizontal=True):
    with st.container(width=420):
        scanner = choose_scanner()
    with st.container(width=200):
        margin = float(choose("Margin on d′", "margin", {str(n): f"{n}%" for n in (5, 10, 15, 20)}, default="10"))
zone = site.config.zone(scanner)
labels = {
    each.id: f"{each.protocol.label} · {moment(each.acquired_at, zone)} · {phantom_name(each.phantom, site.phantoms)}"
    f" · {count(each.scans, 'scan')}"
    for each in list_sessions(site, scanner=scanner, limit=OFFERED_SESSIONS)
    if each.phantom
}
before, after = pick("Before: one session for each dose", "before"), pick("After", "after")

if not (before and after):
    plan = plan_study(margin_percent=margin)
    advice = (
        f"Choose the margin before you look at the results. For this one, scan four rods {plan.paired} times with ten "
        f"slices each, at an AUC near 0.9, and reconstruct each scan both ways. Scanned separately, each side needs "
        f"{plan.unpaired} scans."
    )
    widgets.show(Text(advice, muted=True))
    st.stop()

comparison = compared(str(site.data), before, after, margin)
widgets.show(*summary_blocks(comparison))
st.download_button(
    "Download the report",
    lambda: acceptance_pdf(comparison, site.config, simulated=site.simulated),
    f"{file_stem(f'acceptance {scanner} {day(comparison.after[-1].acquired_at, zone)}')}.pdf",
    "application/pdf",
    on_click="ignore",
)
widgets.show(*evidence_blocks(comparison, zone))
if accepted := acceptance_of(site, comparison):
    widgets.show(Banner("info", "Accepted", [f"By {accepted.actor}, in use from {moment(accepted.at, zone)}."]))
elif forms.may_change():
    widgets.show(Heading("Accept"))
    with forms.form("accept"):
        widgets.show(Text("Records a software change with this verdict, and starts the scanner's baselines anew."))
        at = forms.moment_input("In use from", zone)
        forms.submit(
            {"Accept the upgrade": lambda actor, why: accept_upgrade(site, comparison, actor=actor, reason=why, at=at)}
        )
