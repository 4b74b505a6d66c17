"""Writes a clean image as a DICOM file of its own, and reads such a file back."""

from functools import lru_cache
from typing import Any

from pydicom import Dataset, uid
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.encaps import encapsulate, get_frame
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import Tag
from pydicom.valuerep import format_number_as_ds

from qadaemon.dicom.clean import PIXEL_DATA, CleanImage
from qadaemon.dicom.parse import SOP_CLASS, bytes_in, parse_file, uid_in
from qadaemon.dicom.tags import CHARACTER_SET, CTDI_PHANTOM_SEQUENCE, CTDI_PHANTOMS_MM, KEPT, PRIVATE, first, read_tags

IMPLEMENTATION_UID = uid.UID("2.25.201817396453902871146205584931770326413")
_SENDING_AE = 0x00020017
_UTF8 = "ISO_IR 192"
_CONSTANT = {
    CHARACTER_SET: ("CS", (_UTF8,)),
    SOP_CLASS: ("UI", (uid.CTImageStorage,)),
    0x00080060: ("CS", ("CT",)),
    0x00120062: ("CS", ("YES",)),  # Patient Identity Removed
    0x00280004: ("CS", ("MONOCHROME2",)),
}


def encode_header(image: CleanImage) -> bytes:
    """The file up to its pixel data."""
    elements: dict[int, tuple[str, tuple[Any, ...]]] = dict(_CONSTANT)
    for name, values in image.tags.items():
        if name in PRIVATE:
            creator, tag, vr = PRIVATE[name]
            elements[tag & 0xFFFF0000 | 0x10] = ("LO", (creator,))
        else:
            tag, vr = KEPT.get(name, (CTDI_PHANTOM_SEQUENCE, "SQ"))
        signed = name.startswith("PixelPadding") and first(image.tags, "PixelRepresentation")
        elements[tag] = ("SS" if signed else vr, values)
    meta = [
        _element(0x00020001, "OB", (b"\0\1",)),
        _element(0x00020002, "UI", (uid.CTImageStorage,)),
        _element(0x00020003, "UI", (first(image.tags, "SOPInstanceUID"),)),
        _element(0x00020010, "UI", (image.syntax,)),
        _element(0x00020012, "UI", (IMPLEMENTATION_UID,)),
        _element(_SENDING_AE, "AE", (image.calling_ae,)) if image.calling_ae else b"",
    ]
    start = [bytes(128), b"DICM", _element(0x00020000, "UL", (sum(map(len, meta)),)), *meta]
    return b"".join([*start, *(_element(tag, *elements[tag]) for tag in sorted(elements))])


def encode_pixels(image: CleanImage) -> bytes:
    """The rest of the file."""
    if image.syntax.is_encapsulated:
        element = DataElement(PIXEL_DATA, "OB", encapsulate([image.pixels]), is_undefined_length=True)
    else:
        element = DataElement(PIXEL_DATA, "OW", image.pixels)
    return _encoded(element)


def decode_stored(data: bytes) -> CleanImage:
    """The image that was encoded."""
    elements, syntax = parse_file(data)
    pixels = bytes_in(elements, PIXEL_DATA)
    return CleanImage(
        tags=read_tags(elements, _UTF8),
        syntax=syntax,
        pixels=get_frame(pixels, 0, number_of_frames=1) if syntax.is_encapsulated else pixels,
        calling_ae=uid_in(elements, _SENDING_AE),
    )


# Nearly all elements repeat from slice to slice, and encoding them is most of the cost of receiving.
@lru_cache(maxsize=4096)
def _element(tag: int, vr: str, values: tuple[Any, ...]) -> bytes:
    if vr == "SQ":
        code = Dataset()
        code.CodeValue = next(value for value, diameter_mm in CTDI_PHANTOMS_MM.items() if (diameter_mm,) == values)
        code.CodingSchemeDesignator = "DCM"
        return _encoded(DataElement(tag, vr, [code]))
    if vr in ("US", "SS"):
        data = (round(values[0]) & 0xFFFF).to_bytes(2, "little")
    elif vr in ("UL", "FD", "OB"):
        return _encoded(DataElement(tag, vr, list(values) if len(values) > 1 else values[0]))
    else:
        spell = {"DS": lambda value: format_number_as_ds(float(value)), "IS": lambda value: f"{value:.0f}"}.get(vr, str)
        data = "\\".join(map(spell, values)).encode()
        data += (b"\0" if vr == "UI" else b" ") * (len(data) % 2)
    return _encoded(RawDataElement(Tag(tag), vr, len(data), data, 0, False, True))


def _encoded(element: DataElement | RawDataElement) -> bytes:
    stream = DicomBytesIO()
    stream.is_little_endian, stream.is_implicit_VR = True, False
    write_data_element(stream, element)
    return bytes(stream.getvalue())
