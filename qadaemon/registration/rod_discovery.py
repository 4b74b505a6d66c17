"""Finds rods one by one where no layout is known, and tells which phantom's list of rods they are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from msgspec import structs

from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Rod
from qadaemon.model.pose import Pose
from qadaemon.registration.rod_maps import RodFilter, RodMaps

LEAST_BLOB_Z = 6.0
_MOST_BLOBS = 16
_FAINTEST_HU = 0.7
_NUDGES = np.array(list(product((-1.0, -0.5, 0.0, 0.5, 1.0), repeat=2)))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Blob:
    """Something round that stands out of the noise, with the contrast that it has if taken for each diameter."""

    xy_mm: Floats
    diameter_mm: float
    contrast_hu: dict[float, float]
    sd_hu: dict[float, float]

    @property
    def z(self) -> float:
        return abs(self.contrast_hu[self.diameter_mm]) / self.sd_hu[self.diameter_mm]

    def misfit(self, rod: Rod, gain: float) -> float:
        """The share of the blob's energy that this rod would leave unexplained, beyond what noise accounts for."""
        seen, expected = (
            hu / self.sd_hu[rod.diameter_mm] for hu in (self.contrast_hu[rod.diameter_mm], rod.contrast_hu)
        )
        return 1 - (2 * gain * expected * seen - (gain * expected) ** 2 + 6) / self.z**2


def find_blobs(rod_filter: RodFilter, image_hu: Floats) -> list[Blob]:
    """Take out the strongest blob until none stands out, then measure each again with the others out of its way."""
    blobs: list[Blob] = []
    drawn: list[Floats] = []
    free = rod_filter.usable.copy()
    while len(blobs) < _MOST_BLOBS:
        maps = rod_filter.maps(image_hu - sum(drawn))
        peaks = {size: np.abs(each) * free for size, each in maps.contrast_hu.items()}
        size = max(peaks, key=lambda size: peaks[size].max() / maps.sd_hu[size])
        row, column = np.unravel_index(np.argmax(peaks[size]), free.shape)
        if peaks[size][row, column] < max(LEAST_BLOB_Z * maps.sd_hu[size], _FAINTEST_HU):
            break
        blobs.append(_blob_near(maps, size, np.array([maps.grid.x_mm[column], maps.grid.y_mm[row]])))
        drawn.append(blobs[-1].contrast_hu[size] * rod_filter.disc(size, blobs[-1].xy_mm))
        free &= maps.grid.radii_mm(*blobs[-1].xy_mm) > size / 2 + 4
    rest_hu = image_hu - sum(drawn)
    return [
        _blob_near(replace(rod_filter.maps(rest_hu + own), sd_hu=maps.sd_hu), blob.diameter_mm, blob.xy_mm)
        for blob, own in zip(blobs, drawn, strict=True)
    ]


def place_rods(blobs: Sequence[Blob], rods: Sequence[Rod], pose: Pose) -> tuple[Rod, ...]:
    """The rods, each at the place of its blob in this pose's phantom frame; none unless every rod has a blob."""
    if len(blobs) < len(rods):
        return ()
    # Contrasts move together with the tube voltage.
    pairings = (_pair_off(blobs, rods, gain) for gain in np.geomspace(0.5, 1.6, 11))
    misfits, chosen = min(pairings, key=lambda pairing: sum(pairing[0]))
    if max(misfits) > 0.25:
        return ()
    places_mm = pose.phantom_from_image(np.array([blobs[number].xy_mm for number in chosen]))
    return tuple(
        structs.replace(rod, radius_mm=math.hypot(x, y), angle_deg=math.degrees(math.atan2(y, x)) % 360)
        for rod, (x, y) in zip(rods, places_mm, strict=True)
    )


def _pair_off(blobs: Sequence[Blob], rods: Sequence[Rod], gain: float) -> tuple[list[float], list[int]]:
    """Each rod's misfit and blob, best pairs first."""
    table = np.array([[blob.misfit(rod, gain) for blob in blobs] for rod in rods])
    misfits, chosen = [0.0] * len(rods), [0] * len(rods)
    for _ in rods:
        rod, blob = np.unravel_index(np.argmin(table), table.shape)
        misfits[rod], chosen[rod] = table[rod, blob], int(blob)
        table[rod, :] = table[:, blob] = np.inf
    return misfits, chosen


def _blob_near(maps: RodMaps, diameter_mm: float, xy_mm: Floats) -> Blob:
    for step_mm in (1.5, 0.5, 0.15, 0.05):
        points_mm = xy_mm + _NUDGES * step_mm
        xy_mm = points_mm[np.argmax(np.abs(maps.at(diameter_mm, points_mm)))]
    contrast_hu = {size: float(maps.at(size, xy_mm[None])[0]) for size in maps.contrast_hu}
    best_mm = max(contrast_hu, key=lambda size: abs(contrast_hu[size]) / maps.sd_hu[size])
    return Blob(xy_mm=xy_mm, diameter_mm=best_mm, contrast_hu=contrast_hu, sd_hu=maps.sd_hu)
