import numpy as np
import pytest

from qadaemon.model.image import Slice
from qadaemon.sessions.padding import padding_of

RADII = np.hypot(*(np.indices((256, 256)) - 127.5))


def scene(body_radius=80):
    """Stored values from −1024, with 5 HU of noise."""
    noise = np.random.default_rng(0).normal(0, 5, RADII.shape)
    return np.rint(np.where(body_radius > RADII, 1024, 24) + noise).astype(np.int16)


def found(stored, padding=None):
    return padding_of(Slice(stored=stored, slope=1, intercept_hu=-1024, padding=padding))


@pytest.mark.parametrize(
    ("value", "declared", "body_radius"),
    [(-2000, True, 80), (-2000, False, 80), (24, True, 80), (0, False, 80), (1024, True, 200), (1024, False, 200)],
)
def test_padding_is_found_and_real_pixels_of_its_value_are_kept(value, declared, body_radius):
    stored = np.where(RADII > 128, value, scene(body_radius))

    padding = found(stored, (value, value) if declared else None)

    assert padding[RADII > 128].all()
    assert not padding[RADII < 127].any()


@pytest.mark.parametrize("value", [-2000, 1500])
def test_a_small_field_off_the_centre_is_followed(value):
    outside = np.hypot(*(np.indices(RADII.shape) - np.array([100, 140])[:, None, None])) > 90

    assert np.array_equal(found(np.where(outside, value, scene()), (value, value)), outside)


def test_corners_that_were_reconstructed_are_no_padding():
    assert found(scene(), (-2000, -2000)) is None


def test_air_that_is_clipped_stays_in_the_field():
    assert not found(np.where(RADII > 80, 0, scene()))[RADII < 127].any()
