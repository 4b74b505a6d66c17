"""Finds the makers' water phantoms that are no plain cylinder: those with a thick wall, or with one dense pin."""

import numpy as np
from msgspec import structs
from scipy import ndimage

from qadaemon.model.phantom import Module
from qadaemon.model.scene import Section
from qadaemon.registration.cylinder import commonest, inner_slices
from qadaemon.registration.looks import is_plain, objects_in
from qadaemon.registration.sections import cut_section, wall_mm
from qadaemon.registration.survey import Survey

_THICKEST_WALL_MM = 30.0
_WATER_HU = 15.0
_PIN_HU, _PIN_MM2 = 100.0, 1000.0
_LEAST_SHARE = 0.6
"""Of the solid slices. A phantom that is mostly something else is unknown."""


def water_in_vessel(survey: Survey, water: Module) -> Section | None:
    """The section of a wall that holds water throughout, apart from one pin at most."""
    watery = survey.solid & survey.edged & (np.abs(survey.level_hu) < _WATER_HU)
    if not watery.any():
        return None
    radius_mm = commonest(survey.circles_mm[watery, 2], 0.5)
    slices = np.flatnonzero(watery & (np.abs(survey.circles_mm[:, 2] - radius_mm) < 1))
    if not (thickness_mm := wall_mm(survey, slices, _THICKEST_WALL_MM)):
        return None
    slices = slices[[_holds_water(survey, at, radius_mm - thickness_mm - 5) for at in slices.tolist()]]
    if len(slices) < _LEAST_SHARE * survey.solid.sum():
        return None
    module = structs.replace(water, core_mm=2 * (radius_mm - thickness_mm))
    return cut_section(survey, inner_slices(survey, slices), module)


def _holds_water(survey: Survey, at: int, radius_mm: float) -> bool:
    grid, contrast_hu = survey.grid, survey.coarse_hu[at] - survey.level_hu[at]
    inside = survey.coarse_field & grid.disc(survey.circles_mm[at, :2], radius_mm)
    pin = objects_in(inside & (contrast_hu > _PIN_HU))
    if ndimage.label(pin)[1] > 1 or pin.sum() * grid.dx_mm * grid.dy_mm > _PIN_MM2:
        return False
    return is_plain(contrast_hu, inside & ~ndimage.binary_dilation(pin, iterations=2), grid, survey.noise_hu[at])
