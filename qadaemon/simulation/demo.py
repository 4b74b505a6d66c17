"""The demo's story, as scans. Only the scanners are made up here: every number comes from analysing the images."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from qadaemon.model.acquisition import Scanner
from qadaemon.model.phantom import Phantom
from qadaemon.model.pose import Pose
from qadaemon.model.session import Session
from qadaemon.simulation.reconstruct import edge_preserving
from qadaemon.simulation.scan import session_of, simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Console, Imaging, Placement

SOUND, DRIFTING, UPGRADED = (Scanner(maker="Simulated", model="CT", serial=str(number)) for number in (1, 2, 3))
NEW_ALGORITHM = "DENOISE"
_DAYS, _FAILING_DAYS = 24, 5
_WATER = Imaging(fov_mm=240, matrix=256, noise_sd_hu=5.0, noise_falloff=0.3)
_RODS = Imaging(fov_mm=180, matrix=256, thickness_mm=0.625, noise_sd_hu=20.0, noise_falloff=0.3)
_RODS_MA = 200.0


def daily_sessions(phantoms: Mapping[str, Phantom], now: datetime, rng: np.random.Generator) -> Iterator[Session]:
    """A water scan each day on two scanners. Of late, one's tube has lost an eighth of its output."""
    for days_ago in reversed(range(_DAYS)):
        for scanner in (DRIFTING, SOUND):
            output = rng.normal(1, 0.01) * (0.875 if scanner is DRIFTING and days_ago < _FAILING_DAYS else 1)
            yield simulate_session(
                phantoms["water"],
                replace(_WATER, noise_sd_hu=_WATER.noise_sd_hu / np.sqrt(output), offset_hu=rng.normal(0.5, 0.2)),
                z_mm=slice_positions_mm(4, 5),
                rng=rng,
                placement=Placement(pose=_set_down(rng), wall_mm=6),
                console=Console(scanner=scanner, acquired_at=now - timedelta(days=days_ago)),
            )


def rod_sessions(phantoms: Mapping[str, Phantom], now: datetime, rng: np.random.Generator) -> Iterator[Session]:
    """On a third scanner: a reference, an acceptance study of a denoiser at two doses, and the paper's ten scans."""

    def scanned(ago: timedelta, dose: float, scans: int) -> Session:
        return simulate_session(
            phantoms["mita-cct183"],
            replace(_RODS, noise_sd_hu=_RODS.noise_sd_hu / np.sqrt(dose)),
            z_mm=slice_positions_mm(10, _RODS.thickness_mm),
            rng=rng,
            scans=scans,
            placement=Placement(pose=_set_down(rng)),
            console=Console(scanner=UPGRADED, acquired_at=now - ago, tube_current_ma=_RODS_MA * dose),
        )

    yield replace(scanned(timedelta(days=3), 10, 4), role="reference")
    for ago, dose in ((timedelta(days=1, minutes=30), 0.5), (timedelta(days=1), 1)):
        before = scanned(ago, dose, 6)
        yield before
        yield _denoised(before)
    yield scanned(timedelta(seconds=100), 1, 10)


def _denoised(session: Session) -> Session:
    scans_hu = (edge_preserving(scan.hu, pixel_mm=session.grid.dx_mm, strength_hu=9) for scan in session.scans)
    scans = session_of(scans_hu, _RODS, session.scans[0].z_mm).scans
    return replace(
        session,
        protocol=replace(session.protocol, algorithm=NEW_ALGORITHM),
        scans=tuple(replace(old, hu=new.hu) for old, new in zip(session.scans, scans, strict=True)),
    )


def _set_down(rng: np.random.Generator) -> Pose:
    x_mm, y_mm, roll_deg = rng.normal(0, 1, 3)
    return Pose(x_mm=x_mm, y_mm=y_mm, roll_deg=roll_deg)
