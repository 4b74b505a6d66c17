"""Images in HU with their geometry: one scan, and a session of repeats.

The *image frame* has its origin at the centre of the image, x along the columns to the right and y along the rows
downward, in mm. Angles run from +x toward +y, so 90° is 6 o'clock.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

import numpy as np

from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.arrays import Floats, Mask

Role: TypeAlias = Literal["routine", "reference"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Grid:
    """The pixels of an image. Index 0 is the centre of the first pixel."""

    rows: int
    columns: int
    dy_mm: float
    dx_mm: float

    @property
    def x_mm(self) -> Floats:
        """Each column's x in the image frame."""
        return (np.arange(self.columns) - (self.columns - 1) / 2) * self.dx_mm

    @property
    def y_mm(self) -> Floats:
        """Each row's y in the image frame."""
        return (np.arange(self.rows) - (self.rows - 1) / 2) * self.dy_mm

    def index_from_image(self, points_mm: Floats) -> Floats:
        """Fractional (row, column) of image-frame points (x, y); both shaped (..., 2)."""
        centre = np.array([self.rows - 1, self.columns - 1]) / 2
        return np.asarray(np.asarray(points_mm)[..., ::-1] / np.array([self.dy_mm, self.dx_mm]) + centre)

    def radii_mm(self, x_mm: float, y_mm: float) -> Floats:
        """Each pixel's distance from a point of the image frame, shaped (row, column)."""
        return np.asarray(np.sqrt((self.x_mm - x_mm) ** 2 + (self.y_mm - y_mm)[:, None] ** 2))

    def radius_of_mm(self, pixels: Mask) -> float:
        """That of a disc as large as these pixels."""
        return float(np.sqrt(np.count_nonzero(pixels) * self.dx_mm * self.dy_mm / np.pi))

    def disc(self, xy_mm: Floats | tuple[float, float], radius_mm: float) -> Mask:
        """The pixels within a radius of a point of the image frame."""
        x_mm, y_mm = self.x_mm - xy_mm[0], self.y_mm - xy_mm[1]
        return np.asarray(x_mm**2 < (max(radius_mm, 0) ** 2 - y_mm**2)[:, None])


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Volume:
    """One scan: an independent acquisition, with its slices in order of z."""

    hu: Floats
    """float32, shaped (slice, row, column). Padding reads −1000."""
    z_mm: Floats
    grid: Grid
    in_field: Mask
    """(row, column): false where any slice is padding. No ROI may hold such a pixel."""
    acquired_at: datetime
    axis_mm: tuple[float, float] | None = None
    """The rotation axis in the image frame, where the headers give it."""
    ctdi_vol_mgy: float | None = None
    ctdi_phantom_mm: int | None = None
    """160 or 320: the dosimetry phantom that ``ctdi_vol_mgy`` refers to."""
    exposure_mas: float | None = None

    @property
    def axis_or_centre_mm(self) -> tuple[float, float]:
        return self.axis_mm or (0.0, 0.0)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Session:
    """Repeat scans on one scanner under one protocol, in order of acquisition. All share one grid."""

    scanner: Scanner
    protocol: Protocol
    scans: tuple[Volume, ...]
    role: Role = "routine"
    software: str = ""
    """The scanner's software version."""
    untrended: str = ""
    """Why these images must stay off the trends, such as lossy compression; empty when they may join."""

    @property
    def acquired_at(self) -> datetime:
        return self.scans[0].acquired_at

    @property
    def grid(self) -> Grid:
        return self.scans[0].grid
