"""``qadaemon compare`` and ``qadaemon plan``."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from qadaemon.cli.listing import analyze_now
from qadaemon.cli.options import Commands, actor_of, add_audit_options, add_command, date_argument, natural, site_from
from qadaemon.errors import InputError, UsageError

if TYPE_CHECKING:
    from qadaemon.model.comparison import Comparison
    from qadaemon.service.site import Site


def register(commands: Commands) -> None:
    summary = "judge a new reconstruction against the old one, and say how much dose it saves"
    parser = add_command(commands, "compare", summary, _compare)
    parser.add_argument(
        "before", metavar="BEFORE", help="a folder or zip of the old reconstruction, at one or more doses"
    )
    parser.add_argument("after", metavar="AFTER", help="the same for the new one")
    parser.add_argument("--reference-before", type=Path, metavar="PATH", help="high-dose scans, for hl-cho and hl-cslo")
    parser.add_argument("--reference-after", type=Path, metavar="PATH", help="the same for the new reconstruction")
    _add_margin(parser)
    parser.add_argument("--phantom", metavar="ID", help="a phantom or family, in place of recognition")
    parser.add_argument("--config", type=Path, metavar="FILE", help="for names, time zones and a site's own phantoms")
    parser.add_argument("--data", type=Path, metavar="DIR", help="BEFORE and AFTER are then stored sessions, as 12,13")
    parser.add_argument("--pdf", type=Path, metavar="FILE", help="write a report to sign")
    parser.add_argument("--json", action="store_true", help="print every result as JSON")
    parser.add_argument("--accept", action="store_true", help="with --data: record the upgrade, and start baselines")
    parser.add_argument("--at", type=date_argument, metavar="DATE", help="from when it is in use (default: now)")
    add_audit_options(parser, reason_required=False)

    parser = add_command(commands, "plan", "say how many scans an acceptance test needs", _plan)
    _add_margin(parser)
    parser.add_argument("--auc", type=float, default=0.9, help="of a typical rod at the planned dose (default: 0.9)")
    parser.add_argument("--rods", type=natural, default=4, metavar="N", help="default: 4")
    parser.add_argument(
        "--slices", type=natural, default=10, metavar="N", help="images of the rods a scan (default: 10)"
    )


def _add_margin(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--margin", type=float, default=10.0, metavar="PERCENT", help="the loss of d′ allowed (default: 10)"
    )


def _compare(args: argparse.Namespace) -> None:
    from qadaemon.cli.terminal import print_blocks
    from qadaemon.reporting.acceptance_report import comparison_record, summary_blocks
    from qadaemon.service.files.acceptance import acceptance_pdf
    from qadaemon.settings.config import load_config

    if args.accept and not args.data:
        raise UsageError("--accept needs stored sessions. Import the scans, then give --data and their numbers.")
    if (args.at or args.reason or args.by) and not args.accept:
        raise UsageError("--at, --reason and --by go with --accept.")
    if args.pdf:
        args.pdf.parent.mkdir(parents=True, exist_ok=True)  # fail before the work, not after it
    site = site_from(args) if args.data else None
    comparison = _stored(site, args) if site else _files(args)
    if args.json:
        print(json.dumps(comparison_record(comparison), default=float))
    else:
        print_blocks(summary_blocks(comparison))
    if args.pdf:
        config = site.config if site else load_config(args.config)
        args.pdf.write_bytes(acceptance_pdf(comparison, config, simulated=bool(site and site.simulated)))
        print(f"Saved {args.pdf}", file=sys.stderr)
    if site and args.accept:
        _accept(site, comparison, args)


def _accept(site: "Site", comparison: "Comparison", args: argparse.Namespace) -> None:
    from qadaemon.service.history.acceptance import accept_upgrade

    # The option was typed before the verdict was shown.
    if comparison.verdict in ("worse", "inconclusive") and not args.reason.strip():
        raise InputError(f"The verdict is {comparison.verdict}, so nothing was accepted. To overrule, give --reason.")
    event_id = accept_upgrade(site, comparison, actor=actor_of(args), reason=args.reason, at=args.at)
    with redirect_stdout(sys.stderr):  # standard output may hold the JSON
        print(f"Accepted, as event {event_id}. The scanner's baselines start anew.")
        analyze_now(site)


def _files(args: argparse.Namespace) -> "Comparison":
    from qadaemon.cli.progress import progress_bars
    from qadaemon.service.files.acceptance import compare

    with progress_bars() as progress:
        return compare(
            args.before,
            args.after,
            reference_before=args.reference_before,
            reference_after=args.reference_after,
            margin_percent=args.margin,
            phantom=args.phantom,
            config=args.config,
            progress=progress,
        )


def _stored(site: "Site", args: argparse.Namespace) -> "Comparison":
    from qadaemon.service.history.acceptance import compare_stored, session_numbers

    if args.reference_before or args.reference_after or args.phantom:
        raise UsageError("With --data, the references and the phantom are the stored ones; leave those options out.")
    return compare_stored(site, session_numbers(args.before), session_numbers(args.after), margin_percent=args.margin)


def _plan(args: argparse.Namespace) -> None:
    from qadaemon.service.files.acceptance import plan_study

    plan = plan_study(margin_percent=args.margin, auc=args.auc, rods=args.rods, slices=args.slices)
    print(f"For an unchanged reconstruction to pass a {args.margin:g}% margin nine times in ten, at each dose:")
    print(f"  {plan.paired} scans, each reconstructed both ways; or")
    print(f"  {plan.unpaired} scans for each side, if they are scanned separately.")
