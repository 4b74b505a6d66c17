from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from benchmarks.recognition import random_case
from qadaemon.analysis.session import analyze_session, scenes_of
from qadaemon.errors import InputError
from qadaemon.model.phantom import Insert, Module, Phantom
from qadaemon.model.pose import Pose
from qadaemon.simulation.paint import phantom_slices_mm
from tests.registration.scans import ASKEW, changed, in_turn, measured, recognised, scan, with_bubble, with_streaks

WALLED = {"diameter_mm": 190, "wall_mm": 6}


def with_module(phantom, index, **changes):
    modules = list(phantom.modules)
    modules[index] = structs.replace(modules[index], **changes)
    return structs.replace(phantom, modules=tuple(modules))


@pytest.mark.parametrize(
    ("name", "mirrored"),
    [
        ("acr-464", True),
        ("ge-qa", True),
        ("mercury-4", False),
        ("catphan-500", False),
        ("catphan-503", True),
        ("catphan-504", False),
        ("catphan-600", True),
        ("catphan-604", False),
        ("catphan-700", True),
    ],
)
def test_a_whole_phantom_gives_its_model_modules_and_pose(phantoms, name, mirrored):
    phantom, pose = phantoms[name], Pose(x_mm=14, y_mm=-14, roll_deg=-118, mirrored=mirrored)
    z_mm = [z for z in phantom_slices_mm(phantom, 5) if z % 10 == 0]
    session = scan(phantom, z_mm, pose=pose, fov_mm=1.25 * phantom.diameter_mm, placement={"couch": True})

    [scene] = scenes_of(session, phantoms)

    assert scene.phantom.id == name
    assert {section.module.name.split(",")[0] for section in scene.sections} == {m.name for m in phantom.modules} - {
        "bead geometry"
    }
    for section in scene.sections:
        assert (section.pose.x_mm, section.pose.y_mm) == pytest.approx((14, -14), abs=0.2)
        assert section.pose.mirrored == mirrored or not (
            section.module.inserts or section.module.rods or section.module.bars
        )
    assert scene.sections[0].pose.roll_deg == pytest.approx(-118, abs=0.3)


@pytest.mark.parametrize(
    ("name", "z_mm", "answer", "module"),
    [
        ("acr-464", 0, "acr-464", "CT numbers"),
        ("acr-464", 40, "acr-464", "low contrast"),
        ("acr-464", 80, "acr-464", "uniformity"),
        ("acr-464", 120, "acr-464", "line pairs"),
        ("catphan-504", 0, "catphan", "sensitometry"),
        ("catphan-600", -70, "catphan", "line pairs"),
        ("catphan-700", -80, "catphan", "low contrast"),
        ("catphan-604", 0, "catphan-604", "sensitometry"),
        ("mercury-4", 40, "mercury-4", "uniform, 260 mm"),
        ("ge-qa", 70, "water", "uniform"),
    ],
)
def test_a_single_slice_gives_what_it_can_tell(phantoms, name, z_mm, answer, module):
    [scene] = scenes_of(scan(phantoms[name], [z_mm], fov_mm=phantoms[name].diameter_mm + 30), phantoms)

    assert (scene.phantom.id, [section.module.name for section in scene.sections]) == (answer, [module])


def test_modules_in_another_order_are_each_found(phantoms):
    acr = phantoms["acr-464"]
    shuffled = structs.replace(
        acr, modules=tuple(structs.replace(m, z_mm=z) for m, z in zip(acr.modules, (80, 0, 120, 40), strict=True))
    )

    [scene] = scenes_of(scan(shuffled, range(-10, 140, 10)), phantoms)

    assert scene.phantom.id == "acr-464"
    assert {s.module.name: np.median(s.z_mm) for s in scene.sections} == {m.name: m.z_mm for m in shuffled.modules}


def test_a_slice_with_the_ghost_of_dense_inserts_is_not_searched_for_rods(phantoms):
    session = scan(phantoms["acr-464"], [10, 15, 26, 31])
    session.scans[0].hu[2] += 0.03 * (session.scans[0].hu[0] - session.scans[0].hu[2])

    [scene] = scenes_of(session, phantoms)

    assert scene.sections[1].z_mm.tolist() == [31]
    assert scene.sections[1].pose.roll_deg == pytest.approx(ASKEW.roll_deg, abs=2)


def test_a_module_turned_against_the_others_has_its_own_roll(phantoms):
    bars = [
        structs.replace(b, angle_deg=b.angle_deg + 2, direction_deg=b.direction_deg + 2)
        for b in phantoms["catphan-504"].modules[1].bars
    ]

    [scene] = scenes_of(scan(with_module(phantoms["catphan-504"], 1, bars=tuple(bars)), [-70, -35, 0, 30]), phantoms)

    assert [section.pose.roll_deg for section in scene.sections[:2]] == pytest.approx([37, 39], abs=0.3)


@pytest.mark.parametrize(
    ("name", "z_mm"), [("acr-464", 0), ("acr-464", 40), ("catphan-700", 0), ("ge-qa", 0), ("mercury-4", 40)]
)
def test_a_phantom_that_fills_the_field_is_centred_by_what_it_holds(phantoms, name, z_mm):
    [scene] = scenes_of(scan(phantoms[name], [z_mm], fov_mm=184), phantoms)

    pose = scene.sections[0].pose
    assert (scene.phantom.id, scene.sections[0].diameter_mm) == (name, None)
    assert (pose.x_mm, pose.y_mm) == pytest.approx((ASKEW.x_mm, ASKEW.y_mm), abs=0.3)


def test_noise_in_water_that_the_field_cuts_is_not_taken_for_beads(phantoms):
    for seed in range(3):
        session = scan(phantoms["water"], range(-15, 16), pose=Pose(y_mm=-19), fov_mm=183, thickness_mm=1, seed=seed)

        assert recognised(session, phantoms) == "water"


@pytest.mark.parametrize(
    ("name", "z_mm", "answer"),
    [("catphan-504", (-62.5, -57.5, -52.5), "catphan"), ("acr-464", (60, 65, 70), "acr-464")],
)
def test_half_a_slice_of_rods_tells_the_phantom_and_is_not_measured(phantoms, name, z_mm, answer):
    [scene] = scenes_of(scan(phantoms[name], z_mm, noise_sd_hu=3), phantoms)

    assert (scene.phantom.id, [section.module.name for section in scene.sections]) == (answer, ["uniformity"])


def test_half_a_slice_of_rods_alone_names_no_model(phantoms):
    assert recognised(scan(phantoms["catphan-504"], [-52.5], noise_sd_hu=3), phantoms) in ("catphan", "water", None)


def test_a_catphan_that_fills_the_field_is_not_taken_for_the_acr_by_its_outline(phantoms):
    pose = Pose(x_mm=9, y_mm=9, roll_deg=-55, mirrored=True)

    assert recognised(scan(phantoms["catphan-500"], range(-115, -45, 10), pose=pose, fov_mm=186), phantoms) == "catphan"


def test_one_slice_of_rods_beside_the_uniform_module_makes_it_a_catphan(phantoms):
    [scene] = scenes_of(scan(phantoms["catphan-500"], range(-120, -80, 5), noise_sd_hu=3), phantoms)

    assert (scene.phantom.id, scene.sections[0].z_mm.tolist()) == ("catphan", [-85])


@pytest.mark.parametrize(("name", "z_mm"), [("catphan-504", -70), ("catphan-503", -110)])
def test_the_uniform_module_is_measured_though_the_model_is_open(phantoms, name, z_mm):
    [scene] = scenes_of(scan(phantoms[name], [z_mm - 5, z_mm, 0]), phantoms)

    assert scene.phantom.id == "catphan"
    assert [each.z_mm.tolist() for each in scene.sections if each.module.uniform] == [[z_mm - 5, z_mm]]


def test_the_rim_of_an_undeclared_field_is_no_outline(phantoms):
    session = scan(phantoms["water"], [0], fov_mm=160)
    undeclared = replace(session, scans=(replace(session.scans[0], in_field=np.ones((320, 320), dtype=bool)),))

    [scene] = scenes_of(undeclared, phantoms)

    assert scene.sections[0].diameter_mm is None
    assert scene.sections[0].hu[0][scene.sections[0].usable].min() > -50


@pytest.mark.parametrize("name", ["acr-464", "catphan-604", "ge-qa", "water"])
def test_heavy_noise_and_streaks_do_not_stop_recognition(phantoms, name):
    session = with_streaks(scan(phantoms[name], [-5, 0, 5], noise_sd_hu=100), (20, 10), (100, -35), hu=80)

    assert recognised(session, phantoms) == name


@pytest.mark.parametrize(
    "scale",
    [
        pytest.param(lambda hu: np.where(hu > 150, 1.5 * hu, hu - 25 * (hu > -500)), id="80 kV"),
        pytest.param(lambda hu: np.where(hu > 150, 0.85 * hu, hu + 8 * (hu > -500)), id="140 kV"),
        pytest.param(lambda hu: 0.7 * hu, id="compressed"),
    ],
)
def test_another_ct_number_scale_does_not_stop_recognition(phantoms, scale):
    for name in ("acr-464", "catphan-700"):
        session = changed(scan(phantoms[name], [0], padded=False), lambda volume: scale(volume.hu))

        assert recognised(session, phantoms) == name


def test_each_size_of_a_stepped_phantom_has_its_own_figures(phantoms):
    sizes = [scan(structs.replace(phantoms["mercury-4"], diameter_mm=mm), [0, 40], fov_mm=280) for mm in (260, 160)]
    hu = np.concatenate([session.scans[0].hu for session in sizes])
    session = replace(sizes[0], scans=(replace(sizes[0].scans[0], hu=hu, z_mm=np.array([0.0, 40, 100, 140])),))

    [result] = analyze_session(session, phantoms)

    assert [m.target for m in result.measurements if m.metric == "noise_sd"] == ["background", "background@160mm"]
    assert measured(result, "ct_number", "bone@160mm").value == pytest.approx(806, abs=1)
    [alone] = analyze_session(sizes[1], phantoms)
    assert {measured(alone, metric).target[-6:] for metric in ("nps_fav", "lcd", "ssde")} == {"@160mm"}


def stranger(*inserts, hu=0):
    discs = (
        Insert(material="?", hu=hu, diameter_mm=20, radius_mm=50, angle_deg=120 * n) for n, hu in enumerate(inserts)
    )
    modules = (Module(name="a", background_hu=hu, inserts=tuple(discs)), Module(name="b", background_hu=hu))
    return Phantom(id="stranger", name="Stranger", diameter_mm=200, modules=modules)


@pytest.mark.parametrize(
    "phantom",
    [stranger(hu=120), stranger(-1000, 340, 900), stranger(-65, 125), stranger(120, 120, 120)],
    ids=["acrylic", "dense", "faint", "alike"],
)
def test_an_unknown_phantom_gives_no_numbers_even_from_its_plain_part(phantoms, phantom):
    [result] = analyze_session(scan(phantom, [-10, 0, 10, 30, 40, 50]), phantoms)

    assert (result.phantom, result.measurements, result.pictures) == (None, (), ())
    assert result.notes[0].startswith("Not recognised.")


def test_a_look_alike_with_one_other_insert_is_not_taken_for_the_model(phantoms):
    inserts = phantoms["catphan-504"].modules[0].inserts
    odd = tuple(structs.replace(each, hu=700) if each.material == "ldpe" else each for each in inserts)

    assert recognised(scan(with_module(phantoms["catphan-504"], 0, inserts=odd), [0]), phantoms) is None


def test_a_look_alike_with_smaller_inserts_further_in_is_not_taken_for_the_model(phantoms):
    acr = phantoms["acr-464"]
    inserts = tuple(structs.replace(each, diameter_mm=19, radius_mm=57) for each in acr.modules[0].inserts)

    assert recognised(scan(with_module(acr, 0, inserts=inserts), [0]), phantoms) is None


@pytest.mark.parametrize("number", [115055, 120113], ids=["two inserts", "four smaller ones"])
def test_heavy_noise_does_not_excuse_inserts_that_only_resemble_an_acr_phantoms(phantoms, number):
    assert recognised(random_case(number, phantoms).session, phantoms) is None


def test_air_and_blank_images_are_not_recognised(phantoms):
    air = scan(phantoms["water"], [100, 105])

    assert recognised(air, phantoms) is None
    assert recognised(changed(air, lambda volume: 0 * volume.hu), phantoms) is None


def test_a_water_phantom_keeps_only_its_water(phantoms):
    session = with_bubble(scan(phantoms["water"], range(-30, 35, 5), placement=WALLED), 3, -92, 30)

    [scene] = scenes_of(session, phantoms)

    section = scene.sections[0]
    assert (section.z_mm.tolist(), section.diameter_mm) == (list(range(-15, 20, 5)), pytest.approx(190, abs=0.3))
    assert np.abs(section.hu.mean()[section.usable]).max() < 12  # six standard deviations


@pytest.mark.parametrize(("wall_mm", "pins_hu"), [(20, ()), (6, (920,)), (16, (920,))])
def test_a_thick_wall_or_one_dense_pin_leaves_it_water(phantoms, wall_mm, pins_hu):
    placement = {"wall_mm": wall_mm, "couch": True}

    [result] = analyze_session(scan(stranger(*pins_hu), [-5, 0, 5], placement=placement, offset_hu=2), phantoms)

    assert result.phantom == "water"
    figures_hu = [
        measured(result, metric).value for metric in ("ct_number", "noise_sd", "uniformity", "ring_amplitude")
    ]
    assert figures_hu == pytest.approx([2, 5, 0, 0], abs=0.5)


@pytest.mark.parametrize(("wall_mm", "inserts_hu"), [(0, (920,)), (6, (920, 340)), (6, (920, -200))])
def test_a_pin_with_no_wall_or_with_other_inserts_is_no_water_phantom(phantoms, wall_mm, inserts_hu):
    assert recognised(scan(stranger(*inserts_hu), [0], placement={"wall_mm": wall_mm}), phantoms) is None


def test_the_outline_gives_the_centre_where_faint_rods_cannot(phantoms):
    for seed in range(3):
        [scene] = scenes_of(scan(phantoms["mita-cct183"], [-5, 0, 5], seed=seed, noise_sd_hu=9), phantoms)

        assert (scene.phantom.id, scene.sections[0].pose.xy_mm) == ("mita", pytest.approx(ASKEW.xy_mm, abs=0.05))


def test_a_named_phantom_settles_what_the_images_leave_open(phantoms):
    sensitometry, uniform = (scan(phantoms["catphan-600"], [z_mm]) for z_mm in (0, -160))

    assert recognised(sensitometry, phantoms, phantom_id="catphan-600") == "catphan-600"
    assert recognised(uniform, phantoms, phantom_id="catphan") == "catphan"
    assert recognised(sensitometry, phantoms, phantom_id="acr-464") is None
    with pytest.raises(InputError, match="acr-464"):
        scenes_of(uniform, phantoms, phantom_id="acr")


def test_modules_scanned_one_by_one_make_one_result(phantoms):
    session = in_turn(*(scan(phantoms["acr-464"], [z_mm], seed=z_mm) for z_mm in (0, 40, 80, 120, 60)))

    [result] = analyze_session(session, phantoms)

    assert (result.phantom, result.scans) == ("acr-464", 5)
    assert {"slice_width", "cnr", "uniformity", "resolution"} <= {each.metric for each in result.measurements}


@pytest.mark.parametrize(
    ("name", "odd", "why"),
    [
        ("water", {"pose": replace(ASKEW, x_mm=5)}, "moved"),
        ("water", {"offset_hu": 8}, "CT number differs by +8 HU"),
        ("water", {"noise_sd_hu": 8}, "noise differs"),
        ("acr-464", {"pose": replace(ASKEW, roll_deg=40)}, "turned"),
    ],
)
def test_a_scan_that_disagrees_is_reported_on_its_own(phantoms, name, odd, why):
    first, second, third = (scan(phantoms[name], [0, 5], seed=n, **(odd if n == 1 else {})) for n in range(3))

    together, apart = analyze_session(in_turn(first, second, third), phantoms)

    assert (together.scan_indices, apart.scan_indices, apart.phantom) == ((0, 2), (1,), name)
    assert why in apart.notes[0]


def test_two_phantoms_in_one_session_give_two_results(phantoms):
    session = in_turn(scan(phantoms["acr-464"], [0]), scan(phantoms["water"], [0]))

    assert [result.phantom for result in analyze_session(session, phantoms)] == ["acr-464", "water"]
