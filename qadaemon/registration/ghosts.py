"""Finds the slices beside a module that still show its objects faintly.

A slice's sensitivity has long tails, and a hundredth of a bone insert outweighs a low-contrast rod.
"""

import numpy as np

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.phantom import Module
from qadaemon.model.pose import Pose
from qadaemon.registration import template
from qadaemon.registration.faint_rods import layout_hu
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
    ghosts: Ints = near[_traced(survey, centres_mm, sighting.module, near, sighting.pose)[:, 0, 0]]
    return ghosts


def slices_with_trace(survey: Survey, centres_mm: Floats, module: Module, within: Sighting) -> Ints:
    """Those slices of the module ``within`` that show, at any roll, the pattern of a ``module`` that was not found."""
    return within.slices.compress(_traced(survey, centres_mm, module, within.slices, Pose(), within).any(axis=(1, 2)))


def _traced(
    survey: Survey, centres_mm: Floats, module: Module, slices: Ints, pose: Pose, within: Sighting | None = None
) -> Mask:
    """Whether slices show a module's pattern: (slice, hand, turn from the pose)."""
    radii_mm = np.arange(2, template.extent_mm(module) + 2, 2.0)
    points_mm = template.polar_points_mm(radii_mm, _ANGLES)
    rings_hu, seen = template.about(survey, slices, centres_mm, points_mm)
    model_hu = template.render(module, pose.phantom_from_image(points_mm + pose.xy_mm), 1.1)
    # Less each ring's mean, cupping and the edge of a core count for nothing.
    pattern_hu = template.both_hands(model_hu - model_hu.mean(axis=1, keepdims=True))
    pixels = template.polar_pixels(survey, radii_mm, _ANGLES)
    filters, power = np.fft.rfft(pattern_hu * pixels), pattern_hu**2 * pixels
    whole = power[0].sum()
    # Where the field shows little of the pattern, it shows no trace either.
    energy = np.maximum(template.correlation(np.fft.rfft(seen), np.fft.rfft(power)), 0.05 * whole)
    shares = template.correlation(template.ring_spectra(rings_hu, seen)[1], filters) / energy
    least = _LEAST_Z * survey.noise_hu[slices, None, None] / np.sqrt(energy)
    least = np.maximum(least, _FAINTEST_HU / np.abs(model_hu).max())
    if within:
        # At some roll its rods look a little like the pattern, and much like a part of it that is alone in view.
        own = within.pose or Pose()
        rods_hu = layout_hu(within.module, own.phantom_from_image(points_mm + own.xy_mm))
        anywhere = template.correlation(np.fft.rfft(rods_hu)[None], filters).max() / whole
        in_view = template.correlation(template.ring_spectra(rods_hu, seen)[1], filters) / energy
        least = np.maximum(least, 2 * np.maximum(in_view, anywhere))
    return np.asarray(shares > least)
