"""Fields so small that they show no outline."""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.recognition import random_case
from qadaemon.model.pose import Pose
from qadaemon.registration.recognition import recognise
from qadaemon.registration.rods.layouts import rods_of
from qadaemon.registration.rods.pose import RodFit
from tests.registration.scans import changed, recognised, scan, with_bubble, with_streaks


def answer(session, phantoms):
    """Also where the phantom is only named, with a call for a rescan."""
    [result] = recognise(session, phantoms, (), None)
    return result.scene.phantom.id if result.scene else result.expected


def water(phantoms, **options):
    return scan(phantoms["water"], [0], **{"fov_mm": 120, "matrix": 192, "noise_sd_hu": 5} | options)


def test_the_acr_rods_with_no_edge_in_view_are_no_mita_phantom(phantoms):
    assert recognised(random_case(30142, phantoms).session, phantoms) == "acr-464"


@pytest.mark.parametrize(
    ("number", "answers"),
    [
        (40093, ["catphan"]),
        (41038, ["catphan"]),
        (40184, ["catphan", None]),
        (60108, ["acr-464", None]),
        (40229, [None]),
        (41189, [None]),
        (50454, ["catphan", None]),
        (50823, ["catphan", None]),
        (70051, ["catphan", None]),
        (70016, ["catphan", None]),
        (150246, ["mita", None]),
    ],
    ids=[
        "rods alone",
        "cut bars",
        "arc of a core",
        "arc of a wider core",
        "inserts at the rim",
        "two of five inserts",
        "faint rods",
        "half a ring",
        "an edge at the rim",
        "rods like a MITA's",
        "three of four rods",
    ],
)
def test_a_field_that_cuts_the_objects_names_no_other_phantom(phantoms, number, answers):
    assert answer(random_case(number, phantoms, (0.5, 0.9)).session, phantoms) in answers


@pytest.mark.parametrize(
    ("z_mm", "pose", "fov_mm", "noise_sd_hu"),
    [
        ([13.6, 18.6, 23.6, 53.6, 58.6, 63.6], Pose(x_mm=-18, y_mm=14), 157, 5),
        ([60.1], Pose(x_mm=18, y_mm=1), 158, 10),
        ([16.5, 21.5, 26.5, 56.5, 61.5, 66.5], Pose(x_mm=-23, y_mm=10, roll_deg=219), 136, 10),
    ],
    ids=["a core like a Catphan's", "a sliver of housing like QRM rods", "rods like a MITA's"],
)
def test_the_faces_of_the_acr_core_off_centre_are_no_other_phantom(phantoms, z_mm, pose, fov_mm, noise_sd_hu):
    imaging = {"fov_mm": fov_mm, "noise_sd_hu": noise_sd_hu, "thickness_mm": 5, "matrix": 256}

    assert answer(scan(phantoms["acr-464"], z_mm, pose=pose, **imaging), phantoms) in ("acr-464", None)


def test_four_catphan_rods_of_the_sizes_of_a_mitas_are_not_in_its_places(phantoms):
    imaging = {"fov_mm": 107, "noise_sd_hu": 10, "thickness_mm": 5, "matrix": 256}
    session = scan(phantoms["catphan-700"], [-67.2, -62.2, -57.2], pose=Pose(x_mm=9, y_mm=-14, roll_deg=281), **imaging)

    assert answer(session, phantoms) in ("catphan", None)


def test_inserts_that_the_field_hides_do_not_count_against_the_model(phantoms):
    session = scan(phantoms["catphan-503"], range(-120, 15, 10), pose=Pose(), fov_mm=108)

    assert recognised(session, phantoms) in ("catphan", "catphan-503")


def test_mita_rods_in_a_small_field_are_no_catphan_though_their_material_is_alike(phantoms):
    session = scan(phantoms["mita-cct183"], [0, 5], fov_mm=140, noise_sd_hu=1, offset_hu=45)

    assert recognised(session, phantoms) in ("mita", "mita-cct183")


@pytest.mark.parametrize(
    "number",
    [80375, 80471, 70391, 105767, 103643],
    ids=["a head", "a head like a Catphan's core", "two air inserts", "three inserts", "wider inserts, cut"],
)
def test_a_part_of_something_else_is_no_phantom(phantoms, number):
    assert answer(random_case(number, phantoms, (0.5, 0.9)).session, phantoms) is None


@pytest.mark.parametrize("level_hu", [0, 40, -65], ids=["like water", "like a Catphan", "like a Mercury"])
def test_mottled_tissue_is_no_phantom(phantoms, level_hu):
    plain = water(phantoms, offset_hu=level_hu)
    for seed in range(3):
        mottle = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((192, 192)), 7)
        mottle *= 8 / mottle.std()

        assert answer(changed(plain, lambda volume, hu=mottle: volume.hu + hu), phantoms) is None


def test_even_tissue_is_not_water_and_the_answer_blames_the_field(phantoms):
    [result] = recognise(water(phantoms, offset_hu=22), phantoms, (), None)

    assert result.scene is None
    assert "22 HU" in result.notes[0] and "field of view is 118 mm" in result.notes[0]


@pytest.mark.parametrize(
    "close_up",
    [
        lambda phantoms: water(phantoms, offset_hu=10, cupping_hu=10, rings=((20, 2, 30), (40, 8, -10))),
        lambda phantoms: with_bubble(water(phantoms), 10, -20, 5),
        lambda phantoms: with_streaks(water(phantoms), (20, 5), (100, -30), hu=30),
        lambda phantoms: water(phantoms, fov_mm=150, pose=Pose(x_mm=8), placement={"diameter_mm": 170, "wall_mm": 10}),
    ],
    ids=["rings and cupping", "a bubble", "streaks", "a sliver of its wall"],
)
def test_water_with_its_usual_flaws_is_still_water(phantoms, close_up):
    assert answer(close_up(phantoms), phantoms) == "water"


@pytest.mark.parametrize(("gains", "whole"), [([3.2, 0.5, 0.5, 0.5], False), ([1.5, 0.8, 1.2, 1.2], True)])
def test_a_bead_and_three_lucky_places_are_no_layout_of_rods(phantoms, gains, whole):
    rods = rods_of(phantoms["mita-cct183"])

    assert RodFit(rods=rods, pose=Pose(), gains=np.array(gains), errors=np.full(4, 0.25)).is_whole == whole


def test_inserts_are_recognised_when_the_field_cuts_their_ring_between_them(phantoms):
    assert answer(scan(phantoms["acr-464"], [0], pose=Pose(x_mm=16), fov_mm=150), phantoms) == "acr-464"
