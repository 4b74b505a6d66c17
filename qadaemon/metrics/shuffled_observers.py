"""The observers of Tseng, Fan and Kupinski (2016): trained on some pairs, tested on the rest, averaged over shuffles.

Given the high-dose signal they are HL-CHO and HL-CSLO. Without it they are the conventional CHO and CSLO.
"""

import math
from dataclasses import dataclass

import numpy as np

from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.looc import MIXTURES, class_covariances, leave_one_out_covariance
from qadaemon.metrics.roc import Estimate, Placements, placements, roc_curve
from qadaemon.model.arrays import Floats, Ints, Mask

SHUFFLES = 20
TRAINING_PAIRS = 20
_RUN = 10
_FEWEST_TEST_PAIRS = 5


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Shuffle:
    """The pairs that train, those that test, and the mixtures among which the covariance is chosen."""

    training: Ints
    testing: Mask
    mixtures: Floats


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Performance:
    """The mean over shuffles of the area and of the curve."""

    area: float
    curve: Floats


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Detection(Performance):
    dprime: Estimate


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Estimation(Performance):
    error: float


def draw_shuffles(series: Ints, reach: int, rng: np.random.Generator, training: int = TRAINING_PAIRS) -> list[Shuffle]:
    """Random splits of the pairs, which are listed in order of z within each series.

    Pairs up to ``reach`` apart in one series share noise. They then train in runs, and no neighbour of a training
    pair is tested.
    """
    index = np.arange(len(series))
    starts = np.maximum.accumulate(np.where(np.diff(series, prepend=-1) != 0, index, 0))
    run = index - (index - starts) % _RUN if reach else index
    shuffles = []
    for _ in range(SHUFFLES):
        chosen = np.argsort(rng.random(len(series))[run], kind="stable")[:training]
        near = (np.abs(index[:, None] - chosen) <= reach) & (series[:, None] == series[chosen])
        shuffles.append(
            Shuffle(training=chosen, testing=~near.any(axis=1), mixtures=rng.dirichlet(np.ones(4), MIXTURES))
        )
    if min(shuffle.testing.sum() for shuffle in shuffles) < _FEWEST_TEST_PAIRS:
        raise NotMeasurableError("The slices overlap too much to train on some and test on others. Add scans.")
    return shuffles


def shuffled_cho(
    absent: Floats, present: Floats, shuffles: list[Shuffle], signal: Floats | None = None, inflation: float = 1.0
) -> Detection:
    """Detection (Eq. 30) from channel outputs shaped (pair, channel).

    ``inflation`` is the number of pairs over the number of independent ones. Every pair is tested in some shuffle, so
    the error is that of d′ from all of them, plus what the finite number of shuffles leaves.
    """
    classes = np.stack([absent, present])
    areas, dprimes, curves = [], [], []
    for shuffle in shuffles:
        means, covariance = _trained(classes, shuffle, high_dose=signal is not None)
        template = np.linalg.solve(covariance, means[1] - means[0] if signal is None else signal)
        without, with_rod = classes[:, shuffle.testing] @ template
        areas.append(placements(without, with_rod).area)
        dprimes.append((with_rod.mean() - without.mean()) / math.sqrt((with_rod.var(ddof=1) + without.var(ddof=1)) / 2))
        curves.append(roc_curve(without, with_rod))
    dprime = float(np.mean(dprimes))
    variance = (2 + dprime**2 / 4) * inflation / len(present) + np.var(dprimes, ddof=1) / len(shuffles)
    return Detection(area=float(np.mean(areas)), curve=np.mean(curves, axis=0), dprime=Estimate(dprime, variance**0.5))


def shuffled_cslo(
    absent: Floats, present: Floats, shuffles: list[Shuffle], signals: Floats | None = None, inflation: float = 1.0
) -> Estimation:
    """Detection and naming of the object (Eq. 32) from channel outputs shaped (object, pair, channel).

    The error comes from each case's share in the area, averaged over the shuffles that tested it.
    """
    objects, pairs, _ = present.shape
    # The signal-absent class trains on as many ROIs as each object does, taken from their partners in turn.
    classes = np.concatenate([absent[None, np.arange(pairs) % objects, np.arange(pairs)], present])
    shares = np.zeros((2, objects, pairs))
    areas, curves = [], []
    for shuffle in shuffles:
        means, covariance = _trained(classes, shuffle, high_dose=signals is not None)
        templates = means[1:] if signals is None else signals
        scores = scanning_scores(absent[:, shuffle.testing], present[:, shuffle.testing], templates, covariance)
        placed = placements(*scores)
        shares[:, :, shuffle.testing] += np.reshape([placed.absent, placed.present], (2, objects, -1)) - placed.area
        areas.append(placed.area)
        curves.append(roc_curve(*scores))
    tested = np.sum([shuffle.testing for shuffle in shuffles], axis=0)
    shares = shares[..., tested > 0] / tested[tested > 0]
    # Each object has its fixed number of ROIs, so differences between objects are no part of the error.
    shares -= shares.mean(axis=-1, keepdims=True)
    variance = Placements(absent=shares[0].ravel(), present=shares[1].ravel()).variance * inflation
    # Templates trained on these pairs share their luck. Most of the spread between shuffles is of that kind.
    shared = 0.75 * len(shuffles[0].training) / pairs if signals is None else 0
    error = math.sqrt(variance + np.var(areas, ddof=1) * (1 / len(shuffles) + shared))
    return Estimation(area=float(np.mean(areas)), curve=np.mean(curves, axis=0), error=error)


def scanning_scores(
    absent: Floats, present: Floats, signals: Floats, covariance: Floats
) -> tuple[Floats, Floats, Floats]:
    """The maximum of Eq. 32 for each absent and present ROI, and whether the present one's object was named rightly."""
    templates = np.linalg.solve(covariance, signals.T).T
    offsets = (templates * signals).sum(axis=1, keepdims=True) / 2
    without, with_rod = (templates @ each.reshape(-1, signals.shape[1]).T - offsets for each in (absent, present))
    right = with_rod.argmax(axis=0) == np.repeat(np.arange(len(present)), present.shape[1])
    return without.max(axis=0), with_rod.max(axis=0), right.astype(float)


def _trained(classes: Floats, shuffle: Shuffle, *, high_dose: bool) -> tuple[Floats, Floats]:
    samples = classes[:, shuffle.training]
    if high_dose:
        return samples.mean(axis=1), leave_one_out_covariance(samples, shuffle.mixtures)
    return samples.mean(axis=1), class_covariances(samples).mean(axis=0)
