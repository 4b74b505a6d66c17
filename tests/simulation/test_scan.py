import numpy as np
import pydicom
import pytest

from qadaemon.dicom.write import write_session
from qadaemon.model.pose import Pose
from qadaemon.simulation.noise import simulate_noise
from qadaemon.simulation.scan import noise_free, simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Imaging, Placement


@pytest.mark.parametrize("matrix", [64, 65])
def test_noise_has_the_set_variance_and_spectrum(matrix):
    imaging = Imaging(fov_mm=32, matrix=matrix, noise_sd_hu=12)

    noise_hu = simulate_noise(imaging, slice_positions_mm(400, 5), np.random.default_rng(0))

    power = np.mean(np.abs(np.fft.fft2(noise_hu)) ** 2, axis=0) * imaging.grid.dx_mm**2 / matrix**2
    true = imaging.nps_hu2_mm2(np.arange(1, 20) / 32)
    assert noise_hu.std() == pytest.approx(12, rel=0.005)
    # Each bin has a standard error of 5%; the mean of 19 has 1.2%.
    assert np.mean(power[0, 1:20] / true) == pytest.approx(1, abs=0.05)
    assert np.mean(power[1:20, 0] / true) == pytest.approx(1, abs=0.05)


def test_half_overlapping_slices_share_half_their_noise():
    noise_hu = simulate_noise(Imaging(matrix=256), slice_positions_mm(3, 2.5), np.random.default_rng(0))

    correlation = np.corrcoef(noise_hu.reshape(3, -1))

    assert correlation[0, 1:] == pytest.approx([0.5, 0], abs=0.02)


@pytest.mark.parametrize("sharpening", [0, 0.8])
def test_a_rod_keeps_its_integral_and_lies_where_the_pose_puts_it(phantoms, sharpening):
    imaging = Imaging(fov_mm=180, sharpening=sharpening)
    placement = Placement(pose=Pose(x_mm=3, roll_deg=45))

    image_hu = noise_free(phantoms["mita-cct183"], imaging, np.zeros(1), placement)[0]

    near = imaging.grid.radii_mm(3, 40) < 10
    assert image_hu[near].sum() * imaging.grid.dx_mm**2 == pytest.approx(14 * np.pi * 1.5**2, rel=0.002)


def test_written_files_hold_the_images(phantoms, tmp_path):
    session = simulate_session(
        phantoms["water"], Imaging(matrix=64), z_mm=slice_positions_mm(2, 5), scans=2, rng=np.random.default_rng(0)
    )

    paths = write_session(session, tmp_path)

    last, scan = pydicom.dcmread(paths[-1]), session.scans[-1]
    assert len(paths) == 4
    assert last.ImagePositionPatient[2] == 2.5
    assert np.abs(last.pixel_array + last.RescaleIntercept - scan.hu[-1])[scan.in_field].max() <= 0.5
