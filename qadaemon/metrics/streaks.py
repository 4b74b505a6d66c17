"""Straight streaks in slices of one material."""

import numpy as np

from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.artefact import Artefact, chance_bar
from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.pixels import directions
from qadaemon.model.session import Grid

_RATE, _LEAST_HU, _SHORTEST_MM = 1e-5, 2.0, 60.0
_ANGLES = 96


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
        long = np.minimum.reduce([counts[:-4], counts[2:-2], counts[4:]]) * grid.dx_mm > _SHORTEST_MM
        responses.append((means_hu[2:-2] - (means_hu[:-4] + means_hu[4:]) / 2)[long])
        lengths.append(counts[2:-2][long])
        distances.append(np.abs(offsets[2:-2][long] + 0.5) * grid.dx_mm)
    responses_hu, root_counts = np.concatenate(responses), np.sqrt(np.concatenate(lengths))[:, None]
    if len(responses_hu) < 10 * _ANGLES:
        raise NotMeasurableError("Too little uniform material is in view.")
    # Rays through the middle, or along the couch, are noisier than most; this is a quarter above the typical ray's.
    errors_hu = np.quantile(np.abs(responses_hu * root_counts)[::5], 0.9, axis=0) / 1.3 / root_counts + 1e-3
    scores = np.abs(responses_hu) / errors_hu * (np.abs(responses_hu) > _LEAST_HU)
    distances_mm, bar = np.concatenate(distances), chance_bar(_RATE, scores.size, len(scores))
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
