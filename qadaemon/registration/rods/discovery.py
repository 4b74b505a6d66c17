"""Finds rods one by one where no layout is known, and tells which phantom's list of rods they are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Rod
from qadaemon.model.pose import Pose
from qadaemon.registration.rods.maps import FRINGE_MM, RodFilter, RodMaps, Spot

LEAST_BLOB_Z = 6.0
_MOST_BLOBS = 16
_FAINTEST_HU = 0.7
_NUDGES = np.array(list(product((-1.0, -0.5, 0.0, 0.5, 1.0), repeat=2)))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Blob(Spot):
    """A spot that stands out of the noise."""

    z: float
    as_rod_hu: dict[float, float]
    """Its contrast if taken for a rod of each diameter."""
    strengths: dict[float, float]

    def z_of(self, rod: Rod) -> float:
        """How far this rod would stand out of the same noise."""
        ratio = self.strengths[rod.diameter_mm] / self.strengths[self.diameter_mm]
        return self.z * ratio * abs(rod.contrast_hu / self.contrast_hu)

    def misfit(self, rod: Rod, gain: float) -> float:
        """The share of the blob's energy that this rod would leave unexplained, beyond what noise accounts for."""
        scale = self.strengths[rod.diameter_mm] / self.strengths[self.diameter_mm] / self.contrast_hu
        seen, expected = self.as_rod_hu[rod.diameter_mm] * scale, gain * rod.contrast_hu * scale
        return 1 - 2 * expected * seen + expected**2 - 6 / max(self.z, 1) ** 2


def find_blobs(rod_filter: RodFilter, image_hu: Floats, known: Sequence[Spot] = ()) -> list[Blob]:
    """Take out the strongest blob beside the known rods until none stands out, then measure each again."""
    blobs: list[Blob] = []
    while len(blobs) < _MOST_BLOBS:
        maps, free = rod_filter.maps(image_hu, hidden=[*known, *blobs]), rod_filter.usable.copy()
        for spot in (*known, *blobs):
            free &= ~rod_filter.fringe(spot)
        peaks = {size: np.abs(each) * free for size, each in maps.contrast_hu.items()}
        clear = [size for size in peaks if peaks[size].max() > max(LEAST_BLOB_Z * maps.sd_hu[size], _FAINTEST_HU)]
        if not clear:
            break
        size = max(clear, key=lambda size: peaks[size].max() * maps.strengths[size])
        row, column = np.unravel_index(np.argmax(peaks[size]), free.shape)
        blob = _blob_near(maps, size, np.array([maps.grid.x_mm[column], maps.grid.y_mm[row]]))
        blobs.append(_measured(rod_filter, image_hu, blob, [*known, *blobs]))
    for number, blob in enumerate(blobs):
        blobs[number] = _measured(rod_filter, image_hu, blob, [*known, *blobs[:number], *blobs[number + 1 :]])
    # What a blurred or sharpened rod leaves at its rim is no further object.
    return [
        blob
        for number, blob in enumerate(blobs)
        if blob.z > LEAST_BLOB_Z - 1 and all(apart(blob, other) for other in (*known, *blobs[:number]))
    ]


def apart(one: Spot, other: Spot) -> bool:
    """Whether the one lies beyond the other's fringe."""
    return math.dist(one.xy_mm, other.xy_mm) > other.diameter_mm / 2 + FRINGE_MM + 1


def place_rods(blobs: Sequence[Blob], rods: Sequence[Rod], pose: Pose) -> tuple[Rod, ...]:
    """The rods, each at the place of its blob in this pose's phantom frame; none if the blobs are something else.

    Where no place is published, one rod of four or more may stay without a place, if this noise would hide it.
    """
    placed = _all_placed(blobs, rods, pose)
    if placed or not blobs:
        return placed
    faintest = min(rods, key=blobs[0].z_of)
    if len(rods) < 4 or any(rod.xy_mm for rod in rods) or blobs[0].z_of(faintest) > LEAST_BLOB_Z + 4:
        return ()
    others = list(_all_placed(blobs, [rod for rod in rods if rod is not faintest], pose))
    return tuple(rod if rod is faintest else others.pop(0) for rod in rods) if others else ()


def _all_placed(blobs: Sequence[Blob], rods: Sequence[Rod], pose: Pose) -> tuple[Rod, ...]:
    """None unless every rod has a blob and the strongest blob is a rod."""
    if len(blobs) < len(rods):
        return ()
    # Contrasts move together with the tube voltage.
    pairings = (_pair_off(blobs, rods, gain) for gain in np.geomspace(0.5, 1.6, 11))
    misfits, chosen = min(pairings, key=lambda pairing: sum(pairing[0]))
    strongest = max(range(len(blobs)), key=lambda number: blobs[number].z)
    if max(misfits) > 0.25 or strongest not in chosen:
        return ()
    places_mm = pose.phantom_from_image(np.array([blobs[number].xy_mm for number in chosen]))
    return tuple(rod.at(xy_mm) for rod, xy_mm in zip(rods, places_mm, strict=True))


def _pair_off(blobs: Sequence[Blob], rods: Sequence[Rod], gain: float) -> tuple[list[float], list[int]]:
    """Each rod's misfit and blob, best pairs first."""
    table = np.array([[blob.misfit(rod, gain) for blob in blobs] for rod in rods])
    misfits, chosen = [0.0] * len(rods), [0] * len(rods)
    for _ in rods:
        rod, blob = np.unravel_index(np.argmin(table), table.shape)
        misfits[rod], chosen[rod] = table[rod, blob], int(blob)
        table[rod, :] = table[:, blob] = np.inf
    return misfits, chosen


def _measured(rod_filter: RodFilter, image_hu: Floats, blob: Blob, others: Sequence[Spot]) -> Blob:
    return _blob_near(rod_filter.maps(image_hu, [blob], others), blob.diameter_mm, blob.xy_mm)


def _blob_near(maps: RodMaps, diameter_mm: float, xy_mm: Floats) -> Blob:
    for step_mm in (1.5, 0.5, 0.15, 0.05):
        points_mm = xy_mm + _NUDGES * step_mm
        xy_mm = points_mm[np.argmax(np.abs(maps.at(diameter_mm, points_mm)))]
    as_rod_hu = {size: float(maps.at(size, xy_mm[None])[0]) for size in maps.contrast_hu}
    best = max(as_rod_hu, key=lambda size: abs(as_rod_hu[size]) * maps.strengths[size])
    z = max(abs(hu) / maps.sd_hu[size] for size, hu in as_rod_hu.items())
    return Blob(
        xy_mm=xy_mm, diameter_mm=best, contrast_hu=as_rod_hu[best], z=z, as_rod_hu=as_rod_hu, strengths=maps.strengths
    )
