"""The CT numbers of the inserts with their linearity, and the contrast-to-noise ratio of the largest rods."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qadaemon.analysis.background import clear_of_rods
from qadaemon.analysis.places import central_images, circle, is_in_field, places_mm, sections_with, target_in
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.roi import DiscStatistics, disc_statistics, mean_half_width
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.phantom import Insert, Rod
from qadaemon.model.pixels import directions, sample
from qadaemon.model.results import Findings, Measurement, missing
from qadaemon.model.scene import Scene, Section

_INSERT_ROI_MM, _ROD_ROI_MM = 20.0, 2 * float(np.sqrt(100 / np.pi))
_ROI_SHARE = 0.8
"""Of a small object's diameter: its blurred edge stays out."""
_CENTRAL_MM = 5.1
_FILLED_HU = 30.0
_PARTIAL_VOLUME_HU = 25.0
_FACE_HU, _FACE_SHARE = 10.0, 0.03
"""Near a face, scatter and the neighbour move an insert of a real phantom by up to this, plus this share of its HU."""
_CUT = "The field of view cuts or hides these inserts, so they were not checked: {}."
_OFF_CENTRE = "These slices may lie near a face of their module, and read off. Scan through its middle."


def measure_inserts(scene: Scene, found: Findings) -> Findings:
    """Each insert's CT number in the slices within 5 mm of its module's centre, which the ramps give."""
    if found.value("ct_number") is not None and not any(module.inserts for module in scene.phantom.modules):
        return missing("linearity", "This phantom has no inserts.")
    findings, named, cut = Findings(), set(), []
    for section in sections_with(scene, lambda module: module.inserts, "inserts"):
        middle_mm = found.value("position", "z") if section.module.ramps else None
        images = central_images(section, _CENTRAL_MM, middle_mm)
        central = _is_central(section, images, middle_mm)
        values_hu: dict[Insert, float] = {}
        for insert in section.module.inserts:
            target = target_in(scene, section, insert.material)
            target += f"@{section.module.name}" if target in named else ""
            named.add(target)
            # One side of an insert reads a few HU off its whole.
            if not is_in_field(section, insert.xy_mm, _roi_mm(insert) / 2):
                findings += missing("ct_number", f"{target}: The field of view cuts or hides this insert.")
                cut.append(target)
                continue
            try:
                findings += (reading := _ct_number(section, images, insert, target, central=central))
                values_hu[insert] = reading.measurements[0].value
            except NotMeasurableError as error:
                findings += missing("ct_number", f"{target}: {error}")
        _check_inside(section, values_hu, ramps_seen=found.value("slice_width") is not None)
        if not findings.value("linearity"):
            findings += _linearity({each: hu for each, hu in values_hu.items() if not each.optional}, central=central)
    # Else a pass would seem to speak for these too.
    return findings + Findings(notes=(_CUT.format(", ".join(cut)),)) if cut else findings


def measure_cnr(scene: Scene, found: Findings) -> Findings:
    """(rod − background) / background noise in each slice, averaged, for the widest rod of each contrast."""
    section = sections_with(scene, lambda module: any(rod.xy_mm for rod in module.rods), "low-contrast rods")[0]
    placed = sorted((rod for rod in section.module.rods if rod.xy_mm), key=lambda rod: rod.diameter_mm)
    widest = [rod for rod in {rod.contrast_hu: rod for rod in placed}.values() if rod.diameter_mm >= 9]
    if not widest:
        raise NotMeasurableError("No rod is wide enough for an ROI.")
    findings, clear = Findings(), clear_of_rods(section)
    for rod in sorted(widest, key=lambda rod: (-rod.diameter_mm, -abs(rod.contrast_hu))):
        findings += _cnr(section, rod, clear, headline=not findings.measurements and rod.diameter_mm >= 15)
    return findings


def _roi_mm(insert: Insert) -> float:
    return min(_INSERT_ROI_MM, _ROI_SHARE * insert.diameter_mm)


def _is_central(section: Section, images: Ints, middle_mm: float | None) -> bool:
    """Whether these images lie at the ramps' middle or, if those are unseen, amid half the module or more."""
    if not section.module.ramps:
        return True
    if middle_mm is None and np.ptp(section.z_mm) >= (section.module.length_mm or 0) / 2:
        middle_mm = float(np.median(section.z_mm))
    return middle_mm is not None and bool(abs(section.z_mm[images[0]] - middle_mm) < _CENTRAL_MM)


def _ct_number(section: Section, images: Ints, insert: Insert, target: str, *, central: bool) -> Findings:
    centres_mm, size_mm = places_mm(section, insert.xy_mm)[images], _roi_mm(insert)
    disc = disc_statistics(section.hu.only(images), section.grid, centres_mm, size_mm, section.field)
    value_hu = float(disc.mean_hu.mean())
    if insert.optional and abs(value_hu - insert.hu) > _FILLED_HU:
        raise NotMeasurableError(f"Its place reads {value_hu:.0f} HU, so the vial is empty or missing.")
    half_width_hu, note = mean_half_width(disc.mean_hu), disc.note
    if not central:
        half_width_hu = (half_width_hu or 0) + _FACE_HU + _FACE_SHARE * abs(value_hu)
        note = f"{note} {_OFF_CENTRE}".strip()
    measurement = Measurement(
        metric="ct_number",
        target=target,
        method="insert",
        value=value_hu,
        unit="HU",
        headline="@" not in target,
        trended=central,
        note=note,
    ).within(half_width_hu)
    return Findings(measurements=(measurement,), rois=(circle(section, insert.material, centres_mm, size_mm),))


def _check_inside(section: Section, values_hu: dict[Insert, float], *, ramps_seen: bool) -> None:
    """Of so few slices even the best may reach out of the module, unless it shows the ramps."""
    if ramps_seen or len(np.unique(section.z_mm)) > 2:
        return
    # Air gives a neighbour's share away. Where the field cuts that insert, nothing does.
    air_hu = min((values_hu.get(each, 0) for each in section.module.inserts if each.hu <= -1000), default=-1000)
    lost_hu = section.module.background_hu - np.median(section.hu[0][section.usable])
    if air_hu > -950 or lost_hu > _PARTIAL_VOLUME_HU:
        raise NotMeasurableError("The slice seems to reach out of the module. Scan through its middle.")


def _linearity(values_hu: dict[Insert, float], *, central: bool) -> Findings:
    """The straight line of measured against nominal CT number."""
    nominal_hu, measured_hu = np.array([insert.hu for insert in values_hu]), np.array(list(values_hu.values()))
    if len(set(nominal_hu)) < 3:
        return missing("linearity", "It needs three materials.")
    r_squared = float(np.corrcoef(nominal_hu, measured_hu)[0, 1] ** 2)
    fit = Measurement(
        metric="linearity", target="inserts", method="r-squared", value=r_squared, headline=False, trended=central
    )
    slope = replace(
        fit, metric="contrast_scale", method="slope", value=float(np.polyfit(nominal_hu, measured_hu, 1)[0])
    )
    return Findings(measurements=(fit, slope))


def _cnr(section: Section, rod: Rod, clear: Mask, *, headline: bool) -> Findings:
    size_mm, centres_mm = min(_ROD_ROI_MM, _ROI_SHARE * rod.diameter_mm), places_mm(section, rod.xy_mm or (0, 0))
    beside_mm = _beside(section, rod, size_mm, clear)
    inside = disc_statistics(section.hu, section.grid, centres_mm, size_mm, section.usable)
    sides: Sequence[DiscStatistics] = [
        disc_statistics(section.hu, section.grid, mm, size_mm, clear) for mm in beside_mm
    ]
    noise_hu = float(np.sqrt(np.mean([side.sd_hu**2 for side in sides]))) + 1e-6
    contrasts_hu = (inside.mean_hu - np.mean([side.mean_hu for side in sides], axis=0)) * np.sign(rod.contrast_hu)
    measurement = Measurement(
        metric="cnr",
        target=rod.name,
        method="roi",
        value=float(contrasts_hu.mean() / noise_hu),
        headline=headline,
        note=f"Contrast {contrasts_hu.mean():.1f} HU, noise {noise_hu:.1f} HU.",
    ).within(mean_half_width(contrasts_hu / noise_hu))
    rois = [circle(section, "", mm, size_mm) for mm in beside_mm] if headline else []
    return Findings(measurements=(measurement,), rois=tuple(rois))


def _beside(section: Section, rod: Rod, size_mm: float, clear: Mask) -> list[Floats]:
    """The nearest free places on each side of the rod at its own radius, where cupping is the same."""
    places = []
    for way in (1, -1):
        for turn_deg in range(2, 40, 2):
            angle = np.radians((rod.angle_deg or 0) + way * turn_deg)
            centres_mm = places_mm(
                section, ((rod.radius_mm or 0) * np.cos(angle), (rod.radius_mm or 0) * np.sin(angle))
            )
            probes_mm = centres_mm.mean(axis=0) + np.concatenate([directions(16) * size_mm / 2, [[0, 0]]])
            if (sample(clear, section.grid, probes_mm) > 0.99).all():
                places.append(centres_mm)
                break
    if not places:
        raise NotMeasurableError(f"There is no free background beside the rod {rod.name}.")
    return places
