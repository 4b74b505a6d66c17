"""What is simulated: the imaging chain, how the phantom lies, and what the console records."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from qadaemon.model.acquisition import Scanner
from qadaemon.model.arrays import Floats
from qadaemon.model.pose import Pose
from qadaemon.model.session import Grid, Role


@dataclass(frozen=True, slots=True, kw_only=True)
class Imaging:
    """A linear imaging chain whose resolution and noise spectrum are known exactly."""

    fov_mm: float = 250.0
    matrix: int = 512
    thickness_mm: float = 5.0
    noise_sd_hu: float = 5.0
    """At the rotation axis."""
    nps_peak_per_mm: float = 0.25
    nps_shape: tuple[tuple[float, float], ...] = ()
    """(frequency in 1/mm, relative power) pairs, which replace the spectrum that ``nps_peak_per_mm`` sets."""
    noise_falloff: float = 0.0
    """The fraction by which the noise is lower 100 mm from the axis."""
    noise_spread_mm: float | None = None
    """The z distance at which slices stop sharing noise. It is the thickness unless set, as for a helical scan."""
    blur_ttf50_per_mm: float = 0.4
    """Where the Gaussian blur falls to half. It is the chain's TTF50 when there is no sharpening."""
    sharpening: float = 0.0
    """The weight of an unsharp mask twice as wide as the blur, as in a bone kernel."""
    offset_hu: float = 0.0
    cupping_hu: float = 0.0
    """How much lower the axis reads than points 100 mm from it."""
    rings: tuple[tuple[float, float, float], ...] = ()
    """(radius in mm, width in mm, amplitude in HU) of each ring about the axis."""
    padded: bool = True
    """Whether the corners outside the circular field are padding."""

    @property
    def grid(self) -> Grid:
        pixel_mm = self.fov_mm / self.matrix
        return Grid(rows=self.matrix, columns=self.matrix, dy_mm=pixel_mm, dx_mm=pixel_mm)

    @property
    def blur_sd_mm(self) -> float:
        return math.sqrt(math.log(2) / 2) / (math.pi * self.blur_ttf50_per_mm)

    def ttf(self, frequency_per_mm: Floats) -> Floats:
        """The true transfer function.

        >>> Imaging(blur_ttf50_per_mm=0.4).ttf(np.array([0.0, 0.4])).round(6)
        array([1. , 0.5])
        """
        blur = np.exp(-2 * (np.pi * self.blur_sd_mm * frequency_per_mm) ** 2)
        return np.asarray((1 + self.sharpening) * blur - self.sharpening * blur**4)

    def nps_hu2_mm2(self, frequency_per_mm: Floats) -> Floats:
        """The true radial NPS at the axis: a ramp under a Gaussian window, as in filtered back-projection."""
        axis_per_mm = np.fft.fftfreq(self.matrix, self.grid.dx_mm)
        integral = self._power(np.hypot(axis_per_mm, axis_per_mm[:, None])).sum() / self.fov_mm**2
        return np.asarray(self.noise_sd_hu**2 * self._power(frequency_per_mm) / integral)

    def _power(self, frequency_per_mm: Floats) -> Floats:
        if self.nps_shape:
            known_per_mm, power = np.transpose(self.nps_shape)
            return np.asarray(np.interp(frequency_per_mm, known_per_mm, power))
        return np.asarray(frequency_per_mm * np.exp(-0.5 * (frequency_per_mm / self.nps_peak_per_mm) ** 2))


@dataclass(frozen=True, slots=True, kw_only=True)
class Placement:
    """One specimen of a phantom, set down on the couch."""

    pose: Pose = field(default_factory=Pose)
    tilt_deg: float = 0.0
    """Its axis climbs in y along z by this angle."""
    diameter_mm: float = 200.0
    """Used where the definition gives no size."""
    wall_mm: float = 0.0
    wall_hu: float = 120.0
    couch: bool = False
    """Whether it rests on a couch, which then touches it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Console:
    """What the headers say. None of it changes the pixels."""

    scanner: Scanner = field(default_factory=lambda: Scanner(maker="Simulated", model="CT", serial="1"))
    acquired_at: datetime = datetime(2026, 3, 2, 7, 0, tzinfo=UTC)
    role: Role = "routine"
    software: str = "1.0"
    kv: float = 120.0
    tube_current_ma: float = 200.0
    kernel: str = "STANDARD"
    algorithm: str = ""
