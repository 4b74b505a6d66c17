"""The matched filter of a module's whole layout of faint rods: whether they show, at what roll, and how strongly."""

import numpy as np
from msgspec import structs

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.phantom import Module, Pin, Rod
from qadaemon.model.pixels import centre_and_spread, sample
from qadaemon.model.pose import Pose
from qadaemon.registration import template
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import LIKENESS, Sighting, turn_deg

SEEN_SNR, _PRECISE_SNR = 5.5, 12.0
"""The first is not reached by chance at any roll; the second fixes the roll."""
_ANGLES = 360
_SHADING_HARMONICS = 4
"""Shading across the phantom is as strong as the rods, and lies in the first harmonics of each ring."""


def posed_rods(survey: Survey, centres_mm: Floats, module: Module, slices: Ints, hint: Pose | None) -> Sighting:
    """The module with its pose, and with those rods whose places are certain.

    Rods too faint to speak for themselves are taken to lie as the phantom's other modules do.
    """
    snr, rolls_deg = rod_snr(survey, centres_mm, module, slices), np.arange(_ANGLES) * 360 / _ANGLES
    centre_mm = centres_mm[slices].mean(axis=0)

    def sighting(pose: Pose, rods: tuple[Rod, ...] = module.rods) -> Sighting:
        likeness = LIKENESS * (1 - 1 / float(snr.max())) if snr.max() > SEEN_SNR else 0.0
        return Sighting(
            module=structs.replace(module, rods=rods), slices=slices, touched=slices, pose=pose, likeness=likeness
        )

    if hint:
        near = (np.abs(turn_deg(hint.roll_deg, rolls_deg)) < 5) & (np.arange(2) == hint.mirrored)[:, None]
        if snr.max() < SEEN_SNR or snr[near].max() > 0.8 * snr.max():
            return sighting(best_pose(snr, centre_mm, near) if snr[near].max() > _PRECISE_SNR else hint.at(centre_mm))
    if snr.max() < SEEN_SNR:
        return sighting(Pose().at(centre_mm), ())
    pose = best_pose(snr, centre_mm)
    other_hand = (np.arange(2) != pose.mirrored)[:, None]
    if snr.max() ** 2 - (snr * other_hand).max() ** 2 > 12:
        return sighting(pose)
    places_mm = np.array([rod.xy_mm or (0, 0) for rod in module.rods])
    other = best_pose(snr, centre_mm, other_hand)
    apart_mm = np.linalg.norm(pose.image_from_phantom(places_mm) - other.image_from_phantom(places_mm), axis=1)
    return sighting(pose, tuple(rod for rod, mm in zip(module.rods, apart_mm, strict=True) if mm < 3))


def best_pose(snr: Floats, centre_mm: Floats, among: Mask | bool = True) -> Pose:
    """At the peak of `rod_snr`, among the marked hands and rolls."""
    hand, roll = np.unravel_index((snr * among).argmax(), snr.shape)
    before, peak, after = snr[hand, np.arange(roll - 1, roll + 2) % _ANGLES]
    fraction = np.clip(0.5 * (before - after) / min(before - 2 * peak + after, -1e-9), -1, 1)
    return Pose(roll_deg=float(turn_deg(0, (roll + fraction) * 360 / _ANGLES)), mirrored=bool(hand)).at(centre_mm)


def rod_snr(survey: Survey, centres_mm: Floats, module: Module, slices: Ints) -> Floats:
    """The filter's output in the mean slice, in standard errors: (hand, roll)."""
    if not _placed(module):
        return np.zeros((2, _ANGLES))
    snr: Floats = _snr_about(survey, module, slices, centres_mm[slices].mean(axis=0)[None])[0]
    return snr


def best_centre_mm(survey: Survey, module: Module, slices: Ints, span_mm: float) -> Floats | None:
    """The centre, this near the image's, about which the filter gives the most."""
    if not _placed(module):
        return None
    centre_mm = np.zeros(2)
    for reach_mm, pitch_mm, angles in ((span_mm, 3.0, 120), (3.0, 0.75, _ANGLES)):
        centres_mm = centre_mm + template.lattice_mm(reach_mm, pitch_mm)
        centre_mm = centres_mm[_snr_about(survey, module, slices, centres_mm, angles).max(axis=(1, 2)).argmax()]
    return centre_mm


def _snr_about(survey: Survey, module: Module, slices: Ints, centres_mm: Floats, angles: int = _ANGLES) -> Floats:
    """(centre, hand, roll)."""
    radii_mm, mean_hu = _radii_mm(module), survey.coarse_hu[slices].mean(axis=0)
    points_mm = template.polar_points_mm(radii_mm, angles)
    places_mm = centres_mm[:, None, None] + points_mm
    spectra = template.ring_spectra(sample(mean_hu, survey.grid, places_mm), template.in_view(survey, places_mm))[1]
    shapes = np.fft.rfft(template.both_hands(layout_hu(module, points_mm)))
    shapes[..., :_SHADING_HARMONICS] = 0
    pixels = template.polar_pixels(survey, radii_mm, angles)
    values_hu = mean_hu[survey.coarse_field & survey.grid.disc(centres_mm.mean(axis=0), radii_mm[-1])]
    noise_hu = centre_and_spread(values_hu[2:] - values_hu[:-2])[1] / np.sqrt(2) + 0.05
    energy = (np.fft.irfft(shapes[0]) ** 2 * pixels).sum()
    return np.asarray(template.correlation(spectra, shapes * pixels) / (noise_hu * np.sqrt(energy)))


def rod_strengths(survey: Survey, centres_mm: Floats, module: Module, slices: Ints, pose: Pose) -> tuple[Floats, float]:
    """The rods' contrast in each slice, as a share of the defined one, and the standard error of one slice's."""
    radii_mm = _radii_mm(module)
    points_mm = template.polar_points_mm(radii_mm, _ANGLES)
    rings_hu, seen = template.about(survey, slices, centres_mm, points_mm)
    # The blur of a usual kernel, of the coarse pixels and of their interpolation.
    rods_hu, seen = layout_hu(module, pose.phantom_from_image(points_mm + pose.xy_mm), 1.1), seen.min(axis=0)
    # Shading is taken out over the part of each ring that is in view.
    phases = np.outer(np.arange(_ANGLES) * 2 * np.pi / _ANGLES, np.arange(_SHADING_HARMONICS))
    shading = np.hstack([np.cos(phases), np.sin(phases[:, 1:])]) * seen[..., None]
    shape_hu = seen * rods_hu - (shading @ (np.linalg.pinv(shading, rcond=1e-3) @ rods_hu[..., None]))[..., 0]
    weights = shape_hu * template.polar_pixels(survey, radii_mm, _ANGLES)
    energy = (weights * shape_hu).sum() + 1e-9
    strengths = np.tensordot(rings_hu - survey.level_hu[slices, None, None], weights, 2) / energy
    return strengths, float(np.median(survey.noise_hu[slices]) / np.sqrt(energy))


def layout_hu(module: Module, points_mm: Floats, blur_mm: float = 0.8) -> Floats:
    """The contrast, at phantom-frame points (..., 2), of the rods whose places are defined."""
    return sum(
        (rod.hu * template.cover(rod, points_mm, blur_mm) for rod in _placed(module)), np.zeros(points_mm.shape[:-1])
    )


def _placed(module: Module) -> list[Pin]:
    return [
        Pin(radius_mm=rod.radius_mm, angle_deg=rod.angle_deg, diameter_mm=rod.diameter_mm, hu=rod.contrast_hu)
        for rod in module.rods
        if rod.radius_mm is not None and rod.angle_deg is not None
    ]


def _radii_mm(module: Module) -> Floats:
    ends_mm = [rod.radius_mm + side * rod.diameter_mm for rod in _placed(module) for side in (-0.5, 0.5)]
    return np.arange(max(min(ends_mm), 2), max(ends_mm) + 2, 2.0)
