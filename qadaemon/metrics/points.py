"""The places of beads and pins, and the MTF from a point source."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import j0

from qadaemon.model.arrays import Floats
from qadaemon.model.pixels import centre_and_spread
from qadaemon.model.session import Grid

_SEARCH_MM = 3.5
REACH_MM = 6.0
"""How far round its defined place a spot must be in the field, whose rim would pass for one."""
_SURROUND_MM = 8.0
_WINDOW_MM = (2.5, 4.0)
"""The point spread function counts fully within the first radius, and not at all beyond the second."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Spot:
    """A small object in one image."""

    xy_mm: Floats
    snr: float


def find_spot(image_hu: Floats, grid: Grid, near_mm: Floats, diameter_mm: float) -> Spot | None:
    """The strongest bright or dark spot near a point; None at the image's border.

    Its centroid is taken under a Gaussian window that follows it, which is unbiased for any symmetric object.
    """
    if (patch := _patch(image_hu, grid, near_mm)) is None:
        return None
    contrast_hu, x_mm, y_mm = patch
    smooth_hu = ndimage.gaussian_filter(contrast_hu, max(diameter_mm / 4, 0.4) / grid.dx_mm)
    searched = np.hypot(x_mm, y_mm) < _SEARCH_MM
    peak = np.unravel_index((np.abs(smooth_hu) * searched).argmax(), smooth_hu.shape)
    x, y, sd_mm = x_mm[peak], y_mm[peak], max(diameter_mm / 2, 1.0)
    for _ in range(12):
        weights = np.sign(smooth_hu[peak]) * contrast_hu * np.exp(-((x_mm - x) ** 2 + (y_mm - y) ** 2) / (2 * sd_mm**2))
        if weights.sum() <= 0:
            return None
        x, y = (weights * x_mm).sum() / weights.sum(), (weights * y_mm).sum() / weights.sum()
    noise_hu = centre_and_spread(smooth_hu[~searched])[1] + 0.01
    return Spot(xy_mm=near_mm + np.array([x, y]), snr=float(abs(smooth_hu[peak]) / noise_hu))


def point_spectrum(image_hu: Floats, grid: Grid, xy_mm: Floats, frequency_per_mm: Floats) -> Floats:
    """The Fourier transform about a point, averaged over direction: Σ HU(r) J₀(2π f r). Zero at the border."""
    if (patch := _patch(image_hu, grid, xy_mm)) is None:
        return np.zeros_like(frequency_per_mm)
    contrast_hu, radii_mm = patch[0], np.hypot(*patch[1:])
    inside = radii_mm < _WINDOW_MM[1]
    window = np.cos(np.interp(radii_mm[inside], _WINDOW_MM, (0, np.pi / 2))) ** 2
    spectrum: Floats = j0(2 * np.pi * np.outer(frequency_per_mm, radii_mm[inside])) @ (contrast_hu[inside] * window)
    return spectrum


def source_spectrum(frequency_per_mm: Floats, diameter_mm: float, *, sphere: bool) -> Floats:
    """The transform of the bead or wire itself, to second order, which holds while it is under half a period wide."""
    return np.exp(-((np.pi * diameter_mm * frequency_per_mm) ** 2) / (10 if sphere else 8))


def _patch(image_hu: Floats, grid: Grid, xy_mm: Floats) -> tuple[Floats, Floats, Floats] | None:
    """The pixels about a point less their surround, with their x and y from it."""
    x_mm, y_mm = grid.x_mm - xy_mm[0], grid.y_mm - xy_mm[1]
    if min(-x_mm[0], x_mm[-1], -y_mm[0], y_mm[-1]) < _SURROUND_MM:
        return None
    columns, rows = np.abs(x_mm) < _SURROUND_MM, np.abs(y_mm) < _SURROUND_MM
    patch_hu, (x_mm, y_mm) = image_hu[np.ix_(rows, columns)].astype(float), np.meshgrid(x_mm[columns], y_mm[rows])
    return patch_hu - np.median(patch_hu[np.hypot(x_mm, y_mm) > _WINDOW_MM[1]]), x_mm, y_mm
