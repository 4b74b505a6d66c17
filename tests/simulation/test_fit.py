from dataclasses import replace

import numpy as np
import pytest

from qadaemon.errors import InputError
from qadaemon.simulation.fit import fit_imaging
from qadaemon.simulation.reconstruct import edge_preserving
from qadaemon.simulation.scan import noise_free, simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Imaging

TRUE = Imaging(fov_mm=230, matrix=384, noise_sd_hu=9, nps_peak_per_mm=0.2, blur_ttf50_per_mm=0.33, offset_hu=3)


def test_the_fit_recovers_noise_spectrum_and_blur(phantoms):
    session = simulate_session(
        phantoms["water"], TRUE, z_mm=slice_positions_mm(7, 5), scans=3, rng=np.random.default_rng(0)
    )
    frequency_per_mm = np.array([0.1, 0.2, 0.4])

    fitted = fit_imaging(session)

    assert fitted.noise_sd_hu == pytest.approx(9, rel=0.02)
    assert fitted.offset_hu == pytest.approx(3, abs=0.1)
    assert fitted.blur_ttf50_per_mm == pytest.approx(0.33, rel=0.03)
    assert fitted.nps_hu2_mm2(frequency_per_mm) == pytest.approx(TRUE.nps_hu2_mm2(frequency_per_mm), rel=0.15)


def test_a_scan_of_air_cannot_be_fitted(phantoms):
    session = simulate_session(phantoms["water"], TRUE, z_mm=np.array([500.0]), rng=np.random.default_rng(0))

    with pytest.raises(InputError, match="uniform phantom"):
        fit_imaging(session)


def test_the_edge_preserving_reconstruction_loses_faint_rods_and_keeps_the_outline(phantoms):
    imaging = replace(TRUE, offset_hu=0)
    clean_hu = noise_free(phantoms["mita-cct183"], imaging, np.zeros(1))
    rod, outline = imaging.grid.radii_mm(28.3, -28.3) < 3, np.abs(imaging.grid.radii_mm(0, 0) - 100) < 0.5

    change_hu = (edge_preserving(clean_hu, pixel_mm=imaging.grid.dx_mm, strength_hu=10) - clean_hu)[0]

    assert change_hu[rod].mean() < -2
    assert np.abs(change_hu[outline]).max() < 2
