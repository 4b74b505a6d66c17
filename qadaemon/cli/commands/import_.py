"""``qadaemon import``."""

import argparse
from pathlib import Path

from qadaemon.cli.options import Commands, add_action, site_from


def register(commands: Commands) -> None:
    parser = add_action(commands, "import", "store and analyse files as if they had been received", _run)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file, a folder or a zip")
    parser.add_argument("--as-reference", action="store_true", help="they are high-dose reference scans")


def _run(args: argparse.Namespace) -> None:
    from qadaemon.cli.progress import progress_bars
    from qadaemon.cli.terminal import print_blocks
    from qadaemon.daemon.workers import bulk_workers
    from qadaemon.reporting.analysis_report import skipped_lines
    from qadaemon.reporting.blocks import Text
    from qadaemon.service.intake.importing import import_paths, require_images

    paths = [path.absolute() for path in args.paths]  # starting a worker may change the working folder
    require_images(paths)
    site = site_from(args, create=True)
    with bulk_workers(site.config.workers) as workers, progress_bars() as progress:
        done = import_paths(site, paths, as_reference=args.as_reference, workers=workers, progress=progress)
    print_blocks(map(Text, [*(f"Skipped {line}" for line in skipped_lines(done.skipped)), *done.failures]))
    print(f"Images: {done.images} ({done.new_images} new). Sessions analysed: {done.analysed}.")
