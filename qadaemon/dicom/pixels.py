"""Checks pixel data against its header without decoding it, and decodes it later."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels.decoders.base import get_decoder

from qadaemon.dicom import limits
from qadaemon.dicom.parse import UnusableImageError
from qadaemon.dicom.tags import Tags, first
from qadaemon.errors import InputError
from qadaemon.model.arrays import Ints

_CUT_SHORT = "The compressed pixel data are damaged or cut short."
_COMMENTS = {*range(0xE0, 0xF0), 0xFE, 0x64}
"""JPEG's application and comment segments, and JPEG 2000's comment."""
_JPEG_FRAME_HEADERS = {0xC0, 0xC1, 0xC3, 0xF7}
_J2K_SIZE, _START_OF_DATA = 0x51, (0xDA, 0x90)


def shape_of(tags: Tags) -> tuple[int, int]:
    """Rows and columns."""
    return int(first(tags, "Rows", 0)), int(first(tags, "Columns", 0))


def split_frames(data: bytes, tags: Tags, syntax: uid.UID, count: int) -> list[bytes]:
    """Each frame: little endian if it is not compressed, and without any embedded comment if it is."""
    rows, columns = shape_of(tags)
    bits = int(first(tags, "BitsAllocated", 0))
    if not data:
        raise InputError("The image has no pixel data, or is cut short before them.")
    if not (min(rows, columns) >= 16 and max(rows, columns) <= limits.MAX_MATRIX):
        raise InputError(f"A matrix of {rows} × {columns} is outside the limits of 16 to {limits.MAX_MATRIX}.")
    if bits not in (8, 16) or first(tags, "SamplesPerPixel", 1) != 1:
        raise UnusableImageError("The image is not made of 8 or 16-bit grey values.")
    if syntax.is_encapsulated:
        return list(_compressed_frames(data, (rows, columns), syntax, count))
    size = rows * columns * bits // 8
    if len(data) - size * count not in (0, 1):
        raise InputError(f"The pixel data hold {len(data):,} bytes, and the header describes {size * count:,}.")
    if bits == 16 and not syntax.is_little_endian:
        data = np.frombuffer(data, np.uint16, len(data) // 2).byteswap().tobytes()
    return [data[start : start + size] for start in range(0, size * count, size)]


def decode(frame: bytes, tags: Tags, syntax: uid.UID) -> Ints:
    """The stored values of a frame from `split_frames`, shaped (row, column)."""
    rows, columns = shape_of(tags)
    bits = int(first(tags, "BitsAllocated"))
    options: dict[str, Any] = {
        # GDCM aborts the process on some damaged JPEG 2000 headers.
        "decoding_plugin": "pillow" if syntax in uid.JPEG2000TransferSyntaxes else "",
        "rows": rows,
        "columns": columns,
        "number_of_frames": 1,
        "samples_per_pixel": 1,
        "photometric_interpretation": "MONOCHROME2",
        "pixel_keyword": "PixelData",
        "bits_allocated": bits,
        "bits_stored": int(first(tags, "BitsStored", bits)),
        "pixel_representation": int(first(tags, "PixelRepresentation", 0)),
    }
    try:
        stored, _ = get_decoder(syntax).as_array(encapsulate([frame]) if syntax.is_encapsulated else frame, **options)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"Its pixel data ({syntax.name}) cannot be decoded. Send it uncompressed.") from error
    if syntax in uid.JPEGTransferSyntaxes and _ends_in_filler(stored):
        raise InputError(_CUT_SHORT)
    return stored


def _ends_in_filler(stored: Ints) -> bool:
    """When JPEG data run out early, the decoder fills the last rows with the middle of the range and carries on."""
    value = abs(int(stored[-1, 0]))
    is_middle = value >= 128 and value.bit_count() == 1
    return is_middle and bool((stored[-1] == stored[-1, 0]).all() and stored[0, 0] != stored[-1, 0])


def _compressed_frames(data: bytes, shape: tuple[int, int], syntax: uid.UID, count: int) -> Iterator[bytes]:
    try:
        frames = list(generate_frames(data, number_of_frames=count))
        if len(frames) != count:
            raise InputError(f"The pixel data hold {len(frames)} frames, and the header describes {count}.")
        for frame in frames:
            yield frame if syntax == uid.RLELossless else _bare_codestream(frame, shape)
    except (ValueError, IndexError, struct.error):
        raise InputError(_CUT_SHORT) from None


def _bare_codestream(frame: bytes, shape: tuple[int, int]) -> bytes:
    """Walk the marker segments before the coded data (ITU-T T.81 annex B, T.800 annex A)."""
    start = max(frame.find(b"\xff\x4f\xff\x51"), 0) if frame[4:8] == b"jP  " else 0
    end = frame.rfind(b"\xff\xd9", -16)
    kept, at, size = [frame[start : start + 2]], start + 2, None
    while end > 0 and frame[at] == 0xFF and (marker := frame[at + 1]) not in _START_OF_DATA and at - start < 1 << 20:
        segment = frame[at : at + 2 + int.from_bytes(frame[at + 2 : at + 4])]
        if marker in _JPEG_FRAME_HEADERS:
            size = struct.unpack_from(">HH", segment, 5)
        elif marker == _J2K_SIZE:
            right, bottom, left, top = struct.unpack_from(">4L", segment, 6)
            size = (bottom - top, right - left)
        if marker not in _COMMENTS:
            kept.append(segment)
        at += len(segment)
    if size is None or frame[at] != 0xFF or frame[at + 1] not in _START_OF_DATA:
        raise InputError(_CUT_SHORT)
    if size != shape:
        raise InputError(f"The pixel data are {size[0]} × {size[1]}, and the header says {shape[0]} × {shape[1]}.")
    bare = b"".join([*kept, frame[at : end + 2]])
    return bare + b"\0" * (len(bare) % 2)
