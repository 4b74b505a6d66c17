"""A running daemon: how soon a daily water scan has its verdict, and memory over many sessions.

python -m benchmarks.daemon [--trials 5] [--sessions 1000]
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import psutil

from benchmarks.table import print_table
from qadaemon.dicom.send import send_images
from qadaemon.service.history.results import list_sessions
from qadaemon.service.intake.importing import import_paths
from qadaemon.service.intake.reanalysis import queue_reanalysis
from qadaemon.service.intake.status import daemon_status
from qadaemon.service.site import Site, open_site
from tests.daemon.process import Served, served, wait_for
from tests.dicom.samples import changed, save, water

SETTLE_S = 1.0


def dated(days_ago: int) -> dict[str, str]:
    return {"AcquisitionDate": f"{datetime.now(UTC) - timedelta(days=days_ago):%Y%m%d}"}


def verdict_delay_s(site: Site, daemon: Served, slices: int, days_ago: int, name: str) -> float:
    """From the end of the settle time until the result can be read."""
    images = changed(water(scans=1, slices=slices, matrix=512), DeviceSerialNumber=name, **dated(days_ago))
    count = len(list_sessions(site))
    send_images(images, "127.0.0.1", daemon.port, called_ae="QADAEMON")
    last_image_at = max(path.stat().st_mtime for path in site.data.glob("i*/**/*.*") if path.exists())
    time.sleep(max(last_image_at + SETTLE_S - time.time(), 0))
    assert wait_for(lambda: len(list_sessions(site)) > count, 120, 0.02)
    return time.time() - last_image_at - SETTLE_S


def latency(scratch: Path, trials: int) -> Iterator[tuple[object, ...]]:
    site = open_site(scratch / "latency", create=True)
    import_paths(site, save(water(scans=2, slices=32, matrix=512, serial="bulk"), scratch / "bulk"))
    with served(site.data, "--no-dashboard", "--settle", str(SETTLE_S)) as daemon:
        time.sleep(5)
        for slices, busy in ((6, False), (60, False), (6, True)):
            delays_s = []
            for days_ago in reversed(range(trials)):
                if busy:
                    queue_reanalysis(site, actor="benchmark")
                delays_s.append(verdict_delay_s(site, daemon, slices, days_ago, f"{slices}{busy}"))
            beside = "Re-analysis of all that is stored" if busy else "Nothing"
            yield slices, beside, f"{median(delays_s):.2f}", f"{max(delays_s):.2f}", "under 1" if slices == 6 else ""


def memory(scratch: Path, sessions: int) -> Iterator[tuple[object, ...]]:
    """Small sessions, since a leak would come with each session or association, whatever its size."""
    site, step = open_site(scratch / "memory", create=True), max(sessions // 5, 1)
    with served(site.data, "--no-dashboard", "--settle", "0.2") as daemon:
        for number in range(1, sessions + 1):
            images = water(scans=1, slices=2, seed=number % 31)
            images = changed(images, DeviceSerialNumber=str(number % 20), **dated((sessions - number) // 20 + 1))
            send_images(images, "127.0.0.1", daemon.port, called_ae="QADAEMON")
            if number % step == 0:
                assert wait_for(lambda: daemon_status(site).idle, 3600, 0.5)
                main = psutil.Process(daemon.process.pid)
                children_mb = sum(child.memory_info().rss for child in main.children()) / 1e6
                sizes = f"{main.memory_info().rss / 1e6:.0f}", f"{children_mb:.0f}"
                yield len(list_sessions(site)), *sizes, main.num_fds(), "flat"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--sessions", type=int, default=1000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.trials:
            header = ("Images", "Beside", "Median s to verdict", "Longest s", "Target")
            print_table(header, latency(Path(scratch), args.trials))
        if args.sessions:
            header = ("Sessions", "Daemon, MB", "Workers, MB", "Open files", "Target")
            print_table(header, memory(Path(scratch), args.sessions))


if __name__ == "__main__":
    main()
