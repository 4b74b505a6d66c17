"""Dose, and image quality for the dose."""

from collections.abc import Callable
from statistics import fmean

import numpy as np

from qadaemon.analysis.background import clear_of_rods, noise_section, spread_over
from qadaemon.analysis.detectability import task_ttf, task_version
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics import dose_efficiency
from qadaemon.metrics.ttf import frequency_at
from qadaemon.model.results import Findings, Measurement, missing
from qadaemon.model.scene import Scene

_Q2_ROI_RADIUS_MM = float(np.sqrt(500 / np.pi))
_MOST_IMAGES = 24


def measure_dose(scene: Scene, found: Findings) -> Findings:
    """Each figure of `_FIGURES` that the images and their headers allow. Later ones build on earlier ones."""
    findings = Findings()
    for metric, target, method, unit, figure in _FIGURES:
        try:
            value = figure(scene, found + findings)
        except NotMeasurableError as error:
            findings += missing(metric, str(error))
        else:
            version = _q2_version(scene, found) if figure is _q2 else 1
            measurement = Measurement(
                metric=metric, target=target, method=method, value=value, unit=unit, version=version, headline=False
            )
            findings += Findings(measurements=(measurement,))
    return findings


def _ctdi_vol_mgy(scene: Scene, found: Findings) -> float:
    stated_mgy = [scan.ctdi_vol_mgy for scan in scene.session.scans if scan.ctdi_vol_mgy]
    if not stated_mgy:
        raise NotMeasurableError("The headers give no CTDIvol.")
    return fmean(stated_mgy)


def _water_diameter_mm(scene: Scene, found: Findings) -> float:
    section = noise_section(scene)
    grid, image = section.grid, len(section.hu) // 2
    x_mm, y_mm = section.centres_mm[image]
    # The margin takes in the blurred edge and leaves out the couch.
    reach_mm = (section.diameter_mm or np.inf) / 2 + 2
    if np.hypot(x_mm, y_mm) + reach_mm > grid.columns * grid.dx_mm / 2:
        raise NotMeasurableError("The whole phantom is not in the field of view.")
    object_hu = section.hu[image][grid.disc((x_mm, y_mm), reach_mm)]
    return dose_efficiency.water_equivalent_diameter_mm(object_hu, grid.dx_mm * grid.dy_mm)


def _ssde_mgy(scene: Scene, found: Findings) -> float:
    ctdi_vol_mgy, phantom_mm = _ctdi_vol_mgy(scene, found), scene.session.scans[0].ctdi_phantom_mm
    if phantom_mm is None:
        raise NotMeasurableError("The headers do not say whether CTDIvol is for the head or the body phantom.")
    return dose_efficiency.size_specific_dose_mgy(ctdi_vol_mgy, phantom_mm, _earlier(found, "water_diameter"))


def _threshold_hu(scene: Scene, found: Findings) -> float:
    section = noise_section(scene)
    central_third_mm = (section.diameter_mm or scene.phantom.diameter_mm or 200) / 2 / np.sqrt(3)
    region = clear_of_rods(section) & section.grid.disc(section.pose.xy_mm, central_third_mm)
    return dose_efficiency.threshold_contrast_hu(section.hu[spread_over(section, _MOST_IMAGES)], section.grid, region)


def _q2(scene: Scene, found: Findings) -> float:
    ctdi_vol_mgy, section, ttf = _ctdi_vol_mgy(scene, found), noise_section(scene), task_ttf(scene, found)
    roi = section.grid.disc(section.pose.xy_mm, _Q2_ROI_RADIUS_MM)
    if not section.usable[roi].all() or not found.value("nps_fav"):
        raise NotMeasurableError("The phantom's centre shows no uniform noise.")
    variance_hu2 = fmean(section.hu[image][roi].var(ddof=1) for image in spread_over(section, _MOST_IMAGES))
    return dose_efficiency.q2(
        ttf50_per_mm=frequency_at(0.5, ttf.x, ttf.y),
        ttf10_per_mm=frequency_at(0.1, ttf.x, ttf.y),
        noise_hu=variance_hu2**0.5,
        width_mm=found.value("slice_width") or _thickness_mm(scene),
        ctdi_vol_mgy=ctdi_vol_mgy,
    )


def _q2_version(scene: Scene, found: Findings) -> int:
    """It rises with that of the TTF, and with that of the slice width."""
    return task_version(scene, found) + sum(m.version - 1 for m in found.measurements if m.metric == "slice_width")


def _ctdev(scene: Scene, found: Findings) -> float:
    ctdi_vol_mgy = _ctdi_vol_mgy(scene, found)
    if scene.session.scans[0].ctdi_phantom_mm != 160:
        raise NotMeasurableError("CTDEV needs CTDIvol for the 16 cm head phantom, which the headers do not give.")
    return dose_efficiency.ctdev(
        threshold_hu=_earlier(found, "lcd"),
        water_diameter_mm=_earlier(found, "water_diameter"),
        width_mm=_thickness_mm(scene),
        head_ctdi_vol_mgy=ctdi_vol_mgy,
    )


def _thickness_mm(scene: Scene) -> float:
    if not scene.session.protocol.thickness_mm:
        raise NotMeasurableError("The headers give no slice thickness.")
    return scene.session.protocol.thickness_mm


def _earlier(found: Findings, metric: str) -> float:
    if not (value := found.value(metric)):
        raise NotMeasurableError(f"This needs {metric}, which was not measured.")
    return value


_FIGURES: tuple[tuple[str, str, str, str, Callable[[Scene, Findings], float]], ...] = (
    ("ctdi_vol", "scan", "header", "mGy", _ctdi_vol_mgy),
    ("water_diameter", "phantom", "aapm-220", "mm", _water_diameter_mm),
    ("ssde", "phantom", "aapm-204", "mGy", _ssde_mgy),
    ("lcd", "5mm", "statistical", "HU", _threshold_hu),
    ("q2", "background", "impact", "", _q2),
    ("ctdev", "5mm", "statistical", "", _ctdev),
)
