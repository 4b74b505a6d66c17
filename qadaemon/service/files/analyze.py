"""Analyses files with no daemon, and stores nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from qadaemon.analysis.session import analyze_session, prepare_session
from qadaemon.errors import InputError
from qadaemon.model.phantom import Phantom
from qadaemon.model.reference import Reference
from qadaemon.model.results import SessionResult, Skipped
from qadaemon.model.session import Session
from qadaemon.registration.recognition import require_phantom
from qadaemon.service.files.loading import Paths, SessionReader, load_sessions, path_list
from qadaemon.service.intake.faults import explained
from qadaemon.service.progress import Progress
from qadaemon.service.threads import on_one_blas_thread
from qadaemon.settings.config import Config, load_config
from qadaemon.settings.phantoms import load_phantoms

__all__ = ["Analysis", "analyze", "load_sessions"]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Analysis:
    """What `analyze` found."""

    results: tuple[SessionResult, ...]
    """In order of acquisition. The reference's own session is not among them."""
    skipped: tuple[Skipped, ...]
    config: Config = field(repr=False)
    """For the scanners' names and time zones, and the limits."""
    phantoms: Mapping[str, Phantom] = field(repr=False)


@on_one_blas_thread()
def analyze(
    paths: Paths,
    *,
    reference: Paths | None = None,
    phantom: str | None = None,
    config: Path | str | None = None,
    progress: Progress | None = None,
) -> Analysis:
    """Analyse every session in some files, folders and zips.

    ``reference`` holds high-dose scans. ``phantom`` is the ID of a phantom or family, in place of recognition.
    ``config`` is a configuration file, beside which a ``phantoms`` folder may add a site's own.
    """
    settings, phantoms = file_settings(config, phantom)
    reader = SessionReader(paths, settings, progress=progress)
    references: list[Reference] = []
    problems: list[str] = []
    if reference is not None:
        references, problems = prepared_references(SessionReader(reference, settings, "reference"), phantoms, phantom)
    results: list[SessionResult] = []
    unused = dict.fromkeys(problems)
    for session in reader:
        own = [each for each in references if each.scanner.key == session.scanner.key]
        notes = _why_unserved(session, references) if references else problems
        unused |= dict.fromkeys(notes)
        try:
            found = analyze_session(session, phantoms, references=own, phantom_id=phantom)
            results += [replace(result, notes=(*result.notes, *notes)) for result in found]
        except Exception as error:
            name = f"{session.scanner.key}, session of {session.acquired_at:%Y-%m-%d %H:%M} UTC"
            reader.skipped.append(Skipped(source=name, reason=explained(error)))
        # Or it would still be held while the next one is read.
        del session
    source = ", ".join(map(str, path_list(reference or ())))
    skipped = (*reader.skipped, *(Skipped(source=source, reason=reason) for reason in unused))
    return Analysis(results=tuple(results), skipped=skipped, config=settings, phantoms=phantoms)


def file_settings(config: Path | str | None, phantom: str | None) -> tuple[Config, Mapping[str, Phantom]]:
    """The configuration and phantoms for work that has no data folder."""
    settings = load_config(Path(config) if config else None)
    phantoms = load_phantoms(Path(config).parent / "phantoms" if config else None)
    require_phantom(phantom, phantoms)
    return settings, phantoms


def prepared_references(
    reader: SessionReader, phantoms: Mapping[str, Phantom], phantom_id: str | None
) -> tuple[list[Reference], list[str]]:
    """The usable references, newest first, and why any other is not."""
    results = [result for session in reader for result in prepare_session(session, phantoms, phantom_id)]
    if not results:
        cause = f" {reader.skipped[0].source}: {reader.skipped[0].reason}" if reader.skipped else ""
        raise InputError(f"The reference holds no axial CT images.{cause}")
    problems = [
        " ".join(
            ["The reference was not used.", *(result.rescan or result.notes or ["It shows no low-contrast rods."])]
        )
        for result in results
        if result.reference is None
    ]
    return [result.reference for result in reversed(results) if result.reference], problems


def _why_unserved(session: Session, references: Sequence[Reference]) -> list[str]:
    wanted = session.protocol.without_dose()
    own = [each.protocol.without_dose() for each in references if each.scanner.key == session.scanner.key]
    if wanted in own:
        return []
    if own:
        fewest = min((each.differences(wanted) for each in own), key=len)
        cause = f"It has {'; '.join(fewest)}"
    else:
        cause = f"It is from {references[0].scanner.key}, not {session.scanner.key}"
    return [f"The reference was not used. {cause}. Scan one on this scanner, changing only the dose."]
