"""A phantom as its TOML file defines it. Both the analysis and the simulator read these types.

The *phantom frame* has its origin on the phantom's axis, and the image frame's directions when the roll is zero.
"""

import math
from typing import Annotated, Self, TypeAlias

import numpy as np
from msgspec import Meta, Struct, structs

from qadaemon.model.arrays import Floats

ID_PATTERN = "^[a-z0-9][a-z0-9._-]{0,39}$"

Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=80)]
Size: TypeAlias = Annotated[float, Meta(gt=0, le=1000)]
Radius: TypeAlias = Annotated[float, Meta(ge=0, le=500)]
Offset: TypeAlias = Annotated[float, Meta(ge=-2000, le=2000)]
Angle: TypeAlias = Annotated[float, Meta(ge=-360, le=360)]
Hu: TypeAlias = Annotated[float, Meta(ge=-1100, le=50000)]


class Definition(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a TOML file, in which a misspelt key is an error."""


class Rod(Definition, frozen=True, kw_only=True):
    """A low-contrast cylinder. Where its place is not published, it is found in the high-dose reference."""

    diameter_mm: Size
    contrast_hu: Hu
    radius_mm: Radius | None = None
    angle_deg: Angle | None = None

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

    def at(self, xy_mm: Floats) -> Self:
        """This rod at a place in the phantom frame."""
        x_mm, y_mm = xy_mm
        angle_deg = math.degrees(math.atan2(y_mm, x_mm)) % 360
        return structs.replace(self, radius_mm=math.hypot(x_mm, y_mm), angle_deg=angle_deg)


class Placed(Definition, frozen=True, kw_only=True):
    """An object whose centre has a known place in the phantom frame."""

    radius_mm: Radius
    angle_deg: Angle

    @property
    def xy_mm(self) -> tuple[float, float]:
        return _xy_mm(self.radius_mm, self.angle_deg)


class Insert(Placed, frozen=True, kw_only=True):
    """A cylinder of a known material."""

    material: Name
    hu: Hu
    diameter_mm: Size
    optional: bool = False
    """Whether its place may hold something else, as a vial that is left empty does."""


class Pin(Placed, frozen=True, kw_only=True):
    """A narrow hole or pin, of any material. Distances are measured between each pin of a module and the next."""

    diameter_mm: Size
    hu: Hu


class Bead(Placed, frozen=True, kw_only=True):
    """A point source for the MTF. Distances are measured between the beads of a module too."""

    diameter_mm: Size
    z_mm: Offset | None = None
    """From the module's centre; None for a wire that runs along the module."""


class Directed(Placed, frozen=True, kw_only=True):
    """An object that is not round."""

    direction_deg: Angle
    width_mm: Size
    """Its size across that direction."""

    def points_mm(self, along_mm: Floats, across_mm: Floats) -> Floats:
        """The phantom-frame lattice (along, across, 2) at these distances from its centre."""
        offsets_mm = np.stack(np.broadcast_arrays(along_mm[:, None], across_mm), axis=-1)
        points_mm: Floats = np.array(self.xy_mm) + offsets_mm @ self._axes
        return points_mm

    def own_from_phantom(self, points_mm: Floats) -> Floats:
        """(along, across) of phantom-frame points; both shaped (..., 2)."""
        own_mm: Floats = (points_mm - np.array(self.xy_mm)) @ self._axes.T
        return own_mm

    @property
    def _axes(self) -> Floats:
        return np.array([_xy_mm(1, self.direction_deg), _xy_mm(1, self.direction_deg + 90)])


class Block(Directed, frozen=True, kw_only=True):
    """A rectangular solid, in which the module's other objects may lie. Blocks do not overlap."""

    length_mm: Size
    hu: Hu


class Bars(Directed, frozen=True, kw_only=True):
    """A group of equal bars and gaps, which alternate along its direction."""

    lp_per_cm: Size
    count: Annotated[int, Meta(ge=2, le=200)]
    hu: Hu

    @property
    def period_mm(self) -> float:
        return 10 / self.lp_per_cm

    @property
    def length_mm(self) -> float:
        return (self.count - 0.5) * self.period_mm


class Ramp(Directed, frozen=True, kw_only=True):
    """An inclined wire, or a ladder of rungs. Its image slides along its direction, from its place at z = 0."""

    slope: Size
    """How far the image slides for each mm of z."""
    length_mm: Size
    """The whole stretch that it slides over."""
    contrast_hu: Hu
    """Roughly, in a slice 1 mm thick. The analysis needs its sign, and ignores far fainter traces."""
    pitch_mm: Size | None = None
    """From rung to rung in the image; None for a wire."""
    gap_mm: Radius = 0.0
    """The width of a strip along its middle that is not read, because a marker lies there."""


class Module(Definition, frozen=True, kw_only=True):
    """A length of the phantom with one cross-section."""

    name: Name
    like: str | None = None
    """``phantom-id/module``: a module whose size, material and objects this one shares."""
    turn_deg: Angle = 0.0
    """How far those objects are turned here."""
    material: Name = "background"
    background_hu: Hu = 0.0
    uniform: bool = False
    """Whether noise and uniformity may be measured here."""
    z_mm: Offset | None = None
    length_mm: Size | None = None
    core_mm: Size | None = None
    """The diameter of the background material, where a housing or wall surrounds it."""
    housing_hu: Hu = 0.0
    rods: tuple[Rod, ...] = ()
    inserts: tuple[Insert, ...] = ()
    pins: tuple[Pin, ...] = ()
    beads: tuple[Bead, ...] = ()
    blocks: tuple[Block, ...] = ()
    bars: tuple[Bars, ...] = ()
    bars_depth_mm: Size | None = None
    """How far the bars reach along z, where that is less than the module's length."""
    ramps: tuple[Ramp, ...] = ()

    @property
    def discs(self) -> tuple[Insert | Pin, ...]:
        return (*self.inserts, *self.pins)

    @property
    def plain(self) -> bool:
        """Whether it is uniform, or holds nothing but faint rods."""
        return self.uniform or (bool(self.rods) and not self.inserts)

    def surround_hu(self, xy_mm: tuple[float, float]) -> float:
        """The material in which an object at this place lies: a block's, else the background."""
        for block in self.blocks:
            along_mm, across_mm = np.abs(block.own_from_phantom(np.array(xy_mm)))
            if along_mm < block.length_mm / 2 and across_mm < block.width_mm / 2:
                return block.hu
        return self.background_hu

    def contrast_hu(self, thing: Block | Insert | Pin | Bars) -> float:
        """An object's nominal CT number above what surrounds it."""
        return thing.hu - (self.background_hu if isinstance(thing, Block) else self.surround_hu(thing.xy_mm))


class Phantom(Definition, frozen=True, kw_only=True):
    """One model of phantom."""

    id: Annotated[str, Meta(pattern=ID_PATTERN)]
    name: Name
    family: Annotated[str, Meta(pattern=ID_PATTERN)] | None = None
    source: str = ""
    diameter_mm: Size | None = None
    """None where it comes in any size, or the size is not published."""
    other_diameters_mm: tuple[Size, ...] = ()
    """Further sizes in which a stepped phantom repeats its modules."""
    modules: Annotated[tuple[Module, ...], Meta(min_length=1, max_length=30)]

    def nearest_size_mm(self, diameter_mm: float | None) -> float | None:
        """Which of its sizes a measured outline is; the main one when no outline is in view."""
        if self.diameter_mm is None or diameter_mm is None:
            return self.diameter_mm
        return min((self.diameter_mm, *self.other_diameters_mm), key=lambda size_mm: abs(size_mm - diameter_mm))


def _xy_mm(radius_mm: float, angle_deg: float) -> tuple[float, float]:
    return radius_mm * math.cos(math.radians(angle_deg)), radius_mm * math.sin(math.radians(angle_deg))
