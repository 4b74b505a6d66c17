"""Finds the pixels outside the reconstructed field.

Value alone cannot: makers pad without saying so, and GE may pad with a value that real air also takes. Padding is
what has the value and also the place.
"""

from functools import lru_cache

import numpy as np

from qadaemon.model.arrays import Mask
from qadaemon.model.image import Slice

_BELOW_ANY_AIR_HU = -1400
_DENSEST_AIR_HU = -900


def padding_of(image: Slice) -> Mask | None:
    """True where a pixel is padding; None if none is."""
    stored = image.stored
    corner = int(stored[:: len(stored) - 1, :: stored.shape[1] - 1].min())
    corner_hu = corner * image.slope + image.intercept_hu
    declared = image.padding is not None and image.padding[0] <= corner <= image.padding[1]
    if corner_hu < _BELOW_ANY_AIR_HU:
        suspect = stored < int((_BELOW_ANY_AIR_HU - image.intercept_hu) / image.slope)
    elif declared and image.padding:
        suspect = (stored >= image.padding[0]) & (stored <= image.padding[1])
    else:
        suspect = stored == corner
    stated = declared or corner_hu < _BELOW_ANY_AIR_HU
    beyond, rim = _outside_circle(stored.shape, 1.0), _outside_circle(stored.shape, -1.0)
    if not (beyond & ~suspect).any():
        # A field that is much smaller than the image shows as suspects joined to the sides, well inside the circle.
        inner = suspect & ~rim
        if np.count_nonzero(inner) < stored.size / 500 or np.count_nonzero(_from_sides(suspect) & inner) < len(stored):
            return suspect & rim
        if not stated:
            return suspect & rim if corner_hu < _DENSEST_AIR_HU else None
    return _from_sides(suspect) if stated else None


@lru_cache(maxsize=8)
def _outside_circle(shape: tuple[int, int], margin: float) -> Mask:
    rows, columns = (np.arange(size) - (size - 1) / 2 for size in shape)
    return np.asarray(np.hypot(columns, rows[:, None]) > max(shape) / 2 + margin)


def _from_sides(suspect: Mask) -> Mask:
    """The runs that reach the left or right side. A field is convex, so all of its padding does."""
    left = np.logical_and.accumulate(suspect, axis=1)
    return np.asarray(left | np.logical_and.accumulate(suspect[:, ::-1], axis=1)[:, ::-1])
