from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from benchmarks.rod_trials import CENTRED, MITA, PHANTOMS
from qadaemon.analysis.session import analyze_session, scenes_of
from qadaemon.model.phantom import Rod
from qadaemon.model.pose import Pose
from qadaemon.simulation.paint import rod_places_mm
from qadaemon.simulation.scan import slice_positions_mm
from qadaemon.simulation.setup import Placement
from tests.analysis.rod_scans import ROUTINE, USUAL, altered, reference, scan

TURNED = Placement(pose=Pose(x_mm=-4.1, y_mm=5.7, roll_deg=-131, mirrored=True))


def worst_miss_mm(scene, phantom, placement):
    section = scene.sections[0]
    assert [rod.name for rod in section.module.rods] == [rod.name for rod in phantom.modules[0].rods]
    found_mm = section.pose.image_from_phantom(np.array([rod.xy_mm for rod in section.module.rods]))
    return np.hypot(*(found_mm - placement.pose.image_from_phantom(rod_places_mm(phantom.modules[0]))).T).max()


def joined(*sessions):
    return replace(sessions[0], scans=tuple(each for session in sessions for each in session.scans))


@pytest.mark.parametrize(
    ("model", "named", "noise_sd_hu"),
    [("mita-cct183", "mita", 27), ("mita-cct189", "mita-cct189", 27), ("qrm-lc-fd1", "qrm-lc-fd1", 5),
     ("qrm-lc-fd4", "qrm-lc-fd4", 25)],
)  # fmt: skip
def test_a_reference_teaches_the_layout_and_one_scan_in_another_pose_finds_it(model, named, noise_sd_hu):
    phantom, imaging = altered(PHANTOMS[model], background_hu=35), replace(ROUTINE, noise_sd_hu=noise_sd_hu)
    learned = reference(phantom, imaging)

    (scene,) = scenes_of(scan(phantom, imaging, scans=1, placement=TURNED), PHANTOMS, references=[learned])

    assert (learned.phantom, scene.phantom.id, scene.reference) == (named, named, learned)
    assert len(scene.sections[0].hu) == 10
    # One scan places a rod to about 0.3 mm.
    assert worst_miss_mm(scene, phantom, TURNED) < 1


@pytest.mark.parametrize(
    ("fov_mm", "placement"),
    [
        (180, TURNED),
        (260, Placement(pose=Pose(x_mm=20, roll_deg=77))),
        (180, Placement(pose=Pose(y_mm=-20, roll_deg=3))),
    ],
)
def test_ten_scans_with_no_reference_give_the_pose(fov_mm, placement):
    (scene,) = scenes_of(scan(imaging=replace(ROUTINE, fov_mm=fov_mm, noise_sd_hu=20), placement=placement), PHANTOMS)

    pose, truth = scene.sections[0].pose, placement.pose
    assert (scene.phantom.id, pose.mirrored) == ("mita", truth.mirrored)
    assert (pose.x_mm, pose.y_mm) == pytest.approx((truth.x_mm, truth.y_mm), abs=0.2)
    assert pose.roll_deg == pytest.approx(truth.roll_deg, abs=0.3)


def test_a_real_specimen_may_have_its_rods_elsewhere_than_published():
    rods = tuple(
        structs.replace(rod, radius_mm=30 + 5 * n, angle_deg=70 * n) for n, rod in enumerate(MITA.modules[0].rods)
    )
    specimen = structs.replace(MITA, modules=(structs.replace(MITA.modules[0], rods=rods), MITA.modules[1]))

    (scene,) = scenes_of(scan(specimen, scans=2, placement=TURNED), PHANTOMS, references=[reference(specimen)])

    assert scene.phantom.id == "mita"
    assert worst_miss_mm(scene, specimen, TURNED) < 1


def test_a_named_model_keeps_its_name_and_its_familys_reference():
    (scene,) = scenes_of(scan(scans=1), PHANTOMS, references=[reference()], phantom_id="mita-cct189")

    assert (scene.phantom.id, scene.reference) == ("mita-cct189", reference())


@pytest.mark.parametrize("scans", [1, 5])
def test_slices_with_rods_are_told_from_uniform_ones(scans):
    # The rods end at z = 20 mm, in the middle of a slice.
    z_mm = 20 + 0.625 * np.arange(-14, 18)

    (scene,) = scenes_of(scan(scans=scans, z_mm=z_mm), PHANTOMS, references=[reference()])

    rods, uniform = scene.sections
    assert (rods.module.name, uniform.module.name) == ("rods", "uniform")
    assert rods.z_mm.max() < 20 < uniform.z_mm.min()
    assert len(rods.hu) >= 12 * scans
    assert len(uniform.hu) >= 14 * scans


def test_separate_scans_of_the_uniform_section_join_the_rods():
    session = joined(scan(scans=2), scan(scans=2, z_mm=slice_positions_mm(10, 0.625, 40), seed=1))

    (scene,) = scenes_of(session, PHANTOMS)

    assert [sorted(set(section.scan)) for section in scene.sections] == [[0, 1], [2, 3]]


@pytest.mark.parametrize("change", [{"x_mm": 4.3}, {"roll_deg": 40}])
def test_scans_after_the_phantom_was_moved_are_registered_on_their_own(change):
    moved, imaging = Placement(pose=replace(USUAL.pose, **change)), replace(ROUTINE, noise_sd_hu=20)
    session = joined(scan(imaging=imaging, scans=3), scan(imaging=imaging, scans=2, placement=moved, seed=1))

    before, after = scenes_of(session, PHANTOMS, references=[reference()])

    assert (set(before.sections[0].scan), set(after.sections[0].scan)) == ({0, 1, 2}, {3, 4})
    assert max(worst_miss_mm(before, MITA, USUAL), worst_miss_mm(after, MITA, moved)) < 0.6


@pytest.mark.parametrize("noise_sd_hu", [3, 27])
@pytest.mark.parametrize("pattern", [{}, {"cupping_hu": 6}, {"rings": ((40.0, 3.0, 6.0),)}])
def test_water_is_never_taken_for_rods_and_means_rescan_where_rods_are_expected(noise_sd_hu, pattern):
    imaging = replace(ROUTINE, noise_sd_hu=noise_sd_hu, **{"cupping_hu": 0, **pattern})
    session = scan(PHANTOMS["water"], imaging, scans=2, placement=Placement())
    another_protocol = replace(reference(), protocol=replace(session.protocol, kv=80))

    (expected,) = analyze_session(session, PHANTOMS, references=[reference()])

    assert [scene.phantom.id for scene in scenes_of(session, PHANTOMS, references=[another_protocol])] == ["water"]
    assert (expected.phantom, expected.measurements) == ("mita", ())
    assert "Rods not found" in expected.rescan[0]


@pytest.mark.parametrize(
    "rods",
    [
        MITA.modules[0].rods[:1],
        MITA.modules[0].rods[1:],
        tuple(Rod(diameter_mm=3 + n % 4 * 2, contrast_hu=7, radius_mm=40, angle_deg=30 * n) for n in range(12)),
    ],
)
def test_other_arrangements_of_rods_are_no_rod_phantom(rods):
    stranger = structs.replace(MITA, modules=(structs.replace(MITA.modules[0], rods=rods),))

    scenes = scenes_of(scan(stranger, replace(ROUTINE, noise_sd_hu=8), scans=1), PHANTOMS)

    assert not any(section.module.rods for scene in scenes for section in scene.sections)


def test_a_rod_that_the_noise_hides_costs_only_itself_but_bars_a_reference():
    session = scan(PHANTOMS["qrm-lc-fd4"], replace(ROUTINE, noise_sd_hu=24), scans=1, role="reference")

    (result,) = analyze_session(session, PHANTOMS)

    assert (result.phantom, result.reference) == ("qrm-lc-fd4", None)
    assert [each.target for each in result.measurements if each.metric == "auc"] == [
        "5mm_-10HU",
        "5mm_-25HU",
        "5mm_-50HU",
    ]
    assert "where 5mm_-5HU is" in result.rescan[0]


def test_a_reference_that_shows_too_few_rods_is_not_called_water():
    session = scan(PHANTOMS["qrm-lc-fd4"], replace(ROUTINE, noise_sd_hu=55), scans=1, role="reference")

    (result,) = analyze_session(session, PHANTOMS)

    assert result.phantom is None
    assert "more dose" in result.notes[0]


def test_rods_lost_in_the_noise_mean_rescan_with_the_dose_that_would_suit():
    # Three times the noise that gives an AUC of 0.85.
    session = scan(imaging=replace(ROUTINE, noise_sd_hu=3 * CENTRED.noise_for(0.85)), scans=1)

    (result,) = analyze_session(session, PHANTOMS, references=[reference()])

    assert (result.phantom, result.measurements) == ("mita", ())
    assert int(result.rescan[0].split("about ")[1].split()[0]) == pytest.approx(9, abs=2)


def test_two_phantoms_scanned_one_after_the_other_are_told_apart():
    imaging = replace(ROUTINE, noise_sd_hu=10)
    session = joined(scan(imaging=imaging, scans=2), scan(PHANTOMS["qrm-lc-fd4"], imaging, scans=2, seed=1))

    scenes = scenes_of(session, PHANTOMS)

    assert [(each.phantom.id, set(each.sections[0].scan)) for each in scenes] == [
        ("mita", {0, 1}),
        ("qrm-lc-fd4", {2, 3}),
    ]


def test_one_scan_of_a_cct189_needs_no_reference_although_its_large_rods_outshine_the_published_ones():
    phantom = PHANTOMS["mita-cct189"]

    (scene,) = scenes_of(scan(phantom, replace(ROUTINE, noise_sd_hu=22), scans=1), PHANTOMS)

    assert scene.phantom.id == "mita-cct189"
    assert worst_miss_mm(scene, phantom, USUAL) < 1.5


@pytest.mark.parametrize("turn_deg", [0, 45])
def test_slices_through_wider_rods_are_not_taken_for_the_thin_ones(turn_deg):
    thin = MITA.modules[0]
    rods = tuple(structs.replace(rod, diameter_mm=15, angle_deg=rod.angle_deg + turn_deg) for rod in thin.rods)
    stepped = structs.replace(MITA, modules=(thin, structs.replace(thin, name="wide", rods=rods)))

    (scene,) = scenes_of(scan(stepped, scans=3, z_mm=20 + 0.625 * np.arange(-12, 20)), PHANTOMS)

    assert scene.sections[0].z_mm.max() < 20
    assert len(scene.sections[0].hu) >= 30
    assert worst_miss_mm(scene, MITA, USUAL) < 0.6


@pytest.mark.parametrize(
    "places", [[(41.5, 46), (39, 133), (41, 226), (39, 313)], [(40, a) for a in (45, 225, 135, 315)]]
)
def test_rods_near_the_published_places_are_not_forced_into_them(places):
    rods = tuple(
        structs.replace(rod, radius_mm=radius_mm, angle_deg=angle_deg)
        for rod, (radius_mm, angle_deg) in zip(MITA.modules[0].rods, places, strict=True)
    )
    specimen = structs.replace(MITA, modules=(structs.replace(MITA.modules[0], rods=rods), MITA.modules[1]))

    (scene,) = scenes_of(scan(specimen, replace(ROUTINE, noise_sd_hu=8), scans=2), PHANTOMS)

    assert scene.phantom.id == "mita"
    assert worst_miss_mm(scene, specimen, USUAL) < 0.4
