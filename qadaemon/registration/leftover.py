"""Whether slices hold nothing beside what a phantom would put there. With no outline, little else vouches for it."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from qadaemon.errors import NotMeasurableError
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.pixels import centre_and_spread
from qadaemon.model.shading import Shading
from qadaemon.registration.looks import speck_hu
from qadaemon.registration.survey import Survey

_WINDOW = 5
"""In coarse pixels. A median this wide keeps a patch, and loses streaks and beads."""
_CROSSING_MM2 = 90.0
"""More than outlasts it where two streaks cross."""
_LEAST_HU, _LEAST_Z = 4.0, 3.5


class Leftover(NamedTuple):
    """What a fit of shading, rings and a phantom's faint objects makes of the mean slice."""

    patchy: bool
    """Whether it leaves patches, as tissue or another phantom would."""
    gain: float = 0.0
    """The objects' contrast, as a share of the given one."""


def leftover(survey: Survey, slices: Ints, objects_hu: Floats | None = None, within: Mask | bool = True) -> Leftover:
    """``objects_hu`` and ``within`` are on the coarse grid. What is denser than a rod is for `look` to judge."""
    mean_hu = survey.coarse_hu[slices].mean(axis=0) - survey.level_hu[slices].mean()
    specks = survey.coarse_field & (np.abs(mean_hu) > speck_hu(survey.noise_hu[slices].mean()))
    inside = ndimage.binary_erosion(survey.interior(slices[0]) & ~specks, iterations=2) & within
    axis_mm = survey.session.scans[survey.scan[slices[0]]].axis_or_centre_mm
    objects = () if objects_hu is None else (objects_hu,)
    try:
        shading = Shading(survey.grid, inside, axis_mm, objects)
    except NotMeasurableError:
        return Leftover(patchy=True)
    gain = float(shading.fit(mean_hu)[1].sum())
    # The median goes first, because the fit would smear a streak near the axis into rings.
    patches_hu = shading.residual(ndimage.median_filter(mean_hu - gain * sum(objects), _WINDOW))
    # Differences leave the patches out of the noise. A median's standard error is 1.25 times a mean's.
    values_hu = mean_hu[inside]
    error_hu = 1.25 / _WINDOW * centre_and_spread(values_hu[2:] - values_hu[:-2])[1] / np.sqrt(2)
    # Real objects are off their defined contrast and shape.
    bar_hu = max(_LEAST_HU, _LEAST_Z * error_hu, np.abs(objects).max(initial=0) / 3)
    area_mm2 = np.count_nonzero(np.abs(patches_hu) > bar_hu) * survey.grid.dx_mm * survey.grid.dy_mm
    return Leftover(bool(area_mm2 > _CROSSING_MM2), gain)
