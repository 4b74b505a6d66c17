"""Starts and stops all parts of the daemon together."""

import dataclasses
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from functools import partial

from apscheduler.schedulers.background import BackgroundScheduler
from msgspec.structs import replace

from qadaemon.daemon.dashboard import Dashboard
from qadaemon.daemon.listener import listening
from qadaemon.daemon.workers import local_workers
from qadaemon.errors import ConfigError, QAError
from qadaemon.service.intake.pipeline import Pipeline, daemon_reception
from qadaemon.service.intake.receiving import Endpoint, Reception
from qadaemon.service.intake.status import daemon_status
from qadaemon.service.intake.watching import Watcher
from qadaemon.service.judge.notifications import deliver, unusable_routes
from qadaemon.service.judge.scheduler import tick
from qadaemon.service.site import Site
from qadaemon.service.upkeep import daily_upkeep

log = logging.getLogger(__name__)

_DELIVER_S, _WATCH_S, _REVIVE_S, _RETRY_S, _TICK_S, _UPKEEP_S = 1, 2, 5, 5, 10, 600


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Daemon:
    """A running daemon."""

    site: Site
    endpoint: Endpoint
    dashboard: Dashboard | None

    def wait_until_idle(self, timeout_s: float = 600) -> None:
        """Return once every image accepted so far has its result or is in the inbox."""
        deadline = time.monotonic() + timeout_s
        while not daemon_status(self.site).idle:
            if time.monotonic() > deadline:
                raise TimeoutError(f"The daemon is still busy after {timeout_s:g} s.")
            time.sleep(0.05)


@contextmanager
def serve(
    site: Site,
    *,
    port: int | None = None,
    dashboard: bool = True,
    dashboard_port: int | None = None,
    settle_s: float | None = None,
) -> Iterator[Daemon]:
    """Run the listener, workers, scheduler and dashboard until the block ends.

    The arguments override the configuration, and a port of 0 is any free one. Workers are new processes, so a
    script needs the usual ``if __name__ == "__main__"`` guard.
    """
    if dashboard_port:  # Alerts link to it.
        moved = replace(site.config.dashboard, port=dashboard_port)
        site = dataclasses.replace(site, config=replace(site.config, dashboard=moved))
    config = site.config
    if config.routes and (unusable := unusable_routes(site)):
        raise ConfigError(f'{site.config_file}: Apprise does not understand the `url` of the route "{unusable[0]}".')
    listener = config.listener if port is None else replace(config.listener, port=port)
    listener.require_safe()
    if dashboard:
        config.dashboard.require_safe()
    stopping = threading.Event()
    with ExitStack() as stack:
        reception = stack.enter_context(daemon_reception(site))
        endpoint = stack.enter_context(listening(reception, listener))
        reception.announce(endpoint)
        page_port = config.dashboard.port if dashboard_port is None else dashboard_port
        pages = stack.enter_context(closing(Dashboard(site, page_port))) if dashboard else None
        (express,) = stack.enter_context(local_workers(1, bulk=False))
        workers = stack.enter_context(local_workers(config.workers.processes))
        pipeline = Pipeline(reception, workers, express, listener.settle_s if settle_s is None else settle_s)
        stack.enter_context(_looping(pipeline, stopping))
        stack.enter_context(_scheduled(reception, pages, stopping))
        stack.callback(stopping.set)
        yield Daemon(site=site, endpoint=endpoint, dashboard=pages)


@contextmanager
def stop_signals() -> Iterator[None]:
    """Make SIGTERM end the block as Ctrl-C does, quietly. A second signal cannot cut the clean-up short."""

    def stop(*_: object) -> None:
        for number in previous:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except KeyboardInterrupt:
        pass
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def _looping(pipeline: Pipeline, stopping: threading.Event) -> Iterator[None]:
    def loop() -> None:
        while not stopping.is_set():
            pipeline.wake.clear()
            pause_s = _surviving(pipeline.step)
            pipeline.wake.wait(_RETRY_S if pause_s is None else pause_s)

    thread = threading.Thread(target=loop, name="pipeline")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        pipeline.wake.set()
        thread.join()


@contextmanager
def _scheduled(reception: Reception, pages: Dashboard | None, stopping: threading.Event) -> Iterator[None]:
    """Each job works out for itself what is due, so neither downtime nor a clock change skips or doubles any."""
    site = reception.site
    jobs: list[tuple[Callable[[], object], int]] = [
        (lambda: tick(site, datetime.now(UTC)), _TICK_S),
        (lambda: deliver(site, datetime.now(UTC)), _DELIVER_S),
        (lambda: daily_upkeep(site, datetime.now(UTC)), _UPKEEP_S),
        *((Watcher(reception, folder, stopping.is_set).poll, _WATCH_S) for folder in site.config.watch),
        *([(pages.revive, _REVIVE_S)] if pages else []),
    ]
    # It warns whenever a job outlasts its interval, which is harmless here.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
    for job, interval_s in jobs:
        scheduler.add_job(partial(_surviving, job), "interval", seconds=interval_s, next_run_time=datetime.now(UTC))
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown()


def _surviving(work: Callable[[], float | object]) -> float | None:
    """Run one round of work. Whatever goes wrong, a full disk above all, may have passed by the next."""
    try:
        result = work()
    except (QAError, OSError) as error:
        log.error("%s", error)
    except Exception:
        log.exception("A fault in the daemon")
    else:
        return result if isinstance(result, float) else None
    return None
