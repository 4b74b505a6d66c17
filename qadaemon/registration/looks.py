"""Judges one coarse slice by itself: whether it is solid, and whether it shows one material."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.pixels import centre_and_spread
from qadaemon.model.session import Grid
from qadaemon.registration.outline import SOLID_HU

_FAINT_HU = 40.0
"""Cupping and low-contrast rods stay below this."""
_SPECK_HU = 75.0
"""Above the contrast of any low-contrast rod."""
_DENSE_HU = 150.0
_BUBBLES_MM2, _SPECK_MM2 = 300.0, 100.0
_RING_MM = 7.0
_SLENDER = 0.1
"""The area of a streak, or of the sliver that a field cuts from a wall, over its length squared. A disc's is 0.4."""
_OBJECT = np.ones((3, 3), dtype=bool)
"""What is narrower than this, in coarse pixels, is a streak, a ring or a bead, and no object."""


class Look(NamedTuple):
    """One slice's entries in a `Survey`."""

    solid: bool
    level_hu: float = -1000.0
    noise_hu: float = 0.0
    plain: bool = False
    dense: bool = False


def look(image_hu: Floats, inside: Mask, grid: Grid, axis_mm: tuple[float, float], *, edged: bool, small: bool) -> Look:
    """Of the pixels ``inside``. A ``small`` field shows only a part of whatever was scanned."""
    values_hu, pixel_mm2 = image_hu[inside], grid.dx_mm * grid.dy_mm
    if values_hu.size < 100 or (values_hu < SOLID_HU).mean() > (0.3 if edged else 0.15):
        return Look(solid=False)
    level_hu = centre_and_spread(values_hu[::3])[0]
    noise_hu = centre_and_spread(values_hu[2::2] - values_hu[:-2:2])[1] / np.sqrt(2)
    cut = False
    if small and not edged:
        inside, cut = _clear_of_rim(np.abs(image_hu - level_hu) > speck_hu(noise_hu), inside, grid, axis_mm)
        values_hu = image_hu[inside]
    dense = bool((values_hu > level_hu + max(_DENSE_HU, 5 * noise_hu)).sum() * pixel_mm2 > 50)
    # A dead detector element draws a ring as dense as an insert.
    if dense and is_ring(inside & (image_hu > level_hu + max(_FAINT_HU, 5 * noise_hu)), grid, axis_mm):
        return Look(True, level_hu, noise_hu, plain=not cut)
    # With no wall in view for it to lie against, air is an insert.
    hollow = not edged and objects_in(inside & (image_hu < SOLID_HU)).sum() * pixel_mm2 > _BUBBLES_MM2
    plain = not (dense or hollow or cut) and is_plain(image_hu - level_hu, inside, grid, noise_hu)
    return Look(True, level_hu, noise_hu, plain, dense)


def speck_hu(noise_hu: float) -> float:
    """The contrast that neither this noise nor a low-contrast rod gives a coarse pixel."""
    return max(_SPECK_HU, 6 * noise_hu)


def objects_in(marked: Mask) -> Mask:
    """The marked coarse pixels that belong to something wider than a streak, a ring or a bead."""
    objects: Mask = ndimage.binary_opening(marked, _OBJECT) if marked.sum() >= _OBJECT.size else marked & False
    return objects


def is_ring(marked: Mask, grid: Grid, axis_mm: tuple[float, float]) -> bool:
    """Whether the marked coarse pixels form one thin, closed circle about the rotation axis, as no insert does."""
    rows, columns = np.nonzero(marked)
    points_mm = grid.x_mm[columns] - axis_mm[0] + 1j * (grid.y_mm[rows] - axis_mm[1])
    radii_mm, angles = np.abs(points_mm), np.sort(np.angle(points_mm))
    gap_mm = np.diff(angles, append=angles[0] + 2 * np.pi).max() * radii_mm.mean()
    return bool(np.ptp(radii_mm) < min(_RING_MM, radii_mm.mean()) and gap_mm < _RING_MM)


def is_plain(contrast_hu: Floats, inside: Mask, grid: Grid, noise_hu: float) -> bool:
    """Whether these pixels of a coarse slice, less its level, hold nothing but bubbles and faint or thin marks."""
    if 3 * noise_hu > _FAINT_HU:
        # In heavy noise an insert shows only in the mean of several pixels.
        contrast_hu = ndimage.uniform_filter(contrast_hu * inside, 3)
    marked = inside & (np.abs(contrast_hu) > max(_FAINT_HU, 1.2 * noise_hu))
    if (count := np.count_nonzero(marked)) < _OBJECT.size:
        return True
    if count > 0.15 * inside.sum() or objects_in(marked & (contrast_hu > 0)).any():
        return False
    # An air pocket of any size lies against the wall.
    labels = ndimage.label(dark := objects_in(marked & (contrast_hu < 0)))[0]
    pockets = np.isin(labels, labels[~ndimage.binary_erosion(inside) & (contrast_hu < SOLID_HU)])
    return bool((dark & ~pockets).sum() * grid.dx_mm * grid.dy_mm < _BUBBLES_MM2)


def _clear_of_rim(marked: Mask, field: Mask, grid: Grid, axis_mm: tuple[float, float]) -> tuple[Mask, bool]:
    """A small field less any sliver of a wall at its rim, and whether it shows an object, however little of it.

    With no outline to say that this is a water phantom, only a speck clear of the rim may be a bubble.
    """
    if not (marked := marked & field).any():
        return field, False
    labels = ndimage.label(marked, _OBJECT)[0]
    at_rim = set(labels[~ndimage.binary_erosion(field, _OBJECT)].tolist())
    inside, cut = field.copy(), False
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        part = labels[box] == label
        size = int(part.sum())
        slender = size < _SLENDER * (part.shape[0] ** 2 + part.shape[1] ** 2)
        if slender and label in at_rim:
            inside &= ~ndimage.binary_dilation(labels == label, _OBJECT)
        elif label in at_rim:
            cut |= size > 2
        elif not slender and size * grid.dx_mm * grid.dy_mm > _SPECK_MM2:
            cut |= not is_ring(labels == label, grid, axis_mm)
    return inside, cut
