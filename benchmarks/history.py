"""The read services and the recording of a session, with 50 scanners and 5 years of daily sessions."""

import argparse
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import histories
from benchmarks.table import print_table
from qadaemon.model.acquisition import Scanner
from qadaemon.service.history import fleet, results, review, trends
from qadaemon.service.judge import alerting, scheduler
from qadaemon.service.judge.recording import record_results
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


def fleet_of_50(folder: Path, days: int) -> Site:
    site = open_site(folder, create=True)
    histories.fill(site, scanners=1, days=days)
    histories.multiply(site, 50)
    return site


def row(name: str, short: Callable[[], object], long: Callable[[], object], trials: int) -> tuple[str, ...]:
    """Median CPU times, taken in turns so that other load on the machine falls on both alike."""
    times = [(_timed(short), _timed(long)) for _ in range(trials)]
    short_s, long_s = map(median, zip(*times, strict=True))
    return name, f"{short_s:.3f}", f"{long_s:.3f}", f"{long_s / short_s:.1f}", "under 1 s"


def _timed(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=9)
    parser.add_argument("--years", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        young, old = (fleet_of_50(Path(folder, str(days)), days) for days in (100, 365 * args.years))
        size_kb = old.database.stat().st_size / (50 * 365 * args.years) / 1000
        short, long = works(young), works(old)
        header = ("50 scanners, 40 metrics", "100 days (CPU s)", f"{args.years} years (CPU s)", "Ratio", "Target")
        print_table(header, (row(name, short[name], long[name], args.trials) for name in long))
    print(f"\nThe database takes {size_kb:.1f} kB a session, without pictures.")


if __name__ == "__main__":
    main()
