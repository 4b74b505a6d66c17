"""How often rod phantoms are found, in any pose with no edge in view, and how often water is taken for one."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.rod_trials import IMAGING, PHANTOMS, new_reference, random_placement
from benchmarks.rod_truth import rod_truth
from benchmarks.table import print_table
from qadaemon.analysis.rods.reference import prepare_reference
from qadaemon.analysis.session import scenes_of
from qadaemon.model.phantom import Phantom
from qadaemon.model.reference import Reference
from qadaemon.model.scene import Scene
from qadaemon.simulation.paint import rod_places_mm
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Imaging, Placement

NAMED = {"mita-cct183": "mita", "mita-cct189": "mita-cct189", "qrm-lc-fd1": "qrm-lc-fd1", "qrm-lc-fd4": "qrm-lc-fd4"}
Z_MM = slice_positions_mm(10, 0.625)


def worst_miss_mm(scene: Scene, phantom: Phantom, placement: Placement) -> float:
    section = scene.sections[0]
    found_mm = section.pose.image_from_phantom(np.array([rod.xy_mm for rod in section.module.rods]))
    return float(np.hypot(*(found_mm - placement.pose.image_from_phantom(rod_places_mm(phantom.modules[0]))).T).max())


def reference_of(phantom: Phantom, imaging: Imaging, rng: np.random.Generator) -> Reference:
    high_dose = replace(imaging, noise_sd_hu=imaging.noise_sd_hu / np.sqrt(10))
    session = simulate_session(phantom, high_dose, z_mm=Z_MM, rng=rng, scans=4, placement=random_placement(rng))
    return prepare_reference(scenes_of(replace(session, role="reference"), PHANTOMS)[0])


def rod_rows(trials: int, rng: np.random.Generator) -> Iterator[list[str]]:
    """One scan at a time, on a scanner that has references of all four phantoms."""
    doses = {}
    for model in NAMED:
        # The faintest rod has an AUC of 0.8, which is a d′ of 1.19.
        faintest = rod_truth(PHANTOMS[model], IMAGING, Placement()).dprimes.min()
        doses[model] = replace(IMAGING, noise_sd_hu=faintest / 1.19)
    references = [reference_of(PHANTOMS[model], imaging, rng) for model, imaging in doses.items()]
    for model, imaging in doses.items():
        misses_mm, wrong = [], 0
        for _ in range(trials):
            placement = random_placement(rng)
            session = simulate_session(PHANTOMS[model], imaging, z_mm=Z_MM, rng=rng, placement=placement)
            for scene in scenes_of(session, PHANTOMS, references=references):
                if scene.phantom.id == NAMED[model]:
                    misses_mm.append(worst_miss_mm(scene, PHANTOMS[model], placement))
                else:
                    wrong += scene.phantom.id != PHANTOMS[model].family
        yield [model, str(trials), str(len(misses_mm)), str(wrong), f"{np.median(misses_mm):.2f} mm"]


def water_row(trials: int, rng: np.random.Generator) -> list[str]:
    """Water with cupping and a ring, under a protocol that has a rod reference: the lowest bar that a fit faces."""
    references, wrong = [new_reference(rng)], 0
    for _ in range(trials):
        ring = (rng.uniform(20, 60), rng.uniform(0.7, 3), rng.uniform(-6, 6))
        imaging = replace(IMAGING, noise_sd_hu=rng.uniform(10, 50), cupping_hu=rng.uniform(0, 6), rings=(ring,))
        session = simulate_session(PHANTOMS["water"], imaging, z_mm=Z_MM, rng=rng, placement=random_placement(rng))
        wrong += len(scenes_of(session, PHANTOMS, references=references))
    return ["water", str(trials), "", str(wrong), ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="of each rod phantom; ten times as many of water")
    count, generator = parser.parse_args().trials, np.random.default_rng(6)
    header = ["Phantom", "Single scans", "Named rightly", "Given a wrong model", "Median error of the worst-placed rod"]
    print_table(header, [*rod_rows(count, generator), water_row(10 * count, generator)])
