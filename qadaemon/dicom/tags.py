"""The allow-list: the only tags that are ever read for keeping.

Numbers are parsed and later written afresh, so a numeric tag cannot carry text.
"""

import math
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeAlias

from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.valuerep import TEXT_VR_DELIMS

from qadaemon.dicom.parse import Elements, bytes_in, items_in, uid_in

Tags: TypeAlias = dict[str, tuple[Any, ...]]
"""Values by keyword: all numbers or all strings, and never empty."""

CHARACTER_SET = 0x00080005
TEXT_VRS = ("LO", "SH", "CS")
_BINARY = {"US": "H", "SS": "h", "UL": "L", "SL": "l", "FL": "f", "FD": "d"}
_MAX_VALUE_BYTES = 512


def _standard(keywords: str) -> dict[str, tuple[int, str]]:
    # Padding is "US or SS": it is kept as its 16 bits, and given its sign when used.
    return {word: (tag_for_keyword(word) or 0, dictionary_VR(word)[:2]) for word in keywords.split()}


KEPT = _standard("""
    SOPInstanceUID SeriesInstanceUID IrradiationEventUID AcquisitionDateTime AcquisitionNumber InstanceNumber
    ImageType Manufacturer ManufacturerModelName DeviceSerialNumber StationName SoftwareVersions
    KVP XRayTubeCurrent Exposure ExposureTime ExposureModulationType RevolutionTime TotalCollimationWidth
    SpiralPitchFactor ConvolutionKernel ReconstructionAlgorithm CTDIvol
    SliceThickness SpacingBetweenSlices SliceLocation ImagePositionPatient ImageOrientationPatient PixelSpacing
    DataCollectionCenterPatient ReconstructionTargetCenterPatient
    Rows Columns SamplesPerPixel BitsAllocated BitsStored HighBit PixelRepresentation
    PixelPaddingValue PixelPaddingRangeLimit RescaleIntercept RescaleSlope LossyImageCompression
""")
"""Standard tags, with their numbers and VRs."""

PRIVATE = {
    "GEModulation": ("GEMS_IMAG_01", 0x00271020, "SS"),
    "GEPitch": ("GEMS_PARM_01", 0x00431027, "SH"),
    "GEReconCenter": ("GEMS_PARM_01", 0x00431031, "DS"),
    "GEAlgorithm": ("GEHC_CT_ADVAPP_001", 0x00531040, "SH"),
    "GEAlgorithmLevel": ("GEHC_CT_ADVAPP_001", 0x00531043, "SH"),
    "PhilipsPitch": ("ELSCINT1", 0x01F11026, "DS"),
    "PhilipsRotationTime": ("ELSCINT1", 0x01F11027, "DS"),
    "PhilipsCollimation": ("ELSCINT1", 0x01F1104B, "SH"),
    "PhilipsIDoseLevel": ("ELSCINT1", 0x01F7109B, "IS"),
    "CanonAlgorithm": ("TOSHIBA_MEC_CT3", 0x7005100B, "LO"),
    "CanonCollimation": ("TOSHIBA_MEC_CT3", 0x70051041, "LO"),
}
"""Makers' tags: the creator, the tag when the creator holds the first block of its group, and the VR."""

CTDI_PHANTOM_SEQUENCE, CODE_VALUE = 0x00189346, 0x00080100
CTDI_PHANTOMS_MM = {"113690": 160, "113691": 320}

# Read to judge or date the image, and then dropped.
_CONSULTED = _standard("""
    AcquisitionDate AcquisitionTime SeriesDate SeriesTime ContentDate ContentTime StudyDate StudyTime
    TimezoneOffsetFromUTC BurnedInAnnotation RescaleType NumberOfFrames
""")
_ENHANCED = _standard("FrameType FrameAcquisitionDateTime FrameAcquisitionNumber XRayTubeCurrentInmA ExposureInmAs")
_CLASSIC_NAMES = ("ImageType", "AcquisitionDateTime", "AcquisitionNumber", "XRayTubeCurrent", "Exposure")
_READ = [*KEPT.items(), *_CONSULTED.items(), *zip(_CLASSIC_NAMES, _ENHANCED.values(), strict=True)]

_SHARED_GROUPS, _FRAME_GROUPS = 0x52009229, 0x52009230
_FUNCTIONAL_GROUPS = _standard("""
    UnassignedSharedConvertedAttributesSequence UnassignedPerFrameConvertedAttributesSequence
    PixelMeasuresSequence PlanePositionSequence PlaneOrientationSequence FrameContentSequence
    PixelValueTransformationSequence CTImageFrameTypeSequence IrradiationEventIdentificationSequence
    CTAcquisitionDetailsSequence CTTableDynamicsSequence CTPositionSequence CTReconstructionSequence
    CTExposureSequence CTXRayDetailsSequence
""")


def read_tags(elements: Elements, character_set: str) -> Tags:
    """The listed tags among these elements. One that is empty or malformed counts as absent."""
    wanted = [*_READ, *_private_tags(elements)]
    tags = {}
    for name, (tag, vr) in wanted:
        if (element := elements.get(tag)) is not None:
            little = getattr(element, "is_little_endian", True) or element.VR == "UN"
            # A writer may use another numeric VR than the dictionary's.
            used = element.VR if element.VR in (*_BINARY, "DS", "IS") and vr in (*_BINARY, "DS", "IS") else vr
            if len(data := bytes_in(elements, tag)) <= _MAX_VALUE_BYTES and (
                values := _values(data, used, little, character_set)
            ):
                tags[name] = values
    for code in items_in(elements, CTDI_PHANTOM_SEQUENCE)[:1]:
        if diameter_mm := CTDI_PHANTOMS_MM.get(uid_in(code, CODE_VALUE)):
            tags["CTDIPhantom"] = (diameter_mm,)
    return tags


def frame_tags(elements: Elements) -> list[Tags]:
    """The tags of each frame: one for a classic image. A frame's own groups override the shared ones."""
    character_set = uid_in(elements, CHARACTER_SET)
    tags = read_tags(elements, character_set)
    for shared in items_in(elements, _SHARED_GROUPS)[:1]:
        tags |= _group_tags(shared, character_set)
    return [tags | _group_tags(frame, character_set) for frame in items_in(elements, _FRAME_GROUPS)] or [tags]


def first(tags: Tags, name: str, default: Any = None) -> Any:
    """A tag's first value."""
    return tags[name][0] if name in tags else default


def text_of(data: bytes, character_set: str) -> str:
    """Decode text by the data set's Specific Character Set."""
    if data.isascii() and b"\x1b" not in data:
        return data.decode()
    return decode_bytes(data, convert_encodings(character_set.split("\\")), TEXT_VR_DELIMS)


def _group_tags(groups: Elements, character_set: str) -> Tags:
    flat: Elements = {}
    for tag, _ in _FUNCTIONAL_GROUPS.values():
        for item in items_in(groups, tag)[:1]:
            flat |= item
    return read_tags(flat, character_set)


def _private_tags(elements: Elements) -> Iterator[tuple[str, tuple[int, str]]]:
    blocks = {
        (tag >> 16, uid_in(elements, tag)): tag & 0xFF for tag in elements if tag & 0x1FF00 == 0x10000 and tag & 0xF0
    }
    for name, (creator, tag, vr) in PRIVATE.items():
        if block := blocks.get((tag >> 16, creator)):
            yield name, (tag & 0xFFFF00FF | block << 8, vr)


@lru_cache(maxsize=2048)
def _values(data: bytes, vr: str, little_endian: bool, character_set: str) -> tuple[Any, ...]:
    try:
        if vr in _BINARY:
            layout = ("<" if little_endian else ">") + _BINARY[vr]
            numbers = tuple(number for (number,) in struct.iter_unpack(layout, data))
        elif vr in ("DS", "IS"):
            numbers = tuple(map(float, data.strip(b"\0 ").split(b"\\")))
        else:
            printable = "".join(filter(str.isprintable, text_of(data, character_set)))
            return tuple(filter(None, (part.strip()[:64] for part in printable.split("\\"))))
    except (ValueError, struct.error):
        return ()
    # No setting of a CT scanner reaches a million, but a record number or a date of birth would.
    return numbers if all(math.isfinite(number) and abs(number) < 1e6 for number in numbers) else ()
