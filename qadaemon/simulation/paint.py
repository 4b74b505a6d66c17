"""Draws a phantom's slices, blurred exactly by a Gaussian and sampled at the pixel centres.

Along z a slice takes in its thickness evenly, and nothing beyond.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import chndtr, ndtr

from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Block, Directed, Module, Phantom, Ramp
from qadaemon.model.pose import Pose
from qadaemon.model.session import Grid
from qadaemon.simulation.setup import Imaging, Placement

AIR_HU = -1000.0
_MODULE_LENGTH_MM = 40.0
_TUNGSTEN_HU = 200_000.0
_COUCH_HU, _COUCH_MM = 200.0, 12.0


def paint(phantom: Phantom, imaging: Imaging, placement: Placement, z_mm: Floats, blur_sd_mm: float) -> Floats:
    """Noise-free slices at table positions ``z_mm``, shaped (slice, row, column).

    A module with no published place is 40 mm long and follows the one before it; the first is centred on z = 0.
    A gap between two modules is filled with their background materials.
    """
    grid, thickness_mm = imaging.grid, imaging.thickness_mm
    slices_hu = np.full((len(z_mm), grid.rows, grid.columns), AIR_HU, dtype=np.float32)
    diameter_mm = phantom.diameter_mm or placement.diameter_mm

    @cache
    def layer(draw: Callable[["_Canvas", Module], None], module: Module, pose: Pose) -> Floats:
        canvas = _Canvas(np.zeros((grid.rows, grid.columns), dtype=np.float32), grid, pose, blur_sd_mm)
        draw(canvas, module)
        return canvas.hu

    def body(canvas: _Canvas, module: Module) -> None:
        _draw_body(canvas, module, diameter_mm, placement)

    for slice_hu, z in zip(slices_hu, z_mm, strict=True):
        pose = replace(placement.pose, y_mm=placement.pose.y_mm + z * np.tan(np.radians(placement.tilt_deg)))
        canvas, own_z_mm = _Canvas(slice_hu, grid, pose, blur_sd_mm), -z if pose.mirrored else z
        for module, centre_mm, (start_mm, end_mm) in _stretches(phantom):
            half_mm = (module.length_mm or _MODULE_LENGTH_MM) / 2
            bars_mm = module.bars_depth_mm / 2 if module.bars_depth_mm else half_mm
            at_mm = own_z_mm - centre_mm
            parts = ((body, start_mm, end_mm), (_draw_objects, -half_mm, half_mm), (_draw_bars, -bars_mm, bars_mm))
            for draw, low_mm, high_mm in parts[: 3 if module.bars else 2]:
                if share := float(_overlap_mm(at_mm, thickness_mm, low_mm, high_mm)) / thickness_mm:
                    slice_hu += share * layer(draw, module, pose)
            if abs(at_mm) < half_mm + thickness_mm / 2:
                _draw_markers(canvas, module, at_mm, thickness_mm)
        if placement.couch:
            top_mm = pose.y_mm + diameter_mm / 2
            couch = Block(
                radius_mm=top_mm + _COUCH_MM / 2, angle_deg=90, direction_deg=0, length_mm=400, width_mm=_COUCH_MM, hu=0
            )
            replace(canvas, pose=Pose()).strips(couch, [0.0], 400, _COUCH_HU - AIR_HU)
    return slices_hu


def phantom_slices_mm(phantom: Phantom, thickness_mm: float) -> Floats:
    """Table positions of contiguous slices that lie within the phantom, one of them at z = 0."""
    ends_mm = [centre_mm + end_mm for _, centre_mm, stretch_mm in _stretches(phantom) for end_mm in stretch_mm]
    return thickness_mm * np.arange(np.ceil(min(ends_mm) / thickness_mm + 0.5), max(ends_mm) / thickness_mm - 0.499)


def rod_places_mm(module: Module) -> Floats:
    """Each rod's (x, y) in the phantom frame. Unpublished places are arbitrary here: no analysis may rely on them."""
    ring_mm = 65.0 if any(rod.xy_mm for rod in module.rods) else 35.0
    angles = np.radians(10 + 88 * np.arange(len(module.rods)))
    arbitrary_mm = ring_mm * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return np.array([rod.xy_mm or place for rod, place in zip(module.rods, arbitrary_mm, strict=True)])


@dataclass(frozen=True, eq=False)
class _Canvas:
    """An image to which shapes of the phantom frame are added."""

    hu: Floats
    grid: Grid
    pose: Pose
    blur_sd_mm: float

    def disc(self, xy_mm: tuple[float, float] | Floats, diameter_mm: float, hu: float) -> None:
        """A disc under a Gaussian blur is the CDF of a noncentral χ² with two degrees of freedom."""
        if not hu:
            return
        radius_mm, reach_mm = diameter_mm / 2, 6 * self.blur_sd_mm
        profile_mm = np.linspace(max(radius_mm - reach_mm, 0), radius_mm + reach_mm, 400)
        profile = chndtr((radius_mm / self.blur_sd_mm) ** 2, 2, (profile_mm / self.blur_sd_mm) ** 2)
        box, x_mm, y_mm = self._around(xy_mm, profile_mm[-1])
        self.hu[box] += hu * np.interp(np.sqrt(x_mm**2 + y_mm**2), profile_mm, profile, right=0)

    def strips(self, frame: Directed, centres_mm: Floats | list[float], length_mm: float, hu: Floats | float) -> None:
        """Rectangles of the frame's width, at these distances along its direction."""
        reach_mm = np.abs(centres_mm).max() + length_mm / 2 + 6 * self.blur_sd_mm
        box, x_mm, y_mm = self._around(frame.xy_mm, reach_mm + frame.width_mm / 2)
        angle = np.radians(frame.direction_deg)
        dx, dy = self.pose.image_from_phantom(np.array([np.cos(angle), np.sin(angle)])) - (
            self.pose.x_mm,
            self.pose.y_mm,
        )
        axis_mm = np.arange(-reach_mm, reach_mm, self.blur_sd_mm / 20)
        profile_hu = (self._box(axis_mm[:, None] - centres_mm, length_mm) * hu).sum(axis=1)
        self.hu[box] += np.interp(x_mm * dx + y_mm * dy, axis_mm, profile_hu) * self._box(
            y_mm * dx - x_mm * dy, frame.width_mm
        )

    def _box(self, offsets_mm: Floats, size_mm: float) -> Floats:
        share: Floats = ndtr((offsets_mm + size_mm / 2) / self.blur_sd_mm) - ndtr(
            (offsets_mm - size_mm / 2) / self.blur_sd_mm
        )
        return share

    def _around(
        self, xy_mm: tuple[float, float] | Floats, reach_mm: float
    ) -> tuple[tuple[slice, slice], Floats, Floats]:
        """The pixels within reach of a point, and their x and y from it."""
        centre_mm = self.pose.image_from_phantom(np.array(xy_mm))
        x_mm, y_mm = self.grid.x_mm - centre_mm[0], self.grid.y_mm - centre_mm[1]
        columns, rows = (slice(*np.searchsorted(axis_mm, [-reach_mm, reach_mm])) for axis_mm in (x_mm, y_mm))
        return (rows, columns), x_mm[columns], y_mm[rows, None]


def _stretches(phantom: Phantom) -> Iterator[tuple[Module, float, tuple[float, float]]]:
    """Each module with its centre, and from there the ends of its background material."""
    placed = [(index * _MODULE_LENGTH_MM if m.z_mm is None else m.z_mm, m) for index, m in enumerate(phantom.modules)]
    placed.sort(key=lambda pair: pair[0])
    halves_mm = [(module.length_mm or _MODULE_LENGTH_MM) / 2 for _, module in placed]
    gaps_mm = [0.0, *(np.diff([z_mm for z_mm, _ in placed]) - halves_mm[1:] - halves_mm[:-1]), 0.0]
    for index, (z_mm, module) in enumerate(placed):
        yield module, z_mm, (-halves_mm[index] - gaps_mm[index] / 2, halves_mm[index] + gaps_mm[index + 1] / 2)


def _overlap_mm(at_mm: float, thickness_mm: float, low_mm: Floats | float, high_mm: Floats | float) -> Floats:
    """How much of a slice lies between two planes."""
    overlap_mm = np.minimum(at_mm + thickness_mm / 2, high_mm) - np.maximum(at_mm - thickness_mm / 2, low_mm)
    return np.asarray(np.maximum(overlap_mm, 0))


def _draw_body(canvas: _Canvas, module: Module, diameter_mm: float, placement: Placement) -> None:
    core_mm = module.core_mm or diameter_mm - 2 * placement.wall_mm
    outer_hu = module.housing_hu if module.core_mm else placement.wall_hu if placement.wall_mm else module.background_hu
    canvas.disc((0, 0), diameter_mm, outer_hu - AIR_HU)
    canvas.disc((0, 0), core_mm, module.background_hu - outer_hu)


def _draw_objects(canvas: _Canvas, module: Module) -> None:
    for block in module.blocks:
        canvas.strips(block, [0.0], block.length_mm, block.hu - module.background_hu)
    for disc in module.discs:
        canvas.disc(disc.xy_mm, disc.diameter_mm, disc.hu - module.surround_hu(disc.xy_mm))
    for rod, xy_mm in zip(module.rods, rod_places_mm(module), strict=True):
        canvas.disc(xy_mm, rod.diameter_mm, rod.contrast_hu)
    for wire in (bead for bead in module.beads if bead.z_mm is None):
        canvas.disc(wire.xy_mm, wire.diameter_mm, _TUNGSTEN_HU)


def _draw_bars(canvas: _Canvas, module: Module) -> None:
    for bars in module.bars:
        centres_mm = (np.arange(bars.count) - (bars.count - 1) / 2) * bars.period_mm
        canvas.strips(bars, centres_mm, bars.period_mm / 2, bars.hu - module.surround_hu(bars.xy_mm))


def _draw_markers(canvas: _Canvas, module: Module, at_mm: float, thickness_mm: float) -> None:
    """Beads and ramps, which change from slice to slice. A bead is drawn as a cylinder of its volume."""
    for bead in module.beads:
        if bead.z_mm is not None:
            inside_mm = _overlap_mm(
                at_mm, thickness_mm, bead.z_mm - bead.diameter_mm / 3, bead.z_mm + bead.diameter_mm / 3
            )
            canvas.disc(bead.xy_mm, bead.diameter_mm, _TUNGSTEN_HU * float(inside_mm) / thickness_mm)
    for ramp in module.ramps:
        _draw_ramp(canvas, ramp, at_mm, thickness_mm)


def _draw_ramp(canvas: _Canvas, ramp: Ramp, at_mm: float, thickness_mm: float) -> None:
    """A wire is a ladder whose rungs touch."""
    pitch_mm = ramp.pitch_mm or 0.1
    rungs_mm = pitch_mm * np.arange(-(count := int(ramp.length_mm / 2 / pitch_mm)), count + 1)
    shares = _overlap_mm(
        at_mm * ramp.slope, thickness_mm * ramp.slope, rungs_mm - pitch_mm / 2, rungs_mm + pitch_mm / 2
    )
    if (shown := shares > 0).any():
        fill = 0.5 if ramp.pitch_mm else 1.0
        hu = ramp.contrast_hu / thickness_mm * shares[shown] / pitch_mm / fill
        canvas.strips(ramp, rungs_mm[shown], pitch_mm * fill, hu)
