"""Backs a site up, and restores it. Images that are not known to show a phantom are never backed up."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from qadaemon.errors import InputError, StorageError
from qadaemon.service.intake.batching import refresh_batch
from qadaemon.service.intake.dispatch import failure_alert
from qadaemon.service.judge.alerting import Desk
from qadaemon.service.judge.recording import withdraw_unrecognised
from qadaemon.service.progress import Progress, tracked
from qadaemon.service.site import DATABASE_NAME, DEFAULT_DATA, SIMULATED_NAME, Site, open_site
from qadaemon.settings.config import CONFIG_NAME
from qadaemon.spool.files import Spool, sync
from qadaemon.spool.locks import holding
from qadaemon.store import audit, batches, copies, database, images, traffic


@dataclass(frozen=True, slots=True, kw_only=True)
class Restored:
    """What a restore did."""

    site: Site
    images: int
    """How many were copied in."""
    newer_images: int
    """Those in the data folder that the backup did not know. They are analysed again, as routine scans."""
    replaced: Path | None
    """Where the earlier database was put."""


def backup(site: Site, target: Path | str, *, with_images: bool = True, progress: Progress | None = None) -> int:
    """Copy the database, configuration, phantom files and phantom images to a new folder, also while the daemon runs.

    Returns the number of images.
    """
    folder = Path(target)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Name a new folder for the backup.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    partial = folder / f"{DATABASE_NAME}.part"
    copies.copy_database(site.database, partial)
    with database.reading(partial) as db:
        names = [file.name for file in images.files(db) if file.shows_phantom and with_images]
    count = _copy_images(Spool(site.data), Spool(folder), names, progress)
    _copy_settings(site.config_file or site.data / CONFIG_NAME, site.data, folder)
    # Last, so that a backup that was cut short cannot be restored by mistake.
    partial.replace(folder / DATABASE_NAME)
    sync(folder)
    return count


def restore(
    source: Path | str,
    data: Path | str | None = None,
    *,
    actor: str,
    reason: str = "",
    replace: bool = False,
    progress: Progress | None = None,
) -> Restored:
    """Restore a backup folder, or a daily copy of the database, into a data folder on which no daemon runs.

    An existing database is set aside only with ``replace``, and is never deleted.
    """
    source, folder = Path(source), Path(data or DEFAULT_DATA).absolute()
    saved, current = source / DATABASE_NAME if source.is_dir() else source, folder / DATABASE_NAME
    if not saved.is_file():
        raise InputError(f"{source} is not a complete backup.")
    if current.exists() and saved.samefile(current):
        raise InputError(f"{source} is the data itself, and no backup of it.")
    copies.require_tables(saved)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with holding(folder, "daemon", 1) as no_daemon, holding(folder, "command", 1) as no_command:
        if not (no_daemon and no_command):
            raise StorageError(f"qadaemon is running on {folder}. Stop it before restoring.")
        if current.exists() and not replace:
            raise InputError(f"{folder} already holds data. Restore into a new folder, or add --replace.")
        partial = _checked_copy(saved, folder)
        count = 0
        if source.is_dir():
            count = _copy_images(Spool(source), Spool(folder), Spool(source).shelved(), progress)
            _copy_settings(source / CONFIG_NAME, source, folder)
        replaced = _set_aside(current)
        partial.replace(current)
        site = open_site(folder, create=True)
        return Restored(site=site, images=count, newer_images=_reconcile(site, actor, reason), replaced=replaced)


def _checked_copy(saved: Path, folder: Path) -> Path:
    partial = folder / f"{DATABASE_NAME}.part"
    copies.copy_database(saved, partial)
    try:
        copies.put_to_use(partial)
    except StorageError as error:
        partial.unlink()
        raise StorageError(str(error).replace(str(partial), str(saved))) from error
    finally:
        Path(f"{partial}.write-lock").unlink(missing_ok=True)
    return partial


def _copy_images(source: Spool, target: Spool, names: Iterable[str], progress: Progress | None) -> int:
    copied = []
    for name in tracked(sorted(names), "Copying images", progress):
        # Retention may have deleted it.
        with suppress(FileNotFoundError):
            target.path(name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            copied.append(Path(shutil.copy2(source.path(name), target.path(name))))
    # The database comes next, and vouches for them.
    for path in (*copied, *{folder for each in copied for folder in each.parents[:2]}):
        sync(path)
    return len(copied)


def _copy_settings(config_file: Path, data: Path, target: Path) -> None:
    pairs = [(config_file, target / CONFIG_NAME), (data / SIMULATED_NAME, target / SIMULATED_NAME)]
    pairs += [(path, target / "phantoms" / path.name) for path in (config_file.parent / "phantoms").glob("*.toml")]
    for source, copy in pairs:
        if source.is_file() and not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy2(source, copy)


def _set_aside(current: Path) -> Path | None:
    kept = current.with_name(f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.db")
    # Even with its database gone, a log that stayed would be replayed into the restored one.
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{current}{suffix}").replace(f"{kept}{suffix}")
    return kept if kept.exists() else None


def _reconcile(site: Site, actor: str, reason: str) -> int:
    """Make the index agree with the files that are there. Returns how many it did not know."""
    spool = Spool(site.data)
    spool.open_lane("importing")
    present = spool.shelved()
    with site.write() as db:
        indexed = images.files(db)
        missing = [file for file in indexed if file.name not in present]
        images.delete(db, (file.image_id for file in missing if not file.shows_phantom))
        desk = Desk(site=site, db=db, now=datetime.now(UTC))
        for batch_id in sorted({file.batch_id for file in missing if file.batch_id}):
            _account_for_loss(desk, batch_id, present)
        traffic.forget_watched(db)
        audit.append(db, actor, "restored a backup", "database", reason)
    unknown = present - {file.name for file in indexed}
    for name in unknown:
        spool.unshelve(name, "importing")
    return len(unknown)


def _account_for_loss(desk: Desk, batch_id: int, present: set[str]) -> None:
    """Results stand without their images. What only pointed to the inbox goes, as if it had been deleted there."""
    remaining = images.of_batch(desk.db, batch_id)
    if not remaining:
        refresh_batch(desk.site, desk.db, batch_id)
    elif any(image.file not in present for image in remaining):
        batches.set_purged(desk.db, batch_id, True)
    if not any(image.problem for image in remaining):
        withdraw_unrecognised(desk.db, batch_id, desk.now)
        if not batches.get(desk.db, batch_id).failure:
            desk.clear_system(failure_alert(batch_id))
