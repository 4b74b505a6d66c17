"""Fits the simulator to a real scan of a uniform phantom (Tseng, Fan and Kupinski 2016, section 2.2)."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from qadaemon.errors import InputError
from qadaemon.model.arrays import Floats
from qadaemon.model.session import Grid, Session
from qadaemon.simulation.paint import AIR_HU
from qadaemon.simulation.setup import Imaging

_PATCH_MM = 64.0
_EDGE_REACH_MM = 3.0


def fit_imaging(session: Session) -> Imaging:
    """The imaging chain with this session's geometry, noise spectrum, CT number and, if an edge is in view, blur."""
    grid = session.grid
    slices_hu = np.concatenate([scan.hu for scan in session.scans])
    half = round(_PATCH_MM / 2 / grid.dx_mm)
    patches_hu = slices_hu[:, np.arange(-half, half) + grid.rows // 2][..., np.arange(-half, half) + grid.columns // 2]
    spread_hu = patches_hu.std(axis=(1, 2))
    uniform = (spread_hu < 1.3 * np.median(spread_hu)) & (np.abs(patches_hu.mean(axis=(1, 2))) < 150)
    if not uniform.any():
        raise InputError("To fit the simulator, give a scan with a uniform phantom in the middle of the field.")
    patches_hu = patches_hu[uniform].astype(np.float64)
    noise_hu = patches_hu - patches_hu.mean(axis=(1, 2), keepdims=True)
    imaging = Imaging(
        fov_mm=grid.columns * grid.dx_mm,
        matrix=grid.columns,
        noise_sd_hu=float(noise_hu.std()),
        nps_shape=_spectrum_shape(noise_hu, grid.dx_mm),
        offset_hu=float(patches_hu.mean()),
    )
    blur_sd_mm = _blur_sd_mm(slices_hu[uniform][uniform.sum() // 2], grid)
    return replace(
        imaging,
        thickness_mm=session.protocol.thickness_mm or imaging.thickness_mm,
        blur_ttf50_per_mm=imaging.blur_ttf50_per_mm * imaging.blur_sd_mm / (blur_sd_mm or imaging.blur_sd_mm),
    )


def _spectrum_shape(noise_hu: Floats, pixel_mm: float) -> tuple[tuple[float, float], ...]:
    """The radial mean of the transform of the noise's autocorrelation."""
    size = noise_hu.shape[-1]
    power = np.mean(np.abs(np.fft.fft2(noise_hu)) ** 2, axis=0)
    cycles = np.fft.fftfreq(size, 1 / size)
    ring = np.rint(np.hypot(cycles, cycles[:, None])).astype(int)
    rings = np.unique(ring)
    return tuple(zip((rings / size / pixel_mm).tolist(), ndimage.mean(power, ring, rings).tolist(), strict=True))


def _blur_sd_mm(slice_hu: Floats, grid: Grid) -> float | None:
    """The Gaussian blur that gives the top of the outline its steepness, or None when the top is out of view.

    For a step of height h under a blur σ, ∫ slope² = h² / (2 √π σ).
    """
    reach = max(round(_EDGE_REACH_MM / grid.dy_mm), 4)
    columns_hu = slice_hu[:, grid.columns // 2 - 8 : grid.columns // 2 + 8]
    tops = np.argmax(columns_hu > AIR_HU / 2, axis=0)
    if tops.min() < reach + 2:
        return None
    edges_hu = np.take_along_axis(columns_hu, tops + np.arange(-reach, reach + 1)[:, None], axis=0)
    steps_hu = np.diff(edges_hu, axis=0)
    sd_pixels = np.median(steps_hu.sum(axis=0) ** 2 / (2 * np.sqrt(np.pi) * np.sum(steps_hu**2, axis=0)))
    # Differencing neighbours adds the variance of a box one pixel wide.
    return float(np.sqrt(max(sd_pixels**2 - 1 / 12, 0.05)) * grid.dy_mm)
