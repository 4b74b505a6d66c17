"""What is normal for a scanner: approve it, choose its sessions, or start anew."""

import streamlit as st

from qadaemon.errors import NotFoundError
from qadaemon.model.history import Baseline, Setup
from qadaemon.reporting import words
from qadaemon.reporting.blocks import Heading, Text
from qadaemon.reporting.listings import baselines_table, change_table
from qadaemon.service.history import baselines
from qadaemon.service.history.results import list_sessions
from qadaemon.ui import forms, widgets
from qadaemon.ui.choices import choose_scanner, choose_setup
from qadaemon.ui.context import current_site

OFFERED_SESSIONS = 200
OWN_COUNTS = (
    "Each measurement counts its own sessions, in brackets. It leaves out those in which it was not measured, failed "
    "or drifted. After the tenth, a value joins only once the next three are sound."
)
APPROVED_COUNTS = (
    "Each measurement counts its own sessions, in brackets. The approved ones that have it set its mean, and later "
    "ones fill up to ten for its SD. If none has it, it forms a baseline of its own."
)
site = current_site()


def show_change(baseline: Baseline) -> None:
    changes = baselines.compare_baselines(site, baseline.id)
    compared = any(change.before for change in changes)
    widgets.show(Heading("Before and after" if compared else "Current baseline"))
    widgets.listing(change_table([change for change in changes if change.headline]), "It has no sessions yet.")
    if any(change.after and change.after.sessions != len(baseline.session_ids) for change in changes):
        widgets.show(Text(APPROVED_COUNTS if baseline.approved_by else OWN_COUNTS, muted=True))
    if others := [change for change in changes if not change.headline]:
        with st.expander(f"Further results ({len(others)})"):
            widgets.show(change_table(others))


def offer_approval(baseline: Baseline) -> None:
    sessions = list_sessions(site, setup_id=baseline.setup_id, since=baseline.starts_at)[::-1]
    # The baseline's own sessions may be far older than the newest.
    usable = [each for each in sessions if each.trended and not each.excluded]
    offered = {each.id: each for each in usable if each.id in baseline.session_ids}
    offered |= {each.id: each for each in usable[-OFFERED_SESSIONS:]}
    zone = site.config.zone(scanner)
    labels = {key: words.moment(each.acquired_at, zone) for key, each in offered.items()}
    with forms.form(f"approve-{baseline.id}"):
        widgets.show(Text("Approving fixes the baseline on these sessions. Remove or add some to choose others."))
        default = [key for key in offered if key in baseline.session_ids]
        chosen = st.multiselect("Sessions", list(offered), default, format_func=labels.__getitem__)
        forms.submit(
            {
                "Approve the baseline": lambda actor, why: baselines.approve_baseline(
                    site, baseline.id, actor=actor, reason=why, session_ids=chosen
                )
            },
            why="Comment",
        )


def offer_new(setup: Setup) -> None:
    with forms.form(f"start-{setup.id}"):
        widgets.show(Text("A new baseline forms from the sessions that follow. Old results keep their limits."))
        at = forms.moment_input("From", site.config.zone(scanner))
        every = st.checkbox("For every phantom and protocol of this scanner", value=True)
        forms.submit(
            {
                "Start a new baseline": lambda actor, why: baselines.start_baseline(
                    site, scanner, actor=actor, reason=why, at=at, setup_id=None if every else setup.id
                )
            }
        )


def offer_protocol(setup: Setup) -> None:
    with forms.form(f"protocol-{setup.id}"):
        widgets.show(Text("Declare this protocol intended, so that its sessions are not reported as a wrong protocol."))
        forms.submit(
            {
                "Accept the protocol": lambda actor, why: baselines.accept_protocol(
                    site, setup.id, actor=actor, reason=why
                )
            }
        )


widgets.title("Baselines", "A baseline forms from the first 10 sessions, firms up until 30, and then freezes.")
left, right = st.columns([1, 2])
with left:
    scanner = choose_scanner()
with right:
    setup = choose_setup(scanner)
if setup is None or not (found := baselines.baselines(site, setup.id)):
    raise NotFoundError("No session has joined a baseline here yet.")

widgets.show(baselines_table(found[::-1], site.config.zone(scanner)))
show_change(found[-1])
if forms.may_change():
    widgets.show(Heading("Change"))
    new, approval, protocol = st.tabs(["New baseline", "Approve or choose sessions", "Protocol"])
    with new:
        offer_new(setup)
    with approval:
        offer_approval(found[-1])
    with protocol:
        if setup.accepted:
            widgets.show(Text("This protocol has been accepted as intended."))
        else:
            offer_protocol(setup)
