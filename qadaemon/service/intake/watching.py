"""Takes in the files that scanners export to a folder. They are only read: never moved or deleted."""

import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from qadaemon.dicom.parse import NotForAnalysisError, UnusableImageError
from qadaemon.dicom.sources import Sources, files_under
from qadaemon.errors import InputError
from qadaemon.service.intake.importing import own_folders
from qadaemon.service.intake.receiving import Reception
from qadaemon.service.judge.alerting import clear_system_alert, raise_system_alert
from qadaemon.service.site import Site
from qadaemon.settings.intake import WatchedFolder
from qadaemon.store import traffic

_MANY_FILES = 1000
_SLOW_WRITER_S = 60
_HISTORY_AGE_S = 7 * 86_400
"""A file that is older when first seen is history, about which nobody is notified."""


def folder_problem(site: Site, settings: WatchedFolder) -> str:
    """Why a watched folder cannot be read; empty if it can."""
    try:
        os.scandir(site.data / settings.folder).close()
    except OSError as error:
        return f"The watched folder {site.data / settings.folder} cannot be read: {error.strerror}."
    return ""


class Watcher:
    """Polls one folder, since network shares give no notice of changes."""

    def __init__(self, reception: Reception, settings: WatchedFolder, stopping: Callable[[], bool]) -> None:
        self._reception, self._site, self._settings, self._stopping = reception, reception.site, settings, stopping
        self._due: dict[str, tuple[float, int]] = {}
        """For each new file, when it may be read, and how often that has failed."""
        self._resting_until = 0.0
        self._reachable: bool | None = None
        with self._site.read() as db:
            self._taken = traffic.watched(db)

    def poll(self) -> None:
        """Take in each new file that has not changed since the last poll."""
        started = time.monotonic()
        if started < self._resting_until or not self._check_reachable():
            return
        paths = list(files_under(self._site.data / self._settings.folder, own_folders(self._site)))
        found = {each: path for path in paths if (each := self._fingerprint(path)) and each not in self._taken}
        if len(paths) > _MANY_FILES:
            # A share that holds years of files takes seconds to list, and must not be listed without pause.
            self._resting_until = started + 10 * (time.monotonic() - started)
        self._due = {fingerprint: self._due.get(fingerprint, (started, 0)) for fingerprint in found}
        for fingerprint, (due, failures) in self._due.items():
            if due >= started or self._stopping():
                continue
            if self._take(found[fingerprint], last_try=failures > 0):
                with self._site.write() as db:
                    traffic.add_watched(db, fingerprint)
                self._taken.add(fingerprint)
            else:
                self._due[fingerprint] = (started + _SLOW_WRITER_S, failures + 1)

    def _take(self, path: Path, *, last_try: bool) -> bool:
        """False for a file that looks damaged, and may only be half written."""
        try:
            live = time.time() - path.stat().st_mtime < _HISTORY_AGE_S
            sources = Sources([path])
        except (FileNotFoundError, InputError):
            return False
        with sources:
            for source in sources.files:
                try:
                    for image in source.images():
                        self._reception.keep(image, self._settings.role, live=live)
                except InputError as error:
                    if not (last_try or isinstance(error, NotForAnalysisError | UnusableImageError)):
                        return False
                    self._reception.skip(f"the folder {self._settings.folder}", error)
        return True

    def _fingerprint(self, path: Path) -> str | None:
        try:
            status = path.stat()
        except OSError:
            return None
        # The change time covers a file that becomes readable later.
        facts = (str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, self._settings.role)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    def _check_reachable(self) -> bool:
        problem = folder_problem(self._site, self._settings)
        if problem and self._reachable is not False:
            raise_system_alert(self._site, f"watch:{self._settings.folder}", problem)
        elif not problem and self._reachable is not True:
            clear_system_alert(self._site, f"watch:{self._settings.folder}")
        self._reachable = not problem
        return self._reachable
