"""Registers and reads each side's sessions, and refuses input that cannot be compared fairly."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from qadaemon.analysis.acceptance.pairing import paired_images
from qadaemon.analysis.acceptance.readings import Reading, coarse_noise, read_scene, z_keys
from qadaemon.analysis.rods.survey import rod_section
from qadaemon.analysis.session import scenes_of
from qadaemon.errors import InputError, NotMeasurableError
from qadaemon.model.images import Images
from qadaemon.model.phantom import Phantom
from qadaemon.model.reference import Reference
from qadaemon.model.scene import Scene
from qadaemon.model.session import Session

FEWEST_SCANS, FEWEST_IMAGES = 2, 10


@dataclass(slots=True, kw_only=True, eq=False)
class Side:
    """BEFORE or AFTER: its sessions, which are read one at a time, and the references for the paper's observers."""

    name: str
    sessions: Iterable[Session]
    references: Sequence[Reference] = ()
    notes: list[str] = field(default_factory=list)


def read_side(
    side: Side, phantoms: Mapping[str, Phantom], phantom_id: str | None, other: Side, known: Sequence[Reading]
) -> list[Reading]:
    """One reading for each session that can be used. ``known`` are those that the other side already has."""
    readings, problems = [], []
    for session in side.sessions:
        try:
            scene = _scene(session, phantoms, phantom_id, [*side.references, *other.references], known)
            # The other side's reference may say where the rods are, but its signal is not this side's.
            served = scene.reference if scene.reference in side.references else None
            readings.append(_enough(read_scene(replace(scene, reference=served))))
        except NotMeasurableError as error:
            problems.append(f"{side.name} ({session.protocol.label}): {error}")
            continue
        if left_out := len(session.scans) - len({int(n) for section in scene.sections for n in section.scan}):
            side.notes.append(f"{side.name}: left out {left_out} of the scans, which disagree with the others.")
    if not readings:
        raise InputError(" ".join(problems or [f"{side.name} holds no axial CT images.", *side.notes]))
    if any(reading.rods for reading in readings):
        rodless = [reading for reading in readings if not reading.rods]
        problems += [f"{side.name} ({each.arm.protocol.label}): No rods were found." for each in rodless]
        readings = [reading for reading in readings if reading.rods]
    side.notes += [f"Left out: {problem}" for problem in problems]
    _require_one_reconstruction(side.name, readings)
    return readings


def require_comparable(before: Reading, after: Reading) -> None:
    """Only the reconstruction and the dose may differ."""
    if before.family != after.family or bool(before.rods) != bool(after.rods):
        shown = [f"{each.phantom.name}{'' if each.rods else ', with no rods found'}" for each in (before, after)]
        raise InputError(
            f"The phantoms differ: BEFORE shows {shown[0]}; AFTER shows {shown[1]}. Scan one phantom for both. If its "
            "rods are too faint to find, reconstruct the same raw scans both ways, or raise the dose."
        )
    old, new = before.arm.protocol, after.arm.protocol
    fixed = {name: getattr(new, name) for name in ("kv", "thickness_mm", "collimation_mm", "pitch")}
    stated = {name: value for name, value in fixed.items() if value and getattr(old, name)}
    if differences := replace(old, **stated).differences(old):
        raise InputError(
            f"AFTER has {'; '.join(differences)} as BEFORE has. Change only the reconstruction and the dose."
        )


def _scene(
    session: Session,
    phantoms: Mapping[str, Phantom],
    phantom_id: str | None,
    references: Sequence[Reference],
    known: Sequence[Reading],
) -> Scene:
    if session.untrended:
        raise NotMeasurableError(session.untrended)
    scenes = scenes_of(session, phantoms, references=references, phantom_id=phantom_id)
    if with_rods := [scene for scene in scenes if rod_section(scene)]:
        return max(with_rods, key=_images)
    for reading in known:
        if reading.rods and (posed := _posed_like(session, reading)):
            return posed
    if not scenes:
        raise NotMeasurableError("No phantom was recognised.")
    return max(scenes, key=_images)


def _images(scene: Scene) -> int:
    return len((rod_section(scene) or scene.sections[0]).hu)


def _posed_like(session: Session, known: Reading) -> Scene | None:
    """A reconstruction can erase the rods. If it is of the same raw scans, they must still be where they were."""
    slices = [
        (number, z_mm, hu)
        for number, scan in enumerate(session.scans)
        for hu, z_mm, wanted in zip(scan.hu, scan.z_mm, np.isin(z_keys(scan.z_mm), known.z_keys), strict=True)
        if wanted
    ]
    if session.grid != known.section.grid or len(slices) != len(known.section.scan):
        return None
    scan, z_mm, hu = zip(*slices, strict=True)
    section = replace(known.section, hu=Images(hu), scan=np.array(scan), z_mm=np.array(z_mm))
    pairs = paired_images(known, replace(known, section=section, noise=coarse_noise(section)))
    return Scene(session=session, phantom=known.phantom, sections=(section,)) if pairs.shape[1] == len(hu) else None


def _enough(reading: Reading) -> Reading:
    arm = reading.arm
    if reading.rods and (arm.scans < FEWEST_SCANS or arm.images < FEWEST_IMAGES):
        raise NotMeasurableError(
            f"Too few scans: {arm.scans}, with {arm.images} images of the rods. At least {FEWEST_SCANS} scans and "
            f"{FEWEST_IMAGES} images are needed; `qadaemon plan` says how many would decide."
        )
    return reading


def _require_one_reconstruction(name: str, readings: Sequence[Reading]) -> None:
    first = readings[0]
    for reading in readings[1:]:
        differences = reading.arm.protocol.without_dose().differences(first.arm.protocol.without_dose())
        if reading.family != first.family:
            differences += (f"phantom {reading.phantom.name}, not {first.phantom.name}",)
        if reading.arm.scanner.key != first.arm.scanner.key:
            differences += (f"scanner {reading.arm.scanner.key}, not {first.arm.scanner.key}",)
        if differences:
            raise InputError(f"{name} may vary only in dose, but some of its scans have {'; '.join(differences)}.")
