"""Draws a phantom's cross-section, blurred exactly by a Gaussian and sampled at the pixel centres."""

from dataclasses import replace

import numpy as np
from scipy.special import chndtr

from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Module, Phantom
from qadaemon.model.pose import Pose
from qadaemon.model.session import Grid
from qadaemon.simulation.setup import Imaging, Placement

AIR_HU = -1000.0
_MODULE_LENGTH_MM = 40.0


def paint(phantom: Phantom, imaging: Imaging, placement: Placement, z_mm: Floats, blur_sd_mm: float) -> Floats:
    """Noise-free slices at table positions ``z_mm``, shaped (slice, row, column).

    A module with no published place is 40 mm long and follows the one before it; the first is centred on z = 0.
    """
    grid = imaging.grid
    slices_hu = np.full((len(z_mm), grid.rows, grid.columns), AIR_HU, dtype=np.float32)
    drawn: dict[tuple[int, Pose], Floats] = {}
    for slice_hu, z in zip(slices_hu, z_mm, strict=True):
        pose = replace(placement.pose, y_mm=placement.pose.y_mm + z * np.tan(np.radians(placement.tilt_deg)))
        for index, module in enumerate(phantom.modules):
            centre_mm = index * _MODULE_LENGTH_MM if module.z_mm is None else module.z_mm
            distance_mm = abs((-z if pose.mirrored else z) - centre_mm)
            reach_mm = (module.length_mm or _MODULE_LENGTH_MM) / 2 - distance_mm
            share = float(np.clip(reach_mm / imaging.thickness_mm + 0.5, 0, 1))
            if share:
                if (index, pose) not in drawn:
                    drawn[index, pose] = _above_air(phantom, module, replace(placement, pose=pose), grid, blur_sd_mm)
                slice_hu += share * drawn[index, pose]
    return slices_hu


def rod_places_mm(module: Module) -> Floats:
    """Each rod's (x, y) in the phantom frame. Unpublished places are arbitrary here: no analysis may rely on them."""
    ring_mm = 65.0 if any(rod.xy_mm for rod in module.rods) else 35.0
    angles = np.radians(10 + 88 * np.arange(len(module.rods)))
    arbitrary_mm = ring_mm * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return np.array([rod.xy_mm or place for rod, place in zip(module.rods, arbitrary_mm, strict=True)])


def _above_air(phantom: Phantom, module: Module, placement: Placement, grid: Grid, blur_sd_mm: float) -> Floats:
    diameter_mm = phantom.diameter_mm or placement.diameter_mm
    outer_hu = placement.wall_hu if placement.wall_mm else module.background_hu
    discs = [
        ((0.0, 0.0), diameter_mm, outer_hu - AIR_HU),
        ((0.0, 0.0), diameter_mm - 2 * placement.wall_mm, module.background_hu - outer_hu),
        *((insert.xy_mm, insert.diameter_mm, insert.hu - module.background_hu) for insert in module.inserts),
        *((xy, rod.diameter_mm, rod.contrast_hu) for rod, xy in zip(module.rods, rod_places_mm(module), strict=True)),
    ]
    image_hu = np.zeros((grid.rows, grid.columns))
    for xy_mm, disc_mm, contrast_hu in discs:
        if contrast_hu:
            _add_disc(
                image_hu, grid, placement.pose.image_from_phantom(np.array(xy_mm)), disc_mm, contrast_hu, blur_sd_mm
            )
    return image_hu


def _add_disc(image_hu: Floats, grid: Grid, xy_mm: Floats, diameter_mm: float, hu: float, blur_sd_mm: float) -> None:
    """A disc under a Gaussian blur is the CDF of a noncentral χ² with two degrees of freedom."""
    radius_mm, reach_mm = diameter_mm / 2, 6 * blur_sd_mm
    profile_mm = np.linspace(max(radius_mm - reach_mm, 0), radius_mm + reach_mm, 400)
    profile = chndtr((radius_mm / blur_sd_mm) ** 2, 2, (profile_mm / blur_sd_mm) ** 2)
    columns, rows = (np.abs(axis - at) < profile_mm[-1] for axis, at in zip((grid.x_mm, grid.y_mm), xy_mm, strict=True))
    radii_mm = np.hypot(grid.x_mm[columns] - xy_mm[0], grid.y_mm[rows, None] - xy_mm[1])
    image_hu[np.ix_(rows, columns)] += hu * np.interp(radii_mm, profile_mm, profile, right=0)
