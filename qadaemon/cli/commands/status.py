"""``status``, ``sessions`` and ``audit``: the dashboard's lists, for a terminal."""

import argparse

from qadaemon.cli.listing import print_rows
from qadaemon.cli.options import Commands, add_action, natural, site_from


def register(commands: Commands) -> None:
    add_action(commands, "status", "show every scanner's state and identity, worst first", _status)
    for parser in (
        add_action(commands, "sessions", "list the newest stored sessions", _sessions),
        add_action(commands, "audit", "list who changed what, when and why", _audit),
    ):
        parser.add_argument("--scanner", metavar="NAME", help="only this scanner's")
        parser.add_argument("--limit", type=natural, default=30, metavar="N", help="how many (default: 30)")


def _status(args: argparse.Namespace) -> None:
    from qadaemon.reporting.words import moment
    from qadaemon.service.history.fleet import fleet

    site = site_from(args)
    found = fleet(site)
    if not found.health.daemon_running:
        print("The daemon is NOT RUNNING: no scan is being received or judged.")
    rows = []
    for each in found.scanners:
        last = moment(each.last_session.acquired_at if each.last_session else None, site.config.zone(each.identity))
        rows.append((each.scanner, each.standing, each.answer, last, len(each.alerts), each.identity))
    header = ("Scanner", "State", "Today", "Last session", "Live alerts", "Identity")
    print_rows(header, rows, empty="No scanner has sent images yet.")


def _sessions(args: argparse.Namespace) -> None:
    from qadaemon.reporting.words import moment
    from qadaemon.service.history.results import list_sessions

    site = site_from(args)
    rows = (
        (
            s.id,
            moment(s.acquired_at, site.config.zone(s.scanner)),
            s.scanner,
            s.phantom or "",
            s.protocol.label,
            s.verdict,
        )
        for s in list_sessions(site, scanner=args.scanner, limit=args.limit)
    )
    print_rows(("ID", "Acquired", "Scanner", "Phantom", "Protocol", "Verdict"), rows, empty="There are no sessions.")


def _audit(args: argparse.Namespace) -> None:
    from qadaemon.reporting.words import moment
    from qadaemon.service.history.review import audit_trail

    site = site_from(args)
    rows = (
        (moment(each.at, site.config.zone()), each.actor, each.action, each.subject, each.scanner or "", each.reason)
        for each in audit_trail(site, scanner=args.scanner, limit=args.limit)
    )
    print_rows(("When", "Who", "Action", "Subject", "Scanner", "Why"), rows, empty="Nobody has changed anything.")
