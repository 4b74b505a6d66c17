"""The daemon's daily chores. Doing them again changes nothing."""

from datetime import datetime, timedelta
from pathlib import Path

from qadaemon.errors import StorageError
from qadaemon.service.judge.alerting import clear_system_alert, raise_system_alert
from qadaemon.service.site import Site
from qadaemon.spool.files import Spool
from qadaemon.store import audit, baselines, batches, copies, images


def daily_upkeep(site: Site, now: datetime) -> None:
    """Apply the retention rule, and copy the database if today has no copy."""
    if days := site.config.storage.keep_images_days:
        _expire_images(site, now - timedelta(days=days))
    if site.config.backup.keep_days:
        try:
            _copy_database(site, now)
        except (StorageError, OSError) as error:
            raise_system_alert(site, "backup", f"The daily backup failed. {error}", severity="warn")
        else:
            clear_system_alert(site, "backup")


def latest_backup(site: Site) -> Path | None:
    """The newest daily copy of the database."""
    return max(_daily_copies(site), default=None)


def database_damage(site: Site) -> str:
    """The first fault in the database; empty if it is sound."""
    return copies.damage_in(site.database)


def _daily_copies(site: Site) -> list[Path]:
    return sorted((site.data / site.config.backup.folder).glob("qadaemon-????-??-??.db"))


def _expire_images(site: Site, before: datetime) -> None:
    with site.read() as db:
        expired = set(batches.expired(db, before)) - baselines.protected_batches(db)
    # A few at a time, so that the first run over years of images holds nobody up.
    ordered = sorted(expired)
    for start in range(0, len(ordered), 100):
        with site.write() as db:
            still = expired.intersection(batches.expired(db, before)) - baselines.protected_batches(db)
            chosen = [batch_id for batch_id in ordered[start : start + 100] if batch_id in still]
            for batch_id in chosen:
                batches.set_purged(db, batch_id, True)
                Spool(site.data).delete(image.file for image in images.of_batch(db, batch_id))
            reason = f"They arrived before {before:%Y-%m-%d}."
            audit.append(db, "retention rule", "deleted images", f"those of {len(chosen)} sessions", reason)


def _copy_database(site: Site, now: datetime) -> None:
    folder = site.data / site.config.backup.folder
    today = folder / f"qadaemon-{now.astimezone(site.config.zone()):%Y-%m-%d}.db"
    if today.exists():
        return
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    copies.copy_database(site.database, folder / "qadaemon.part")
    (folder / "qadaemon.part").replace(today)
    for old in _daily_copies(site)[: -site.config.backup.keep_days]:
        old.unlink()
