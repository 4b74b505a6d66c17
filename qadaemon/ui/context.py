"""What every page needs to know: the site, and who is looking."""

from urllib.parse import unquote

import streamlit as st

from qadaemon.errors import NotAllowedError
from qadaemon.model.user import User
from qadaemon.service.site import Site
from qadaemon.ui.gate import USER_HEADER

_site: Site | None = None


def use_site(site: Site) -> None:
    """Name the site that this process serves."""
    global _site
    _site = site


def current_site() -> Site:
    """The site that this process serves."""
    if _site is None:
        raise NotAllowedError("Start the dashboard with `qadaemon serve`, which puts the sign-in in front of it.")
    return _site


def current_user() -> User:
    """Who is looking at this page, as the gate established it."""
    if current_site().config.dashboard.sign_in == "none":
        return User(name="", role="physicist")
    role, _, name = st.context.headers.get(USER_HEADER, "").partition(":")
    return User(name=unquote(name), role="physicist" if role == "physicist" else "viewer")
