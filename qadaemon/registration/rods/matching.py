"""Decides which layout of rods some plain slices hold, if any, and in what pose."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.phantom import Phantom
from qadaemon.model.pose import Pose
from qadaemon.model.scene import Section
from qadaemon.model.session import Session
from qadaemon.registration.rods.discovery import LEAST_BLOB_Z, Blob, find_blobs, place_rods
from qadaemon.registration.rods.layouts import Layout, rods_of, with_rods
from qadaemon.registration.rods.maps import RodFilter, RodMaps
from qadaemon.registration.rods.pose import RodFit, best_fit, fit_at, least_z, refine_pose, search_poses
from qadaemon.registration.rods.slices import rod_run, slabs

MOST_STRAYS = 4
"""Blobs beside a layout's rods: as many as a sister model may add."""
_FALSE_RATE, _FALSE_RATE_WHERE_EXPECTED = 1e-5, 1e-3
_STOUT_MM = 15.0
_REACH_MM, _REACH_FROM_OUTLINE_MM = 25.0, 4.0


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Match:
    """A layout, fitted to the mean of some images."""

    layout: Layout
    fit: RodFit
    images: Mask


class RodMatcher:
    """The search of one section, for known layouts and for the rods of any possible phantom.

    Sets of images are masks over that section.
    """

    def __init__(self, plain: Section, session: Session, possible: Mapping[str, Phantom], known: list[Layout]) -> None:
        self.plain, self.session, self.known, self._possible = plain, session, known, possible
        phantoms = [*possible.values(), *(layout.phantom for layout in known)]
        diameters_mm = {_STOUT_MM, *(rod.diameter_mm for phantom in phantoms for rod in rods_of(phantom))}
        self.filter = RodFilter(plain, session.scans[plain.scan[0]].axis_or_centre_mm, diameters_mm)

    def maps(self, images: Mask, fit: RodFit | None = None) -> RodMaps:
        return self.filter.maps(self.filter.mean(images), fit.spots if fit else ())

    def search(self, maps: RodMaps, layout: Layout) -> list[tuple[float, Pose]]:
        outlined = layout.centred and self.plain.diameter_mm is not None
        return search_poses(maps, layout.rods, self.plain.pose, _REACH_FROM_OUTLINE_MM if outlined else _REACH_MM)

    def refit(self, match: Match, images: Mask) -> Match:
        fit = refine_pose(self.maps(images, match.fit), match.fit.rods, match.fit.pose)
        return replace(match, fit=fit, images=images)

    def gains(self, fit: RodFit) -> Floats:
        """The gain of the whole layout in each image."""
        weights = fit.shares / np.array([rod.contrast_hu for rod in fit.rods])
        return self.filter.responses(fit.rods, fit.places_mm, weights)

    def best_match(self, images: Mask) -> Match | None:
        """The most convincing layout in any slab of these images."""
        stacks = [(slab, self.maps(slab)) for slab in slabs(self.plain.z_mm, images)]
        matches = [match for layout in self.known if (match := self._match(layout, stacks))]
        best = max(matches, key=lambda match: match.fit.z * (1.1 if match.layout.reference else 1), default=None)
        slab, maps = max(stacks, key=lambda stack: _peak_z(stack[1]))
        if _peak_z(maps) < max(LEAST_BLOB_Z, best.fit.z if best else 0):
            return best
        # The strongest thing in view is not explained yet.
        pose = best.fit.pose if best else Pose(x_mm=self.plain.pose.x_mm, y_mm=self.plain.pose.y_mm)
        blobs = find_blobs(self.filter, self.filter.mean(slab))
        if seen := self.discovered(blobs, pose):
            found = Match(layout=seen, fit=fit_at(maps, seen.rods, pose), images=slab)
            if best is None or found.fit.z > best.fit.z * 1.1:
                return found
        best = best or next(filter(None, (self._match_beside(blobs, layout, slab) for layout in self.known)), None)
        return best if best and best.fit.gain > 0.5 else None

    def stout(self, match: Match, images: Mask) -> Mask:
        """The slices in which far wider rods stand at the thin rods' places, as where rods are stepped along z."""
        rods = tuple(
            structs.replace(rod, diameter_mm=_STOUT_MM) for rod in match.fit.rods if rod.diameter_mm < _STOUT_MM / 2
        )
        if not rods:
            return np.zeros_like(images)
        # A thin rod's filter peaks on the rim of a wide one, so the pose may be some way off.
        maps, fit = self.maps(match.images), match.fit
        for _ in range(3):
            fit = refine_pose(maps, rods, fit.pose)
        gains, z_mm = self.gains(fit)[images], self.plain.z_mm
        sd = fit.error * math.sqrt(match.images.sum())
        # The thin rods themselves give under 0.2, and wide ones about 0.7.
        first_mm, last_mm = rod_run(z_mm[images], gains - 0.15, 0.55, sd)
        run = images & (z_mm >= first_mm) & (z_mm <= last_mm)
        return run if gains[run[images]].mean() > 0.3 + 3.5 * sd / math.sqrt(run.sum()) else np.zeros_like(images)

    def extended(self, layout: Layout, strays: Sequence[Blob], pose: Pose) -> Layout | None:
        """The sister model that has this layout's rods, and the strays for the rest."""
        for phantom in self._possible.values():
            rest = [rod for rod in rods_of(phantom) if rod not in layout.rods]
            if len(rest) == len(rods_of(phantom)) - len(layout.rods) > 0 and (placed := place_rods(strays, rest, pose)):
                return replace(layout, phantom=with_rods(phantom, layout.rods + placed))
        return None

    def discovered(self, blobs: Sequence[Blob], pose: Pose) -> Layout | None:
        """The phantom that explains the most blobs, with its rods where they were seen."""
        placed = ((phantom, place_rods(blobs, rods_of(phantom), pose)) for phantom in self._possible.values())
        phantom, rods = max(placed, key=lambda each: sum(rod.xy_mm is not None for rod in each[1]))
        if not rods or len(blobs) > len(rods) + MOST_STRAYS:
            return None
        outlined = self.plain.diameter_mm is not None
        # The sliver that a field cuts from a wall or housing breaks up into blobs of any contrast.
        strongest = max(blobs, key=lambda blob: blob.z)
        if not (outlined or self.filter.usable[self.filter.fringe(strongest)].all()):
            return None
        return Layout(phantom=with_rods(phantom, rods), centred=outlined)

    def _match(self, layout: Layout, stacks: list[tuple[Mask, RodMaps]]) -> Match | None:
        """The layout in its best slab, unless noise could have given it. The first slab is all of the slices."""
        rough = [self.search(maps, layout) for _, maps in stacks]
        margins = [max(z - self._bar(layout, pose, n == 0) for z, pose in each) for n, each in enumerate(rough)]
        number = int(np.argmax(margins))
        if margins[number] < -1.5:
            return None
        slab, maps = stacks[number]
        found = best_fit(maps, layout.rods, rough[number])
        match = self.refit(Match(layout=layout, fit=found, images=slab), slab)
        # The refit measures the noise better, but its gain assumes the rods. Expecting them lowers the bar only
        # for rods of the expected contrast.
        z, as_expected = found.gain / min(found.error, match.fit.error), abs(match.fit.gain - 1) < 3 * match.fit.error
        clear = z > self._bar(layout if as_expected else replace(layout, reference=None), match.fit.pose, number == 0)
        return match if clear and match.fit.is_whole else None

    def _match_beside(self, blobs: Sequence[Blob], layout: Layout, slab: Mask) -> Match | None:
        """The layout, looked for again with a few stronger objects out of its way."""
        foreign = [blob for blob in blobs if min(blob.misfit(rod, 1) for rod in layout.rods) > 0.3]
        if not 0 < len(foreign) <= MOST_STRAYS:
            return None
        return self._match(layout, [(slab, self.filter.maps(self.filter.mean(slab), hidden=foreign))])

    def _bar(self, layout: Layout, pose: Pose, all_slices: bool) -> float:
        """The z that noise alone will not give. It is higher for a fit that took more searching to find."""
        expected, centre = layout.reference and layout.reference.serves(self.session.protocol), self.plain.pose
        rate = (_FALSE_RATE_WHERE_EXPECTED if expected else _FALSE_RATE) / (1 if all_slices else 10)
        return least_z(math.hypot(pose.x_mm - centre.x_mm, pose.y_mm - centre.y_mm), rate)


def _peak_z(maps: RodMaps) -> float:
    return max(float(np.abs(each).max()) / maps.sd_hu[size] for size, each in maps.contrast_hu.items())
