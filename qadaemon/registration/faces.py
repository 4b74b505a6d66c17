"""Keeps a low-contrast module's slices clear of its faces, by what each slice shows.

The layout does that for a whole phantom. A few slices give it too little to go on.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from qadaemon.model.arrays import Floats, Ints
from qadaemon.model.phantom import Module
from qadaemon.model.pose import Pose
from qadaemon.registration.cores import core_shares, has_clear_core
from qadaemon.registration.faint_rods import posed_rods, rod_strengths
from qadaemon.registration.ghosts import slices_with_trace
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import Sighting, in_view

_LEAST_Z, _LEAST_LOSS = 3.5, 0.05
_FEWEST_ALIKE = 3
_LEAST_SHARE = 0.85
"""Specimens and kernels move the rods' contrast by less. The core's step, which tube voltage moves, only confirms."""


def clear_of_faces(
    survey: Survey, centres_mm: Floats, sighting: Sighting, module: Module, unseen: Iterable[Module], hint: Pose | None
) -> Sighting:
    """The sighting of a ``module`` with rods, less the slices that reach into a neighbour. It may be left with none.

    ``unseen`` are the modules with landmarks that may lie beside it, and were not found.
    """
    slices = _without_odd_ends(survey, centres_mm, module, sighting.slices)
    for other in unseen:
        if slices.size:
            within = replace(sighting, module=module, slices=slices)
            slices = np.setdiff1d(slices, slices_with_trace(survey, centres_mm, other, within))
    if 0 < len(slices) < len(sighting.slices):
        # A trace of an insert can pass for a rod, and turn the pose.
        sighting = posed_rods(survey, centres_mm, module, slices, hint)
    if slices.size and sighting.pose and any(rod.xy_mm for rod in sighting.module.rods):
        slices = _at_full_strength(survey, centres_mm, sighting.module, slices, sighting.pose)
    if not slices.size or not sighting.pose or len(slices) == len(sighting.slices):
        return replace(sighting, slices=slices)
    return replace(sighting, slices=slices, pose=sighting.pose.at(centres_mm[slices].mean(axis=0)))


def _without_odd_ends(survey: Survey, centres_mm: Floats, module: Module, slices: Ints) -> Ints:
    """Less the slices at either end that a neighbour of unknown make-up shades, so that they differ from the rest."""
    if len(slices) < _FEWEST_ALIKE:
        return slices
    inside = survey.interior(slices[0]) & survey.grid.disc(centres_mm[slices[0]], 0.45 * (module.core_mm or np.inf))
    if not inside.any():
        return slices
    own_hu = survey.coarse_hu[slices] - survey.level_hu[slices, None, None].astype(np.float32)
    own_hu = (own_hu - np.median(own_hu, axis=0)) * inside
    spreads_hu = ndimage.uniform_filter(own_hu, (1, 5, 5))[:, inside].std(axis=1)
    usual_mm = survey.z_mm[slices[spreads_hu < 2.5 * np.median(spreads_hu) + 0.5]]
    return slices.compress((survey.z_mm[slices] >= usual_mm.min()) & (survey.z_mm[slices] <= usual_mm.max()))


def _at_full_strength(survey: Survey, centres_mm: Floats, module: Module, slices: Ints, pose: Pose) -> Ints:
    strengths, error = rod_strengths(survey, centres_mm, module, slices, pose)
    z_mm, scans = survey.z_mm[slices], survey.scan[slices]

    def mean(among: Ints) -> tuple[float, float]:
        """With its standard error. Slices that overlap share their noise."""
        places = float(np.ptp(z_mm[among])) / survey.thickness_mm + 1
        independent = min(len(among), places * len(np.unique(scans[among])))
        return float(strengths[among].mean()), error / np.sqrt(independent)

    def loss_z(end: Ints, rest: Ints) -> float:
        (weak, weak_error), (full, full_error) = mean(end), mean(rest)
        return (full - weak) / np.hypot(weak_error, full_error) if weak < (1 - _LEAST_LOSS) * full else 0.0

    kept = np.argsort(z_mm, kind="stable")
    while cuts := (np.flatnonzero(np.diff(z_mm[kept]) > 0) + 1).tolist():
        splits = [split for cut in cuts for split in ((kept[:cut], kept[cut:]), (kept[cut:], kept[:cut]))]
        weakest = max(splits, key=lambda split: loss_z(*split))
        if loss_z(*weakest) < _LEAST_Z:
            break
        kept = weakest[1]
    places_mm = pose.image_from_phantom(np.array([rod.xy_mm for rod in module.rods if rod.xy_mm]))
    # A lone slice has only the definition to be compared with. Where the field hides some rods, a fainter group of
    # them can be taken for the strongest.
    if np.ptp(z_mm[kept]) < survey.thickness_mm / 2 or not in_view(survey, places_mm).all():
        strength, strength_error = mean(kept)
        thin = has_clear_core(module) and core_shares(survey, centres_mm, module, slices[kept]).mean() < _LEAST_SHARE
        if strength + (0 if thin else 2 * strength_error) < _LEAST_SHARE:
            return slices[:0]
    return slices[np.sort(kept)]
