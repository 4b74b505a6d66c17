"""What a module should look like, and images on polar grids, on which a roll is a shift."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.phantom import Bars, Bead, Block, Directed, Insert, Module, Pin, Ramp
from qadaemon.model.pixels import directions, sample
from qadaemon.model.pose import Pose
from qadaemon.registration.survey import Survey

Spectra: TypeAlias = NDArray[np.complexfloating[Any, Any]]
LIKENESS = 0.5
"""What a quiet module seen beyond doubt counts for, beside the correlations of those with landmarks."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Sighting:
    """A module in some slices of a survey."""

    module: Module
    slices: Ints
    """Those that lie wholly inside it."""
    touched: Ints
    """Those that show it at all."""
    pose: Pose | None = None
    """None where nothing in the module shows its roll."""
    likeness: float = 0.0


def landmarks(module: Module) -> tuple[Block | Insert | Bars, ...]:
    """The objects that are always there, and large and clear enough to find the module and its roll by."""
    return (
        *module.blocks,
        *(insert for insert in module.inserts if insert.radius_mm and not insert.optional),
        *module.bars,
    )


def bound_mm(thing: Block | Insert | Pin | Bead | Bars | Ramp) -> float:
    """The radius of a circle round an object."""
    return float(np.hypot(thing.length_mm, thing.width_mm) if isinstance(thing, Directed) else thing.diameter_mm) / 2


@lru_cache(maxsize=128)
def extent_mm(module: Module) -> float:
    """The radius of the circle about the axis that holds all of a module's landmarks."""
    ends = np.array([-0.5, 0.5])
    return max(
        float(np.linalg.norm(thing.points_mm(ends * thing.length_mm, ends * thing.width_mm), axis=-1).max())
        if isinstance(thing, Directed)
        else thing.radius_mm + thing.diameter_mm / 2
        for thing in landmarks(module)
    )


def cover(thing: Block | Insert | Pin | Bars | Ramp, points_mm: Floats, blur_mm: float) -> Floats:
    """The share of each phantom-frame point (..., 2) that an object's outline fills, under a Gaussian blur."""
    share = np.zeros(points_mm.shape[:-1])
    near = _near(thing, points_mm, blur_mm)
    share[near] = _cover(thing, points_mm[near], blur_mm)
    return share


def render(module: Module, points_mm: Floats, blur_mm: float) -> Floats:
    """The landmarks' contrast in HU at phantom-frame points (..., 2)."""
    image_hu = np.zeros(points_mm.shape[:-1])
    for thing in landmarks(module):
        near = _near(thing, points_mm, blur_mm)
        share = _cover(thing, points_mm[near], blur_mm)
        if isinstance(thing, Bars):
            periods = thing.own_from_phantom(points_mm[near])[:, 0] / thing.period_mm + (thing.count - 1) / 2
            share *= 0.5 + 0.6 * np.exp(-2 * (np.pi * blur_mm / thing.period_mm) ** 2) * np.cos(2 * np.pi * periods)
        image_hu[near] += share * module.contrast_hu(thing)
    return image_hu


def _near(thing: Block | Insert | Pin | Bars | Ramp, points_mm: Floats, blur_mm: float) -> tuple[Ints, ...]:
    (x_mm, y_mm), reach_mm = thing.xy_mm, bound_mm(thing) + 3 * blur_mm
    return np.nonzero((np.abs(points_mm[..., 0] - x_mm) < reach_mm) & (np.abs(points_mm[..., 1] - y_mm) < reach_mm))


def _cover(thing: Block | Insert | Pin | Bars | Ramp, points_mm: Floats, blur_mm: float) -> Floats:
    share: Floats
    if isinstance(thing, Directed):
        own_mm, half_mm = thing.own_from_phantom(points_mm), np.array([thing.length_mm, thing.width_mm]) / 2
        share = (ndtr((own_mm + half_mm) / blur_mm) - ndtr((own_mm - half_mm) / blur_mm)).prod(axis=-1)
    else:
        share = ndtr((thing.diameter_mm / 2 - np.hypot(*(points_mm - thing.xy_mm).T)) / blur_mm)
    return share


def compressed(contrast_hu: Floats) -> Floats:
    """Contrast on a scale that is linear to 100 HU and logarithmic beyond, so that tube voltage barely moves it."""
    return np.arcsinh(contrast_hu / 100)


def polar_points_mm(radii_mm: Floats, angles: int) -> Floats:
    """Points about the origin, shaped (radius, angle, 2)."""
    return radii_mm[:, None, None] * directions(angles)


def polar_pixels(survey: Survey, radii_mm: Floats, angles: int) -> Floats:
    """How many coarse pixels each point of a polar grid stands for, with radii 2 mm apart: (radius, 1)."""
    return radii_mm[:, None] * (2 * np.pi / angles) * 2.0 / (survey.grid.dx_mm * survey.grid.dy_mm)


def lattice_mm(span_mm: float, pitch_mm: float) -> Floats:
    """The points (point, 2) of a square lattice that lie within ``span_mm`` of the origin."""
    axis_mm = np.arange(-span_mm, span_mm + pitch_mm / 2, pitch_mm)
    points_mm: Floats = np.stack(np.meshgrid(axis_mm, axis_mm), axis=-1).reshape(-1, 2)
    return points_mm.compress(np.hypot(*points_mm.T) <= span_mm, axis=0)


def coarse_points_mm(survey: Survey, pose: Pose) -> Floats:
    """The coarse pixels in the phantom frame: (row, column, 2)."""
    return pose.phantom_from_image(np.stack(np.meshgrid(survey.grid.x_mm, survey.grid.y_mm), axis=-1))


def about(survey: Survey, slices: Ints, centres_mm: Floats, points_mm: Floats) -> tuple[Floats, Mask]:
    """Coarse slices at ``points_mm`` (*shape, 2) from each one's centre, and which are in view: (slice, *shape)."""
    values_hu = np.empty((len(slices), *points_mm.shape[:-1]), dtype=np.float32)
    seen = np.empty(values_hu.shape, dtype=bool)
    # Slices whose centres agree to a quarter of a coarse pixel share one interpolation.
    cells = np.rint((centres_mm[slices] - centres_mm[slices[0]]) * 2) @ np.array([1, 1e4])
    for cell in np.unique(cells):
        alike = cells == cell
        places_mm = points_mm + centres_mm[slices[alike]].mean(axis=0)
        values_hu[alike] = sample(survey.coarse_hu[slices[alike]], survey.grid, places_mm)
        seen[alike] = in_view(survey, places_mm)
    return values_hu, seen


def in_view(survey: Survey, points_mm: Floats) -> Mask:
    """Whether image-frame points are clear of the field's rim. The coarse grid's border always is outside it."""
    inside: Mask = sample(survey.coarse_field, survey.grid, points_mm) > 0.999
    return inside


def share_in_view(survey: Survey, centre_mm: Floats, radius_mm: float) -> float:
    """How much of a circle is `in_view`."""
    return float(in_view(survey, centre_mm + radius_mm * directions(36)).mean())


def ring_spectra(rings: Floats, seen: Mask) -> tuple[Floats, Spectra]:
    """Rings (..., radius, angle) less their means, zero out of view, and their Fourier series.

    Without its means a slice has no cupping, housing or wall left: only what a roll moves.
    """
    mean = (rings * seen).sum(axis=-1, keepdims=True) / np.maximum(seen.sum(axis=-1, keepdims=True), 1)
    varying = ((rings - mean) * seen).astype(np.float32)
    return varying, np.fft.rfft(varying)


def both_hands(rings: Floats) -> Floats:
    """A template's rings (radius, angle) and their mirror image, in which θ becomes 180° − θ."""
    angles = rings.shape[-1]
    return np.stack([rings, rings[:, (angles // 2 - np.arange(angles)) % angles]])


def correlation(spectra: Spectra, templates: Spectra) -> Floats:
    """Σ image · template at every roll, (slice, hand, roll), from spectra (slice, radius, k) and (hand, radius, k)."""
    product = spectra.transpose(2, 0, 1) @ templates.conj().transpose(2, 1, 0)
    return np.fft.irfft(product.transpose(1, 2, 0))


def turn_deg(from_deg: Floats | float, to_deg: Floats | float) -> Floats:
    """The shorter way round, from −180° to 180°."""
    return np.asarray((np.subtract(to_deg, from_deg) + 180) % 360 - 180)
