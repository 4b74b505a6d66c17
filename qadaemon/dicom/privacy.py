"""Keeps a patient's identity out of the few tags that are kept and can hold text."""

import hashlib
import re
from functools import lru_cache

from pydicom.datadict import tag_for_keyword

from qadaemon.dicom.parse import Elements, bytes_in, items_in, uid_in
from qadaemon.dicom.tags import CHARACTER_SET, KEPT, PRIVATE, TEXT_VRS, Tags, first, text_of

_IDENTIFYING = [
    tag_for_keyword(keyword) or 0
    for keyword in """
        PatientName PatientID PatientBirthDate OtherPatientIDs OtherPatientNames PatientBirthName PatientAddress
        PatientMotherBirthName PatientTelephoneNumbers MedicalRecordLocator ResponsiblePerson AccessionNumber
        AdmissionID ReferringPhysicianName PerformingPhysicianName RequestingPhysician
    """.split()  # noqa: SIM905
]
_OTHER_IDS_SEQUENCE, _PATIENT_ID = 0x00101002, 0x00100020
_FREE_TEXT = {name for name, (*_, vr) in (KEPT | PRIVATE).items() if vr in TEXT_VRS} - {"ImageType"}

# A phantom is registered as a patient too, often under its scanner's name. Withholding that name on the days
# when someone typed it would split the scanner's history.
_PHANTOM_WORDS = frozenset(
    "qa qc phantom water daily weekly monthly annual constancy physics catphan acr mita simulated".split()  # noqa: SIM905
)
_EQUIPMENT_WORDS = re.compile(
    r"ct\d{0,3}|siemens|healthineers|somatom|naeotom|syngo|philips|canon|toshiba|aquilion|varian|medical|systems"
    r"|revolution|lightspeed|brightspeed|discovery|optima|brilliance|ingenuity|incisive|definition|force|drive|edge"
    r"|flash|alpha|prime|one|standard|bone|soft|lung|head|body|none|scanner|test|anon\w*|unknown|removed"
)
_IMAGE_TYPES = re.compile(r"ORIGINAL|DERIVED|PRIMARY|SECONDARY|AXIAL|VOLUME|VMI|VNC|(ME)?\d{2,3}KEV")


def identifiers_in(elements: Elements) -> frozenset[str]:
    """The words, in lower case, by which this object names a person."""
    values = [bytes_in(elements, tag) for tag in _IDENTIFYING]
    values += [bytes_in(item, _PATIENT_ID) for item in items_in(elements, _OTHER_IDS_SEQUENCE)[:20]]
    return _identifiers(tuple(value[:1024] for value in values if value), uid_in(elements, CHARACTER_SET))


def deidentified(tags: Tags, identifiers: frozenset[str]) -> Tags:
    """Only the allow-listed tags, with UIDs hashed and with text that names the patient replaced."""
    kept = {name: values for name, values in tags.items() if name in KEPT or name in PRIVATE or name == "CTDIPhantom"}
    for name in _FREE_TEXT.intersection(kept):
        kept[name] = tuple(_withheld_if_personal(value, identifiers) for value in kept[name])
    for name in ("SOPInstanceUID", "SeriesInstanceUID", "IrradiationEventUID"):
        kept[name] = (f"2.25.{int(_hash(first(tags, name, ''))[:30], 16)}",)
    # A phantom's date of birth is often the day of its scan, but no scan is this old.
    if (day := first(kept, "AcquisitionDateTime", "")[:8]) < "1995" and day in identifiers:
        del kept["AcquisitionDateTime"]
    if image_type := tuple(filter(_IMAGE_TYPES.fullmatch, kept.pop("ImageType", ()))):
        kept["ImageType"] = image_type
    return kept


@lru_cache(maxsize=64)
def _identifiers(values: tuple[bytes, ...], character_set: str) -> frozenset[str]:
    found: set[str] = set()
    for value in values:
        words = _words(text_of(value, character_set))
        if _PHANTOM_WORDS.isdisjoint(words):
            found.update([*words, "".join(words)])
    # Short numbers and initials identify nobody, and turn up by chance in versions and serial numbers.
    return frozenset(
        word for word in found if len(word) >= (5 if word.isdigit() else 3 if word.isascii() else 2)
        if not _EQUIPMENT_WORDS.fullmatch(word)
    )  # fmt: skip


@lru_cache(maxsize=1024)
def _withheld_if_personal(value: str, identifiers: frozenset[str]) -> str:
    words = [word for word in _words(value) if not _EQUIPMENT_WORDS.fullmatch(word)]
    joined = "".join(words)
    if "^" in value or any(word in words or (len(word) >= 5 and word in joined) for word in identifiers):
        # Four digits keep different scanners apart, and are too few to confirm a guess at the text.
        return f"WITHHELD {_hash(value)[:4].upper()}"
    return value


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
