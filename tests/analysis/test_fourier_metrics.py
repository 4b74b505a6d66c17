"""NPS, TTF and what follows from them, against the simulator's closed forms."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import j1

from qadaemon.analysis.detectability import measure_fourier_detectability
from qadaemon.analysis.dose import measure_dose
from qadaemon.analysis.sharpness import measure_ttf
from qadaemon.analysis.texture import measure_nps, measure_nps_3d
from qadaemon.errors import NotMeasurableError
from qadaemon.model.phantom import Insert, Module, Phantom, Rod
from qadaemon.model.pose import Pose
from qadaemon.model.results import Findings
from qadaemon.simulation.setup import Imaging, Placement
from tests.analysis.scenes import true_scene

BONE = Insert(material="bone", hu=900, diameter_mm=12, radius_mm=75, angle_deg=90)
PHANTOM = Phantom(id="test", name="Test", modules=(Module(name="all", uniform=True, length_mm=200, inserts=(BONE,)),))
WATER = Phantom(id="water", name="Water", modules=(Module(name="all", material="water", uniform=True),))
PLACEMENT = Placement(pose=Pose(x_mm=3.3, y_mm=-1.1, roll_deg=20), wall_mm=6)
PIXEL_SIZES = [Imaging(fov_mm=220, matrix=512), Imaging(fov_mm=230, matrix=384), Imaging(fov_mm=230, matrix=256)]


@cache
def measured(imaging):
    scene, found = true_scene(PHANTOM, imaging, slices=12, placement=PLACEMENT, error_mm=0.4), Findings()
    for measure in (measure_nps, measure_ttf, measure_fourier_detectability, measure_dose):
        found += measure(scene, found)
    return found


def integral(function, imaging):
    return quad(function, 1e-6, 0.5 / imaging.grid.dx_mm, limit=200)[0]


@pytest.mark.parametrize("imaging", PIXEL_SIZES)
def test_mean_nps_frequency_is_within_two_percent(imaging):
    def shape(f):
        return f * np.exp(-0.5 * (f / 0.25) ** 2)

    true_per_mm = integral(lambda f: f * shape(f), imaging) / integral(shape, imaging)

    assert measured(imaging).value("nps_fav") == pytest.approx(true_per_mm, rel=0.02)
    assert measured(imaging).value("nps_fpeak") == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("imaging", PIXEL_SIZES)
@pytest.mark.parametrize("target", ["edge", "bone"])
def test_ttf_of_a_gaussian_blur_is_within_two_percent(imaging, target):
    assert measured(imaging).value("ttf50", target) == pytest.approx(0.4, rel=0.02)
    assert measured(imaging).value("ttf10", target) == pytest.approx(0.4 * np.sqrt(np.log2(10)), rel=0.02)


def test_a_sharpening_kernel_keeps_its_overshoot():
    imaging = replace(PIXEL_SIZES[0], sharpening=1.0)

    curve = next(curve for curve in measured(imaging).curves if curve.kind == "ttf")

    assert curve.y.max() > 1.1
    assert curve.y == pytest.approx(imaging.ttf(curve.x), abs=0.02)


def outline_ttf(*, floor_hu=-9999, sharpening=0.0, **wall):
    imaging = replace(PIXEL_SIZES[1], sharpening=sharpening)
    scene = true_scene(WATER, imaging, slices=2, placement=replace(PLACEMENT, **wall))
    np.maximum(scene.session.scans[0].hu, floor_hu, out=scene.session.scans[0].hu)
    section = replace(scene.sections[0], wall_mm=wall["wall_mm"])
    return measure_ttf(replace(scene, sections=(section,)), Findings()), imaging


@pytest.mark.parametrize(
    "case",
    [
        {"wall_mm": 3, "wall_hu": 400},
        {"wall_mm": 2.5, "wall_hu": 1100, "sharpening": 0.8},
        {"wall_mm": 6, "sharpening": 1.0, "floor_hu": -1024},
    ],
    ids=["thin wall", "dense wall", "clipped air"],
)
def test_neither_a_wall_nor_clipped_air_changes_the_ttf_of_the_outline(case):
    found, imaging = outline_ttf(**case)

    [curve] = found.curves
    assert curve.y == pytest.approx(imaging.ttf(curve.x), abs=0.015)


@pytest.mark.parametrize(
    ("case", "why"),
    [({"wall_mm": 1}, "cannot be told from the blur"), ({"wall_mm": 3, "sharpening": 1.0, "floor_hu": -1024}, "cuts")],
)
def test_an_outline_that_a_wall_leaves_in_doubt_gives_no_ttf(case, why):
    found, _ = outline_ttf(**case)

    assert not found.measurements
    assert why in found.not_measured[0].reason


def test_a_couch_against_the_outline_does_not_change_its_ttf():
    scene = true_scene(PHANTOM, PIXEL_SIZES[1], slices=2)
    section = scene.sections[0]
    scene.session.scans[0].hu[:, (section.grid.radii_mm(0, 0) > 100) & (section.grid.y_mm[:, None] > 80)] = 100

    assert measure_ttf(scene, Findings()).value("ttf50", "edge") == pytest.approx(0.4, rel=0.02)


def test_a_bubble_under_the_outline_does_not_change_its_ttf():
    scene = true_scene(PHANTOM, PIXEL_SIZES[1], slices=2)
    grid = scene.sections[0].grid
    scene.session.scans[0].hu[:, (grid.radii_mm(0, 0) < 97.5) & (grid.y_mm[:, None] < -92)] = -1000

    assert measure_ttf(scene, Findings()).value("ttf50", "edge") == pytest.approx(0.4, rel=0.02)


def test_a_faint_rod_and_an_outline_cut_by_the_field_are_listed_with_reasons():
    rod = Rod(diameter_mm=10, contrast_hu=3, radius_mm=40, angle_deg=0)
    phantom = Phantom(id="test", name="Test", modules=(Module(name="rods", rods=(rod,)),))

    found = measure_ttf(true_scene(phantom, Imaging(fov_mm=202, matrix=256), slices=2), Findings())

    assert not found.measurements
    assert [gap.reason[:20] for gap in found.not_measured] == ["edge: Too little of ", "Too faint for a circ"]


@pytest.mark.parametrize(("method", "tolerance"), [("npw", 0.03), ("npwe", 0.03), ("pw", 0.05)])
def test_fourier_dprime_matches_quadrature_of_the_true_curves(method, tolerance):
    imaging = PIXEL_SIZES[0]

    def signal(f):
        return 10 * 2.5 * j1(2 * np.pi * 2.5 * f) / f * imaging.ttf(f)

    # The simulator normalises its spectrum on every call, which is too slow for quadrature.
    scale = imaging.nps_hu2_mm2(np.array(0.25)) / (0.25 * np.exp(-0.5))

    def nps(f):
        return scale * f * np.exp(-0.5 * (f / 0.25) ** 2)

    def weight(f):
        per_degree = f * 8.7266
        return {"npw": 1, "pw": 1 / nps(f), "npwe": (per_degree**1.3 * np.exp(-0.04 * per_degree**2)) ** 2}[method]

    response = integral(lambda f: 2 * np.pi * f * weight(f) * signal(f) ** 2, imaging)
    variance = integral(lambda f: 2 * np.pi * f * (weight(f) * signal(f)) ** 2 * nps(f), imaging)

    (dprime,) = (m for m in measured(imaging).measurements if (m.target, m.method) == ("5mm_10HU", method))
    assert dprime.value == pytest.approx(response / np.sqrt(variance), rel=tolerance)


def test_neq_is_signal_squared_over_noise_power():
    imaging, at = PIXEL_SIZES[0], np.array(0.2)

    assert measured(imaging).value("neq") == pytest.approx(
        1e6 * imaging.ttf(at) ** 2 / imaging.nps_hu2_mm2(at), rel=0.06
    )


def test_dose_figures_of_a_known_cylinder():
    found = measured(PIXEL_SIZES[0])
    water_mm = np.sqrt(188**2 + 1.12 * (200**2 - 188**2) + 0.9 * 12**2)

    assert found.value("water_diameter") == pytest.approx(water_mm, abs=0.2)
    # The fit of AAPM Report 204 gives a factor of 1.78 at 20 cm and 1.71 at 21 cm.
    assert found.value("ssde") == pytest.approx(16 * np.interp(water_mm, [200, 210], [1.78, 1.71]), rel=0.005)
    assert found.value("q2") == pytest.approx(np.sqrt(((4 + 7.29) / 2) ** 3 / (0.5**2 * 5 * 16)), rel=0.03)
    assert "head phantom" in next(gap.reason for gap in found.not_measured if gap.metric == "ctdev")


@pytest.mark.parametrize(("step_mm", "shared"), [(5.0, 0.0), (2.5, 0.5)])
def test_the_spectrum_along_z_shows_the_noise_that_slices_share(step_mm, shared):
    scene = true_scene(PHANTOM, PIXEL_SIZES[2], slices=16, step_mm=step_mm)

    (curve,) = measure_nps_3d(scene, Findings()).curves

    true = 5**2 * step_mm * (1 + 2 * shared * 15 / 16 * np.cos(2 * np.pi * curve.x * step_mm))
    assert curve.y == pytest.approx(true, rel=0.08)


def test_the_3d_spectrum_needs_enough_slices():
    with pytest.raises(NotMeasurableError, match="8 evenly spaced"):
        measure_nps_3d(true_scene(PHANTOM, PIXEL_SIZES[2], slices=1), Findings())
