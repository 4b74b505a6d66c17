"""The dashboard's web server: ``python -m qadaemon.ui.server --data DIR``."""

import argparse
import logging
import os
import socket
import ssl
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import streamlit as st
import uvicorn
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles
from streamlit.web.bootstrap import load_config_options

from qadaemon.errors import ConfigError, QAError
from qadaemon.reporting.blocks import Banner
from qadaemon.reporting.style import LOOKS, TEXT
from qadaemon.service.accounts import list_accounts
from qadaemon.service.site import Site, open_site
from qadaemon.settings.files import bundled_root
from qadaemon.ui import api, context, widgets
from qadaemon.ui.gate import Gate
from qadaemon.ui.identity import Identities
from qadaemon.ui.sign_in import SignIn

_MAX_MESSAGE_BYTES = 4 * 2**20
# Stated even where they are Streamlit's defaults, so that no ~/.streamlit/config.toml can change them.
_STREAMLIT = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "client.disableDataExport": True,
    "global.developmentMode": False,
    "logger.enableRich": False,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableStaticServing": False,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": 1,
    "theme.base": "light",
    "theme.baseFontSize": 15,
    "theme.borderColor": "#cfd6de",
    "theme.headingFontSizes": ["1.9rem", "1.3rem", "1.1rem"],
    "theme.primaryColor": LOOKS["info"].ink,
    "theme.secondaryBackgroundColor": "#f4f6f9",
    "theme.showWidgetBorder": True,
    "theme.textColor": TEXT,
}


def build_server(site: Site) -> uvicorn.Server:
    """The server for a site, not yet listening. Raises `ConfigError` if it would be unsafe or of no use."""
    settings = site.config.dashboard
    settings.require_safe()
    if settings.sign_in == "accounts" and not list_accounts(site):
        raise ConfigError("Nobody could sign in. Run `qadaemon account add NAME --role physicist` first.")
    https = _https(site)
    context.use_site(site)
    # Streamlit asks a public service for this machine's address when it meets an origin that it does not know.
    load_config_options(_STREAMLIT | {"server.corsAllowedOrigins": [settings.address]})
    identities, pages = Identities(site), bundled_root() / "dashboard"
    routes: list[BaseRoute] = [*api.routes(site), Mount("/assets", StaticFiles(directory=pages / "assets"))]
    if settings.sign_in == "accounts":
        routes += SignIn(site, identities).routes
    app = st.App(
        pages / "app.py",
        routes=routes,
        middleware=[Middleware(Gate, settings=settings, identities=identities)],
        on_script_error=_apologise,
        exception_handlers={QAError: api.explain},
    )
    config = uvicorn.Config(
        app,
        proxy_headers=False,  # the gate must see the true peer, not an address that the peer claims
        server_header=False,
        log_level="warning",
        ws_max_size=_MAX_MESSAGE_BYTES,
        timeout_graceful_shutdown=2,
        **https,
    )
    return uvicorn.Server(config)


def _apologise(error: Exception) -> bool:
    """Streamlit has logged the error. Its own message would speak of its cloud service."""
    widgets.show(Banner("bad", "This page failed", ["That is a fault in qadaemon. The daemon's log has the details."]))
    return True


def _https(site: Site) -> dict[str, Any]:
    settings = site.config.dashboard
    if not settings.certificate:
        return {}
    certificate, key = site.data / settings.certificate, site.data / settings.private_key
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise ConfigError(f"{certificate} and {key} are not a PEM certificate and its plain key: {error}") from error
    return {"ssl_certfile": certificate, "ssl_keyfile": key}


def _stop_at_end_of_input(server: uvicorn.Server) -> None:
    # Unbuffered: a thread that waits in sys.stdin holds a lock that Python needs in order to exit.
    while os.read(sys.stdin.fileno(), 1):
        pass
    server.should_exit = True


def main() -> int:
    """Serve until told to stop. Returns 1, after one line of explanation, if it cannot start."""
    parser = argparse.ArgumentParser(prog="python -m qadaemon.ui.server", description="Serve the dashboard alone.")
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--config", type=Path, metavar="FILE")
    parser.add_argument("--port", type=int, metavar="N")
    parser.add_argument("--exit-with-stdin", action="store_true", help="stop when standard input closes")
    args = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    try:
        site = open_site(args.data, config=args.config)
        settings = msgspec.structs.replace(site.config.dashboard, port=args.port or site.config.dashboard.port)
        server = build_server(replace(site, config=msgspec.structs.replace(site.config, dashboard=settings)))
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family)
    except (QAError, OSError) as error:
        print(f"qadaemon: The dashboard cannot start. {error}", file=sys.stderr)
        return 1
    if args.exit_with_stdin:
        threading.Thread(target=_stop_at_end_of_input, args=(server,), daemon=True).start()
    with listener, suppress(KeyboardInterrupt):
        server.run([listener])
    return 0


if __name__ == "__main__":
    sys.exit(main())
