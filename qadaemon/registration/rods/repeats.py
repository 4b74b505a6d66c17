"""Sorts repeat scans of rods by pose, since the phantom may be moved between them with no edge in view to tell."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qadaemon.model.arrays import Mask
from qadaemon.model.pose import Pose
from qadaemon.registration.rods.maps import RodMaps
from qadaemon.registration.rods.matching import Match, RodMatcher
from qadaemon.registration.rods.pose import RodFit, best_fit, fit_at, least_z, refine_pose

_MOVED_CHI2 = 30.0
"""Three degrees of freedom pass this once in a million scans."""


def posed_groups(matcher: RodMatcher) -> Iterator[tuple[Match, Mask]]:
    """Each set of scans that show one layout in one pose: its match, and their images that may hold rods or none."""
    scan = matcher.plain.scan
    pending = np.ones(len(scan), dtype=bool)
    while pending.any():
        # Scans in different poses blur each other's rods, so one of them alone may show what all together do not.
        first = pending & (scan == scan[pending][0])
        seed = matcher.best_match(pending) or (matcher.best_match(first) if (pending & ~first).any() else None)
        if seed is None:
            return
        if (stout := matcher.stout(seed, pending)).any():
            pending = pending & ~stout
            continue
        match, scans = _unmoved(matcher, seed, pending)
        yield match, scans & pending
        pending = pending & ~scans


def _unmoved(matcher: RodMatcher, seed: Match, pending: Mask) -> tuple[Match, Mask]:
    scan, z_mm = matcher.plain.scan, matcher.plain.z_mm
    slab = pending & (z_mm >= z_mm[seed.images].min()) & (z_mm <= z_mm[seed.images].max())
    numbers = np.unique(scan[slab])
    if len(numbers) == 1:
        return seed, scan == numbers[0]
    maps = {number: matcher.maps(slab & (scan == number), seed.fit) for number in numbers}
    own = {number: _own_fit(matcher, each, seed) for number, each in maps.items()}

    def agreeing(pose: Pose, chi2: float) -> list[int]:
        fits = {number: fit_at(each, seed.fit.rods, pose) for number, each in maps.items()}
        usual = np.quantile([fit.gain for fit in fits.values()], 0.75, method="higher")
        return [
            number
            for number, fit in fits.items()
            if fit.gain > min(usual / 2, usual - 5 * fit.error) and not _moved(own[number], fit, chi2)
        ]

    if len(agreeing(seed.fit.pose, _MOVED_CHI2)) == len(numbers):
        return seed, np.isin(scan, numbers)
    # The joint fit may be a compromise between poses, so start again from the clearest scan.
    clearest = max(own, key=lambda number: own[number].z * own[number].is_whole)
    members = [clearest, *agreeing(own[clearest].pose, 2 * _MOVED_CHI2)]
    seed = matcher.refit(replace(seed, fit=own[clearest]), slab & np.isin(scan, members))
    scans = np.isin(scan, [clearest, *agreeing(seed.fit.pose, _MOVED_CHI2)])
    return matcher.refit(seed, slab & scans), scans


def _own_fit(matcher: RodMatcher, maps: RodMaps, seed: Match) -> RodFit:
    """One scan's best pose: near the joint one, unless the rods there are weak or out of proportion."""
    near = refine_pose(maps, seed.fit.rods, seed.fit.pose)
    if near.is_whole and near.gain > 0.7 * max(seed.fit.gain, 1):
        return near
    return best_fit(maps, near.rods, [(near.z, near.pose), *matcher.search(maps, seed.layout)])


def _moved(own: RodFit, common: RodFit, chi2: float) -> bool:
    """Whether a scan shows the rods in a better pose of its own, by more than chance and by enough to matter."""
    return own.z > least_z(25, 0.01) and own.z**2 - max(common.z, 0) ** 2 > chi2 + 0.01 * own.z**2
