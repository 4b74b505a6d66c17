"""Takes in the files that scanners export to a folder. They are only read: never moved or deleted."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

from qadaemon.dicom.sources import Sources, files_under
from qadaemon.errors import InputError
from qadaemon.service.alerting import clear_system_alert, raise_system_alert
from qadaemon.service.importing import own_folders
from qadaemon.service.receiving import Reception
from qadaemon.settings.intake import WatchedFolder
from qadaemon.store import traffic

_HISTORY_AGE_S = 7 * 86_400
"""A file that is older when first seen is history, about which nobody is notified."""


class Watcher:
    """Polls one folder, since network shares give no notice of changes."""

    def __init__(self, reception: Reception, settings: WatchedFolder, stopping: Callable[[], bool]) -> None:
        self._reception, self._site, self._role, self._stopping = reception, reception.site, settings.role, stopping
        self._name = settings.folder
        self._folder = self._site.data / Path(settings.folder).expanduser()
        self._seen: set[str] = set()
        self._reachable: bool | None = None
        with self._site.read() as db:
            self._taken = traffic.watched(db)

    def poll(self) -> None:
        """Take in each new file that has not changed since the last poll."""
        if not self._check_reachable():
            return
        found = {
            fingerprint: path
            for path in files_under(self._folder, own_folders(self._site))
            if (fingerprint := self._fingerprint(path)) and fingerprint not in self._taken
        }
        ready, self._seen = [each for each in found if each in self._seen], set(found)
        for fingerprint in ready:
            if self._stopping():
                return
            self._take(found[fingerprint])
            with self._site.write() as db:
                traffic.add_watched(db, [fingerprint])
            self._taken.add(fingerprint)

    def _take(self, path: Path) -> None:
        try:
            live = time.time() - path.stat().st_mtime < _HISTORY_AGE_S
            sources = Sources([path])
        except (FileNotFoundError, InputError):
            return
        with sources:
            for source in sources.files:
                try:
                    for image in source.images():
                        self._reception.keep(image, self._role, live=live)
                except InputError as error:
                    self._reception.skip(f"the folder {self._name}", error)

    def _fingerprint(self, path: Path) -> str | None:
        try:
            status = path.stat()
        except OSError:
            return None
        # The change time covers a file that becomes readable later.
        facts = (str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, self._role)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    def _check_reachable(self) -> bool:
        try:
            next(self._folder.iterdir(), None)
            problem = None
        except OSError as error:
            problem = f"The watched folder {self._folder} cannot be read: {error.strerror}."
        if problem and self._reachable is not False:
            raise_system_alert(self._site, f"watch:{self._name}", problem)
        elif not problem and self._reachable is not True:
            clear_system_alert(self._site, f"watch:{self._name}")
        self._reachable = not problem
        return self._reachable
