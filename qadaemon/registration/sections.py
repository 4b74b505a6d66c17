"""Cuts a module's slices out of a survey, with the pixels in them that show its background material."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.images import Images
from qadaemon.model.phantom import Bars, Bead, Insert, Module, Pin
from qadaemon.model.pixels import directions, sample
from qadaemon.model.pose import Pose
from qadaemon.model.scene import Section
from qadaemon.registration.looks import is_ring, speck_hu
from qadaemon.registration.survey import WALL_MM, Survey
from qadaemon.registration.template import bound_mm

_CLEARANCE_MM = 3.0
"""From any edge to the nearest usable pixel: blur and overshoot end within this."""
_WALL_STEP_HU = 25.0
_AIR_STEP_HU = 200.0


def axis_mm(survey: Survey, slices: Ints, through: Ints) -> Floats:
    """Where a straight line ``through`` some slices' outlines crosses ``slices``: (slice, 2). Zero without any."""
    edged = through[survey.edged[through]]
    if not edged.size:
        return np.zeros((len(slices), 2))
    z_mm, centres_mm = survey.z_mm[edged] - survey.z_mm[edged].mean(), survey.circles_mm[edged, :2]
    slope = z_mm @ centres_mm / (z_mm @ z_mm + 1e-6)
    line_mm: Floats = centres_mm.mean(axis=0) + np.outer(survey.z_mm[slices] - survey.z_mm[edged].mean(), slope)
    return line_mm


def under_outline_hu(survey: Survey, at: int, depths_mm: Floats) -> Floats:
    """One slice at these depths under its outline, along the rays that are in view: (ray, depth)."""
    grid, circle_mm = survey.session.grid, survey.circles_mm[at]
    points_mm = circle_mm[:2] + directions(90)[:, None] * (circle_mm[2] - depths_mm)[:, None]
    return sample(survey.image(at), grid, points_mm[sample(survey.field, grid, points_mm[:, 0]) > 0.99])


def wall_mm(survey: Survey, slices: Ints, thickest_mm: float = WALL_MM) -> float:
    """The thickness of the wall round plain slices; zero where they have none, or no outline in view."""
    edged = slices[survey.edged[slices]]
    if not edged.size:
        return 0.0
    depths_mm, some = np.arange(1.5, thickest_mm + 6, 0.5), np.unique(np.linspace(0, len(edged) - 1, 3).astype(int))
    rays_hu = np.concatenate([under_outline_hu(survey, at, depths_mm) for at in edged[some]])
    if not rays_hu.size:
        return 0.0
    profile_hu = np.median(rays_hu, axis=0)
    step_hu = np.abs(profile_hu - profile_hu[-8:].mean())
    height_hu = step_hu[2:-8].max()
    if height_hu < _WALL_STEP_HU + 5 * rays_hu[:, -8:].std() / np.sqrt(len(rays_hu)):
        return 0.0
    return float(depths_mm[np.flatnonzero(step_hu[:-8] > height_hu / 2)[-1]])


def cut_section(survey: Survey, slices: Ints, module: Module, pose: Pose | None = None) -> Section:
    """The section of these slices. Without a pose it is centred on their outline, or on the image."""
    grid, centres_mm = survey.session.grid, axis_mm(survey, slices, slices)
    pose = pose or Pose().at(centres_mm.mean(axis=0))
    centres_mm = centres_mm + pose.xy_mm - centres_mm.mean(axis=0)
    edged = slices[survey.edged[slices]]
    diameter_mm = 2 * float(np.median(survey.circles_mm[edged, 2])) if edged.size else None
    section = Section(
        module=module,
        pose=pose,
        hu=Images(survey.image(at) for at in slices),
        scan=survey.scan[slices],
        z_mm=survey.z_mm[slices],
        centres_mm=centres_mm,
        grid=grid,
        field=survey.field,
        usable=survey.field,
        diameter_mm=diameter_mm,
        wall_mm=(diameter_mm - module.core_mm) / 2 if diameter_mm and module.core_mm else wall_mm(survey, slices),
    )
    return replace(section, usable=_usable(survey, slices, section))


def _usable(survey: Survey, slices: Ints, section: Section) -> Mask:
    module, pose, grid = section.module, section.pose, section.grid
    clearance_mm = _CLEARANCE_MM + float(np.abs(section.centres_mm - pose.xy_mm).max())
    radius_mm = np.inf
    if module.core_mm:
        radius_mm = module.core_mm / 2
    elif section.diameter_mm:
        radius_mm = section.diameter_mm / 2 - section.wall_mm
    things: tuple[Insert | Pin | Bead | Bars, ...] = (*module.discs, *module.beads, *module.bars)
    usable = survey.field & grid.disc(pose.xy_mm, radius_mm - clearance_mm)
    for thing in things:
        usable &= ~grid.disc(pose.image_from_phantom(np.array(thing.xy_mm)), bound_mm(thing) + clearance_mm)
    depths_mm = radius_mm - clearance_mm - survey.grid.radii_mm(*pose.xy_mm)
    foreign = _foreign(survey, slices, survey.coarse_field & (depths_mm > 1))
    # The blur of a flat bubble under the wall reaches further in than the wall's own.
    rim = survey.coarse_field & (np.abs(depths_mm) <= 1)
    if section.diameter_mm:
        foreign[rim] = survey.coarse_hu[:, rim][slices].min(axis=0) < survey.level_hu[slices].min() - _AIR_STEP_HU
    if foreign.any():
        rows, columns = (
            np.rint(fine / step + (count - 1) / 2).astype(int).clip(0, count - 1)
            for fine, step, count in (
                (grid.y_mm, survey.grid.dy_mm, survey.grid.rows),
                (grid.x_mm, survey.grid.dx_mm, survey.grid.columns),
            )
        )
        usable &= ~ndimage.binary_dilation(foreign, np.ones((3, 3)), iterations=2)[np.ix_(rows, columns)]
    return usable


def _foreign(survey: Survey, slices: Ints, inside: Mask) -> Mask:
    """The coarse pixels that hold a bubble, a bead or any other object in some slice. Rings and streaks stay in."""
    departures_hu = np.abs(survey.coarse_hu[slices] - survey.level_hu[slices, None, None].astype(np.float32))
    worst_hu = departures_hu.max(axis=0) * inside
    marked: Mask = worst_hu > speck_hu(survey.noise_hu[slices].max())
    if not (marked.any() and survey.plain[slices].all() and survey.edged[slices].any()):
        return marked
    labels = ndimage.label(marked, np.ones((3, 3)))[0]
    rotation_mm = survey.session.scans[survey.scan[slices[0]]].axis_or_centre_mm
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        part = labels[box] == label
        size_mm = max(part.shape) * survey.grid.dx_mm
        faint = size_mm > 20 and worst_hu[box][part].max() < 300
        if faint or (size_mm > 10 and is_ring(labels == label, survey.grid, rotation_mm)):
            marked[box] &= ~part
    return marked
