"""Hands queued batches to workers, and records what comes back."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from qadaemon.errors import QAError, StorageError
from qadaemon.model.judgement import Severity
from qadaemon.service.history.references import references_for
from qadaemon.service.intake import ordering
from qadaemon.service.intake.dating import with_date_checked
from qadaemon.service.intake.faults import explained
from qadaemon.service.intake.jobs import Job, Outcome
from qadaemon.service.judge.alerting import clear_system_alert, raise_system_alert
from qadaemon.service.judge.recording import record_results
from qadaemon.service.site import Site
from qadaemon.spool.files import Spool
from qadaemon.store import batches, images
from qadaemon.store.batches import Batch

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # Commands print the failures themselves.


class Worker(Protocol):
    """Runs one job at a time."""

    def submit(self, job: Job) -> Future[Outcome]: ...

    def abandon(self) -> None:
        """Give up the job, by force if need be, and be ready for another."""


@dataclass(slots=True, kw_only=True, eq=False)
class _Task:
    batch: Batch
    job: Job
    future: Future[Outcome]
    deadline: float
    retried: bool = False


class Dispatcher:
    """The queue is in the database, so whatever is running when we die is simply run again."""

    def __init__(self, site: Site, workers: Sequence[Worker], *, express: Worker | None = None) -> None:
        """``express`` takes only small batches from consoles, so that these never wait behind bulk work."""
        self.wake = threading.Event()
        """Set when a worker finishes."""
        self.recorded = 0
        self.failures: list[str] = []
        """Why the last few batches that were set aside were."""
        self._site, self._express = site, express
        self._workers = [*([express] if express else []), *workers]
        self._tasks: dict[Worker, _Task] = {}

    def step(self, *, live: bool, quiet: bool) -> bool:
        """Record what has finished, and start batches from consoles, the others, or both. False once idle."""
        earlier_bulk = False
        for worker, task in list(self._tasks.items()):
            # Bulk work runs side by side but is recorded in order, as baselines and alerts build on what came before.
            if (task.batch.live or not earlier_bulk) and self._conclude(worker, task):
                del self._tasks[worker]
            else:
                earlier_bulk |= not task.batch.live
        idle = [worker for worker in self._workers if worker not in self._tasks]
        queue = self._queue(live, quiet) if idle else []
        for worker in idle:
            running = [task.batch for task in self._tasks.values()]
            if batch := ordering.next_batch(queue, running, express=worker is self._express):
                with self._setting_aside_on_a_fault(batch):
                    self._start(worker, batch)
        return bool(self._tasks or queue)

    def _queue(self, live: bool, quiet: bool) -> list[Batch]:
        with self._site.read() as db:
            return ordering.queued(db, live=live, quiet=quiet)

    def _start(self, worker: Worker, batch: Batch) -> None:
        with self._site.read() as db:
            batch, stored = batches.get(db, batch.id), images.of_batch(db, batch.id)
        spool = Spool(self._site.data)
        job = Job(
            headers=[image.header for image in stored],
            files={image.header.id: spool.path(image.file) for image in stored},
            phantoms=self._site.phantoms,
            references=references_for(self._site, batch.common.scanner, batch.acquired_at),
            phantom_id=batch.phantom_id,
        )
        self._tasks[worker] = self._submit(worker, batch, job, retried=False)

    def _submit(self, worker: Worker, batch: Batch, job: Job, *, retried: bool) -> _Task:
        future = worker.submit(job)
        future.add_done_callback(lambda _: self.wake.set())
        deadline = time.monotonic() + self._site.config.workers.timeout_s
        return _Task(batch=batch, job=job, future=future, deadline=deadline, retried=retried)

    def _conclude(self, worker: Worker, task: _Task) -> bool:
        """Whether the task is over. If the database cannot be written, it stays for the next step."""
        if not task.future.done():
            if time.monotonic() < task.deadline:
                return False
            self._set_aside(task.batch, f"Its analysis took over {self._site.config.workers.timeout_s:g} s.")
            worker.abandon()
        elif task.future.cancelled():
            raise QAError("The workers have gone away. The sessions that are left stay in the queue.")
        elif isinstance(error := task.future.exception(), BrokenExecutor):
            worker.abandon()
            if not task.retried:
                # The fault may not have been this session's: the system kills processes when memory is short.
                self._tasks[worker] = self._submit(worker, task.batch, task.job, retried=True)
                return False
            self._set_aside(task.batch, "Its analysis crashed the worker twice.")
        elif error:
            self._set_aside(task.batch, explained(error))
        else:
            with self._setting_aside_on_a_fault(task.batch):
                self._record(task, task.future.result())
        return True

    @contextmanager
    def _setting_aside_on_a_fault(self, batch: Batch) -> Iterator[None]:
        try:
            yield
        except (StorageError, OSError):
            raise
        except Exception as fault:
            self._set_aside(batch, explained(fault))
            self.wake.set()

    def _record(self, task: _Task, outcome: Outcome) -> None:
        site, batch, now = self._site, task.batch, datetime.now(UTC)
        notify = batch.live or (batch.live_at is not None and now - batch.live_at < ordering.RECENT)
        if batch.failure:
            clear_system_alert(site, failure_alert(batch.id))
        with site.write() as db:
            if not _is_current(batch, batches.get(db, batch.id)):
                return
            record_results(site, db, batch.id, with_date_checked(db, batch, outcome.results), notify=notify, now=now)
            images.mark(db, outcome.scans, outcome.problems)
            batches.finish(db, batch)
            ordering.requeue_overtakers(db, batch)
            if any(result.reference for result in outcome.results):
                batches.restart_waiting(db, batch.stream)
        self.recorded += 1
        for result in outcome.results:
            log.info("%s: %s, %d images", self._name(batch), result.phantom or "not recognised", result.images)
        if unreadable := [problem for image_id, problem in outcome.problems.items() if image_id not in outcome.scans]:
            self._alert(batch, f"{len(unreadable)} of its images were left out. {unreadable[0]}", "warn")

    def _set_aside(self, batch: Batch, reason: str) -> None:
        with self._site.read() as db:
            if not _is_current(batch, batches.get(db, batch.id)):
                return
        # The alert comes first: were we to die in between, the batch would only be tried again.
        self._alert(batch, f"It was set aside in the inbox. {reason}", "fail")
        with self._site.write() as db:
            unseen = [image.header.id for image in images.of_batch(db, batch.id) if image.scan is None]
            images.mark(db, {}, dict.fromkeys(unseen, reason))
            batches.finish(db, batch, failure=reason)

    def _alert(self, batch: Batch, problem: str, severity: Severity) -> None:
        message = f"{self._name(batch)}: {problem}"
        log.warning("%s", message)
        self.failures = [*self.failures[-99:], message]
        scanner = batch.common.scanner.key
        raise_system_alert(self._site, failure_alert(batch.id), message, scanner=scanner, severity=severity)

    def _name(self, batch: Batch) -> str:
        config, key = self._site.config, batch.common.scanner.key
        return f"{config.scanner_name(key)}, session of {batch.acquired_at.astimezone(config.zone(key)):%Y-%m-%d %H:%M}"


def failure_alert(batch_id: int) -> str:
    """The key of the alert about a batch that could not be analysed in full."""
    return f"batch:{batch_id}"


def _is_current(started: Batch, now: Batch) -> bool:
    """False if images have come since, or another process has recorded it."""
    return now.wanted == started.wanted and now.done < now.wanted
