"""Sorts the scans of a session into groups that show one object in one place, with the same CT number and noise."""

from collections.abc import Sequence

import numpy as np

from qadaemon.registration.looks import objects_in
from qadaemon.registration.survey import Survey

_MOVED_MM = 0.5
_TILT = np.tan(np.radians(3))
_LEVEL_HU = 2.5
_NOISE_RATIO = 1.2
_PAIRS = 3


def agreeing_groups(surveys: Sequence[Survey]) -> list[tuple[list[Survey], str]]:
    """The groups, each with how its first scan differs from the first of the session."""
    groups: list[tuple[list[Survey], str]] = []
    for survey in surveys:
        first_difference = ""
        for members, _ in groups:
            nearest = min(members, key=lambda member: abs(member.z_mm.mean() - survey.z_mm.mean()))
            if not (difference := _difference(nearest, survey)):
                members.append(survey)
                break
            first_difference = first_difference or difference
        else:
            groups.append(([survey], first_difference))
    return groups


def _difference(one: Survey, other: Survey) -> str:
    """How two scans disagree; empty when they may be pooled."""
    if not (one.solid.any() and other.solid.any()):
        return "it shows another object" if one.solid.any() or other.solid.any() else ""
    ours, theirs = np.flatnonzero(one.solid), np.flatnonzero(other.solid)
    above = np.searchsorted(other.z_mm[theirs], one.z_mm[ours]).clip(0, len(theirs) - 1)
    neighbours = theirs[np.stack([above, (above - 1).clip(0)])]
    theirs = np.choose(np.abs(other.z_mm[neighbours] - one.z_mm[ours]).argmin(axis=0), neighbours)
    apart_mm = np.abs(other.z_mm[theirs] - one.z_mm[ours])
    closest = apart_mm <= apart_mm.min() + one.thickness_mm / 4
    ours, theirs, gap_mm = ours[closest], theirs[closest], float(apart_mm.min())
    shifts_mm = np.abs(one.circles_mm[ours] - other.circles_mm[theirs]).max(axis=1)
    shifts_mm = shifts_mm[~np.isnan(shifts_mm)]
    if shifts_mm.size and np.median(shifts_mm) > _MOVED_MM + _TILT * gap_mm:
        return "the phantom was moved or changed"
    if gap_mm <= one.thickness_mm / 4:
        some = np.unique(np.linspace(0, len(ours) - 1, _PAIRS + 2).round().astype(int)[1:-1])
        if np.mean([_objects_differ(one, ours[k], other, theirs[k]) for k in some]) > 0.5:
            return "the phantom was turned, moved or changed"
    elif not all(survey.plain.all() and np.abs(survey.level_hu).max() < 25 for survey in (one, other)):
        return ""  # Other modules of one phantom, for all that can be told here.
    noises_hu = np.array([one.noise_hu[ours].mean(), other.noise_hu[theirs].mean()]) + 0.05
    step_hu = float(np.median(other.level_hu[theirs] - one.level_hu[ours]))
    if abs(step_hu) > _LEVEL_HU + 0.2 * noises_hu.max() / np.sqrt(len(ours)):
        return f"its CT number differs by {step_hu:+.0f} HU"
    if noises_hu.max() / noises_hu.min() > _NOISE_RATIO + 0.15 / np.sqrt(len(ours)):
        return f"its noise differs by {noises_hu[1] / noises_hu[0] - 1:+.0%}"
    return ""


def _objects_differ(one: Survey, ours: int, other: Survey, theirs: int) -> bool:
    """Whether an object or an edge lies elsewhere. Bubbles in a plain cylinder may wander."""
    if one.plain[ours] and other.plain[theirs]:
        return False
    difference_hu = np.abs(one.coarse_hu[ours] - other.coarse_hu[theirs]) * one.interior(ours)
    noise_hu = np.hypot(one.noise_hu[ours], other.noise_hu[theirs])
    return bool(objects_in(difference_hu > 30 + 3 * noise_hu).any() or (difference_hu > 90 + 6 * noise_hu).sum() > 10)
