"""Takes images in: first durably as files, then into the index."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from qadaemon.dicom.clean import CleanImage
from qadaemon.dicom.header import header_of
from qadaemon.dicom.parse import NotForAnalysisError
from qadaemon.dicom.stored import decode_stored, encode_header, encode_pixels
from qadaemon.errors import InputError, StorageError
from qadaemon.model.image import ImageHeader
from qadaemon.model.session import Role
from qadaemon.service.judge.alerting import clear_system_alert, raise_system_alert
from qadaemon.service.site import Site
from qadaemon.spool.files import Arrival, Lane, Spool
from qadaemon.store import batches, images, sessions, traffic
from qadaemon.store.database import Database
from qadaemon.store.images import StoredImage
from qadaemon.store.traffic import Endpoint, RefusedCaller

__all__ = ["Endpoint", "Reception", "RefusedCaller"]

_INDEXED_AT_ONCE = 500
_FULL_FRACTION, _LOW_FRACTION = 0.05, 0.2


class Reception:
    """One lane of the spool, for its owner. Many threads may `keep` while one calls `index`."""

    def __init__(self, site: Site, lane: Lane) -> None:
        self.site, self._lane, self._spool = site, lane, Spool(site.data)
        self._spool.open_lane(lane)
        # Saves reading a file back. After a crash it is empty, and the files are read.
        self._headers: dict[str, ImageHeader] = {}
        self._write_failed = False
        self._disk_state: tuple[bool, bool] | None = None

    def keep(self, image: CleanImage, role: Role, *, live: bool) -> str:
        """Make an image durable and return its ID. Raises StorageError if the disk will not take it."""
        header = header_of(image, role, self.site.config.zone, datetime.now(UTC))
        start = encode_header(replace(image, calling_ae=header.common.scanner.calling_ae))
        name = hashlib.sha256(start + image.digest.encode()).hexdigest()[:32]
        try:
            if self._is_full():
                raise StorageError(f"The disk that holds {self.site.data} is full.")
            self._headers[name] = header
            self._spool.put(self._lane, name, (start, encode_pixels(image)), role=role, live=live)
        except OSError as error:
            self._headers.pop(name, None)
            self._write_failed = True
            raise StorageError(f"An image cannot be written to {self.site.data}: {error.strerror}.") from error
        self._write_failed = False
        return header.id

    def index(self) -> int:
        """Index and shelve all that is in the lane. Returns how many images were new."""
        arrivals = self._spool.arrivals(self._lane)
        starts = range(0, len(arrivals), _INDEXED_AT_ONCE)
        return sum(self._index(arrivals[start : start + _INDEXED_AT_ONCE]) for start in starts)

    def skip(self, sender: str, error: InputError) -> None:
        """Count an object that was not kept. A CT image goes to the inbox as well, with an alert."""
        routine = isinstance(error, NotForAnalysisError)
        with self.site.write() as db:
            traffic.count_skipped(db, sender, str(error), in_inbox=not routine, at=datetime.now(UTC))
        if not routine:
            raise_system_alert(
                self.site, skipped_alert(sender), f"An image from {sender} was not kept. {error}", severity="warn"
            )

    def refuse(self, caller: RefusedCaller) -> None:
        """Note a caller that was turned away, for the set-up page."""
        with self.site.write() as db:
            traffic.count_refused(db, caller)

    def announce(self, endpoint: Endpoint) -> None:
        """Note where the daemon listens, for the set-up page."""
        with self.site.write() as db:
            traffic.set_endpoint(db, endpoint)

    def check_disk(self) -> None:
        """Raise an alert while space is low and another while images are refused. Both clear by themselves."""
        data = self.site.data
        full, low = self._is_full() or self._write_failed, is_disk_low(self.site)
        if self._disk_state == (full, low):
            return
        for key, holds, message in (
            ("disk-low", low, f"The disk that holds {data} is filling up. Free some space."),
            ("disk-full", full, f"Images are being refused: the disk that holds {data} is full or failing."),
        ):
            if holds:
                raise_system_alert(self.site, key, message, severity="fail" if key == "disk-full" else "warn")
            else:
                clear_system_alert(self.site, key)
        self._disk_state = full, low

    def _index(self, arrivals: Sequence[Arrival]) -> int:
        readable = {arrival: image for arrival in arrivals if (image := self._read(arrival))}
        with self.site.write() as db:
            earlier = [known for image in readable.values() if (known := images.find(db, image.header.id))]
            new = sum(_admit(db, image) for image in readable.values())
            current = {kept.file for image in readable.values() if (kept := images.find(db, image.header.id))}
        self._spool.delete({known.file for known in earlier} - current)
        for arrival in readable:
            if arrival.name in current:
                self._spool.shelve(arrival)
            else:
                arrival.path.unlink()
        self._note_returned({known.batch_id for known in earlier if known.batch_id})
        return new

    def _note_returned(self, batch_ids: set[int]) -> None:
        """A batch whose files were deleted can be analysed again once all of them have come back."""
        with self.site.read() as db:
            whole = [
                batch_id
                for batch_id in batch_ids
                if batches.get(db, batch_id).purged
                and all(self._spool.path(image.file).exists() for image in images.of_batch(db, batch_id))
            ]
        for batch_id in whole:
            with self.site.write() as db:
                batches.set_returned(db, batch_id, datetime.now(UTC))

    def _is_full(self) -> bool:
        # The reserve lets the database record what has already been accepted.
        return self._spool.is_short_of(self.site.config.storage.min_free_mb, _FULL_FRACTION)

    def _read(self, arrival: Arrival) -> StoredImage | None:
        received_at = datetime.fromtimestamp(arrival.path.stat().st_mtime, UTC)
        try:
            header = self._headers.pop(arrival.name, None) or header_of(
                decode_stored(arrival.path.read_bytes()), arrival.role, self.site.config.zone, received_at
            )
        except (InputError, KeyError):
            self.skip("the data folder", InputError("A stored image has been damaged on disk."))
            arrival.path.replace(arrival.path.with_suffix(".damaged"))
            return None
        header = replace(header, role=arrival.role)
        return StoredImage(header=header, file=arrival.name, received_at=received_at, live=arrival.live)


def is_disk_low(site: Site) -> bool:
    """Whether it is time to warn of a full disk."""
    return Spool(site.data).is_short_of(site.config.storage.warn_free_mb, _LOW_FRACTION)


def skipped_alert(sender: str) -> str:
    """The key of the alert about a sender's unusable images."""
    return f"skipped:{sender}"


def _admit(db: Database, image: StoredImage) -> bool:
    """Index one arrival, unless it adds nothing to a copy that we have. Returns whether it is new in its role."""
    known = images.find(db, image.header.id)
    if known is None:
        images.add(db, image)
        return True
    # Many consoles send everything to the routine title by themselves, so that must not undo a reference.
    moved = image.header.role != known.header.role and (
        image.header.role == "reference" or _gave_no_reference(db, known.batch_id)
    )
    purged = known.batch_id is not None and batches.get(db, known.batch_id).purged
    fuller = image.header.detail > known.header.detail
    if moved or (fuller and not purged):
        best = image if fuller or purged else known
        header = replace(best.header, role=(image if moved else known).header.role)
        left_batch_id = known.batch_id or known.left_batch_id
        images.add(db, replace(image, header=header, file=best.file, left_batch_id=left_batch_id))
    return moved


def _gave_no_reference(db: Database, batch_id: int | None) -> bool:
    """Whether a batch has been analysed in full and proved to be no reference, as daily QC sent astray does."""
    if batch_id is None or (batch := batches.get(db, batch_id)).done < batch.wanted or batch.failure:
        return False
    return not any(each.verdict == "reference" for each in sessions.of_batch(db, str, batch_id) if not each.superseded)
