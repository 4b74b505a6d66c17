import numpy as np
import pytest

from qadaemon.metrics.dose_efficiency import ctdev, threshold_contrast_hu
from qadaemon.metrics.fourier_observers import System, disc_detectability
from qadaemon.metrics.jackknife import jackknife_half_width
from qadaemon.metrics.nps import noise_power_spectrum, radial_profile
from qadaemon.model.session import Grid


def test_white_noise_under_cupping_is_flat_at_variance_times_pixel_area():
    cupping_hu = 30 * np.linspace(-1, 1, 96) ** 2
    rois_hu = np.random.default_rng(0).normal(40, 10, size=(200, 64, 96)) + cupping_hu

    spectrum = noise_power_spectrum(rois_hu, steps_mm=(0.5, 0.4))

    assert spectrum.variance_hu2 == pytest.approx(100, rel=0.01)
    assert radial_profile(spectrum).power[3:] == pytest.approx(100 * 0.5 * 0.4, rel=0.1)


def test_observers_in_white_noise_follow_the_rose_model():
    frequency = (np.arange(40_000) + 0.5) / 1000
    system = System(frequency_per_mm=frequency, ttf=np.ones_like(frequency), nps_hu2_mm2=np.full_like(frequency, 50))
    rose = 10 * np.sqrt(np.pi * 5**2 / 50)

    dprime = disc_detectability(system, diameter_mm=10, contrast_hu=-10)

    assert dprime["pw"] == pytest.approx(rose, rel=0.002)
    assert dprime["npw"] == pytest.approx(rose, rel=0.002)
    # Taking the mean of a 35 mm area from the template removes the disc's share of that area from d′².
    assert dprime["dcs"] == pytest.approx(rose * np.sqrt(1 - (10 / 35) ** 2), rel=0.002)
    assert dprime["npwe"] < dprime["dcs"]


def test_threshold_contrast_of_white_noise_ignores_cupping():
    grid = Grid(rows=200, columns=200, dy_mm=0.5, dx_mm=0.5)
    images_hu = np.random.default_rng(0).normal(0, 10, size=(40, 200, 200)) + grid.radii_mm(0, 0) ** 2 / 200

    assert threshold_contrast_hu(images_hu, grid, grid.radii_mm(0, 0) < 48) == pytest.approx(3.29 * 10 / 10, rel=0.03)


def test_ctdev_of_the_head_phantom_by_hand():
    value = ctdev(threshold_hu=4, water_diameter_mm=160 * np.sqrt(1.12), width_mm=5, head_ctdi_vol_mgy=40)

    assert value == pytest.approx(1e5 / (25 * 0.16 * 5 * 40))


def test_jackknife_of_a_mean_is_students_interval():
    values = np.array([1.0, 4.0, 2.0, 8.0, 5.0])
    samples = np.column_stack([values, np.ones(5)])

    half_width = jackknife_half_width(lambda total: total[0] / total[1], samples)

    assert half_width == pytest.approx(2.776445 * values.std(ddof=1) / np.sqrt(5))
