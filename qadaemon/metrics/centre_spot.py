"""A bright or dark spot on the rotation axis: the ring that a central detector element draws."""

import numpy as np

from qadaemon.metrics.artefact import Artefact
from qadaemon.model.arrays import Mask
from qadaemon.model.images import Images
from qadaemon.model.pixels import centre_and_spread
from qadaemon.model.session import Grid

_CELL_MM, _CELLS = 2.0, 15
_LEAST_Z, _LEAST_HU = 6.5, 8.0
_OBJECT_HU = 400.0
"""Beyond this it is a bubble or a wire."""


def find_centre_spots(images: Images, grid: Grid, field: Mask, axis_mm: tuple[float, float]) -> tuple[Artefact, ...]:
    """In each image, the mean of a square on the axis against those of the squares about it."""
    side = max(round(_CELL_MM / grid.dx_mm), 2)
    top, left = np.rint(grid.index_from_image(np.array(axis_mm)) - (side * _CELLS - 1) / 2).astype(int).tolist()
    rows, columns = slice(top, top + side * _CELLS), slice(left, left + side * _CELLS)
    if min(top, left) < 0 or np.count_nonzero(field[rows, columns]) < (side * _CELLS) ** 2:
        return ()
    means_hu = images[:, rows, columns].reshape(-1, _CELLS, side, _CELLS, side).sum(axis=2).sum(axis=3) / side**2
    spots = []
    for image, cells_hu in enumerate(means_hu):
        level_hu, error_hu = centre_and_spread(cells_hu)
        amplitude_hu = float(cells_hu[_CELLS // 2, _CELLS // 2]) - level_hu
        if max(_LEAST_HU, _LEAST_Z * error_hu) < abs(amplitude_hu) < _OBJECT_HU:
            spots.append(Artefact(image, "spot", amplitude_hu, error_hu, 0.0))
    return tuple(spots)
