"""Reads our own types from a clean image. The makers' ways of stating a protocol are settled here."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, tzinfo

import numpy as np
from pydicom import uid

from qadaemon.dicom import limits
from qadaemon.dicom.clean import CleanImage
from qadaemon.dicom.pixels import decode, shape_of
from qadaemon.dicom.tags import Tags, first
from qadaemon.dicom.times import acquisition_time
from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.image import Common, ImageHeader, Slice
from qadaemon.model.session import Grid, Role
from qadaemon.sessions.grouping import UNNAMED_MODULATION

_LOSSY = "The images have been through lossy compression, which changes the noise. Send them lossless."


def header_of(image: CleanImage, role: Role, zone_of: Callable[[str], tzinfo], received_at: datetime) -> ImageHeader:
    """Describe an image. ``zone_of`` gives the time zone of the scanner with a key."""
    tags = image.tags
    scanner = _scanner(tags, image.calling_ae)
    acquired_at, wrong_time = acquisition_time(tags, zone_of(scanner.key), received_at)
    grid = _grid(tags)
    identity = (tags["SOPInstanceUID"], tags.get("AcquisitionDateTime"), scanner.serial, scanner.station, image.digest)
    return ImageHeader(
        id=hashlib.sha256(repr(identity).encode()).hexdigest()[:32],
        common=Common(
            scanner=scanner,
            protocol=_protocol(tags, grid),
            grid=grid,
            software=_text(tags, "SoftwareVersions"),
            untrended=_LOSSY if _is_lossy(image) else wrong_time,
        ),
        role=role,
        acquired_at=acquired_at,
        series_uid=first(tags, "SeriesInstanceUID"),
        acquisition=f"{first(tags, 'IrradiationEventUID')[-12:]}/{first(tags, 'AcquisitionNumber', 0):.0f}",
        instance=round(first(tags, "InstanceNumber", 0)),
        z_mm=_z_mm(tags),
        current_ma=_setting(first(tags, "XRayTubeCurrent"), 0),
        digest=image.digest,
        encoding=str(image.syntax),
        detail=len(tags),
    )


def slice_of(image: CleanImage) -> Slice:
    """Decode an image."""
    tags = image.tags
    return Slice(
        stored=decode(image.pixels, tags, image.syntax),
        slope=first(tags, "RescaleSlope"),
        intercept_hu=first(tags, "RescaleIntercept"),
        padding=_padding(tags),
        axis_mm=_axis_mm(tags),
        ctdi_vol_mgy=_setting(first(tags, "CTDIvol"), 6),
        ctdi_phantom_mm=first(tags, "CTDIPhantom"),
        exposure_mas=_setting(first(tags, "Exposure"), 0),
    )


def _scanner(tags: Tags, calling_ae: str) -> Scanner:
    scanner = Scanner(
        maker=_text(tags, "Manufacturer"),
        model=_text(tags, "ManufacturerModelName"),
        serial=_text(tags, "DeviceSerialNumber"),
        station=_text(tags, "StationName"),
    )
    # Otherwise one scanner would differ by the way that its images came.
    return scanner if scanner.serial or scanner.station else replace(scanner, calling_ae=calling_ae)


def _grid(tags: Tags) -> Grid:
    (rows, columns), (dy_mm, dx_mm) = shape_of(tags), tags["PixelSpacing"]
    return Grid(rows=rows, columns=columns, dy_mm=round(dy_mm, 7), dx_mm=round(dx_mm, 7))


def _protocol(tags: Tags, grid: Grid) -> Protocol:
    modulation = _text(tags, "ExposureModulationType")
    kernel, strength = _kernel(tags)
    pitch = _setting(first(tags, "SpiralPitchFactor") or first(tags, "PhilipsPitch") or _product(tags, "GEPitch"), 3)
    collimation_mm = (
        first(tags, "TotalCollimationWidth")
        or _product(tags, "PhilipsCollimation")
        or _product(tags, "CanonCollimation")
    )
    if not modulation and first(tags, "GEModulation"):
        modulation = UNNAMED_MODULATION
    return Protocol(
        kv=_setting(first(tags, "KVP"), 0),
        modulation="" if modulation.upper() in ("NONE", "OFF", "OFF_OFF") else modulation,
        rotation_s=_rotation_s(tags, helical=pitch is not None),
        collimation_mm=_setting(collimation_mm, 2),
        pitch=pitch,
        thickness_mm=_setting(first(tags, "SliceThickness"), 3),
        fov_mm=round(grid.columns * grid.dx_mm, 1),
        matrix=grid.columns,
        kernel=kernel,
        algorithm=_algorithm(tags, strength),
    )


def _kernel(tags: Tags) -> tuple[str, str]:
    """Siemens gives the iterative strength as the kernel's second value."""
    values = tags.get("ConvolutionKernel", ())
    if len(values) == 2 and values[1].isdigit():
        return values[0], f"strength {values[1]}"
    return " ".join(values), ""


def _algorithm(tags: Tags, strength: str) -> str:
    names = ("ReconstructionAlgorithm", "GEAlgorithm", "GEAlgorithmLevel", "CanonAlgorithm")
    parts = [*(_text(tags, name) for name in names), strength]
    if level := first(tags, "PhilipsIDoseLevel"):
        parts.append(f"iDose {level:g}")
    # Spectral results of one scan differ in nothing else.
    parts += [value for value in tags.get("ImageType", ()) if value in ("VMI", "VNC") or value.endswith("KEV")]
    return " ".join(dict.fromkeys(filter(None, parts)))


def _rotation_s(tags: Tags, *, helical: bool) -> float | None:
    if stated_s := first(tags, "RevolutionTime") or first(tags, "PhilipsRotationTime"):
        return _setting(stated_s, 3)
    # In helical scans most makers' exposure time follows the pitch, and can change from slice to slice.
    if helical and "SIEMENS" not in _text(tags, "Manufacturer").upper():
        return None
    return _setting(float(f"{first(tags, 'ExposureTime', 0) / 1000:.2g}"), 3)


def _is_lossy(image: CleanImage) -> bool:
    flag = first(image.tags, "LossyImageCompression")
    # These two syntaxes can hold exact data too, which only the flag can vouch for.
    vouched = flag == "00" and image.syntax in (uid.JPEG2000, uid.JPEGLSNearLossless)
    return flag == "01" or (image.syntax in limits.LOSSY_SYNTAXES and not vouched)


def _z_mm(tags: Tags) -> float:
    position = tags.get("ImagePositionPatient", ())
    step_mm = first(tags, "SpacingBetweenSlices") or first(tags, "SliceThickness") or 1.0
    z_mm = position[2] if len(position) == 3 else first(tags, "SliceLocation")
    return round(float(first(tags, "InstanceNumber", 0) * step_mm if z_mm is None else z_mm), 4)


def _padding(tags: Tags) -> tuple[int, int] | None:
    if "PixelPaddingValue" not in tags:
        return None
    value = first(tags, "PixelPaddingValue")
    ends = np.array([value, first(tags, "PixelPaddingRangeLimit", value)], dtype=np.int64)
    ends = ends.astype(np.int16 if first(tags, "PixelRepresentation") else np.uint16)
    return int(ends.min()), int(ends.max())


def _axis_mm(tags: Tags) -> tuple[float, float] | None:
    cosines = tags.get("ImageOrientationPatient", ())
    if len(cosines) != 6:
        return None
    image_from_patient = np.reshape(cosines, (2, 3))
    axis, centre, corner = (
        tags.get(name, ())
        for name in ("DataCollectionCenterPatient", "ReconstructionTargetCenterPatient", "ImagePositionPatient")
    )
    if len(axis) == len(centre) == 3:
        x_mm, y_mm = image_from_patient @ np.subtract(axis, centre)
    elif len(axis) == len(corner) == 3:
        grid = _grid(tags)
        x_mm, y_mm = image_from_patient @ np.subtract(axis, corner) + (grid.x_mm[0], grid.y_mm[0])
    elif len(tags.get("GEReconCenter", ())) == 2:
        # GE measures the image's centre from the axis, toward the patient's right and front.
        x_mm, y_mm = image_from_patient[:, :2] @ tags["GEReconCenter"]
    else:
        return None
    return round(float(x_mm), 4), round(float(y_mm), 4)


def _text(tags: Tags, name: str) -> str:
    return " ".join(tags.get(name, ()))


def _product(tags: Tags, name: str) -> float | None:
    """The value of a setting spelt as 64x0.625 or as 1.375:1."""
    match = re.fullmatch(r"(\d+\.?\d*)\s*[xX:]\s*(\d+\.?\d*)", _text(tags, name))
    return float(match[1]) * float(match[2]) if match else None


def _setting(value: float | None, digits: int) -> float | None:
    """Rounded, so that single-precision dust never makes a new protocol. Zero stands for not stated."""
    return (round(float(value), digits) or None) if value and value > 0 else None
