"""Drafts the definition of an unknown round phantom from a high-dose scan of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs
from scipy import ndimage

from qadaemon.analysis.pictures import module_pictures
from qadaemon.analysis.places import circle, places_mm
from qadaemon.errors import InputError
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.phantom import Block, Insert, Module, Phantom, Pin, Rod
from qadaemon.model.pixels import centre_and_spread, directions, sample
from qadaemon.model.results import Findings, Picture
from qadaemon.model.scene import Scene, Section
from qadaemon.model.session import Session
from qadaemon.registration.agreement import agreeing_groups
from qadaemon.registration.cylinder import commonest
from qadaemon.registration.rods.discovery import find_blobs
from qadaemon.registration.rods.maps import RodFilter
from qadaemon.registration.sections import cut_section
from qadaemon.registration.survey import WALL_MM, Survey, survey_scans
from qadaemon.registration.template import compressed, landmarks

_ROD_DIAMETERS_MM = (3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0, 12.0, 15.0, 20.0, 25.0)
_FAINTEST_INSERT_HU = 40.0
_NARROWEST_INSERT_MM = 6.0
_MOST_SLICES = 15
_MOST_MODULES, _MOST_OBJECTS = 30, 100


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Draft:
    """A definition, and a picture of each module with its objects marked."""

    phantom: Phantom
    pictures: tuple[Picture, ...]


def draft_phantom(session: Session, phantom_id: str) -> Draft:
    """Each stretch of slices that look alike becomes a module. The phantom frame is that of this scan."""
    survey = Survey.joined(agreeing_groups(survey_scans(session))[0][0])
    if not (outlined := survey.solid & survey.edged).any():
        raise InputError("No slice shows the outline of a round phantom. Scan it with a field of view that holds it.")
    radius_mm = commonest(survey.circles_mm[outlined, 2], 0.5)
    runs = _runs(survey, np.flatnonzero(outlined & (np.abs(survey.circles_mm[:, 2] - radius_mm) < 1)))
    sections: list[Section] = []
    for run in runs[:_MOST_MODULES]:
        for slices, module in _modules(survey, run):
            z_mm = survey.z_mm[slices] - np.median(survey.z_mm[runs[0]])
            module = structs.replace(
                module,
                name=f"module {len(sections) + 1}",
                z_mm=_tenths((z_mm.min() + z_mm.max()) / 2),
                length_mm=_tenths(np.ptp(z_mm) + survey.thickness_mm),
            )
            sections.append(cut_section(survey, slices, module))
    phantom = Phantom(
        id=phantom_id,
        name=phantom_id,
        source=f"Measured by qadaemon on a scan of {session.acquired_at:%Y-%m-%d} ({session.protocol.label}).",
        diameter_mm=_tenths(2 * radius_mm),
        modules=tuple(section.module for section in sections),
    )
    scene = Scene(session=session, phantom=phantom, sections=tuple(sections))
    return Draft(phantom=phantom, pictures=module_pictures(scene, sum(map(_marks, sections), Findings())))


def _runs(survey: Survey, slices: Ints) -> list[Ints]:
    """Stretches of like slices. Those too short to be more than the joint of two modules are dropped."""
    order = slices[np.argsort(survey.z_mm[slices], kind="stable")]
    looks = compressed(survey.coarse_hu[order] - survey.level_hu[order, None, None]).reshape(len(order), -1)
    looks *= (np.abs(looks) > 0.4) & survey.interior(order[len(order) // 2]).ravel()
    sizes = np.linalg.norm(looks, axis=1) + 1e-9
    same_objects = ((looks[1:] * looks[:-1]).sum(axis=1) > 0.85 * sizes[1:] * sizes[:-1]) & (
        np.abs(np.diff(np.log(sizes))) < 0.1
    )
    plain = survey.plain[order]
    alike = (np.abs(np.diff(survey.level_hu[order])) < 6) & (same_objects | (plain[1:] & plain[:-1]))
    runs = [np.sort(run) for run in np.split(order, np.flatnonzero(~alike) + 1)]
    return [run for run in runs if np.ptp(survey.z_mm[run]) > 4] or [max(runs, key=len)]


def _modules(survey: Survey, run: Ints) -> Iterator[tuple[Ints, Module]]:
    """One module; or two, where rods fill only part of a stretch of one material."""
    grid, section = survey.session.grid, cut_section(survey, run, Module(name="draft"))
    middle = np.argsort(np.abs(section.z_mm - np.median(section.z_mm)))[:_MOST_SLICES]
    # The median drops what is in few slices only: ramps, beads and bubbles.
    image_hu = ndimage.gaussian_filter(np.median(section.hu[middle], axis=0), 0.5 / grid.dx_mm)
    centre_mm, radius_mm = section.centres_mm[middle].mean(axis=0), (section.diameter_mm or 0) / 2
    core_mm, housing_hu = _core(sample(image_hu, grid, _rays_mm(centre_mm, radius_mm)))
    inside = survey.field & grid.disc(centre_mm, (core_mm / 2 if core_mm else radius_mm - 1) - 3)
    level_hu, noise_hu = centre_and_spread(image_hu[inside])
    module = Module(
        name="draft", background_hu=round(level_hu), **_objects(image_hu - level_hu, inside, section, noise_hu)
    )
    module = _with_level(module, level_hu)
    # A mere wall is found afresh in each scan, so that such a module stays a plain cylinder.
    if core_mm and (landmarks(module) or core_mm / 2 < radius_mm - WALL_MM):
        module = structs.replace(module, core_mm=core_mm, housing_hu=housing_hu)
    if landmarks(module):
        yield run, module
        return
    rods, shown = _rods(cut_section(survey, run, module))
    if len(rods) == 1 and rods[0].radius_mm == 0:
        pin = Pin(radius_mm=0, angle_deg=0, diameter_mm=rods[0].diameter_mm, hu=round(level_hu + rods[0].contrast_hu))
        module, rods, shown = structs.replace(module, pins=(*module.pins, pin)), (), shown & False
    if rods:
        yield run[shown], structs.replace(module, rods=rods)
    if not rods or np.count_nonzero(~shown) > 2:
        yield run[~shown], structs.replace(module, uniform=True)


def _rays_mm(centre_mm: Floats, radius_mm: float) -> Floats:
    points_mm: Floats = centre_mm + np.arange(0, radius_mm - 1.5, 0.5)[:, None, None] * directions(90)
    return points_mm


def _core(rays_hu: Floats) -> tuple[float | None, float]:
    """The diameter and CT number of a housing: the steepest step that goes all the way round, in the outer half."""
    profile_hu = np.median(rays_hu, axis=1)
    steps_hu = np.abs(profile_hu[6:] - profile_hu[:-6]) * (np.arange(len(profile_hu) - 6) > len(profile_hu) / 2)
    if steps_hu.max() < 25:
        return None, 0.0
    top = np.flatnonzero(steps_hu > 0.8 * steps_hu.max())
    edge = top[top < top[0] + 6].mean() + 3
    return _tenths(edge), round(float(np.median(profile_hu[min(int(edge) + 3, len(profile_hu) - 1) :])))


def _objects(contrast_hu: Floats, inside: Mask, section: Section, noise_hu: float) -> dict[str, Any]:
    """Inserts, pins and blocks, with their contrast for a CT number. Each is the region above half its own contrast."""
    grid, inserts, pins, blocks = section.grid, [], [], []
    threshold_hu = max(_FAINTEST_INSERT_HU, 6 * noise_hu)
    for region in _regions(contrast_hu * inside, threshold_hu):
        strengths_hu = np.abs(contrast_hu[region])
        hu = float(np.median(contrast_hu[region][strengths_hu > 0.7 * np.quantile(strengths_hu, 0.9)]))
        rows, columns = np.nonzero(region & (contrast_hu / hu > 0.5))
        area_mm2 = len(rows) * grid.dx_mm * grid.dy_mm
        if area_mm2 < 4 or (abs(hu) < 2 * threshold_hu and area_mm2 < 50):
            continue
        points_mm = np.stack([grid.x_mm[columns], grid.y_mm[rows]]) - section.centres_mm.mean(axis=0)[:, None]
        place, diameter_mm = _place(points_mm.mean(axis=1)), _tenths(2 * np.sqrt(area_mm2 / np.pi))
        variances_mm2 = np.linalg.eigvalsh(np.cov(points_mm))
        if np.hypot(*(points_mm - points_mm.mean(axis=1, keepdims=True))).max() < 0.55 * diameter_mm + grid.dx_mm:
            if diameter_mm < _NARROWEST_INSERT_MM:
                pins.append(Pin(diameter_mm=diameter_mm, hu=hu, **place))
            else:
                inserts.append(Insert(material="insert", diameter_mm=diameter_mm, hu=hu, **place))
        elif area_mm2 > 0.8 * 12 * np.sqrt(variances_mm2.prod()) and variances_mm2[0] > 1.5 and abs(hu) > 80:
            blocks.append(_block(points_mm, hu, place))
    return {"inserts": tuple(inserts), "pins": tuple(pins), "blocks": tuple(blocks)}


def _regions(contrast_hu: Floats, threshold_hu: float) -> Iterator[Mask]:
    """The largest connected regions that are bright, and the largest that are dark."""
    for sign in (1, -1):
        labels = ndimage.label(sign * contrast_hu > threshold_hu)[0]
        for label in np.argsort(-np.bincount(labels.ravel())[1:])[: _MOST_OBJECTS // 2] + 1:
            yield labels == label


def _block(points_mm: Floats, hu: float, place: dict[str, Any]) -> Block:
    """The smallest rectangle round the points (2, point)."""
    extents_mm = np.ptp(directions(360)[:180] @ points_mm, axis=1)
    degrees = int((extents_mm[:90] * extents_mm[90:]).argmin())
    length_mm, width_mm = _tenths(extents_mm[degrees]), _tenths(extents_mm[degrees + 90])
    return Block(length_mm=length_mm, width_mm=width_mm, direction_deg=degrees, hu=hu, **place)


def _with_level(module: Module, level_hu: float) -> Module:
    """Turn contrasts into CT numbers, and number the inserts clockwise from 3 o'clock."""

    def settled(things: tuple[Any, ...]) -> tuple[Any, ...]:
        ordered = sorted(things, key=lambda thing: thing.angle_deg)
        return tuple(structs.replace(thing, hu=max(round(thing.hu + level_hu), -1000)) for thing in ordered)

    inserts = tuple(structs.replace(each, material=f"insert-{n}") for n, each in enumerate(settled(module.inserts), 1))
    return structs.replace(module, inserts=inserts, pins=settled(module.pins), blocks=settled(module.blocks))


def _rods(section: Section) -> tuple[tuple[Rod, ...], Mask]:
    """The faint rods, and the images that show them."""
    rod_filter = RodFilter(section, (0.0, 0.0), _ROD_DIAMETERS_MM)
    shown = np.ones(len(section.hu), dtype=bool)
    if not (blobs := find_blobs(rod_filter, rod_filter.mean(shown))):
        return (), ~shown
    maps = (rod_filter.maps(image_hu) for image_hu in rod_filter.hu)
    responses = np.array(
        [sum(b.z**2 * each.at(b.diameter_mm, b.xy_mm[None])[0] / b.contrast_hu for b in blobs) for each in maps]
    )
    smooth = ndimage.median_filter(responses, 3, mode="nearest")
    shown = smooth > 0.5 * np.median(smooth[smooth > 0.5 * smooth.max()])
    centre_mm = section.centres_mm[shown].mean(axis=0)
    rods = (
        Rod(
            diameter_mm=blob.diameter_mm,
            contrast_hu=round(blob.contrast_hu) or _tenths(blob.contrast_hu),
            **_place(blob.xy_mm - centre_mm),
        )
        for blob in find_blobs(rod_filter, rod_filter.mean(shown))
    )
    return tuple(rods), shown


def _marks(section: Section) -> Findings:
    module = section.module
    marks = [
        *((insert.material, insert.xy_mm, insert.diameter_mm) for insert in module.inserts),
        *(("pin", pin.xy_mm, pin.diameter_mm + 2) for pin in module.pins),
        *(("block", block.xy_mm, float(np.hypot(block.length_mm, block.width_mm))) for block in module.blocks),
        *((rod.name, rod.xy_mm, rod.diameter_mm + 2) for rod in module.rods if rod.xy_mm),
        *([("core", (0.0, 0.0), module.core_mm)] if module.core_mm else []),
    ]
    return Findings(rois=tuple(circle(section, label, places_mm(section, xy_mm), size) for label, xy_mm, size in marks))


def _place(xy_mm: Floats) -> dict[str, Any]:
    radius_mm = _tenths(np.hypot(*xy_mm))
    on_axis = radius_mm < 2
    return {
        "radius_mm": 0.0 if on_axis else radius_mm,
        "angle_deg": 0.0 if on_axis else _tenths(np.degrees(np.arctan2(xy_mm[1], xy_mm[0])) % 360),
    }


def _tenths(value: float) -> float:
    return round(float(value), 1)
