"""Where a phantom lies in the image."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qadaemon.model.arrays import Floats


@dataclass(frozen=True, slots=True, kw_only=True)
class Pose:
    """A phantom's centre in the image frame. It is first mirrored (x to −x) if turned end for end, then rolled."""

    x_mm: float = 0.0
    y_mm: float = 0.0
    roll_deg: float = 0.0
    mirrored: bool = False

    @property
    def xy_mm(self) -> Floats:
        return np.array([self.x_mm, self.y_mm])

    def at(self, xy_mm: Floats) -> Self:
        """The same roll and handedness about another centre."""
        return replace(self, x_mm=float(xy_mm[0]), y_mm=float(xy_mm[1]))

    def image_from_phantom(self, points_mm: Floats) -> Floats:
        """Map points (x, y), shaped (..., 2).

        >>> Pose(x_mm=1, roll_deg=90).image_from_phantom(np.array([10.0, 0.0])).round(6)
        array([ 1., 10.])
        """
        return np.asarray(points_mm @ self._matrix.T + self.xy_mm)

    def phantom_from_image(self, points_mm: Floats) -> Floats:
        """The inverse of `image_from_phantom`."""
        return np.asarray((points_mm - self.xy_mm) @ self._matrix)

    @property
    def _matrix(self) -> Floats:
        cos, sin = np.cos(np.radians(self.roll_deg)), np.sin(np.radians(self.roll_deg))
        hand = -1.0 if self.mirrored else 1.0
        return np.array([[hand * cos, -sin], [hand * sin, cos]])
