"""Reads sessions from files, folders and zips, without storing anything."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeAlias

from qadaemon.dicom.cache import ImageCache
from qadaemon.dicom.clean import CleanImage
from qadaemon.dicom.header import header_of, slice_of
from qadaemon.dicom.sources import Source, Sources
from qadaemon.errors import InputError
from qadaemon.model.image import ImageHeader, Slice
from qadaemon.model.parallel import in_parallel
from qadaemon.model.results import Skipped
from qadaemon.model.session import Role, Session
from qadaemon.service.progress import Progress, tracked
from qadaemon.sessions.grouping import batches_of
from qadaemon.sessions.volumes import assemble
from qadaemon.settings.config import Config

Paths: TypeAlias = Iterable[Path | str] | Path | str
_Place: TypeAlias = tuple[Source, int]
"""A file, and a frame of it."""


def path_list(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, Path | str) else [Path(path) for path in paths]


class SessionReader:
    """Yields the sessions under some paths in order of acquisition, holding the pixels of one at a time."""

    def __init__(self, paths: Paths, config: Config, role: Role = "routine", progress: Progress | None = None) -> None:
        self.skipped: list[Skipped] = []
        """Complete once all sessions have been yielded."""
        self._paths, self._config, self._role, self._progress = path_list(paths), config, role, progress
        self._places: dict[str, _Place] = {}
        self._images = ImageCache()

    def __iter__(self) -> Iterator[Session]:
        with Sources(self._paths) as sources:
            for batch in tracked(batches_of(self._headers(sources)), "Analysing", self._progress):
                yield from self._sessions(batch)

    def _headers(self, sources: Sources) -> Iterable[ImageHeader]:
        headers: dict[str, ImageHeader] = {}
        now = datetime.now(UTC)

        def described(frame: tuple[CleanImage, _Place]) -> tuple[ImageHeader, _Place]:
            return header_of(frame[0], self._role, self._config.zone, now), frame[1]

        for header, place in in_parallel(described, self._frames(sources)):
            if header.id not in headers or header.detail > headers[header.id].detail:
                headers[header.id], self._places[header.id] = header, place
        return headers.values()

    def _frames(self, sources: Sources) -> Iterator[tuple[CleanImage, _Place]]:
        for source in tracked(sources.files, "Reading", self._progress):
            try:
                yield from ((image, (source, n)) for n, image in enumerate(self._images.first_read(source)))
            except InputError as error:
                self.skipped.append(Skipped(source=source.name, reason=str(error)))

    def _sessions(self, batch: list[ImageHeader]) -> tuple[Session, ...]:
        try:
            assembly = assemble(batch, self._load)
        except InputError as error:
            self.skipped.append(Skipped(source=self._places[batch[0].id][0].name, reason=str(error)))
            return ()
        self.skipped += [
            Skipped(source=self._places[id][0].name, reason=why) for id, why in assembly.unreadable.items()
        ]
        return assembly.sessions

    def _load(self, header: ImageHeader) -> Slice:
        source, index = self._places[header.id]
        return slice_of(self._images.second_read(source)[index])


def load_sessions(paths: Paths, *, role: Role = "routine", config: Config | None = None) -> list[Session]:
    """Every session in some files, folders and zips, in order of acquisition. Other files are passed over."""
    return list(SessionReader(paths, config or Config(), role))
