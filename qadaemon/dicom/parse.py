"""Splits a DICOM object into its elements, within limits of time and memory.

No message here quotes what it read: the object may be a patient's.
"""

import io
import struct
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias, cast

from pydicom import Dataset, uid
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.filereader import data_element_generator, read_sequence

from qadaemon.dicom import limits
from qadaemon.errors import InputError

Elements: TypeAlias = dict[int, RawDataElement | DataElement]

SNIFF_BYTES = 132
_ITEM_TAGS = (b"\xfe\xff\x00\xe0", b"\xff\xfe\xe0\x00")
_MEDIA_CLASS, _TRANSFER_SYNTAX, SOP_CLASS = 0x00020002, 0x00020010, 0x00080016

# pydicom's warnings quote the values that they object to.
warnings.filterwarnings("ignore", module=r"pydicom\.")


class NotForAnalysisError(InputError):
    """Something that consoles send along with the scans, such as a localizer. Nobody need act."""


class UnusableImageError(InputError):
    """A well-formed axial CT image that cannot be analysed. Sending it again would not help."""


class _Budgeted(io.BytesIO):
    """Stops the parser on a header that is nothing but millions of empty elements."""

    def __init__(self, data: bytes, reads: int) -> None:
        super().__init__(data)
        self.reads = reads

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        # An item costs the parser ten times what an element does.
        self.reads -= 10 if data[:4] in _ITEM_TAGS else 1
        if self.reads < 0:
            raise InputError("The header has far more elements than any CT image.")
        return data


def require_dicom(head: bytes) -> None:
    """Tell DICOM from stray files by the first `SNIFF_BYTES`. Without a preamble, group 2 or 8 comes first."""
    if head[128:132] != b"DICM" and head[:2] not in (b"\x02\x00", b"\x08\x00", b"\x00\x08"):
        raise NotForAnalysisError("Not a DICOM file.")


def require_ct(sop_class: str) -> None:
    """Pass over dose reports, screen captures, directories and the like."""
    if sop_class not in limits.CT_CLASSES:
        known = uid.UID_dictionary.get(sop_class)  # type: ignore[attr-defined]
        raise NotForAnalysisError(f"Not a CT image: {known[0]}." if known else "Not a CT image.")


def parse_file(data: bytes) -> tuple[Elements, uid.UID]:
    """The elements of a file, with or without its meta header, and its transfer syntax."""
    require_dicom(data[:SNIFF_BYTES])
    stream = _Budgeted(data, 1000)
    stream.seek(SNIFF_BYTES if data[128:132] == b"DICM" else 0)
    with _damage_explained():
        meta = _by_tag(data_element_generator(stream, False, True, stop_when=lambda tag, *_: tag.group != 2))
    if sop_class := uid_in(meta, _MEDIA_CLASS):
        require_ct(sop_class)
    body = data[stream.tell() :]
    guessed = uid.ExplicitVRBigEndian if body[:2] == b"\x00\x08" else uid.ExplicitVRLittleEndian
    elements, syntax = parse_dataset(body, uid_in(meta, _TRANSFER_SYNTAX) or guessed)
    require_ct(uid_in(elements, SOP_CLASS) or sop_class)
    return meta | elements, syntax


def parse_dataset(data: bytes, transfer_syntax: str) -> tuple[Elements, uid.UID]:
    """The elements of a data set as it comes over the network, and its transfer syntax."""
    syntax = next((known for known in limits.SYNTAXES if known == transfer_syntax), None)
    if syntax is None:
        name = uid.UID_dictionary.get(transfer_syntax, ["unknown"])[0]  # type: ignore[attr-defined]
        raise UnusableImageError(f"Its transfer syntax ({name}) cannot be decoded. Export it uncompressed.")
    with _damage_explained():
        if syntax.is_deflated:
            data = _inflated(data)
        # Some writers declare one kind of VR and use the other.
        implicit = not (data[4:6].isalpha() and data[4:6].isupper())
        stream = _Budgeted(data, min(100_000 + len(data) // 200, 4_000_000))
        return _by_tag(data_element_generator(stream, implicit, syntax.is_little_endian)), syntax


def items_in(elements: Elements, tag: int) -> list[Elements]:
    """The items of a sequence; none if it is absent."""
    element = elements.get(tag)
    if element is None or not element.value:
        return []
    with _damage_explained():
        if isinstance(element, DataElement):
            return [_by_tag(item.values()) for item in cast("Iterable[Dataset]", element.value)]
        data = bytes_in(elements, tag)
        stream = _Budgeted(data, 200 * limits.MAX_FRAMES)
        implicit = element.is_implicit_VR or element.VR == "UN"
        items = read_sequence(stream, implicit, element.is_little_endian, len(data), "iso8859")
        return [_by_tag(item.values()) for item in items]


def bytes_in(elements: Elements, tag: int) -> bytes:
    """An element's value as encoded; empty if it is absent or a parsed sequence."""
    element = elements.get(tag)
    return element.value if element is not None and isinstance(element.value, bytes) else b""


def uid_in(elements: Elements, tag: int) -> str:
    """A UID or other short ASCII value, unchecked."""
    return bytes_in(elements, tag).decode("latin-1").strip("\0 ")


def _by_tag(elements: Iterable[RawDataElement | DataElement]) -> Elements:
    return {int(element.tag): element for element in elements}


def _inflated(data: bytes) -> bytes:
    limit = min(limits.expansion_limit(len(data)), limits.MAX_OBJECT_BYTES)
    inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, limit + 1)
    if len(inflated) > limit:
        raise InputError("The deflated data set unpacks to far more than any CT image.")
    return inflated


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, TypeError, LookupError, RuntimeError, struct.error, zlib.error) as error:
        if isinstance(error.__context__, InputError):
            raise error.__context__ from None
        raise InputError("The DICOM data are damaged or cut short.") from None
