"""Matched filters that turn plain slices into maps of how much rod there is at each place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import fft, ndimage

from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.disc import blurred_disc
from qadaemon.model.images import Images
from qadaemon.model.phantom import Rod
from qadaemon.model.pixels import SD_PER_MAD, block_means, coarse_images
from qadaemon.model.scene import Section
from qadaemon.model.session import Grid
from qadaemon.model.shading import Shading, interior

FRINGE_MM = 5.0
_COARSEST_PIXEL_MM = 1.45
_FIELD_RADIUS_MM = 110.0
_NOISE_RADIUS_MM = 65.0
_QUIETEST_HU = 1e-3


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Spot:
    """Something like a rod, at (x, y) in the image frame."""

    xy_mm: Floats
    diameter_mm: float
    contrast_hu: float


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RodMaps:
    """For each diameter, the contrast in HU that a rod at each pixel would have, and the noise in that figure."""

    grid: Grid
    contrast_hu: dict[float, Floats]
    sd_hu: dict[float, float]
    strengths: dict[float, float]
    """The norm of a rod of 1 HU in the filters' own metric. Unlike the noise, no strong rod in view can skew it."""
    _splines: dict[float, Floats] = field(default_factory=dict)

    def at(self, diameter_mm: float, points_mm: Floats) -> Floats:
        """The contrast at image-frame points (x, y), shaped (..., 2)."""
        if diameter_mm not in self._splines:
            self._splines[diameter_mm] = ndimage.spline_filter(self.contrast_hu[diameter_mm])
        index = np.moveaxis(self.grid.index_from_image(points_mm), -1, 0)
        return np.asarray(ndimage.map_coordinates(self._splines[diameter_mm], index, prefilter=False))


class RodFilter:
    """A section's images on pixels just fine enough for the rods, and the filters for the given diameters."""

    def __init__(self, plain: Section, axis_mm: tuple[float, float], diameters_mm: Iterable[float]) -> None:
        self.grid = _coarse(plain.grid)
        self.hu = coarse_images(plain.hu, plain.grid, self.grid)
        usable = block_means(plain.usable, plain.grid, self.grid) > 0.999
        self.usable: Mask = interior(usable, self.grid) & self.grid.disc(plain.pose.xy_mm, _FIELD_RADIUS_MM)
        self._central = self.usable & self.grid.disc(plain.pose.xy_mm, _NOISE_RADIUS_MM)
        self._shading = Shading(self.grid, self.usable, axis_mm)
        self._filters: dict[float, Floats] = {}
        self._strengths: dict[float, float] = {}
        for diameter_mm in sorted(set(diameters_mm)):
            self._filters[diameter_mm], self._strengths[diameter_mm] = self._filter(diameter_mm)

    def mean(self, images: Mask) -> Floats:
        """The mean of the chosen images."""
        return Images(self.hu[number] for number in np.flatnonzero(images)).mean()

    def maps(self, image_hu: Floats, known: Sequence[Spot] = (), hidden: Sequence[Spot] = ()) -> RodMaps:
        """Filter one image.

        Part of any rod passes for a ring, and is lost from it and from the others at its radius. ``known`` and
        ``hidden`` rods are spared that, and kept out of the noise. The ``hidden`` ones are left out of the maps too.
        """
        known_hu, hidden_hu = (sum(self._drawn(spot) for spot in spots) for spots in (known, hidden))
        spectrum = fft.rfft2(self._shading.residual(image_hu - known_hu - hidden_hu) + known_hu)
        contrast_hu = {size: fft.irfft2(spectrum * each, s=image_hu.shape) for size, each in self._filters.items()}
        quiet = self._central.copy()
        for spot in (*known, *hidden):
            quiet &= ~self.fringe(spot)
        quiet = quiet if quiet.any() else self.usable
        sd_hu = {size: _robust_sd(each[quiet]) for size, each in contrast_hu.items()}
        return RodMaps(grid=self.grid, contrast_hu=contrast_hu, sd_hu=sd_hu, strengths=self._strengths)

    def fringe(self, spot: Spot) -> Mask:
        """The pixels in which a rod dominates the maps."""
        return self.grid.disc(spot.xy_mm, spot.diameter_mm / 2 + FRINGE_MM)

    def responses(self, rods: Sequence[Rod], places_mm: Floats, weights: Floats) -> Floats:
        """Each image's weighted sum of the contrasts that `maps` would give at the rods, at one product an image."""
        fy, fx = self._frequencies_per_mm()
        spectrum = sum(
            weight * self._filters[rod.diameter_mm] * np.exp(-2j * np.pi * fy * y) * np.exp(-2j * np.pi * fx * x)
            for rod, (x, y), weight in zip(
                rods, places_mm - (self.grid.x_mm[0], self.grid.y_mm[0]), weights, strict=True
            )
        )
        template = self._shading.residual(fft.irfft2(spectrum, s=self.usable.shape))
        return np.asarray(np.tensordot(self.hu, template, axes=2), dtype=float)

    def _drawn(self, spot: Spot) -> Floats:
        x_mm, y_mm = self.grid.x_mm - spot.xy_mm[0], self.grid.y_mm - spot.xy_mm[1]
        return np.float32(spot.contrast_hu) * blurred_disc(x_mm, y_mm, spot.diameter_mm)

    def _frequencies_per_mm(self) -> tuple[Floats, Floats]:
        grid = self.grid
        return np.fft.fftfreq(grid.rows, grid.dy_mm)[:, None], np.fft.rfftfreq(grid.columns, grid.dx_mm)

    def _filter(self, diameter_mm: float) -> tuple[Floats, float]:
        """The rod's spectrum over CT noise's ramp, blind to shading, with unit response to the rod; and its norm."""
        grid = self.grid
        wrapped_mm = (
            np.fft.fftfreq(n, 1 / (n * mm)) for n, mm in ((grid.columns, grid.dx_mm), (grid.rows, grid.dy_mm))
        )
        disc = blurred_disc(next(wrapped_mm), next(wrapped_mm), diameter_mm)
        spectrum, frequency = fft.rfft2(disc).real, np.hypot(*self._frequencies_per_mm())
        matched = spectrum * -np.expm1(-((frequency / 0.012) ** 2)) / (frequency + 0.03)
        energy = float(fft.irfft2(matched * spectrum, s=disc.shape)[0, 0])
        return (matched / energy).astype(np.float32), energy**0.5


def _coarse(grid: Grid) -> Grid:
    """Blocks of pixels that leave an even number over, so that the image's centre stays where it is."""
    factor = max(1, int(_COARSEST_PIXEL_MM / max(grid.dx_mm, grid.dy_mm)))
    if factor % 2 == 0 and (grid.rows % 2 or grid.columns % 2):
        factor -= 1
    rows, columns = (size // factor - size % factor % 2 for size in (grid.rows, grid.columns))
    return Grid(rows=rows, columns=columns, dy_mm=grid.dy_mm * factor, dx_mm=grid.dx_mm * factor)


def _robust_sd(values: Floats) -> float:
    """The SD about zero, with values beyond 3.5 SDs, such as rods, left out."""
    sizes = np.abs(values)
    kept = sizes[sizes <= 3.5 * SD_PER_MAD * np.median(sizes[::7])]
    return max(float(np.sqrt(kept @ kept / len(kept))), _QUIETEST_HU)
