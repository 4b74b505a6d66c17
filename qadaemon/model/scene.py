"""A registered session: what every measurement starts from."""

from dataclasses import dataclass

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.images import Images
from qadaemon.model.phantom import Module, Phantom
from qadaemon.model.pose import Pose
from qadaemon.model.reference import Reference
from qadaemon.model.session import Grid, Session


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Section:
    """The images, from all scans of a session, that lie wholly inside one module. Ordered by scan, then by z."""

    module: Module
    pose: Pose
    hu: Images
    scan: Ints
    """Each image's index in ``Session.scans``."""
    z_mm: Floats
    centres_mm: Floats
    """(image, 2): the phantom's axis in each image. It strays from the pose when the phantom is tilted."""
    grid: Grid
    field: Mask
    """(row, column): the pixels that were reconstructed."""
    usable: Mask
    """(row, column): the module's background material. Not padding, wall, inserts or bubbles; rods are not cut out."""
    diameter_mm: float | None
    """The outline's measured diameter; None when no edge is in view."""
    wall_mm: float = 0.0
    """The thickness of the wall or housing, where the outline is in view."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Scene:
    """Scans of one phantom in one pose, with the modules that they cover."""

    session: Session
    phantom: Phantom
    """Where the images tell only the family: what its models share, with the family as its ID."""
    sections: tuple[Section, ...]
    reference: Reference | None = None
    stretches: tuple[Section, ...] = ()
    """The slices that are in no plain section, as the ring check takes them."""

    def axis_mm(self, section: Section) -> tuple[float, float]:
        """The rotation axis in a section's images."""
        return self.session.scans[int(section.scan[0])].axis_or_centre_mm
