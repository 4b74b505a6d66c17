"""Finds the circle of a phantom's outline in each slice, whatever touches it and wherever the field cuts it."""

import numpy as np

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.pixels import directions, sample
from qadaemon.model.session import Grid

SOLID_HU = -500.0
"""Anything denser is not air."""

_RAYS = directions(64)
_FEWEST_RAYS = 14
_SMALLEST_RADIUS_MM = 25.0
_REACH_MM = 4.0
"""How far from a known circle the edge of another slice is sought."""
_TRIPLES = np.array([(i, i + gap, i + 2 * gap) for gap in (5, 11, 21) for i in range(0, 64, 2)]) % 64


def find_outlines(hu: Floats, grid: Grid, field: Mask) -> Floats:
    """The centre x, y and radius of each slice's outline in mm, shaped (slice, 3); NaN where it has none in view.

    A circle is searched for in one slice, and then fitted to every slice that has an edge near it.
    """
    circles = np.full((len(hu), 3), np.nan)
    rows, columns = np.nonzero(field[::8, ::8])
    solid = hu[:, 8 * rows, 8 * columns] > SOLID_HU
    pending = np.flatnonzero(solid.any(axis=1) & ~solid.all(axis=1))
    while pending.size:
        seed = pending[len(pending) // 2]
        guess = _search(hu[seed], grid, field, solid[seed], (grid.x_mm[8 * columns], grid.y_mm[8 * rows]))
        if guess is not None and not np.isnan(guess := _refine(hu, np.array([seed]), grid, field, guess)[0]).any():
            circles[pending] = _refine(hu, pending, grid, field, guess)
        pending = pending[(pending != seed) & np.isnan(circles[pending, 0])]
    return circles


def _search(image_hu: Floats, grid: Grid, field: Mask, solid: Mask, places_mm: tuple[Floats, Floats]) -> Floats | None:
    """The circle through three edge points that the most rays agree with, so that a couch is outvoted."""
    origin_mm = np.array([np.median(axis[solid]) for axis in places_mm])
    radii_mm = np.arange(10, 1.5 * max(grid.x_mm[-1], grid.y_mm[-1]), grid.dx_mm)
    index = np.rint(grid.index_from_image(origin_mm + _RAYS[:, None] * radii_mm[:, None])).astype(int)
    rows, columns = index[..., 0].clip(0, grid.rows - 1), index[..., 1].clip(0, grid.columns - 1)
    air = image_hu[rows, columns] < SOLID_HU
    seen = field[rows, columns] & (rows == index[..., 0]) & (columns == index[..., 1])
    ray, step = np.nonzero(~air[:, :-2] & air[:, 1:-1] & air[:, 2:] & seen[:, 2:])
    if len(np.unique(ray)) < _FEWEST_RAYS:
        return None
    edges_mm = origin_mm + _RAYS[ray] * radii_mm[step, None]
    first, last = np.full((2, len(_RAYS), 2), np.nan)
    first[ray[::-1]], last[ray] = edges_mm[::-1], edges_mm
    triples = np.concatenate([first[_TRIPLES], last[_TRIPLES]])
    triples = triples[~np.isnan(triples).any(axis=(1, 2))]
    circles = _fit(triples, np.ones(triples.shape[:2], dtype=bool))
    votes = (np.abs(_residuals_mm(edges_mm, circles)) < 1 + grid.dx_mm).sum(axis=1)
    votes[circles[:, 2] < _SMALLEST_RADIUS_MM] = 0
    if votes.max(initial=0) < _FEWEST_RAYS:
        return None
    # Of a wall's two faces, or a housing and the gap inside it, the outline is the outer.
    best = circles[[np.argmax(circles[:, 2] * (votes >= 0.8 * votes.max()))]]
    for _ in range(3):
        best = _fit(edges_mm[None], np.abs(_residuals_mm(edges_mm, best)) < 1.5 + grid.dx_mm)
    circle: Floats = best[0]
    return circle if circle[2] >= _SMALLEST_RADIUS_MM else None


def _refine(hu: Floats, slices: Ints, grid: Grid, field: Mask, guess: Floats) -> Floats:
    """Fit each slice's half-height points. NaN unless most of the rays in view find an edge on one circle."""
    offsets_mm = np.arange(-_REACH_MM, _REACH_MM + 0.01, np.clip(grid.dx_mm, 0.5, 2))
    points_mm = guess[:2] + _RAYS[:, None] * (guess[2] + offsets_mm)[:, None]
    in_image = (np.abs(points_mm) < [grid.x_mm[-1], grid.y_mm[-1]]).all(axis=-1)
    seen = in_image & (sample(field, grid, points_mm) > 0.99)
    span = slice(slices[0], slices[-1] + 1)
    profiles_hu = sample(hu[span], grid, points_mm)[slices - span.start]
    # Half way from the solid to air at −1000 HU; the cap keeps a dense wall's thin blur from moving it.
    half_hu = (np.median(profiles_hu[..., 0], axis=1).clip(-300, 300)[:, None, None] - 1000) / 2
    above = profiles_hu - half_hu
    falls = (above[..., :-1] > 0) & (above[..., 1:] <= 0) & seen[:, 1:]
    step = falls.argmax(axis=-1)[..., None]
    before, after = (np.take_along_axis(above, step + k, axis=-1)[..., 0] for k in (0, 1))
    fraction = before / np.maximum(before - after, 1e-3)
    radii_mm = guess[2] + offsets_mm[step[..., 0]] + fraction.clip(0, 1) * (offsets_mm[1] - offsets_mm[0])
    edges_mm = guess[:2] + _RAYS * radii_mm[..., None]
    kept = found = falls.any(axis=-1)
    for tolerance_mm in (1.5, 0.8, 0.4 + grid.dx_mm / 4):
        kept = found & (np.abs(_residuals_mm(edges_mm, _fit(edges_mm, kept))) < tolerance_mm)
    circles = _fit(edges_mm, kept)
    in_view = seen[:, len(offsets_mm) // 2 + 1].sum()
    centred = np.hypot(*(circles[:, :2] - guess[:2]).T) + np.abs(circles[:, 2] - guess[2]) < _REACH_MM - 1
    circles[(kept.sum(axis=1) < max(_FEWEST_RAYS, 0.55 * in_view)) | ~centred] = np.nan
    return circles


def _fit(points_mm: Floats, kept: Mask) -> Floats:
    """Least-squares circles through the kept points of each set (set, point, 2), after Kåsa (1976)."""
    design = np.concatenate([2 * points_mm, np.ones((*kept.shape, 1))], axis=-1) * kept[..., None]
    normal = design.mT @ design + 1e-9 * np.eye(3)
    solution = np.linalg.solve(normal, design.mT @ (points_mm**2).sum(axis=-1, keepdims=True))[..., 0]
    solution[:, 2] = np.sqrt(np.abs(solution[:, 2] + (solution[:, :2] ** 2).sum(axis=1)))
    return solution


def _residuals_mm(points_mm: Floats, circles: Floats) -> Floats:
    offsets_mm = points_mm - circles[:, None, :2]
    residuals_mm: Floats = np.hypot(offsets_mm[..., 0], offsets_mm[..., 1]) - circles[:, 2:]
    return residuals_mm
