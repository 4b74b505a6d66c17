"""The executors that run analyses: local processes, or a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

from qadaemon.errors import ConfigError, QAError
from qadaemon.service.intake.jobs import Job, Outcome, run_job
from qadaemon.settings.intake import WorkerSettings

_BULK_NICENESS = 5


class ProcessWorker:
    """One process in an executor of its own, so that a crash or a kill costs no other session."""

    def __init__(self, *, niceness: int = 0) -> None:
        self._niceness = niceness
        self._start()

    def submit(self, job: Job) -> Future[Outcome]:
        try:
            return self._executor.submit(run_job, job)
        except BrokenExecutor:
            self.abandon()
            return self._executor.submit(run_job, job)

    def abandon(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        # A worker writes nothing, so there is nothing to wait for.
        for process in self.processes:
            process.kill()
        self._executor.shutdown(cancel_futures=True)

    def _start(self) -> None:
        # The child enters our working folder by its path, which after `sudo -u` is often closed to this user.
        if not os.access(Path.cwd(), os.X_OK):
            os.chdir("/")
        # A forked child would inherit the listener's socket, the locks and the threads' state.
        context = multiprocessing.get_context("spawn")
        others = set(multiprocessing.active_children())
        self._executor = ProcessPoolExecutor(1, context, initializer=_prepare_process, initargs=(self._niceness,))
        # This starts the process, so that the first scan of the day finds it ready.
        self._executor.submit(int)
        self.processes = set(multiprocessing.active_children()) - others


class ClusterWorker:
    """One slot of a Dask cluster. The de-identified images travel with the job."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._future: Future[Outcome] = Future()

    def submit(self, job: Job) -> Future[Outcome]:
        try:
            self._future = self._executor.submit(run_job, job.packed())
        except QAError as error:
            self._future = Future()
            self._future.set_exception(error)
        return self._future

    def abandon(self) -> None:
        self._future.cancel()


@contextmanager
def local_workers(count: int, *, bulk: bool = True) -> Iterator[list[ProcessWorker]]:
    """Worker processes. Those for bulk work give way to the listener and to daily QC."""
    with ExitStack() as stack:
        niceness = _BULK_NICENESS if bulk else 0
        yield [stack.enter_context(closing(ProcessWorker(niceness=niceness))) for _ in range(count)]


@contextmanager
def bulk_workers(settings: WorkerSettings) -> Iterator[list[ProcessWorker] | list[ClusterWorker]]:
    """The workers for an import or a re-analysis: the cluster's if one is set, or else local processes."""
    if not settings.dask_scheduler:
        with local_workers(settings.processes) as workers:
            yield workers
        return
    try:
        from distributed import Client
    except ImportError:
        raise ConfigError("Dask is not installed. Install qadaemon with its extra: qadaemon[dask].") from None
    try:
        client = Client(settings.dask_scheduler, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ConfigError(f"No Dask scheduler answers at {settings.dask_scheduler}: {error}") from error
    with client:
        if not (slots := sum(client.nthreads().values())):  # type: ignore[no-untyped-call]
            raise ConfigError(f"The Dask cluster at {settings.dask_scheduler} has no workers.")
        executor = client.get_executor(pure=False)  # type: ignore[no-untyped-call]
        yield [ClusterWorker(executor) for _ in range(slots)]


def _prepare_process(niceness: int) -> None:
    # Ctrl-C reaches the whole process group, and the parent decides when we stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    threadpool_limits(1)
    if sys.platform != "win32":
        os.nice(niceness)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
