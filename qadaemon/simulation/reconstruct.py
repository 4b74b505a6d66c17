"""Stand-ins for new reconstruction software, applied to simulated slices shaped (slice, row, column)."""

import numpy as np
from scipy import ndimage

from qadaemon.model.arrays import Floats

_WINDOWS_MM = (2.0, 30.0)


def smoothed(slices_hu: Floats, *, pixel_mm: float, sd_mm: float) -> Floats:
    """Plain Gaussian smoothing: less noise, and no more information."""
    return np.asarray(ndimage.gaussian_filter(slices_hu, sd_mm / pixel_mm, axes=(1, 2)))


def edge_preserving(slices_hu: Floats, *, pixel_mm: float, strength_hu: float) -> Floats:
    """A nonlinear denoiser: Lee's filter at a fine and a coarse scale.

    Detail about the local mean is scaled by v / (v + strength²), where v is the local variance. Strong edges pass
    untouched, while faint rods fade with the noise, as they do under an aggressive iterative reconstruction.
    """
    for window_mm in _WINDOWS_MM:
        size = 2 * max(round(window_mm / pixel_mm / 2), 1) + 1
        mean_hu, mean_square_hu2 = (ndimage.uniform_filter(of, size, axes=(1, 2)) for of in (slices_hu, slices_hu**2))
        variance_hu2 = np.maximum(mean_square_hu2 - mean_hu**2, 0)
        slices_hu = mean_hu + (slices_hu - mean_hu) * variance_hu2 / (variance_hu2 + strength_hu**2)
    return slices_hu
