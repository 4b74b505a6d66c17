"""``qadaemon analyze``."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from qadaemon.cli.options import Commands, add_command
from qadaemon.errors import InputError

if TYPE_CHECKING:
    from qadaemon.reporting.analysis_report import Judged


def register(commands: Commands) -> None:
    parser = add_command(commands, "analyze", "analyse scans at once, with no daemon, and store nothing", _run)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file, folder or zip")
    parser.add_argument("--reference", type=Path, metavar="PATH", help="high-dose scans of the same phantom")
    parser.add_argument("--phantom", metavar="ID", help="a phantom or family, in place of recognition")
    parser.add_argument("--config", type=Path, metavar="FILE", help="for limits, names and a site's own phantoms")
    parser.add_argument("--all", action="store_true", help="print every result, and what could not be measured")
    parser.add_argument("--json", action="store_true", help="print every result as JSON")
    parser.add_argument("--save", type=Path, metavar="DIR", help="save annotated images, plots and a PDF here")


def _run(args: argparse.Namespace) -> None:
    from qadaemon.cli.progress import progress_bars
    from qadaemon.reporting import analysis_report, records
    from qadaemon.service.files.analyze import analyze
    from qadaemon.service.files.verdicts import judged_sessions, save_report

    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)  # fail before the work, not after it
    with progress_bars() as progress:
        analysis = analyze(
            args.paths, reference=args.reference, phantom=args.phantom, config=args.config, progress=progress
        )
    sessions = judged_sessions(analysis)
    if args.json:
        records.write_json(sys.stdout, map(_record, sessions), analysis.skipped)
    else:
        from qadaemon.cli.terminal import print_blocks

        print_blocks(analysis_report.summary_blocks(sessions, analysis.skipped, everything=args.all))
    if not sessions:
        cause = f" {analysis.skipped[0].source}: {analysis.skipped[0].reason}" if analysis.skipped else ""
        raise InputError(f"No axial CT images were found.{cause}")
    for number, session in enumerate(sessions if args.save else (), start=1):
        folder = args.save / records.file_stem(f"{session.local_time:%Y-%m-%d-%H%M} {number} {session.scanner}")
        save_report(session, folder)
        print(f"Saved {folder}", file=sys.stderr)


def _record(session: "Judged") -> dict[str, object]:
    from qadaemon.reporting.records import session_record

    verdict = session.judgement.verdict
    return session_record(session.result, scanner=session.scanner, zone=session.zone, verdict=verdict)
