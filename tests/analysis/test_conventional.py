"""Each measurement against what the simulator was told to draw."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from qadaemon.analysis.session import analyze_session
from qadaemon.model.pose import Pose
from qadaemon.simulation.setup import Imaging
from tests.registration.scans import changed, ct_numbers, measured, reason, scan, with_bubble, with_streaks

FINE = {"fov_mm": 220, "matrix": 512}


def analysed(session, phantoms):
    [result] = analyze_session(session, phantoms)
    trends = [(each.metric, each.target, each.method) for each in result.measurements]
    assert len(trends) == len(set(trends))
    return result


def test_water_noise_and_cupping(phantoms):
    session = scan(phantoms["water"], range(-15, 20, 5), pose=Pose(), offset_hu=3, cupping_hu=6, noise_sd_hu=5)

    result = analysed(session, phantoms)

    # The cupping is 6 (r / 100 mm)² − 6 HU, and the edge ROIs lie 70 mm out. The standard errors are 0.05 HU and 0.3%.
    assert measured(result, "ct_number", "water").value == pytest.approx(3 - 6, abs=0.25)
    assert measured(result, "noise_sd").value == pytest.approx(5, rel=0.01)
    assert measured(result, "uniformity").value == pytest.approx(6 * 0.7**2, abs=0.3)
    assert reason(result, "slice_width") == "This phantom has no ramps."
    assert {each.label for each in result.pictures[0].rois} >= {"water", "noise", "12 o'clock"}


@pytest.mark.parametrize("diameter_mm", [1.2, 4, 10])
def test_a_bubble_does_not_move_a_mean(phantoms, diameter_mm):
    water = analysed(with_bubble(scan(phantoms["water"], [0, 5], **FINE), 6, -3, diameter_mm), phantoms)

    assert measured(water, "ct_number").value == pytest.approx(0, abs=0.5)
    assert measured(water, "noise_sd").value == pytest.approx(5, rel=0.02)
    assert measured(water, "ring_amplitude").value == 0


def test_a_bubble_in_an_insert_is_left_out_and_noted(phantoms):
    session = with_bubble(scan(phantoms["acr-464"], [0], pose=Pose()), -42, 46, 5)

    acrylic = measured(analysed(session, phantoms), "ct_number", "acrylic")

    assert acrylic.value == pytest.approx(120, abs=1)
    assert "bubble" in acrylic.note


def test_one_faulty_detector_row_is_not_averaged_away(phantoms):
    session = changed(scan(phantoms["water"], range(-15, 20, 5)), lambda v: v.hu + 8 * (v.z_mm == -15)[:, None, None])

    assert measured(analysed(session, phantoms), "slice_spread").value == pytest.approx(8, abs=0.6)


@pytest.mark.parametrize(
    ("name", "thickness_mm"), [("catphan-700", 1.25), ("catphan-604", 5), ("acr-464", 2.5), ("ge-qa", 5)]
)
def test_inserts_slice_width_and_position_of_a_tilted_phantom(phantoms, name, thickness_mm):
    pose, z_mm = Pose(x_mm=-4, y_mm=2, roll_deg=160, mirrored=True), np.array([-7.5, -2.5, 2.5, 7.5]) + 0.4
    session = scan(phantoms[name], z_mm, pose=pose, thickness_mm=thickness_mm, placement={"tilt_deg": 2}, **FINE)

    result = analysed(session, phantoms)

    assert ct_numbers(result) == pytest.approx(
        {each.material: each.hu for each in phantoms[name].modules[0].inserts}, abs=3
    )
    assert measured(result, "slice_width").value == pytest.approx(thickness_mm, abs=0.3)
    assert [measured(result, "position", axis).value for axis in "xyz"] == pytest.approx([-4, 2, 0], abs=0.2)
    assert measured(result, "tilt").value == pytest.approx(2, abs=0.1)
    assert "is not seen in these images" in reason(result, "cnr") or name == "ge-qa"


def test_an_empty_vial_is_no_water_reading(phantoms):
    phantom = phantoms["catphan-600"]
    inserts = tuple(structs.replace(each, hu=-1000) if each.optional else each for each in phantom.modules[0].inserts)
    empty = structs.replace(phantom, modules=(structs.replace(phantom.modules[0], inserts=inserts),))

    result = analysed(scan(empty, [0]), phantoms)

    assert (result.phantom, len(ct_numbers(result))) == ("catphan", 7)
    assert "vial is empty" in reason(result, "ct_number")


def test_a_lone_slice_across_a_module_face_gives_no_ct_numbers(phantoms):
    result = analysed(scan(phantoms["acr-464"], [-18.5]), phantoms)

    assert not ct_numbers(result)


def test_a_wrong_gain_and_a_wrong_pixel_size_show(phantoms):
    session = changed(scan(phantoms["catphan-504"], [0], **FINE), lambda volume: 0.95 * volume.hu)
    grid = Imaging(fov_mm=222.2, matrix=512).grid
    stretched = replace(session, scans=(replace(session.scans[0], grid=grid),))

    result = analysed(stretched, phantoms)

    assert measured(result, "contrast_scale").value == pytest.approx(0.95, abs=0.01)
    assert measured(result, "linearity").value > 0.9999
    assert measured(result, "distance").value == pytest.approx(50.5, abs=0.05)
    assert measured(result, "distance_error").value == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("name", "z_mm", "source"),
    [("acr-464", [80, 120], "bead"), ("catphan-700", [-40, 0], "wire"), ("catphan-504", [30, 32.5], "bead")],
)
def test_bars_and_point_sources_give_the_true_mtf(phantoms, name, z_mm, source):
    imaging = {"thickness_mm": 2.5, "noise_sd_hu": 2, "blur_ttf50_per_mm": 0.38, **FINE}

    result = analysed(scan(phantoms[name], z_mm, **imaging), phantoms)

    [bars] = [curve for curve in result.curves if curve.target == "bars"]
    truth = Imaging(**imaging).ttf
    assert bars.y == pytest.approx(truth(bars.x), abs=0.03)
    assert measured(result, "resolution").value == 8  # the true MTF is 4.6% at 8 lp/cm and 2.0% at 9
    assert measured(result, "mtf50", source).value == pytest.approx(0.38, rel=0.05)
    assert measured(result, "mtf10", source).value == pytest.approx(0.38 * np.sqrt(np.log(10) / np.log(2)), rel=0.03)


def test_acr_cnr_and_bead_distance(phantoms):
    result = analysed(scan(phantoms["acr-464"], [30, 35, 40, 45, 50, 80], cupping_hu=8, **FINE), phantoms)

    assert measured(result, "cnr", "25mm_6HU").value == pytest.approx(6 / 5, rel=0.08)
    assert measured(result, "distance").value == pytest.approx(100, abs=0.2)
    assert measured(result, "ring_amplitude").value == 0  # neither the beads nor the rods are artefacts


@pytest.mark.parametrize(
    ("radius_mm", "width_mm", "hu", "kind"),
    [(45, 0.86, 3, "Bright ring"), (6, 0.86, -8, "Dark ring"), (30, 6, 5, "Bright band")],
)
def test_a_ring_about_the_axis_is_found_in_the_one_slice_that_has_it(phantoms, radius_mm, width_mm, hu, kind):
    ringed = scan(phantoms["water"], [-5, 0, 5], rings=((radius_mm, width_mm, hu),), **FINE).scans[0].hu
    session = changed(
        scan(phantoms["water"], [-5, 0, 5], **FINE), lambda v: np.where((v.z_mm == 5)[:, None, None], ringed, v.hu)
    )

    result = analysed(session, phantoms)

    ring = measured(result, "ring_amplitude")
    assert ring.note.startswith(f"{kind} {radius_mm} mm") and "z = 5 mm" in ring.note
    assert ring.value == pytest.approx(abs(hu), rel=0.3)
    [montage] = [picture for picture in result.pictures if picture.kind == "montage"]
    assert [roi.label for roi in montage.rois] == [f"{kind.split()[1]}, z = 5"]


def test_an_arc_and_a_streak_are_found(phantoms):
    clean = scan(phantoms["water"], [0], **FINE)
    arc = (np.abs(clean.grid.radii_mm(0, 0) - 60) < 0.6) & (clean.grid.x_mm > 0) & (clean.grid.y_mm[:, None] > 0)

    with_arc = analysed(changed(clean, lambda volume: volume.hu + 5 * arc), phantoms)
    streaked = analysed(with_streaks(clean, (33, 20), hu=-8), phantoms)

    assert measured(with_arc, "ring_amplitude").note.startswith("Bright arc 60 mm")
    assert measured(streaked, "streak_amplitude").note.startswith("Dark streak")
    assert measured(with_arc, "streak_amplitude").value == 0


def test_a_gross_artefact_is_measured_and_does_not_hide_the_phantom(phantoms):
    result = analysed(scan(phantoms["water"], [0, 5], rings=((50, 2, 90),)), phantoms)

    assert (result.phantom, measured(result, "ring_amplitude").value) == ("water", pytest.approx(90, rel=0.3))


@pytest.mark.parametrize("ring_hu", [300, -600])
def test_a_dead_detector_element_in_one_row_is_a_ring_and_no_object(phantoms, ring_hu):
    session = scan(phantoms["water"], [0, 5, 10])
    session.scans[0].hu[0, np.abs(session.grid.radii_mm(0, 0) - 30) < 0.8] += ring_hu

    assert measured(analysed(session, phantoms), "ring_amplitude").value == pytest.approx(abs(ring_hu), rel=0.1)


@pytest.mark.parametrize(
    ("name", "z_mm"), [("acr-464", 0), ("acr-464", 20), ("acr-464", 120), ("catphan-604", 0), ("catphan-604", 45)]
)
def test_a_ring_is_found_among_inserts_and_bars_and_across_two_modules(phantoms, name, z_mm):
    # On the axis, where the phantom's own circles of objects look most like rings.
    session = scan(phantoms[name], [0, 20, 40, 45, 120], pose=Pose())
    clean = measured(analysed(session, phantoms), "ring_amplitude")
    session.scans[0].hu[session.scans[0].z_mm == z_mm] += 16 * (np.abs(session.grid.radii_mm(0, 0) - 25) < 0.75)

    ring = measured(analysed(session, phantoms), "ring_amplitude")

    assert (clean.value, ring.value) == (0, pytest.approx(16, rel=0.3))
    assert ring.note.startswith(f"Bright ring 25 mm from the rotation axis, at z = {z_mm} mm")


@pytest.mark.parametrize("hu", [-100, 25])
def test_a_spot_on_the_axis_is_an_artefact_and_no_bubble(phantoms, hu):
    session = changed(scan(phantoms["water"], [0, 5]), lambda volume: volume.hu + hu * volume.grid.disc((0, 0), 2))

    spot = measured(analysed(session, phantoms), "ring_amplitude")

    assert spot.value == pytest.approx(abs(hu), abs=10)  # three standard errors
    assert "spot on the rotation axis" in spot.note


@pytest.mark.parametrize("hu", [-30, 30])
def test_an_outer_detector_row_is_measured_and_an_end_cap_is_not(phantoms, hu):
    session = scan(phantoms["water"], range(-15, 20, 5), pose=Pose(), placement={"wall_mm": 6})
    session.scans[0].hu[0] += hu * (1 + session.scans[0].hu[0] / 1000)
    session.scans[0].hu[-1] += 45 * session.grid.disc((0, 0), 94)

    assert measured(analysed(session, phantoms), "slice_spread").value == pytest.approx(30, abs=0.6)


def test_a_flat_bubble_under_the_wall_is_no_ring(phantoms):
    session = scan(phantoms["water"], [0, 5, 10], pose=Pose(), placement={"wall_mm": 6}, noise_sd_hu=3)
    grid, inner_mm = session.grid, 94
    air = (grid.radii_mm(0, 0) < inner_mm) * np.clip(0.5 - (grid.y_mm[:, None] + inner_mm - 3) / 1.5, 0, 1)
    session.scans[0].hu[:] -= 1000 * air

    assert measured(analysed(session, phantoms), "ring_amplitude").value == 0


def test_a_short_bare_phantom_scanned_past_both_ends_gives_its_ct_number(phantoms):
    session = scan(phantoms["water"], range(0, 25, 5))
    session.scans[0].hu[[0, -1]] = 0.8 * session.scans[0].hu[[0, -1]] - 200

    water = analysed(session, phantoms)

    assert measured(water, "ct_number", "water").value == pytest.approx(0, abs=1)
    assert "ct_number" not in [gap.metric for gap in water.not_measured]
