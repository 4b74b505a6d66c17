"""Our types to and from stored values.

Every stored name is spelt out here, so that renaming a Python field cannot change the format.
"""

import io
import json
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, overload

import numpy as np
from msgspec import msgpack
from PIL import Image

from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.history import SessionSummary
from qadaemon.model.judgement import Limits
from qadaemon.model.pose import Pose
from qadaemon.model.reference import Reference
from qadaemon.model.results import Curve, Measurement, NotMeasured, Picture, Roi, SessionResult

_MOST_LOSSLESS_PIXELS = 128 * 128
_JPEG_QUALITY = 80

# Stored name: field. A setting that is not stated is left out, so adding one splits no existing trend.
_SETTINGS = {
    "kv": "kv",
    "ma": "tube_current_ma",
    "modulation": "modulation",
    "rotation_s": "rotation_s",
    "collimation_mm": "collimation_mm",
    "pitch": "pitch",
    "thickness_mm": "thickness_mm",
    "fov_mm": "fov_mm",
    "matrix": "matrix",
    "kernel": "kernel",
    "algorithm": "algorithm",
}


@overload
def moment(seconds: float) -> datetime: ...
@overload
def moment(seconds: float | None) -> datetime | None: ...
def moment(seconds: float | None) -> datetime | None:
    """A stored time."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def encode_protocol(protocol: Protocol) -> str:
    """Equal protocols give equal text, whether a number came as 120 or as 120.0."""
    values = {name: getattr(protocol, field) for name, field in _SETTINGS.items()}
    stated = {name: value for name, value in values.items() if value not in (None, "")}
    return json.dumps({name: value if isinstance(value, str) else float(value) for name, value in stated.items()})


@lru_cache(maxsize=1024)
def decode_protocol(text: str) -> Protocol:
    stated = json.loads(text)
    stated["matrix"] = int(stated["matrix"])
    return Protocol(**{_SETTINGS[name]: value for name, value in stated.items()})


def encode_limits(limits: Limits) -> str:
    return json.dumps([limits.warn_low, limits.warn_high, limits.fail_low, limits.fail_high, limits.source])


@lru_cache(maxsize=4096)
def decode_limits(text: str | None) -> Limits | None:
    if text is None:
        return None
    warn_low, warn_high, fail_low, fail_high, source = json.loads(text)
    return Limits(warn_low=warn_low, warn_high=warn_high, fail_low=fail_low, fail_high=fail_high, source=source)


def encode_details(result: SessionResult) -> bytes:
    """All of a result that no query selects by."""
    scanner, pose = result.scanner, result.pose
    return _pack(
        {
            "scanner": [scanner.maker, scanner.model, scanner.serial, scanner.station, scanner.calling_ae],
            "scans": result.scan_indices,
            "pose": pose and [pose.x_mm, pose.y_mm, pose.roll_deg, pose.mirrored],
            "measurements": [[each.unit, each.headline, each.note] for each in result.measurements],
            "not_measured": [[each.metric, each.reason] for each in result.not_measured],
            "notes": result.notes,
            "rescan": result.rescan,
            "untrended": result.untrended,
        }
    )


def decode_result(summary: SessionSummary, details: bytes, rows: Sequence[Sequence[Any]]) -> SessionResult:
    """``rows`` start with metric, target, method, version, value, low, high and trended, in the result's order."""
    stored = _unpack(details)
    maker, model, serial, station, calling_ae = stored["scanner"]
    pose = stored["pose"]
    return SessionResult(
        scanner=Scanner(maker=maker, model=model, serial=serial, station=station, calling_ae=calling_ae),
        protocol=summary.protocol,
        acquired_at=summary.acquired_at,
        role=summary.role,
        software=summary.software,
        scan_indices=tuple(stored["scans"]),
        images=summary.images,
        phantom=summary.phantom,
        pose=pose and Pose(x_mm=pose[0], y_mm=pose[1], roll_deg=pose[2], mirrored=pose[3]),
        measurements=tuple(_measurement(row, *rest) for row, rest in zip(rows, stored["measurements"], strict=True)),
        not_measured=tuple(NotMeasured(metric=metric, reason=reason) for metric, reason in stored["not_measured"]),
        notes=tuple(stored["notes"]),
        rescan=tuple(stored["rescan"]),
        untrended=stored["untrended"],
    )


def encode_curves(curves: Sequence[Curve]) -> bytes:
    """Single precision is far finer than any curve is measured."""
    return _pack(
        [
            [
                each.kind,
                each.target,
                each.method,
                each.x.astype("<f4"),
                each.y.astype("<f4"),
                each.x_label,
                each.y_label,
            ]
            for each in curves
        ]
    )


def decode_curves(stored: bytes) -> tuple[Curve, ...]:
    return tuple(
        Curve(kind=kind, target=target, method=method, x=_array(x), y=_array(y), x_label=x_label, y_label=y_label)
        for kind, target, method, x, y, x_label, y_label in _unpack(stored)
    )


def encode_pictures(pictures: Sequence[Picture]) -> bytes:
    def rois(picture: Picture) -> list[list[Any]]:
        return [[roi.label, roi.shape, roi.x, roi.y, roi.size] for roi in picture.rois]

    return _pack([[each.kind, each.title, _image_file(each), each.window, each.size, rois(each)] for each in pictures])


def decode_pictures(stored: bytes) -> tuple[Picture, ...]:
    return tuple(
        Picture(
            kind=kind,
            title=title,
            levels=np.asarray(Image.open(io.BytesIO(levels), formats=("JPEG", "PNG"))),
            window=tuple(window),
            size=tuple(extent),
            rois=tuple(Roi(label=label, shape=shape, x=x, y=y, size=size) for label, shape, x, y, size in rois),
        )
        for kind, title, levels, window, extent, rois in _unpack(stored)
    )


def encode_reference(reference: Reference) -> bytes:
    """Stored by its field names, which may change only with `REFERENCE_VERSION`."""
    return _pack(reference)


def decode_reference(stored: bytes) -> Reference:
    return msgpack.decode(zlib.decompress(stored), type=Reference, dec_hook=lambda _, value: _array(value))


def _image_file(picture: Picture) -> bytes:
    """Noise defeats lossless compression, and pictures are most of the database. Nothing is measured on them."""
    file = io.BytesIO()
    lossy = picture.levels.size > _MOST_LOSSLESS_PIXELS
    Image.fromarray(picture.levels).save(file, "JPEG" if lossy else "PNG", quality=_JPEG_QUALITY, optimize=True)
    return file.getvalue()


def _measurement(row: Sequence[Any], unit: str, headline: bool, note: str) -> Measurement:
    metric, target, method, version, value, low, high, trended = row[:8]
    return Measurement(
        metric=metric,
        target=target,
        method=method,
        version=version,
        value=value,
        unit=unit,
        low=low,
        high=high,
        headline=headline,
        trended=bool(trended),
        note=note,
    )


def _pack(value: Any) -> bytes:
    return zlib.compress(msgpack.encode(value, enc_hook=_plain))


def _unpack(stored: bytes) -> Any:
    return msgpack.decode(zlib.decompress(stored))


def _plain(value: Any) -> Any:
    return [value.dtype.str, value.shape, value.tobytes()] if isinstance(value, np.ndarray) else value.item()


def _array(stored: Any) -> Any:
    dtype, shape, data = stored
    return np.frombuffer(data, dtype).reshape(shape)
