"""The covariance of the channels, from many background windows, allowing for slices that share noise and for its
changing level across the phantom."""

from dataclasses import dataclass

import numpy as np

from qadaemon.errors import NotMeasurableError
from qadaemon.model.arrays import Floats, Ints, Mask

PATTERN_SHARE = 0.05
"""The variance that fitting the rings and shading adds to a rod's mean response, as a fraction of its own."""
SECTORS = 12
_LEAST_NOISE_HU = 0.01
_LONGEST_LAG = 24
_NEGLIGIBLE, _SHARED = 0.02, 0.15


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class ChannelNoise:
    """Covariances shaped (1 + sector, place, channel, channel): from all windows, then with each sector left out."""

    covariances: Floats
    inflation: float
    """The number of images over the number of independent ones."""
    reach: int
    """How many slices apart images still share much of their noise."""


def channel_noise(outputs: Floats, windows_mm: Floats, places_mm: Floats, scan: Ints, apart: Mask) -> ChannelNoise:
    """Estimate the covariance at given places.

    Parameters
    ----------
    outputs
        (image, window, channel), with the modelled background taken out.
    windows_mm, places_mm
        (x, y) from the phantom's centre.
    scan
        Each image's scan. A scan's images are in order of z.
    apart
        For each image i of the first half, whether image i + ⌈n/2⌉ surely has independent noise.
    """
    images = len(outputs)
    # Whatever independent images have in common is fixed pattern that the model missed, not noise.
    deviations = outputs - outputs.mean(axis=0) if apart.any() else outputs
    by_window = deviations.transpose(1, 2, 0) @ deviations.transpose(1, 0, 2) / images
    overall = _steadied(by_window.mean(axis=0))
    if overall.diagonal().max() < _LEAST_NOISE_HU**2:
        raise NotMeasurableError("The images hold no noise, so no observer can fail on them.")
    whitening = np.linalg.inv(np.linalg.cholesky(overall))
    correlations = _slice_correlations((outputs @ whitening.T).reshape(images, -1), scan, apart)
    pairs = [np.count_nonzero(scan[lag:] == scan[:-lag]) for lag in range(1, len(correlations) + 1)]
    inflation = 1 + 2 * float(np.dot(pairs, correlations)) / images
    by_window /= 1 - (1 if apart.any() else PATTERN_SHARE) * inflation / images

    levels = np.log(np.einsum("ij,wij->w", whitening.T @ whitening, by_window))
    terms, place_terms = _level_terms(windows_mm), _level_terms(places_mm)
    sector = np.argsort(np.argsort(np.arctan2(*windows_mm.T))) * SECTORS // len(windows_mm)
    covariances = []
    for kept in (sector != left_out for left_out in range(-1, SECTORS)):
        trend = np.linalg.lstsq(terms[kept], levels[kept], rcond=1e-4)[0]
        shape = _steadied(np.tensordot(np.exp(-terms[kept] @ trend), by_window[kept], axes=1) / kept.sum())
        covariances.append(np.exp(place_terms @ trend)[:, None, None] * shape)
    return ChannelNoise(
        covariances=np.array(covariances), inflation=inflation, reach=int(np.sum(correlations > _SHARED))
    )


def _slice_correlations(whitened: Floats, scan: Ints, apart: Mask) -> Floats:
    """The correlation of the noise at lags of 1, 2, … slices, as far as it lasts."""
    unit = whitened / np.linalg.norm(whitened, axis=1, keepdims=True)
    half = len(apart)
    fixed = np.vecdot(unit[:half], unit[len(unit) - half :])[apart].mean() if apart.any() else 0.0
    correlations = []
    for lag in range(1, min(_LONGEST_LAG + 1, len(unit))):
        together = scan[lag:] == scan[:-lag]
        if not together.any():
            break
        correlation = (np.vecdot(unit[lag:], unit[:-lag])[together].mean() - fixed) / (1 - fixed)
        if correlation < _NEGLIGIBLE:
            break
        correlations.append(correlation)
    return np.array(correlations)


def _level_terms(points_mm: Floats) -> Floats:
    """The logarithm of the variance is quadratic in the radius, and tilted when the phantom is off the axis."""
    x, y = points_mm.T / 50
    return np.stack([np.ones_like(x), x, y, np.hypot(x, y), x**2 + y**2], axis=1)


def _steadied(covariance: Floats) -> Floats:
    """On coarse pixels the finest channels coincide. A trace of ridge, above float32's rounding, keeps an inverse."""
    return covariance + 1e-10 * np.diag(covariance.diagonal())
