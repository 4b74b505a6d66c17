"""Finds the images that are reconstructions of one raw scan, and the covariance that this gives to d′."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from qadaemon.analysis.acceptance.readings import Reading, RodReading
from qadaemon.metrics.channel_noise import PATTERN_SHARE
from qadaemon.metrics.noninferiority import Dprimes
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.comparison import ScanPair

_LEAST_CORRELATION = 0.2
"""Independent images reach about 0.03 by chance."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Study:
    """Every d′ of both sides, by reading and then by rod."""

    readings: tuple[Reading, ...]
    targets: tuple[str, ...]
    dprimes: Dprimes

    def pick(self, readings: list[Reading], targets: list[str]) -> Mask:
        """The estimates of some rods in some readings."""
        return np.array(
            [each in readings and target in targets for each, target in product(self.readings, self.targets)]
        )


def paired_images(first: Reading, second: Reading) -> Ints:
    """(2, pair): indices of the images that share a raw scan and a table position.

    The noise decides, because headers can be copied or stripped and only shared noise narrows an interval.
    """
    scans = first.section.scan, second.section.scan
    level = np.array(np.nonzero(first.z_keys[:, None] == second.z_keys))
    if not level.size:
        return level
    cells = np.ravel_multi_index(
        (scans[0][level[0]], scans[1][level[1]]), shape := (scans[0].max() + 1, scans[1].max() + 1)
    )
    shared = np.array([first.noise[i] @ second.noise[j] for i, j in level.T])
    size = int(np.prod(shape))
    correlation = (np.bincount(cells, shared, size) / np.bincount(cells, minlength=size).clip(1)).reshape(shape)
    mutual = (correlation == correlation.max(axis=0)) & (correlation == correlation.max(axis=1, keepdims=True))
    return np.asarray(level[:, (mutual & (correlation > _LEAST_CORRELATION)).ravel()[cells]])


def study_of(before: list[Reading], after: list[Reading], targets: list[str]) -> Study:
    """Gather these rods' d′ with their joint covariance."""
    readings = (*before, *after)
    size = len(readings), len(targets)
    covariance = np.zeros(size + size)
    for index, reading in enumerate(readings):
        everything = np.tile(np.arange(len(reading.section.scan)), (2, 1))
        covariance[index, :, index] = _shared(reading, reading, everything, targets)
    for (i, first), (j, second) in product(enumerate(before), enumerate(after, len(before))):
        if (images := paired_images(first, second)).shape[1] > 2:
            covariance[i, :, j] = _shared(first, second, images, targets)
            covariance[j, :, i] = covariance[i, :, j].T
    rods = [reading.rods[target] for reading, target in product(readings, targets)]
    dprimes = Dprimes(
        values=np.array([rod.dprime for rod in rods]),
        covariance=covariance.reshape(len(rods), len(rods)),
        degrees=max(min(rod.independent for rod in rods) - 1, 1),
    )
    return Study(readings=readings, targets=tuple(targets), dprimes=dprimes)


def scan_pairs(before: Reading, after: Reading, targets: list[str]) -> tuple[ScanPair, ...]:
    """Each rod's mean response in each raw scan that both sides reconstruct."""
    images = paired_images(before, after)
    scans = before.section.scan[images[0]]
    return tuple(
        ScanPair(
            target=target,
            before=float(before.rods[target].responses[:, images[0, scans == scan]].mean()),
            after=float(after.rods[target].responses[:, images[1, scans == scan]].mean()),
        )
        for target, scan in product(targets, np.unique(scans))
    )


def _shared(first: Reading, second: Reading, images: Ints, targets: list[str]) -> Floats:
    """(rod, rod): the covariance of two readings' d′, which share the noise of these images.

    Each rod's mean response has its own noise. The channel covariance comes from one background, so its error is
    common to all rods; being quadratic in the noise, it is shared between readings as the correlation squared.
    """
    overlap = images.shape[1] / np.sqrt(len(first.section.scan) * len(second.section.scan))
    pairs = [(first.rods[target], second.rods[target]) for target in targets]
    correlations = np.array([_correlation(a.responses[:, images[0]], b.responses[:, images[1]]) for a, b in pairs])
    of_means = correlations * [_error_of_mean(a) * _error_of_mean(b) for a, b in pairs]
    of_noise = np.outer([a.dprime * a.noise_error for a, _ in pairs], [b.dprime * b.noise_error for _, b in pairs])
    return np.asarray(overlap * (np.diag(of_means) + correlations.mean() ** 2 * of_noise))


def _correlation(first: Floats, second: Floats) -> float:
    """Zero if the sides saw different numbers of this kind of rod, whose responses then cannot be lined up."""
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1]) if first.shape == second.shape else 0.0


def _error_of_mean(rod: RodReading) -> float:
    # From the responses' own scatter: nonlinear reconstruction can leave a rod noisier than the background.
    return float(rod.responses.std(ddof=1) * np.sqrt((1 + PATTERN_SHARE) / rod.independent))
