"""Restores the profile of an edge against air from its symmetry, which a scanner's floor or a thin wall breaks.

A blur is the same inward and outward, so the profile of one step looks the same when turned about its middle.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from qadaemon.model.arrays import Floats

_PLATEAU = 0.1
"""The share of the profile, at each end, that gives its level."""
_THINNEST_MM = 0.8
"""A thinner wall cannot be told from a sharper kernel."""
_EXCESSES = (-0.25, 1.5)
"""From light plastics to glass and PVC."""
_USUAL_ASYMMETRY = 0.005
"""What real edges show with no wall near them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Wall:
    """A shell whose inner face adds a second step to the outline's."""

    thickness_mm: float
    excess: float
    """Its contrast to what it holds, as a share of the step from that to air."""


def unclipped_hu(spread_hu: Floats, clipped_share: Floats, floor_hu: float) -> Floats:
    """The profile, with the pixels that lie at the scanner's floor given the undershoot that mirrors its overshoot."""
    return np.asarray(spread_hu + clipped_share * np.minimum(_turned_hu(spread_hu[None])[0] - floor_hu, 0))


def asymmetry(spread_hu: Floats) -> float:
    """The RMS difference between a profile and itself turned about, as a share of its step.

    >>> asymmetry(np.tanh(np.linspace(4, -5, 91))) < 0.001
    True
    """
    return float(_asymmetries(spread_hu[None])[0])


def fitting_walls(distance_mm: Floats, spread_hu: Floats) -> list[Wall]:
    """The walls without which an outline's profile is symmetric, the best first. Only a thin one leaves much choice."""
    fits = [_fitted(distance_mm, spread_hu, mm) for mm in np.arange(_THINNEST_MM, distance_mm[-1] + 1, 0.1).tolist()]
    fits.sort(key=lambda fit: fit[0])
    return [wall for left, wall in fits if left <= np.hypot(fits[0][0], _USUAL_ASYMMETRY)]


def unwalled_hu(distance_mm: Floats, spread_hu: Floats, wall: Wall) -> Floats:
    """The profile that an outline would have without its wall."""
    return np.asarray(_peeled_hu(distance_mm, spread_hu, wall.thickness_mm, np.array([wall.excess]))[0])


def _fitted(distance_mm: Floats, spread_hu: Floats, thickness_mm: float) -> tuple[float, Wall]:
    """The least asymmetry that a wall of this thickness leaves, and that wall."""
    low, high = _EXCESSES
    for _ in range(4):
        excesses = np.linspace(low, high, 11)
        left = _asymmetries(_peeled_hu(distance_mm, spread_hu, thickness_mm, excesses))
        best = int(left.argmin())
        low, high = excesses.take([best - 1, best + 1], mode="clip")
    return float(left[best]), Wall(thickness_mm=thickness_mm, excess=float(excesses[best]))


def _peeled_hu(distance_mm: Floats, spread_hu: Floats, wall_mm: float, excesses: Floats) -> Floats:
    """Solve p(d) = (1 + a) E(d) − a E(d + w) for E, from the air inward: (excess, distance)."""
    air_hu, echoes = _levels_hu(spread_hu[None])[1], np.arange(np.ceil(np.ptp(distance_mm) / wall_mm))
    further_hu = np.interp(distance_mm + wall_mm * echoes[:, None], distance_mm, spread_hu - air_hu[0], right=0)
    weights = (excesses / (1 + excesses))[:, None] ** echoes / (1 + excesses[:, None])
    return np.asarray(air_hu + weights @ further_hu)


def _levels_hu(spreads_hu: Floats) -> tuple[Floats, Floats]:
    count = round(_PLATEAU * spreads_hu.shape[1])
    return spreads_hu[:, :count].mean(axis=1, keepdims=True), spreads_hu[:, -count:].mean(axis=1, keepdims=True)


def _turned_hu(spreads_hu: Floats) -> Floats:
    """Each profile turned half a turn about the point where it crosses half its step."""
    inner_hu, outer_hu = _levels_hu(spreads_hu)
    # Averaging the crossings of the middle fifth of the step is steadier than taking one.
    inside = np.clip(((spreads_hu - outer_hu) / (inner_hu - outer_hu) - 0.4) / 0.2, 0, 1)
    middles = inside.sum(axis=1, keepdims=True) - 0.5
    places = np.indices(spreads_hu.shape, dtype=float)
    places[1] = 2 * middles - places[1]
    return np.asarray(inner_hu + outer_hu - ndimage.map_coordinates(spreads_hu, places, order=1, mode="nearest"))


def _asymmetries(spreads_hu: Floats) -> Floats:
    differences = (spreads_hu - _turned_hu(spreads_hu)) / np.subtract(*_levels_hu(spreads_hu))
    return np.asarray(np.sqrt(np.mean(differences**2, axis=1)))
