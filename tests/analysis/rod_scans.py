"""Simulated rod phantoms for the tests of registration and of the observers."""

from dataclasses import replace
from functools import cache

import numpy as np
from msgspec import structs

from benchmarks.rod_trials import IMAGING, MITA, PHANTOMS
from qadaemon.analysis.rods.reference import prepare_reference
from qadaemon.analysis.session import scenes_of
from qadaemon.model.pose import Pose
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Console, Placement

# This noise gives the MITA rods an AUC near 0.85.
ROUTINE = replace(IMAGING, noise_sd_hu=27)
USUAL = Placement(pose=Pose(x_mm=2.3, y_mm=-1.4, roll_deg=12))
TEN_SLICES = slice_positions_mm(10, 0.625)


def scan(phantom=MITA, imaging=ROUTINE, *, scans=10, placement=USUAL, z_mm=TEN_SLICES, seed=0, **console):
    rng = np.random.default_rng(seed)
    return simulate_session(
        phantom, imaging, z_mm=z_mm, rng=rng, scans=scans, placement=placement, console=Console(**console)
    )


@cache
def reference(phantom=MITA, imaging=ROUTINE):
    high_dose = replace(imaging, noise_sd_hu=imaging.noise_sd_hu / np.sqrt(10))
    session = scan(phantom, high_dose, scans=4, seed=99, role="reference", tube_current_ma=2000)
    return prepare_reference(scenes_of(session, PHANTOMS)[0])


def altered(phantom, *, gain=1.0, **changes):
    """The phantom with its rods' contrast scaled, and with these changes to every module."""
    modules = [
        structs.replace(m, rods=tuple(structs.replace(r, contrast_hu=r.contrast_hu * gain) for r in m.rods), **changes)
        for m in phantom.modules
    ]
    return structs.replace(phantom, modules=tuple(modules))
