"""Rings, arcs and bands about the rotation axis, and straight streaks, in slices of one material.

Each is sought by a filter of its own shape less its two flanks, so that cupping gives no response. A response is an
artefact when noise would not reach it anywhere in the scan, and it is large enough to matter.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtri

from qadaemon.errors import NotMeasurableError
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.pixels import directions
from qadaemon.model.session import Grid

_SECTORS = 8
_WIDTHS = ((2, 0.002, 1.0), (6, 0.0003, 1.5), (16, 0.0002, 2.0))
"""Each filter's width in pixels, the share of clean scans that it may flag, and the least amplitude in HU."""
_ARC_RATE, _ARC_FLOOR = 0.0002, 2.5
"""The same share for arcs, and how many times a full ring's least amplitude they need."""
_NEAREST_MM = 2.5
_STREAK_RATE, _LEAST_STREAK_HU, _SHORTEST_STREAK_MM = 1e-5, 2.0, 60.0
_ANGLES = 96


@dataclass(frozen=True, slots=True, kw_only=True)
class Artefact:
    """The clearest of its kind in one image."""

    image: int | None
    """None when only the mean of all images shows it."""
    kind: str
    amplitude_hu: float
    error_hu: float
    distance_mm: float
    """A ring's radius; a streak's distance from the image's centre."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RingSearch:
    artefacts: tuple[Artefact, ...]
    radii_mm: Floats
    limit_hu: Floats
    """At each radius, the amplitude from which a ring 2 pixels wide in one image is found 95% of the time."""


def find_rings(images: Iterable[Floats], grid: Grid, usable: Mask, axis_mm: tuple[float, float]) -> RingSearch:
    """Search every image, and their mean, over the ``usable`` pixels."""
    sums_hu, counts = _polar_sums(images, grid, usable, axis_mm)
    single = len(sums_hu)
    if single > 1:
        sums_hu = np.concatenate([sums_hu, sums_hu.mean(axis=0, keepdims=True)])
    radii_mm = (np.arange(counts.shape[-1]) + 0.5) * grid.dx_mm / 2
    best: dict[int, tuple[float, Artefact]] = {}
    limit_hu = np.full(len(radii_mm), np.inf)
    for width, rate, floor_hu in _WIDTHS:
        responses_hu, weights = _ring_responses(sums_hu, counts, 2 * width, radii_mm)
        variance = _unit_variance(responses_hu, weights, single, round(60 / grid.dx_mm))
        for kind, amplitudes_hu, weight in _spans(responses_hu, weights, "ring" if width == 2 else "band"):
            errors_hu = np.sqrt(variance[:, None] / np.maximum(weight, 1e-9))
            tests = max(np.count_nonzero(weight), 1) / width * len(sums_hu)
            bar, least_hu = (
                (_bar(_ARC_RATE, tests), _ARC_FLOOR * floor_hu) if kind == "arc" else (_bar(rate, tests), floor_hu)
            )
            if kind == "ring":
                limit_hu = np.maximum((bar + 1.645) * errors_hu[0, 0], least_hu + 1.645 * errors_hu[0, 0])
            scores = np.abs(amplitudes_hu) / errors_hu * (np.abs(amplitudes_hu) > least_hu)
            for image in np.flatnonzero(scores.max(axis=(1, 2)) > bar).tolist():
                at = (image, *np.unravel_index(scores[image].argmax(), scores[image].shape))
                if scores[at] > best.get(image, (0,))[0]:
                    best[image] = (
                        scores[at],
                        Artefact(
                            image=image if image < single else None,
                            kind=kind,
                            amplitude_hu=float(amplitudes_hu[at]),
                            error_hu=float(errors_hu[at]),
                            distance_mm=float(radii_mm[at[2]]),
                        ),
                    )
    if not (checked := limit_hu < 1e3).any():
        raise NotMeasurableError("Too little uniform material is in view.")
    artefacts = tuple(best[image][1] for image in sorted(best))
    return RingSearch(artefacts=artefacts, radii_mm=radii_mm[checked], limit_hu=limit_hu[checked])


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
    # Rays through the middle, or along the couch, are noisier than most; the upper quartile allows for them.
    errors_hu = np.quantile(np.abs(responses_hu * root_counts)[::5], 0.9, axis=0) / 1.3 / root_counts + 1e-3
    scores = np.abs(responses_hu) / errors_hu * (np.abs(responses_hu) > _LEAST_STREAK_HU)
    distances_mm = np.concatenate(distances)
    return tuple(
        Artefact(
            image=image,
            kind="streak",
            amplitude_hu=float(responses_hu[line, image]),
            error_hu=float(errors_hu[line, image]),
            distance_mm=float(distances_mm[line]),
        )
        for image, line in enumerate(scores.argmax(axis=0))
        if scores[line, image] > _bar(_STREAK_RATE, scores.size)
    )


def _bar(rate: float, tests: float) -> float:
    """The score that any of so many tests passes by chance at this rate (Bonferroni)."""
    return float(-ndtri(rate / 2 / tests))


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
    filled_hu = np.array([np.add.reduceat(image.take(pixels), starts) for image in images])
    sums_hu = np.zeros((len(filled_hu), len(counts)), dtype=np.float32)
    sums_hu[:, counts > 0] = filled_hu - filled_hu.sum(axis=1, keepdims=True) / len(pixels) * counts[counts > 0]
    return sums_hu.reshape(-1, _SECTORS, size), counts.reshape(_SECTORS, size)


def _ring_responses(sums_hu: Floats, counts: Ints, width: int, radii_mm: Floats) -> tuple[Floats, Floats]:
    """The filter's output (image, sector, radius) for a ring ``width`` bins wide, and each output's weight."""
    near, far, size = width // 2 + 2, 3 * width // 2 + 8, len(radii_mm)

    def windows(values: Floats | Ints) -> list[Floats]:
        total = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(far + 1, far)]).cumsum(axis=-1, dtype=np.float32)
        spans = ((-width // 2, width // 2), (-far, -near), (near, far))
        return [
            total[..., far + end : far + end + size] - total[..., far + start : far + start + size]
            for start, end in spans
        ]

    (ring_hu, inner_hu, outer_hu), (ring, inner, outer) = windows(sums_hu), windows(counts)
    # Without both flanks the slope of the cupping would count.
    full = windows(np.broadcast_to((np.arange(size) + 0.5) * np.pi / 2 / _SECTORS, counts.shape))
    flanked = (inner >= 0.7 * full[1] - 2) & (outer >= 0.7 * full[2] - 2) & (np.arange(size) < size - far)
    weights = ring * (flanked & (outer > 0) & (radii_mm > _NEAREST_MM))
    return ring_hu / np.maximum(ring, 1) - (inner_hu + outer_hu) / np.maximum(inner + outer, 1), weights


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


def _spans(responses_hu: Floats, weights: Floats, name: str) -> Iterator[tuple[str, Floats, Floats]]:
    """Weighted means (image, start, radius) over the full circle, and over each half and quarter of it."""
    starts = np.arange(_SECTORS)
    for kind, length in ((name, _SECTORS), ("arc", _SECTORS // 2), ("arc", _SECTORS // 4)):
        members = ((starts - starts[: 1 if length == _SECTORS else None, None]) % _SECTORS < length).astype(np.float32)
        weight = members @ weights
        yield kind, members @ (responses_hu * weights) / np.maximum(weight, 1), weight
