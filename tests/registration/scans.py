"""Small simulated scans, and changes that can be made to any session."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from qadaemon.analysis.session import scenes_of
from qadaemon.model.pose import Pose
from qadaemon.simulation.scan import simulate_session
from qadaemon.simulation.setup import Imaging, Placement

ASKEW = Pose(x_mm=3.3, y_mm=-5.1, roll_deg=37)


def scan(phantom, z_mm, *, pose=ASKEW, seed=0, scans=1, placement=None, **imaging):
    imaging = Imaging(**{"fov_mm": 240, "matrix": 320} | imaging)
    z_mm = np.sort(np.array(z_mm, dtype=float) * (-1 if pose.mirrored else 1))
    placement = Placement(pose=pose, **placement or {})
    return simulate_session(
        phantom, imaging, z_mm=z_mm, rng=np.random.default_rng(seed), scans=scans, placement=placement
    )


def in_turn(*sessions):
    return replace(sessions[0], scans=tuple(volume for session in sessions for volume in session.scans))


def changed(session, change):
    """``change`` takes a volume and returns its new pixels."""
    volumes = (
        replace(each, hu=np.where(each.in_field, change(each), -1000).astype(np.float32)) for each in session.scans
    )
    return replace(session, scans=tuple(volumes))


def only(session, *z_mm):
    """The slices nearest these positions."""
    volume = session.scans[0]
    kept = np.unique(np.abs(volume.z_mm[:, None] - z_mm).argmin(axis=0))
    return replace(session, scans=(replace(volume, hu=volume.hu[kept], z_mm=volume.z_mm[kept]),))


def end_for_end(session):
    volumes = (
        replace(each, hu=each.hu[::-1, :, ::-1].copy(), z_mm=-each.z_mm[::-1], in_field=each.in_field[:, ::-1])
        for each in session.scans
    )
    return replace(session, scans=tuple(volumes))


def moved(session, *, roll_deg=0.0, x_mm=0.0, tilt_deg=0.0):
    """Resampled with cubic splines, which barely blur."""

    def change(volume):
        centre = (np.array(volume.hu.shape[1:]) - 1) / 2
        cos, sin = np.cos(np.radians(roll_deg)), np.sin(np.radians(roll_deg))
        matrix = np.array([[cos, -sin], [sin, cos]])
        rises_mm = (volume.z_mm - volume.z_mm.mean()) * np.tan(np.radians(tilt_deg))
        shifts = (np.array([rise_mm, x_mm]) / volume.grid.dx_mm for rise_mm in rises_mm)
        return np.array(
            [
                ndimage.affine_transform(image, matrix, centre - matrix @ (centre + shift), cval=-1000)
                for image, shift in zip(volume.hu, shifts, strict=True)
            ]
        )

    return changed(session, change)


def within_field(session, fov_mm):
    field = session.grid.radii_mm(0, 0) < fov_mm / 2
    return changed(
        replace(session, scans=tuple(replace(v, in_field=v.in_field & field) for v in session.scans)), lambda v: v.hu
    )


def with_bubble(session, x_mm, y_mm, diameter_mm):
    air = np.clip((diameter_mm / 2 - session.grid.radii_mm(x_mm, y_mm)) / 1.0 + 0.5, 0, 1)
    return changed(session, lambda volume: volume.hu - air * (volume.hu + 1000))


def with_noise(session, sd_hu, seed=0):
    """Independent from pixel to pixel."""
    rng = np.random.default_rng(seed)
    return changed(session, lambda volume: volume.hu + sd_hu * rng.standard_normal(volume.hu.shape, dtype=np.float32))


def with_streaks(session, *lines, hu):
    """Each line is (angle of its normal in degrees, distance from the centre in mm), and 2 mm wide."""
    grid = session.grid
    across_mm = [grid.x_mm * np.cos(np.radians(a)) + grid.y_mm[:, None] * np.sin(np.radians(a)) - d for a, d in lines]
    return changed(session, lambda volume: volume.hu + hu * sum(np.abs(mm) < 1 for mm in across_mm))


def on_couch(session, top_mm):
    below = (session.grid.y_mm[:, None] > top_mm) & (session.grid.y_mm[:, None] < top_mm + 12)
    return changed(session, lambda volume: np.where(below, np.maximum(volume.hu, 200), volume.hu))


def recognised(session, phantoms, **options):
    scenes = scenes_of(session, phantoms, **options)
    return scenes[0].phantom.id if scenes else None


def measured(result, metric, target=None, method=None):
    [found] = [
        m
        for m in result.measurements
        if m.metric == metric and target in (None, m.target) and method in (None, m.method)
    ]
    return found


def ct_numbers(result):
    return {m.target: m.value for m in result.measurements if m.metric == "ct_number" and m.method == "insert"}


def reason(result, metric):
    return " ".join(each.reason for each in result.not_measured if each.metric == metric)
