"""Imports files, and works through the queue without a daemon. Both are safe beside a running one."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from qadaemon.dicom.clean import CleanImage
from qadaemon.dicom.sources import Source, Sources
from qadaemon.errors import InputError
from qadaemon.model.parallel import in_parallel
from qadaemon.model.results import Skipped
from qadaemon.reporting.analysis_report import skipped_lines
from qadaemon.service.files.loading import Paths, path_list
from qadaemon.service.intake.batching import form_batches
from qadaemon.service.intake.dispatch import Dispatcher, Worker
from qadaemon.service.intake.jobs import Job, Outcome, run_job
from qadaemon.service.intake.receiving import Reception
from qadaemon.service.progress import Progress, tracked
from qadaemon.service.site import Site
from qadaemon.spool.locks import holding, is_held
from qadaemon.store import batches

_IMAGES_BETWEEN_INDEXING = 500
_WRITERS = 4
"""Several images wait for the disk together, while the next are read."""


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkDone:
    """What an import or a re-analysis did."""

    analysed: int
    """Sessions, with those that a new reference completed."""
    failures: tuple[str, ...]
    images: int = 0
    """The distinct axial CT images that an import found."""
    new_images: int = 0
    skipped: tuple[Skipped, ...] = ()


class ThisProcess:
    """The worker of a script, which then needs no ``__main__`` guard."""

    def submit(self, job: Job) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        try:
            future.set_result(run_job(job))
        except Exception as error:
            future.set_exception(error)
        return future

    def abandon(self) -> None:
        """Its job is always over."""


def import_paths(
    site: Site,
    paths: Paths,
    *,
    as_reference: bool = False,
    workers: Sequence[Worker] = (),
    progress: Progress | None = None,
) -> WorkDone:
    """Store and analyse files, folders and zips as if they had been received, in order of acquisition.

    Nobody is notified. Images that are already stored are not counted again.
    """
    skipped: list[Skipped] = []
    found, new = set(), 0
    with Sources(path_list(paths), leave_out=own_folders(site)) as sources, _command(site, progress) as reception:
        images = _images(tracked(sources.files, "Reading", progress), skipped)
        keep = partial(reception.keep, role="reference" if as_reference else "routine", live=False)
        for number, image_id in enumerate(in_parallel(keep, images, _WRITERS), start=1):
            found.add(image_id)
            if number % _IMAGES_BETWEEN_INDEXING == 0:
                new += reception.index()
        new += reception.index()
        analysed, failures = _drain(site, workers, progress)
    return WorkDone(analysed=analysed, failures=failures, images=len(found), new_images=new, skipped=tuple(skipped))


def require_images(paths: Paths) -> None:
    """Refuse paths that hold nothing to import. It reads no further than the first image."""
    skipped: list[Skipped] = []
    with Sources(path_list(paths)) as sources:
        if not any(_images(sources.files, skipped)):
            raise InputError("\n".join(["No axial CT images were found.", *skipped_lines(skipped)]))


def analyze_queued(site: Site, *, workers: Sequence[Worker] = (), progress: Progress | None = None) -> WorkDone:
    """Analyse now what `queue_reanalysis` or a change of reference has queued. A running daemon does so by itself."""
    with _command(site, progress):
        analysed, failures = _drain(site, workers, progress)
    return WorkDone(analysed=analysed, failures=failures)


def own_folders(site: Site) -> list[Path]:
    """The folders whose images are stored already, and are never taken in again."""
    return [site.data / name for name in ("images", "incoming", "importing")]


def _images(sources: Iterable[Source], skipped: list[Skipped]) -> Iterator[CleanImage]:
    for source in sources:
        try:
            yield from source.images()
        except InputError as error:
            skipped.append(Skipped(source=source.name, reason=str(error)))


@contextmanager
def _command(site: Site, progress: Progress | None) -> Iterator[Reception]:
    """While this lock is held, the daemon leaves all but the consoles' work to us."""
    waiting = progress if is_held(site.data, "command") else None
    if waiting:
        waiting("Waiting for another command", 0, 1)
    with holding(site.data, "command", -1):
        if waiting:
            waiting("Waiting for another command", 1, 1)
        reception = Reception(site, "importing")
        reception.index()
        yield reception


def _drain(site: Site, workers: Sequence[Worker], progress: Progress | None) -> tuple[int, tuple[str, ...]]:
    form_batches(site, received_before=datetime.max.replace(tzinfo=UTC), live=False, quiet=True)
    dispatcher = Dispatcher(site, workers or [ThisProcess()])
    while dispatcher.step(live=False, quiet=True):
        if progress:
            with site.read() as db:
                progress("Analysing", dispatcher.recorded, dispatcher.recorded + batches.count_waiting(db, live=False))
        dispatcher.wake.wait(1)
        dispatcher.wake.clear()
    return dispatcher.recorded, tuple(dispatcher.failures)
