"""Rings, arcs and bands about the rotation axis, and straight streaks, in slices of one material.

Each is sought by a filter of its own shape less its two flanks, so that cupping gives no response. A response is an
artefact when noise would not reach it anywhere in the scan, and it is large enough to matter.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import stdtrit

from qadaemon.errors import NotMeasurableError
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.pixels import directions
from qadaemon.model.session import Grid

_SECTORS = 8
_ARC_RATE = 0.0001
_ARC_FLOOR, _MEAN_FLOOR = 2.0, 1.5
"""How many times a filter's least amplitude an arc needs, and what only the mean of the images shows."""
_NEAREST_MM = 2.5
_NOISE_SPAN_MM = 30.0
_STREAK_RATE, _LEAST_STREAK_HU, _SHORTEST_STREAK_MM = 1e-5, 2.0, 60.0
_ANGLES = 96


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


_FILTERS = (
    _Filter(kind="ring", half=2, flanks=((6, 24, 1.0),), rate=0.0015, least_hu=1.2),
    # For a ring sharper than the noise: about the prewhitening filter for a spectrum that peaks at 1/8 cycle a pixel.
    _Filter(kind="ring", half=2, flanks=((6, 24, 0.75), (2, 4, 0.75), (4, 8, -0.5)), rate=0.003, least_hu=1.0),
    _Filter(kind="band", half=6, flanks=((8, 26, 1.0),), rate=0.0003, least_hu=2.0),
    _Filter(kind="band", half=16, flanks=((18, 56, 1.0),), rate=0.0002, least_hu=3.0),
)


@dataclass(frozen=True, slots=True)
class Artefact:
    """The clearest of its kind in one image."""

    image: int | None
    """None when only the mean of all images shows it."""
    kind: str
    amplitude_hu: float
    error_hu: float
    distance_mm: float
    """A ring's radius; a streak's distance from the image's centre."""

    @property
    def least_hu(self) -> float:
        """How strong it is beyond doubt."""
        return abs(self.amplitude_hu) - 3 * self.error_hu


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RingSearch:
    artefacts: tuple[Artefact, ...]
    radii_mm: Floats
    limit_hu: Floats
    """At each radius, the amplitude from which a ring 2 pixels wide in one image is found at least 95% of the time."""


def find_rings(images: Iterable[Floats], grid: Grid, usable: Mask, axis_mm: tuple[float, float]) -> RingSearch:
    """Search every image, and their mean, over the ``usable`` pixels."""
    sums_hu, counts = _polar_sums(images, grid, usable, axis_mm)
    single = len(sums_hu)
    if single > 1:
        sums_hu = np.concatenate([sums_hu, sums_hu.mean(axis=0, keepdims=True)])
    radii_mm = (np.arange(counts.shape[-1]) + 0.5) * grid.dx_mm / 2
    searches = [search for shape in _FILTERS for search in _searches(sums_hu, counts, single, shape, radii_mm)]
    if not (checked := searches[0].limit_hu < 1e3).any():
        raise NotMeasurableError("Too little uniform material is in view.")
    # A part of a ring is an arc too, and by chance some part is the strongest.
    found = sorted(
        (a for each in searches for a in each.artefacts), key=lambda a: a.least_hu * (1 - 0.2 * (a.kind == "arc"))
    )
    clearest = tuple({each.image: each for each in found}.values())
    return RingSearch(artefacts=clearest, radii_mm=radii_mm[checked], limit_hu=searches[0].limit_hu[checked])


def _searches(sums_hu: Floats, counts: Ints, single: int, shape: _Filter, radii_mm: Floats) -> Iterator[RingSearch]:
    """One filter over full circles, then over arcs. The first ``single`` images are slices, and the last their mean."""
    responses_hu, slopes_hu, weights = _ring_responses(sums_hu, counts, shape, radii_mm)
    span = int(np.searchsorted(radii_mm, _NOISE_SPAN_MM))
    variance = _unit_variance(responses_hu, weights, single, span)
    # The noise is itself estimated, from responses that are independent about one and a half filters apart.
    freedom = (_SECTORS - 1) * max(span / (3 * shape.half), 1) * min(single, 2)
    floors_hu = shape.least_hu * np.where(np.arange(len(sums_hu)) < single, 1, _MEAN_FLOOR)[:, None, None]
    for kind, members in _spans(shape.kind):
        weight = members @ weights
        amplitudes_hu = members @ (responses_hu * weights) / np.maximum(weight, 1)
        errors_hu = np.sqrt(variance[:, None] / np.maximum(weight, 1e-9))
        tests = max(int(np.count_nonzero(weight)), 1) / shape.half * len(sums_hu)
        bar = _bar(_ARC_RATE if kind == "arc" else shape.rate, tests, freedom)
        least_hu = np.maximum(bar * errors_hu, floors_hu * (_ARC_FLOOR if kind == "arc" else 1))
        artefacts = []
        for image in np.flatnonzero((np.abs(amplitudes_hu) > least_hu).any(axis=(1, 2))).tolist():
            # A ring stands out from both flanks. The bend of the profile at a phantom's edge lies between them.
            slope_hu = np.abs(members @ (slopes_hu[image] * weights)) / np.maximum(weight, 1)
            size_hu = np.abs(amplitudes_hu[image])
            scores_hu = np.where(size_hu > np.maximum(least_hu[image], slope_hu), size_hu - 3 * errors_hu[image], 0)
            if scores_hu[at := np.unravel_index(scores_hu.argmax(), scores_hu.shape)]:
                found = float(amplitudes_hu[image][at]), float(errors_hu[image][at]), float(radii_mm[at[1]])
                artefacts.append(Artefact(image if image < single else None, kind, *found))
        yield RingSearch(
            artefacts=tuple(artefacts), radii_mm=radii_mm, limit_hu=least_hu[0, 0] + 1.645 * errors_hu[0, 0]
        )


def find_streaks(coarse_hu: Floats, grid: Grid, usable: Mask) -> tuple[Artefact, ...]:
    """Search coarse images (image, row, column) along every line: the mean on it less those of the lines beside it."""
    rows, columns = np.nonzero(usable)
    values_hu = np.ascontiguousarray(coarse_hu[:, rows, columns].T)
    points = np.stack([grid.x_mm[columns], grid.y_mm[rows]], axis=-1) / grid.dx_mm
    responses, lengths, distances = [], [], []
    for normal in directions(2 * _ANGLES)[:_ANGLES]:
        lines = np.floor(points @ normal).astype(np.int16)
        order = np.argsort(lines, kind="stable")
        offsets, starts, counts = np.unique(lines[order], return_index=True, return_counts=True)
        means_hu = np.add.reduceat(values_hu[order], starts) / counts[:, None]
        long = np.minimum.reduce([counts[:-4], counts[2:-2], counts[4:]]) * grid.dx_mm > _SHORTEST_STREAK_MM
        responses.append((means_hu[2:-2] - (means_hu[:-4] + means_hu[4:]) / 2)[long])
        lengths.append(counts[2:-2][long])
        distances.append(np.abs(offsets[2:-2][long] + 0.5) * grid.dx_mm)
    responses_hu, root_counts = np.concatenate(responses), np.sqrt(np.concatenate(lengths))[:, None]
    if len(responses_hu) < 10 * _ANGLES:
        raise NotMeasurableError("Too little uniform material is in view.")
    # Rays through the middle, or along the couch, are noisier than most; this is a quarter above the typical ray's.
    errors_hu = np.quantile(np.abs(responses_hu * root_counts)[::5], 0.9, axis=0) / 1.3 / root_counts + 1e-3
    scores = np.abs(responses_hu) / errors_hu * (np.abs(responses_hu) > _LEAST_STREAK_HU)
    distances_mm, bar = np.concatenate(distances), _bar(_STREAK_RATE, scores.size, len(scores))
    return tuple(
        Artefact(
            image=image,
            kind="streak",
            amplitude_hu=float(responses_hu[line, image]),
            error_hu=float(errors_hu[line, image]),
            distance_mm=float(distances_mm[line]),
        )
        for image, line in enumerate(scores.argmax(axis=0))
        if scores[line, image] > bar
    )


def _bar(rate: float, tests: float, freedom: float) -> float:
    """The score that any of so many tests passes by chance at this rate (Bonferroni, Student)."""
    return float(-stdtrit(freedom, rate / 2 / tests))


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


def _ring_responses(sums_hu: Floats, counts: Ints, shape: _Filter, radii_mm: Floats) -> tuple[Floats, ...]:
    """The filter's output (image, sector, radius), half the step between its flanks, and their weights."""
    size, reach = len(radii_mm), shape.flanks[0][1]
    full = np.broadcast_to((np.arange(size) + 0.5) * np.pi / 2 / _SECTORS, counts.shape)
    totals = [
        np.pad(each, [(0, 0)] * (each.ndim - 1) + [(reach + 1, reach)]).cumsum(axis=-1, dtype=np.float32)
        for each in (sums_hu, counts, full)
    ]

    def between(start: int, end: int) -> list[Floats]:
        """The sum of HU, the pixels in it, and the pixels that a whole sector would have."""
        return [total[..., reach + end :][..., :size] - total[..., reach + start :][..., :size] for total in totals]

    ring_hu, ring, _ = between(-shape.half, shape.half)
    responses_hu = ring_hu / np.maximum(ring, 1)
    for near, far, weight in reversed(shape.flanks):
        (inner_hu, inner, whole_inner), (outer_hu, outer, whole_outer) = between(-far, -near), between(near, far)
        responses_hu -= weight * (inner_hu + outer_hu) / np.maximum(inner + outer, 1)
    slopes_hu = (outer_hu / np.maximum(outer, 1) - inner_hu / np.maximum(inner, 1)) / 2 * (inner > 0)
    # Without both of the widest flanks, the slope of the cupping would count.
    flanked = (
        (inner >= 0.6 * whole_inner - 2) & (outer >= 0.6 * whole_outer - 2) & (np.arange(size) < size - 0.6 * reach)
    )
    return responses_hu, slopes_hu, ring * (flanked & (outer > 0) & (radii_mm > _NEAREST_MM))


def _unit_variance(responses_hu: Floats, weights: Floats, single: int, span: int) -> Floats:
    """The noise variance (image, radius) of a response of unit weight, from how the sectors differ.

    A full ring moves all sectors alike and so adds nothing. The estimate follows the noise along the radius.
    """
    means_hu = (responses_hu * weights).sum(axis=1, keepdims=True) / np.maximum(weights.sum(axis=0), 1)
    squares = (weights * (responses_hu - means_hu) ** 2).sum(axis=1)
    freedom = np.maximum(np.count_nonzero(weights, axis=0) - 1, 0).astype(float)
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


def _spans(name: str) -> Iterator[tuple[str, Floats]]:
    """The sectors (start, sector) that make up the full circle, and each half and quarter of it."""
    starts = np.arange(_SECTORS)
    yield name, np.ones((1, _SECTORS), dtype=np.float32)
    for length in (_SECTORS // 2, _SECTORS // 4):
        yield "arc", ((starts - starts[:, None]) % _SECTORS < length).astype(np.float32)
