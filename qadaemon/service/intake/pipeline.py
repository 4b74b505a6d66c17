"""The daemon's one loop: index what has arrived, batch what has settled, analyse what is queued."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from qadaemon.errors import StorageError
from qadaemon.service.intake.batching import form_batches
from qadaemon.service.intake.dispatch import Dispatcher, Worker
from qadaemon.service.intake.faults import explained
from qadaemon.service.intake.receiving import Reception
from qadaemon.service.judge.alerting import clear_system_alert, raise_system_alert
from qadaemon.service.site import Site
from qadaemon.spool.files import Spool
from qadaemon.spool.locks import holding, is_held

_IDLE_S = 0.25
_STALLED, _FAILURES_BEFORE_ALERT = "stalled", 3
_LOCK_WAIT_S = 1.0
"""Others take the lock for an instant, to see whether a daemon is running."""


@contextmanager
def daemon_reception(site: Site) -> Iterator[Reception]:
    """Become this data folder's one daemon."""
    with holding(site.data, "daemon", _LOCK_WAIT_S) as held:
        if not held:
            raise StorageError(f"Another qadaemon is already running on {site.data}. Stop it, or use another folder.")
        yield Reception(site, "incoming")


class Pipeline:
    """Each step works from the disk and the database alone, so starting again after a crash needs no other code."""

    def __init__(self, reception: Reception, workers: Sequence[Worker], express: Worker, settle_s: float) -> None:
        self._reception, self._site = reception, reception.site
        self._dispatcher = Dispatcher(self._site, workers, express=express)
        self._settle = timedelta(seconds=settle_s)
        self._started_at = datetime.now(UTC)
        self._failures = 0
        self.wake = self._dispatcher.wake
        clear_system_alert(self._site, _STALLED)

    def step(self) -> float:
        """Do what is due, and return the seconds until the next step, should nothing set `wake`."""
        try:
            pause_s = self._advance()
        except Exception as fault:
            self._failures += 1
            # The heartbeat and the listener go on, so nothing else would show that no result comes out.
            if self._failures >= _FAILURES_BEFORE_ALERT:
                raise_system_alert(self._site, _STALLED, f"Received images are not being analysed. {explained(fault)}")
            raise
        if self._failures:
            clear_system_alert(self._site, _STALLED)
            self._failures = 0
        return pause_s

    def _advance(self) -> float:
        site, now = self._site, datetime.now(UTC)
        self._reception.index()
        no_command = not is_held(site.data, "command")
        if no_command:
            self._adopt_interrupted_import()
        due_at = self._started_at + self._settle
        # A console that was cut off by our restart gets the settle time to carry on.
        if now >= due_at:
            last_at = form_batches(site, received_before=now - self._settle, live=True, quiet=no_command)
            due_at = (last_at or now + timedelta(seconds=_IDLE_S)) + self._settle
        self._dispatcher.step(live=True, quiet=no_command)
        self._reception.check_disk()
        return min(max((due_at - datetime.now(UTC)).total_seconds(), 0.02), _IDLE_S)

    def _adopt_interrupted_import(self) -> None:
        data = self._site.data
        if Spool(data).arrivals("importing"):
            with holding(data, "command", 0) as held:
                if held:
                    Reception(self._site, "importing").index()
