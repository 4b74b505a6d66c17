"""Whole simulated sessions of the four MITA rods, taken through recognition, registration and the observers."""

from dataclasses import replace

import numpy as np

from benchmarks.rod_truth import rod_truth
from qadaemon.analysis.rods.observers import measure_observers
from qadaemon.analysis.rods.reference import prepare_reference
from qadaemon.analysis.session import scenes_of
from qadaemon.model.pose import Pose
from qadaemon.model.reference import Reference
from qadaemon.model.results import Findings, Measurement
from qadaemon.model.session import Session
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Imaging, Placement

PHANTOMS = load_phantoms()
MITA = PHANTOMS["mita-cct183"]
RODS = [rod.name for rod in MITA.modules[0].rods]
# The paper's field and slices on half its matrix, with noise that falls toward the edge, and cupping.
IMAGING = Imaging(fov_mm=180, matrix=256, thickness_mm=0.625, noise_sd_hu=1, noise_falloff=0.4, cupping_hu=3)
CENTRED = rod_truth(MITA, IMAGING, Placement())


def imaging_for(auc: float) -> Imaging:
    return replace(IMAGING, noise_sd_hu=CENTRED.noise_for(auc))


def random_placement(rng: np.random.Generator) -> Placement:
    """Any roll, either way round, up to 5 mm off centre on each axis."""
    x_mm, y_mm = rng.uniform(-5, 5, 2)
    return Placement(pose=Pose(x_mm=x_mm, y_mm=y_mm, roll_deg=rng.uniform(0, 360), mirrored=rng.random() < 0.5))


def scan(imaging: Imaging, placement: Placement, scans: int, rng: np.random.Generator, step_mm: float) -> Session:
    return simulate_session(
        MITA, imaging, z_mm=slice_positions_mm(10, step_mm), rng=rng, scans=scans, placement=placement
    )


def new_reference(rng: np.random.Generator) -> Reference:
    """Forty images at ten times the dose that gives an AUC of 0.85, in a pose of their own."""
    imaging = replace(IMAGING, noise_sd_hu=CENTRED.noise_for(0.85) / np.sqrt(10))
    session = replace(scan(imaging, random_placement(rng), 4, rng, 0.625), role="reference")
    return prepare_reference(scenes_of(session, PHANTOMS)[0])


def observe(session: Session, reference: Reference, scans: int) -> dict[tuple[str, str, str], Measurement]:
    """The first scans' figures by metric, method and target; none if the answer is "rescan"."""
    scenes = scenes_of(replace(session, scans=session.scans[:scans]), PHANTOMS, references=[reference])
    found = measure_observers(scenes[0], Findings()) if scenes else Findings()
    return {(each.metric, each.method, each.target): each for each in found.measurements}
