"""Finds the modules that hold inserts, blocks or bars, at any roll and either way round."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.phantom import Module
from qadaemon.model.pixels import sample
from qadaemon.model.pose import Pose
from qadaemon.registration import template
from qadaemon.registration.fitting import bar_evidence, fit_module, ring_share
from qadaemon.registration.sections import axis_mm
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import Sighting, Spectra, compressed, turn_deg

_STEP_MM, _ANGLES = 2.0, 180
_ALIKE = 0.55
"""The correlation from which a module is worth checking, object by object."""
_TIE = 0.04
_WHOLE = 0.97
"""A slice lies wholly inside a module when it shows this share of the contrast that the best slices show."""
_LIGHTER_HU = 15.0
_SEARCH_MM = 32.0
_MOST_LOOKS = 10


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Rings:
    """Slices on a polar grid, ready to be correlated with any template."""

    step_mm: float
    linear_hu: Floats
    """(slice, radius, angle), less each ring's mean."""
    spectra: Spectra
    energy: Floats
    seen_spectra: Spectra

    def template(self, module: Module) -> tuple[Floats, Spectra, Spectra, Floats]:
        return _template(module, self.step_mm, *self.linear_hu.shape[1:])

    def likeness(self, module: Module) -> Floats:
        """The correlation coefficient over the rings that the module's landmarks cross: (slice, hand, roll)."""
        _, spectra, squares, weights = self.template(module)
        crossed = slice(*(np.flatnonzero(weights)[[0, -1]] + [0, 1]))
        energy = template.correlation(self.seen_spectra[:, crossed], squares[:, crossed])
        # A template that is mostly out of view matches anything.
        energy = np.maximum(energy, 0.15 * squares[0, :, 0].real.sum())
        products = template.correlation(self.spectra[:, crossed], spectra[:, crossed])
        likeness: Floats = products / np.sqrt(energy) / self.size(module)[:, None, None]
        return likeness

    def size(self, module: Module) -> Floats:
        """The norm of each slice over those rings."""
        return np.sqrt(self.energy @ self.template(module)[3] + 1e-9)


def rings_of(rings_hu: Floats, seen: Mask, step_mm: float) -> Rings:
    """From polar images (slice, radius, angle) of HU above each slice's level."""
    varying, spectra = template.ring_spectra(compressed(rings_hu), seen)
    return Rings(
        step_mm=step_mm,
        linear_hu=rings_hu * seen,
        spectra=spectra,
        energy=(varying**2).sum(axis=-1),
        seen_spectra=np.fft.rfft(seen.astype(np.float32)),
    )


class Finder:
    """Matches the structured slices of one survey against modules."""

    def __init__(self, survey: Survey, modules: Sequence[Module]) -> None:
        self._survey, self._slices = survey, np.flatnonzero(survey.solid & ~survey.plain)
        self._modules = modules
        self._sightings: dict[tuple[Module, bytes, Pose | None], Sighting | None] = {}
        self.centres_mm = axis_mm(survey, np.arange(len(survey.z_mm)), np.flatnonzero(survey.solid))
        """The phantom's axis in each slice of the survey."""
        self.centres_mm[survey.edged] = survey.circles_mm[survey.edged, :2]
        if not (self._slices.size and modules):
            self._slices = self._slices[:0]
            return
        reach_mm = max(map(template.extent_mm, modules)) + _STEP_MM
        if not (survey.edged & survey.solid).any():
            self._search_centres(modules, reach_mm)
        points_mm = template.polar_points_mm(_radii_mm(_STEP_MM, int(reach_mm / _STEP_MM)), _ANGLES)
        rings_hu, seen = template.about(survey, self._slices, self.centres_mm, points_mm)
        # Beyond the outline lie air and the couch.
        depth_mm = np.nan_to_num(survey.circles_mm[self._slices, 2:], nan=np.inf) - points_mm[:, 0, 0]
        rings_hu -= survey.level_hu[self._slices, None, None].astype(np.float32)
        self._rings = rings_of(rings_hu, seen & (depth_mm > 8)[..., None], _STEP_MM)

    def find(self, module: Module, among: Mask, hint: Pose | None) -> Sighting | None:
        """The module in the marked slices of the survey. Of poses that match equally well, the hinted is taken."""
        key = (module, among.tobytes(), hint if module.bars else None)
        if key not in self._sightings:
            self._sightings[key] = self._find(module, among[self._slices], hint) if among[self._slices].any() else None
        return self._sightings[key]

    def is_cut(self, module: Module) -> bool:
        """Whether the field of view hides some of the circle in which a module's landmarks lie."""
        return template.share_in_view(self._survey, np.median(self.centres_mm, axis=0), template.extent_mm(module)) < 1

    def _find(self, module: Module, among: Mask, hint: Pose | None) -> Sighting | None:
        likeness = self._rings.likeness(module) * among[:, None, None]
        best = int(likeness.max(axis=(1, 2)).argmax())
        if likeness[best].max() < _ALIKE:
            return None
        hand, roll = self._settle(module, likeness[best], self._slices[best], hint)
        shape = np.roll(self._rings.template(module)[0][hand], roll, axis=-1)
        alike = likeness[:, hand, roll] > max(0.75 * likeness[best].max(), _ALIKE - 0.1)
        strength = np.tensordot(self._rings.linear_hu[alike], shape, 2)
        # A thin module is strongest in one slice. For a long one, one noisy slice must not set the standard.
        full = strength.max() if module.bars_depth_mm else np.median(strength[strength > 0.93 * strength.max()])
        touched = self._slices[alike][strength > 0.3 * full]
        slices = self._slices[alike][strength >= _WHOLE * full]
        if module.inserts:
            # Air past the phantom's end barely weakens the pattern, but lowers every CT number.
            levels_hu, whole = self._survey.level_hu[slices], strength[strength >= _WHOLE * full]
            slices = slices[levels_hu > np.median(levels_hu[whole >= np.median(whole)]) - _LIGHTER_HU]
        x_mm, y_mm = self.centres_mm[slices].mean(axis=0)
        rough = Pose(x_mm=x_mm, y_mm=y_mm, roll_deg=roll * 360 / _ANGLES, mirrored=bool(hand))
        pose = fit_module(self._survey, slices, self.centres_mm, module, rough)
        if pose is None or self._may_be_sister(module, pose):
            return None
        return Sighting(module=module, slices=slices, touched=touched, pose=pose, likeness=float(likeness[best].max()))

    def _may_be_sister(self, module: Module, pose: Pose) -> bool:
        """Whether the field may hide the inserts that a sister model adds to this module."""
        fuller = any(each.name == module.name and len(each.inserts) > len(module.inserts) for each in self._modules)
        return fuller and not self._survey.edged.any() and ring_share(self._survey, module, pose) < 1

    def _settle(self, module: Module, likeness: Floats, at: int, hint: Pose | None) -> tuple[int, int]:
        """The best (hand, roll). Where the outlines of its objects are symmetric, the pitch of the bars decides."""
        peaks = (likeness >= np.roll(likeness, 1, axis=-1)) & (likeness >= np.roll(likeness, -1, axis=-1))
        ties = np.argwhere(peaks & (likeness > likeness.max() - (_TIE if module.bars else _TIE / 10)))
        hint, scores = hint or Pose(), []
        for hand, roll in ties:
            x_mm, y_mm = self.centres_mm[at]
            pose = Pose(x_mm=x_mm, y_mm=y_mm, roll_deg=roll * 360 / _ANGLES, mirrored=bool(hand))
            evidence = bar_evidence(self._survey, at, module, pose) if len(ties) > 1 and module.bars else 1.0
            hinted = pose.mirrored == hint.mirrored and abs(turn_deg(hint.roll_deg, pose.roll_deg)) < 20
            scores.append(evidence * (1.05 if hinted else 1.0))
        hand, roll = ties[np.argmax(scores)]
        return int(hand), int(roll)

    def _search_centres(self, modules: Sequence[Module], reach_mm: float) -> None:
        """With no outline in view, try every centre on one slice of each look. Other looks take the nearest."""
        survey, found = self._survey, []
        waiting = self._slices
        for _ in range(_MOST_LOOKS):
            if not waiting.size:
                break
            looks = compressed(survey.coarse_hu[waiting] - survey.level_hu[waiting, None, None])[:, survey.coarse_field]
            looks *= np.abs(looks) > 0.4
            sizes = np.linalg.norm(looks, axis=1) + 1e-9
            at = waiting[sizes.argmax()]
            alike = looks @ looks[sizes.argmax()] >= 0.6 * sizes * sizes.max()
            members, waiting = waiting[alike], waiting[~alike]
            centre_mm, likeness = _best_centre(survey, at, modules, reach_mm)
            if likeness > _ALIKE:
                found += [(likeness, z_mm, *centre_mm) for z_mm in survey.z_mm[[at, *members]]]
        if found:
            # Shading can match some module somewhere, but not on the axis that the best match gives.
            sightings = np.array(sorted(found, key=lambda each: -each[0]))[:, 1:]
            apart_mm = np.abs(sightings - sightings[0])
            sightings = sightings[np.hypot(*apart_mm[:, 1:].T) < 2 + 0.05 * apart_mm[:, 0]]
            self.centres_mm = sightings[np.abs(survey.z_mm[:, None] - sightings[:, 0]).argmin(axis=1), 1:]


def _best_centre(survey: Survey, at: int, modules: Sequence[Module], reach_mm: float) -> tuple[Floats, float]:
    centre_mm, step_mm = np.zeros(2), 2 * _STEP_MM
    polar_mm = template.polar_points_mm(_radii_mm(step_mm, int(reach_mm / step_mm)), _ANGLES // 2)
    for span_mm, pitch_mm in ((_SEARCH_MM, step_mm), (step_mm, _STEP_MM / 2)):
        centres_mm = centre_mm + template.lattice_mm(span_mm, pitch_mm)
        points_mm = centres_mm[:, None, None] + polar_mm
        rings_hu = sample(survey.coarse_hu[at], survey.grid, points_mm) - np.float32(survey.level_hu[at])
        rings = rings_of(rings_hu, template.in_view(survey, points_mm), step_mm)
        likeness = np.array([rings.likeness(module).max(axis=(1, 2)) for module in modules])
        # Far off centre, one object in view can match well. The true centre explains most of the slice.
        explained = likeness**2 * [rings.size(module) for module in modules]
        best = np.unravel_index(explained.argmax(), explained.shape)
        centre_mm = centres_mm[best[1]]
    return centre_mm, float(likeness[:, best[1]].max())


def _radii_mm(step_mm: float, count: int) -> Floats:
    return step_mm * np.arange(1, count + 1)


@lru_cache(maxsize=128)
def _template(module: Module, step_mm: float, radii: int, angles: int) -> tuple[Floats, Spectra, Spectra, Floats]:
    """For both hands, weighted by area: the linear rings, the compressed spectra and their squares'; the weights."""
    radii_mm = _radii_mm(step_mm, radii)
    rings_hu = template.render(module, template.polar_points_mm(radii_mm, angles), 0.45 * step_mm)
    rings_hu -= np.median(rings_hu)
    everywhere = np.ones(rings_hu.shape, dtype=bool)
    linear_hu = template.ring_spectra(rings_hu, everywhere)[0]
    varying = template.both_hands(template.ring_spectra(compressed(rings_hu), everywhere)[0])
    spread = varying[0].std(axis=-1)
    weights = (radii_mm * (spread >= 0.1 * spread.max())).astype(np.float32)
    spectra, squares = (np.fft.rfft(varying**power * weights[:, None]) for power in (1, 2))
    return template.both_hands(linear_hu * weights[:, None]), spectra, squares, weights
