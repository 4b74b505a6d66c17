"""Dose, and the figures that weigh image quality against it (Verdun et al. 2015, Phys Med 31:823; AAPM 204, 220)."""

import math

import numpy as np

from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.nps import quadratic_basis
from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.session import Grid

DETAIL_MM = 5.0
_PMMA_HU = 120.0
_SSDE_FIT = {320: (3.704369, 0.03671937), 160: (1.874799, 0.03871313)}


def water_equivalent_diameter_mm(object_hu: Floats, pixel_area_mm2: float) -> float:
    """The water disc that attenuates as much as these pixels: 2 √(Σ (1 + HU/1000) · area / π).

    >>> round(water_equivalent_diameter_mm(np.zeros(31416), 1.0))
    200
    """
    return 2 * math.sqrt(float(np.sum(1 + object_hu / 1000, dtype=np.float64)) * pixel_area_mm2 / math.pi)


def size_specific_dose_mgy(ctdi_vol_mgy: float, ctdi_phantom_mm: int, water_diameter_mm: float) -> float:
    """SSDE = CTDIvol · a exp(−b D), with the fits of AAPM Report 204 for D in cm."""
    a, b = _SSDE_FIT[ctdi_phantom_mm]
    return ctdi_vol_mgy * a * math.exp(-b * water_diameter_mm / 10)


def threshold_contrast_hu(images_hu: Floats, grid: Grid, region: Mask) -> float:
    """Statistical low-contrast detectability (Chao et al.): 3.29 SDs of the means of 5 mm squares.

    The squares tile ``region``. Each image's second-order trend is taken out, so that cupping does not count.
    """
    down, across = _cell_weights(grid.rows, grid.dy_mm), _cell_weights(grid.columns, grid.dx_mm)
    whole = down @ region @ across.T > 0.999
    if whole.sum() < 30:
        raise NotMeasurableError("The uniform area holds fewer than 30 squares of 5 mm.")
    means_hu = (down[whole.any(axis=1)] @ images_hu @ across.T)[:, whole[whole.any(axis=1)]].astype(np.float64)
    basis = quadratic_basis(*np.array(np.nonzero(whole), dtype=float))
    residual_hu = means_hu - means_hu @ basis @ basis.T
    return 3.29 * math.sqrt(np.sum(residual_hu**2) / (len(means_hu) * (len(basis) - basis.shape[1])))


def q2(*, ttf50_per_mm: float, ttf10_per_mm: float, noise_hu: float, width_mm: float, ctdi_vol_mgy: float) -> float:
    """ImPACT's Q2 = √(f³ / (σ² z CTDIvol)), with f in cycles/cm and σ in percent (Eq. 25)."""
    frequency_per_cm = 10 * (ttf50_per_mm + ttf10_per_mm) / 2
    return math.sqrt(frequency_per_cm**3 / ((noise_hu / 10) ** 2 * width_mm * ctdi_vol_mgy))


def ctdev(*, threshold_hu: float, water_diameter_mm: float, width_mm: float, head_ctdi_vol_mgy: float) -> float:
    """Nagel's dose efficiency value, 10⁵ exp(0.207 (D − 16)) / (d² C² h CTDIvol), with C in percent (Eq. 29).

    D is the diameter in cm of the PMMA disc with the same water-equivalent area.
    """
    pmma_cm = water_diameter_mm / 10 / math.sqrt(1 + _PMMA_HU / 1000)
    return (
        1e5 * math.exp(0.207 * (pmma_cm - 16)) / ((DETAIL_MM * threshold_hu / 10) ** 2 * width_mm * head_ctdi_vol_mgy)
    )


def _cell_weights(pixels: int, pixel_mm: float) -> Floats:
    """(cell, pixel): each pixel's share of each cell, which need not be a whole number of pixels wide."""
    width = DETAIL_MM / pixel_mm
    starts = width * np.arange(int(pixels / width))[:, None]
    overlap = np.minimum(starts + width, np.arange(pixels) + 1) - np.maximum(starts, np.arange(pixels))
    return np.asarray(np.clip(overlap, 0, None) / width, dtype=np.float32)
