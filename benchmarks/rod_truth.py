"""The fully trained observers' true performance on simulated rods. It shares no code with the measurements."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft
from scipy.special import ndtr, ndtri

from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Phantom
from qadaemon.simulation.paint import rod_places_mm
from qadaemon.simulation.scan import noise_free
from qadaemon.simulation.setup import Imaging, Placement


@dataclass(frozen=True)
class Truth:
    """Each rod's mean channel outputs (rod, channel) and their covariance (rod, channel, channel)."""

    signals: Floats
    covariances: Floats

    @property
    def dprimes(self) -> Floats:
        return np.sqrt(np.vecdot(self.signals, np.linalg.solve(self.covariances, self.signals[..., None])[..., 0]))

    @property
    def aucs(self) -> Floats:
        return ndtr(self.dprimes / np.sqrt(2))

    def with_noise(self, factor: float) -> "Truth":
        return replace(self, covariances=self.covariances * factor**2)

    def noise_for(self, auc: float) -> float:
        """The factor on the noise at which the rods' mean d′ is that of this AUC."""
        return float(self.dprimes.mean() / (np.sqrt(2) * ndtri(auc)))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Channel outputs of noise alone, shaped (rod, count, channel)."""
        return rng.standard_normal((len(self.signals), count, 10)) @ np.linalg.cholesky(self.covariances).mT

    def eauc(self, count: int = 200_000) -> float:
        """By drawing pairs: the chance that a rod is rightly named and outscores an empty ROI."""
        rng = np.random.default_rng(0)
        templates = np.linalg.solve(self.covariances.mean(axis=0), self.signals.T)
        absent, present = (
            (self.draw(count, rng) + mean) @ templates - np.vecdot(self.signals, templates.T) / 2
            for mean in (0, self.signals[:, None])
        )
        named = present.argmax(axis=-1) == np.arange(len(self.signals))[:, None]
        return float(np.mean(named & (present.max(axis=-1) > absent.max(axis=-1))))


def rod_truth(phantom: Phantom, imaging: Imaging, placement: Placement) -> Truth:
    """Exact channel statistics of the first module's rods, from the noise-free image and the analytic NPS."""
    grid, module = imaging.grid, phantom.modules[0]
    flat = replace(imaging, cupping_hu=0.0, offset_hu=0.0, rings=())
    image_hu = noise_free(phantom, flat, np.zeros(1), placement)[0] - module.background_hu
    size, pixel_mm = round(35.156 / grid.dx_mm), grid.dx_mm
    # Twice the ROI holds every lag between two of its pixels.
    padded = np.fft.fftfreq(2 * size, pixel_mm)
    nps = imaging.nps_hu2_mm2(np.hypot(padded, padded[:, None]))
    level = np.clip(1 - imaging.noise_falloff * (grid.radii_mm(0, 0) / 100) ** 2, 0.2, None)
    signals, covariances = [], []
    for centre in grid.index_from_image(placement.pose.image_from_phantom(rod_places_mm(module))):
        corner = np.rint(centre - (size - 1) / 2).astype(int)
        box = np.s_[corner[0] : corner[0] + size, corner[1] : corner[1] + size]
        channels = _channels(size, pixel_mm, centre - corner)
        signals.append(np.tensordot(channels, image_hu[box], axes=2))
        spectra = (fft.fft2(channels * level[box], s=nps.shape) * np.sqrt(nps)).reshape(10, -1)
        covariances.append((spectra @ spectra.conj().T).real / (2 * size * pixel_mm) ** 2)
    return Truth(np.array(signals), np.array(covariances))


def _channels(size: int, pixel_mm: float, centre: Floats) -> Floats:
    cycles = np.fft.fftfreq(size)
    rho = np.hypot(cycles, cycles[:, None]) * (180 / 512) / pixel_mm
    sigmas = [0.005 * 1.4**j for j in range(1, 11)]
    bands = np.array([np.exp(-0.5 * (rho / (1.67 * s)) ** 2) - np.exp(-0.5 * (rho / s) ** 2) for s in sigmas])
    return fft.ifft2(bands * np.exp(-2j * np.pi * (cycles[:, None] * centre[0] + cycles * centre[1]))).real
