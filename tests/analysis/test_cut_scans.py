"""A field or a short scan that cuts a phantom gives the whole scan's figure, or none."""

import numpy as np
import pytest
from msgspec import structs

from benchmarks.cropped_scans import cropped
from qadaemon.analysis.session import analyze_session
from qadaemon.model.pose import Pose
from tests.analysis.test_real_phantoms import sessions_in
from tests.registration.scans import changed, ct_numbers, measured, only, reason, scan


@pytest.fixture
def catphan_700(outside_data, phantoms):
    """Analyses a stretch of the real scan."""
    whole = sessions_in(outside_data / "catphan700-siemens.zip")[0]

    def part(first_mm, last_mm, centre_mm=(0, 0), fov_mm=500):
        slices = slice(*np.searchsorted(whole.scans[0].z_mm, [first_mm, last_mm]))
        return analyze_session(cropped(whole, np.array(centre_mm), fov_mm, slices), phantoms)[0]

    return part


def metrics(result):
    return {each.metric for each in result.measurements}


def test_a_bead_outside_the_field_gives_no_distance(phantoms):
    session = scan(phantoms["acr-464"], [0, 80], pose=Pose(y_mm=6), fov_mm=168)

    [result] = analyze_session(session, phantoms)

    assert (result.phantom, "distance" in metrics(result)) == ("acr-464", False)
    assert "field of view" in reason(result, "distance")


def test_an_insert_that_the_field_cuts_is_not_read(phantoms):
    session = scan(phantoms["acr-464"], [0], pose=Pose(x_mm=-7, y_mm=-7), fov_mm=156, noise_sd_hu=3)

    [result] = analyze_session(session, phantoms)

    assert ct_numbers(result)["bone"] == pytest.approx(phantoms["acr-464"].modules[0].inserts[-1].hu, abs=2)
    assert "polyethylene: The field of view cuts" in reason(result, "ct_number")
    assert "not checked: water, polyethylene." in " ".join(result.notes)


def test_a_slice_across_a_face_gives_no_ct_numbers_when_its_air_insert_is_cut(phantoms):
    session = scan(phantoms["acr-464"], [19], pose=Pose(x_mm=7, y_mm=7), fov_mm=156, noise_sd_hu=3, thickness_mm=5)

    [result] = analyze_session(session, phantoms)

    assert (result.phantom, ct_numbers(result)) == ("acr-464", {})


@pytest.mark.parametrize(
    ("z_mm", "ramps", "central"),
    [
        ([0], True, True),
        ([15], True, False),
        ([0], False, False),
        ([-12, 0, 12], False, True),
        ([-12, 12], False, False),
    ],
)
def test_inserts_join_a_trend_only_if_known_to_be_clear_of_the_faces(phantoms, z_mm, ramps, central):
    phantom = phantoms["acr-464"]
    if not ramps:
        phantom = structs.replace(phantom, modules=(structs.replace(phantom.modules[0], ramps=()),))

    [result] = analyze_session(scan(phantom, z_mm), phantoms)

    bone = measured(result, "ct_number", "bone")
    assert (bone.trended, measured(result, "contrast_scale").trended, not bone.note) == (central,) * 3


def test_the_interval_of_an_insert_near_a_face_holds_the_whole_scans_value(catphan_700):
    whole, last = catphan_700(700, 740), catphan_700(733, 735)

    for material, hu in ct_numbers(whole).items():
        assert measured(last, "ct_number", material).low < hu < measured(last, "ct_number", material).high


def test_the_longer_middle_rung_of_a_ladder_does_not_narrow_the_slice(phantoms):
    session = scan(phantoms["acr-464"], [0], pose=Pose(), noise_sd_hu=1, thickness_mm=5, matrix=512)
    x_mm, y_mm = session.grid.x_mm, session.grid.y_mm[:, None]
    markers = (x_mm > -5.5) & (x_mm < 0) & (np.abs(np.abs(y_mm) - 52) < 0.5)

    [result] = analyze_session(changed(session, lambda volume: volume.hu + 100 * markers), phantoms)

    assert measured(result, "slice_width").value == pytest.approx(5, abs=0.1)


def test_the_strip_that_carries_a_ladder_is_no_ramp(phantoms):
    session = scan(phantoms["acr-464"], [15], pose=Pose(), noise_sd_hu=1, thickness_mm=2.5)
    x_mm, y_mm = session.grid.x_mm, session.grid.y_mm[:, None]
    strips = (np.abs(x_mm) < 9) & (np.abs(np.abs(y_mm) - 52) < 17)

    [result] = analyze_session(changed(session, lambda volume: volume.hu + 5 * strips), phantoms)

    assert (result.phantom, "slice_width" in metrics(result)) == ("acr-464", False)


def test_a_last_slice_with_a_tenth_of_its_neighbour_is_not_the_uniform_module(phantoms):
    session = scan(phantoms["acr-464"], [0, 40, 50, 70], thickness_mm=5, matrix=256)
    hu, z_mm = session.scans[0].hu, session.scans[0].z_mm
    # In this specimen the face lies further on than is defined.
    hu[-1], z_mm[-2:] = 0.9 * hu[-1] + 0.1 * hu[-2], (64, 69)

    [result] = analyze_session(session, phantoms)

    assert {each.method for each in result.measurements if each.metric == "ct_number"} == {"insert"}
    assert measured(result, "noise_sd").method == "between-rods"


def test_rods_alone_place_no_uniform_module(catphan_700):
    result = catphan_700(540, 740, (6, -5), 119)

    assert (result.phantom, measured(result, "ct_number").method) == ("catphan", "between-rods")


def test_a_shaded_slice_at_the_end_of_the_rods_is_left_out(catphan_700):
    whole, cut = catphan_700(540, 740), catphan_700(540, 740, (10, 1), 183)

    for metric, method in (("cnr", "roi"), ("dprime", "pooled")):
        ours, theirs = (measured(result, metric, "15mm_10HU", method).value for result in (cut, whole))
        assert ours == pytest.approx(theirs, rel=0.05)


def test_rods_are_measured_where_the_models_disagree_on_their_place(catphan_700):
    result = catphan_700(589, 662)

    assert measured(result, "ct_number").method == "between-rods"
    assert measured(result, "cnr", "15mm_10HU").value == pytest.approx(1.26, abs=0.1)  # the whole scan's


def test_a_slice_that_reaches_into_the_air_is_not_read(catphan_700):
    assert ct_numbers(catphan_700(733, 749))["acrylic"] == pytest.approx(121, abs=10)  # the whole scan's


def test_a_slice_that_grazes_tilted_bars_gives_no_mtf(outside_data, phantoms):
    [result] = analyze_session(only(sessions_in(outside_data / "catphan504-cbct.zip")[0], 29.6), phantoms)

    assert "mtf50" not in {each.metric for each in result.measurements if each.target == "bars"}
    assert "grazes" in reason(result, "mtf50")
