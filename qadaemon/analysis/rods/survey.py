"""What the mean image of the rods shows: where they are, how blurred, and the fixed pattern about them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.channels import ROI_MM, Window, roi_grid, window_at
from qadaemon.metrics.roc import Estimate
from qadaemon.metrics.rod_ttf import RodPatch, fit_log_ttf50
from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.disc import USUAL_TTF50_PER_MM, blurred_disc
from qadaemon.model.images import Images
from qadaemon.model.phantom import Rod
from qadaemon.model.pose import Pose
from qadaemon.model.scene import Scene, Section
from qadaemon.model.shading import Shading, interior
from qadaemon.registration.rods.maps import RodFilter
from qadaemon.registration.rods.pose import layout_mm, refine_pose

VISIBLE_Z = 5.0
_BAND_MM = 14.0
"""How far from the rods' radii background is taken, because CT noise changes with the radius."""
_LEAST_COVER = 0.7
_FEWEST_WINDOWS = 24


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Site:
    """A rod whose ROI lies in view."""

    rod: Rod
    xy_mm: Floats
    window: Window
    image_hu: Floats
    """This rod's part of the fitted pattern."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Survey:
    """The rods' section, with a model of all that its images have in common."""

    section: Section
    pose_is_fitted: bool
    """Whether the rods of these very images chose the pose."""
    axis_mm: tuple[float, float]
    sites: tuple[Site, ...]
    mask: Mask
    pattern_hu: Floats
    """Level, cupping, rings and every rod."""
    residual_hu: Floats
    log_ttf50: Estimate | str = ""
    """The rods' blur, or why they do not show it."""

    @property
    def centre_mm(self) -> Floats:
        return self.section.pose.xy_mm

    def patch(self, site: Site) -> RodPatch:
        """The mean ROI of one rod alone."""
        hu = site.window.cut(self.residual_hu) + site.window.cut(site.image_hu)
        return RodPatch(hu=hu, offset_mm=site.window.offset_mm, diameter_mm=site.rod.diameter_mm)

    def background(self, count: int) -> tuple[Floats, list[Window]]:
        """The centres and ROIs of about this many windows, on a lattice about the rods' radii."""
        places_mm = np.array([site.xy_mm for site in self.sites])
        radii_mm = np.hypot(*(places_mm - self.centre_mm).T)
        inner_mm, outer_mm = max(radii_mm.min() - _BAND_MM, 0), radii_mm.max() + _BAND_MM
        cover = min(0.97, *(_cover(self.mask, site.window) for site in self.sites))
        clear_mm = [site.rod.diameter_mm / 2 + 2 for site in self.sites]
        step_mm = math.sqrt(math.pi * (outer_mm**2 - inner_mm**2) / count)
        for spacing_mm in (step_mm, step_mm / 2):
            axis_mm = np.arange(-(outer_mm // spacing_mm), outer_mm // spacing_mm + 1) * spacing_mm
            lattice_mm = np.stack(np.meshgrid(axis_mm, axis_mm), axis=-1).reshape(-1, 2)
            radius_mm = np.hypot(*lattice_mm.T)
            points_mm = lattice_mm[(radius_mm >= inner_mm) & (radius_mm <= outer_mm)] + self.centre_mm
            points_mm = points_mm[(np.linalg.norm(points_mm[:, None] - places_mm, axis=-1) > clear_mm).all(axis=1)]
            kept = [(xy_mm, window) for xy_mm in points_mm if (window := self.window(xy_mm, cover))]
            if len(kept) >= _FEWEST_WINDOWS:
                return np.array([xy_mm for xy_mm, _ in kept]), [window for _, window in kept]
        raise NotMeasurableError("Too little background is in view about the rods. Widen the field of view.")

    def window(self, xy_mm: Floats, cover: float = _LEAST_COVER) -> Window | None:
        """The ROI about a point, if enough of it is the module's own material."""
        window = window_at(self.section.grid, float(xy_mm[0]), float(xy_mm[1]))
        return window if window and _cover(self.mask, window) >= cover else None


def rod_section(scene: Scene) -> Section | None:
    """The section whose rods have known places, if the scans cover one."""
    return next((each for each in scene.sections if any(rod.xy_mm for rod in each.module.rods)), None)


def survey_rods(scene: Scene) -> Survey:
    """Fit the rods' pose, the fixed pattern and the rods' blur to the mean image."""
    section = rod_section(scene)
    if section is None:
        raise NotMeasurableError("No low-contrast rods were scanned.")
    rods = tuple(rod for rod in section.module.rods if rod.xy_mm)
    axis_mm = scene.axis_mm(section)
    mean_hu = section.hu.mean()
    pose = _pose_from_rods(replace(section, hu=Images([mean_hu])), rods, axis_mm)
    survey = _fitted(replace(section, pose=pose or section.pose), mean_hu, axis_mm, USUAL_TTF50_PER_MM)
    strongest = sorted(survey.sites, key=lambda site: -abs(site.rod.contrast_hu) * site.rod.diameter_mm)[:8]
    noise_hu = np.array([window.cut(survey.residual_hu) for window in survey.background(50)[1]])
    try:
        log_ttf50 = fit_log_ttf50(roi_grid(section.grid), [survey.patch(site) for site in strongest], noise_hu)
    except NotMeasurableError as error:
        return replace(survey, pose_is_fitted=pose is not None, log_ttf50=str(error))
    if abs(log_ttf50.value - math.log(USUAL_TTF50_PER_MM)) > max(0.25, 2 * log_ttf50.error):
        survey = _fitted(survey.section, mean_hu, axis_mm, math.exp(log_ttf50.value))
    return replace(survey, pose_is_fitted=pose is not None, log_ttf50=log_ttf50)


def _pose_from_rods(mean: Section, rods: tuple[Rod, ...], axis_mm: tuple[float, float]) -> Pose | None:
    """The nearest rigid fit, since a module can be turned against its housing; None if the rods do not show it."""
    rod_filter = RodFilter(mean, axis_mm, (rod.diameter_mm for rod in rods))
    fit = refine_pose(rod_filter.maps(rod_filter.hu[0]), rods, mean.pose)
    return fit.pose if fit.z > VISIBLE_Z else None


def _fitted(section: Section, mean_hu: Floats, axis_mm: tuple[float, float], ttf50_per_mm: float) -> Survey:
    grid, rods = section.grid, tuple(rod for rod in section.module.rods if rod.xy_mm)
    places_mm = section.pose.image_from_phantom(layout_mm(rods))
    reach_mm = np.hypot(*layout_mm(rods).T).max() + _BAND_MM + ROI_MM / math.sqrt(2)
    mask = interior(section.usable, grid) & grid.disc(section.pose.xy_mm, reach_mm)
    discs = [
        blurred_disc(grid.x_mm - x_mm, grid.y_mm - y_mm, rod.diameter_mm, ttf50_per_mm)
        for rod, (x_mm, y_mm) in zip(rods, places_mm, strict=True)
    ]
    residual_hu, contrasts_hu = Shading(grid, mask, axis_mm, discs).fit(mean_hu)
    sites = tuple(
        Site(rod=rod, xy_mm=xy_mm, window=window, image_hu=disc * np.float32(contrast_hu))
        for rod, xy_mm, disc, contrast_hu in zip(rods, places_mm, discs, contrasts_hu, strict=True)
        if (window := window_at(grid, *xy_mm)) and _cover(mask, window) >= _LEAST_COVER and mask[disc > 0.05].all()
    )
    if not sites:
        raise NotMeasurableError(f"No rod has its whole {ROI_MM:.0f} mm ROI in view. Widen the field of view.")
    return Survey(
        section=section,
        pose_is_fitted=False,
        axis_mm=axis_mm,
        sites=sites,
        mask=mask,
        pattern_hu=mean_hu - residual_hu,
        residual_hu=residual_hu,
    )


def _cover(mask: Mask, window: Window) -> float:
    inside = mask[window.rows, window.columns]
    return int(np.count_nonzero(inside)) / inside.size
