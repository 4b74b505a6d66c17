"""Rings, arcs and bands about the rotation axis."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.artefact import Artefact, chance_bar
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.session import Grid

_SECTORS, _CLOSED_SECTORS = 8, 6
_ARC_RATE = 0.0001
_ARC_FLOOR, _MEAN_FLOOR = 2.0, 1.5
"""How many times a filter's least amplitude an arc needs, and what only the mean of the images shows."""
_NEAREST_MM = 2.5
_NOISE_SPAN_MM = 30.0


@dataclass(frozen=True, slots=True, kw_only=True)
class _Filter:
    """The mean within ``half`` of a radius, less a weighted mean of flanks on both sides. All in half pixels."""

    kind: str
    half: int
    flanks: tuple[tuple[int, int, float], ...]
    """Each from, to and weight; the widest first."""
    rate: float
    """The share of clean scans that it may flag."""
    least_hu: float
    closed: bool = False
    """Whether it must show nearly all the way round."""


_FILTERS = (
    _Filter(kind="ring", half=2, flanks=((6, 24, 1.0),), rate=0.0015, least_hu=1.2),
    # For a ring sharper than the noise: about the prewhitening filter for a spectrum that peaks at 1/8 cycle a pixel.
    _Filter(kind="ring", half=2, flanks=((6, 24, 0.75), (2, 4, 0.75), (4, 8, -0.5)), rate=0.003, least_hu=1.0),
    _Filter(kind="band", half=6, flanks=((8, 26, 1.0),), rate=0.0003, least_hu=2.0),
    _Filter(kind="band", half=16, flanks=((18, 56, 1.0),), rate=0.0002, least_hu=3.0),
)
_AMID_OBJECTS = replace(_FILTERS[0], rate=0.00003, least_hu=4.0, closed=True)
_REACH = max(shape.flanks[0][1] for shape in _FILTERS)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RingSearch:
    artefacts: tuple[Artefact, ...]
    radii_mm: Floats
    limit_hu: Floats
    """At each radius, the amplitude from which a ring 2 pixels wide in one image is found at least 95% of the time."""


def find_rings(
    images: Iterable[Floats], grid: Grid, usable: Mask, axis_mm: tuple[float, float], *, amid_objects: bool = False
) -> RingSearch:
    """Search every image, and their mean, over the ``usable`` pixels.

    Objects cast shadows that pass for arcs and bands, so ``amid_objects`` only a thin, closed ring counts.
    """
    sums_hu, counts = _polar_sums(images, grid, usable, axis_mm)
    single = len(sums_hu)
    if single > 1:
        sums_hu = np.concatenate([sums_hu, sums_hu.mean(axis=0, keepdims=True)])
    radii_mm = (np.arange(counts.shape[-1]) + 0.5) * grid.dx_mm / 2
    whole = np.broadcast_to((np.arange(len(radii_mm)) + 0.5) * np.pi / 2 / _SECTORS, counts.shape)
    totals = [
        np.pad(each, [(0, 0)] * (each.ndim - 1) + [(_REACH + 1, _REACH)]).cumsum(axis=-1, dtype=np.float32)
        for each in (sums_hu, counts, whole)
    ]
    shapes = (_AMID_OBJECTS,) if amid_objects else _FILTERS
    searches = [search for shape in shapes for search in _searches(totals, single, shape, radii_mm)]
    if not (checked := searches[0].limit_hu < 1e3).any():
        raise NotMeasurableError("Too little uniform material is in view.")
    # A part of a ring is an arc too, and by chance some part is the strongest.
    found = sorted(
        (a for each in searches for a in each.artefacts), key=lambda a: a.least_hu * (1 - 0.2 * (a.kind == "arc"))
    )
    clearest = tuple({each.image: each for each in found}.values())
    return RingSearch(artefacts=clearest, radii_mm=radii_mm[checked], limit_hu=searches[0].limit_hu[checked])


def _searches(totals: list[Floats], single: int, shape: _Filter, radii_mm: Floats) -> Iterator[RingSearch]:
    """One filter over full circles, then over arcs. The first ``single`` images are slices, and the last their mean."""
    responses_hu, weights = _ring_responses(totals, shape, radii_mm)
    weighted_hu, span = responses_hu * weights, int(np.searchsorted(radii_mm, _NOISE_SPAN_MM))
    sds_hu = np.sqrt(_unit_variance(responses_hu, weights, single, span))
    # The noise is itself estimated, from responses that are independent about one and a half filters apart.
    freedom = (_SECTORS - 1) * max(span / (3 * shape.half), 1) * min(single, 2)
    for kind, members in _spans(shape):
        weight = members @ weights
        roots = np.sqrt(np.maximum(weight, 1e-9))
        tests = max(int(np.count_nonzero(weight)), 1) / shape.half * len(sds_hu)
        bar = chance_bar(_ARC_RATE if kind == "arc" else shape.rate, tests, freedom)
        floor_hu = shape.least_hu * (_ARC_FLOOR if kind == "arc" else 1)
        scores_hu = members @ weighted_hu
        scores_hu /= roots
        artefacts = []
        for image in np.flatnonzero((np.abs(scores_hu).max(axis=1) > bar * sds_hu).any(axis=1)).tolist():
            amplitudes_hu, errors_hu = scores_hu[image] / roots, sds_hu[image] / roots
            # A ring stands out from both flanks. The bend of the profile at a phantom's edge lies between them.
            slope_hu = np.abs(members @ (_slopes_hu(totals, image, shape) * weights)) / np.maximum(weight, 1)
            least_hu = np.maximum(bar * errors_hu, slope_hu).clip(floor_hu * (1 if image < single else _MEAN_FLOOR))
            clear = np.abs(amplitudes_hu) > least_hu
            if shape.closed:
                showing = (responses_hu[image] * amplitudes_hu > amplitudes_hu**2 / 3) & (weights > 0)
                clear &= showing.sum(axis=0) >= _CLOSED_SECTORS
            if clear.any():
                at = np.unravel_index(((np.abs(amplitudes_hu) - 3 * errors_hu) * clear).argmax(), clear.shape)
                found = float(amplitudes_hu[at]), float(errors_hu[at]), float(radii_mm[at[1]])
                artefacts.append(Artefact(image if image < single else None, kind, *found))
        error_hu = sds_hu[0] / roots[0]
        limit_hu = np.maximum(bar * error_hu, floor_hu) + 1.645 * error_hu
        yield RingSearch(artefacts=tuple(artefacts), radii_mm=radii_mm, limit_hu=limit_hu)


def _polar_sums(
    images: Iterable[Floats], grid: Grid, usable: Mask, axis_mm: tuple[float, float]
) -> tuple[Floats, Ints]:
    """Sums (image, sector, radius) in bins half a pixel wide, and the number of pixels in each bin."""
    rows, columns = np.nonzero(usable)
    x_mm, y_mm = (grid.x_mm - axis_mm[0]).astype(np.float32)[columns], (grid.y_mm - axis_mm[1]).astype(np.float32)[rows]
    radii = (np.sqrt(x_mm**2 + y_mm**2) * (2 / grid.dx_mm)).astype(int)
    size = radii.max(initial=0) + 1
    bins = (np.arctan2(y_mm, x_mm) * (_SECTORS / 2 / np.pi) + _SECTORS).astype(int) % _SECTORS * size + radii
    counts = np.bincount(bins, minlength=_SECTORS * size)
    pixels = (rows * grid.columns + columns)[np.argsort(bins.astype(np.uint16), kind="stable")]
    starts = (np.cumsum(counts) - counts)[counts > 0]
    # The copy brings an image into the cache in order, which makes the scattered reads three times faster.
    filled_hu = np.array([np.add.reduceat(image.copy().take(pixels), starts) for image in images])
    sums_hu = np.zeros((len(filled_hu), len(counts)), dtype=np.float32)
    sums_hu[:, counts > 0] = filled_hu - filled_hu.sum(axis=1, keepdims=True) / len(pixels) * counts[counts > 0]
    return sums_hu.reshape(-1, _SECTORS, size), counts.reshape(_SECTORS, size)


def _between(total: Floats, start: int, end: int) -> Floats:
    """From a running total along the radius, the sum between two offsets from each radius."""
    size = total.shape[-1] - 2 * _REACH - 1
    return total[..., _REACH + end :][..., :size] - total[..., _REACH + start :][..., :size]


def _ring_responses(totals: list[Floats], shape: _Filter, radii_mm: Floats) -> tuple[Floats, Floats]:
    """The filter's output (image, sector, radius), and its weight.

    ``totals`` run over the HU, the pixels, and the pixels that a whole sector would have.
    """
    hu, pixels, whole = totals
    ring = _between(pixels, -shape.half, shape.half)
    responses_hu = _between(hu, -shape.half, shape.half) / np.maximum(ring, 1)
    for near, far, weight in reversed(shape.flanks):
        inner, outer = _between(pixels, -far, -near), _between(pixels, near, far)
        responses_hu -= (_between(hu, -far, -near) + _between(hu, near, far)) * (weight / np.maximum(inner + outer, 1))
    # Without both of the widest flanks, the slope of the cupping would count.
    flanked = (inner >= 0.6 * _between(whole, -far, -near) - 2) & (outer >= 0.6 * _between(whole, near, far) - 2)
    flanked &= np.arange(len(radii_mm)) < len(radii_mm) - 0.6 * far
    return responses_hu, ring * (flanked & (outer > 0) & (radii_mm > _NEAREST_MM))


def _slopes_hu(totals: list[Floats], image: int, shape: _Filter) -> Floats:
    """Half the step between the widest flanks in one image: (sector, radius)."""
    (near, far, _), hu, pixels = shape.flanks[0], totals[0][image], totals[1]
    inner_hu, outer_hu = (
        _between(hu, *ends) / np.maximum(_between(pixels, *ends), 1) for ends in ((-far, -near), (near, far))
    )
    return (outer_hu - inner_hu) / 2 * (_between(pixels, -far, -near) > 0)


def _unit_variance(responses_hu: Floats, weights: Floats, single: int, span: int) -> Floats:
    """The noise variance (image, radius) of a response of unit weight, from how the sectors differ.

    A full ring moves all sectors alike and so adds nothing. The estimate follows the noise along the radius.
    """
    means_hu = np.einsum("isr,sr->ir", responses_hu, weights) / np.maximum(weights.sum(axis=0), 1)
    departures_hu = responses_hu - means_hu[:, None]
    squares = np.einsum("isr,sr->ir", np.square(departures_hu, out=departures_hu), weights)
    freedom = np.maximum(np.count_nonzero(weights, axis=0) - 1, 0).astype(np.float32)
    # An arc must not pass for noise.
    typical = (
        np.median((squares / np.maximum(freedom, 1))[:, freedom > 0], axis=1)
        if freedom.any()
        else np.zeros(len(squares))
    )
    squares = np.minimum(squares, 5 * typical[:, None] * freedom)
    variance = uniform_filter1d(squares, span) / np.maximum(uniform_filter1d(freedom, span), 1e-9)
    # The images share the shape of that curve, and each has its own level.
    levels = variance[:single].mean(axis=1, keepdims=True) + 1e-9
    variance[:single] = np.maximum(levels, np.median(levels)) * (variance[:single] / levels).mean(axis=0)
    floored: Floats = np.maximum(variance, 1e-4)
    return floored


def _spans(shape: _Filter) -> Iterator[tuple[str, Floats]]:
    """The sectors (start, sector) that make up the full circle, and each half and quarter of it."""
    starts = np.arange(_SECTORS)
    yield shape.kind, np.ones((1, _SECTORS), dtype=np.float32)
    for length in () if shape.closed else (_SECTORS // 2, _SECTORS // 4):
        yield "arc", ((starts - starts[:, None]) % _SECTORS < length).astype(np.float32)
