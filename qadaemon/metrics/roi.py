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
    means, sds, note, discs = [], [], "", {}
    for image, (row, column) in zip(hu, np.rint(grid.index_from_image(centres_mm)).astype(int), strict=True):
        if (row, column) not in discs:
            discs[row, column] = _disc(grid, row, column, diameter_mm, allowed)
        box, disc = discs[row, column]
        values = image[box][disc]
        mean, sd = values.mean(), values.std()
        # A bubble inflates the SD, but its depth stays above twice that until it fills a fifth of the disc.
        if max(mean - values.min(), values.max() - mean) > max(min(_OUTLIER_SDS * sd, 300), _FAINTEST_SPECK_HU):
            median, spread = centre_and_spread(values)
            odd = disc & (np.abs(image[box] - median) > max(_OUTLIER_SDS * spread, _FAINTEST_SPECK_HU))
            kept = disc & ~ndimage.binary_dilation(odd, iterations=int(np.ceil(2 / grid.dx_mm)))
            if odd.any() and kept.sum() > disc.sum() / 4:
                mean, sd = image[box][kept].mean(), image[box][kept].std()
                note = "A bubble or a speck was left out of the ROI."
        # Where the scanner clips air at the end of its scale, the noise has one tail only.
        if mean < -950 and (values == values.min()).mean() > 0.02:
            mean = np.median(values)
        means.append(mean)
        sds.append(sd)
    return DiscStatistics(mean_hu=np.array(means, dtype=float), sd_hu=np.array(sds, dtype=float), note=note)


def mean_half_width(values: Floats) -> float | None:
    """Half the 95% interval of the mean of one value from each image."""
    return jackknife_half_width(lambda sums: sums[0] / sums[1], np.stack([values, np.ones_like(values)], axis=1))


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
        if disc.sum() * grid.dx_mm * grid.dy_mm >= np.pi * diameter_mm**2 / 8:
            return box, disc
    raise NotMeasurableError("Over half of its ROI lies outside the field of view, or in a bubble.")
