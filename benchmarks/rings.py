"""The faintest ring 2 pixels wide that is found in 5 HU of noise, and how often a clean scan is flagged."""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.table import print_table
from qadaemon.analysis.artefacts import measure_artefacts
from qadaemon.analysis.session import scenes_of
from qadaemon.metrics.rings import find_rings
from qadaemon.model.arrays import Floats
from qadaemon.model.images import Images
from qadaemon.model.results import Findings
from qadaemon.model.scene import Scene
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.noise import simulate_noise
from qadaemon.simulation.scan import noise_free, simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Imaging, Placement

_IMAGING = Imaging(cupping_hu=2)
_PLACEMENT = Placement(diameter_mm=215, wall_mm=6)
_RINGS = ((5, 6.0), (10, 6.0), (20, 6.0), (40, 2.0), (60, 2.0), (90, 2.0))
"""Radius in mm, and the amplitude in HU that must be found there."""


def found_rate(scene: Scene, slices_hu: Floats, ring_hu: Floats, radius_mm: float) -> float:
    """Each slice is searched as a scan of its own. A ring counts only at its true radius."""
    section = scene.sections[0]
    searches = (find_rings([image + ring_hu], section.grid, section.usable, (0, 0)) for image in slices_hu)
    return float(np.mean([any(abs(each.distance_mm - radius_mm) < 2 for each in s.artefacts) for s in searches]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="slices for each ring, and a fifth of the clean scans")
    trials, phantoms, rng = parser.parse_args().trials, load_phantoms(), np.random.default_rng(0)
    water, origin_mm = phantoms["water"], np.zeros(1)
    [scene] = scenes_of(simulate_session(water, _IMAGING, z_mm=origin_mm, rng=rng, placement=_PLACEMENT), phantoms)
    clean_hu = noise_free(water, _IMAGING, origin_mm, _PLACEMENT)
    slices_hu = clean_hu + simulate_noise(_IMAGING, slice_positions_mm(trials, 10), rng)

    def ring_row(radius_mm: float, amplitude_hu: float) -> tuple[object, ...]:
        ringed = replace(_IMAGING, rings=((radius_mm, 2 * _IMAGING.grid.dx_mm, amplitude_hu),))
        ring_hu = (noise_free(water, ringed, origin_mm, _PLACEMENT) - clean_hu)[0]
        low, high = 0.0, 1.6
        for _ in range(5):
            middle = (low + high) / 2
            low, high = (
                (low, middle)
                if found_rate(scene, slices_hu[:60], middle * ring_hu, radius_mm) >= 0.95
                else (middle, high)
            )
        rate = found_rate(scene, slices_hu, ring_hu, radius_mm)
        return f"{radius_mm} mm", f"{amplitude_hu:g} HU", f"{rate:.1%}", "95%", f"{high * amplitude_hu:.1f} HU"

    def clean_row(count: int, scans: int) -> tuple[object, ...]:
        z_mm, flagged = slice_positions_mm(count, 5), 0
        for _ in range(scans):
            images = Images(clean_hu + simulate_noise(_IMAGING, z_mm, rng))
            section = replace(scene.sections[0], hu=images, z_mm=z_mm, scan=np.zeros(count, dtype=int))
            flagged += any(
                m.value for m in measure_artefacts(replace(scene, sections=(section,)), Findings()).measurements
            )
        return count, scans, f"{flagged / scans:.1%}", "under 1%"

    print_table(
        ("Radius", "Ring", "Found", "Target", "Found 95% of the time from"), (ring_row(*ring) for ring in _RINGS)
    )
    print_table(
        ("Slices a scan", "Clean scans", "Flagged (ring or streak)", "Target"),
        (clean_row(n, s) for n, s in ((1, 5 * trials), (8, 2 * trials))),
    )


if __name__ == "__main__":
    main()
