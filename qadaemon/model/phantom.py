"""A phantom as its TOML file defines it. Both the analysis and the simulator read these types.

The *phantom frame* has its origin on the phantom's axis, and the image frame's directions when the roll is zero.
"""

import math

from msgspec import Struct


class Definition(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a TOML file, in which a misspelt key is an error."""


class Rod(Definition, frozen=True, kw_only=True):
    """A low-contrast cylinder. Where its place is not published, it is found in the high-dose reference."""

    diameter_mm: float
    contrast_hu: float
    radius_mm: float | None = None
    angle_deg: float | None = None

    @property
    def name(self) -> str:
        """The rod as a measurement's target.

        >>> Rod(diameter_mm=5, contrast_hu=-25).name
        '5mm_-25HU'
        """
        return f"{self.diameter_mm:g}mm_{self.contrast_hu:g}HU"

    @property
    def xy_mm(self) -> tuple[float, float] | None:
        if self.radius_mm is None or self.angle_deg is None:
            return None
        return _xy_mm(self.radius_mm, self.angle_deg)


class Insert(Definition, frozen=True, kw_only=True):
    """A cylinder of a known material."""

    material: str
    hu: float
    diameter_mm: float
    radius_mm: float
    angle_deg: float

    @property
    def xy_mm(self) -> tuple[float, float]:
        return _xy_mm(self.radius_mm, self.angle_deg)


class Module(Definition, frozen=True, kw_only=True):
    """A length of the phantom with one cross-section."""

    name: str
    background_hu: float = 0.0
    uniform: bool = False
    """Whether noise and uniformity may be measured here."""
    z_mm: float | None = None
    length_mm: float | None = None
    rods: tuple[Rod, ...] = ()
    inserts: tuple[Insert, ...] = ()


class Phantom(Definition, frozen=True, kw_only=True):
    """One model of phantom."""

    id: str
    name: str
    family: str | None = None
    source: str = ""
    diameter_mm: float | None = None
    """None where it comes in any size, or the size is not published."""
    modules: tuple[Module, ...]


def _xy_mm(radius_mm: float, angle_deg: float) -> tuple[float, float]:
    return radius_mm * math.cos(math.radians(angle_deg)), radius_mm * math.sin(math.radians(angle_deg))
