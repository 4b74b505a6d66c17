"""Turns a DICOM object into de-identified single images, or says why not. All input passes through here."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

from pydicom import uid

from qadaemon.dicom import limits
from qadaemon.dicom.parse import Elements, NotForAnalysisError, UnusableImageError, bytes_in
from qadaemon.dicom.pixels import split_frames
from qadaemon.dicom.privacy import deidentified, identifiers_in
from qadaemon.dicom.tags import Tags, first, frame_tags
from qadaemon.dicom.times import acquisition_text
from qadaemon.errors import InputError

PIXEL_DATA = 0x7FE00010
_REFORMATS = {"REFORMATTED", "MPR", "MIN IP", "SCREEN SAVE", "PROJECTION IMAGE"}
_RENDERINGS = ("MIP", "MINIP", "VRT")
_MAX_GANTRY_TILT_DEG = 35


@dataclass(frozen=True, kw_only=True, eq=False)
class CleanImage:
    """One axial frame with nothing but allow-listed tags."""

    tags: Tags
    syntax: uid.UID
    pixels: bytes
    calling_ae: str = ""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.pixels).hexdigest()[:32]


def clean_images(elements: Elements, syntax: uid.UID, calling_ae: str = "") -> list[CleanImage]:
    """The axial frames of a CT object.

    Raises NotForAnalysisError for a localizer or reformat, UnusableImageError for an axial image that lacks what
    analysis needs, and InputError for one that is damaged.
    """
    frames = frame_tags(elements)
    reasons = [_why_not_axial(tags) for tags in frames]
    if all(reasons):
        raise NotForAnalysisError(reasons[0])
    if first(frames[0], "NumberOfFrames", 1) != len(frames) or len(frames) > limits.MAX_FRAMES:
        raise InputError(f"Each frame needs its own functional groups, and the limit is {limits.MAX_FRAMES:,} frames.")
    pixels = split_frames(bytes_in(elements, PIXEL_DATA), frames[0], syntax, len(frames))
    identifiers = identifiers_in(elements)
    return [
        CleanImage(
            tags=deidentified(_standing_alone(tags, index, len(frames)), identifiers),
            syntax=syntax if syntax.is_encapsulated else uid.ExplicitVRLittleEndian,
            pixels=pixels[index],
            calling_ae=calling_ae,
        )
        for index, tags in enumerate(frames)
        if not reasons[index]
    ]


def _why_not_axial(tags: Tags) -> str:
    image_type = {value.upper() for value in tags.get("ImageType", ())}
    if "LOCALIZER" in image_type:
        return "Localizer image."
    # Siemens marks its ordinary axial series CT_SOM5 MPR, and its projections CT_SOM5 MIP.
    if image_type & _REFORMATS or any(value.endswith(_RENDERINGS) for value in image_type):
        return "Reformatted or rendered image."
    if len(cosines := tags.get("ImageOrientationPatient", ())) == 6:
        normal_z = cosines[0] * cosines[4] - cosines[1] * cosines[3]
        if abs(normal_z) < math.cos(math.radians(_MAX_GANTRY_TILT_DEG)):
            return "Not an axial image."
    if not first(tags, "RescaleType", "HU").upper().startswith(("H", "US")):
        return "Its values are not CT numbers."
    return ""


def _standing_alone(tags: Tags, index: int, count: int) -> Tags:
    """A frame's tags as those of an image of its own."""
    if first(tags, "BurnedInAnnotation", "").upper() == "YES":
        raise UnusableImageError(
            "The image has burned-in annotation, which may name a patient, so it was not kept. "
            "Send the original axial images."
        )
    spacing = tags.get("PixelSpacing", ())
    usable = {
        "PixelSpacing": len(spacing) == 2 and 0.01 <= min(spacing) <= max(spacing) <= 20,
        "RescaleIntercept": "RescaleIntercept" in tags,
        "RescaleSlope": first(tags, "RescaleSlope", 0) > 0,
    }
    if missing := [name for name, present in usable.items() if not present]:
        raise UnusableImageError(
            f"The image has no usable {' or '.join(missing)}, so its "
            f"{'sizes' if missing[0] == 'PixelSpacing' else 'CT numbers'} are unknown. Send the scanner's original."
        )
    alone = {name: values for name, values in tags.items() if name != "AcquisitionDateTime"}
    if moment := acquisition_text(tags):
        alone["AcquisitionDateTime"] = (moment,)
    if count > 1:
        alone["SOPInstanceUID"] = (f"{first(tags, 'SOPInstanceUID')}.{index}",)
        alone["InstanceNumber"] = ((first(tags, "InstanceNumber", 1) - 1) * count % 900_000 + index + 1,)
    return alone
