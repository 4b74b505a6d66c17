"""CT number, noise and uniformity of a uniform section."""

import numpy as np

from qadaemon.analysis.background import clear_of_rods, noise_section, spread_over
from qadaemon.analysis.places import circle, target_in
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.roi import disc_statistics, mean_half_width
from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.pixels import directions
from qadaemon.model.results import Findings, Measurement
from qadaemon.model.scene import Scene, Section

_ROI_MM = 2 * float(np.sqrt(400 / np.pi))
_NOISE_ROI_SHARE = 0.4
_EDGE_ROI_SHARE = 0.72
"""Of the usable radius: 52 mm in a Catphan, 70 mm in an ACR phantom."""
_CLOCK = ("3 o'clock", "6 o'clock", "9 o'clock", "12 o'clock")
_MOST_IMAGES = 100


def measure_noise(scene: Scene, found: Findings) -> Findings:
    """The CT number of the central 400 mm², and the noise in the central 40% of the diameter. Means over slices."""
    findings = Findings()
    for section in _sections(scene):
        clear, method = clear_of_rods(section), "roi" if section.module.uniform else "between-rods"
        outer_mm = section.diameter_mm or scene.phantom.diameter_mm or 2 * section.grid.radius_of_mm(section.usable)
        diameter_mm = _NOISE_ROI_SHARE * outer_mm
        images = [section.hu[image] for image in spread_over(section, _MOST_IMAGES)]
        centres_mm = section.centres_mm[spread_over(section, _MOST_IMAGES)]
        noise = disc_statistics(images, section.grid, centres_mm, diameter_mm, clear)
        target = target_in(scene, section, "background")
        measurements = [_mean("noise_sd", target, method, noise.sd_hu, note=noise.note)]
        rois = [circle(section, "noise", section.centres_mm, diameter_mm)]
        if section.module.uniform or scene.sections == (section,):
            size_mm = _central_roi_mm(section, clear)
            centre = disc_statistics(section.hu, section.grid, section.centres_mm, size_mm, clear)
            note = centre.note or ("The ROI goes round a bubble or a rod." if size_mm > _ROI_MM else "")
            target = target_in(scene, section, section.module.material)
            measurements.insert(0, _mean("ct_number", target, method, centre.mean_hu, note=note))
            rois.append(circle(section, section.module.material, section.centres_mm, size_mm))
        findings += Findings(measurements=tuple(measurements), rois=tuple(rois))
    return findings


def measure_uniformity(scene: Scene, found: Findings) -> Findings:
    """How far the worst of four edge ROIs lies from the centre, and the worst slice from the others."""
    findings = Findings()
    for section in _sections(scene):
        if not section.module.uniform and scene.sections != (section,):
            raise NotMeasurableError("No uniform part of the phantom was scanned.")
        clear, target = clear_of_rods(section), target_in(scene, section, "background")
        centre_hu = disc_statistics(
            section.hu, section.grid, section.centres_mm, _central_roi_mm(section, clear), clear
        ).mean_hu
        steps_hu, rois = {}, []
        for clock, centres_mm in _edge_places(section, clear).items():
            steps_hu[clock] = disc_statistics(section.hu, section.grid, centres_mm, _ROI_MM, clear).mean_hu - centre_hu
            rois.append(circle(section, clock, centres_mm, _ROI_MM))
        worst = max(steps_hu, key=lambda clock: abs(steps_hu[clock].mean()))
        step_hu = float(steps_hu[worst].mean())
        measurement = Measurement(
            metric="uniformity",
            target=target,
            method="roi",
            value=abs(step_hu),
            unit="HU",
            headline=target == "background",
            note=f"The ROI at {worst} reads {step_hu:+.1f} HU against the centre.",
        ).within(mean_half_width(steps_hu[worst]))
        findings += Findings(measurements=(measurement, *_slice_spread(section, target, centre_hu)), rois=tuple(rois))
    return findings


def _sections(scene: Scene) -> list[Section]:
    """The section in which noise is studied, and its like in the other sizes of a stepped phantom."""
    first = noise_section(scene)
    others = (section for section in scene.sections if section.module.uniform and scene.phantom.other_diameters_mm)
    return list({target_in(scene, section, ""): section for section in (first, *others)}.values())


def _mean(metric: str, target: str, method: str, values_hu: Floats, *, note: str) -> Measurement:
    return Measurement(
        metric=metric,
        target=target,
        method=method,
        value=float(values_hu.mean()),
        unit="HU",
        headline="@" not in target,
        note=note,
    ).within(mean_half_width(values_hu))


def _slice_spread(section: Section, target: str, centre_hu: Floats) -> list[Measurement]:
    """A mean over slices hides one faulty detector row; this does not."""
    if len(centre_hu) < 3:
        return []
    departures_hu = centre_hu - np.median(centre_hu)
    worst = int(np.abs(departures_hu).argmax())
    note = f"The slice at z = {round(section.z_mm[worst], 1):g} mm reads {departures_hu[worst]:+.1f} HU off the median."
    value = float(abs(departures_hu[worst]))
    return [
        Measurement(
            metric="slice_spread", target=target, method="roi", value=value, unit="HU", headline=False, note=note
        )
    ]


def _central_roi_mm(section: Section, clear: Mask) -> float:
    """Wider where a bubble or a rod lies on the axis, so that the ring round it still has the usual area."""
    grid = section.grid
    x_mm, y_mm = grid.x_mm - section.pose.x_mm, grid.y_mm - section.pose.y_mm
    columns, rows = np.abs(x_mm) < 2 * _ROI_MM, np.abs(y_mm) < 2 * _ROI_MM
    radii_mm = np.sort(np.hypot(x_mm[columns], y_mm[rows, None])[clear[np.ix_(rows, columns)]])
    wanted = round(np.pi * _ROI_MM**2 / 4 / (grid.dx_mm * grid.dy_mm))
    if len(radii_mm) <= wanted:
        raise NotMeasurableError("The centre of the phantom is hidden or out of view.")
    return float(2 * radii_mm[wanted]) if 2 * radii_mm[wanted] > _ROI_MM + grid.dx_mm else _ROI_MM


def _edge_places(section: Section, clear: Mask) -> dict[str, Floats]:
    """The edge ROIs' centres in each image. One that a bubble or the field's rim cuts moves round until it is clear."""
    grid, usable_mm = section.grid, section.grid.radius_of_mm(section.usable)
    radius_mm = min(_EDGE_ROI_SHARE * usable_mm, usable_mm - _ROI_MM / 2)
    if radius_mm < _ROI_MM / 2:
        raise NotMeasurableError("Too little of the phantom is in view for edge ROIs.")
    ring_mm, probes_mm = directions(72) * radius_mm, directions(12) * _ROI_MM / 2.5
    index = np.rint(grid.index_from_image(section.centres_mm.mean(axis=0) + ring_mm[:, None] + probes_mm)).astype(int)
    rows, columns = index[..., 0].clip(0, grid.rows - 1), index[..., 1].clip(0, grid.columns - 1)
    free = clear[rows, columns].mean(axis=1) > 0.7
    places = {}
    for quarter, clock in enumerate(_CLOCK):
        nearby = [(18 * quarter + turn) % 72 for turn in sorted(range(-8, 9), key=abs)]
        if (step := next((step for step in nearby if free[step]), None)) is not None:
            places[clock] = section.centres_mm + ring_mm[step]
    if len(places) < 2:
        raise NotMeasurableError("The edge ROIs lie outside the field of view.")
    return places
