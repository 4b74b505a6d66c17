"""Finds the modules that hold no landmark: by their core, their faint rods, their beads or a rod on the axis."""

import numpy as np

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.phantom import Module, Pin
from qadaemon.model.pixels import sample
from qadaemon.model.pose import Pose
from qadaemon.registration import template
from qadaemon.registration.cores import SEARCH_MM, core_centre_mm, has_clear_core, sight_core
from qadaemon.registration.cylinder import level_runs
from qadaemon.registration.leftover import leftover
from qadaemon.registration.looks import objects_in
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import LIKENESS, Sighting, turn_deg

_OBJECT_HU = 80.0
"""Above the shading of cone-beam CT."""
_BEAD_SNR = 5.0
_ANGLES = 360


def quiet_slices(survey: Survey, centres_mm: Floats, radius_mm: float) -> Mask:
    """The slices with no object within this radius."""
    quiet = survey.plain.copy()
    for at in np.flatnonzero(survey.solid & ~survey.plain):
        inside = survey.interior(at) & survey.grid.disc(centres_mm[at], radius_mm - 4)
        if inside.any():
            departure_hu = survey.coarse_hu[at] - survey.level_hu[at]
            marked = inside & (np.abs(departure_hu) > max(_OBJECT_HU, 4 * survey.noise_hu[at]))
            bright, dark = marked & (departure_hu > 0), marked & (departure_hu < 0)
            quiet[at] = bright.sum() < 25 and not objects_in(bright).any() and dark.sum() < 70
    return quiet


def sight(survey: Survey, centres_mm: Floats, module: Module, slices: Ints) -> Sighting | None:
    """The module, if some of these quiet slices show it by themselves. It is beyond doubt when it has a likeness."""
    if not slices.size:
        return None
    if len(module.beads) > 1 and (sighting := _by_beads(survey, centres_mm, module, slices)):
        return sighting
    if pin := _axial_rod(module):
        return _by_axial_rod(survey, centres_mm, module, slices, pin)
    return sight_core(survey, centres_mm, module, slices) if has_clear_core(module) else None


def centre_without_outline_mm(survey: Survey, module: Module, slices: Ints) -> Floats | None:
    """Where a quiet module's axis would be, by its axial rod, core or rods. `sight` decides whether it is there."""
    if not slices.size:
        return None
    if (pin := _axial_rod(module)) is None:
        return core_centre_mm(survey, module, slices) if has_clear_core(module) else None
    centres_mm, rod_mm = template.lattice_mm(SEARCH_MM, 0.5), template.lattice_mm(pin.diameter_mm / 2, 1.5)
    means_hu = sample(survey.coarse_hu[slices].mean(axis=0), survey.grid, centres_mm[:, None] + rod_mm).mean(axis=1)
    centre_mm: Floats = centres_mm[(means_hu * (pin.hu - module.background_hu)).argmax()]
    return centre_mm


def _axial_rod(module: Module) -> Pin | None:
    return next((pin for pin in module.pins if pin.radius_mm == 0), None)


def _by_axial_rod(survey: Survey, centres_mm: Floats, module: Module, slices: Ints, pin: Pin) -> Sighting | None:
    radii_mm = pin.diameter_mm * np.array([0.15, 0.3, 0.9, 1.1])
    rings_hu = template.about(survey, slices, centres_mm, template.polar_points_mm(radii_mm, 12))[0].mean(axis=(0, 2))
    contrast_hu = rings_hu[:2].mean() - rings_hu[2:].mean()
    error_hu = survey.noise_hu[slices].mean() * survey.grid.dx_mm / (0.65 * pin.diameter_mm * np.sqrt(len(slices)))
    # The best of many centres finds a faint spot in anything.
    least_z, least_gain = (3.5, 0.4) if survey.edged.any() else (4.5, 0.6)
    gain = contrast_hu / (pin.hu - module.background_hu or np.inf)
    if abs(contrast_hu) < least_z * error_hu or not least_gain < gain < 2.5:
        return None
    if not survey.edged.any():
        # A vessel in fat has much the same contrast and surround.
        points_mm = template.coarse_points_mm(survey, Pose().at(centres_mm[slices].mean(axis=0)))
        if leftover(survey, slices, (pin.hu - module.background_hu) * template.cover(pin, points_mm, 1.0)).patchy:
            return None
    return Sighting(module=module, slices=slices, touched=slices, likeness=LIKENESS)


def _by_beads(survey: Survey, centres_mm: Floats, module: Module, slices: Ints) -> Sighting | None:
    """The slice and roll at which every bead's place stands out, from its ring and along its radius."""
    radii_mm = np.array([bead.radius_mm for bead in module.beads])[:, None] + np.array([0.0, -5.0, 5.0])
    rings_hu, seen = template.about(survey, slices, centres_mm, template.polar_points_mm(radii_mm.ravel(), _ANGLES))
    rings_hu = template.ring_spectra(rings_hu, seen)[0].reshape(len(slices), -1, 3, _ANGLES)
    counts = seen.reshape(rings_hu.shape).sum(axis=(2, 3))
    spread_hu = 1.25 * (np.abs(rings_hu).sum(axis=(2, 3)) / np.maximum(counts, 1))[..., None] + 0.05
    # A streak raises the points further in and out as well.
    snr = rings_hu[:, :, 0] / spread_hu * (rings_hu[:, :, 1:].max(axis=2) < rings_hu[:, :, 0] / 2)
    snr = np.maximum(snr, 0.95 * np.maximum(np.roll(snr, 1, axis=-1), np.roll(snr, -1, axis=-1)))
    angles = [round(bead.angle_deg * _ANGLES / 360) for bead in module.beads]
    joint = np.min([np.roll(snr[:, k], -angle, axis=-1) for k, angle in enumerate(angles)], axis=0)
    if joint.max() < _BEAD_SNR:
        return None
    at, roll = np.unravel_index(joint.argmax(), joint.shape)
    run = next(run for run in level_runs(survey, slices) if slices[at] in run)
    run = run[np.abs(survey.z_mm[run] - survey.z_mm[slices[at]]) <= max((module.length_mm or 0) / 2 - 4, 0)]
    x_mm, y_mm = centres_mm[run].mean(axis=0).tolist()
    pose = Pose(x_mm=x_mm, y_mm=y_mm, roll_deg=float(turn_deg(0, roll * 360 / _ANGLES)))
    return Sighting(module=module, slices=run, touched=slices[[at]], pose=pose, likeness=LIKENESS)
