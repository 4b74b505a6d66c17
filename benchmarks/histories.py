"""Simulated histories of results. No image is behind them: they exercise the monitoring, the store and the dashboard.

``python -m benchmarks.histories DIR`` fills a data folder to point the dashboard at.
"""

import argparse
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.arrays import Floats
from qadaemon.model.results import Curve, Measurement, SessionResult
from qadaemon.service.history.events import record_event
from qadaemon.service.judge.recording import record_results
from qadaemon.service.site import SIMULATED_NAME, Site, open_site


class Quantity(NamedTuple):
    metric: str
    target: str
    method: str
    unit: str
    mean: float
    sd: float
    noise_power: float = 0.0
    """It is proportional to this power of the scanner's noise."""


_RODS = ("3mm_14HU", "5mm_7HU", "7mm_5HU", "10mm_3HU")
_MATERIALS = {"air": -998, "pmp": -190, "ldpe": -100, "polystyrene": -40, "acrylic": 118, "delrin": 345, "teflon": 980}
QUANTITIES = (
    Quantity("noise_sd", "background", "roi", "HU", 5.0, 0.05, 1),
    Quantity("ct_number", "water", "roi", "HU", 0.5, 0.4),
    Quantity("uniformity", "background", "roi", "HU", 1.2, 0.3),
    Quantity("nps_fav", "background", "fourier", "1/mm", 0.30, 0.003),
    Quantity("nps_fpeak", "background", "fourier", "1/mm", 0.25, 0.01),
    Quantity("ttf50", "edge", "circular-edge", "1/mm", 0.38, 0.004),
    Quantity("ttf10", "edge", "circular-edge", "1/mm", 0.70, 0.014),
    Quantity("slice_width", "ramps", "fwhm", "mm", 5.0, 0.08),
    Quantity("lcd", "5mm", "statistical", "HU", 3.0, 0.12, 1),
    Quantity("neq", "background", "fourier", "1/mm²", 9000, 270, -2),
    Quantity("cnr", "15mm_10HU", "roi", "", 2.0, 0.1, -1),
    Quantity("signal_gain", "all", "pooled", "", 1.0, 0.03),
    *(Quantity("ct_number", material, "roi", "HU", hu, 1.0) for material, hu in _MATERIALS.items()),
    *(Quantity("ttf50", material, "circular-edge", "1/mm", 0.38, 0.012) for material in tuple(_MATERIALS)[:3]),
    *(Quantity("dprime", rod, "hl-cho", "", 1.6, 0.16, -1) for rod in _RODS),
    *(Quantity("dprime", rod, "pooled", "", 1.7, 0.10, -1) for rod in _RODS),
    *(Quantity("dprime", rod, "predicted", "", 1.7, 0.05, -1) for rod in _RODS),
    *(Quantity("dprime", rod, "npwe", "", 1.2, 0.024, -1) for rod in _RODS),
    Quantity("eauc", "all", "hl-cslo", "", 0.55, 0.025, -0.5),
    Quantity("eauc", "all", "pooled", "", 0.58, 0.015, -0.5),
)
PROTOCOL = Protocol(kv=120, tube_current_ma=200, thickness_mm=5, fov_mm=250, matrix=512, kernel="STANDARD")
_LAG_ONE = 0.3
_TAIL_DEGREES = 4


def wander(rng: np.random.Generator, days: int, trends: int) -> Floats:
    """Variation of unit variance, shaped (day, trend): Student's t with 4 degrees, and lag-one correlation 0.3."""
    steps = rng.standard_t(_TAIL_DEGREES, (days, trends)) * np.sqrt(1 - 2 / _TAIL_DEGREES)
    for day in range(1, days):
        steps[day] = _LAG_ONE * steps[day - 1] + np.sqrt(1 - _LAG_ONE**2) * steps[day]
    return steps


def values(rng: np.random.Generator, noise_factors: Floats) -> Floats:
    """Each quantity on each day, shaped (day, quantity), for a scanner whose noise is so many times the normal."""
    mean, sd, power = np.array([quantity[4:] for quantity in QUANTITIES]).T
    return (mean + sd * wander(rng, len(noise_factors), len(QUANTITIES))) * noise_factors[:, None] ** power


def results(scanner: Scanner, table: Floats, last_at: datetime) -> Iterator[SessionResult]:
    """One session a day, for each row of `values`."""
    frequencies = np.linspace(0, 1, 64)
    for day, row in enumerate(table):
        spectrum = row[0] ** 2 * frequencies * np.exp(-((frequencies / row[3] / 1.13) ** 2))
        labels = {"x_label": "Spatial frequency (1/mm)", "y_label": "NPS (HU² mm²)"}
        yield SessionResult(
            scanner=scanner,
            protocol=PROTOCOL,
            acquired_at=last_at - timedelta(days=len(table) - 1 - day),
            role="routine",
            software="1.0",
            scan_indices=(0,),
            images=10,
            phantom="catphan-600",
            measurements=tuple(_measurement(index, float(value)) for index, value in enumerate(row)),
            curves=(Curve(kind="nps", target="background", method="fourier", x=frequencies, y=spectrum, **labels),),
        )


def _measurement(index: int, value: float) -> Measurement:
    metric, target, method, unit, _, sd, _ = QUANTITIES[index]
    # Half of the day-to-day variance is taken to be the measurement's own.
    found = Measurement(metric=metric, target=target, method=method, value=value, unit=unit, headline=index < 8)
    return found.within(1.96 * sd / np.sqrt(2))


def record(site: Site, number: int, table: Floats) -> Scanner:
    """Record `values` as the daily sessions, up to now, of the scanner with this number."""
    scanner = Scanner(maker="Simulated", model="CT", serial=str(number + 1))
    with site.write() as db:
        for index, result in enumerate(results(scanner, table, datetime.now(UTC))):
            # No images lie behind them, so they take numbers that no real batch can have.
            record_results(site, db, -(number * len(table) + index + 1), [result], notify=False, now=result.acquired_at)
    return scanner


def fill(site: Site, *, scanners: int, days: int) -> None:
    """Record daily sessions up to now. In turn, the scanners are sound, creeping, past a tube change, and failing."""
    (site.data / SIMULATED_NAME).touch()
    now, day = datetime.now(UTC), np.arange(days)
    stories = (
        np.ones(days),
        1 + 0.002 * (day - (days - 30)).clip(0),
        1 + 0.08 * ((day >= days - 25) & (day < days - 15)),
        1 + 0.35 * (day == days - 1),
    )
    for number in range(scanners):
        scanner = record(site, number, values(np.random.default_rng(number), stories[number % len(stories)]))
        if number % len(stories) == 2:
            at = now - timedelta(days=14.5)
            record_event(site, scanner.key, "tube", actor="simulation", text="New tube", at=at, new_baselines=True)


# For each table, the columns that hold a number of the named table.
_LINKS = {
    "setups": {"id": "setups"},
    "baselines": {"id": "baselines", "setup_id": "setups"},
    "trends": {"id": "trends", "setup_id": "setups"},
    "sessions": {"id": "sessions", "setup_id": "setups", "baseline_id": "baselines"},
    "session_details": {"session_id": "sessions"},
    "measurements": {"trend_id": "trends", "session_id": "sessions"},
    "alerts": {"id": "alerts"},
    "alert_sessions": {"alert_id": "alerts", "session_id": "sessions"},
}


def multiply(site: Site, times: int) -> None:
    """Copy every scanner under new names, which is far quicker than judging as many sessions."""
    with closing(sqlite3.connect(site.database)) as db, db:
        last = {
            table: db.execute(f"SELECT max(id) FROM {table}").fetchone()[0] or 0
            for table in _LINKS
            if "id" in _LINKS[table]
        }
        for copy in range(1, times):
            for table, links in _LINKS.items():
                changed = {column: f"{column} + {copy * last[target]}" for column, target in links.items()}
                changed |= {"scanner": f"scanner || '-{copy}'", "batch_id": f"batch_id - {copy * last['sessions']}"}
                columns = [changed.get(row[1], row[1]) for row in db.execute(f"PRAGMA table_info({table})")]
                key, target = next(iter(links.items()))
                db.execute(
                    f"INSERT INTO {table} SELECT {', '.join(columns)} FROM {table} WHERE {key} <= {last[target]}"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that does not exist yet")
    parser.add_argument("--scanners", type=int, default=4)
    parser.add_argument("--days", type=int, default=90)
    parser.add_argument("--times", type=int, default=1, help="copy the scanners, to have so many times as many")
    args = parser.parse_args()
    args.data.mkdir(parents=True)
    site = open_site(args.data, create=True)
    fill(site, scanners=args.scanners, days=args.days)
    multiply(site, args.times)


if __name__ == "__main__":
    main()
