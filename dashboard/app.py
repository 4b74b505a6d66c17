"""The dashboard's entry script: its pages, and what they all show."""

from html import escape

import streamlit as st

from qadaemon import __version__
from qadaemon.errors import NotFoundError, QAError
from qadaemon.reporting.blocks import Badge, Banner
from qadaemon.reporting.fleet_report import health_banners
from qadaemon.service.history.fleet import health
from qadaemon.settings.files import bundled_root
from qadaemon.ui import forms, markup, widgets
from qadaemon.ui.context import current_site, current_user

ASSETS = bundled_root() / "dashboard" / "assets"
PAGES = {
    "": [
        st.Page("views/fleet.py", title="Fleet", default=True),
        st.Page("views/today.py", title="Today"),
        st.Page("views/alerts.py", title="Alerts"),
        st.Page("views/inbox.py", title="Inbox"),
    ],
    "Scanner": [
        st.Page("views/scanner.py", title="Trends"),
        st.Page("views/session.py", title="Sessions"),
        st.Page("views/baselines.py", title="Baselines"),
        st.Page("views/references.py", title="References"),
        st.Page("views/events.py", title="Service events"),
        st.Page("views/log.py", title="Monthly log"),
        st.Page("views/acceptance.py", title="Acceptance test"),
    ],
    "Site": [
        st.Page("views/audit.py", title="Audit trail"),
        st.Page("views/setup.py", title="Set-up"),
    ],
}

site, user = current_site(), current_user()
page = st.navigation(PAGES, expanded=True)
st.set_page_config(f"{page.title} · qadaemon", str(ASSETS / "icon.svg"), "wide", initial_sidebar_state=220)
st.logo(str(ASSETS / "logo.svg"), size="large", icon_image=str(ASSETS / "icon.svg"))
st.html(f"<style>{(ASSETS / 'style.css').read_text(encoding='utf-8')}{markup.TONES_CSS}</style>")

footer = [site.config.site.name, f"{user.name} ({user.role})" if user.name else "", f"qadaemon {__version__}"]
sign_out = '<form method="post" action="/sign-out"><button>Sign out</button></form>'
st.sidebar.html(
    f'<div class="qa-footer">{"<br>".join(map(escape, filter(None, footer)))}'
    f'{sign_out if site.config.dashboard.sign_in == "accounts" else ""}</div><script src="/assets/links.js"></script>',
    unsafe_allow_javascript=True,
)
if site.simulated:
    st.html(f'<div class="qa-simulated">{markup.cell_html(Badge("warn", "Simulated data"))}</div>')

widgets.start_page()
forms.confirm_last_change()
try:
    widgets.show(*health_banners(health(site), site.config.zone()))
    page.run()
except QAError as error:
    missing = isinstance(error, NotFoundError)
    widgets.show(Banner("muted" if missing else "bad", "Nothing to show" if missing else "That failed", [str(error)]))
