"""Refines a module's rough pose at full resolution, and checks that the images hold its objects and no others."""

from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import ndimage

from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.phantom import Bars, Block, Insert, Module, Pin, Ramp
from qadaemon.model.pixels import coarse_grid, coarse_images, sample
from qadaemon.model.pose import Pose
from qadaemon.model.session import Grid
from qadaemon.registration import template
from qadaemon.registration.looks import objects_in
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import compressed, landmarks

_BLUR_MM = 1.1
_MOST_SLICES = 5
_FURTHEST_MM = 4.0
_FEWEST_PROBES = 2
_MISMATCH = 0.75
"""On the compressed scale: about 80 HU for a faint object, and a factor of 2.1 for a dense one."""
_UNMISSABLE_HU = 80.0
_STRAY_BRIGHT_MM2, _STRAY_DARK_MM2 = 60.0, 200.0
"""A dark object may be a bubble."""


def fit_module(survey: Survey, slices: Ints, centres_mm: Floats, module: Module, rough: Pose) -> Pose | None:
    """The module's pose at the mean of ``centres_mm[slices]``; None when these slices show something else."""
    middle = slices[np.argsort(np.abs(survey.z_mm[slices] - np.median(survey.z_mm[slices])))[:_MOST_SLICES]]
    shift_mm = centres_mm[slices].mean(axis=0) - centres_mm[middle].mean(axis=0)
    image_hu, grid = _smooth_mean(survey, middle)
    pose = _refined(survey, image_hu, grid, module, rough.at(rough.xy_mm - shift_mm))
    if pose is None or not _holds_its_objects(survey, image_hu, grid, module, pose):
        return None
    return None if _holds_others(survey, middle, module, pose) else pose.at(pose.xy_mm + shift_mm)


def bar_evidence(survey: Survey, at: int, module: Module, pose: Pose) -> float:
    """How strongly one slice is modulated at the places, directions and pitches of the module's bars."""
    total = 0.0
    for bars in module.bars:
        along_mm = bars.period_mm * (np.arange(4 * (bars.count - 1)) / 4 - (bars.count - 1) / 2)
        points_mm = pose.image_from_phantom(bars.points_mm(along_mm, np.linspace(-0.2, 0.2, 5) * bars.width_mm))
        profile_hu = sample(survey.image(at), survey.session.grid, points_mm).mean(axis=1)
        taper = np.hanning(len(along_mm) + 2)[1:-1]
        wave = taper * np.exp(2j * np.pi * along_mm / bars.period_mm)
        total += abs((profile_hu - np.average(profile_hu, weights=taper)) @ wave) / taper.sum()
    return total


def ring_share(survey: Survey, module: Module, pose: Pose) -> float:
    """How much of the ring of a module's inserts is in view."""
    ring_mm = max((insert.radius_mm - insert.diameter_mm / 10 for insert in module.inserts), default=0)
    return template.share_in_view(survey, pose.xy_mm, ring_mm)


def _smooth_mean(survey: Survey, slices: Ints) -> tuple[Floats, Grid]:
    """The mean slice above its level, blurred to the template's resolution."""
    fine = survey.session.grid
    halved = fine.dx_mm < 0.6 and fine.rows % 2 == fine.columns % 2 == 0
    grid = coarse_grid(fine, 2 * fine.dx_mm) if halved else fine
    mean_hu = coarse_images(map(survey.image, slices), fine, grid).mean(axis=0)
    smooth_hu = ndimage.gaussian_filter(mean_hu, (0.9 / grid.dy_mm, 0.9 / grid.dx_mm), truncate=3)
    return smooth_hu - np.float32(survey.level_hu[slices].mean()), grid


def _refined(survey: Survey, image_hu: Floats, grid: Grid, module: Module, rough: Pose) -> Pose | None:
    """Gauss-Newton steps on the objects' edges. A wrong contrast widens both sides of an object alike, so no bias."""
    reach_mm = template.extent_mm(module) + 3
    axis_mm = np.arange(-np.ceil(reach_mm), reach_mm + 1)
    points_mm = np.stack(np.meshgrid(axis_mm, axis_mm), axis=-1)
    model_hu = template.render(module, points_mm, _BLUR_MM)
    level_hu = np.median(model_hu[np.linalg.norm(points_mm, axis=-1) < reach_mm * 0.8])
    model = compressed(_bar_share(survey, module) * (model_hu - level_hu))
    down, across = np.array(np.gradient(model))
    edges = (slope := np.hypot(down, across)) > 0.03 * slope.max()
    points_mm, turning = points_mm[edges], points_mm[..., 0] * down - points_mm[..., 1] * across
    design = np.stack([model[edges], np.ones(len(points_mm)), -across[edges], -down[edges], -turning[edges]], axis=1)
    pose = rough
    for _ in range(12):
        places_mm = pose.image_from_phantom(points_mm)
        seen = template.in_view(survey, places_mm)
        rows = design[seen]
        observed = compressed(sample(image_hu, grid, places_mm[seen]))
        gain, _, *step = np.linalg.solve(rows.T @ rows + 1e-6 * np.eye(5), rows.T @ observed)
        if gain < 0.2:
            return None
        x_mm, y_mm = pose.image_from_phantom(np.array(step[:2]) / gain)
        roll_deg = pose.roll_deg + np.degrees(step[2] / gain) * (-1 if pose.mirrored else 1)
        pose = replace(pose, x_mm=float(x_mm), y_mm=float(y_mm), roll_deg=float(template.turn_deg(0, roll_deg)))
        if np.hypot(*step[:2]) + abs(step[2]) * reach_mm < 0.01 * gain:
            break
    return pose if np.hypot(pose.x_mm - rough.x_mm, pose.y_mm - rough.y_mm) < _FURTHEST_MM else None


def _bar_share(survey: Survey, module: Module) -> float:
    """How much of their contrast thin bars keep in a thicker slice."""
    return min(1.0, (module.bars_depth_mm or np.inf) / survey.thickness_mm)


def _holds_its_objects(survey: Survey, image_hu: Floats, grid: Grid, module: Module, pose: Pose) -> bool:
    """Whether each landmark in view has about its contrast, after one common gain."""
    things = [thing for thing in landmarks(module) if not isinstance(thing, Block)] or module.blocks
    probes_mm = np.array([_probes_mm(thing) for thing in things])
    places_mm = pose.image_from_phantom(probes_mm)
    probed = template.in_view(survey, places_mm)
    seen = probed.sum(axis=1) >= _FEWEST_PROBES
    if not _enough_in_view(survey, module, pose, seen):
        return False
    lattice_mm = template.coarse_points_mm(survey, pose)[survey.coarse_field][::7]
    inside = np.hypot(*lattice_mm.T) < 0.8 * template.extent_mm(module) + 5
    lattice_hu = template.render(module, lattice_mm[inside], _BLUR_MM)
    # The module's own main material, which in a small core is not the slice's.
    main = np.abs(lattice_hu - np.median(lattice_hu)) < 5
    level_hu = np.median(sample(image_hu, grid, pose.image_from_phantom(lattice_mm[inside][main])))
    both_hu = (
        template.render(module, probes_mm, _BLUR_MM) - np.median(lattice_hu),
        sample(image_hu, grid, places_mm) - level_hu,
    )
    expected_hu, observed_hu = np.nanmedian(np.where(probed, both_hu, np.nan)[:, seen], axis=2)
    clear = np.abs(expected_hu) > 0.2 * np.abs(expected_hu).max()
    gain = np.median(observed_hu[clear] / expected_hu[clear])
    # A slice may lie half in the module, unless its CT numbers would be read with no air insert to give that away.
    safe = not module.inserts or any(each.hu <= -1000 for each in module.inserts)
    least = 0.05 if module.bars_depth_mm else 0.35 if safe else 0.5
    if not least < gain < 2.2:
        return False
    above_hu = image_hu - level_hu
    for thing, seen_hu in zip(compress(things, seen), observed_hu, strict=True):
        hu = max(module.contrast_hu(thing), seen_hu, key=abs)
        if isinstance(thing, Insert) and not _ends_at_its_rim(survey, above_hu, grid, pose, thing, contrast_hu=hu):
            return False
    mismatch = np.abs(compressed(observed_hu) - compressed(gain * expected_hu))
    # Bars of one group merge differently under every kernel, and in water they trap bubbles.
    bars = np.array([isinstance(thing, Bars) for thing in things])[seen]
    missing = observed_hu / (gain * expected_hu + 1e-9) < 0.3
    noise_hu = np.median(survey.noise_hu[survey.solid])
    unmissable = np.abs(gain * expected_hu) > max(_UNMISSABLE_HU, 2.5 * noise_hu)
    # On the compressed scale, noise moves only a faint object.
    slack = noise_hu / np.hypot(100, np.minimum(np.abs(observed_hu), np.abs(gain * expected_hu)))
    wrong = (mismatch > _MISMATCH + slack) | (missing & unmissable)
    return bool(not wrong[~bars].any() and missing[bars].sum() <= bars.sum() / 7)


def _enough_in_view(survey: Survey, module: Module, pose: Pose, seen: Mask) -> bool:
    """With no outline to hold the centre, a part of one pattern matches a part of many.

    The empty stretches of its ring must mostly be in view too, as another phantom has objects there.
    """
    if survey.edged.any() and not module.bars_depth_mm:
        return bool(seen.mean() >= 0.6)
    if module.bars_depth_mm:
        return template.share_in_view(survey, pose.xy_mm, min(bars.radius_mm for bars in module.bars)) == 1
    return bool(seen.all()) and ring_share(survey, module, pose) >= 0.7


def _ends_at_its_rim(
    survey: Survey, image_hu: Floats, grid: Grid, pose: Pose, insert: Insert, *, contrast_hu: float
) -> bool:
    """Another phantom's insert that is wider, narrower or a little aside matches in its middle too."""
    if abs(contrast_hu) < 200:
        return True
    radii_mm = np.array([insert.diameter_mm / 3, insert.diameter_mm / 2 + 3])
    rings_mm = pose.image_from_phantom(np.array(insert.xy_mm) + template.polar_points_mm(radii_mm, 16))
    seen = template.in_view(survey, rings_mm).all(axis=0)
    if seen.sum() < _FEWEST_PROBES:
        return True
    inside, outside = sample(image_hu, grid, rings_mm[:, seen]) / contrast_hu
    full = np.quantile(inside, 0.8)
    return bool(np.quantile(inside, 0.3) > full / 3 and np.quantile(outside, 0.7) < min(0.4, 0.6 * full))


def _probes_mm(thing: Block | Insert | Bars) -> Floats:
    """Nine points well inside an object; on the bars, for a group of them."""
    steps = np.array([-1.0, 0.0, 1.0])
    if isinstance(thing, Insert):
        lattice: Floats = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(9, 2)
        return lattice * (thing.diameter_mm / 5) + thing.xy_mm
    along_mm = steps * thing.length_mm / 4
    if isinstance(thing, Bars):
        along_mm = (np.rint((steps / 2 + 1) * (thing.count - 1) / 2) - (thing.count - 1) / 2) * thing.period_mm
    return thing.points_mm(along_mm, steps * thing.width_mm / 5).reshape(9, 2)


def _holds_others(survey: Survey, slices: Ints, module: Module, pose: Pose) -> bool:
    """Whether there is an object that the definition lacks, as in a model with more inserts."""
    points_mm = template.coarse_points_mm(survey, pose)
    things: tuple[Insert | Pin | Bars | Ramp, ...] = (*module.discs, *module.bars, *module.ramps)
    reach_mm = module.core_mm / 2 - 4 if module.core_mm else np.inf
    free = survey.interior(slices[0]) & (np.linalg.norm(points_mm, axis=-1) < reach_mm)
    if not module.core_mm:
        free &= np.linalg.norm(points_mm, axis=-1) < 25 + max(thing.radius_mm for thing in landmarks(module))
    for thing in things:
        free &= template.cover(thing, points_mm, 1.5) < 0.03
    residual_hu = survey.coarse_hu[slices].mean(axis=0) - template.render(module, points_mm, _BLUR_MM)
    if not free.any():
        return False
    residual_hu -= np.median(residual_hu[free])
    # Dense objects cast streaks and shadows.
    shadow_hu = 0.12 * max(abs(module.contrast_hu(thing)) for thing in landmarks(module)) * _bar_share(survey, module)
    threshold_hu = max(_UNMISSABLE_HU, shadow_hu, 3 * survey.noise_hu[slices].mean())
    bright_mm2, dark_mm2 = (
        objects_in(free & (sign * residual_hu > threshold_hu)).sum() * survey.grid.dx_mm * survey.grid.dy_mm
        for sign in (1, -1)
    )
    return bool(bright_mm2 > _STRAY_BRIGHT_MM2 or dark_mm2 > _STRAY_DARK_MM2)
