"""From a session's pixels to the phantoms that they show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from qadaemon.errors import InputError, NotRecognisedError
from qadaemon.model.arrays import Ints
from qadaemon.model.phantom import Phantom
from qadaemon.model.reference import Reference, choose_reference
from qadaemon.model.scene import Scene, Section
from qadaemon.model.session import Session
from qadaemon.registration.agreement import agreeing_groups
from qadaemon.registration.cylinder import check_water, cylinder_slices, left_out_notes, plain_notes
from qadaemon.registration.modules import identify_modules, is_modular
from qadaemon.registration.rods.identify import identify_rods
from qadaemon.registration.sections import cut_section
from qadaemon.registration.survey import Survey, survey_scans
from qadaemon.registration.template import landmarks
from qadaemon.registration.vessel import water_in_vessel

WATER = "water"
_PLAIN_TOLERANCE_HU = 25.0
_JOINT_MM = 20.0
_ACROSS_A_FACE = (
    "These slices seem to reach across a face of the low-contrast module, or the field cuts "
    "it. Scan two or more slices near its middle, with the whole module in view."
)
_WIDEN = " The field of view is {:.0f} mm and shows no outline. Reconstruct with the whole phantom in view."


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Recognition:
    """What some of a session's scans show."""

    scans: tuple[int, ...]
    scene: Scene | None = None
    expected: str | None = None
    """Without a scene: the phantom that these scans should have shown."""
    notes: tuple[str, ...] = ()
    rescan: tuple[str, ...] = ()


def recognise(
    session: Session, phantoms: Mapping[str, Phantom], references: Sequence[Reference], phantom_id: str | None
) -> list[Recognition]:
    """Every scan of the session, in exactly one recognition. They are in order of acquisition."""
    require_phantom(phantom_id, phantoms)
    recognitions = []
    for surveys, difference in agreeing_groups(survey_scans(session)):
        apart = (f"Reported apart from the session's first scan: {difference}.",) if difference else ()
        for found in _recognise_group(surveys, phantoms, references, phantom_id):
            recognitions.append(replace(found, notes=apart + found.notes))
    return sorted(recognitions, key=lambda found: found.scans[0])


def require_phantom(phantom_id: str | None, phantoms: Mapping[str, Phantom]) -> None:
    """Refuse a name that is neither a phantom's ID nor a family's."""
    known = sorted({*phantoms, *(phantom.family for phantom in phantoms.values() if phantom.family)})
    if phantom_id is not None and phantom_id not in known:
        raise InputError(f'There is no phantom "{phantom_id}". Choose from: {", ".join(known)}.')


def _recognise_group(
    surveys: Sequence[Survey], phantoms: Mapping[str, Phantom], references: Sequence[Reference], phantom_id: str | None
) -> Iterator[Recognition]:
    """Scans that add nothing to what the others show are recognised by themselves."""
    survey = Survey.joined(surveys)
    try:
        recognitions = _identify(survey, phantoms, references, phantom_id)
    except NotRecognisedError as error:
        advice = _WIDEN.format(survey.field_mm) if survey.is_close_up() and survey.solid.any() else ""
        recognitions = [Recognition(scans=_numbers(survey), notes=(f"Not recognised. {error}{advice}",))]
    yield from recognitions
    taken = {number for found in recognitions for number in found.scans}
    if rest := [survey for survey in surveys if survey.scan[0] not in taken]:
        yield from _recognise_group(rest, phantoms, references, phantom_id)


def _identify(
    survey: Survey, phantoms: Mapping[str, Phantom], references: Sequence[Reference], phantom_id: str | None
) -> list[Recognition]:
    named = _named(phantoms, phantom_id)
    modular = [phantom for phantom in named if is_modular(phantom)]
    if scene := identify_modules(survey, modular):
        if not scene.sections:
            return [Recognition(scans=_numbers(survey), expected=scene.phantom.id, rescan=(_ACROSS_A_FACE,))]
        reference = choose_reference(references, scene.phantom.id, survey.session.protocol)
        # A scan of the stretch between two modules is part of this phantom too, although nothing is measured in it.
        z_mm = np.concatenate([section.z_mm for section in scene.sections])
        within = (survey.z_mm > z_mm.min() - _JOINT_MM) & (survey.z_mm < z_mm.max() + _JOINT_MM)
        return [
            Recognition(scans=tuple(np.unique(survey.scan[within]).tolist()), scene=replace(scene, reference=reference))
        ]
    water = phantoms[WATER]
    mostly_plain = 2 * survey.plain.sum() > survey.solid.sum()
    if water in named and not mostly_plain and (section := water_in_vessel(survey, water.modules[0])):
        notes = left_out_notes(survey, len(section.hu))
        return [_of_scene(Scene(session=survey.session, phantom=water, sections=(section,)), notes)]
    return _identify_cylinder(survey, phantoms, references, phantom_id)


def _identify_cylinder(
    survey: Survey, phantoms: Mapping[str, Phantom], references: Sequence[Reference], phantom_id: str | None
) -> list[Recognition]:
    named, slices = _named(phantoms, phantom_id), cylinder_slices(survey)
    plain = cut_section(survey, slices, phantoms[WATER].modules[0])
    # Unless they are expected, rods beside dense objects are those of a phantom that the field has cut.
    cut = plain.diameter_mm is None and survey.dense.any() and not (references or phantom_id)
    with_rods = {} if cut else {each.id: each for each in named if not is_modular(each)}
    rods = identify_rods(plain, survey.session, with_rods, references, phantom_id)
    if rods.scenes:
        return [_of_scene(scene) for scene in rods.scenes]
    if rods.rescan:
        return [Recognition(scans=_numbers(survey), expected=rods.expected, rescan=(rods.rescan,))]
    phantom = (
        structs.replace(named[0], id=phantom_id) if phantom_id else _plain_phantom(survey, slices, plain, phantoms)
    )
    level_hu = float(np.median(survey.level_hu[slices]))
    module = min(
        filter(lambda m: m.uniform, phantom.modules), key=lambda m: abs(m.background_hu - level_hu), default=None
    )
    # Plain slices of a phantom that the caller names are taken for its uniform module, if they could be.
    if module is None or (phantom.id != WATER and abs(level_hu - module.background_hu) > _PLAIN_TOLERANCE_HU):
        raise NotRecognisedError(f"These images show no module of {phantom.id}.")
    section = plain if module == plain.module else cut_section(survey, slices, module)
    scene = Scene(session=survey.session, phantom=phantom, sections=(section,))
    return [_of_scene(scene, plain_notes(survey, slices) if phantom.id == WATER else ())]


def _named(phantoms: Mapping[str, Phantom], phantom_id: str | None) -> list[Phantom]:
    return [phantom for phantom in phantoms.values() if phantom_id in (None, phantom.id, phantom.family)]


def _plain_phantom(survey: Survey, slices: Ints, plain: Section, phantoms: Mapping[str, Phantom]) -> Phantom:
    """A site's plain cylinder of this size and material, if it defined one; else water."""
    level_hu = float(np.median(survey.level_hu[slices]))
    for phantom in phantoms.values():
        bare = all(module.uniform and not (landmarks(module) or module.rods) for module in phantom.modules)
        sized = phantom.diameter_mm and plain.diameter_mm and abs(phantom.diameter_mm - plain.diameter_mm) < 2
        if bare and sized and any(abs(m.background_hu - level_hu) < _PLAIN_TOLERANCE_HU for m in phantom.modules):
            return phantom
    check_water(survey, slices)
    return phantoms[WATER]


def _of_scene(scene: Scene, notes: tuple[str, ...] = ()) -> Recognition:
    scans = {int(number) for section in scene.sections for number in section.scan}
    return Recognition(scans=tuple(sorted(scans)), scene=scene, notes=notes)


def _numbers(survey: Survey) -> tuple[int, ...]:
    return tuple(sorted(set(survey.scan.tolist())))
