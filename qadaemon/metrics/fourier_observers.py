"""Detectability from a measured TTF and NPS (AAPM TG-233; Verdun et al. 2015, Eqs. 16 and 43 to 45)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import j1

from qadaemon.model.arrays import Floats

WATER_ABOVE_AIR_HU = 1000.0
_SURROUND_MM = 35.0
"""The diameter of the area whose mean the DC-suppressing observer ignores."""
_MM_PER_DEGREE = 500 * np.pi / 180
"""The image is seen life size from 500 mm."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class System:
    """A radial TTF and NPS on one evenly spaced frequency axis that starts just above zero."""

    frequency_per_mm: Floats
    ttf: Floats
    nps_hu2_mm2: Floats

    @property
    def neq_per_mm2(self) -> Floats:
        """The noise-equivalent quanta, a² TTF² / NPS, with water's signal above air as a."""
        return np.asarray((WATER_ABOVE_AIR_HU * self.ttf) ** 2 / self.nps_hu2_mm2)


def disc_detectability(system: System, *, diameter_mm: float, contrast_hu: float) -> dict[str, float]:
    """d′ for a flat disc, by observer: ``pw``, ``npw``, ``dcs`` and ``npwe``.

    For a signal spectrum S and a template T, d′ = ∬ T S / √(∬ T² NPS). The eye filter of ``npwe`` is Burgess's,
    ρ^1.3 exp(−0.04 ρ²) with ρ in cycles a degree.
    """
    frequency = system.frequency_per_mm
    integral_hu_mm2 = abs(contrast_hu) * np.pi * diameter_mm**2 / 4
    signal = integral_hu_mm2 * _disc_spectrum(frequency, diameter_mm) * system.ttf
    per_degree = frequency * _MM_PER_DEGREE
    templates = {
        # Beyond TTF10 prewhitening would divide one measurement error by another.
        "pw": signal / system.nps_hu2_mm2 * np.logical_and.accumulate(system.ttf > 0.1),
        "npw": signal,
        "dcs": signal - integral_hu_mm2 * _disc_spectrum(frequency, _SURROUND_MM),
        "npwe": signal * (per_degree**1.3 * np.exp(-0.04 * per_degree**2)) ** 2,
    }
    ring_area = 2 * np.pi * frequency * (frequency[1] - frequency[0])
    return {
        name: float(ring_area @ (template * signal) / np.sqrt(ring_area @ (template**2 * system.nps_hu2_mm2)))
        for name, template in templates.items()
    }


def _disc_spectrum(frequency_per_mm: Floats, diameter_mm: float) -> Floats:
    phase = np.pi * diameter_mm * frequency_per_mm
    return np.asarray(2 * j1(phase) / phase)
