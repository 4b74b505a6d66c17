"""The task transfer function from a circular edge (Richard et al. 2012, Med Phys 39:4115; AAPM TG-233)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.edge_symmetry import Wall, asymmetry, fitting_walls, unclipped_hu, unwalled_hu
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.images import Images
from qadaemon.model.session import Grid

_BINS_PER_PIXEL = 6
_SECTORS = 24
_FEWEST_SECTORS = 6
_FEWEST_INNER_PIXELS = 30
_CNR_TO_CENTRE_EACH_IMAGE = 5.0
_AIR_HU = -950.0
_FEWEST_AT_FLOOR = 20
_ASYMMETRY_OF_A_LIKELY_WALL, _ASYMMETRY_OF_ANY_WALL = 0.008, 0.03
_MOST_DOUBT = 0.04
"""How far the TTF50 may range over the walls that fit."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Edge:
    """Pixels binned by their distance outside a circular edge."""

    bins: Floats
    """(image, 4, bin): the count, summed distance, summed HU and count at the floor. They add over images."""
    distance_mm: Floats
    """Each bin's centre."""
    frequency_per_mm: Floats
    contrast_hu: float
    noise_hu: float
    floor_hu: float | None = None
    """The value at which the scanner cut off the air, if it did."""
    wall: Wall | None = None

    def spread_hu(self, bins: Floats) -> Floats:
        """The edge's profile, from bins that are summed over images."""
        spread_hu = _edge_spread(bins, self.distance_mm)
        if self.floor_hu is not None:
            spread_hu = unclipped_hu(spread_hu, _clipped_share(bins, self.distance_mm), self.floor_hu)
        return unwalled_hu(self.distance_mm, spread_hu, self.wall) if self.wall else spread_hu

    def ttf(self, bins: Floats) -> Floats:
        """|DFT| of the line spread, over its value at zero, from bins that are summed over images."""
        line_spread = np.diff(self.spread_hu(bins))
        spectrum = np.abs(self._transform @ line_spread)
        return np.asarray(spectrum / spectrum[0])

    @cached_property
    def _transform(self) -> Floats:
        step_mm = self.distance_mm[1] - self.distance_mm[0]
        at_mm = self.distance_mm[1:] - step_mm / 2
        # Flat over the inner half, so that the taper quietens the noisy tails without sharpening the edge.
        taper = np.sin(np.pi * np.clip(1 - np.abs(at_mm) / self.distance_mm[-1], 0, 0.5)) ** 2
        # Binning and differencing each blur by one bin's width.
        gain = np.sinc(self.frequency_per_mm * step_mm) ** 2
        return np.asarray(np.exp(-2j * np.pi * np.outer(self.frequency_per_mm, at_mm)) * taper / gain[:, None])


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class _Band:
    """The pixels near an edge, each shaped (image, pixel)."""

    hu: Floats
    distance_mm: Floats
    angle: Floats
    """(pixel,), in radians."""

    def only(self, kept: Mask) -> "_Band":
        return _Band(hu=self.hu[:, kept], distance_mm=self.distance_mm[:, kept], angle=self.angle[kept])


def circular_edge(images_hu: Images, grid: Grid, centres_mm: Floats, diameter_mm: float, valid: Mask) -> Edge:
    """Bin the edge of a disc in images shaped (image, row, column), given its rough centre in each, (image, 2).

    Sectors that leave ``valid``, or where something else touches the edge, are left out.
    """
    pixel_mm = max(grid.dx_mm, grid.dy_mm)
    reach_mm = min(max(4.5, 7 * pixel_mm), diameter_mm / 2)
    band = _band(images_hu, grid, centres_mm, diameter_mm / 2, reach_mm, valid)
    band = band.only(_in_clean_sectors(band, reach_mm))
    inside, outside = (band.hu[side] for side in _plateaus(band.distance_mm, reach_mm))
    contrast_hu = float(inside.mean() - outside.mean())
    half = round(reach_mm / pixel_mm * _BINS_PER_PIXEL)
    distance_mm = np.linspace(-reach_mm, reach_mm, 2 * half + 1)
    each_image = abs(contrast_hu) > _CNR_TO_CENTRE_EACH_IMAGE * max(inside.std(), outside.std())
    # A large outline is never quite round, and a tenth of a millimetre would show.
    harmonics = 3 if diameter_mm > 100 else 1
    for _ in range(3):
        band = _recentred(band, distance_mm, harmonics, each_image=each_image)
    bins, floor_hu = _binned(band, distance_mm), float(band.hu.min())
    # With half of its pixels left, a bin's mean is off by less than half the noise.
    is_floor = floor_hu < _AIR_HU and np.count_nonzero(band.hu == floor_hu) >= _FEWEST_AT_FLOOR
    clipped = is_floor and _clipped_share(bins.sum(axis=0), distance_mm).max() > 0.5
    residual_hu = band.hu - np.interp(band.distance_mm, distance_mm, _edge_spread(bins.sum(axis=0), distance_mm))
    return Edge(
        bins=bins,
        distance_mm=distance_mm,
        frequency_per_mm=np.linspace(0, 1 / pixel_mm, 161),
        contrast_hu=contrast_hu,
        noise_hu=float(max(residual_hu[side].std() for side in _plateaus(band.distance_mm, reach_mm))),
        floor_hu=floor_hu if clipped else None,
    )


def without_wall(edge: Edge, *, likely: bool) -> Edge:
    """An outline with the wall taken out whose inner face lies within its reach, if the profile shows one."""
    total = edge.bins.sum(axis=0)
    # Mirroring a thin wall into clipped air would hide it.
    spread_hu = _edge_spread(total, edge.distance_mm) if likely else edge.spread_hu(total)
    if asymmetry(spread_hu) < (_ASYMMETRY_OF_A_LIKELY_WALL if likely else _ASYMMETRY_OF_ANY_WALL):
        return edge
    if edge.floor_hu is not None:
        raise NotMeasurableError(
            f"The scanner cuts off the air at {edge.floor_hu:.0f} HU, so a thin wall cannot be told from overshoot."
        )
    edges = [replace(edge, wall=wall) for wall in fitting_walls(edge.distance_mm, spread_hu)]
    ttf50s = [frequency_at(0.5, edge.frequency_per_mm, each.ttf(total)) for each in edges]
    if np.ptp(ttf50s) > _MOST_DOUBT * ttf50s[0] or asymmetry(edges[0].spread_hu(total)) > _ASYMMETRY_OF_ANY_WALL / 2:
        raise NotMeasurableError("A thin wall or rim cannot be told from the blur of the outline.")
    return edges[0]


def frequency_at(level: float, frequency_per_mm: Floats, ttf: Floats) -> float:
    """Where a transfer function first falls to ``level``.

    >>> frequency_at(0.5, np.array([0.0, 1.0, 2.0]), np.array([1.0, 0.75, 0.25]))
    1.5
    """
    below = int(np.argmax(ttf < level))
    if not below:
        raise NotMeasurableError(f"The TTF stays above {level:.0%}; reconstruct with a smaller field of view.")
    return float(np.interp(level, ttf[[below, below - 1]], frequency_per_mm[[below, below - 1]]))


def _band(images_hu: Images, grid: Grid, centres_mm: Floats, radius_mm: float, reach_mm: float, valid: Mask) -> _Band:
    x_mm, y_mm = centres_mm.mean(axis=0)
    rows, columns = np.nonzero(np.abs(grid.radii_mm(x_mm, y_mm) - radius_mm) < reach_mm + grid.dx_mm)
    angle = np.arctan2(grid.y_mm[rows] - y_mm, grid.x_mm[columns] - x_mm)
    sector = _sector(angle)
    spoilt = np.bincount(sector, ~valid[rows, columns], _SECTORS) > 0
    whole = ~spoilt[sector]
    rows, columns = rows[whole], columns[whole]
    radii_mm = np.hypot(grid.x_mm[columns] - centres_mm[:, :1], grid.y_mm[rows] - centres_mm[:, 1:])
    return _Band(
        hu=np.array([image[rows, columns] for image in images_hu]), distance_mm=radii_mm - radius_mm, angle=angle[whole]
    )


def _sector(angle: Floats) -> Ints:
    return np.asarray(np.floor(angle / (2 * np.pi) * _SECTORS).astype(int) % _SECTORS)


def _plateaus(distance_mm: Floats, reach_mm: float) -> tuple[Mask, Mask]:
    near = np.abs(distance_mm) < reach_mm
    return near & (distance_mm < -reach_mm / 2), near & (distance_mm > reach_mm / 2)


def _in_clean_sectors(band: _Band, reach_mm: float) -> Mask:
    """The pixels of sectors that are like most others on both sides: free of couch, neighbour and bubble."""
    sector, mean_hu = _sector(band.angle), band.hu.mean(axis=0)
    inside, outside = _plateaus(band.distance_mm.mean(axis=0), reach_mm)
    clean = np.bincount(sector[outside], minlength=_SECTORS) > 0
    if clean.sum() >= _FEWEST_SECTORS and inside.any():
        contrast_hu = abs(np.median(mean_hu[inside]) - np.median(mean_hu[outside]))
        for side, fewest in ((outside, 1), (inside, _FEWEST_INNER_PIXELS)):
            counts = np.bincount(sector[side], minlength=_SECTORS)
            if (judged := counts >= fewest).any():
                levels_hu = np.bincount(sector[side], mean_hu[side], _SECTORS)[judged] / counts[judged]
                excess_hu = np.abs(levels_hu - np.median(levels_hu))
                clean[judged] &= excess_hu <= max(0.01 * contrast_hu, 5 * np.median(excess_hu))
    if clean.sum() < _FEWEST_SECTORS or not inside.any():
        raise NotMeasurableError("Too little of the edge lies clear inside the field of view.")
    return clean[sector]


def _binned(band: _Band, distance_mm: Floats) -> Floats:
    images, size = len(band.hu), len(distance_mm) + 2
    # The first and last bins catch the pixels that are out of reach.
    place = np.clip(np.rint((band.distance_mm - distance_mm[0]) / (distance_mm[1] - distance_mm[0])) + 1, 0, size - 1)
    index = (place.astype(int) + size * np.arange(images)[:, None]).ravel()
    weights = (None, band.distance_mm.ravel(), band.hu.ravel(), band.hu.ravel() == band.hu.min())
    sums = [np.bincount(index, each, images * size) for each in weights]
    return np.array(sums, dtype=float).reshape(len(sums), images, size).swapaxes(0, 1)[..., 1:-1]


def _edge_spread(bins: Floats, distance_mm: Floats) -> Floats:
    return _profile(bins, 2, distance_mm)


def _clipped_share(bins: Floats, distance_mm: Floats) -> Floats:
    return _profile(bins, 3, distance_mm)


def _profile(bins: Floats, row: int, distance_mm: Floats) -> Floats:
    filled = bins[:, bins[0] > 0.5]
    return np.asarray(np.interp(distance_mm, filled[1] / filled[0], filled[row] / filled[0]))


def _recentred(band: _Band, distance_mm: Floats, harmonics: int, *, each_image: bool) -> _Band:
    """One Gauss-Newton step toward the shift of the edge, a Fourier series in angle, that best fits the pixels."""
    spread_hu = _edge_spread(_binned(band, distance_mm).sum(axis=0), distance_mm)
    kernel = np.hanning(2 * _BINS_PER_PIXEL + 1)
    smooth_hu = np.convolve(np.pad(spread_hu, _BINS_PER_PIXEL, mode="edge"), kernel / kernel.sum(), mode="valid")
    slope_hu_per_mm = np.gradient(smooth_hu, distance_mm)
    # Away from the edge the slope is only noise.
    slope_hu_per_mm[np.abs(slope_hu_per_mm) < 0.2 * np.abs(slope_hu_per_mm).max()] = 0
    on_edge = np.interp(band.distance_mm.mean(axis=0), distance_mm, np.abs(slope_hu_per_mm), 0, 0) > 0
    edge = band.only(on_edge)
    slope = np.interp(edge.distance_mm, distance_mm, slope_hu_per_mm)
    residual_hu = edge.hu - np.interp(edge.distance_mm, distance_mm, spread_hu)
    phases = np.outer(band.angle, np.arange(1, harmonics + 1))
    basis = np.column_stack([np.ones(len(phases)), np.cos(phases), np.sin(phases)])
    normal = (basis[on_edge].T * slope[:, None] ** 2) @ basis[on_edge]
    moment = (slope * residual_hu) @ basis[on_edge]
    if not each_image:
        normal, moment = normal.sum(axis=0, keepdims=True), moment.sum(axis=0, keepdims=True)
    shift_mm = (np.linalg.pinv(normal, rcond=1e-4) @ moment[..., None])[..., 0] @ basis.T
    return _Band(hu=band.hu, distance_mm=band.distance_mm + shift_mm, angle=band.angle)
