"""The one pass over a scan's pixels: coarse images, outlines, and which slices show a plain cylinder."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import ndimage

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.parallel import in_parallel
from qadaemon.model.pixels import block_means, centre_and_spread, coarse_grid, coarse_images
from qadaemon.model.session import Grid, Session
from qadaemon.registration.outline import SOLID_HU, find_outlines

WALL_MM = 13.0
"""The depth below the outline that a wall may take up."""
SMALL_FIELD_MM = 160.0
"""A smaller field cuts the objects of the usual phantoms, rather than their outline."""

_COARSE_MM = 2.0
_FAINT_HU = 40.0
"""Cupping and low-contrast rods stay below this."""
_DENSE_HU = 150.0
_BUBBLES_MM2 = 300.0
_RING_MM = 7.0
_OBJECT = np.ones((3, 3), dtype=bool)
"""What is narrower than this, in coarse pixels, is a streak, a ring or a bead, and no object."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Survey:
    """The slices of one or more scans of a session. Every array but the fields has one entry for each slice."""

    session: Session
    field: Mask
    """The pixels that were reconstructed."""
    grid: Grid
    """The coarse grid."""
    coarse_field: Mask
    coarse_hu: Floats
    scan: Ints
    index: Ints
    """The slice's place in its scan."""
    z_mm: Floats
    circles_mm: Floats
    """(slice, 3): the outline's x, y and radius; NaN where none is in view."""
    solid: Mask
    """Whether it shows a round solid, or one that fills the field."""
    level_hu: Floats
    noise_hu: Floats
    """Of the coarse pixels."""
    plain: Mask
    """Whether it shows one material, apart from a wall, bubbles, beads and faint or thin marks."""
    dense: Mask
    """Whether more than a bead in it is far denser than the rest."""

    @classmethod
    def joined(cls, surveys: Sequence[Self]) -> Self:
        """The slices of several scans together."""
        names = [field.name for field in fields(cls)][4:]
        by_slice: dict[str, Any] = {name: np.concatenate([getattr(each, name) for each in surveys]) for name in names}
        return replace(
            surveys[0],
            field=np.logical_and.reduce([survey.field for survey in surveys]),
            coarse_field=np.logical_and.reduce([survey.coarse_field for survey in surveys]),
            **by_slice,
        )

    @property
    def edged(self) -> Mask:
        return ~np.isnan(self.circles_mm[:, 0])

    @property
    def field_mm(self) -> float:
        """The diameter of the reconstructed field."""
        return 2 * self.session.grid.radius_of_mm(self.field)

    @property
    def thickness_mm(self) -> float:
        """The nominal slice thickness, else the spacing of the slices."""
        steps_mm = np.diff(np.unique(self.z_mm))
        return self.session.protocol.thickness_mm or (float(np.median(steps_mm)) if steps_mm.size else 5.0)

    def image(self, at: int | np.integer[Any]) -> Floats:
        """One slice at full resolution."""
        hu: Floats = self.session.scans[self.scan[at]].hu[self.index[at]]
        return hu

    def gaps_mm(self, slices: Ints) -> Floats:
        """How far along z each slice lies beyond the stretch that these span."""
        gaps_mm: Floats = np.abs(self.z_mm - self.z_mm.clip(self.z_mm[slices].min(), self.z_mm[slices].max()))
        return gaps_mm

    def interior(self, at: int | np.integer[Any]) -> Mask:
        """The coarse pixels of one slice that are in the field and clear of any wall."""
        return _interior(self.grid, self.coarse_field, self.circles_mm[at])


def survey_scans(session: Session) -> list[Survey]:
    """A survey of each scan."""
    return list(in_parallel(partial(_survey_scan, session), range(len(session.scans))))


def _survey_scan(session: Session, number: int) -> Survey:
    volume, grid = session.scans[number], session.grid
    # Some makers fill the corners with air and declare no padding, so the rim of that circle is no outline.
    rim_mm = max(grid.x_mm[-1], grid.y_mm[-1]) - grid.dx_mm
    field = volume.in_field & grid.disc((0, 0), rim_mm)
    coarse = coarse_grid(grid, _COARSE_MM)
    coarse_field = block_means(field, grid, coarse) > 0.999
    coarse_hu, circles_mm = coarse_images(volume.hu, grid, coarse), find_outlines(volume.hu, grid, field)
    axis_mm = volume.axis_or_centre_mm
    looks = np.array(
        [
            _look(image_hu, _interior(coarse, coarse_field, circle), coarse, axis_mm, edged=not np.isnan(circle[0]))
            for image_hu, circle in zip(coarse_hu, circles_mm, strict=True)
        ]
    )
    return Survey(
        session=session,
        field=field,
        grid=coarse,
        coarse_field=coarse_field,
        coarse_hu=coarse_hu,
        scan=np.full(len(looks), number),
        index=np.arange(len(looks)),
        z_mm=np.asarray(volume.z_mm, dtype=float),
        circles_mm=circles_mm,
        solid=looks[:, 0] > 0,
        level_hu=looks[:, 1],
        noise_hu=looks[:, 2],
        plain=looks[:, 3] > 0,
        dense=looks[:, 4] > 0,
    )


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


def _interior(grid: Grid, field: Mask, circle_mm: Floats) -> Mask:
    x_mm, y_mm, radius_mm = circle_mm
    if np.isnan(radius_mm):
        x_mm, y_mm, radius_mm = 0.0, 0.0, max(grid.x_mm[-1], grid.y_mm[-1])
        # An outline too short to fit, with its wall, may cut the rim of a wide field. Inserts cut that of a small one.
        radius_mm += WALL_MM * (2 * radius_mm < SMALL_FIELD_MM)
    return field & grid.disc((x_mm, y_mm), radius_mm - WALL_MM)


def _look(
    image_hu: Floats, inside: Mask, grid: Grid, axis_mm: tuple[float, float], *, edged: bool
) -> tuple[bool, float, float, bool, bool]:
    """Whether a coarse slice is solid; its level and noise; whether it is plain; whether it holds something dense."""
    values_hu, pixel_mm2 = image_hu[inside], grid.dx_mm * grid.dy_mm
    if values_hu.size < 100 or (values_hu < SOLID_HU).mean() > (0.3 if edged else 0.15):
        return False, -1000.0, 0.0, False, False
    level_hu = centre_and_spread(values_hu[::3])[0]
    noise_hu = centre_and_spread(values_hu[2::2] - values_hu[:-2:2])[1] / np.sqrt(2)
    dense = bool((values_hu > level_hu + max(_DENSE_HU, 5 * noise_hu)).sum() * pixel_mm2 > 50)
    # A dead detector element draws a ring as dense as an insert.
    if dense and is_ring(inside & (image_hu > level_hu + max(_FAINT_HU, 5 * noise_hu)), grid, axis_mm):
        return True, level_hu, noise_hu, True, False
    # With no wall in view for it to lie against, air is an insert.
    hollow = not edged and objects_in(inside & (image_hu < SOLID_HU)).sum() * pixel_mm2 > _BUBBLES_MM2
    plain = not (dense or hollow) and is_plain(image_hu - level_hu, inside, grid, noise_hu)
    return True, level_hu, noise_hu, plain, dense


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
