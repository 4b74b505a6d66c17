"""``export``."""

import argparse
import io
import sys
from datetime import datetime, time

from qadaemon.cli.options import Commands, add_action, date_argument, site_from


def register(commands: Commands) -> None:
    parser = add_action(commands, "export", "print the stored results as JSON or CSV", _run)
    form = parser.add_mutually_exclusive_group(required=True)
    form.add_argument("--json", action="store_true", help="one entry a session")
    form.add_argument("--csv", action="store_true", help="one row a measurement")
    parser.add_argument("--scanner", metavar="NAME", help="only this scanner's sessions")
    parser.add_argument("--since", type=date_argument, metavar="DATE", help="acquired from this time")
    parser.add_argument("--until", type=_end_of_day, metavar="DATE", help="acquired up to the end of this day")


def _end_of_day(text: str) -> datetime:
    return datetime.combine(date_argument(text), time.max)


def _run(args: argparse.Namespace) -> None:
    from qadaemon.model.results import Skipped
    from qadaemon.reporting.records import stored_record, write_csv, write_json
    from qadaemon.service.history.results import iter_sessions
    from qadaemon.service.intake.inbox import list_skipped

    site = site_from(args)
    found = iter_sessions(site, scanner=args.scanner, since=args.since, until=args.until)
    records = (stored_record(stored, site.config.zone(stored.summary.scanner)) for stored in found)
    if args.csv:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # Units and notes are not ASCII, and Windows pipes are not UTF-8.
        write_csv(sys.stdout, records)
    else:
        skipped = (
            Skipped(source=f"{each.count} from {each.sender}", reason=each.reason) for each in list_skipped(site)
        )
        write_json(sys.stdout, records, skipped)
