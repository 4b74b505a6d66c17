"""Chooses the images and pixels in which noise is studied."""

import numpy as np

from qadaemon.errors import NotMeasurableError
from qadaemon.model.arrays import Ints, Mask
from qadaemon.model.scene import Scene, Section

_ROD_MARGIN_MM = 2.0


def plain_sections(scene: Scene) -> list[Section]:
    """The uniform sections, then those that hold nothing but faint rods."""
    return sorted((each for each in scene.sections if each.module.plain), key=lambda each: not each.module.uniform)


def noise_section(scene: Scene) -> Section:
    """The best of the `plain_sections`."""
    if not (sections := plain_sections(scene)):
        raise NotMeasurableError("No uniform part of the phantom was scanned.")
    return sections[0]


def clear_of_rods(section: Section) -> Mask:
    """The section's background pixels that no rod reaches."""
    clear = section.usable.copy()
    for rod in section.module.rods:
        if rod.xy_mm:
            centre_mm = section.pose.image_from_phantom(np.array(rod.xy_mm))
            clear &= ~section.grid.disc(centre_mm, rod.diameter_mm / 2 + _ROD_MARGIN_MM)
    return clear


def spread_over(section: Section, most: int) -> Ints:
    """The indices of at most this many images, evenly spread: beyond that a figure no longer gains precision."""
    return np.linspace(0, len(section.hu) - 1, min(most, len(section.hu))).round().astype(int)
