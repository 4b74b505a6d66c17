"""What a page is about. It is kept in the address, so that every view has a link that can be shared."""

from collections.abc import Mapping

import streamlit as st

from qadaemon.errors import InputError, NotFoundError
from qadaemon.model.history import Setup
from qadaemon.reporting.session_report import phantom_name
from qadaemon.service.history import fleet, trends
from qadaemon.ui.context import current_site


def choose(label: str, parameter: str, options: Mapping[str, str], *, default: str | None = None) -> str:
    """A drop-down list tied to one parameter of the address. ``options`` maps each value to its words."""
    key, asked = f"choice-{parameter}", st.query_params.get(parameter)
    st.session_state[key] = asked if asked in options else default if default in options else next(iter(options))

    def follow() -> None:
        st.query_params[parameter] = st.session_state[key]

    return st.selectbox(label, list(options), format_func=options.__getitem__, key=key, on_change=follow)


def choose_scanner() -> str:
    """The scanner in the address, else the one last looked at. An unknown name is an error, never another scanner."""
    site = current_site()
    names = fleet.scanners(site)
    if not names:
        raise NotFoundError("No scanner has sent anything yet. The Set-up page says what to type into its console.")
    if (asked := st.query_params.get("name")) and asked not in names:
        if site.config.scanner_name(asked) not in names:
            raise NotFoundError(f'There is no scanner "{asked}".')
        st.query_params["name"] = site.config.scanner_name(asked)
    name = choose("Scanner", "name", {name: name for name in names}, default=st.session_state.get("scanner"))
    st.session_state["scanner"] = name
    if not asked:
        st.query_params["name"] = name
    return name


def choose_setup(scanner: str) -> Setup | None:
    """One of the scanner's phantoms and protocols, by default the one last used; None if it has none."""
    site = current_site()
    setups = {str(setup.id): setup for setup in trends.setups(site, scanner)}
    if not setups:
        return None
    options = {
        key: f"{phantom_name(each.phantom, site.phantoms)}: {each.protocol.label}" for key, each in setups.items()
    }
    # Protocols that differ only in what the label leaves out still need telling apart.
    repeated = {words for words in options.values() if list(options.values()).count(words) > 1}
    options = {key: f"{words} (no. {key})" if words in repeated else words for key, words in options.items()}
    return setups[choose("Phantom and protocol", "setup", options)]


def asked_id() -> int | None:
    """The ``id`` in the address, if there is one."""
    text = st.query_params.get("id")
    if text and not (text.isascii() and text.isdigit() and len(text) < 19):
        raise InputError(f'"{text}" is not the number of a record.')
    return int(text) if text else None
