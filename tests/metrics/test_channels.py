import numpy as np
import pytest

from qadaemon.metrics.channels import PAPER_PIXEL_MM, channel_kernels, roi_grid, shifted, window_at
from qadaemon.model.session import Grid


def grid_of(pixel_mm):
    return Grid(rows=512, columns=512, dy_mm=pixel_mm, dx_mm=pixel_mm)


ROI = roi_grid(grid_of(PAPER_PIXEL_MM))


def test_dog_channels_sum_to_zero_and_match_their_closed_form():
    kernels = channel_kernels(ROI, "dog", 5)
    radius_px = ROI.radii_mm(0, 0) / PAPER_PIXEL_MM

    assert kernels.shape == (10, 100, 100)
    assert kernels.sum(axis=(1, 2)) == pytest.approx(0, abs=1e-10)
    # The lowest channels wrap round the ROI, and the highest reach the Nyquist frequency.
    for j in range(4, 8):
        exponent = -2 * (np.pi * 0.005 * 1.4**j * radius_px) ** 2
        expected = 1.67**2 * np.exp(1.67**2 * exponent) - np.exp(exponent)
        assert kernels[j - 1] == pytest.approx(expected / np.linalg.norm(expected), abs=1e-6)


@pytest.mark.parametrize("pixel_mm", [0.25, PAPER_PIXEL_MM, 0.49])
def test_a_channel_peaks_at_the_same_frequency_in_any_field_of_view(pixel_mm):
    kernel = channel_kernels(roi_grid(grid_of(pixel_mm)), "dog", 5)[6]

    peak_per_mm = np.argmax(np.abs(np.fft.rfft(kernel.sum(axis=0), 8192))) / (8192 * pixel_mm)

    assert peak_per_mm == pytest.approx(1.788 * 0.005 * 1.4**7 / PAPER_PIXEL_MM, rel=0.005)


def test_channels_sit_on_the_sub_pixel_centre():
    grid = grid_of(PAPER_PIXEL_MM)
    window = window_at(grid, 10.13, -20.29)
    energy = shifted(ROI, channel_kernels(ROI, "dog", 5), window.offset_mm)[6] ** 2

    assert energy.sum(axis=0) @ grid.x_mm[window.columns] == pytest.approx(10.13, abs=1e-3)
    assert energy.sum(axis=1) @ grid.y_mm[window.rows] == pytest.approx(-20.29, abs=1e-3)
    assert window_at(grid, 80, 0) is None


def test_laguerre_gauss_channels_are_orthonormal():
    kernels = channel_kernels(ROI, "laguerre-gauss", 7).reshape(5, -1)

    assert kernels @ kernels.T == pytest.approx(np.eye(5), abs=1e-6)


def test_a_gabor_channel_spans_its_octave():
    # The thirteenth is the highest octave, 1/16 to 1/8 cycles/pixel, along x.
    profile = channel_kernels(ROI, "gabor", 5)[12].sum(axis=0)
    low, middle, high = (abs(profile @ np.exp(2j * np.pi * f * np.arange(100))) for f in (1 / 16, 3 / 32, 1 / 8))

    assert (low / middle, high / middle) == pytest.approx((0.5, 0.5), abs=0.005)
