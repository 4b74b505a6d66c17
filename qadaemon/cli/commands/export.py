"""``export``."""

import argparse
import sys

from qadaemon.cli.listing import add_action, date_argument
from qadaemon.cli.options import Commands, site_from


def register(commands: Commands) -> None:
    parser = add_action(commands, "export", "print the stored results as JSON or CSV", _run)
    form = parser.add_mutually_exclusive_group(required=True)
    form.add_argument("--json", action="store_true", help="one entry a session")
    form.add_argument("--csv", action="store_true", help="one row a measurement")
    parser.add_argument("--scanner", metavar="NAME", help="only this scanner's sessions")
    parser.add_argument("--since", type=date_argument, metavar="DATE", help="acquired from this time")
    parser.add_argument("--until", type=date_argument, metavar="DATE", help="acquired before this time")


def _run(args: argparse.Namespace) -> None:
    from qadaemon.reporting import records
    from qadaemon.service.results import iter_sessions

    site = site_from(args)
    found = iter_sessions(site, scanner=args.scanner, since=args.since, until=args.until)
    write = records.write_json if args.json else records.write_csv
    write(
        sys.stdout, (records.stored_record(stored, zone=site.config.zone(stored.summary.scanner)) for stored in found)
    )
