"""Chooses the slices that show one plain cylinder, and decides whether it is water."""

from itertools import pairwise

import numpy as np

from qadaemon.errors import NotRecognisedError
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.registration.leftover import leftover
from qadaemon.registration.sections import under_outline_hu, wall_mm
from qadaemon.registration.survey import Survey

_SMALLEST_FIELD_MM = 100.0
_OTHER_MATERIAL_HU = 15.0
_PARTIAL_VOLUME_HU, _STEP_HU = 3.0, 10.0
_LOUDEST_HU = 150.0
_RIM_DEPTHS_MM = np.array([2.0, 2.5, 3.0])
_WALLED_WATER_HU, _BARE_WATER_HU, _CLOSE_UP_WATER_HU = 60.0, 25.0, 15.0
"""A liquid in a wall is water even far off calibration. A bare solid may be any plastic, and a close-up any tissue."""


def cylinder_slices(survey: Survey) -> Ints:
    """The slices of the commonest plain cylinder, less those that reach into its ends."""
    plain = survey.plain & (survey.edged | (survey.field_mm >= _SMALLEST_FIELD_MM))
    if not plain.any():
        raise NotRecognisedError(
            "The objects in these images match no known phantom."
            if survey.solid.any()
            else "These images show no round phantom."
        )
    radii_mm = np.nan_to_num(survey.circles_mm[:, 2])
    if (plain & survey.edged).sum() * 2 >= plain.sum():
        same_size = np.abs(radii_mm - commonest(radii_mm[plain & survey.edged], 0.5)) < 1
    else:
        same_size = survey.solid
    level_hu = commonest(survey.level_hu[plain & same_size], _OTHER_MATERIAL_HU / 3)
    alike = same_size & survey.solid & (np.abs(survey.level_hu - level_hu) < _OTHER_MATERIAL_HU)
    faulty = _between(survey, plain & alike) | _shifted_ends(survey, plain & alike)
    return inner_slices(survey, np.flatnonzero((alike & plain) | (same_size & faulty)))


def commonest(values: Floats, reach: float) -> float:
    """The middle of the most values that lie within ``reach`` of one of them.

    >>> commonest(np.array([0.0, 1.0, 2.0, 45.0, 90.0, 91.0, 200.0]), 5)
    1.0
    """
    ordered = np.sort(values)
    first, last = np.searchsorted(ordered, ordered - reach), np.searchsorted(ordered, ordered + reach, side="right")
    best = np.argmax(last - first)
    return float(ordered[(first[best] + last[best]) // 2])


def level_runs(survey: Survey, slices: Ints) -> list[Ints]:
    """Split slices, in order of z, wherever the material changes or other slices come between."""
    order = slices[np.argsort(survey.z_mm[slices], kind="stable")]
    tolerance_hu = 3 + 0.15 * np.median(survey.noise_hu[slices])
    rank = np.unique(survey.z_mm, return_inverse=True)[1][order]
    breaks = (np.abs(np.diff(survey.level_hu[order])) > tolerance_hu) | (np.diff(rank) > len(np.unique(survey.scan)))
    return [np.sort(run) for run in np.split(order, np.flatnonzero(breaks) + 1)]


def inner_slices(survey: Survey, slices: Ints) -> Ints:
    """Drop, from the ends of each run of slices, those that share their thickness with something else."""
    chosen = np.zeros(len(survey.z_mm) + 1, dtype=bool)
    chosen[slices] = True
    level_hu, noise_hu = np.median(survey.level_hu[slices]), np.median(survey.noise_hu[slices])
    off = np.append(np.abs(survey.level_hu - level_hu) > _PARTIAL_VOLUME_HU + 0.15 * noise_hu, False)
    same_scan = np.append(np.diff(survey.scan) == 0, False)
    # Only next to a slice that was left out: the first slice of a scan is off when its detector row is.
    while True:
        after, before = same_scan & ~chosen[1:], np.roll(same_scan & ~chosen[:-1], 1)
        ends = chosen & off & np.append(after | before, False)
        if not ends.any() or (ends == chosen).all():
            return np.flatnonzero(chosen)
        chosen &= ~ends


def clear_of_steps(survey: Survey, slices: Ints) -> Ints:
    """Of too few slices for `inner_slices` to compare, those that adjoin no slice of another material."""
    if len(np.unique(survey.z_mm[slices])) > 2:
        return slices
    adjoining = np.abs(survey.z_mm - survey.z_mm[slices, None]) < 1.5 * survey.thickness_mm
    other = np.abs(survey.level_hu - survey.level_hu[slices, None]) > _STEP_HU
    return slices.compress(~(adjoining & other).any(axis=1))


def check_water(survey: Survey, slices: Ints) -> None:
    """Raise unless these plain slices are those of a water phantom."""
    level_hu, walled = float(np.median(survey.level_hu[slices])), wall_mm(survey, slices) > 0
    noise_hu = np.median(survey.noise_hu[slices])
    if not (survey.edged[slices].any() or 0 < noise_hu < _LOUDEST_HU):
        raise NotRecognisedError("These images are blank, or nothing but noise.")
    # A slice that reaches past the phantom's end is plain too, and lighter for the air in it.
    ends = np.delete(survey.plain & (survey.level_hu < level_hu), slices).sum().clip(max=2 * len(set(survey.scan)))
    alone = survey.solid.sum() - len(slices) - ends <= max(2 * (len(slices) > 4), len(slices) / 5)
    # A maker's water phantom has a wall, and may have other sections. A solid phantom has plain stretches too.
    if not (alone or (walled and abs(level_hu) < _OTHER_MATERIAL_HU)):
        raise NotRecognisedError("The objects in these images match no known phantom.")
    close_up = survey.is_close_up(slices)
    if abs(level_hu) > (_WALLED_WATER_HU if walled else _CLOSE_UP_WATER_HU if close_up else _BARE_WATER_HU):
        raise NotRecognisedError(f"These images show a plain cylinder of {level_hu:.0f} HU, which is not water.")
    if close_up and leftover(survey, slices).patchy:
        raise NotRecognisedError("The faint objects in these images match no known phantom.")


def left_out_notes(survey: Survey, measured: int) -> tuple[str, ...]:
    """Says so if not all of a water phantom's images were measured."""
    left_out = int(survey.solid.sum()) - measured
    return (f"{left_out} of the images show more than water, and were not measured.",) if left_out else ()


def plain_notes(survey: Survey, slices: Ints) -> tuple[str, ...]:
    """What a reader should know about the plain slices that were taken for water."""
    notes = left_out_notes(survey, len(slices))
    if survey.edged[slices].any() and not wall_mm(survey, slices):
        notes += ("No wall is seen. The uniform part of a solid phantom, scanned alone, also reads as water.",)
    return notes


def _between(survey: Survey, plain: Mask) -> Mask:
    """Lone slices amid plain ones that hold nothing dense: a faulty detector row must be measured, not skipped."""
    flanked = np.zeros_like(plain)
    flanked[1:-1] = plain[:-2] & plain[2:] & (survey.scan[:-2] == survey.scan[2:])
    return flanked & survey.solid & ~survey.dense


def _shifted_ends(survey: Survey, plain: Mask) -> Mask:
    """A scan's first or last slice, where an outer detector row moves its rim and its inside alike.

    An end cap or another module leaves the rim as it is. Air at the end of a bare phantom lightens both.
    """
    shifted, firsts = np.zeros_like(plain), np.flatnonzero(survey.index == 0).tolist()
    for first, end in pairwise([*firsts, len(plain)]):
        for at, beside in ((first, first + 1), (end - 1, end - 2)) if end - first > 1 else ():
            step_hu = survey.level_hu[at] - survey.level_hu[beside]
            if plain[beside] and not plain[at] and survey.plain[at] and survey.edged[[at, beside]].all():
                ours_hu, theirs_hu = (np.median(under_outline_hu(survey, k, _RIM_DEPTHS_MM)) for k in (at, beside))
                alike = abs(ours_hu - theirs_hu - step_hu) < abs(step_hu) / 3 and abs(step_hu) < _WALLED_WATER_HU
                shifted[at] = alike and (step_hu > 0 or wall_mm(survey, np.array([beside])) > 0)
    return shifted
