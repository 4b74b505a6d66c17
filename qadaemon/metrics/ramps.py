"""Slice width from inclined wires or ladders, whose image is the slice's sensitivity profile stretched sideways."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from qadaemon.errors import NotMeasurableError
from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.phantom import Ramp
from qadaemon.model.pixels import centre_and_spread, sample
from qadaemon.model.pose import Pose
from qadaemon.model.session import Grid

_STEP_MM = 0.1
_LEAST_SNR, _LEAST_PROFILE_SNR = 5.0, 12.0
"""To find a ramp in one slice, and to read the width of their mean to about a tenth."""
_BACKING_HU_MM = 30.0
"""Contrast times slice thickness. Past the end of a ladder, the strip that carries it shows by up to half of this."""
_SIDES_MM = np.array([-6.0, -5.0, -4.0, -3.0, 3.0, 4.0, 5.0, 6.0])


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Trace:
    """The image of one ramp in one slice."""

    along_mm: float
    """Where its middle lies, from the ramp's centre."""
    z_mm: Floats
    """Distances from the middle of the slice."""
    sensitivity: Floats
    noise: float
    whole: bool
    """Whether it is clear of the ramp's ends."""


def trace_ramp(image_hu: Floats, grid: Grid, field: Mask, pose: Pose, ramp: Ramp, thickness_mm: float) -> Trace | None:
    """None where the ramp is out of view, or the slice does not cut it. ``thickness_mm`` need only be rough."""
    along_mm = np.arange(-ramp.length_mm / 2 - 3, ramp.length_mm / 2 + 3, _STEP_MM)
    # A wire's whole blurred width counts, so that it need not lie exactly where it should.
    half_mm = 0.45 * ramp.width_mm if ramp.pitch_mm else 1.2
    across_mm = np.linspace(-half_mm, half_mm, 2 * round(half_mm / 0.4) + 1)
    across_mm = across_mm[np.abs(across_mm) >= ramp.gap_mm / 2]
    own_mm, sides_mm = (
        pose.image_from_phantom(ramp.points_mm(along_mm, offsets_mm))
        for offsets_mm in (across_mm, _SIDES_MM + np.sign(_SIDES_MM) * ramp.width_mm / 2)
    )
    seen, sides_seen = (sample(field, grid, points_mm) > 0.99 for points_mm in (own_mm, sides_mm))
    in_view = seen.all(axis=1) & (sides_seen.sum(axis=1) >= 4)
    if in_view.sum() * _STEP_MM < 10:
        return None
    ordered_hu = np.sort(np.where(sides_seen, sample(image_hu, grid, sides_mm), np.inf)[in_view], axis=1)
    count, rows = sides_seen[in_view].sum(axis=1), np.arange(len(ordered_hu))
    sides_hu = (ordered_hu[rows, (count - 1) // 2] + ordered_hu[rows, count // 2]) / 2
    profile_hu = sample(image_hu, grid, own_mm[in_view]).mean(axis=1) - _smoothed(sides_hu, 10)
    profile_hu, along_mm = _smoothed(profile_hu * np.sign(ramp.contrast_hu), ramp.pitch_mm or 0), along_mm[in_view]
    matched_hu = _smoothed(profile_hu, max(0.7 * ramp.slope * thickness_mm, 1.5))
    first, last = _above_half(matched_hu, matched_hu.max())
    beside_hu = np.delete(profile_hu, np.s_[max(2 * first - last, 0) : 2 * last - first])
    floor_hu, noise_hu = centre_and_spread(beside_hu if beside_hu.size > 100 else np.diff(profile_hu))
    least_hu = max(min(abs(ramp.contrast_hu) / 4, _BACKING_HU_MM) / thickness_mm, 3)
    error_hu = noise_hu / np.sqrt(max(1, (last - first) * _STEP_MM / 4))
    if matched_hu.max() - floor_hu < max(_LEAST_SNR * error_hu, least_hu):
        return None
    middle_mm, reach_mm = (along_mm[first] + along_mm[last]) / 2, 0.65 * (last - first) * _STEP_MM
    ends_mm = max(along_mm[0], -ramp.length_mm / 2), min(along_mm[-1], ramp.length_mm / 2)
    return Trace(
        along_mm=float(middle_mm),
        z_mm=(along_mm - middle_mm) / ramp.slope,
        sensitivity=profile_hu - floor_hu,
        noise=noise_hu,
        whole=bool(ends_mm[0] < middle_mm - reach_mm and middle_mm + reach_mm < ends_mm[1]),
    )


def sensitivity_profile(traces: Sequence[Trace]) -> tuple[Floats, Floats]:
    """The traces about their middles on one axis, as (z in mm, sensitivity shaped (trace, z))."""
    z_mm = np.arange(-750, 751) * 0.02
    profiles = np.array([np.interp(z_mm, trace.z_mm, trace.sensitivity, 0, 0) for trace in traces])
    if profiles.sum(axis=0).max() < _LEAST_PROFILE_SNR * np.linalg.norm([trace.noise for trace in traces]):
        raise NotMeasurableError("The ramps are too faint for the noise. Use more dose.")
    return z_mm, profiles


def full_width_mm(z_mm: Floats, sensitivity: Floats) -> float:
    """The full width at half maximum. The maximum is the mean of the central fifth, which noise does not raise."""
    first, last = _above_half(sensitivity, sensitivity.max())
    middle, reach = (first + last) // 2, (last - first) // 10
    first, last = _above_half(sensitivity, sensitivity[middle - reach : middle + reach + 1].mean())
    if first == 0 or last == len(z_mm) - 1:
        raise NotMeasurableError("The slice is too thick for these ramps.")
    return float(z_mm[last + 1] - z_mm[first])


def _above_half(profile: Floats, height: float) -> tuple[int, int]:
    """The ends of the stretch that exceeds half the height by the most. A dip in the noise does not end it."""
    excess = np.concatenate([[0], np.cumsum(profile - height / 2)])
    last = int((excess - np.minimum.accumulate(excess)).argmax())
    return int(excess[: last + 1].argmin()), max(last - 1, 0)


def _smoothed(profile: Floats, width_mm: float) -> Floats:
    smooth: Floats = uniform_filter1d(profile, max(1, round(width_mm / _STEP_MM)), mode="reflect")
    return smooth
