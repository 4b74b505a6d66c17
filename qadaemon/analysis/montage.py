"""The slices of the artefact check on one sheet."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qadaemon.analysis.pictures import grey_picture
from qadaemon.model.pixels import block_means, centre_and_spread, coarse_grid
from qadaemon.model.results import Picture, Roi
from qadaemon.model.scene import Section

_MOST_TILES = 25
_FLAGGED_PIXELS, _CLEAN_PIXELS = 860, 320
"""The sheet's side. A clean one is stored with every daily scan, and so kept small."""


class Image(NamedTuple):
    """One image of a section."""

    section: Section
    number: int

    @property
    def place(self) -> tuple[int, float]:
        """Its scan and table position."""
        return self.section.scan[self.number], self.section.z_mm[self.number]


def montage(images: Sequence[Image], kinds: Mapping[Image, str], *, flagged: bool) -> Picture:
    """Each image about its own level, in a narrow window. Of too many, the flagged and an even spread are shown."""
    ordered = sorted(images, key=lambda image: image.place)
    spread = [ordered[round(at)] for at in np.linspace(0, len(images) - 1, _MOST_TILES)]
    chosen = list(dict.fromkeys([*list(kinds)[: _MOST_TILES // 2], *spread[::2], *spread]))[:_MOST_TILES]
    grid, across = images[0].section.grid, math.ceil(math.sqrt(len(chosen)))
    down = math.ceil(len(chosen) / across)
    pixels = min((_FLAGGED_PIXELS if flagged else _CLEAN_PIXELS) / across, 256)
    tile = coarse_grid(grid, grid.dx_mm * grid.columns / pixels)
    sheet_hu = np.full((down, across, tile.rows, tile.columns), -1000, dtype=np.float32)
    width_mm, height_mm, rois, noises_hu = tile.columns * tile.dx_mm, tile.rows * tile.dy_mm, [], []
    for place, image in enumerate(sorted(chosen, key=lambda image: image.place)):
        row, column = divmod(place, across)
        tile_hu = block_means(image.section.hu[image.number], grid, tile)
        level_hu, noise_hu = centre_and_spread(tile_hu[block_means(image.section.usable, grid, tile) > 0.5])
        sheet_hu[row, column] = tile_hu - level_hu
        noises_hu.append(noise_hu)
        if image in kinds:
            x_mm, y_mm = (column - (across - 1) / 2) * width_mm, (row - (down - 1) / 2) * height_mm
            label = f"{kinds[image]}, z = {round(image.place[1], 1):g}"
            rois.append(Roi(label=label, shape="square", x=x_mm, y=y_mm, size=0.9 * min(width_mm, height_mm)))
    reach_hu = float(max(10, round(4 * np.median(noises_hu))))
    return grey_picture(
        "montage",
        f"Artefact check: {len(chosen)} of {len(images)} images, each less its median",
        sheet_hu.transpose(0, 2, 1, 3).reshape(down * tile.rows, across * tile.columns),
        (-reach_hu, reach_hu),
        (across * width_mm, down * height_mm),
        tuple(rois),
    )
