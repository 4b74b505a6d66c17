"""The dashboard's pages, API and PDFs, with 50 scanners and 5 years of daily sessions."""

import argparse
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from statistics import median
from timeit import repeat, timeit
from urllib.parse import urlencode

import numpy as np
import psutil

from benchmarks import histories
from benchmarks.table import print_table
from qadaemon.analysis.session import analyze_session
from qadaemon.model.results import SessionResult
from qadaemon.service.history import fleet
from qadaemon.service.judge import scheduler
from qadaemon.service.judge.recording import record_results
from qadaemon.service.site import Site, open_site
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.scan import simulate_session
from qadaemon.simulation.setup import Imaging
from tests.ui.clients import Client, draw
from tests.ui.sites import serving


@cache
def _catphan() -> SessionResult:
    """The histories hold numbers alone. A session's page and PDF need pictures and curves too."""
    phantoms, z_mm = load_phantoms(), np.arange(-180.0, 15, 2.5)
    imaging = Imaging(thickness_mm=2.5)
    session = simulate_session(phantoms["catphan-600"], imaging, z_mm=z_mm, rng=np.random.default_rng(0))
    [result] = analyze_session(session, phantoms)
    assert result.phantom
    return result


def works(site: Site, client: Client) -> dict[str, Callable[[], object]]:
    """Each lasts from the request until the server has sent everything. The browser's drawing is not in it."""
    scanner = fleet.scanners(site)[0]
    with site.write() as db:
        [session_id] = record_results(site, db, 1, [_catphan()], notify=False, now=datetime.now(UTC))
    month = f"{datetime.now(UTC).replace(day=1) - timedelta(days=1):%Y-%m}"

    def page(path: str, expected: str, **query: object) -> None:
        with client.websocket() as link:
            assert expected in draw(link, path, urlencode(query))

    def get(path: str, **query: object) -> None:
        assert client.status(f"{path}?{urlencode(query)}") == 200

    return {
        "Fleet page": partial(page, "", "worst first"),
        "Trend page, 3 months": partial(page, "scanner", "Click a point", name=scanner),
        "Trend page, whole history": partial(page, "scanner", "Click a point", name=scanner, days="all"),
        "Session page, whole Catphan": partial(page, "session", "Review", id=session_id),
        "Monthly log page": partial(page, "log", "Sign off", name=scanner, month=month),
        "API: scanners": partial(get, "/api/scanners"),
        "API: newest 100 sessions": partial(get, "/api/sessions"),
        "API: one trend, whole history": partial(get, "/api/trends", scanner=scanner, metric="noise_sd"),
        "API: all alerts": partial(get, "/api/alerts"),
        "Session PDF, whole Catphan": partial(get, "/records/session.pdf", id=session_id),
        "Monthly log PDF": partial(get, "/records/monthly.pdf", scanner=scanner, month=month),
    }


def timings(scanners: int, days: int, trials: int) -> dict[str, tuple[float, float, float]]:
    """Each work's seconds: the first time after a start, the median after that, and the server's own processor time."""
    with tempfile.TemporaryDirectory() as folder:
        site = open_site(folder, create=True)
        histories.fill(site, scanners=1, days=days)
        histories.multiply(site, scanners)
        scheduler.tick(site, datetime.now(UTC))
        with serving(site) as (process, port):
            client, server = Client(port), psutil.Process(process.pid)
            client.status("/api/health")
            return {name: _timed(work, server, trials) for name, work in works(site, client).items()}


def _timed(work: Callable[[], object], server: psutil.Process, trials: int) -> tuple[float, float, float]:
    first = timeit(work, number=1)
    before = sum(server.cpu_times()[:2])
    usual = median(repeat(work, number=1, repeat=trials))
    return first, usual, (sum(server.cpu_times()[:2]) - before) / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    args = parser.parse_args()
    small, large = timings(5, 182, args.trials), timings(50, 1826, args.trials)
    rows = [
        (name, *(f"{seconds:.2f}" for seconds in (small[name][1], usual, processor, first)), "under 1")
        for name, (first, usual, processor) in large.items()
    ]
    header = ("Seconds", "5 scanners, 6 months", "50 scanners, 5 years", "Its processor time", "First time", "Target")
    print_table(header, rows)


if __name__ == "__main__":
    main()
