"""Writes simulated scans as DICOM files."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from qadaemon.dicom.write import write_session
from qadaemon.errors import InputError, UsageError
from qadaemon.service.files.loading import Paths, load_sessions
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.fit import fit_imaging
from qadaemon.simulation.paint import phantom_slices_mm
from qadaemon.simulation.scan import simulate_session
from qadaemon.simulation.setup import Console, Imaging

_MOST_IMAGES = 5000


def simulate(
    phantom: str,
    folder: Path | str,
    *,
    scans: int = 1,
    dose: float = 1.0,
    like: Paths | None = None,
    seed: int | None = None,
) -> list[Path]:
    """Write repeat scans of a whole phantom, with a TTF50 of 0.4 /mm and, at a ``dose`` of 1, 10 HU of noise.

    ``like`` holds a scan of a uniform phantom, whose geometry, noise and blur are taken instead.
    """
    phantoms = load_phantoms()
    if phantom not in phantoms:
        raise InputError(f'There is no phantom "{phantom}". Choose from: {", ".join(phantoms)}.')
    imaging = Imaging(fov_mm=max(250, (phantoms[phantom].diameter_mm or 0) + 30), thickness_mm=2.5, noise_sd_hu=10)
    if like is not None:
        if not (sessions := load_sessions(like)):
            raise InputError("There are no axial CT images to fit the simulator to.")
        imaging = fit_imaging(sessions[0])
    z_mm = phantom_slices_mm(phantoms[phantom], imaging.thickness_mm)
    if not (0.01 <= dose <= 100 and 1 <= scans <= _MOST_IMAGES // len(z_mm) and (seed or 0) >= 0):
        raise UsageError(f"Give a dose from 0.01 to 100, 1 to {_MOST_IMAGES // len(z_mm)} scans, and no negative seed.")
    session = simulate_session(
        phantoms[phantom],
        replace(imaging, noise_sd_hu=imaging.noise_sd_hu / dose**0.5),
        z_mm=z_mm,
        rng=np.random.default_rng(seed),
        scans=scans,
        console=Console(acquired_at=datetime.now(UTC), tube_current_ma=200 * dose),
    )
    return write_session(session, Path(folder))
