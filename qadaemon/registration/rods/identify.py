"""Recognises and registers the phantoms that only their low-contrast rods tell from a plain cylinder."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qadaemon.errors import NotRecognisedError
from qadaemon.model.arrays import Mask
from qadaemon.model.phantom import Module, Phantom
from qadaemon.model.pose import Pose
from qadaemon.model.reference import Reference
from qadaemon.model.scene import Scene, Section
from qadaemon.model.session import Session
from qadaemon.model.shading import interior
from qadaemon.registration.rods.discovery import Blob, apart, find_blobs
from qadaemon.registration.rods.layouts import Layout, candidates, is_rearranged, known_layouts, rods_of, with_rods
from qadaemon.registration.rods.matching import MOST_STRAYS, Match, RodMatcher
from qadaemon.registration.rods.pose import fit_at
from qadaemon.registration.rods.repeats import posed_groups
from qadaemon.registration.rods.slices import rod_run, whole_slices

_SMALLEST_AREA_MM2 = 2000.0
_SAME_MATERIAL_HU = 3.0
_DENSE_CORE_HU = 60.0
_CLEAR_Z, _UNMISSABLE_Z = 9.0, 12.0
_SUITABLE_DPRIME = 1.47
_MISPLACED_Z_SQUARED = 26.0
"""Four free rods have five more parameters than a rigid layout. Noise gains this much from them once in 10,000."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RodSearch:
    """One scene for each pose in which rods were found; or, where rods were expected and are missing, why to rescan."""

    scenes: tuple[Scene, ...] = ()
    expected: str | None = None
    rescan: str = ""


def identify_rods(
    plain: Section,
    session: Session,
    phantoms: Mapping[str, Phantom],
    references: Sequence[Reference] = (),
    phantom_id: str | None = None,
) -> RodSearch:
    """Look for rods in slices that otherwise show a uniform cylinder.

    ``references`` are the scanner's, best first. ``phantom_id`` limits the search to one model or family. Raises
    `NotRecognisedError` for faint objects of no known phantom, in a reference session or with no outline in view.
    """
    possible, grid = candidates(phantoms, phantom_id), plain.grid
    near = interior(plain.usable, grid) & grid.disc(plain.pose.xy_mm, 60)
    # A new reference must not inherit the places of the one that it replaces.
    layouts = known_layouts(possible, references if session.role == "routine" else (), session.protocol)
    in_view = possible and near.sum() * grid.dx_mm * grid.dy_mm > _SMALLEST_AREA_MM2
    matcher = RodMatcher(plain, session, possible, layouts) if in_view else None
    groups = list(posed_groups(matcher)) if matcher else []
    unvouched = plain.diameter_mm is None and session.role == "routine" and not phantom_id
    # With no outline, any four of a Catphan's rods may have the sizes of a MITA's, but not their places.
    doubted = unvouched and any(is_rearranged(match.layout, layouts) for match, _ in groups)
    if matcher and not doubted and (scenes := _scenes(matcher, groups)):
        return RodSearch(scenes=scenes)
    if matcher and session.role == "reference":
        _refuse_strangers(matcher)
    served = next((each for each in layouts if each.reference and each.reference.serves(session.protocol)), None)
    if served:
        why = f"Rods not found, although this protocol has a reference of {served.phantom.id}."
        return RodSearch(expected=phantom_id or served.phantom.id, rescan=f"{why} {_advice(matcher, served)}")
    if possible and phantom_id:
        why = f"Rods not found, although the phantom was given as {phantom_id}."
        return RodSearch(expected=phantom_id, rescan=f"{why} {_advice(matcher, next(iter(layouts), None))}")
    if groups and plain.diameter_mm is None:
        raise NotRecognisedError("Faint objects stand out, but they are not the rods of any known phantom.")
    return RodSearch()


def _scenes(matcher: RodMatcher, groups: Sequence[tuple[Match, Mask]]) -> tuple[Scene, ...]:
    scenes = []
    rodless = ~np.isin(matcher.plain.scan, [number for _, scans in groups for number in matcher.plain.scan[scans]])
    for number, (seed, scans) in enumerate(groups):
        match, uniform = _bounded(matcher, seed, scans)
        if number == 0:
            uniform |= _same_material(matcher, rodless, match.images)
        if scene := _scene(matcher, match, uniform):
            scenes.append(scene)
    return tuple(sorted(scenes, key=lambda scene: scene.sections[0].scan[0]))


def _bounded(matcher: RodMatcher, seed: Match, scans: Mask) -> tuple[Match, Mask]:
    """The fit to those slices of the scans that hold rods throughout, and the slices that hold none."""
    fit, z_mm = seed.fit, matcher.plain.z_mm
    gains = matcher.gains(fit)
    sd, thickness_mm = fit.error * math.sqrt(seed.images.sum()), matcher.session.protocol.thickness_mm or 0.0
    first_mm, last_mm = rod_run(z_mm[scans], gains[scans], float(gains[seed.images].mean()), sd)
    # Slices that were set aside still show that the rods end within the scan.
    seen = scans | (np.isin(matcher.plain.scan, matcher.plain.scan[scans]) & ((z_mm < first_mm) | (z_mm > last_mm)))
    images = seen.copy()
    images[seen] = whole_slices(z_mm[seen], gains[seen], (first_mm, last_mm), sd, thickness_mm)
    uniform = scans & ((z_mm < first_mm - 1.5 * thickness_mm) | (z_mm > last_mm + 1.5 * thickness_mm))
    return matcher.refit(seed, images), uniform


def _same_material(matcher: RodMatcher, rodless: Mask, images: Mask) -> Mask:
    """Of the scans with no rods, those that can be this phantom's uniform section."""
    scan, rod_filter = matcher.plain.scan, matcher.filter
    steps_hu = {n: rod_filter.mean(scan == n) - rod_filter.mean(images) for n in np.unique(scan[rodless])}
    return np.isin(scan, [n for n, hu in steps_hu.items() if abs(hu[rod_filter.usable].mean()) < _SAME_MATERIAL_HU])


def _scene(matcher: RodMatcher, match: Match, uniform: Mask) -> Scene | None:
    layout, strays = _completed(matcher, match)
    if layout.reference is None and not _stands_alone(matcher, match, strays):
        return None
    pose = match.fit.pose
    if matcher.plain.diameter_mm is not None:
        # An outline shows the centre far better than faint rods do. They stay where they were found.
        fitted, pose = pose, pose.at(matcher.plain.centres_mm[match.images].mean(axis=0))
        rods = tuple(
            rod.at(pose.phantom_from_image(fitted.image_from_phantom(np.array(rod.xy_mm)))) if rod.xy_mm else rod
            for rod in rods_of(layout.phantom)
        )
        layout = replace(layout, phantom=with_rods(layout.phantom, rods))
    modules = layout.phantom.modules
    sections = [_section(matcher.plain, next(each for each in modules if each.rods), pose, match.images, strays)]
    plain_module = next((module for module in modules if module.uniform), None)
    if plain_module and uniform.any():
        strays = find_blobs(matcher.filter, matcher.filter.mean(uniform))
        sections.append(_section(matcher.plain, plain_module, pose, uniform, strays))
    return Scene(session=matcher.session, phantom=layout.phantom, sections=tuple(sections), reference=layout.reference)


def _stands_alone(matcher: RodMatcher, match: Match, strays: Sequence[Blob]) -> bool:
    """With no outline to hold the centre, some of another phantom's many objects can pass for a layout.

    They match it barely, or out of proportion, or where the core of an ACR phantom fills the field.
    """
    if matcher.plain.diameter_mm is not None:
        return len(strays) <= MOST_STRAYS
    level_hu = float(matcher.filter.mean(match.images)[matcher.filter.usable].mean())
    doubts = (match.fit.z < _CLEAR_Z, level_hu > _DENSE_CORE_HU)
    return not all(doubts) and len(strays) <= (0 if any(doubts) else MOST_STRAYS) and match.fit.is_even


def _completed(matcher: RodMatcher, match: Match) -> tuple[Layout, list[Blob]]:
    """The layout with what all of the rods' slices add to it, and the blobs that are none of its rods."""
    layout, pose, mean_hu = match.layout, match.fit.pose, matcher.filter.mean(match.images)
    strays = find_blobs(matcher.filter, mean_hu, match.fit.spots)
    if layout.reference:
        return layout, strays
    fuller = matcher.extended(layout, strays, pose)
    maps = matcher.maps(match.images, match.fit)
    if seen := matcher.discovered(find_blobs(matcher.filter, mean_hu), pose):
        # A routine scan keeps the published places, which its own noise has not chosen, unless they are plainly off.
        better = fit_at(maps, seen.rods, pose).z ** 2 - fit_at(maps, (fuller or layout).rods, pose).z ** 2
        if layout not in matcher.known or matcher.session.role == "reference" or better > _MISPLACED_Z_SQUARED:
            fuller = seen
    fit = fuller and fit_at(maps, fuller.rods, pose)
    if fuller and fit and fit.z > 0.9 * match.fit.z:
        return fuller, [blob for blob in strays if all(apart(blob, spot) for spot in fit.spots)]
    return layout, strays


def _section(plain: Section, module: Module, pose: Pose, images: Mask, strays: Sequence[Blob]) -> Section:
    usable = plain.usable.copy()
    for blob in strays:
        usable &= ~plain.grid.disc(blob.xy_mm, blob.diameter_mm / 2 + 2)
    tilt_mm = plain.centres_mm[images] - plain.centres_mm[images].mean(axis=0)
    return replace(
        plain,
        module=module,
        pose=pose,
        hu=plain.hu.only(images),
        scan=plain.scan[images],
        z_mm=plain.z_mm[images],
        centres_mm=tilt_mm + pose.xy_mm,
        usable=usable,
    )


def _refuse_strangers(matcher: RodMatcher) -> None:
    if (count := len(find_blobs(matcher.filter, matcher.filter.hu.mean(axis=0)))) > 1:
        raise NotRecognisedError(
            f"{count} faint objects stand out, but they are not the rods of any known phantom. If others are lost in "
            "the noise, scan the reference again with more dose or more scans."
        )


def _advice(matcher: RodMatcher | None, layout: Layout | None) -> str:
    """Whether the rods would have shown in this noise, and if not, the dose that would suit."""
    cover = "Check that the scan and its field of view cover the rods"
    if matcher is None or layout is None:
        return f"{cover}. If they do, scan again with more dose or more scans."
    images = len(matcher.plain.hu)
    expected_z = 1 / fit_at(matcher.maps(np.ones(images, dtype=bool)), layout.rods, matcher.plain.pose).error
    if expected_z > _UNMISSABLE_Z:
        return f"At this dose they would show. {cover}, and that this is the right phantom."
    factor = (_SUITABLE_DPRIME / expected_z) ** 2 * images * len(layout.rods)
    dose = f"about {factor:.0f} times this dose" if factor > 1.5 else "more scans"
    return f"In this noise the observer would be close to guessing where they are. Scan again with {dose}."
