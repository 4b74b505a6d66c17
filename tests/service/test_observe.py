from dataclasses import replace

import pytest

from benchmarks.rod_trials import PHANTOMS
from qadaemon.dicom.write import write_session
from qadaemon.errors import InputError
from qadaemon.service.files.analyze import analyze
from qadaemon.service.files.observe import observe
from tests.analysis.rod_scans import ROUTINE, scan


def dprimes(measurements):
    return [each.value for each in measurements if (each.metric, each.method) == ("dprime", "pooled")]


def test_other_observers_are_a_call_away(tmp_path):
    routine, high_dose = tmp_path / "routine", tmp_path / "reference"
    write_session(scan(scans=2), routine)
    write_session(scan(imaging=replace(ROUTINE, noise_sd_hu=5), scans=1, seed=1, tube_current_ma=2000), high_dose)

    plain, noisy = (observe(routine, reference=high_dose, internal_noise=each) for each in (0, 1))
    gabor = observe(routine, channels="gabor")

    assert dprimes(plain) == dprimes(analyze(routine, reference=high_dose).results[0].measurements)
    assert 0 < sum(dprimes(noisy)) < 0.9 * sum(dprimes(plain))
    assert dprimes(gabor) == pytest.approx(dprimes(plain), abs=0.4)
    assert "nominal" in gabor[0].note
    assert "nominal" not in plain[0].note


def test_water_has_no_rods_to_observe(tmp_path):
    write_session(scan(PHANTOMS["water"], scans=1), tmp_path)

    with pytest.raises(InputError, match="They show 0"):
        observe(tmp_path)
