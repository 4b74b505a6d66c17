"""``qadaemon demo``."""

import argparse
import time

from qadaemon.cli.options import Commands, add_command, port_number


def register(commands: Commands) -> None:
    parser = add_command(commands, "demo", "run the daemon on three simulated scanners, one of them drifting", _run)
    parser.add_argument("--dashboard-port", type=port_number, default=0, metavar="N", help="default: any free port")


def _run(args: argparse.Namespace) -> None:
    from qadaemon.cli.progress import progress_bars
    from qadaemon.daemon.run import serve, stop_signals
    from qadaemon.service.demo import demo_site, push_demo, study_path
    from qadaemon.service.judge.alerting import list_alerts

    # On a port of its own, so that no real console can reach it.
    with (
        stop_signals(),
        demo_site() as site,
        serve(site, port=0, dashboard_port=args.dashboard_port, settle_s=1) as daemon,
    ):
        assert daemon.dashboard
        address = daemon.dashboard.address.rstrip("/")
        print(f"Simulated data, in {site.data} until the demo ends.\nDashboard: {address}", flush=True)
        with progress_bars() as progress:
            push_demo(site, daemon.endpoint, progress)
        daemon.wait_until_idle()
        daemon.dashboard.wait_until_ready()
        for alert in list_alerts(site, live=True):
            print(f"Alert for {alert.scanner}: {alert.message}")
        print(f"Acceptance study: {address}/{study_path(site)}\nPress Ctrl-C to stop.", flush=True)
        while True:
            time.sleep(1)
