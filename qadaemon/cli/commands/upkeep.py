"""``reanalyze``, ``backup``, ``restore`` and ``doctor``."""

import argparse
from pathlib import Path

from qadaemon.cli.listing import print_rows
from qadaemon.cli.options import Commands, actor_of, add_action, date_argument, site_from
from qadaemon.errors import QAError


def register(commands: Commands) -> None:
    again = add_action(commands, "reanalyze", "analyse stored images again, as new revisions", _reanalyze, reason=False)
    again.add_argument("--scanner", metavar="NAME", help="only this scanner's")
    again.add_argument("--since", type=date_argument, metavar="DATE", help="only those acquired from this date on")
    save = add_action(commands, "backup", "copy the database, settings and phantom images to a new folder", _backup)
    save.add_argument("target", type=Path, metavar="FOLDER")
    save.add_argument("--no-images", action="store_true", help="leave all images out")
    load = add_action(commands, "restore", "restore a backup into a data folder", _restore, reason=False)
    load.add_argument("source", type=Path, metavar="BACKUP", help="a backup folder, or a daily copy of the database")
    load.add_argument("--replace", action="store_true", help="set the data folder's present database aside")
    add_action(commands, "doctor", "check the configuration, database, disk, clock, ports and alert routes", _doctor)


def _reanalyze(args: argparse.Namespace) -> None:
    from qadaemon.cli.progress import progress_bars
    from qadaemon.daemon.workers import bulk_workers
    from qadaemon.service.intake.importing import analyze_queued
    from qadaemon.service.intake.reanalysis import queue_reanalysis

    site = site_from(args)
    with bulk_workers(site.config.workers) as workers, progress_bars() as progress:
        queued = queue_reanalysis(
            site, actor=actor_of(args), reason=args.reason, scanner=args.scanner, since=args.since
        )
        failures = analyze_queued(site, workers=workers, progress=progress).failures
    print(*failures, f"Sessions analysed again: {queued}.", sep="\n")


def _backup(args: argparse.Namespace) -> None:
    from qadaemon.cli.progress import progress_bars
    from qadaemon.service.backup import backup

    with progress_bars() as progress:
        count = backup(site_from(args), args.target, with_images=not args.no_images, progress=progress)
    print(f"Backed up the database and {count} images to {args.target}.")


def _restore(args: argparse.Namespace) -> None:
    from qadaemon.cli.progress import progress_bars
    from qadaemon.service.backup import restore

    with progress_bars() as progress:
        done = restore(
            args.source, args.data, actor=actor_of(args), reason=args.reason, replace=args.replace, progress=progress
        )
    print(f"Restored the database and {done.images} images to {done.site.data}.")
    if done.replaced:
        print(f"The earlier database is kept as {done.replaced}.")
    if done.newer_images:
        print(f"{done.newer_images} images are newer than the backup. The daemon will analyse them as routine scans.")


def _doctor(args: argparse.Namespace) -> None:
    from qadaemon.daemon.doctor import examine

    checks = examine(site_from(args))
    rows = ((check.name, "ok" if check.passed else "PROBLEM", check.detail) for check in checks)
    print_rows(("Check", "Result", "Detail"), rows)
    if failed := [check.name.lower() for check in checks if not check.passed]:
        raise QAError(f"There is a problem with: {', '.join(failed)}.")
