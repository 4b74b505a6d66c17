"""A Gaussian TTF fitted to rods of known size, where no edge has the contrast to give a TTF directly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.channels import ROI_MM, frequencies_per_mm
from qadaemon.metrics.roc import Estimate
from qadaemon.model.arrays import Floats
from qadaemon.model.disc import USUAL_TTF50_PER_MM, blurred_disc
from qadaemon.model.session import Grid

_LOG_RANGE = math.log(0.06), math.log(1.5)
_WIDEST_LOG_ERROR = 0.35
_UNMODELLED = 1.1
"""The fitted pose, pattern and noise spectrum add this much to the error, as simulation shows."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RodPatch:
    """The mean ROI of one rod alone, and the rod's offset (x, y) from its centre."""

    hu: Floats
    offset_mm: Floats
    diameter_mm: float


def gaussian_ttf(frequency_per_mm: Floats, ttf50_per_mm: float) -> Floats:
    return np.asarray(0.5 ** ((frequency_per_mm / ttf50_per_mm) ** 2))


def fit_log_ttf50(roi: Grid, rods: Sequence[RodPatch], noise_hu: Floats) -> Estimate:
    """ln TTF50, by least squares weighted with the noise spectrum, with each rod's contrast free.

    ``noise_hu`` holds background ROIs of the same mean image, shaped (window, row, column).
    """
    taper = np.sin(np.pi / 2 * np.clip(2 - 4 * roi.radii_mm(0, 0) / ROI_MM, 0, 1)).astype(np.float32) ** 2
    frequency_per_mm = np.hypot(*frequencies_per_mm(roi))
    ring = np.rint(frequency_per_mm * ROI_MM).astype(int)
    power = np.mean(np.abs(fft.rfft2(noise_hu * taper)) ** 2, axis=0) / np.sum(taper**2)
    power = (np.bincount(ring.ravel(), power.ravel()) / np.maximum(np.bincount(ring.ravel()), 1))[ring]
    # The floor keeps the fit off the frequencies that a kernel has removed, where only the model's tail is left.
    whitening = (ring > 0) / np.sqrt(power + 0.1 * power.max() + 1e-12)
    mirrored = np.where(np.arange(ring.shape[1]) > 0, 2, 1) / taper.size

    def spectrum(image: Floats) -> Floats:
        return np.asarray(fft.rfft2(image * taper) * whitening * np.sqrt(mirrored))

    def model(rod: RodPatch, log_ttf50: float) -> Floats:
        x_mm, y_mm = roi.x_mm - rod.offset_mm[0], roi.y_mm - rod.offset_mm[1]
        return spectrum(blurred_disc(x_mm, y_mm, rod.diameter_mm, math.exp(log_ttf50)))

    seen = np.array([spectrum(rod.hu) for rod in rods])
    log_ttf50 = math.log(USUAL_TTF50_PER_MM)
    for _ in range(12):
        shapes, sharper = (np.array([model(rod, log_ttf50 + step) for rod in rods]) for step in (0, 0.02))
        slopes = (sharper - shapes) / 0.02
        slopes = (slopes - shapes * _along(shapes, slopes)) * _along(shapes, seen)
        information = float(np.sum(np.abs(slopes) ** 2))
        step = float(np.clip(np.sum((slopes.conj() * seen).real) / information, -0.4, 0.4)) if information else math.inf
        log_ttf50 += step
        if abs(step) < 0.01 or not _LOG_RANGE[0] < log_ttf50 < _LOG_RANGE[1]:
            break
    if log_ttf50 > _LOG_RANGE[1]:
        raise NotMeasurableError("The rods show no blur: the noise hides it, or the kernel enhances edges.")
    error = math.sqrt(np.sum(np.abs(slopes * whitening) ** 2 * power)) / information if abs(step) < 0.1 else math.inf
    if error > _WIDEST_LOG_ERROR:
        raise NotMeasurableError(
            "The rods are too faint in this noise to show their blur. Add scans or raise the dose."
        )
    return Estimate(log_ttf50, _UNMODELLED * error)


def _along(shapes: Floats, spectra: Floats) -> Floats:
    """The multiple of each shape that best fits its spectrum."""
    products = np.sum((shapes.conj() * spectra).real, axis=(1, 2), keepdims=True)
    return np.asarray(products / np.sum(np.abs(shapes) ** 2, axis=(1, 2), keepdims=True))
