"""False alerts and delays of the drift check, beside the usual rules, on simulated histories of 40 metrics a day.

Every scheme has a baseline of the first 30 sessions. A run of flagged days, in any metrics, counts as one alert.
Ours is the product's own chain: bundled floors, baseline levels, the CUSUM over its window.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.histories import QUANTITIES, record, values
from benchmarks.table import print_table
from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.judgement import TrendKey
from qadaemon.monitoring.baseline import FROZEN, SAMPLES_NEEDED, Sample, automatic_level
from qadaemon.monitoring.drift import WINDOW, Chart, drift_signs
from qadaemon.monitoring.rules import Policy, policy_of
from qadaemon.service.judge.alerting import list_alerts
from qadaemon.service.site import open_site
from qadaemon.settings.config import Config, load_rules

_RULES = [rule for rule in load_rules(Config()) if rule.phantom == "*"]
_POLICIES = [policy_of(_RULES, TrendKey(*quantity[:3], 1)) for quantity in QUANTITIES]
_SIBLINGS = Counter(quantity.metric for quantity in QUANTITIES)
_ONSET = 45


def ours(table: Floats, policies: Sequence[Policy] = _POLICIES) -> Mask:
    """Which days are flagged, for one scanner's (day, quantity) table."""
    charts = []
    for column, policy, quantity in zip(table.T, policies, QUANTITIES, strict=True):
        level = automatic_level([Sample(day, day, value, 0.0) for day, value in enumerate(column[:SAMPLES_NEEDED])])
        assert level
        charts.append(Chart(samples=(), level=level, policy=policy, siblings=_SIBLINGS[quantity.metric]))
    centre, sd, floor, threshold = np.array([(c.level.centre, c.sd, c.floor / c.sd, c.threshold) for c in charts]).T
    padded = np.pad((table - centre) / sd, ((WINDOW - 1, 0), (0, 0)))
    windows = np.asfortranarray(sliding_window_view(padded, WINDOW, axis=0).reshape(-1, WINDOW))
    signs = drift_signs(windows, np.ones_like(windows), np.tile(floor, len(table)), np.tile(threshold, len(table)))
    wanted = np.array([[policy.drift in ("both", side) for policy in policies] for side in ("up", "down")])
    signs = signs.reshape(table.shape)
    return ((signs > 0) & wanted[0] | (signs < 0) & wanted[1]).any(axis=1)


def ours_without_floors(table: Floats) -> Mask:
    """The worst case: every metric scatters so widely that its floor is no help."""
    return ours(table, [replace(policy, floor=None, floor_percent=None) for policy in _POLICIES])


def three_sigma(table: Floats) -> Mask:
    return (np.abs(_scores(table)) > 3).any(axis=1)


def western_electric(table: Floats) -> Mask:
    """On one side: one beyond 3 SD, two of three beyond 2, four of five beyond 1, or eight in a row."""
    flags = np.zeros(len(table), dtype=bool)
    for scores in (_scores(table), -_scores(table)):
        for needed, of, beyond in ((1, 1, 3), (2, 3, 2), (4, 5, 1), (8, 8, 0)):
            flags[of - 1 :] |= (sliding_window_view(scores > beyond, of, axis=0).sum(axis=2) >= needed).any(axis=1)
    return flags


def fixed_tolerances(table: Floats) -> Mask:
    """The bundled warning limits alone, such as noise within 10% of its baseline."""
    flags = np.zeros(len(table), dtype=bool)
    for column, policy in zip(table.T, _POLICIES, strict=True):
        if limits := policy.about(5.0).limits(float(column[:FROZEN].mean())):
            flags |= column < (-np.inf if limits.warn_low is None else limits.warn_low)
            flags |= column > (np.inf if limits.warn_high is None else limits.warn_high)
    return flags


def _scores(table: Floats) -> Floats:
    return (table - table[:FROZEN].mean(axis=0)) / table[:FROZEN].std(axis=0, ddof=1)


def figures(scheme: Callable[[Floats], Mask], trials: int) -> tuple[str, ...]:
    """False alerts and flagged days a year, the delay for a step, and the day on which a creep is raised."""
    rng, day = np.random.default_rng(0), np.arange(_ONSET + 130)
    step, creep = np.where(day >= _ONSET, 0.9**-0.5, 1.0), 1 + 0.001 * (day - _ONSET + 1).clip(0)
    sound = np.array([scheme(values(rng, np.ones(FROZEN + 365)))[FROZEN:] for _ in range(trials)])
    alerts = (np.diff(sound.astype(int), axis=1, prepend=0) == 1).sum(axis=1)

    def delay(factors: Floats) -> str:
        days = [np.append(scheme(values(rng, factors))[_ONSET:], True).argmax() + 1 for _ in range(trials)]
        shown = [f"{each:.0f}" if each <= len(day) - _ONSET else "never" for each in np.percentile(days, [50, 90])]
        return f"{shown[0]} ({shown[1]})"

    rate = f"{alerts.mean():.2f} ± {alerts.std() / np.sqrt(trials):.2f}"
    return rate, f"{sound.mean():.1%}", delay(step), delay(creep)


def whole_path(years: int) -> str:
    """The alerts of sound scanners whose sessions are recorded one by one, from the first, as the daemon does."""
    with tempfile.TemporaryDirectory() as folder:
        site, rng = open_site(folder, create=True), np.random.default_rng(1)
        for number in range(years):
            record(site, number, values(rng, np.ones(365)))
        kinds = Counter(alert.kind for alert in list_alerts(site))
    return f"{years} first years recorded in full: {kinds['drift']} drift alerts and {kinds['limit']} limit alerts."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="scanner-years for each figure")
    trials = parser.parse_args().trials
    schemes = {
        "qadaemon": ours,
        "qadaemon, floors removed": ours_without_floors,
        "3-sigma limits": three_sigma,
        "Western Electric rules": western_electric,
        "Fixed tolerances": fixed_tolerances,
    }
    header = (
        "Scheme",
        "False alerts a scanner-year (± SE)",
        "Sound days flagged",
        "10% less tube output: sessions, median (90th percentile)",
        "Noise creeping 0.1% a day: day, median (90th percentile)",
    )
    rows = ((name, *figures(scheme, trials)) for name, scheme in schemes.items())
    print_table(header, chain([("Target", "at most 1", "", "2", "before 50")], rows))
    print(f"\n{whole_path(max(1, trials // 10))}")


if __name__ == "__main__":
    main()
