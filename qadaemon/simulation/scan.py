"""Whole simulated sessions."""

from collections.abc import Iterable
from datetime import timedelta

import numpy as np

from qadaemon.model.acquisition import Protocol
from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Phantom
from qadaemon.model.session import Session, Volume
from qadaemon.simulation.noise import simulate_noise
from qadaemon.simulation.paint import AIR_HU, paint
from qadaemon.simulation.setup import Console, Imaging, Placement

_CTDI_VOL_MGY_PER_MAS = 0.08
_CENTRED, _CONSOLE = Placement(), Console()


def simulate_session(  # noqa: PLR0913
    phantom: Phantom,
    imaging: Imaging,
    *,
    z_mm: Floats,
    rng: np.random.Generator,
    scans: int = 1,
    placement: Placement = _CENTRED,
    console: Console = _CONSOLE,
) -> Session:
    """Repeat scans of a phantom that does not move, each with slices at ``z_mm``."""
    clean_hu = noise_free(phantom, imaging, z_mm, placement)
    return session_of((clean_hu + simulate_noise(imaging, z_mm, rng) for _ in range(scans)), imaging, z_mm, console)


def slice_positions_mm(count: int, step_mm: float, centre_mm: float = 0.0) -> Floats:
    """Evenly spaced table positions.

    >>> slice_positions_mm(3, 5.0)
    array([-5.,  0.,  5.])
    """
    return centre_mm + (np.arange(count) - (count - 1) / 2) * step_mm


def noise_free(phantom: Phantom, imaging: Imaging, z_mm: Floats, placement: Placement = _CENTRED) -> Floats:
    """The mean of infinitely many scans, shaped (slice, row, column)."""
    clean_hu = paint(phantom, imaging, placement, z_mm, imaging.blur_sd_mm)
    if imaging.sharpening:
        clean_hu += imaging.sharpening * (clean_hu - paint(phantom, imaging, placement, z_mm, 2 * imaging.blur_sd_mm))
    if imaging.offset_hu or imaging.cupping_hu or imaging.rings:
        # These are errors in the measured attenuation, so they spare the air.
        clean_hu += _fixed_pattern_hu(imaging) * (1 - clean_hu / AIR_HU)
    return clean_hu


def session_of(scans_hu: Iterable[Floats], imaging: Imaging, z_mm: Floats, console: Console = _CONSOLE) -> Session:
    """Wrap stacks of slices as scans made ten seconds apart."""
    grid = imaging.grid
    in_field = grid.radii_mm(0, 0) <= (imaging.fov_mm / 2 if imaging.padded else np.inf)
    volumes = tuple(
        Volume(
            hu=np.where(in_field, hu, AIR_HU).astype(np.float32, copy=False),
            z_mm=z_mm,
            grid=grid,
            in_field=in_field,
            acquired_at=console.acquired_at + timedelta(seconds=10 * index),
            axis_mm=(0.0, 0.0),
            ctdi_vol_mgy=_CTDI_VOL_MGY_PER_MAS * console.tube_current_ma,
            ctdi_phantom_mm=320,
            exposure_mas=console.tube_current_ma,
        )
        for index, hu in enumerate(scans_hu)
    )
    protocol = Protocol(
        kv=console.kv,
        tube_current_ma=console.tube_current_ma,
        rotation_s=1.0,
        thickness_mm=imaging.thickness_mm,
        fov_mm=imaging.fov_mm,
        matrix=imaging.matrix,
        kernel=console.kernel,
        algorithm=console.algorithm,
    )
    return Session(
        scanner=console.scanner, protocol=protocol, scans=volumes, role=console.role, software=console.software
    )


def _fixed_pattern_hu(imaging: Imaging) -> Floats:
    radii_mm, pixel_mm = imaging.grid.radii_mm(0, 0), imaging.grid.dx_mm
    pattern_hu = imaging.offset_hu + imaging.cupping_hu * ((radii_mm / 100) ** 2 - 1)
    for radius_mm, width_mm, amplitude_hu in imaging.rings:
        pattern_hu += amplitude_hu * np.clip((width_mm / 2 - np.abs(radii_mm - radius_mm)) / pixel_mm + 0.5, 0, 1)
    return pattern_hu.astype(np.float32)
