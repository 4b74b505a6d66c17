"""High-contrast resolution, from bar patterns and from a bead or wire."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from qadaemon.analysis.places import central_images, circle, places_mm, pose_in, require_in_field, sections_with
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.bars import bar_modulation
from qadaemon.metrics.points import REACH_MM, Spot, find_spot, point_spectrum, source_spectrum
from qadaemon.metrics.ttf import frequency_at
from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Bars, Bead
from qadaemon.model.pixels import directions, sample
from qadaemon.model.results import Curve, Findings, Measurement, missing
from qadaemon.model.scene import Scene, Section

_RESOLVED_MTF = 0.03
"""About where bars of dense material stop being seen."""
_LEAST_BAR_SNR = 4.0
_DEEPEST_DIP = 0.15
_LEAST_POINT_SNR = 12.0
_MOST_IMAGES = 12
_LEVELS = (("mtf50", 0.5), ("mtf10", 0.1))


def measure_bars(scene: Scene, found: Findings) -> Findings:
    """The finest group up to which all are resolved, and the MTF that the groups trace."""
    section = sections_with(scene, lambda module: module.bars, "bar patterns")[0]
    points, finest, limit = _resolved(section)
    resolution = Measurement(
        metric="resolution", target="bars", method="modulation", value=finest.lp_per_cm, unit="lp/cm", note=limit
    )
    frequency_per_mm, mtf = np.array([(0.0, 1.0), *points]).T
    roi = circle(
        section,
        f"{finest.lp_per_cm:.3g} lp/cm",
        places_mm(section, finest.xy_mm),
        1.5 * max(finest.length_mm, finest.width_mm),
    )
    findings = Findings(
        measurements=(resolution,), rois=(roi,), curves=(_curve("bars", "modulation", frequency_per_mm, mtf),)
    )
    brims = np.minimum(np.maximum.accumulate(mtf[1:]), np.maximum.accumulate(mtf[:0:-1])[::-1])
    for metric, level in _LEVELS:
        if (brims - mtf[1:]).max() > _DEEPEST_DIP:
            findings += missing(metric, "bars: Their MTF dips and rises, as when a slice only grazes some of them.")
        # Only between two groups: the curve is not known below the coarsest.
        elif mtf[1] > level > mtf[-1]:
            value = frequency_at(level, frequency_per_mm, mtf)
            findings += Findings(
                measurements=(replace(resolution, metric=metric, value=value, unit="1/mm", headline=False, note=""),)
            )
    return findings


def measure_point_mtf(scene: Scene, found: Findings) -> Findings:
    """The MTF of the bead or wire nearest the axis. Its interval comes from adding the noise found beside it."""
    section = sections_with(scene, lambda module: module.beads, "bead or wire")[0]
    bead, grid = min(section.module.beads, key=lambda bead: bead.radius_mm), section.grid
    target = "wire" if bead.z_mm is None else "bead"
    require_in_field(section, bead.xy_mm, REACH_MM, f"the {target}")
    sightings = list(_sightings(scene, section, bead))
    best = max((spot.snr for _, spot in sightings), default=0)
    sightings = [(image_hu, spot) for image_hu, spot in sightings if spot.snr > max(best / 2, 6)][:_MOST_IMAGES]
    if best * np.sqrt(len(sightings)) < _LEAST_POINT_SNR:
        raise NotMeasurableError(f"No slice shows the {target} well above the noise.")
    frequency_per_mm = np.arange(0, 0.5 / grid.dx_mm, 0.02)
    shifts_mm = np.concatenate([[[0, 0]], 9 * directions(6)])
    own, *noises = np.sum(
        [
            [point_spectrum(hu, grid, spot.xy_mm + shift, frequency_per_mm) for shift in shifts_mm]
            for hu, spot in sightings
        ],
        axis=0,
    )
    source = source_spectrum(frequency_per_mm, bead.diameter_mm, sphere=bead.z_mm is not None)
    spectra = [(own + noise) / source for noise in (0, *noises)]
    if min(spectrum[0] for spectrum in spectra) < 0.5 * own[0]:
        raise NotMeasurableError(f"No slice shows the {target} well above the noise.")
    findings = Findings(
        curves=(_curve(target, "point", frequency_per_mm, spectra[0] / own[0]),),
        rois=(circle(section, target, places_mm(section, bead.xy_mm), 8),),
    )
    for metric, level in _LEVELS:
        try:
            findings += Findings(measurements=(_point_figure(metric, target, level, frequency_per_mm, spectra),))
        except NotMeasurableError as error:
            findings += missing(metric, f"{target}: {error}")
    return findings


def _resolved(section: Section) -> tuple[list[tuple[float, float]], Bars, str]:
    """(frequency, MTF) up to the first group that is not resolved; the last that is; what else ended the series."""
    images = [(section.hu[i], pose_in(section, i)) for i in central_images(section, 2.6)[:_MOST_IMAGES].tolist()]
    points, finest, limit, ends = [], None, "It is the phantom's finest group.", np.array([-0.5, 0.5])
    for bars in sorted(section.module.bars, key=lambda bars: bars.lp_per_cm):
        corners_mm = section.pose.image_from_phantom(bars.points_mm(ends * bars.length_mm, ends * bars.width_mm))
        if (sample(section.field, section.grid, corners_mm) < 0.99).any():
            raise NotMeasurableError(f"The bars of {bars.lp_per_cm:g} lp/cm are outside the field of view.")
        if bars.period_mm < 2.1 * section.grid.dx_mm:
            limit = "The pixels are too large for the next group: use a smaller field of view."
            break
        modulation = bar_modulation(images, section.grid, bars)
        points.append((bars.lp_per_cm / 10, modulation.transfer(_surround_hu(section, images[0][0], bars))))
        if points[-1][1] < _RESOLVED_MTF or modulation.amplitude_hu < _LEAST_BAR_SNR * modulation.error_hu:
            limit = ""
            break
        finest = bars
    if finest is None:
        raise NotMeasurableError("Not even the coarsest bars are resolved.")
    return points, finest, limit


def _point_figure(
    metric: str, target: str, level: float, frequency_per_mm: Floats, spectra: list[Floats]
) -> Measurement:
    value, *others = (frequency_at(level, frequency_per_mm, spectrum / spectrum[0]) for spectrum in spectra)
    half_width = float(stdtrit(len(others), 0.975) * np.sqrt(np.mean((np.array(others) - value) ** 2)))
    if half_width > 0.3 * value:
        raise NotMeasurableError("The noise leaves it uncertain by over 30%. Use thinner slices or more dose.")
    measurement = Measurement(metric=metric, target=target, method="point", value=value, unit="1/mm", headline=False)
    return measurement.within(half_width)


def _sightings(scene: Scene, section: Section, bead: Bead) -> Iterator[tuple[Floats, Spot]]:
    """A bead beside thin bars is in none of their slices, so the neighbouring slices are searched too."""
    images = central_images(section, 8 if bead.z_mm is None else np.inf)
    near_mm = places_mm(section, bead.xy_mm)
    searched = [(section.hu[image], near_mm[image]) for image in images]
    if bead.z_mm:
        reach_mm = abs(bead.z_mm) + (scene.session.protocol.thickness_mm or 5) + 1
        scans = [scene.session.scans[number] for number in np.unique(section.scan)]
        searched = [
            (scan.hu[index], near_mm.mean(axis=0))
            for scan in scans
            for index in np.flatnonzero(np.abs(scan.z_mm - section.z_mm.mean()) <= reach_mm)
        ]
    for image_hu, xy_mm in searched:
        if spot := find_spot(image_hu, section.grid, xy_mm, bead.diameter_mm):
            yield image_hu, spot


def _surround_hu(section: Section, image_hu: Floats, bars: Bars) -> float:
    across_mm = (bars.width_mm / 2 + np.array([3.0, 4.0, 5.0])) * np.array([[1], [-1]])
    points_mm = bars.points_mm(np.linspace(-0.5, 0.5, 9) * bars.length_mm, across_mm.ravel())
    return float(np.median(sample(image_hu, section.grid, section.pose.image_from_phantom(points_mm))))


def _curve(target: str, method: str, frequency_per_mm: Floats, mtf: Floats) -> Curve:
    return Curve(
        kind="mtf",
        target=target,
        method=method,
        x=frequency_per_mm,
        y=mtf,
        x_label="Spatial frequency (1/mm)",
        y_label="MTF",
    )
