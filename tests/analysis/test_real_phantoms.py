"""Real scans against the values that other programs give, and after the changes that break such programs."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from benchmarks.real_phantoms import CATPHAN_HU, MERCURY_HU
from qadaemon.analysis.session import analyze_session
from qadaemon.dicom.write import write_session
from qadaemon.service.files.analyze import load_sessions
from tests.daemon.ways import both_ways
from tests.registration import scans
from tests.registration.scans import ct_numbers, measured, reason

sessions_in = cache(load_sessions)


def write(session, folder):
    """The writer knows no maker's private spelling of the algorithm."""
    write_session(replace(session, protocol=replace(session.protocol, algorithm="")), folder)


@pytest.fixture
def real(outside_data):
    return lambda name: sessions_in(outside_data / f"{name}.zip")


def test_water(real, phantoms):
    [result] = analyze_session(real("water-ge")[0], phantoms)

    assert (result.phantom, result.images) == ("water", 60)
    assert [measured(result, metric).value for metric in ("ct_number", "noise_sd")] == pytest.approx(
        [0.6, 6.6], abs=0.1
    )
    assert [measured(result, metric).value for metric in ("ring_amplitude", "streak_amplitude")] == [0, 0]


def test_the_ttf_of_real_water_survives_a_sharp_kernel_with_clipped_air(real, phantoms):
    session = real("water-ge")[0]
    session = scans.only(replace(session, scans=session.scans[:1]), *session.scans[0].z_mm[:2])
    sharp = scans.changed(session, lambda volume: 2.5 * volume.hu - 1.5 * gaussian_filter(volume.hu, (0, 2, 2)))
    clipped = scans.changed(sharp, lambda volume: volume.hu.clip(-1024))

    whole, restored = (measured(analyze_session(each, phantoms)[0], "ttf50") for each in (sharp, clipped))

    assert "restored" in restored.note
    assert restored.value == pytest.approx(whole.value, rel=0.01)


def test_ge_qa(real, phantoms):
    results = [result for session in real("ge-qa") for result in analyze_session(session, phantoms)]

    assert {result.phantom for result in results} == {"ge-qa", "water"}
    waters = [result for result in results if any(each.metric == "noise_sd" for each in result.measurements)]
    for water in waters:
        assert [measured(water, metric, method="roi").value for metric in ("ct_number", "noise_sd")] == pytest.approx(
            [1.7, 4.6], abs=0.1
        )
        assert measured(water, "ring_amplitude").value == 0
    widths_mm = [each.value for result in results for each in result.measurements if each.metric == "slice_width"]
    assert len(waters) == 2 and widths_mm == pytest.approx([5] * max(len(widths_mm), 2), abs=0.5)  # nominal


def test_catphan_504(real, phantoms):
    [result] = analyze_session(real("catphan504-cbct")[0], phantoms)

    assert result.phantom == "catphan-504"
    assert measured(result, "distance").value == pytest.approx(49.91, abs=0.2)
    assert measured(result, "slice_width").value == pytest.approx(2.5, abs=0.3)  # nominal; pylinac reads 2.15
    # pylinac reads one slice, and an insert's mean scatters by 3 HU from slice to slice in this scan.
    assert ct_numbers(result) == pytest.approx(CATPHAN_HU, abs=2 * 3)


def test_catphan_700(real, phantoms):
    [result] = analyze_session(real("catphan700-siemens")[0], phantoms)

    assert result.phantom == "catphan-700"
    ranges_hu = {
        "air": (-1046, -986),
        "lung": (-925, -810),
        "pmp": (-220, -172),
        "ldpe": (-121, -87),
        "polystyrene": (-65, -29),
        "acrylic": (92, 137),
        "bone-20": (211, 263),
        "delrin": (344, 387),
        "bone-50": (667, 783),
        "teflon": (941, 1060),
    }
    assert {
        name: ranges_hu[name][0] < hu < ranges_hu[name][1] for name, hu in ct_numbers(result).items()
    } == dict.fromkeys(ranges_hu, True)
    assert measured(result, "slice_width").value == pytest.approx(3, abs=0.3)  # nominal
    assert measured(result, "ring_amplitude").value == 0
    assert "vial is empty" in reason(result, "ct_number")


def test_mercury(real, phantoms):
    results = [result for session in real("mercury-siemens") for result in analyze_session(session, phantoms)]

    assert {result.phantom for result in results} == {"mercury-4"}
    assert next(filter(None, map(ct_numbers, results))) == pytest.approx(MERCURY_HU, abs=3)


@pytest.mark.parametrize("name", ["skull-philips", "transfer-syntaxes"])
def test_a_skull_and_a_patient_are_not_recognised(real, phantoms, name):
    results = [result for session in real(name)[:2] for result in analyze_session(session, phantoms)]

    assert results and {(result.phantom, result.measurements) for result in results} == {(None, ())}


@pytest.mark.parametrize(
    ("name", "z_mm"), [("catphan504-cbct", (47, 54, 62, 69)), ("catphan700-siemens", (590, 617, 743, 752))]
)
def test_the_odd_slices_of_a_catphan_are_not_water(real, phantoms, name, z_mm):
    for z in z_mm:
        assert analyze_session(scans.only(real(name)[0], z), phantoms)[0].phantom is None


@pytest.mark.parametrize("z_mm", [679.8, 718.8])
def test_a_catphan_module_is_found_in_a_field_that_holds_little_else(real, phantoms, z_mm):
    session = scans.moved(scans.only(real("catphan700-siemens")[0], z_mm), x_mm=2, roll_deg=40)

    assert [result.phantom for result in analyze_session(scans.within_field(session, 150), phantoms)] == ["catphan-700"]


CHANGES = {
    "end for end": (scans.end_for_end, 0.5),
    "rolled and tilted": (lambda session: scans.moved(session, roll_deg=133, tilt_deg=2), 3),
    "off centre and cut by the field": (lambda session: scans.moved(session, x_mm=20), 3),
    "filling the field": (lambda session: scans.within_field(session, 170), 1),
    "on a couch": (lambda session: scans.on_couch(session, 98), 1),
    "noisy and streaked": (lambda session: scans.with_streaks(scans.with_noise(session, 100), (15, 8), hu=100), 20),
    "with a bubble": (lambda session: scans.with_bubble(session, -30, -52, 3), 3),
}


@pytest.fixture(scope="module")
def two_modules(outside_data, phantoms):
    session = scans.only(sessions_in(outside_data / "catphan700-siemens.zip")[0], 679.8, 718.8)
    return session, *analyze_session(session, phantoms)


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_catphan_reads_the_same_by_either_way_in(two_modules, tmp_path, change):
    (alter, tolerance_hu), (session, clean) = CHANGES[change], two_modules
    write(alter(session), tmp_path)

    [result] = both_ways(tmp_path)

    assert result.phantom == "catphan-700"
    # The files hold nothing under −1024 HU, which takes one tail off the noise in air.
    assert ct_numbers(result) | {"air": 0} == pytest.approx(ct_numbers(clean) | {"air": 0}, abs=tolerance_hu)
    if "noisy" not in change:
        assert measured(result, "slice_width").value == pytest.approx(measured(clean, "slice_width").value, abs=0.15)
        assert measured(result, "resolution").value == measured(clean, "resolution").value
    assert result.pose.mirrored == (change == "end for end")
    assert abs(result.pose.roll_deg) == pytest.approx(clean.pose.roll_deg + 133 * ("rolled" in change), abs=0.3)


@pytest.mark.parametrize(
    "change", ["off centre and cut by the field", "filling the field", "on a couch", "with a bubble"]
)
def test_changed_water_reads_the_same_by_either_way_in(real, phantoms, tmp_path, change):
    session = scans.only(real("water-ge")[0], -150, -140)
    [clean] = analyze_session(session, phantoms)
    alter = {
        "on a couch": lambda each: scans.on_couch(each, 108),
        "with a bubble": lambda each: scans.with_bubble(each, 4, 0, 5),
    }
    write(alter.get(change, CHANGES[change][0])(session), tmp_path)

    [result] = both_ways(tmp_path)

    assert result.phantom == "water"
    assert measured(result, "ct_number").value == pytest.approx(measured(clean, "ct_number").value, abs=0.5)
    assert measured(result, "noise_sd").value == pytest.approx(measured(clean, "noise_sd").value, rel=0.05)


def test_a_ring_of_2_hu_is_found_in_real_noise(real, phantoms):
    session = scans.only(real("water-ge")[0], -150)
    ring_hu = 2 * np.clip(1.5 - np.abs(session.grid.radii_mm(0, 0) - 70) / session.grid.dx_mm, 0, 1)

    [result] = analyze_session(scans.changed(session, lambda volume: volume.hu + ring_hu), phantoms)

    assert measured(result, "ring_amplitude").note.startswith("Bright ring 70 mm")
