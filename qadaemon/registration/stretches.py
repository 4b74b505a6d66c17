"""Gathers the slices that only the ring check can use: those with objects in them, and those across two modules."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import structs

from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Phantom
from qadaemon.model.pose import Pose
from qadaemon.model.scene import Section
from qadaemon.registration.sections import cut_section
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import Sighting

_AIR_GAP_HU = 15.0
_FACE_MM = 5.0
"""This near to a face in air, the cone of the beam draws rings on a sound scanner."""


def busy_stretches(
    survey: Survey, phantom: Phantom, sightings: Sequence[Sighting], centres_mm: Floats
) -> Iterator[Section]:
    """Each module's stretch, less the slices of any plain module. What lies further off is unknown."""
    z_mm = survey.z_mm
    lowest_hu = min(np.median(survey.level_hu[each.slices]) for each in sightings)
    faces_mm, reach_mm = np.sort(z_mm[survey.level_hu < lowest_hu - _AIR_GAP_HU]), _FACE_MM + survey.thickness_mm / 2
    free = survey.solid & (np.searchsorted(faces_mm, z_mm - reach_mm) == np.searchsorted(faces_mm, z_mm + reach_mm))
    for each in sightings:
        free[each.slices] &= not each.module.plain
    gaps_mm = np.array([survey.gaps_mm(each.slices) for each in sightings])
    # The edge of any module's core is a ring of the phantom's own, and may reach into its neighbours' slices.
    core_mm = min((module.core_mm for module in phantom.modules if module.core_mm), default=None)
    for number, each in enumerate(sightings):
        unseen_mm = max((each.module.length_mm or 0) - float(np.ptp(z_mm[each.slices])), 0) / 2
        slices = np.flatnonzero(free & (gaps_mm.argmin(axis=0) == number) & (gaps_mm[number] <= unseen_mm + reach_mm))
        if slices.size:
            pose = (each.pose or Pose()).at(centres_mm[slices].mean(axis=0))
            yield cut_section(survey, slices, structs.replace(each.module, core_mm=core_mm), pose)
