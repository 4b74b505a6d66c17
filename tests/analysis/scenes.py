"""Scenes registered from the simulator's truth, so that a measurement can be tested on its own."""

import numpy as np

from qadaemon.model.images import Images
from qadaemon.model.scene import Scene, Section
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Console, Placement


def true_scene(phantom, imaging, *, slices=10, step_mm=None, placement=None, console=None, seed=0, error_mm=0.0):
    placement = placement or Placement()
    z_mm = slice_positions_mm(slices, step_mm or imaging.thickness_mm)
    session = simulate_session(
        phantom, imaging, z_mm=z_mm, placement=placement, console=console or Console(), rng=np.random.default_rng(seed)
    )
    pose, scan = placement.pose, session.scans[0]
    usable = scan.in_field & (scan.grid.radii_mm(pose.x_mm, pose.y_mm) < placement.diameter_mm / 2 - 10)
    for insert in phantom.modules[0].inserts:
        usable &= scan.grid.radii_mm(*pose.image_from_phantom(np.array(insert.xy_mm))) > insert.diameter_mm
    section = Section(
        module=phantom.modules[0],
        pose=pose,
        hu=Images(scan.hu),
        scan=np.zeros(slices, int),
        z_mm=z_mm,
        centres_mm=np.tile([pose.x_mm + error_mm, pose.y_mm - error_mm], (slices, 1)),
        grid=scan.grid,
        field=session.scans[0].in_field,
        usable=usable,
        diameter_mm=placement.diameter_mm + error_mm,
    )
    return Scene(session=session, phantom=phantom, sections=(section,))
