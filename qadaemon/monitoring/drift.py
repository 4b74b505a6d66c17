"""Statistical drift: a clipped two-sided CUSUM (Page 1954) that must also clear a floor of practical significance.

The chart is replayed over the newest `WINDOW` sessions each time. So it keeps no state that a late, revised or
excluded session could falsify, and its cost does not grow with the history.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from qadaemon.model.arrays import Floats, Ints
from qadaemon.model.judgement import Drift, Level
from qadaemon.monitoring.baseline import Sample
from qadaemon.monitoring.rules import Policy

WINDOW = 60
# In units of `Chart.sd`. A session adds at most CLIP − ALLOWANCE, so one wild value is never drift.
ALLOWANCE = 1.75
CLIP = 4.5
_HEADROOM = 1.0
_SMOOTHING = 0.3


@dataclass(frozen=True, slots=True, kw_only=True)
class Chart:
    """One trend, ready to be judged."""

    samples: Sequence[Sample]
    """Up to `WINDOW`, ending with the session in question."""
    level: Level
    policy: Policy
    siblings: int = 1
    """How many of the session's trends have this metric. They share its budget of false alerts."""

    @property
    def floor(self) -> float:
        return self.policy.floor_at(self.level.centre)

    @property
    def threshold(self) -> float:
        """False alerts fall about e-fold with each further SD that the sum must reach."""
        return self.policy.evidence + math.log(self.siblings)

    @property
    def sd(self) -> float:
        """The scatter to reckon with: an upper estimate, as a baseline of few sessions often understates it."""
        cautious = self.level.sd * (1 + 1.5 / self.level.sessions**0.5)
        return max(cautious, self.floor / 3, 1e-9)


def find_drift(charts: Sequence[Chart]) -> list[Drift | None]:
    """For each chart, the drift that holds at its last sample."""
    shifts, weights = np.zeros((2, len(charts), max((len(chart.samples) for chart in charts), default=0)))
    for chart, row, weight in zip(charts, shifts, weights, strict=True):
        values = np.array([sample.value for sample in chart.samples])
        errors = np.array([sample.error for sample in chart.samples])
        row[-len(values) :] = (values - chart.level.centre) / chart.sd
        # A session with a wider interval than usual counts for less.
        weight[-len(values) :] = chart.sd / np.sqrt(chart.sd**2 + (errors**2 - chart.level.typical_error**2).clip(0))
    floors = np.array([chart.floor / chart.sd for chart in charts])
    signs = drift_signs(shifts, weights, floors, np.array([chart.threshold for chart in charts]))
    return [
        _describe(chart, sign * (row * weight)[-len(chart.samples) :])
        if sign and chart.policy.drift in ("both", "up" if sign > 0 else "down")
        else None
        for chart, sign, row, weight in zip(charts, signs, shifts, weights, strict=True)
    ]


def drift_signs(shifts: Floats, weights: Floats, floors: Floats, thresholds: Floats) -> Ints:
    """+1, −1 or 0 for each trend: whether it is drifting up, down or not at its last session.

    ``shifts`` and ``weights`` are shaped (trend, session); all but the weights are in SD. With z the clipped
    shift, S = max(0, S + weight × z − allowance). A flag rises when S passes the threshold and the smoothed z since
    S left zero passes the floor. It falls when either has halved.
    """
    sums, smoothed, run = np.zeros((3, 2, len(shifts)))
    flags = np.zeros(sums.shape, dtype=bool)
    for shift, weight in zip(shifts.T.clip(-CLIP, CLIP), weights.T, strict=True):
        sides = np.stack([shift, -shift])
        sums = (sums + weight * sides - ALLOWANCE).clip(0, thresholds + _HEADROOM)
        run = (run + 1) * (sums > 0)
        smoothed += (sides - smoothed) * np.maximum(1 / np.maximum(run, 1), _SMOOTHING)
        share = np.where(flags, 0.5, 1.0)
        flags = (sums >= share * thresholds) & (smoothed >= share * floors)
    return np.where(flags[0], 1, np.where(flags[1], -1, 0))


def change_point(shifts: Floats) -> int:
    """The index at which an upward change began: the start of the step or the ramp that fits best.

    >>> change_point(np.array([0.0, 0, 0, 4, 4, 4])), change_point(np.array([0.0, 0, 1, 2, 3, 4]))
    (3, 2)
    """
    index = np.arange(len(shifts))
    ramps = (index - index[:, None] + 1).clip(0)
    shapes = np.stack([ramps > 0, ramps])
    return int((shapes @ shifts.clip(-CLIP, CLIP) / np.sqrt((shapes**2).sum(axis=2))).max(axis=0).argmax())


def _describe(chart: Chart, shifts: Floats) -> Drift:
    affected = chart.samples[change_point(shifts) :]
    return Drift(
        since=datetime.fromtimestamp(affected[0].at_s, UTC),
        level=float(np.median([sample.value for sample in affected[-5:]])),
    )
