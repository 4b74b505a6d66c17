"""Builds a batch's images into volumes in HU, one scan at a time."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from statistics import fmean
from typing import TypeAlias

import numpy as np

from qadaemon.errors import InputError
from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.image import ImageHeader, Slice
from qadaemon.model.parallel import in_parallel
from qadaemon.model.session import Session, Volume
from qadaemon.sessions.grouping import Images, protocol_of, scans_of, without_copies
from qadaemon.sessions.padding import padding_of

Loader: TypeAlias = Callable[[ImageHeader], Slice]

MAX_SESSION_IMAGES = 20_000
_AIR_HU = -1000
_SAME_EXPOSURE = timedelta(seconds=1)
_SECOND_RECONSTRUCTION = (
    "These images are another reconstruction of scans that are already on the trend, with settings that the "
    "headers do not tell apart."
)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Assembly:
    """What a batch holds."""

    sessions: tuple[Session, ...]
    """One, unless its scans were reconstructed twice under the same stated settings, or none could be read."""
    scans: dict[str, int]
    """By image ID, copies included: the index of its scan, counting through all the sessions."""
    unreadable: dict[str, str]
    """The reason for each image left out, by its ID."""


def assemble(batch: Sequence[ImageHeader], load: Loader) -> Assembly:
    """Decode a batch through ``load``, which raises InputError for an image that it cannot read."""
    if len(batch) > MAX_SESSION_IMAGES:
        raise InputError(f"The session has {len(batch):,} images, and the limit is {MAX_SESSION_IMAGES:,}.")
    unreadable: dict[str, str] = {}

    originals = {image.id: image for image in batch}

    def attempt(image: ImageHeader) -> Slice | None:
        try:
            return load(originals[image.id])
        except InputError as error:
            unreadable[image.id] = str(error)
            return None

    if len({image.encoding for image in batch}) > 1:
        # Only decoding shows that an image came both compressed and not.
        batch = [replace(image, digest=_digest(found)) for image in batch if (found := attempt(image))]
    while readable := [image for image in batch if image.id not in unreadable]:
        known = len(unreadable)
        scans = scans_of(without_copies(readable))
        volumes = [
            volume for scan, hu in zip(scans, _stacks(scans), strict=True) if (volume := _volume(scan, hu, attempt))
        ]
        if len(unreadable) == known:
            sessions = _sessions(scans, volumes)
            order = [volume for session in sessions for volume in session.scans]
            index = {
                (image.digest, image.z_mm): order.index(volume)
                for scan, volume in zip(scans, volumes, strict=True)
                for image in scan
            }
            indices = {image.id: index[image.digest, image.z_mm] for image in readable}
            return Assembly(sessions=sessions, scans=indices, unreadable=unreadable)
        # Without the unreadable images the scans may fall differently, and a good copy may take their place.
        del volumes
    return Assembly(sessions=(), scans={}, unreadable=unreadable)


def _digest(image: Slice) -> str:
    return hashlib.sha256(image.stored.astype(np.int32).tobytes()).hexdigest()


def _stacks(scans: Sequence[Images]) -> list[Floats]:
    """Room for each scan, as views of one block, so that too large a session is refused before any is decoded."""
    grid, ends = scans[0][0].common.grid, np.cumsum([len(scan) for scan in scans])
    try:
        block = np.empty((ends[-1], grid.rows, grid.columns), np.float32)
    except MemoryError:
        raise InputError(f"This computer has too little memory for a session of {ends[-1]:,} images.") from None
    return list(np.split(block, ends[:-1]))


def _volume(scan: Images, hu: Floats, attempt: Callable[[ImageHeader], Slice | None]) -> Volume | None:
    grid = scan[0].common.grid
    in_field = np.ones(hu.shape[1:], bool)
    facts = []
    decoded = ((plane, image) for plane, image in zip(hu, map(attempt, scan), strict=True) if image)
    for image, padding in in_parallel(lambda pair: (pair[1], _fill(*pair)), decoded):
        if padding is not None:
            in_field &= ~padding
        facts.append((image.axis_mm, image.ctdi_vol_mgy, image.ctdi_phantom_mm, image.exposure_mas))
    if len(facts) < len(scan):
        return None
    axes_mm, doses_mgy, phantoms_mm, exposures_mas = zip(*facts, strict=True)
    return Volume(
        hu=hu,
        z_mm=np.array([image.z_mm for image in scan]),
        grid=grid,
        in_field=in_field,
        acquired_at=min(image.acquired_at for image in scan),
        axis_mm=axes_mm[len(scan) // 2],
        ctdi_vol_mgy=_mean(doses_mgy),
        ctdi_phantom_mm=phantoms_mm[0],
        exposure_mas=_mean(exposures_mas),
    )


def _fill(plane_hu: Floats, image: Slice) -> Mask | None:
    """Write an image in HU, and give its padding."""
    np.multiply(image.stored, np.float32(image.slope), out=plane_hu)
    plane_hu += np.float32(image.intercept_hu)
    if (padding := padding_of(image)) is not None:
        np.copyto(plane_hu, _AIR_HU, where=padding)
    return padding


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _sessions(scans: Sequence[Images], volumes: Sequence[Volume]) -> tuple[Session, ...]:
    ends_at = {volume: max(image.acquired_at for image in scan) for volume, scan in zip(volumes, scans, strict=True)}

    def repeats(volume: Volume, earlier: Volume) -> bool:
        return volume.acquired_at > ends_at[earlier] + _SAME_EXPOSURE or not _same_raw_data(volume, earlier)

    groups: list[list[Volume]] = []
    for volume in volumes:
        group = next((group for group in groups if all(repeats(volume, earlier) for earlier in group)), None)
        if group is None:
            groups.append(group := [])
        group.append(volume)
    first = scans[0][0]
    return tuple(
        Session(
            scanner=first.common.scanner,
            protocol=protocol_of(scans),
            scans=tuple(group),
            role=first.role,
            software=first.common.software,
            untrended=first.common.untrended or (_SECOND_RECONSTRUCTION if index else ""),
        )
        for index, group in enumerate(groups)
    )


def _same_raw_data(one: Volume, other: Volume) -> bool:
    """Whether two scans that overlap in time share their noise, which repeats with one time stamp do not."""
    if one.axis_mm and other.axis_mm and math.dist(one.axis_mm, other.axis_mm) > one.grid.dx_mm:
        # Reconstructed about different centres, their pixels cannot be compared, and the time must do.
        return True
    middle = np.abs(one.z_mm - other.z_mm[len(other.z_mm) // 2]).argmin()
    nearest = np.abs(other.z_mm - one.z_mm[middle]).argmin()
    # The signs of the steps between neighbours follow the noise nearly everywhere, whatever the edges add.
    signs = [np.sign(np.diff(plane[::4])) for plane in (one.hu[middle], other.hu[nearest])]
    agreement = signs[0] * signs[1]
    return bool(agreement.sum() > 0.5 * np.count_nonzero(agreement))
