"""The analysis of one stored batch. This runs in a worker, so it touches no database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from qadaemon.analysis.session import analyze_session
from qadaemon.dicom.header import slice_of
from qadaemon.dicom.stored import decode_stored
from qadaemon.errors import InputError, StorageError
from qadaemon.model.image import ImageHeader, Slice
from qadaemon.model.phantom import Phantom
from qadaemon.model.reference import Reference
from qadaemon.model.results import SessionResult
from qadaemon.sessions.volumes import Assembly, assemble


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Job:
    """All that a worker needs."""

    headers: Sequence[ImageHeader]
    files: Mapping[str, Path | bytes]
    """By image ID."""
    phantoms: Mapping[str, Phantom]
    references: Sequence[Reference]
    phantom_id: str | None

    def packed(self) -> Self:
        """The same job for a machine that cannot see the data folder."""
        return replace(self, files={image_id: _content(file) for image_id, file in self.files.items()})


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Outcome:
    """What a worker found. Every image is in ``scans``, or ``problems``, or both."""

    results: tuple[SessionResult, ...]
    scans: dict[str, int]
    """By image ID, the index by which the results know its scan."""
    problems: dict[str, str]
    """By image ID, why it belongs in the inbox."""


def run_job(job: Job) -> Outcome:
    """Analyse a batch."""
    assembly = read_stored(job.headers, job.files)
    results: list[SessionResult] = []
    offset = 0
    for session in assembly.sessions:
        found = analyze_session(session, job.phantoms, references=job.references, phantom_id=job.phantom_id)
        results += [replace(each, scan_indices=tuple(offset + scan for scan in each.scan_indices)) for each in found]
        offset += len(session.scans)
    verdicts = {
        scan: "" if result.phantom else " ".join(result.notes) or "Not recognised."
        for result in sorted(results, key=lambda result: result.phantom is not None)
        for scan in result.scan_indices
    }
    problems = {image_id: verdicts.get(scan, "Not recognised.") for image_id, scan in assembly.scans.items()}
    problems = {image_id: problem for image_id, problem in problems.items() if problem} | assembly.unreadable
    return Outcome(results=tuple(results), scans=assembly.scans, problems=problems)


def read_stored(headers: Sequence[ImageHeader], files: Mapping[str, Path | bytes]) -> Assembly:
    """Decode stored images into their session."""

    def load(header: ImageHeader) -> Slice:
        image = decode_stored(_content(files[header.id]))
        if image.digest != header.digest:
            raise InputError("The stored image has been damaged on disk.")
        return slice_of(image)

    return assemble(headers, load)


def _content(file: Path | bytes) -> bytes:
    try:
        return file if isinstance(file, bytes) else file.read_bytes()
    except OSError as error:
        # Unlike a bad image, this may pass, so it must not cost the session its results.
        raise StorageError(f"A stored image cannot be read: {error.strerror}.") from error
