"""Noise, NPS and TTF of a simulated water phantom against their closed forms, through the whole analysis."""

import argparse

import numpy as np
from scipy.integrate import quad

from benchmarks.table import print_table
from qadaemon.analysis.session import analyze_session
from qadaemon.model.pose import Pose
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Imaging, Placement

PHANTOMS = load_phantoms()
TARGETS = {"noise_sd": "1%", "nps_fav": "2%", "ttf50": "2%", "ttf10": "none"}


def truth(imaging: Imaging) -> list[float]:
    def moment(order: int) -> float:
        return quad(
            lambda f: f**order * np.exp(-0.5 * (f / imaging.nps_peak_per_mm) ** 2), 0, 0.5 / imaging.grid.dx_mm
        )[0]

    ttf50_per_mm = imaging.blur_ttf50_per_mm
    return [imaging.noise_sd_hu, moment(2) / moment(1), ttf50_per_mm, ttf50_per_mm * np.sqrt(np.log2(10))]


def measured(imaging: Imaging, rng: np.random.Generator) -> list[float]:
    placement = Placement(pose=Pose(x_mm=rng.uniform(-4, 4), y_mm=rng.uniform(-4, 4)), wall_mm=6)
    session = simulate_session(PHANTOMS["water"], imaging, z_mm=slice_positions_mm(8, 5), rng=rng, placement=placement)
    (result,) = analyze_session(session, PHANTOMS)
    values = {measurement.metric: measurement.value for measurement in result.measurements}
    return [values[metric] for metric in TARGETS]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    trials, generator, rows = parser.parse_args().trials, np.random.default_rng(2), []
    for each in (Imaging(fov_mm=240, matrix=768), Imaging(fov_mm=250), Imaging(fov_mm=400)):
        errors = np.array([measured(each, generator) for _ in range(trials)]) / truth(each) - 1
        cells = (f"{error.mean():+.2%} / {np.abs(error).max():.2%}" for error in errors.T)
        rows.append((f"{each.grid.dx_mm:.2f} mm", *cells))
    print_table(("Pixel", *(f"{metric}, mean / worst (target {target})" for metric, target in TARGETS.items())), rows)
