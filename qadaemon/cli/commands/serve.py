"""``qadaemon serve``."""

import argparse
import logging
import time

from qadaemon.cli.options import Commands, add_site_options, site_from


def register(commands: Commands) -> None:
    parser = commands.add_parser("serve", help="receive scans, analyse them and show the dashboard")
    add_site_options(parser)
    parser.add_argument("--port", type=port_number, metavar="N", help="the DICOM port (default: 11112)")
    pages = parser.add_mutually_exclusive_group()
    pages.add_argument("--dashboard-port", type=port_number, metavar="N", help="default: 8501")
    pages.add_argument("--no-dashboard", action="store_true")
    parser.add_argument(
        "--settle", type=seconds, metavar="SECONDS", help="analyse a session once no image has come for this long (30)"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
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


def port_number(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise argparse.ArgumentTypeError("a port is between 0 and 65535")
    return int(text)


def seconds(text: str) -> float:
    if not 0 <= float(text) <= 86_400:
        raise argparse.ArgumentTypeError("give between 0 and 86400 seconds")
    return float(text)
