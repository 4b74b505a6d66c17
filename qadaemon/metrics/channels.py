"""The observers' square ROI, and the channels that reduce it to a few numbers.

Channels are fixed in cycles/mm at the pixel of Tseng, Fan and Kupinski (2016), so that a result does not move with
the field of view. They are kept as spectra on the ROI's own grid, where a phase ramp centres them on any point.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import fft
from scipy.special import eval_laguerre

from qadaemon.model.arrays import Floats
from qadaemon.model.session import Grid

ChannelSet: TypeAlias = Literal["dog", "laguerre-gauss", "gabor"]

PAPER_PIXEL_MM = 180 / 512
ROI_MM = 100 * PAPER_PIXEL_MM


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Window:
    """The whole pixels of the ROI about a point, and that point's offset (x, y) from their centre."""

    rows: slice
    columns: slice
    offset_mm: Floats

    def cut(self, images: Floats) -> Floats:
        return images[..., self.rows, self.columns]


def roi_grid(grid: Grid) -> Grid:
    """The pixels of one ROI."""
    rows, columns = round(ROI_MM / grid.dy_mm), round(ROI_MM / grid.dx_mm)
    return Grid(rows=rows, columns=columns, dy_mm=grid.dy_mm, dx_mm=grid.dx_mm)


def window_at(grid: Grid, x_mm: float, y_mm: float) -> Window | None:
    """The ROI about a point of the image frame; None if it leaves the image."""
    roi = roi_grid(grid)
    top, left = y_mm / grid.dy_mm + (grid.rows - roi.rows) / 2, x_mm / grid.dx_mm + (grid.columns - roi.columns) / 2
    row, column = round(top), round(left)
    if not (0 <= row <= grid.rows - roi.rows and 0 <= column <= grid.columns - roi.columns):
        return None
    offset_mm = np.array([(left - column) * grid.dx_mm, (top - row) * grid.dy_mm])
    return Window(rows=slice(row, row + roi.rows), columns=slice(column, column + roi.columns), offset_mm=offset_mm)


def frequencies_per_mm(roi: Grid) -> tuple[Floats, Floats]:
    """The x and y frequencies of a real 2-D transform, shaped to broadcast."""
    return np.fft.rfftfreq(roi.columns, roi.dx_mm), np.fft.fftfreq(roi.rows, roi.dy_mm)[:, None]


def shifted(roi: Grid, images: Floats, by_mm: Floats) -> Floats:
    """ROIs moved by a fraction of a pixel (x, y), with wrap-around."""
    return _moved(roi, fft.rfft2(images), by_mm)


def channel_kernels(roi: Grid, channels: ChannelSet, diameter_mm: float) -> Floats:
    """The channels about the ROI's centre, each of unit norm, shaped (channel, row, column).

    Only the Laguerre-Gauss channels depend on the rod's diameter.
    """
    if channels == "dog":
        kernels = _moved(roi, _dog_spectra(roi), -np.array([roi.x_mm[0], roi.y_mm[0]]))
    else:
        spatial = _gabor(roi) if channels == "gabor" else _laguerre_gauss(roi, 2 / 3 * diameter_mm)
        kernels = shifted(roi, spatial, np.zeros(2))
    return np.asarray(kernels / np.sqrt((kernels**2).sum(axis=(1, 2), keepdims=True)))


def _dog_spectra(roi: Grid) -> Floats:
    """Abbey and Barrett's ten dense differences of Gaussians: σ_j = 0.005 × 1.4^j cycles/pixel, j = 1…10, Q = 1.67."""
    sigma_per_mm = 0.005 * 1.4 ** np.arange(1, 11)[:, None, None] / PAPER_PIXEL_MM
    exponent = -0.5 * (np.hypot(*frequencies_per_mm(roi)) / sigma_per_mm) ** 2
    return np.asarray(np.exp(exponent / 1.67**2) - np.exp(exponent))


def _laguerre_gauss(roi: Grid, width_mm: float) -> Floats:
    """exp(−πr²/a²) L_j(2πr²/a²), j = 0…4."""
    argument = 2 * np.pi * (roi.radii_mm(0, 0) / width_mm) ** 2
    return np.asarray(np.exp(-argument / 2) * eval_laguerre(np.arange(5)[:, None, None], argument))


def _gabor(roi: Grid) -> Floats:
    """Cosine Gabor functions at four angles in each of four octaves from 1/128 cycles/pixel."""
    band_per_mm = np.repeat(2.0 ** np.arange(-7, -3), 4)[:, None, None] / PAPER_PIXEL_MM
    angle = np.tile(np.arange(4) * np.pi / 4, 4)[:, None, None]
    width_mm = 4 * np.log(2) / (np.pi * band_per_mm)
    along_mm = roi.x_mm * np.cos(angle) + roi.y_mm[:, None] * np.sin(angle)
    envelope = np.exp(-4 * np.log(2) * (roi.radii_mm(0, 0) / width_mm) ** 2)
    return np.asarray(envelope * np.cos(2 * np.pi * 1.5 * band_per_mm * along_mm))


def _moved(roi: Grid, spectra: Floats, by_mm: Floats) -> Floats:
    # The Nyquist frequency cannot be shifted, so it is dropped: then every shift responds alike to noise.
    ramps = (
        np.exp(-2j * np.pi * per_mm * mm) * (np.abs(per_mm) * step_mm < 0.4999)
        for per_mm, mm, step_mm in zip(frequencies_per_mm(roi), by_mm, (roi.dx_mm, roi.dy_mm), strict=True)
    )
    return np.asarray(fft.irfft2(spectra * (next(ramps) * next(ramps)), s=(roi.rows, roi.columns)))
