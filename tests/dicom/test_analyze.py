"""`analyze` over several sessions, and with a reference."""

import weakref
from dataclasses import replace

import numpy as np
import pytest

from qadaemon.dicom.write import datasets_of
from qadaemon.errors import InputError
from qadaemon.service.files import analyze as service
from qadaemon.service.files.analyze import analyze
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Console, Imaging
from tests.dicom.samples import changed, save, water


@pytest.fixture(scope="module")
def rods(phantoms):
    """A routine session and its reference."""
    imaging, rng = Imaging(fov_mm=180, matrix=256, thickness_mm=1, noise_sd_hu=8), np.random.default_rng(0)

    def scanned(imaging, current_ma):
        options = {
            "z_mm": slice_positions_mm(10, 1),
            "rng": rng,
            "scans": 2,
            "console": Console(tube_current_ma=current_ma),
        }
        return list(datasets_of(simulate_session(phantoms["mita-cct183"], imaging, **options)))

    return scanned(imaging, 50), scanned(replace(imaging, noise_sd_hu=1), 3200)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({}, None),
        ({"ConvolutionKernel": "BONE"}, "It has kernel BONE, not STANDARD"),
        ({"DeviceSerialNumber": "9"}, "It is from Simulated CT 9, not Simulated CT 1"),
    ],
)
def test_a_reference_from_elsewhere_is_explained_and_not_used(rods, tags, cause, tmp_path):
    found = analyze(save(rods[0], tmp_path / "routine"), reference=save(changed(rods[1], **tags), tmp_path / "high"))

    (result,) = found.results
    assert any(each.metric == "signal_gain" for each in result.measurements) == (cause is None)
    assert [cause in each.reason and each.reason in result.notes for each in found.skipped] == [True] * bool(cause)


def test_a_reference_without_rods_or_without_images_is_explained(tmp_path):
    routine, reference = save(water(), tmp_path / "routine"), save(water(seed=1), tmp_path / "water")
    (tmp_path / "notes.txt").write_text("Not an image.")

    assert analyze(routine, reference=reference).skipped[0].reason.startswith("The reference was not used.")
    with pytest.raises(InputError, match=r"holds no axial CT images.*notes\.txt: Not a DICOM file"):
        analyze(routine, reference=tmp_path / "notes.txt")


def test_one_session_is_held_at_a_time_and_a_fault_in_one_costs_no_other(tmp_path, monkeypatch):
    held, alive, stages, real = [], [], set(), service.analyze_session

    def watched(session, *args, **options):
        held.append(weakref.ref(session.scans[0].hu.base))
        alive.append(sum(pixels() is not None for pixels in held))
        if len(held) == 3:
            raise ZeroDivisionError
        return real(session, *args, **options)

    monkeypatch.setattr(service, "analyze_session", watched)

    found = analyze(save([*water(), *water(day=1), *water(day=2)], tmp_path), progress=lambda *step: stages.add(step))

    assert alive == [1, 1, 1]
    assert [result.acquired_at.day for result in found.results] == [2, 3]
    assert [each.source for each in found.skipped] == ["Acme One 1, session of 2026-03-04 07:00 UTC"]
    assert {("Reading", 18, 18), ("Analysing", 3, 3)} <= stages
