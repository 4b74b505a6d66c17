"""Mean and noise in circular ROIs, with bubbles left out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.jackknife import jackknife_half_width
from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.pixels import centre_and_spread
from qadaemon.model.session import Grid

_OUTLIER_SDS = 6.5
"""Gaussian noise passes this once in 10¹⁰ pixels."""
_FAINTEST_SPECK_HU = 40.0
_ENOUGH_MM2 = 300.0
_SPECK_NOTE = "A bubble or a speck was left out of the ROI."


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class DiscStatistics:
    """One circular ROI in each of several images."""

    mean_hu: Floats
    sd_hu: Floats
    note: str
    """Says so if a bubble or a speck had to be left out."""


def disc_statistics(
    hu: Iterable[Floats], grid: Grid, centres_mm: Floats, diameter_mm: float, allowed: Mask | None = None
) -> DiscStatistics:
    """Mean and standard deviation in a disc about ``centres_mm`` (image, 2) of each image (image, row, column).

    Only ``allowed`` pixels count, and bubbles are left out together with their blurred rims.
    """
    images, pixels = list(hu), np.rint(grid.index_from_image(centres_mm)).astype(int)
    means_hu, sds_hu, note = np.empty(len(images)), np.empty(len(images)), ""
    for row, column in np.unique(pixels, axis=0):
        box, disc = _disc(grid, row, column, diameter_mm, allowed)
        chosen = np.flatnonzero((pixels == (row, column)).all(axis=1))
        values_hu = np.array([images[image][box][disc] for image in chosen])
        mean_hu, sd_hu, lowest_hu = values_hu.mean(axis=1), values_hu.std(axis=1), values_hu.min(axis=1)
        # A bubble inflates the SD, which must not hide it.
        reach_hu = (_OUTLIER_SDS * sd_hu).clip(_FAINTEST_SPECK_HU, 300)
        for at in np.flatnonzero(np.maximum(mean_hu - lowest_hu, values_hu.max(axis=1) - mean_hu) > reach_hu):
            if (kept_hu := _without_specks(images[chosen[at]][box], disc, grid)) is not None:
                mean_hu[at], sd_hu[at], note = kept_hu.mean(), kept_hu.std(), _SPECK_NOTE
        # Where the scanner clips air at the end of its scale, the noise has one tail only.
        for at in np.flatnonzero(mean_hu < -950):
            if (values_hu[at] == lowest_hu[at]).mean() > 0.02:
                mean_hu[at] = np.median(values_hu[at])
        means_hu[chosen], sds_hu[chosen] = mean_hu, sd_hu
    return DiscStatistics(mean_hu=means_hu, sd_hu=sds_hu, note=note)


def mean_half_width(values: Floats) -> float | None:
    """Half the 95% interval of the mean of one value from each image."""
    return jackknife_half_width(lambda sums: sums[0] / sums[1], np.stack([values, np.ones_like(values)], axis=1))


def _without_specks(patch_hu: Floats, disc: Mask, grid: Grid) -> Floats | None:
    """The disc's pixels that are 2 mm clear of any outlier; None if there is no outlier."""
    median_hu, spread_hu = centre_and_spread(patch_hu[disc])
    odd = disc & (np.abs(patch_hu - median_hu) > max(_OUTLIER_SDS * spread_hu, _FAINTEST_SPECK_HU))
    if not odd.any():
        return None
    kept = disc & ~ndimage.binary_dilation(odd, iterations=int(np.ceil(2 / grid.dx_mm)))
    return np.asarray(patch_hu[kept if kept.sum() > disc.sum() / 4 else disc & ~odd])


def _disc(
    grid: Grid, row: int, column: int, diameter_mm: float, allowed: Mask | None
) -> tuple[tuple[slice, slice], Mask]:
    dy_mm, dx_mm = (np.arange(grid.rows) - row) * grid.dy_mm, (np.arange(grid.columns) - column) * grid.dx_mm
    rows, columns = (np.flatnonzero(np.abs(offsets) <= diameter_mm / 2) for offsets in (dy_mm, dx_mm))
    if rows.size and columns.size:
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        disc = np.hypot(dy_mm[rows, None], dx_mm[columns]) <= diameter_mm / 2
        if allowed is not None:
            disc &= allowed[box]
        if disc.sum() * grid.dx_mm * grid.dy_mm >= min(np.pi * diameter_mm**2 / 8, _ENOUGH_MM2):
            return box, disc
    raise NotMeasurableError("Over half of its ROI lies outside the field of view, or in a bubble.")
