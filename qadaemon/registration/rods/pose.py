"""Fits a whole layout of rods to their maps, rigidly, and judges whether noise could have given the fit."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtri

from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Rod
from qadaemon.model.pose import Pose
from qadaemon.registration.rods.maps import RodMaps, Spot

_NUDGES = np.array(list(product((-1.0, -0.5, 0.0, 0.5, 1.0), repeat=3)))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RodFit:
    """Rods in a pose, each with its contrast as a fraction of the nominal one, and that fraction's standard error."""

    rods: tuple[Rod, ...]
    pose: Pose
    gains: Floats
    errors: Floats

    @property
    def places_mm(self) -> Floats:
        return self.pose.image_from_phantom(layout_mm(self.rods))

    @property
    def spots(self) -> list[Spot]:
        """The rods at their common gain."""
        return [
            Spot(xy_mm=xy_mm, diameter_mm=rod.diameter_mm, contrast_hu=rod.contrast_hu * self.gain)
            for rod, xy_mm in zip(self.rods, self.places_mm, strict=True)
        ]

    @property
    def error(self) -> float:
        return float(np.sum(self.errors**-2.0) ** -0.5)

    @property
    def shares(self) -> Floats:
        """Each rod's weight in the common gain."""
        return (self.error / self.errors) ** 2

    @property
    def gain(self) -> float:
        return float(self.shares @ self.gains)

    @property
    def z(self) -> float:
        """How many standard errors the layout stands above the noise."""
        return self.gain / self.error

    @property
    def is_even(self) -> bool:
        """Whether the gains scatter no more than noise does once in 300. A specimen may move each by 15%."""
        chi2 = np.sum((self.gains - self.gain) ** 2 / (self.errors**2 + (0.15 * self.gain) ** 2))
        return bool(chi2 < chdtri(max(len(self.rods) - 1, 1), 1 / 300))

    @property
    def is_whole(self) -> bool:
        """Whether all the rods are there in proportion, so that the fit rests on no bubble, streak or other phantom."""
        others = np.arange(len(self.rods)) != np.argmax(self.gains / self.errors)
        rest = replace(self, gains=self.gains[others], errors=self.errors[others]) if others.any() else self
        missing = self.gains < np.minimum(0.3 * self.gain, 0.65 * self.gain - 3.5 * self.errors)
        excessive = self.gains > 2 * self.gain + 3.5 * self.errors
        # With one rod held on a bead, the search of all rolls still finds noise for the others to stand on.
        bar = np.clip(0.7 * self.gain / rest.error, 3, 5.5)
        return bool(0.2 < self.gain < 2.5 and rest.z > bar and not (missing | excessive).any())


def layout_mm(rods: tuple[Rod, ...]) -> Floats:
    """The rods' (x, y) in the phantom frame."""
    return np.array([rod.xy_mm for rod in rods], dtype=float)


def fit_at(maps: RodMaps, rods: tuple[Rod, ...], pose: Pose) -> RodFit:
    """Read the rods off the maps in a given pose."""
    places_mm = pose.image_from_phantom(layout_mm(rods))
    gains = [maps.at(rod.diameter_mm, xy[None])[0] / rod.contrast_hu for rod, xy in zip(rods, places_mm, strict=True)]
    errors = [maps.sd_hu[rod.diameter_mm] / abs(rod.contrast_hu) for rod in rods]
    return RodFit(rods=rods, pose=pose, gains=np.array(gains), errors=np.array(errors))


def search_poses(maps: RodMaps, rods: tuple[Rod, ...], centre: Pose, reach_mm: float) -> list[tuple[float, Pose]]:
    """For each handedness, the z and pose of the best roll and centre within reach of the given one, to a pixel."""
    grid, points_mm = maps.grid, layout_mm(rods)
    reach = math.ceil(reach_mm / grid.dx_mm)
    rolls = np.linspace(-np.pi, np.pi, math.ceil(2 * np.pi * _lever_mm(points_mm) / 1.2), endpoint=False)
    points = points_mm[:, 0] + 1j * points_mm[:, 1]
    turned = np.stack([points, -points.conj()])[:, None] * np.exp(1j * rolls)[:, None]
    index = np.rint(grid.index_from_image(np.stack([turned.real + centre.x_mm, turned.imag + centre.y_mm], axis=-1)))
    index = np.clip(index, 0, (grid.rows - 1, grid.columns - 1)).astype(int)
    score = np.zeros((2, len(rolls), 2 * reach + 1, 2 * reach + 1), dtype=np.float32)
    for number, (rod, weight) in enumerate(zip(rods, _weights(maps, rods), strict=True)):
        # Capped, so that one stronger object cannot outbid the whole layout.
        cap_hu = 1.5 * abs(rod.contrast_hu) + 3 * maps.sd_hu[rod.diameter_mm]
        evidence = np.clip(maps.contrast_hu[rod.diameter_mm], -cap_hu, cap_hu) * weight
        shifts = sliding_window_view(np.pad(evidence, reach), score.shape[2:])
        score += shifts[index[..., number, 0], index[..., number, 1]]
    score /= math.hypot(*(rod.contrast_hu / maps.sd_hu[rod.diameter_mm] for rod in rods))
    found = []
    for mirrored, scores in zip((False, True), score, strict=True):
        roll, row, column = np.unravel_index(np.argmax(scores), scores.shape)
        x_mm, y_mm = centre.x_mm + (int(column) - reach) * grid.dx_mm, centre.y_mm + (int(row) - reach) * grid.dy_mm
        pose = Pose(x_mm=x_mm, y_mm=y_mm, roll_deg=math.degrees(rolls[roll]), mirrored=mirrored)
        found.append((float(scores[roll, row, column]), pose))
    return found


def best_fit(maps: RodMaps, rods: tuple[Rod, ...], rough: list[tuple[float, Pose]]) -> RodFit:
    """Refine the better rough poses before choosing, because rounding to pixels can favour the wrong one."""
    best_z = max(z for z, _ in rough)
    close = (pose for z, pose in rough if z >= best_z - 0.15 * abs(best_z))
    return max((refine_pose(maps, rods, pose) for pose in close), key=lambda fit: fit.z)


def refine_pose(maps: RodMaps, rods: tuple[Rod, ...], pose: Pose) -> RodFit:
    """Climb to the nearest peak, on ever finer lattices of shift and roll, to within about 0.02 mm."""
    weights, lever_mm = _weights(maps, rods), _lever_mm(layout_mm(rods))
    for step_mm in (1.5, 0.5, 0.15, 0.05):
        arms_mm = replace(pose, x_mm=0.0, y_mm=0.0).image_from_phantom(layout_mm(rods))
        nudges = _NUDGES * step_mm
        shifts_mm, turns = nudges[:, :2] + (pose.x_mm, pose.y_mm), nudges[:, 2:] / lever_mm
        score = sum(
            weight * maps.at(rod.diameter_mm, shifts_mm + (x, y) + turns * (-y, x))
            for rod, (x, y), weight in zip(rods, arms_mm, weights, strict=True)
        )
        best = np.argmax(score)
        roll_deg = (pose.roll_deg + math.degrees(turns[best, 0]) + 180) % 360 - 180
        pose = replace(pose, x_mm=float(shifts_mm[best, 0]), y_mm=float(shifts_mm[best, 1]), roll_deg=roll_deg)
    return fit_at(maps, rods, pose)


def least_z(offset_mm: float, false_rate: float) -> float:
    """The z that noise alone reaches at the given rate, in a search of all rolls out to this offset of the centre.

    Peaks of a smooth Gaussian field above z grow as exp(−z²/2) times the volume searched. The factor is for rods on
    a 40 mm circle, and allows for the search being as wide as it had to be.
    """
    return math.sqrt(2 * math.log(500 * max(offset_mm, 4) ** 2 / false_rate))


def _weights(maps: RodMaps, rods: tuple[Rod, ...]) -> list[float]:
    return [rod.contrast_hu / maps.sd_hu[rod.diameter_mm] ** 2 for rod in rods]


def _lever_mm(points_mm: Floats) -> float:
    return max(float(np.hypot(*points_mm.T).max()), 10.0)
