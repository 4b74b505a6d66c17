"""Finds a module of faint rods by the core that holds them."""

import numpy as np
from msgspec import structs

from qadaemon.model.arrays import Floats, Ints
from qadaemon.model.phantom import Module
from qadaemon.model.pixels import sample
from qadaemon.model.pose import Pose
from qadaemon.registration import template
from qadaemon.registration.cylinder import level_runs
from qadaemon.registration.faint_rods import SEEN_SNR, best_centre_mm, best_pose, layout_hu, rod_snr, rod_strengths
from qadaemon.registration.leftover import Leftover, leftover
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import LIKENESS, Sighting

SEARCH_MM = 30.0
"""How far from the image's centre a phantom's axis is looked for."""
_CLEAR_STEP_HU, _AIR_STEP_HU = 25.0, 100.0
_SEARCHED_SNR = 7.0
"""Not reached by chance at any centre and roll."""
_PINNING_Z = 4.0
_LEAST_GAIN = 0.4


def has_clear_core(module: Module) -> bool:
    """Whether a module's rods lie in a core that stands out from its housing."""
    return bool(module.core_mm and module.rods) and abs(module.background_hu - module.housing_hu) > _CLEAR_STEP_HU


def sight_core(survey: Survey, centres_mm: Floats, module: Module, slices: Ints) -> Sighting | None:
    """The module by the edge of its core, or by its rods alone where the field does not show that edge."""
    if np.isnan(core_shares(survey, centres_mm, module, slices[:1])[0]):
        return _by_rods(survey, centres_mm, module, slices)
    sighting = _by_core(survey, centres_mm, module, slices)
    if not (sighting and sighting.likeness) or survey.edged.any():
        return sighting
    # With no outline, an arc of another phantom's core can match, and its rods or inserts can pass for these rods.
    run = sighting.touched
    pose = best_pose(rod_snr(survey, centres_mm, module, run), centres_mm[run].mean(axis=0))
    left, share = _beside_rods(survey, module, run, pose), core_shares(survey, centres_mm, module, run).mean()
    return None if left.patchy or left.gain < _LEAST_GAIN * min(share, 1) else sighting


def core_centre_mm(survey: Survey, module: Module, slices: Ints) -> Floats | None:
    """Where the module's axis would be, with no outline in view."""
    centre_mm = _edge_centre_mm(survey, module, slices)
    return _rods_centre_mm(survey, module, slices) if centre_mm is None else centre_mm


def core_shares(survey: Survey, centres_mm: Floats, module: Module, slices: Ints) -> Floats:
    """The step at the core's edge in each slice, as a share of the defined one. NaN where it is out of view."""
    radii_mm = (module.core_mm or 0) / 2 + np.array([-3.0, 3.0])
    rings_hu, seen = template.about(survey, slices, centres_mm, template.polar_points_mm(radii_mm, 120))
    both = seen.all(axis=1)
    counts = both.sum(axis=1)
    steps_hu = ((rings_hu[:, 0] - rings_hu[:, 1]) * both).sum(axis=1) / np.where(counts < 20, np.nan, counts)
    return np.asarray(steps_hu / (module.background_hu - module.housing_hu))


def _edge_centre_mm(survey: Survey, module: Module, slices: Ints) -> Floats | None:
    """The centre about which the core's edge shows all the way round, as far as it is seen."""
    step_hu = module.background_hu - module.housing_hu
    # A neighbour of the housing's own material would halve the step.
    cored = slices[(survey.level_hu[slices] - module.housing_hu) / step_hu > 0.5]
    cored = cored if cored.size else slices
    mean_hu, centre_mm = survey.coarse_hu[cored].mean(axis=0), np.zeros(2)
    edge_mm = template.polar_points_mm((module.core_mm or 0) / 2 + np.array([-1.5, 1.5]), 90)
    for span_mm, pitch_mm in ((SEARCH_MM, 2.0), (2.0, 0.25)):
        centres_mm = centre_mm + template.lattice_mm(span_mm, pitch_mm)
        points_mm = centres_mm[:, None, None] + edge_mm
        rings_hu, seen = sample(mean_hu, survey.grid, points_mm), template.in_view(survey, points_mm)
        seen = seen[:, 0] & seen[:, 1]
        # A stretch of the outline is a step too, but into air.
        housed = rings_hu[:, 1] > module.housing_hu - _AIR_STEP_HU
        shares = np.where(housed, ((rings_hu[:, 0] - rings_hu[:, 1]) / step_hu).clip(-1, 2), -1) * seen
        best = int((shares.sum(axis=1) - 0.3 * seen.sum(axis=1)).argmax())
        centre_mm = centres_mm[best]
    if seen[best].mean() <= 0.25 or np.median(shares[best, seen[best]]) <= 0.45:
        return None
    return centre_mm if _is_all_core(survey, module, cored, centre_mm) else None


def _is_all_core(survey: Survey, module: Module, slices: Ints, centre_mm: Floats) -> bool:
    """A smaller core or a block can match in part, but leaves some of its surround inside."""
    step_hu = module.background_hu - module.housing_hu
    inside = survey.grid.disc(centre_mm, (module.core_mm or 0) / 2 - 3)
    core_hu = survey.coarse_hu[slices].mean(axis=0)[survey.coarse_field & inside]
    beyond = (np.median(core_hu) - core_hu) * np.sign(step_hu) > abs(step_hu) / 2 + 3 * survey.noise_hu[slices].mean()
    return bool(beyond.mean() < 0.01)


def _rods_centre_mm(survey: Survey, module: Module, slices: Ints) -> Floats | None:
    """In a field too small to show the core, the centre about which the rods match best."""
    if 2 * survey.grid.radius_of_mm(survey.coarse_field) > (module.core_mm or 0) + 10:
        return None
    run = _run_of_its_level(survey, module, slices)
    centre_mm = best_centre_mm(survey, module, run, SEARCH_MM) if run.size else None
    return centre_mm if centre_mm is not None and _is_all_core(survey, module, run, centre_mm) else None


def _by_core(survey: Survey, centres_mm: Floats, module: Module, slices: Ints) -> Sighting | None:
    """Slices with the core's step at its radius. Several modules may share it, so the rods choose among them."""
    shares = core_shares(survey, centres_mm, module, slices)
    partial, slices = slices[(shares > 0.25) & (shares <= 1 / 1.8)], slices[(shares > 1 / 1.8) & (shares < 1.8)]
    if not slices.size:
        # A slice across its face can still tell the phantom, although nothing may be measured in it.
        seen = partial.size and rod_snr(survey, centres_mm, module, partial).max() > SEEN_SNR
        return Sighting(module=module, slices=slices, touched=partial, likeness=LIKENESS) if seen else None
    runs = level_runs(survey, slices)
    snrs = [float(rod_snr(survey, centres_mm, module, run).max()) for run in runs]
    if max(snrs) > SEEN_SNR:
        run = runs[int(np.argmax(snrs))]
        return Sighting(module=module, slices=run, touched=run, likeness=LIKENESS)
    run = max(runs, key=len)
    return Sighting(module=module, slices=run, touched=run)


def _by_rods(survey: Survey, centres_mm: Floats, module: Module, slices: Ints) -> Sighting | None:
    """With no core in view, the rods must stand out beyond doubt, at about their contrast, and with nothing else."""
    run = _run_of_its_level(survey, module, slices)
    if not run.size or (snr := rod_snr(survey, centres_mm, module, run)).max() < _SEARCHED_SNR:
        return None
    pose = best_pose(snr, centres_mm[run].mean(axis=0))
    # The run may go on beyond the rods.
    strengths = rod_strengths(survey, centres_mm, module, run, pose)[0]
    rodded = run[strengths >= min(np.quantile(strengths, 0.8) / 2, strengths.max())]
    left = _beside_rods(survey, module, rodded, pose)
    # Where the field hides the strongest rods a fainter group stands in, but it must be twice as clear.
    least_gain = _LEAST_GAIN if snr.max() > 2 * _SEARCHED_SNR else 0.7
    if left.patchy or not least_gain < left.gain < 1.6:
        return None
    # The layout can turn about its widest rod and still match, so the others must show by themselves.
    widest = max((rod for rod in module.rods if rod.xy_mm), key=lambda rod: rod.diameter_mm**2 * abs(rod.contrast_hu))
    others = structs.replace(module, rods=tuple(rod for rod in module.rods if rod.xy_mm and rod is not widest))
    if not others.rods:
        return None
    strengths, error = rod_strengths(survey, centres_mm, others, rodded, pose)
    pinned = strengths.mean() > max(0.6 * left.gain, _PINNING_Z * error / np.sqrt(len(rodded)))
    return Sighting(module=module, slices=run, touched=run, likeness=LIKENESS) if pinned else None


def _beside_rods(survey: Survey, module: Module, slices: Ints, pose: Pose) -> Leftover:
    rods_hu = layout_hu(module, template.coarse_points_mm(survey, pose))
    return leftover(survey, slices, rods_hu, survey.grid.disc(pose.xy_mm, (module.core_mm or 0) / 2 - 4))


def _run_of_its_level(survey: Survey, module: Module, slices: Ints) -> Ints:
    alike = slices[survey.plain[slices] & (np.abs(survey.level_hu[slices] - module.background_hu) < _CLEAR_STEP_HU)]
    return max(level_runs(survey, alike), key=len) if alike.size else alike
