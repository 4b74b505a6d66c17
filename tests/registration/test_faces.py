"""A few slices near a face of a low-contrast module. The ACR's lies from 20 to 60 mm, and slices are 5 mm thick."""

import pytest
from msgspec import structs

from qadaemon.analysis.session import analyze_session, scenes_of
from tests.registration.scans import measured, scan


@pytest.mark.parametrize("z_mm", [22.3, 59, 59.8], ids=["trace of the inserts", "70% inside", "54% inside"])
def test_a_lone_slice_across_a_face_names_the_phantom_and_asks_for_a_rescan(phantoms, z_mm):
    [result] = analyze_session(scan(phantoms["acr-464"], [z_mm], noise_sd_hu=3), phantoms)

    assert (result.phantom, result.measurements) == ("acr-464", ())
    assert "across a face" in result.rescan[0]


def test_a_lone_slice_is_measured_when_the_tube_voltage_has_lowered_the_core(phantoms):
    acr = phantoms["acr-464"]
    specimen = structs.replace(acr, modules=(structs.replace(acr.modules[1], background_hu=70),))

    [result] = analyze_session(scan(specimen, [40], noise_sd_hu=2), phantoms)

    assert measured(result, "cnr").value == pytest.approx(6 / 2, rel=0.1)


def test_slices_beyond_the_rods_are_left_out_though_their_material_is_the_same(phantoms):
    # This module ends at -100 mm.
    [scene] = scenes_of(scan(phantoms["catphan-700"], [-105, -100, -95, -90], noise_sd_hu=4), phantoms)

    assert scene.sections[0].z_mm.tolist() == [-95, -90]
