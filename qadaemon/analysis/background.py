"""Chooses the images and pixels in which noise is studied."""

import numpy as np

from qadaemon.errors import NotMeasurableError
from qadaemon.model.arrays import Ints, Mask
from qadaemon.model.scene import Scene, Section

_ROD_MARGIN_MM = 2.0


def noise_section(scene: Scene) -> Section:
    """The uniform section, or else one that holds nothing but faint rods."""
    uniform = [section for section in scene.sections if section.module.uniform]
    faint = [section for section in scene.sections if section.module.rods and not section.module.inserts]
    if not uniform + faint:
        raise NotMeasurableError("No uniform part of the phantom was scanned.")
    return (uniform + faint)[0]


def clear_of_rods(section: Section) -> Mask:
    """The section's background pixels that no rod reaches."""
    clear = section.usable.copy()
    for rod in section.module.rods:
        if rod.xy_mm:
            centre_mm = section.pose.image_from_phantom(np.array(rod.xy_mm))
            clear &= section.grid.radii_mm(*centre_mm) > rod.diameter_mm / 2 + _ROD_MARGIN_MM
    return clear


def spread_over(section: Section, most: int) -> Ints:
    """The indices of at most this many images, evenly spread: beyond that a figure no longer gains precision."""
    return np.linspace(0, len(section.hu) - 1, min(most, len(section.hu))).round().astype(int)
