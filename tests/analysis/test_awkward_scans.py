"""Odd coverage and odd phantoms, through both the listener and `analyze`."""

import zipfile
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from qadaemon.analysis.session import analyze_session
from tests.analysis.test_real_phantoms import sessions_in, write
from tests.daemon.ways import both_ways
from tests.registration import scans
from tests.registration.scans import ct_numbers, measured, reason


@pytest.fixture
def read(tmp_path_factory):
    def both(session):
        write(session, folder := tmp_path_factory.mktemp("scan"))
        [result] = both_ways(folder)
        return result

    return both


@pytest.fixture(params=["simulated", "real"])
def catphan(request, phantoms):
    """A Catphan 700 with an empty vial: its inserts twice, its bars, its uniform module, and air."""
    if request.param == "real":
        whole = sessions_in(request.getfixturevalue("outside_data") / "catphan700-siemens.zip")[0]
        return scans.only(whole, 553.8, 679.8, 715.8, 718.8, 772.8), {"inserts": 718.8, "uniform": 553.8}
    phantom = phantoms["catphan-700"]
    inserts = tuple(structs.replace(i, hu=-1000) if i.optional else i for i in phantom.modules[0].inserts)
    modules = (structs.replace(phantom.modules[0], inserts=inserts), *phantom.modules[1:])
    return scans.scan(structs.replace(phantom, modules=modules), [-160, -40, -5, 0, 200]), {
        "inserts": 0,
        "uniform": -160,
    }


def test_what_is_covered_is_measured_and_the_rest_is_listed(catphan, read):
    session, z_mm = catphan

    gappy, single = read(session), read(scans.only(session, z_mm["inserts"]))

    assert (gappy.phantom, single.phantom) == ("catphan-700", "catphan-700")
    assert measured(gappy, "noise_sd").value > 0
    assert ct_numbers(single) == pytest.approx(ct_numbers(gappy), abs=3)
    assert "uniform" in reason(single, "noise_sd")
    assert "vial is empty" in reason(gappy, "ct_number")


def test_a_compressed_scale_is_recognised_and_reported_as_it_is(catphan, read, phantoms):
    session = scans.only(catphan[0], catphan[1]["inserts"])

    [plain] = analyze_session(session, phantoms)
    squeezed = read(scans.changed(session, lambda volume: np.where(volume.hu > 0, 0.7, 1) * volume.hu))

    assert squeezed.phantom == "catphan-700"
    assert ct_numbers(squeezed)["teflon"] == pytest.approx(0.7 * ct_numbers(plain)["teflon"], abs=1)


def test_a_module_turned_against_the_others_reads_the_same(catphan, read, phantoms):
    session, z_mm = catphan
    others = (session.scans[0].z_mm < z_mm["inserts"] - 20)[:, None, None]
    turned_hu = scans.moved(session, roll_deg=2).scans[0].hu

    [plain] = analyze_session(session, phantoms)
    turned = read(scans.changed(session, lambda volume: np.where(others, turned_hu, volume.hu)))

    assert (turned.phantom, ct_numbers(turned)) == (plain.phantom, pytest.approx(ct_numbers(plain), abs=0.5))
    assert measured(turned, "resolution").value == measured(plain, "resolution").value


def test_look_alike_models_get_their_family(phantoms, read):
    assert read(scans.scan(phantoms["catphan-503"], [0])).phantom == "catphan"


def test_slices_that_share_their_noise_do_not_narrow_an_interval(outside_data, read, phantoms):
    session = sessions_in(outside_data / "mita-xcist-routine.zip")[0]
    session = replace(session, scans=session.scans[:3])

    def with_slices_between(volume):
        # Every new slice is the mean of its neighbours, so it adds no information.
        hu = np.stack([volume.hu[:-1], (volume.hu[:-1] + volume.hu[1:]) / 2], axis=1).reshape(-1, *volume.hu.shape[1:])
        return replace(volume, hu=hu, z_mm=np.arange(len(hu)) * 0.3125)

    denser = replace(session, scans=tuple(map(with_slices_between, session.scans)))
    results = *analyze_session(session, phantoms), read(denser)

    plain, overlapping = (measured(result, "dprime", "7mm_5HU", "pooled") for result in results)
    assert (overlapping.high - overlapping.low) / overlapping.value > 0.9 * (plain.high - plain.low) / plain.value


def test_a_skull_gives_no_numbers(outside_data, tmp_path):
    with zipfile.ZipFile(outside_data / "skull-philips.zip") as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if "DIRFILE" not in name])

    assert [(result.phantom, result.measurements) for result in both_ways(tmp_path)] == [(None, ())]


def test_a_detector_row_that_is_far_off_is_measured_and_not_skipped(phantoms, read):
    session = scans.scan(phantoms["water"], [-10, -5, 0, 5, 10])
    faulty = (np.arange(5) == 2)[:, None, None]

    result = read(scans.changed(session, lambda volume: volume.hu + 40 * (faulty & (volume.hu > -500))))

    assert measured(result, "slice_spread").value == pytest.approx(40, abs=1)
