"""The one pass over a scan's pixels: coarse images, outlines, and which slices show a plain cylinder."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.parallel import in_parallel
from qadaemon.model.pixels import block_means, coarse_grid, coarse_images
from qadaemon.model.session import Grid, Session
from qadaemon.registration.looks import look
from qadaemon.registration.outline import find_outlines

WALL_MM = 13.0
"""The depth below the outline that a wall may take up."""
SMALL_FIELD_MM = 160.0
"""A smaller field cuts the objects of the usual phantoms, rather than their outline."""

_COARSE_MM = 2.0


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

    def is_close_up(self, slices: Ints | slice = slice(None)) -> bool:
        """Whether these slices show no outline, in a field so small that it may hide what sets a phantom apart."""
        return self.field_mm < SMALL_FIELD_MM and not self.edged[slices].any()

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
        return _interior(self.grid, self.coarse_field, self.circles_mm[at], self.field_mm)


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
    field_mm = 2 * grid.radius_of_mm(field)
    judge = partial(look, grid=coarse, axis_mm=volume.axis_or_centre_mm, small=field_mm < SMALL_FIELD_MM)
    looks = np.array(
        [
            judge(image_hu, _interior(coarse, coarse_field, circle, field_mm), edged=not np.isnan(circle[0]))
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


def _interior(grid: Grid, field: Mask, circle_mm: Floats, field_mm: float) -> Mask:
    x_mm, y_mm, radius_mm = circle_mm
    if not np.isnan(radius_mm):
        return field & grid.disc((x_mm, y_mm), radius_mm - WALL_MM)
    # An outline too short to fit, with its wall, may cut the rim of a wide field. Inserts cut that of a small one.
    return field if field_mm < SMALL_FIELD_MM else field & grid.disc((0, 0), field_mm / 2 - WALL_MM)
