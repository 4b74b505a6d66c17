"""What came in and gave no result: to look at, assign to a phantom, or delete."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from qadaemon.errors import NotFoundError
from qadaemon.model.session import Session
from qadaemon.registration.recognition import require_phantom
from qadaemon.service.intake.batching import refresh_batch
from qadaemon.service.intake.dispatch import failure_alert
from qadaemon.service.intake.jobs import read_stored
from qadaemon.service.intake.reanalysis import queue_batches
from qadaemon.service.intake.receiving import skipped_alert
from qadaemon.service.judge.alerting import clear_system_alert
from qadaemon.service.site import Site
from qadaemon.sessions.volumes import Assembly
from qadaemon.spool.files import Spool
from qadaemon.store import audit, batches, images, traffic
from qadaemon.store.batches import Batch
from qadaemon.store.database import Database
from qadaemon.store.images import StoredImage
from qadaemon.store.traffic import SkippedCount

_PREVIEW_WINDOW_HU = (-300, 300)


@dataclass(frozen=True, slots=True, kw_only=True)
class InboxItem:
    """Stored images that were not recognised, could not be read, or defeated the analysis."""

    batch_id: int
    scanner: str
    """Its key."""
    protocol: str
    acquired_at: datetime
    received_at: datetime
    images: int
    reason: str


def list_inbox(site: Site) -> list[InboxItem]:
    """The stored images that need a person, newest first. `list_skipped` has those that could not even be kept."""
    with site.read() as db:
        return [_item(batch, _problem_images(db, batch.id)) for batch in batches.in_inbox(db)]


def list_skipped(site: Site) -> list[SkippedCount]:
    """What was received and not kept, counted by sender and reason. Those with ``in_inbox`` need a person."""
    with site.read() as db:
        return traffic.skipped(db)


def preview(site: Site, batch_id: int, *, actor: str) -> NDArray[np.uint8]:
    """The middle image of an inbox item, in grey levels. It may show a patient, so the look is audited."""
    with site.write() as db:
        batch = _inbox_batch(db, batch_id)
        stored = sorted(
            _problem_images(db, batch_id) or images.of_batch(db, batch_id), key=lambda each: each.header.z_mm
        )
        audit.append(db, actor, "viewed unrecognised images", _subject(batch), scanner=batch.common.scanner.key)
    assembly = _read(site, [stored[len(stored) // 2]])
    if not assembly.sessions:
        raise NotFoundError(" ".join(assembly.unreadable.values()))
    return np.asarray(np.interp(assembly.sessions[0].scans[0].hu[0], _PREVIEW_WINDOW_HU, (0, 255)), dtype=np.uint8)


def assign_phantom(site: Site, batch_id: int, phantom_id: str | None, *, actor: str, reason: str = "") -> None:
    """Queue an inbox item to be analysed as this phantom or family; with None, just to be tried again."""
    require_phantom(phantom_id, site.phantoms)
    with site.write() as db:
        batch = _inbox_batch(db, batch_id)
        queue_batches(db, [batch_id], phantom_id=phantom_id)
        action = f"assigned phantom {phantom_id}" if phantom_id else "asked for re-analysis"
        audit.append(db, actor, action, _subject(batch), reason, batch.common.scanner.key)


def delete_images(site: Site, batch_id: int, *, actor: str, reason: str = "") -> None:
    """Delete an inbox item's images for good. Recognised scans that came with them stay."""
    with site.write() as db:
        batch, doomed = _inbox_batch(db, batch_id), _problem_images(db, batch_id)
        subject = f"{len(doomed)} images, {_subject(batch)}"
        audit.append(db, actor, "deleted images", subject, reason, batch.common.scanner.key)
        images.delete(db, (image.header.id for image in doomed))
        batches.finish(db, batch)
        if doomed:
            refresh_batch(site, db, batch_id)
        # Before the commit: a crash may leave rows without files, but never a patient's pixels without a row.
        Spool(site.data).delete(image.file for image in doomed)
    clear_system_alert(site, failure_alert(batch_id))


def dismiss_skipped(site: Site, skipped_id: int, *, actor: str, reason: str = "") -> None:
    """Take a count of images that were not kept out of the inbox."""
    with site.write() as db:
        counts = traffic.skipped(db)
        if (found := next((each for each in counts if each.id == skipped_id), None)) is None:
            raise NotFoundError(f"The inbox has no entry {skipped_id}.")
        audit.append(
            db, actor, "dismissed skipped images", f"{found.count} from {found.sender}: {found.reason}", reason
        )
        traffic.delete_skipped(db, skipped_id)
    if not any(each.in_inbox and each.sender == found.sender and each is not found for each in counts):
        clear_system_alert(site, skipped_alert(found.sender))


def stored_scans(site: Site, batch_id: int, scan_indices: Sequence[int]) -> Session:
    """The images behind a current result, from its batch and its ``scan_indices``."""
    with site.read() as db:
        batch = batches.get(db, batch_id)
        stored = [image for image in images.of_batch(db, batch_id) if image.scan in scan_indices]
    if batch.purged or not stored:
        raise NotFoundError("This session's images have been deleted.")
    assembly = _read(site, stored)
    if not assembly.sessions:
        raise NotFoundError(next(iter(assembly.unreadable.values())))
    return replace(assembly.sessions[0], role=batch.role)


def _read(site: Site, stored: Sequence[StoredImage]) -> Assembly:
    spool = Spool(site.data)
    return read_stored([each.header for each in stored], {each.header.id: spool.path(each.file) for each in stored})


def _inbox_batch(db: Database, batch_id: int) -> Batch:
    batch = batches.get(db, batch_id)
    if batch.purged or not (batch.failure or _problem_images(db, batch_id)):
        raise NotFoundError(f"Batch {batch_id} is not in the inbox.")
    return batch


def _problem_images(db: Database, batch_id: int) -> list[StoredImage]:
    return [image for image in images.of_batch(db, batch_id) if image.problem]


def _item(batch: Batch, stored: Sequence[StoredImage]) -> InboxItem:
    return InboxItem(
        batch_id=batch.id,
        scanner=batch.common.scanner.key,
        protocol=batch.common.protocol.label,
        acquired_at=batch.acquired_at,
        received_at=batch.received_at,
        images=len(stored) or batch.images,
        reason=batch.failure or " ".join(dict.fromkeys(image.problem for image in stored)),
    )


def _subject(batch: Batch) -> str:
    return f"batch {batch.id}, acquired {batch.acquired_at:%Y-%m-%d %H:%M} UTC"
