"""Finds the slices beside a module that still show its objects faintly.

A slice's sensitivity has long tails, and a hundredth of a bone insert outweighs a low-contrast rod.
"""

import numpy as np

from qadaemon.model.arrays import Floats, Ints
from qadaemon.registration import template
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import Sighting

_FAINTEST_HU, _LEAST_Z = 4.0, 5.0
_ANGLES = 180


def ghost_slices(survey: Survey, centres_mm: Floats, sighting: Sighting) -> Ints:
    """The slices near a module with landmarks in which its pattern stands out of the noise, and is strong enough."""
    gaps_mm = survey.gaps_mm(sighting.touched)
    near = np.flatnonzero(survey.solid & (gaps_mm > 0) & (gaps_mm < 2.5 * survey.thickness_mm + 2))
    if sighting.pose is None or not near.size:
        return near[:0]
    radii_mm = np.arange(2, template.extent_mm(sighting.module) + 2, 2.0)
    points_mm = template.polar_points_mm(radii_mm, _ANGLES)
    rings_hu, seen = template.about(survey, near, centres_mm, points_mm)
    model_hu = template.render(sighting.module, sighting.pose.phantom_from_image(points_mm + sighting.pose.xy_mm), 1.1)
    # Less each ring's mean, cupping and the edge of a core count for nothing.
    pattern_hu = template.ring_spectra(model_hu, seen)[0]
    pixels = template.polar_pixels(survey, radii_mm, _ANGLES)
    energy = (pattern_hu**2 * pixels).sum(axis=(1, 2)) + 1e-9
    shares = (pattern_hu * pixels * rings_hu).sum(axis=(1, 2)) / energy
    least = np.maximum(_FAINTEST_HU / np.abs(model_hu).max(), _LEAST_Z * survey.noise_hu[near] / np.sqrt(energy))
    ghosts: Ints = near[shares > least]
    return ghosts
