"""The noise power spectrum (ICRU Report 87; Verdun et al. 2015, Phys Med 31:823, Eqs. 14 and 18)."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from qadaemon.errors import NotMeasurableError
from qadaemon.model.arrays import Floats


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class NoiseSpectrum:
    """An NPS in FFT order, in HU² mm² for two dimensions and HU² mm³ for three."""

    power: Floats
    steps_mm: tuple[float, ...]
    """The sample spacing along each axis."""

    @property
    def variance_hu2(self) -> float:
        """The pixel variance: the integral of the spectrum (Parseval)."""
        return float(self.power.mean() / np.prod(self.steps_mm))

    def frequencies_per_mm(self, axis: int) -> Floats:
        return np.fft.fftfreq(self.power.shape[axis], self.steps_mm[axis])


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Profile:
    """A one-dimensional spectrum, from zero to the Nyquist frequency."""

    frequency_per_mm: Floats
    power: Floats

    @property
    def mean_per_mm(self) -> float:
        """∫ f NPS df / ∫ NPS df."""
        frequency = self.frequency_per_mm
        return float(np.trapezoid(frequency * self.power, frequency) / np.trapezoid(self.power, frequency))

    @property
    def peak_per_mm(self) -> float:
        """The top of a cubic through the upper part of the curve: the highest bin alone would jump about."""
        smooth = np.convolve(self.power, [0.25, 0.5, 0.25], mode="same")
        top, low = int(smooth.argmax()), np.flatnonzero(smooth < 0.6 * smooth.max())
        upper = slice(low[low < top].max(initial=0), low[low > top].min(initial=len(smooth)) + 1)
        frequency = self.frequency_per_mm[upper]
        cubic = np.polynomial.Polynomial.fit(frequency, self.power[upper], min(3, len(frequency) - 1))
        fine = np.linspace(frequency[0], frequency[-1], 1001)
        return float(fine[cubic(fine).argmax()])


def noise_power_spectrum(rois_hu: Floats, *, steps_mm: tuple[float, ...]) -> NoiseSpectrum:
    """Estimate the NPS from samples shaped (sample, row, column) or (sample, slice, row, column).

    NPS = Π steps / Σ w² · mean |DFT(w · (ROI − trend))|², where the trend is each slice's second-order polynomial.
    The sine taper w keeps the ROI's borders from leaking power into the frequencies where CT noise has little.
    """
    rows, columns = rois_hu.shape[-2:]
    taper = np.outer(*(np.sin(np.pi * (np.arange(size) + 0.5) / size) for size in (rows, columns)))
    tapered_hu = detrended(rois_hu) * (taper / np.sqrt(np.mean(taper**2))).astype(np.float32)
    spectra = fft.fftn(tapered_hu, axes=range(1, rois_hu.ndim), norm="ortho")
    power = np.mean(spectra.real**2 + spectra.imag**2, axis=0, dtype=np.float64) * np.prod(steps_mm)
    spectrum = NoiseSpectrum(power=np.asarray(power), steps_mm=steps_mm)
    if spectrum.variance_hu2 < 0.01:
        raise NotMeasurableError("The images hold no noise.")
    return spectrum


def detrended(rois_hu: Floats) -> Floats:
    """Each ROI, shaped (..., row, column), less its least-squares second-order polynomial."""
    rows, columns = rois_hu.shape[-2:]
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    basis = quadratic_basis(x.ravel(), y.ravel()).astype(np.float32)
    flat_hu = rois_hu.reshape(-1, rows * columns)
    return np.reshape(flat_hu - (flat_hu @ basis) @ basis.T, rois_hu.shape)


def quadratic_basis(x: Floats, y: Floats) -> Floats:
    """Orthonormal columns, shaped (point, 6), that span the second-order polynomials at these points."""
    return np.linalg.qr(np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)).Q


def radial_profile(spectrum: NoiseSpectrum) -> Profile:
    """Average a 2-D spectrum in rings one frequency step wide, each placed at its samples' mean frequency."""
    fy_per_mm, fx_per_mm = spectrum.frequencies_per_mm(0), spectrum.frequencies_per_mm(1)
    frequency = np.hypot(fx_per_mm, fy_per_mm[:, None]).ravel()
    step_per_mm = max(fx_per_mm[1], fy_per_mm[1])
    ring = np.rint(frequency / step_per_mm).astype(int)
    kept = slice(round(0.5 / max(spectrum.steps_mm) / step_per_mm) + 1)
    counts = np.bincount(ring)[kept]
    return Profile(
        frequency_per_mm=np.bincount(ring, frequency)[kept] / counts,
        power=np.bincount(ring, spectrum.power.ravel())[kept] / counts,
    )


def longitudinal_profile(spectrum: NoiseSpectrum) -> Profile:
    """Integrate a 3-D spectrum over both in-plane frequencies, giving HU² mm along z. Independent slices read flat."""
    half = slice(len(spectrum.power) // 2 + 1)
    power = spectrum.power.mean(axis=(1, 2)) / np.prod(spectrum.steps_mm[1:])
    return Profile(frequency_per_mm=np.abs(spectrum.frequencies_per_mm(0)[half]), power=power[half])
