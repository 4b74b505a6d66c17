"""Looks for each of a phantom's modules in a survey, and counts the evidence for that phantom."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.phantom import Module, Phantom
from qadaemon.model.pose import Pose
from qadaemon.registration.cylinder import clear_of_steps, commonest, inner_slices, level_runs
from qadaemon.registration.faint_rods import posed_rods
from qadaemon.registration.ghosts import ghost_slices
from qadaemon.registration.landmarks import Finder
from qadaemon.registration.layout import Layout, fit_layout
from qadaemon.registration.quiet import centre_without_outline_mm, quiet_slices, sight
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import Sighting, landmarks

_SIZE_TOLERANCE = 0.04
_MARGIN_MM = 2.5
"""Kept from the faces of a module that is placed by its neighbours alone."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Candidate:
    """One phantom's account of the slices."""

    phantom: Phantom
    sightings: tuple[Sighting, ...]
    certain: int
    """How many of its modules were seen beyond doubt."""
    contradictions: int
    centres_mm: Floats
    """The phantom's axis in each slice."""

    @property
    def evidence(self) -> tuple[bool, int]:
        """Inserts outweigh the modules that models share."""
        return any(sighting.module.inserts for sighting in self.sightings), self.certain

    @property
    def marked(self) -> list[str]:
        """The modules that were found by their inserts, blocks or bars."""
        return [sighting.module.name for sighting in self.sightings if landmarks(sighting.module)]


class Search:
    """Looks for one phantom after another in a survey, sharing the work that they have in common."""

    def __init__(self, survey: Survey, finder: Finder) -> None:
        self._survey, self._finder = survey, finder
        self._centres_mm = finder.centres_mm
        self._quiet: dict[float, Mask] = {}
        self._ghosts: dict[Sighting, Ints] = {}
        self._searched_mm: dict[tuple[Module, bytes], Floats | None] = {}
        self._sightings: dict[tuple[Module, bytes, bool], Sighting | None] = {}

    def candidate(self, phantom: Phantom) -> Candidate:
        # With no outline, a core may move the axis for one phantom. The next starts afresh.
        self._centres_mm = self._finder.centres_mm
        sizes = [self._of_size(phantom, among) for among in self._sizes(phantom) if among.any()]
        return Candidate(
            phantom=phantom,
            sightings=tuple(sighting for size in sizes for sighting in size.sightings),
            certain=sum(size.certain for size in sizes),
            contradictions=sum(size.contradictions for size in sizes),
            centres_mm=self._centres_mm,
        )

    def _sizes(self, phantom: Phantom) -> list[Mask]:
        """The slices of each size of a stepped phantom, without its tapers."""
        survey = self._survey
        if not (phantom.other_diameters_mm and phantom.diameter_mm and survey.edged.any()):
            return [survey.solid]
        sizes, diameters_mm = [], np.nan_to_num(2 * survey.circles_mm[:, 2])
        for size_mm in (phantom.diameter_mm, *phantom.other_diameters_mm):
            if (near := survey.solid & (np.abs(diameters_mm - size_mm) < 3)).any():
                sizes.append(near & (np.abs(diameters_mm - commonest(diameters_mm[near], 0.3)) < 0.8))
        return sizes

    def _of_size(self, phantom: Phantom, among: Mask) -> Candidate:
        found: list[Sighting] = []
        # Inserts leave no doubt about the roll, so their modules go first and settle it for the others.
        for module in sorted(filter(landmarks, phantom.modules), key=lambda module: not module.inserts):
            if sighting := self._finder.find(module, among, found[0].pose if found else None):
                found.append(sighting)
        quiet = [module for module in phantom.modules if not landmarks(module)]
        fits = {module.name: self._fits(phantom, module, among, found) for module in phantom.modules}
        sighted = [s for module in quiet if (s := self._sight(phantom, module, fits[module.name], bool(found)))]
        for each in sighted:
            if not each.slices.size:  # Only a slice across its face was scanned, and that belongs to no module.
                fits[each.module.name] = np.zeros_like(among)
                for mask in fits.values():
                    mask[each.touched] = False
        certain = found + [sighting for sighting in sighted if sighting.likeness]
        layout = fit_layout(self._survey, phantom.modules, certain or sighted, fits)
        if found or sighted:
            hint = next((sighting.pose for sighting in found), None)
            # Rods alone tell neither the axis nor which way z runs, and a module that the field cuts may be anywhere.
            adrift = not (found or self._survey.edged.any())
            for module in sorted(quiet, key=lambda module: module.uniform):
                own = next((sighting for sighting in sighted if sighting.module == module), None)
                if adrift and not own:
                    continue
                slices = self._slices_of(module, own, layout, fits[module.name], found)
                if slices.size and (module.rods or module.uniform):
                    found.append(self._posed(module, slices, own, hint))
        # Rods that show where the inserts say they are tell the models apart, even with no core to find them by.
        count = sum(bool(each.likeness) for each in found) if found and found[0].module.inserts else len(certain)
        return Candidate(
            phantom=phantom,
            sightings=tuple(found),
            certain=count,
            contradictions=layout.contradictions,
            centres_mm=self._centres_mm,
        )

    def _fits(self, phantom: Phantom, module: Module, among: Mask, found: Sequence[Sighting]) -> Mask:
        """The slices that could lie in this module."""
        survey, fits = self._survey, np.zeros_like(among)
        missed = landmarks(module) and all(sighting.module != module for sighting in found)
        if not (landmarks(module) or module.rods or module.uniform) or (missed and self._finder.is_cut(module)):
            fits = among.copy()  # Nothing is known of what it holds, or that may be out of view.
        elif not landmarks(module) or module.bars_depth_mm:
            # Tube voltage, or the calibration of cone-beam CT, moves all modules alike.
            shifts_hu = [np.median(survey.level_hu[s.slices] - s.module.surround_hu((0, 0))) for s in found[:1]]
            offsets_hu = np.array([0.0, *shifts_hu])
            error_hu = np.abs(survey.level_hu[:, None] - module.background_hu - offsets_hu).min(axis=1)
            fits = among & (error_hu < 25 + abs(module.background_hu) * (0.5 if landmarks(module) else 0.28))
            if fits.any() and not survey.plain[fits].all():
                radius_mm = (module.core_mm or phantom.diameter_mm or np.inf) / 2
                if radius_mm not in self._quiet:
                    self._quiet[radius_mm] = quiet_slices(survey, self._finder.centres_mm, radius_mm)
                fits &= self._quiet[radius_mm]
        for sighting in found:
            if module.plain:
                if sighting not in self._ghosts:
                    self._ghosts[sighting] = ghost_slices(survey, self._finder.centres_mm, sighting)
                fits[self._ghosts[sighting]] = False
            fits[sighting.touched] = sighting.module == module
            if sighting.module.bars_depth_mm and sighting.module != module:
                # What lies beside thin bars is still their module, however like another it looks.
                fits &= np.abs(survey.z_mm - survey.z_mm[sighting.slices].mean()) > (sighting.module.length_mm or 0) / 3
        return fits

    def _sight(self, phantom: Phantom, module: Module, fits: Mask, anchored: bool) -> Sighting | None:
        """A quiet module says little, so by itself it counts only in an outline of the right size, if one is seen."""
        survey, centres_mm = self._survey, self._centres_mm
        if not anchored and survey.edged.any():
            sizes_mm = np.array([phantom.diameter_mm or np.nan, *phantom.other_diameters_mm])
            sized = (np.abs(2 * survey.circles_mm[:, 2:] / sizes_mm - 1) < _SIZE_TOLERANCE).any(axis=1)
            # An outline that barely enters the field is found in some slices only.
            fits = fits & (sized | (~survey.edged & sized.any() & (not phantom.other_diameters_mm)))
        elif not anchored:
            if module.pins and 2 * fits.sum() < survey.solid.sum():
                return None  # One rod says too little when most slices show another material.
            if (searched := (module, fits.tobytes())) not in self._searched_mm:
                self._searched_mm[searched] = centre_without_outline_mm(survey, module, np.flatnonzero(fits))
            if (centre_mm := self._searched_mm[searched]) is None:
                return None
            centres_mm = np.tile(centre_mm, (len(fits), 1))
        key = (module, fits.tobytes(), anchored)
        if key not in self._sightings:
            self._sightings[key] = sight(survey, centres_mm, module, np.flatnonzero(fits))
        sighting = self._sightings[key]
        # An arc of one core, at a centre that was searched for, passes for an arc of another.
        if not sighting or not (sighting.likeness or anchored or survey.edged.any()):
            return None
        self._centres_mm = centres_mm
        return sighting

    def _slices_of(
        self, module: Module, own: Sighting | None, layout: Layout, fits: Mask, found: Sequence[Sighting]
    ) -> Ints:
        """Where a quiet module is: where the layout puts it, unless it was seen elsewhere."""
        survey, free = self._survey, fits.copy()
        for sighting in found:
            free[sighting.slices] = False
        trusted = own if own and own.slices.size and (own.likeness or not found) else None
        if trusted:
            free &= np.abs(survey.level_hu - np.median(survey.level_hu[trusted.slices])) < 10
        depth_mm = layout.depth_mm.get(module.name, np.full(len(free), -np.inf))
        slices: Ints = np.flatnonzero(free & (depth_mm > _MARGIN_MM))
        if trusted and (layout.contradictions or not np.intersect1d(slices, trusted.slices).size):
            slices = trusted.slices
        elif not slices.size and module.uniform and not module.pins:
            # Out of its place it is known only as the one plain stretch of its material that no module claims.
            claimed = [depth > -survey.thickness_mm for name, depth in layout.depth_mm.items() if name != module.name]
            free &= survey.plain & (np.abs(survey.level_hu - module.background_hu) < 15)
            slices = np.flatnonzero(free if layout.contradictions else free & ~np.any(claimed, axis=0))
        if not slices.size:
            return slices
        level_hu = np.median(survey.level_hu[max(level_runs(survey, slices), key=len)])
        slices = inner_slices(survey, slices[np.abs(survey.level_hu[slices] - level_hu) < 15])
        # A module that shows itself at its own CT number needs no distance from its neighbours.
        sure = trusted and (module.uniform or abs(level_hu - module.background_hu) < 15)
        return slices if sure else clear_of_steps(survey, slices)

    def _posed(self, module: Module, slices: Ints, own: Sighting | None, hint: Pose | None) -> Sighting:
        if module.rods:
            return posed_rods(self._survey, self._centres_mm, module, slices, hint)
        pose = own.pose if own and own.pose and not (hint and _same_places(module, own.pose, hint)) else hint or Pose()
        pose = pose.at(self._centres_mm[slices].mean(axis=0))
        return Sighting(module=module, slices=slices, touched=slices, pose=pose, likeness=own.likeness if own else 0)


def _same_places(module: Module, one: Pose, other: Pose) -> bool:
    """Whether two poses put the module's beads in nearly the same places. Beads alone show the roll only roughly."""
    places_mm = np.array([bead.xy_mm for bead in module.beads])
    ours_mm, theirs_mm = (pose.image_from_phantom(places_mm) - pose.xy_mm for pose in (one, other))
    return bool(np.abs(ours_mm - theirs_mm).max() < 2)
