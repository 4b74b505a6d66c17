"""``qadaemon serve``."""

import argparse
import time

from qadaemon.cli.options import Commands, add_action, between, port_number, site_from


def register(commands: Commands) -> None:
    parser = add_action(commands, "serve", "receive scans, analyse them and show the dashboard", _run)
    parser.add_argument("--port", type=port_number, metavar="N", help="the DICOM port (default: 11112)")
    pages = parser.add_mutually_exclusive_group()
    pages.add_argument("--dashboard-port", type=port_number, metavar="N", help="default: 8501")
    pages.add_argument("--no-dashboard", action="store_true", help="serve no pages and no API")
    seconds = between(0.0, 86_400.0)
    parser.add_argument(
        "--settle", type=seconds, metavar="SECONDS", help="analyse a session once no image has come for this long (30)"
    )


def _run(args: argparse.Namespace) -> None:
    import logging

    from qadaemon.daemon.run import serve, stop_signals

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    # Ours alone: the DICOM libraries quote headers in their logs.
    log = logging.getLogger("qadaemon")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    site = site_from(args, create=True)
    options = {"port": args.port, "dashboard_port": args.dashboard_port, "settle_s": args.settle}
    with stop_signals(), serve(site, dashboard=not args.no_dashboard, **options) as daemon:
        at = daemon.endpoint
        print(f"Data:      {site.data}")
        print(f"Listening: {at.host} port {at.port}{' (TLS)' * at.tls}, AE title {at.ae_title}", end="")
        print(f" ({at.reference_ae_title} for references)", flush=True)
        if daemon.dashboard:
            daemon.dashboard.wait_until_ready()
            print(f"Dashboard: {daemon.dashboard.address}")
        print("Press Ctrl-C to stop.", flush=True)
        while True:
            time.sleep(1)
