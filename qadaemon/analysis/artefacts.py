"""The artefact check of every slice."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from qadaemon.analysis.background import clear_of_rods, plain_sections
from qadaemon.analysis.montage import Image, montage
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.artefact import Artefact
from qadaemon.metrics.centre_spot import find_centre_spots
from qadaemon.metrics.rings import find_rings
from qadaemon.metrics.roc import Z95
from qadaemon.metrics.streaks import find_streaks
from qadaemon.model.arrays import Mask
from qadaemon.model.phantom import Bars, Insert
from qadaemon.model.pixels import block_means, coarse_grid, coarse_images
from qadaemon.model.results import Curve, Findings, Measurement, missing
from qadaemon.model.scene import Scene, Section

_METHOD = "matched-filter"
_RIM_MM = 8.0
"""Next to air, the kernel and the beam-hardening correction draw rings of their own."""
_STREAK_PIXEL_MM = 3.0
_NEAR_AXIS_MM = 3.0
_CROSSING_MM, _SHADOW_SHARE = 12.0, 0.005
"""The shadows between a circle of dense objects cross in its middle, and outline a polygon further out."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class _Checked:
    section: Section
    rings: Sequence[Artefact]
    streaks: Sequence[Artefact] = ()
    limit: Curve | None = None


def measure_artefacts(scene: Scene, found: Findings) -> Findings:
    """The strongest ring and the strongest streak, each zero where there is none."""
    plain = plain_sections(scene)
    checks = [_check_plain(scene, section) for section in plain]
    for section in scene.stretches:
        # Objects can leave too little of the material, and then the count of images says so.
        with suppress(NotMeasurableError):
            checks.append(_check_stretch(scene, section))
    if not checks:
        raise NotMeasurableError("Too little uniform material is in view.")
    rings = [(each.section, ring) for each in checks for ring in each.rings]
    streaks = [(each.section, streak) for each in checks for streak in each.streaks]
    images = [Image(each.section, index) for each in checks for index in range(len(each.section.hu))]
    kinds = {Image(section, each.image): each.kind for section, each in (*streaks, *rings) if each.image is not None}
    findings = Findings(
        measurements=(_strongest("ring_amplitude", rings, len(images)),),
        curves=(checks[0].limit,) if checks[0].limit else (),
        pictures=(montage(images, kinds, flagged=bool(rings or streaks)),),
    )
    if not plain:
        return findings + missing("streak_amplitude", "Objects cast streaks, and no part without them was scanned.")
    count = sum(len(section.hu) for section in plain)
    return findings + Findings(measurements=(_strongest("streak_amplitude", streaks, count),))


def _check_plain(scene: Scene, section: Section) -> _Checked:
    clear, grid, module = _clear(scene, section), section.grid, section.module
    search = find_rings(section.hu, grid, clear, scene.axis_mm(section))
    # The real module may hold more rods than its definition places, and a circle of them looks like a band.
    least_hu = max((abs(rod.contrast_hu) / 2 for rod in module.rods if module.core_mm), default=0)
    rings = [each for each in (*search.artefacts, *_spots(scene, section)) if abs(each.amplitude_hu) > least_hu]
    coarse = coarse_grid(grid, _STREAK_PIXEL_MM)
    streaks = find_streaks(coarse_images(section.hu, grid, coarse), coarse, block_means(clear, grid, coarse) > 0.99)
    # A strong ring shows along its tangents too.
    rings_hu = {ring.image: abs(ring.amplitude_hu) for ring in rings}
    limit = Curve(
        kind="ring-limit",
        target="background",
        method=_METHOD,
        x=search.radii_mm[::8],
        y=search.limit_hu[::8],
        x_label="Radius (mm)",
        y_label="Faintest ring found in one image (HU)",
    )
    own = [each for each in streaks if abs(each.amplitude_hu) > rings_hu.get(each.image, 0)]
    return _Checked(section=section, rings=rings, streaks=own, limit=limit)


def _check_stretch(scene: Scene, section: Section) -> _Checked:
    module = section.module
    things: tuple[Insert | Bars, ...] = (*module.inserts, *module.bars)
    clear = _clear(scene, section) & ~section.grid.disc(section.pose.xy_mm, _CROSSING_MM)
    search = find_rings(section.hu, section.grid, clear, scene.axis_mm(section), amid_objects=True)
    least_hu = _SHADOW_SHARE * max((abs(module.contrast_hu(thing)) for thing in things), default=0)
    return _Checked(section=section, rings=[each for each in search.artefacts if abs(each.amplitude_hu) > least_hu])


def _clear(scene: Scene, section: Section) -> Mask:
    grid, clear = section.grid, clear_of_rods(section)
    if diameter_mm := section.diameter_mm or scene.phantom.diameter_mm:
        clear = clear & grid.disc(section.pose.xy_mm, diameter_mm / 2 - _RIM_MM)
    # An outline that was not found may lie just beyond the field.
    return clear if section.diameter_mm else clear & grid.disc((0, 0), grid.radius_of_mm(section.field) - _RIM_MM)


def _spots(scene: Scene, section: Section) -> tuple[Artefact, ...]:
    """Not sought where an object of the phantom's own lies on the rotation axis."""
    module, axis_mm = section.module, scene.axis_mm(section)
    own_mm = section.pose.phantom_from_image(np.array(axis_mm))
    for thing in (*module.discs, *module.beads, *module.rods):
        if thing.xy_mm and np.hypot(*(own_mm - thing.xy_mm)) < thing.diameter_mm / 2 + _NEAR_AXIS_MM:
            return ()
    return find_centre_spots(section.hu, section.grid, section.field, axis_mm)


def _strongest(metric: str, artefacts: Sequence[tuple[Section, Artefact]], images: int) -> Measurement:
    none = Measurement(
        metric=metric,
        target="background",
        method=_METHOD,
        value=0.0,
        unit="HU",
        headline=metric == "ring_amplitude",
        note=f"None found. Images checked: {images}.",
    )
    if not artefacts:
        return none
    section, worst = max(artefacts, key=lambda each: each[1].least_hu)
    where = "in the mean of the images"
    if worst.image is not None:
        count = len({(within, each.image) for within, each in artefacts if each.image is not None})
        where = f"at z = {round(section.z_mm[worst.image], 1):g} mm. Images with one: {count} of {images}"
    shade = "Bright" if worst.amplitude_hu > 0 else "Dark"
    distance = "on" if worst.kind == "spot" else f"{worst.distance_mm:.0f} mm from"
    centre = "the image's centre" if worst.kind == "streak" else "the rotation axis"
    note = f"{shade} {worst.kind} {distance} {centre}, {where}."
    return replace(none, value=abs(worst.amplitude_hu), headline=True, note=note).within(Z95 * worst.error_hu)
