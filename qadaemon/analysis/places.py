"""Where a module's objects lie in the images of its section."""

from collections.abc import Callable

import numpy as np

from qadaemon.errors import NotMeasurableError
from qadaemon.model.arrays import Floats, Ints
from qadaemon.model.phantom import Module
from qadaemon.model.pixels import directions, sample
from qadaemon.model.pose import Pose
from qadaemon.model.results import Roi
from qadaemon.model.scene import Scene, Section


def sections_with(scene: Scene, holds: Callable[[Module], object], things: str) -> list[Section]:
    """The sections whose module holds these things; else the reason why there is none is raised."""
    if sections := [section for section in scene.sections if holds(section.module)]:
        return sections
    if module := next(filter(holds, scene.phantom.modules), None):
        raise NotMeasurableError(f"The {module.name} module, which holds the {things}, is not seen in these images.")
    raise NotMeasurableError(f"This phantom has no {things}.")


def central_images(section: Section, reach_mm: float, z_mm: float | None = None) -> Ints:
    """The images within reach of a table position, by default the section's middle; at least the nearest one."""
    distances_mm = np.abs(section.z_mm - (np.median(section.z_mm) if z_mm is None else z_mm))
    return np.flatnonzero(distances_mm < reach_mm) if distances_mm.min() < reach_mm else np.argsort(distances_mm)[:1]


def places_mm(section: Section, xy_mm: tuple[float, float]) -> Floats:
    """A point of the phantom frame in each image, shaped (image, 2)."""
    pose = section.pose
    at_mm: Floats = section.centres_mm + pose.image_from_phantom(np.array(xy_mm)) - pose.xy_mm
    return at_mm


def is_in_field(section: Section, xy_mm: tuple[float, float], radius_mm: float) -> bool:
    """Whether the field holds a whole circle about a point of the phantom frame, in every image."""
    rim_mm = places_mm(section, xy_mm)[:, None] + radius_mm * directions(12)
    return bool((sample(section.field, section.grid, rim_mm) >= 0.99).all())


def require_in_field(section: Section, xy_mm: tuple[float, float], radius_mm: float, thing: str) -> None:
    """Raise unless `is_in_field`."""
    if not is_in_field(section, xy_mm, radius_mm):
        raise NotMeasurableError(f"The field of view cuts or hides {thing}.")


def pose_in(section: Section, image: int) -> Pose:
    """The pose in one image. It strays from the section's when the phantom is tilted."""
    return section.pose.at(section.centres_mm[image])


def circle(section: Section, label: str, centres_mm: Floats, diameter_mm: float) -> tuple[str, Roi]:
    """The ROI about ``centres_mm`` (image, 2), to be drawn on the section's picture."""
    x_mm, y_mm = centres_mm.mean(axis=0)
    return section.module.name, Roi(label=label, shape="circle", x=float(x_mm), y=float(y_mm), size=diameter_mm)


def target_in(scene: Scene, section: Section, target: str) -> str:
    """A target's name. In a stepped phantom, all but the main size add their diameter, as in ``air@160mm``."""
    size_mm = scene.phantom.nearest_size_mm(section.diameter_mm)
    return target if size_mm == scene.phantom.diameter_mm else f"{target}@{size_mm:g}mm"
