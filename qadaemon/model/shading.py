"""The fixed pattern of a uniform material: its level, cupping and rings, any of which can outweigh a faint rod."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from qadaemon.errors import NotMeasurableError
from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.session import Grid

_DEGREE = 4
_FEWEST_PIXELS = 100
_MARGIN_MM = 2.5


class Shading:
    """A linear model: any radial profile about the rotation axis, a quartic surface, and objects of free contrast.

    Parameters
    ----------
    mask
        (row, column): the pixels to fit.
    objects
        Images of unit contrast, fitted jointly so that they leak into neither the profile nor the surface.
    """

    def __init__(self, grid: Grid, mask: Mask, axis_mm: tuple[float, float], objects: Sequence[Floats] = ()) -> None:
        rows, columns = np.nonzero(mask)
        if len(rows) < _FEWEST_PIXELS:
            raise NotMeasurableError("Too little of the rods' background is in view. Widen the field of view.")
        x_mm, y_mm = grid.x_mm[columns], grid.y_mm[rows]
        rings = (np.sqrt((x_mm - axis_mm[0]) ** 2 + (y_mm - axis_mm[1]) ** 2) * 2 / grid.dx_mm).astype(np.uint16)
        order = np.argsort(rings, kind="stable")
        counts = np.bincount(rings)
        self._counts = counts[counts > 0]
        self._pixels = (rows * grid.columns + columns)[order]
        self._objects = len(objects)
        terms = [image.ravel()[self._pixels] for image in objects] + _surface(x_mm[order], y_mm[order])
        self._terms = self._less_rings(np.array(terms, dtype=np.float32))
        # About a centred axis the surface's r² and r⁴ are rings already; the cut-off drops them.
        self._inverse = np.linalg.pinv((self._terms @ self._terms.T).astype(float), rcond=1e-6, hermitian=True)

    def residual(self, image: Floats) -> Floats:
        """What the model leaves of an image; zero outside the mask."""
        return self.fit(image)[0]

    def fit(self, image: Floats) -> tuple[Floats, Floats]:
        """The least-squares residual, and each object's contrast."""
        values = self._less_rings(image.ravel()[self._pixels].astype(np.float32))
        weights = self._inverse @ (self._terms @ values)
        residual = np.zeros(image.size, dtype=np.float32)
        residual[self._pixels] = values - weights.astype(np.float32) @ self._terms
        return residual.reshape(image.shape), weights[: self._objects]

    def _less_rings(self, values: Floats) -> Floats:
        means = np.add.reduceat(values, np.cumsum(self._counts) - self._counts, axis=-1) / self._counts
        values -= np.repeat(means.astype(np.float32), self._counts, axis=-1)
        return values


def interior(usable: Mask, grid: Grid) -> Mask:
    """The mask less a margin. An outline that grazes the field darkens its rim, and one bad arc bends a whole fit."""
    size = [2 * round(_MARGIN_MM / step_mm) + 1 for step_mm in (grid.dy_mm, grid.dx_mm)]
    return np.asarray(ndimage.minimum_filter(usable, size, mode="constant"))


def _surface(x_mm: Floats, y_mm: Floats) -> list[Floats]:
    x, y = (((mm - mm.mean()) / (np.ptp(mm) / 2)).astype(np.float32) for mm in (x_mm, y_mm))
    terms, last = [], [np.ones_like(x)]
    for _ in range(_DEGREE):
        last = [*(term * x for term in last), last[-1] * y]
        terms += last
    return terms
