"""Where a module's objects lie in the images of its section."""

import numpy as np

from qadaemon.model.arrays import Floats
from qadaemon.model.results import Roi
from qadaemon.model.scene import Scene, Section


def places_mm(section: Section, xy_mm: tuple[float, float]) -> Floats:
    """A point of the phantom frame in each image, shaped (image, 2)."""
    pose = section.pose
    return section.centres_mm + pose.image_from_phantom(np.array(xy_mm)) - np.array([pose.x_mm, pose.y_mm])


def circle(section: Section, label: str, centres_mm: Floats, diameter_mm: float) -> tuple[str, Roi]:
    """The ROI about ``centres_mm`` (image, 2), to be drawn on the section's picture."""
    x_mm, y_mm = centres_mm.mean(axis=0)
    return section.module.name, Roi(label=label, shape="circle", x=float(x_mm), y=float(y_mm), size=diameter_mm)


def target_in(scene: Scene, section: Section, target: str) -> str:
    """A target's name. In a stepped phantom, all but the main size add their diameter, as in ``air@160mm``."""
    size_mm = scene.phantom.nearest_size_mm(section.diameter_mm)
    return target if size_mm == scene.phantom.diameter_mm else f"{target}@{size_mm:g}mm"
