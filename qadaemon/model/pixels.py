"""Ways to read pixels that registration and measurement share."""

from collections.abc import Iterable

import numpy as np

from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.session import Grid

SD_PER_MAD = 1.4826


def coarse_grid(grid: Grid, pixel_mm: float) -> Grid:
    """The grid whose pixels are whole blocks of ``grid``'s, as near ``pixel_mm`` as they can be."""
    down, across = (
        max(1, min(round(pixel_mm / step), count))
        for step, count in ((grid.dy_mm, grid.rows), (grid.dx_mm, grid.columns))
    )
    return Grid(
        rows=grid.rows // down, columns=grid.columns // across, dy_mm=grid.dy_mm * down, dx_mm=grid.dx_mm * across
    )


def block_means(image: Floats | Mask, grid: Grid, coarse: Grid) -> Floats:
    """Average an image onto a `coarse_grid`, in one pass. Pixels left over go from both sides."""
    down, across = round(coarse.dy_mm / grid.dy_mm), round(coarse.dx_mm / grid.dx_mm)
    top, left = (grid.rows - coarse.rows * down) // 2, (grid.columns - coarse.columns * across) // 2
    strips = image[top : top + coarse.rows * down].reshape(coarse.rows, down, grid.columns)
    lines = np.full(down, 1 / (down * across), dtype=np.float32) @ strips.astype(np.float32, copy=False)
    means: Floats = np.add.reduce([lines[:, left + k : left + coarse.columns * across : across] for k in range(across)])
    return means


def coarse_images(images: Iterable[Floats], grid: Grid, coarse: Grid) -> Floats:
    """The `block_means` of many images. One at a time, what is half averaged stays in the cache."""
    return np.array([block_means(image, grid, coarse) for image in images])


def sample(image: Floats | Mask, grid: Grid, points_mm: Floats) -> Floats:
    """Interpolate images (..., row, column) linearly at image-frame points (*shape, 2), giving (..., *shape).

    A point beyond the border takes the border's value.
    """
    index = grid.index_from_image(points_mm)
    row, column = np.clip(index[..., 0], 0, grid.rows - 1), np.clip(index[..., 1], 0, grid.columns - 1)
    top, left = np.minimum(row.astype(int), grid.rows - 2), np.minimum(column.astype(int), grid.columns - 2)
    down, across = (row - top).astype(np.float32), (column - left).astype(np.float32)
    flat, corner = image.reshape(*image.shape[:-2], -1), top * grid.columns + left
    upper, lower = (
        flat.take(at, axis=-1) * (1 - across) + flat.take(at + 1, axis=-1) * across
        for at in (corner, corner + grid.columns)
    )
    values: Floats = upper + (lower - upper) * down
    return values


def directions(count: int) -> Floats:
    """Unit vectors (x, y) at equal angles, from +x toward +y."""
    angles = np.arange(count) * (2 * np.pi / count)
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def centre_and_spread(values: Floats) -> tuple[float, float]:
    """The median, and the standard deviation that the median absolute deviation implies for Gaussian values."""
    middle = values.size // 2
    median = np.partition(values, middle, axis=None)[middle]
    return float(median), SD_PER_MAD * float(np.partition(np.abs(values - median), middle, axis=None)[middle])
