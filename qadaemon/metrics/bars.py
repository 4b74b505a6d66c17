"""The modulation that a group of bars keeps in the image."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Bars
from qadaemon.model.pose import Pose
from qadaemon.model.session import Grid


@dataclass(frozen=True, slots=True, kw_only=True)
class Modulation:
    """The sine wave at a group's own frequency."""

    mean_hu: float
    amplitude_hu: float
    error_hu: float
    """The amplitude's standard error."""

    def transfer(self, surround_hu: float) -> float:
        """The MTF. Equal bars and gaps have a fundamental of 4/π times their mean above the surround.

        >>> round(Modulation(mean_hu=500, amplitude_hu=1000 / np.pi, error_hu=1).transfer(0), 3)
        0.5
        """
        return float(self.amplitude_hu * np.pi / 4 / abs(self.mean_hu - surround_hu))


def bar_modulation(images: Iterable[tuple[Floats, Pose]], grid: Grid, bars: Bars) -> Modulation:
    """Fit a sine to the pixels themselves, from the first bar's middle to the last's: interpolating would blur it."""
    half_mm = np.array([(bars.count - 1) * bars.period_mm / 2, max(0.25 * bars.width_mm, grid.dx_mm)])
    reach_mm, alongs_mm, values = np.hypot(*half_mm), [], []
    for image_hu, pose in images:
        x_mm, y_mm = pose.image_from_phantom(np.array(bars.xy_mm))
        columns, rows = np.abs(grid.x_mm - x_mm) <= reach_mm, np.abs(grid.y_mm - y_mm) <= reach_mm
        points_mm = np.stack(np.meshgrid(grid.x_mm[columns], grid.y_mm[rows]), axis=-1)
        own_mm = bars.own_from_phantom(pose.phantom_from_image(points_mm))
        inside = (np.abs(own_mm) <= half_mm).all(axis=-1)
        alongs_mm.append(own_mm[inside, 0])
        values.append(image_hu[np.ix_(rows, columns)][inside])
    along_mm, values_hu = np.concatenate(alongs_mm), np.concatenate(values)
    # Over many periods a taper keeps the group's blurred ends from passing for modulation.
    root_weights = np.cos(along_mm / half_mm[0] * np.pi / 2 * (bars.count > 3))
    phase = 2 * np.pi * along_mm / bars.period_mm
    design = np.stack([np.ones_like(phase), np.cos(phase), np.sin(phase)], axis=1) * root_weights[:, None]
    (mean_hu, *wave_hu), *_ = np.linalg.lstsq(design, values_hu * root_weights)
    residuals_hu = values_hu * root_weights - design @ (mean_hu, *wave_hu)
    error_hu = np.sqrt(2 * (residuals_hu**2 * root_weights**2).sum()) / (root_weights**2).sum()
    return Modulation(mean_hu=float(mean_hu), amplitude_hu=float(np.hypot(*wave_hu)), error_hu=float(error_hu))
