"""Sends one message to one address."""

import logging
import warnings

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from qadaemon.model.judgement import Severity

# These libraries quote addresses, tokens included, in what they log.
logging.getLogger("apprise").disabled = True
logging.getLogger("urllib3").setLevel(logging.CRITICAL)

# Apprise loads its plugins on first use, and one of them imports a module that Python 3.11 and 3.12 warn of.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    Apprise().add("json://")


def is_usable(url: str) -> bool:
    """Whether Apprise understands an address. Nothing is sent."""
    return Apprise().add(url)


def send(url: str, title: str, body: str, severity: Severity | None) -> str:
    """Send plain text, and give the reason if that failed. The reason never quotes the address."""
    # With no image address, a message makes its reader fetch nothing from outside.
    asset = AppriseAsset(app_id="qadaemon", app_desc="qadaemon", app_url="", image_url_mask="", image_url_logo="")
    sender = Apprise(asset=asset)
    if not sender.add(url):
        return "its `url` is not one that Apprise understands"
    kind = {"fail": NotifyType.FAILURE, "warn": NotifyType.WARNING, None: NotifyType.INFO}[severity]
    sent = sender.notify(body, " ".join(title.split()), notify_type=kind, body_format=NotifyFormat.TEXT)
    return "" if sent else "the server could not be reached, or refused the message"
