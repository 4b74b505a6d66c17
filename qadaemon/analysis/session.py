"""Analyses a session: recognises what its scans show, and takes every measurement that they allow."""

from collections.abc import Mapping, Sequence
from functools import partial

from qadaemon.analysis.catalog import CATALOG, Chain
from qadaemon.analysis.pictures import module_pictures
from qadaemon.analysis.rods.reference import prepare_reference
from qadaemon.analysis.rods.survey import rod_section
from qadaemon.errors import NotMeasurableError
from qadaemon.model.parallel import in_parallel
from qadaemon.model.phantom import Phantom
from qadaemon.model.reference import Reference
from qadaemon.model.results import Findings, NotMeasured, SessionResult, missing
from qadaemon.model.scene import Scene
from qadaemon.model.session import Session
from qadaemon.registration.recognition import Recognition, recognise


def analyze_session(
    session: Session,
    phantoms: Mapping[str, Phantom],
    *,
    references: Sequence[Reference] = (),
    phantom_id: str | None = None,
) -> tuple[SessionResult, ...]:
    """One result for each group of scans that show one phantom and agree, in order of acquisition.

    Images that are not recognised give a result with no phantom. ``references`` are the scanner's current ones, best
    first. ``phantom_id`` names the model or family to look for, and settles what the images leave open.
    """
    recognitions = recognise(session, phantoms, references, phantom_id)
    return tuple(_result(session, each, _measured(each.scene) if each.scene else Findings()) for each in recognitions)


def prepare_session(
    session: Session, phantoms: Mapping[str, Phantom], phantom_id: str | None
) -> tuple[SessionResult, ...]:
    """`analyze_session` for a reference that is only to be used: it is prepared, and not measured."""
    return tuple(_result(session, each, Findings()) for each in recognise(session, phantoms, (), phantom_id))


def scenes_of(
    session: Session,
    phantoms: Mapping[str, Phantom],
    *,
    references: Sequence[Reference] = (),
    phantom_id: str | None = None,
) -> tuple[Scene, ...]:
    """The registration step of `analyze_session` alone. Scans that are not recognised are in no scene."""
    return tuple(found.scene for found in recognise(session, phantoms, references, phantom_id) if found.scene)


def measure_scene(scene: Scene, catalog: Sequence[Chain] = CATALOG) -> Findings:
    """Run the catalog. An entry that cannot measure costs only its own metrics."""
    return sum(in_parallel(partial(_measure_chain, scene), catalog), Findings())


def _measure_chain(scene: Scene, chain: Chain) -> Findings:
    found = Findings()
    for metrics, measure in chain:
        try:
            found += measure(scene, found)
        except NotMeasurableError as error:
            found += Findings(not_measured=tuple(NotMeasured(metric=metric, reason=str(error)) for metric in metrics))
    return found


def _measured(scene: Scene) -> Findings:
    found = measure_scene(scene)
    return Findings(pictures=module_pictures(scene, found)) + found


def _result(session: Session, recognition: Recognition, measured: Findings) -> SessionResult:
    scene, reference = recognition.scene, None
    found = Findings(notes=recognition.notes, rescan=recognition.rescan) + measured
    if scene and session.role == "reference" and rod_section(scene):
        try:
            reference = prepare_reference(scene)
        except NotMeasurableError as error:
            found += missing("reference", str(error)) + Findings(rescan=(str(error),))
    return SessionResult(
        scanner=session.scanner,
        protocol=session.protocol,
        acquired_at=session.scans[recognition.scans[0]].acquired_at,
        role=session.role,
        software=session.software,
        scan_indices=recognition.scans,
        images=sum(len(session.scans[number].hu) for number in recognition.scans),
        phantom=scene.phantom.id if scene else recognition.expected,
        pose=scene.sections[0].pose if scene else None,
        measurements=found.measurements,
        not_measured=found.not_measured,
        curves=found.curves,
        pictures=found.pictures,
        notes=found.notes,
        rescan=found.rescan,
        untrended=session.untrended,
        reference=reference,
    )
