"""A picture of each module, with the ROIs that were measured in it."""

from typing import Literal

import numpy as np

from qadaemon.analysis.background import spread_over
from qadaemon.analysis.places import central_images
from qadaemon.model.arrays import Floats
from qadaemon.model.pixels import block_means, centre_and_spread, coarse_grid
from qadaemon.model.results import Findings, Picture, Roi
from qadaemon.model.scene import Scene, Section

_MOST_PIXELS, _PLAIN_PIXELS = 512, 256
"""A picture is stored with every daily scan, and noise does not compress."""


def module_pictures(scene: Scene, found: Findings) -> tuple[Picture, ...]:
    """One picture for each section."""
    return tuple(
        _picture(section, tuple(roi for module, roi in found.rois if module == section.module.name))
        for section in scene.sections
    )


def grey_picture(
    kind: Literal["module", "montage"],
    title: str,
    image_hu: Floats,
    window_hu: tuple[float, float],
    size: tuple[float, float],
    rois: tuple[Roi, ...] = (),
) -> Picture:
    """An image in 256 levels."""
    levels = (image_hu - window_hu[0]) * (255 / (window_hu[1] - window_hu[0]))
    return Picture(
        kind=kind,
        title=title,
        levels=levels.clip(0, 255).round().astype(np.uint8),
        window=window_hu,
        size=size,
        rois=rois,
    )


def _picture(section: Section, rois: tuple[Roi, ...]) -> Picture:
    """Faint rods show only in the mean of the slices; anything else is shown as one slice, with its true noise."""
    module, grid = section.module, section.grid
    images = spread_over(section, 100) if module.rods else central_images(section, 0)
    shown = coarse_grid(
        grid, grid.dx_mm * max(grid.rows, grid.columns) / (_PLAIN_PIXELS if module.uniform else _MOST_PIXELS)
    )
    image_hu = block_means(section.hu.only(images).mean(), grid, shown)
    background = block_means(section.usable, grid, shown) > 0.5
    level_hu, noise_hu = centre_and_spread(image_hu[background] if background.any() else image_hu)
    reach_hu = max(4 * noise_hu, 20, *(1.2 * abs(rod.contrast_hu) for rod in module.rods))
    if module.bars:
        level_hu, reach_hu = (level_hu + module.bars[0].hu / 2) / 2, max(abs(module.bars[0].hu) / 3, 150)
    elif module.inserts and not module.uniform:
        reach_hu = max(reach_hu, 200)
    title = module.name[:1].upper() + module.name[1:] + (f", mean of {len(images)} images" if len(images) > 1 else "")
    window_hu = (float(round(level_hu - reach_hu)), float(round(level_hu + reach_hu)))
    return grey_picture(
        "module", title, image_hu, window_hu, (shown.columns * shown.dx_mm, shown.rows * shown.dy_mm), rois
    )
