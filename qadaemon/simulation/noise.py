"""Correlated Gaussian noise with a set spectrum (Tseng, Fan and Kupinski 2016, Eqs. 1 to 4)."""

from functools import lru_cache

import numpy as np
from scipy import fft

from qadaemon.model.arrays import Floats
from qadaemon.simulation.setup import Imaging


def simulate_noise(imaging: Imaging, z_mm: Floats, rng: np.random.Generator) -> Floats:
    """One scan's noise in HU, shaped (slice, row, column).

    Slices that overlap share the same fraction of their noise variance as of their width.
    """
    amplitude = _amplitude(imaging)
    white = rng.standard_normal((len(z_mm), *amplitude.shape, 2), dtype=np.float32)
    shared = np.clip(1 - np.abs(z_mm - z_mm[:, None]) / (imaging.noise_spread_mm or imaging.thickness_mm), 0, None)
    if not np.allclose(shared, np.eye(len(z_mm))):
        white = np.tensordot(np.linalg.cholesky(shared).astype(np.float32), white, axes=1)
    noise_hu: Floats = fft.irfft2(white.view(np.complex64)[..., 0] * amplitude, s=(imaging.matrix,) * 2, norm="forward")
    if imaging.noise_falloff:
        noise_hu *= np.clip(1 - imaging.noise_falloff * (imaging.grid.radii_mm(0, 0) / 100) ** 2, 0.2, None)
    return noise_hu


@lru_cache(maxsize=8)
def _amplitude(imaging: Imaging) -> Floats:
    """The SD of the real and imaginary parts of each Fourier coefficient."""
    size, pixel_mm = imaging.matrix, imaging.grid.dx_mm
    frequency_per_mm = np.hypot(np.fft.rfftfreq(size, pixel_mm), np.fft.fftfreq(size, pixel_mm)[:, None])
    variance_hu2 = imaging.nps_hu2_mm2(frequency_per_mm) / imaging.fov_mm**2 / 2
    # The inverse transform keeps only the Hermitian half of the power in the columns that are their own mirror.
    variance_hu2[:, [0] if size % 2 else [0, -1]] *= 2
    return np.sqrt(variance_hu2).astype(np.float32)
