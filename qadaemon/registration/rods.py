"""Recognises and registers the phantoms that only their low-contrast rods tell from a plain cylinder."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qadaemon.errors import NotRecognisedError
from qadaemon.model.arrays import Mask
from qadaemon.model.phantom import Module, Phantom
from qadaemon.model.pose import Pose
from qadaemon.model.reference import Reference
from qadaemon.model.scene import Scene, Section
from qadaemon.model.session import Session
from qadaemon.registration.rod_discovery import LEAST_BLOB_Z, Blob, apart, find_blobs, place_rods
from qadaemon.registration.rod_layouts import Layout, candidates, is_rod_phantom, known_layouts, rods_of, with_rods
from qadaemon.registration.rod_maps import RodFilter, RodMaps
from qadaemon.registration.rod_pose import RodFit, best_fit, fit_at, least_z, refine_pose, search_poses
from qadaemon.registration.rod_slices import rod_run, slabs, whole_slices

__all__ = ["RodSearch", "identify_rods", "is_rod_phantom"]

_FALSE_RATE, _FALSE_RATE_WHERE_EXPECTED = 1e-5, 1e-3
_MOVED_CHI2 = 30.0
"""Three degrees of freedom pass this once in a million scans."""
_SMALLEST_AREA_MM2 = 2000.0
_MOST_STRAYS = 4


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RodSearch:
    """One scene for each pose in which rods were found; or, where rods were expected and are missing, why to rescan."""

    scenes: tuple[Scene, ...] = ()
    expected: str | None = None
    rescan: str = ""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class _Match:
    layout: Layout
    fit: RodFit
    images: Mask
    """Those that the fit was made on."""


def identify_rods(
    plain: Section,
    session: Session,
    phantoms: Mapping[str, Phantom],
    references: Sequence[Reference] = (),
    phantom_id: str | None = None,
) -> RodSearch:
    """Look for rods in slices that otherwise show a uniform cylinder.

    ``references`` are the scanner's, newest first. ``phantom_id`` limits the search to one model or family.
    """
    possible = candidates(phantoms, phantom_id)
    if not possible:
        return RodSearch()
    # A new reference must not inherit the places of the one that it replaces.
    layouts = known_layouts(possible, references if session.role == "routine" else (), session.protocol)
    near = plain.usable & (plain.grid.radii_mm(plain.pose.x_mm, plain.pose.y_mm) < 60)
    if near.sum() * plain.grid.dx_mm * plain.grid.dy_mm > _SMALLEST_AREA_MM2:
        finder = _Finder(plain, session, possible, layouts)
        if scenes := finder.scenes():
            return RodSearch(scenes=scenes)
        if session.role == "reference" and finder.unexplained > 1:
            raise NotRecognisedError(
                f"{finder.unexplained} faint objects stand out, but they are not the rods of any known phantom. If "
                "others are lost in the noise, scan the reference again with more dose or more scans."
            )
    served = [each.phantom.id for each in layouts if each.reference and each.reference.serves(session.protocol)]
    if not (served or phantom_id):
        return RodSearch()
    expected = phantom_id or served[0]
    why = f"this protocol has a reference of {expected}" if served else f"the phantom was given as {expected}"
    return RodSearch(
        expected=expected,
        rescan=f"Rods not found, although {why}. Check that the scan covers the rods. If it does, they are lost in the "
        "noise: scan again with at least twice the dose, or twice as many scans.",
    )


class _Finder:
    """The search of one section. Sets of images are masks over that section."""

    def __init__(
        self, plain: Section, session: Session, possible: Mapping[str, Phantom], layouts: list[Layout]
    ) -> None:
        self._plain, self._session, self._possible, self._layouts = plain, session, possible, layouts
        self.unexplained = 0
        phantoms = [*possible.values(), *(layout.phantom for layout in layouts)]
        diameters_mm = {rod.diameter_mm for phantom in phantoms for rod in rods_of(phantom)}
        self._filter = RodFilter(plain, session.scans[plain.scan[0]].axis_mm or (0.0, 0.0), diameters_mm)

    def scenes(self) -> tuple[Scene, ...]:
        scan = self._plain.scan
        pending = np.ones(len(scan), dtype=bool)
        found: list[tuple[_Match, Mask]] = []
        while pending.any():
            # Scans in different poses blur each other's rods, so one of them alone may show what all together do not.
            first = scan == scan[pending][0]
            seed = self._seed(pending) or (self._seed(first) if (pending & ~first).any() else None)
            if seed is None:
                break
            seed, scans = self._unmoved(seed, pending)
            pending = pending & ~scans
            match, uniform = self._bounded(seed, scans)
            found.append((match, uniform))
        if found:
            found[0] = found[0][0], found[0][1] | self._same_material(pending, found[0][0].images)
        scenes = [scene for match, uniform in found if (scene := self._scene(match, uniform))]
        return tuple(sorted(scenes, key=lambda scene: scene.sections[0].scan[0]))

    def _maps(self, images: Mask, fit: RodFit | None = None) -> RodMaps:
        return self._filter.maps(self._filter.mean(images), fit.spots if fit else ())

    def _search(self, maps: RodMaps, layout: Layout) -> list[tuple[float, Pose]]:
        outlined = layout.centred and self._plain.diameter_mm is not None
        return search_poses(maps, layout.rods, self._plain.pose, 4.0 if outlined else 25.0)

    def _refit(self, match: _Match, images: Mask) -> _Match:
        fit = refine_pose(self._maps(images, match.fit), match.fit.rods, match.fit.pose)
        return replace(match, fit=fit, images=images)

    def _seed(self, images: Mask) -> _Match | None:
        """The most convincing layout in any slab of these images."""
        stacks = [(slab, self._maps(slab)) for slab in slabs(self._plain.z_mm, images)]
        matches = [match for layout in self._layouts if (match := self._match(layout, stacks))]
        best = max(matches, key=lambda match: match.fit.z * (1.1 if match.layout.reference else 1), default=None)
        slab, maps = max(stacks, key=lambda stack: _peak_z(stack[1]))
        if _peak_z(maps) < max(LEAST_BLOB_Z, best.fit.z if best else 0):
            return best
        # The strongest thing in view is not explained yet.
        pose = best.fit.pose if best else Pose(x_mm=self._plain.pose.x_mm, y_mm=self._plain.pose.y_mm)
        blobs = find_blobs(self._filter, self._filter.mean(slab))
        if seen := self._discovered(blobs, pose):
            found = _Match(layout=seen, fit=fit_at(maps, seen.rods, pose), images=slab)
            if best is None or found.fit.z > best.fit.z * 1.1:
                return found
        self.unexplained = max(self.unexplained, len(blobs))
        return best if best and best.fit.gain > 0.5 else None

    def _match(self, layout: Layout, stacks: list[tuple[Mask, RodMaps]]) -> _Match | None:
        """The layout in its best slab, unless noise could have given it. The first slab is all of the slices."""
        rough = [self._search(maps, layout) for _, maps in stacks]
        margins = [max(z - self._bar(layout, pose, n == 0) for z, pose in each) for n, each in enumerate(rough)]
        number = int(np.argmax(margins))
        if margins[number] < -1.5:
            return None
        slab, maps = stacks[number]
        found = best_fit(maps, layout.rods, rough[number])
        match = self._refit(_Match(layout=layout, fit=found, images=slab), slab)
        # The refit measures the noise better, but its gain assumes the rods.
        clear = found.gain / match.fit.error > self._bar(layout, match.fit.pose, number == 0)
        return match if clear and match.fit.is_whole else None

    def _bar(self, layout: Layout, pose: Pose, all_slices: bool) -> float:
        """The z that noise alone will not give. It is higher for a fit that took more searching to find."""
        expected, centre = layout.reference and layout.reference.serves(self._session.protocol), self._plain.pose
        rate = (_FALSE_RATE_WHERE_EXPECTED if expected else _FALSE_RATE) / (1 if all_slices else 10)
        return least_z(math.hypot(pose.x_mm - centre.x_mm, pose.y_mm - centre.y_mm), rate)

    def _discovered(self, blobs: Sequence[Blob], pose: Pose) -> Layout | None:
        """The phantom that explains the most blobs, with its rods where they were seen."""
        placed = ((phantom, place_rods(blobs, rods_of(phantom), pose)) for phantom in self._possible.values())
        phantom, rods = max(placed, key=lambda each: sum(rod.xy_mm is not None for rod in each[1]))
        if not rods or len(blobs) > len(rods) + _MOST_STRAYS:
            return None
        return Layout(phantom=with_rods(phantom, rods), centred=self._plain.diameter_mm is not None)

    def _unmoved(self, seed: _Match, pending: Mask) -> tuple[_Match, Mask]:
        """The scans that show the rods in one pose, and the fit to them alone."""
        scan, z_mm = self._plain.scan, self._plain.z_mm
        slab = pending & (z_mm >= z_mm[seed.images].min()) & (z_mm <= z_mm[seed.images].max())
        maps = {number: self._maps(slab & (scan == number), seed.fit) for number in np.unique(scan[slab])}
        if len(maps) == 1:
            return seed, np.isin(scan, list(maps))
        own = {number: self._own_fit(each, seed) for number, each in maps.items()}

        def agreeing(pose: Pose, chi2: float) -> list[int]:
            fits = {number: fit_at(each, seed.fit.rods, pose) for number, each in maps.items()}
            usual = np.quantile([fit.gain for fit in fits.values()], 0.75, method="higher")
            return [
                number
                for number, fit in fits.items()
                if fit.gain > min(usual / 2, usual - 5 * fit.error) and not _moved(own[number], fit, chi2)
            ]

        members = agreeing(seed.fit.pose, _MOVED_CHI2)
        if len(members) == len(maps):
            return seed, np.isin(scan, members)
        # The joint fit may be a compromise between poses, so start again from the clearest scan.
        clearest = max(own, key=lambda number: own[number].z)
        members = [clearest, *agreeing(own[clearest].pose, 2 * _MOVED_CHI2)]
        seed = self._refit(replace(seed, fit=own[clearest]), slab & np.isin(scan, members))
        scans = np.isin(scan, [clearest, *agreeing(seed.fit.pose, _MOVED_CHI2)])
        return self._refit(seed, slab & scans), scans

    def _own_fit(self, maps: RodMaps, seed: _Match) -> RodFit:
        """One scan's best pose: near the joint one, unless the rods there are weak or out of proportion."""
        near = refine_pose(maps, seed.fit.rods, seed.fit.pose)
        if near.is_whole and near.gain > 0.7 * max(seed.fit.gain, 1):
            return near
        return best_fit(maps, near.rods, [(near.z, near.pose), *self._search(maps, seed.layout)])

    def _bounded(self, seed: _Match, scans: Mask) -> tuple[_Match, Mask]:
        """The fit to those slices of the scans that hold rods throughout, and the slices that hold none."""
        fit, z_mm = seed.fit, self._plain.z_mm
        weights = fit.shares / np.array([rod.contrast_hu for rod in fit.rods])
        gains = self._filter.responses(fit.rods, fit.places_mm, weights)
        sd = fit.error * math.sqrt(seed.images.sum())
        thickness_mm = self._session.protocol.thickness_mm or 0.0
        first_mm, last_mm = rod_run(z_mm[scans], gains[scans], float(gains[seed.images].mean()), sd)
        images = scans.copy()
        images[scans] = whole_slices(z_mm[scans], gains[scans], (first_mm, last_mm), sd, thickness_mm)
        uniform = scans & ((z_mm < first_mm - 1.5 * thickness_mm) | (z_mm > last_mm + 1.5 * thickness_mm))
        return self._refit(seed, images), uniform

    def _same_material(self, rodless: Mask, images: Mask) -> Mask:
        """Of the scans with no rods, those that can be this phantom's uniform section."""
        levels_hu = np.tensordot(
            self._filter.hu, (self._filter.usable / self._filter.usable.sum()).astype("f4"), axes=2
        )
        scan, level_hu = self._plain.scan, levels_hu[images].mean()
        return np.isin(scan, [n for n in np.unique(scan[rodless]) if abs(levels_hu[scan == n].mean() - level_hu) < 3])

    def _scene(self, match: _Match, uniform: Mask) -> Scene | None:
        layout, pose = match.layout, match.fit.pose
        mean_hu = self._filter.mean(match.images)
        strays = find_blobs(self._filter, mean_hu, match.fit.spots)
        # A routine scan keeps the published places, which its own noise has not chosen.
        may_learn = layout.reference is None and (
            strays or self._session.role == "reference" or layout not in self._layouts
        )
        if may_learn and (seen := self._discovered(find_blobs(self._filter, mean_hu), pose)):
            fit = fit_at(self._filter.maps(mean_hu, match.fit.spots), seen.rods, pose)
            if fit.z > 0.9 * match.fit.z:
                layout, strays = seen, [blob for blob in strays if all(apart(blob, spot) for spot in fit.spots)]
        if layout.reference is None and len(strays) > _MOST_STRAYS:
            return None
        sections = [self._section(next(m for m in layout.phantom.modules if m.rods), pose, match.images, strays)]
        plain_module = next((module for module in layout.phantom.modules if module.uniform), None)
        if plain_module and uniform.any():
            strays = find_blobs(self._filter, self._filter.mean(uniform))
            sections.append(self._section(plain_module, pose, uniform, strays))
        return Scene(
            session=self._session, phantom=layout.phantom, sections=tuple(sections), reference=layout.reference
        )

    def _section(self, module: Module, pose: Pose, images: Mask, strays: Sequence[Blob]) -> Section:
        plain, usable = self._plain, self._plain.usable.copy()
        for blob in strays:
            usable &= plain.grid.radii_mm(*blob.xy_mm) > blob.diameter_mm / 2 + 2
        tilt_mm = plain.centres_mm[images] - plain.centres_mm[images].mean(axis=0)
        return replace(
            plain,
            module=module,
            pose=pose,
            hu=plain.hu.only(images),
            scan=plain.scan[images],
            z_mm=plain.z_mm[images],
            centres_mm=tilt_mm + np.array([pose.x_mm, pose.y_mm]),
            usable=usable,
        )


def _moved(own: RodFit, common: RodFit, chi2: float) -> bool:
    """Whether a scan shows the rods in a better pose of its own, by more than chance and by enough to matter."""
    return own.z > least_z(25, 0.01) and own.z**2 - max(common.z, 0) ** 2 > chi2 + 0.01 * own.z**2


def _peak_z(maps: RodMaps) -> float:
    return max(float(np.abs(each).max()) / maps.sd_hu[size] for size, each in maps.contrast_hu.items())
