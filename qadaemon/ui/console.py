"""What to type into a CT console, for the set-up page and for an empty fleet."""

import json
import socket

import psutil
import streamlit as st

from qadaemon.reporting.blocks import Heading, Table, Text
from qadaemon.reporting.words import moment
from qadaemon.service.intake.status import DaemonStatus
from qadaemon.service.site import Site
from qadaemon.settings.config import CONFIG_NAME
from qadaemon.settings.dashboard import is_loopback
from qadaemon.ui import widgets

_LISTED_CALLERS = 20


def show_console_settings(site: Site, status: DaemonStatus) -> None:
    """The DICOM destination, what else a console needs to be let in, and who has been refused."""
    endpoint = status.endpoint
    rows = [
        ("AE title", endpoint.ae_title, "For routine QC scans"),
        ("AE title", endpoint.reference_ae_title, "A second destination, for high-dose reference scans only"),
        ("Host", _reachable_at(endpoint.host), ""),
        ("Port", str(endpoint.port), "With DICOM TLS" if endpoint.tls else ""),
        ("Storage commitment", "Off", "This is no archive, so the console must keep its own copy"),
    ]
    widgets.show(Heading("Add this DICOM destination on the console"), Table(("Field", "Type", "Note"), rows, wide=2))
    where = site.config_file or site.data / CONFIG_NAME
    if is_loopback(endpoint.host):
        advice = (
            f"Only this computer can send at present. To let a console in, put its own address and AE title in {where}"
        )
        widgets.show(Text(f"{advice}, and restart:"))
        st.code(f'[listener]\nhost = "0.0.0.0"\n\n{_sender_table("192.0.2.10", "CT1")}', language="toml")
    if refused := sorted(status.refused, key=lambda caller: caller.last_at, reverse=True)[:_LISTED_CALLERS]:
        zone = site.config.zone()
        callers = [
            (moment(each.last_at, zone), each.address, each.calling_ae, each.called_ae, each.reason, str(each.count))
            for each in refused
        ]
        header = ("Last seen", "Address", "Its AE title", "It called", "Why", "Times")
        widgets.show(Heading("Refused callers"), Table(header, callers, numeric=(5,), wide=4))
        if caller := next(
            (each for each in refused if each.calling_ae and not _is_listed(site, each.address, each.calling_ae)), None
        ):
            widgets.show(Text(f"If {caller.address} is one of your consoles, add this to {where}, and restart:"))
            st.code(_sender_table(caller.address, caller.calling_ae), language="toml")


def _is_listed(site: Site, address: str, ae_title: str) -> bool:
    senders = site.config.listener.senders
    return not senders or any(sender.is_at(address) and sender.ae_title == ae_title for sender in senders)


def _sender_table(address: str, ae_title: str) -> str:
    # A JSON string is a TOML string, so a caller's title cannot add keys of its own.
    return f"[[listener.senders]]\naddress = {json.dumps(address)}\nae_title = {json.dumps(ae_title)}"


def _reachable_at(host: str) -> str:
    if host not in ("0.0.0.0", "::"):
        return host
    own = [each.address for card in psutil.net_if_addrs().values() for each in card if each.family == socket.AF_INET]
    return " or ".join(address for address in own if not is_loopback(address)) or socket.gethostname()
