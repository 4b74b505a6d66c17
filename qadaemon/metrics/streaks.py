"""Straight streaks in slices of one material."""

from dataclasses import dataclass

import numpy as np

from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.artefact import Artefact, chance_bar
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.pixels import directions
from qadaemon.model.session import Grid

_RATE, _LEAST_HU, _SHORTEST_MM = 1e-5, 2.0, 60.0
_ANGLES = 96
_BATCH = 128
"""As many images as stay in the cache."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class _Lines:
    """The parallel lines of one angle."""

    pixels: Ints
    """(place, line): the usable pixels along each, filled up with −1."""
    counts: Ints
    distances_mm: Floats
    long: Mask
    """Which of them, less two on each side, are long enough, as the lines beside them are."""


def find_streaks(coarse_hu: Floats, grid: Grid, usable: Mask) -> tuple[Artefact, ...]:
    """Search coarse images (image, row, column) along every line: the mean on it less those of the lines beside it."""
    rows, columns = np.nonzero(usable)
    points = np.stack([grid.x_mm[columns], grid.y_mm[rows]], axis=-1) / grid.dx_mm
    angles = [_lines(points @ normal, grid.dx_mm) for normal in directions(2 * _ANGLES)[:_ANGLES]]
    root_counts = np.sqrt(np.concatenate([each.counts[2:-2][each.long] for each in angles]), dtype=np.float32)
    if len(root_counts) < 10 * _ANGLES:
        raise NotMeasurableError("Too little uniform material is in view.")
    distances_mm = np.concatenate([each.distances_mm[2:-2][each.long] for each in angles])
    bar, found = chance_bar(_RATE, len(root_counts) * len(coarse_hu), len(root_counts)), []
    for first in range(0, len(coarse_hu), _BATCH):
        values_hu = np.pad(coarse_hu[first : first + _BATCH, rows, columns].T, ((0, 1), (0, 0))).copy(order="C")
        responses_hu = np.concatenate([_responses_hu(values_hu, each) for each in angles]).T
        sizes_hu = np.abs(responses_hu) * root_counts
        # Rays through the middle, or along the couch, are noisier than most; this is a quarter above the typical ray's.
        errors_hu = np.quantile(sizes_hu[:, ::5], 0.9, axis=1, keepdims=True) / 1.3 / root_counts + 1e-3
        scores = np.abs(responses_hu) / errors_hu * (np.abs(responses_hu) > _LEAST_HU)
        for image, line in enumerate(scores.argmax(axis=1)):
            if scores[image, line] > bar:
                figures = responses_hu[image, line], errors_hu[image, line], distances_mm[line]
                found.append(Artefact(first + image, "streak", *map(float, figures)))
    return tuple(found)


def _lines(across: Floats, pixel_mm: float) -> _Lines:
    """From each usable pixel's distance along the lines' normal, in pixels."""
    lines = np.floor(across).astype(np.int16)
    order = np.argsort(lines, kind="stable")
    offsets, starts, counts = np.unique(lines[order], return_index=True, return_counts=True)
    places = np.arange(counts.max(initial=0))[:, None]
    return _Lines(
        pixels=np.where(places < counts, order.take(starts + places, mode="clip"), -1),
        counts=counts,
        distances_mm=np.abs(offsets + 0.5) * pixel_mm,
        long=np.minimum.reduce([counts[:-4], counts[2:-2], counts[4:]]) * pixel_mm > _SHORTEST_MM,
    )


def _responses_hu(values_hu: Floats, lines: _Lines) -> Floats:
    """(line, image), from values (pixel, image) that end in a row of zeros."""
    means_hu = values_hu.take(lines.pixels, axis=0).sum(axis=0) / lines.counts[:, None].astype(np.float32)
    return np.asarray(means_hu[2:-2] - (means_hu[:-4] + means_hu[4:]) / 2)[lines.long]
