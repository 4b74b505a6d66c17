"""The read services and the recording of a session, with 50 scanners and 5 years of daily sessions."""

import argparse
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from statistics import median

import numpy as np

from benchmarks import histories
from benchmarks.table import print_table
from qadaemon.model.acquisition import Scanner
from qadaemon.service import alerting, fleet, results, review, scheduler, trends
from qadaemon.service.recording import record_results
from qadaemon.service.site import Site, open_site


def works(site: Site) -> dict[str, Callable[[], object]]:
    """What the pages, the API and the daemon ask of the store."""
    scanner, now = fleet.scanners(site)[0], datetime.now(UTC)
    setup, [last] = trends.setups(site, scanner)[0], results.list_sessions(site, scanner=scanner, limit=1)
    headline = [info.key for info in trends.trend_list(site, setup.id) if info.headline]
    table = histories.values(np.random.default_rng(1), np.ones(1))
    [result] = histories.results(Scanner(maker="Simulated", model="CT", serial="1"), table, now + timedelta(hours=1))

    def record() -> None:
        with site.write() as db:
            record_results(site, db, 1, [result], notify=False, now=now)

    return {
        "Fleet": lambda: fleet.fleet(site),
        "Headline trends (8), whole history": lambda: trends.trends(site, setup.id, headline),
        "All 40 trends, whole history": lambda: trends.trends(site, setup.id),
        "One session, with its baseline's curves": lambda: (
            results.get_session(site, last.id),
            trends.baseline_curves(site, last.id),
        ),
        "Newest 100 sessions, with measurements": lambda: list(results.iter_sessions(site, limit=100)),
        "All alerts": lambda: alerting.list_alerts(site),
        "Monthly log": lambda: review.monthly_log(site, scanner, *(now - timedelta(days=31)).timetuple()[:2]),
        "Scheduler tick": lambda: scheduler.tick(site, now),
        "Judge and store a session": record,
    }


def timings(scanners: int, days: int, trials: int) -> tuple[dict[str, float], float]:
    """The median seconds of each work, and the database's bytes for each session."""
    with tempfile.TemporaryDirectory() as folder:
        site = open_site(folder, create=True)
        histories.fill(site, scanners=1, days=days)
        histories.multiply(site, scanners)
        size = site.database.stat().st_size / (scanners * days)
        return {name: median(_timed(work) for _ in range(trials)) for name, work in works(site).items()}, size


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--years", type=int, default=5)
    args = parser.parse_args()
    short, _ = timings(50, 100, args.trials)
    long, size = timings(50, 365 * args.years, args.trials)
    rows = [
        (name, f"{short[name]:.3f}", f"{long[name]:.3f}", f"{long[name] / short[name]:.1f}", "under 1 s")
        for name in long
    ]
    print_table(("50 scanners, 40 metrics", "100 days (s)", f"{args.years} years (s)", "Ratio", "Target"), rows)
    print(f"\nThe database takes {size / 1000:.1f} kB a session, without pictures.")


if __name__ == "__main__":
    main()
