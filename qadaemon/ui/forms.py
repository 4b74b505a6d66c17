"""How a page changes something: a physicist says who and why, and one service does the rest."""

from collections.abc import Callable, Mapping
from datetime import datetime, tzinfo

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from qadaemon.errors import InputError, QAError
from qadaemon.reporting.blocks import Banner
from qadaemon.ui.context import current_user
from qadaemon.ui.widgets import show

MAX_TEXT_LENGTH = 2000
Change = Callable[[str, str], object]
"""Takes the actor and the reason, and calls a service."""


def may_change() -> bool:
    """Whether the person looking is a physicist. Pages draw no form otherwise."""
    return current_user().role == "physicist"


def submit(changes: Mapping[str, Change], *, why: str | None = "Why") -> None:
    """End a form with who, why and a button for each change. On success the page is drawn afresh."""
    if not may_change():
        return
    reason = st.text_input(why, max_chars=MAX_TEXT_LENGTH, autocomplete="off") if why else ""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        actor = current_user().name or st.text_input(
            "Your name", st.session_state.get("actor", ""), max_chars=64, autocomplete="name", width=220
        )
        pressed = [
            label
            for index, label in enumerate(changes)
            if st.form_submit_button(label, type="secondary" if index else "primary")
        ]
    if not pressed:
        return
    try:
        if not actor.strip():
            raise InputError("Type your name: the audit trail records who made each change.")
        changes[pressed[0]](actor.strip(), reason.strip())
    except QAError as error:
        show(Banner("bad", "Nothing was changed", [str(error)]))
        return
    st.session_state.update(actor=actor.strip(), saved=pressed[0], changes=st.session_state.get("changes", 0) + 1)
    st.rerun()


def form(name: str) -> DeltaGenerator:
    """A form that keeps what was typed after a refusal, and starts empty after a change."""
    return st.form(f"{name}-{st.session_state.get('changes', 0)}", enter_to_submit=False)


def moment_input(label: str, zone: tzinfo, *, empty: bool = False) -> datetime | None:
    """A time on the scanner's clock, which starts at now unless ``empty``. Its label must be unique on the page."""
    now, key = datetime.now(zone), f"{label}-{zone}-{st.session_state.get('changes', 0)}"
    minute = now.replace(second=0, microsecond=0, tzinfo=None)
    typed = st.datetime_input(label, None if empty else minute, key=key, format="YYYY-MM-DD", step=60, width=260)
    return now if typed == minute else typed and typed.replace(tzinfo=zone)


def confirm_last_change() -> None:
    """Say that the change which led to this run was saved."""
    if label := st.session_state.pop("saved", None):
        st.toast(f"Done: {label.lower()}.")
