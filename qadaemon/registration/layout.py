"""Slides a phantom's modules along z, either way round, to where they best explain the slices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.phantom import Module
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import Sighting

_SLACK_MM = 5.0
"""How far a specimen's module may lie from its defined place."""
_OVERHANG_MM = 30.0
"""How far a phantom may go on past its last module."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Layout:
    """The best place of a phantom along z."""

    contradictions: int
    """How many modules were seen where they should not be, or not seen where they should."""
    depth_mm: Mapping[str, Floats]
    """For each module with a defined place: how far each slice lies wholly inside it. Negative when it does not."""


def fit_layout(survey: Survey, modules: Sequence[Module], seen: Sequence[Sighting], fits: Mapping[str, Mask]) -> Layout:
    """``seen`` are the modules found beyond doubt; ``fits`` marks the slices that each module could be."""
    spans = {m.name: (m.z_mm, m.length_mm / 2) for m in modules if m.z_mm is not None and m.length_mm is not None}
    seen = [sighting for sighting in seen if sighting.module.name in spans]
    if not seen:
        return Layout(contradictions=0, depth_mm={})
    centre_mm, half_mm = spans[seen[0].module.name]
    shifts_mm = np.arange(-np.ceil(half_mm) - _SLACK_MM, half_mm + _SLACK_MM + 1)
    from_first_mm = survey.z_mm - np.median(survey.z_mm[seen[0].touched])
    # Each row holds every slice's place in the phantom, under one hypothesis.
    places_mm = np.concatenate([centre_mm + shifts_mm[:, None] + way * from_first_mm for way in (1, -1)])
    depths_mm = {name: half - np.abs(places_mm - z) - survey.thickness_mm / 2 for name, (z, half) in spans.items()}
    contradictions, agreement = np.zeros(len(places_mm), dtype=int), np.zeros(len(places_mm))
    for sighting in seen:
        z_mm, half_mm = spans[sighting.module.name]
        thin = sighting.module.bars_depth_mm or (1.0 if len(sighting.module.beads) > 1 else None)
        excess_mm = np.abs(places_mm[:, sighting.touched] - z_mm) - (thin / 2 if thin else half_mm)
        contradictions += np.median(excess_mm, axis=1) > _SLACK_MM + survey.thickness_mm / 2
        agreement -= (excess_mm - survey.thickness_mm / 2).clip(0).mean(axis=1) * len(survey.z_mm) / 10
    for name, depth_mm in depths_mm.items():
        deep, inside = depth_mm > _SLACK_MM, depth_mm > -survey.thickness_mm / 2
        contradictions += deep.any(axis=1) & ~(deep & fits[name]).any(axis=1)
        agreement += inside @ np.where(fits[name], 1.0, -1.0)
    beyond = np.max(list(depths_mm.values()), axis=0) < -_OVERHANG_MM - survey.thickness_mm / 2
    outside = (places_mm < min(z for z, _ in spans.values())) | (places_mm > max(z for z, _ in spans.values()))
    contradictions += (beyond & outside & survey.solid & (survey.level_hu > -150)).any(axis=1)
    score = agreement - 1e6 * contradictions
    ways = np.arange(len(score)) // len(shifts_mm)
    if score[ways == 0].max() == score[ways == 1].max() and seen[0].pose:
        score = score + (ways == seen[0].pose.mirrored)  # Turning a phantom end for end reverses z.
    best = np.flatnonzero((score > score.max() - 0.01) & (ways == ways[score.argmax()]))
    middle = best[len(best) // 2]
    return Layout(
        contradictions=int(contradictions[middle]), depth_mm={name: depth[middle] for name, depth in depths_mm.items()}
    )
