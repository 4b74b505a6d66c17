"""Slice width, distances, and how the phantom was set down."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from qadaemon.analysis.background import spread_over
from qadaemon.analysis.places import central_images, circle, places_mm, pose_in, require_in_field, sections_with
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.jackknife import jackknife_half_width
from qadaemon.metrics.points import REACH_MM, find_spot
from qadaemon.metrics.ramps import Trace, full_width_mm, sensitivity_profile, trace_ramp
from qadaemon.model.arrays import Floats, Ints
from qadaemon.model.phantom import Bead, Pin
from qadaemon.model.results import Curve, Findings, Measurement
from qadaemon.model.scene import Scene, Section

_MOST_RAMP_IMAGES = 24
_LEAST_SPOT_SNR = 6.0
_SHORTEST_AXIS_MM = 15.0


def measure_slice_width(scene: Scene, found: Findings) -> Findings:
    """The width of the sensitivity profile over all ramps, and the table position of their module's centre."""
    section = sections_with(scene, lambda module: module.ramps, "ramps")[0]
    cuts = list(_cuts(section, scene.session.protocol.thickness_mm or 2.5))
    if not cuts:
        raise NotMeasurableError("No slice shows the ramps whole and above the noise. Scan through their middle.")
    z_mm, profiles = sensitivity_profile([trace for *_, trace in cuts])
    width = Measurement(
        metric="slice_width",
        target="ramps",
        method="fwhm",
        value=full_width_mm(z_mm, profiles.sum(axis=0)),
        unit="mm",
        version=2 if any(ramp.gap_mm for ramp in section.module.ramps) else 1,
    ).within(jackknife_half_width(lambda profile: full_width_mm(z_mm, profile), profiles))
    table_mm, depths = np.array([cut[:2] for cut in cuts]).T
    # The images tell which way z runs; one slice alone cannot, and then a mirrored phantom is one turned end for end.
    reverse = np.cov(table_mm, depths)[0, 1] < 0 if np.ptp(table_mm) > 0.5 else section.pose.mirrored
    centre = _setup("position", "z", float(np.median(table_mm + depths if reverse else table_mm - depths)), "mm")
    shown = np.flatnonzero(np.abs(z_mm) < 1.5 * width.value + 1)[::5]
    curve = Curve(
        kind="slice-profile",
        target="ramps",
        method="fwhm",
        x=z_mm[shown],
        y=profiles.sum(axis=0)[shown] / profiles.sum(axis=0).max(),
        x_label="z (mm)",
        y_label="Sensitivity",
    )
    return Findings(measurements=(width, centre), curves=(curve,))


def measure_distances(scene: Scene, found: Findings) -> Findings:
    """The mean distance from each pin or bead to the next, and the largest error of any."""
    section = sections_with(scene, lambda m: len(m.pins) > 1 or len(m.beads) > 1, "distance markers")[0]
    pins = len(section.module.pins) > 1
    markers: Sequence[Pin | Bead] = section.module.pins if pins else section.module.beads
    for marker in markers:
        require_in_field(section, marker.xy_mm, REACH_MM, "a distance marker")
    images: Ints = central_images(section, 5)[:8] if pins else np.arange(len(section.hu))
    sightings = [places for image in images if (places := _markers_mm(section, image, markers)) is not None]
    if not sightings:
        raise NotMeasurableError("No slice shows all of the distance markers above the noise.")
    places = np.array([*sightings, [marker.xy_mm for marker in markers]])
    lengths_mm = np.linalg.norm(places - np.roll(places, 1, axis=1), axis=-1)
    errors_mm = lengths_mm[:-1].mean(axis=0) - lengths_mm[-1]
    mean = Measurement(
        metric="distance",
        target="pins" if pins else "beads",
        method="centroid",
        value=float(lengths_mm[:-1].mean()),
        unit="mm",
        headline=False,
        note=f"Nominally {lengths_mm[-1].mean():.1f} mm.",
    )
    error = replace(mean, metric="distance_error", value=float(errors_mm[np.abs(errors_mm).argmax()]), note="")
    rois = tuple(circle(section, "", places_mm(section, marker.xy_mm), marker.diameter_mm + 4) for marker in markers)
    return Findings(measurements=(mean, error), rois=rois)


def measure_position(scene: Scene, found: Findings) -> Findings:
    """The phantom's centre from the rotation axis, its roll and its tilt, as far as the images show them."""
    section = scene.sections[0]
    module, pose = section.module, section.pose
    turned = module.inserts or module.bars or module.blocks or module.rods or len(module.beads) > 1
    if not (turned or section.diameter_mm):
        raise NotMeasurableError("The phantom's outline is not in view.")
    axis_mm = scene.session.scans[section.scan[0]].axis_mm
    note = "" if axis_mm else "From the image's centre: the headers do not give the rotation axis."
    offsets_mm = pose.xy_mm - (axis_mm or (0, 0))
    measurements = [
        replace(_setup("position", name, mm, "mm"), note=note) for name, mm in zip("xy", offsets_mm, strict=True)
    ]
    if turned:
        measurements.append(_setup("roll", "phantom", pose.roll_deg, "deg"))
    outlined = [each for each in scene.sections if each.diameter_mm]
    if outlined and np.ptp(z_mm := np.concatenate([each.z_mm for each in outlined])) >= _SHORTEST_AXIS_MM:
        slopes = np.polyfit(z_mm - z_mm.mean(), np.concatenate([each.centres_mm for each in outlined]), 1)[0]
        measurements.append(_setup("tilt", "phantom", np.degrees(np.arctan(np.hypot(*slopes))), "deg"))
    return Findings(measurements=tuple(measurements))


def _cuts(section: Section, thickness_mm: float) -> Iterator[tuple[float, float, Trace]]:
    """Each whole trace, with its slice's table position and that slice's distance from the module's centre."""
    ramps = section.module.ramps
    for image in spread_over(section, _MOST_RAMP_IMAGES).tolist():
        pose = pose_in(section, image)
        traces = (
            trace_ramp(section.hu[image], section.grid, section.field, pose, ramp, thickness_mm) for ramp in ramps
        )
        whole = [
            (trace.along_mm / r.slope, trace) for r, trace in zip(ramps, traces, strict=True) if trace and trace.whole
        ]
        depths_mm = [depth_mm for depth_mm, _ in whole]
        # A speck in the noise is in one ramp only. Those of a tilted phantom differ by up to 4 mm.
        if len(whole) >= min(2, len(ramps)) and np.ptp(depths_mm) < 6:
            yield from ((section.z_mm[image], float(np.mean(depths_mm)), trace) for _, trace in whole)


def _setup(metric: str, target: str, value: float, unit: str) -> Measurement:
    """A figure of the set-up, which says nothing about the scanner and so joins no trend."""
    return Measurement(
        metric=metric, target=target, method="pose", value=float(value), unit=unit, headline=False, trended=False
    )


def _markers_mm(section: Section, image: int, markers: Sequence[Pin | Bead]) -> Floats | None:
    places = []
    for marker in markers:
        spot = find_spot(section.hu[image], section.grid, places_mm(section, marker.xy_mm)[image], marker.diameter_mm)
        if spot is None or spot.snr < _LEAST_SPOT_SNR:
            return None
        places.append(spot.xy_mm)
    return np.array(places)
