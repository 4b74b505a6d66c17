"""``event``."""

import argparse

from qadaemon.cli.listing import analyze_now, print_rows
from qadaemon.cli.options import Commands, actor_of, add_action, add_actions, date_argument, natural, site_from

_KINDS = "tube, detector, software, calibration, service or out-of-service"


def register(commands: Commands) -> None:
    actions = add_actions(commands, "event", "list or record service events and out-of-service periods")
    listed = add_action(actions, "list", "list a scanner's events", _list)
    add = add_action(actions, "add", "record an event", _add, reason=True)
    end = add_action(actions, "end", "return a scanner to service", _end, reason=False)
    for parser in (listed, add, end):
        parser.add_argument("scanner", metavar="SCANNER")
    add.add_argument("kind", metavar="KIND", help=_KINDS)
    for parser in (add, end):
        parser.add_argument("--at", type=date_argument, metavar="DATE", help="when (default: now)")
    add.add_argument("--until", type=date_argument, metavar="DATE", help="the end of an out-of-service period")
    add.add_argument("--new-baselines", action="store_true", help="start the scanner's baselines anew from the event")
    withdraw = add_action(actions, "withdraw", "take back an event recorded by mistake", _withdraw, reason=True)
    withdraw.add_argument("event", type=natural, metavar="EVENT")


def _list(args: argparse.Namespace) -> None:
    from qadaemon.reporting.words import moment
    from qadaemon.service.history.events import list_events

    site = site_from(args)
    zone = site.config.zone(args.scanner)
    rows = (
        (each.id or "", each.kind, moment(each.at, zone), moment(each.until, zone), each.actor, each.text)
        for each in list_events(site, args.scanner)
    )
    print_rows(("ID", "Kind", "When", "Until", "Who", "What"), rows, empty="There are no events.")


def _add(args: argparse.Namespace) -> None:
    from qadaemon.service.history.events import record_event

    site = site_from(args)
    details = {"at": args.at, "until": args.until, "new_baselines": args.new_baselines}
    event_id = record_event(site, args.scanner, args.kind, actor=actor_of(args), text=args.reason, **details)
    print(f"Recorded event {event_id}.")
    analyze_now(site)


def _end(args: argparse.Namespace) -> None:
    from qadaemon.service.history.events import return_to_service

    return_to_service(site_from(args), args.scanner, actor=actor_of(args), reason=args.reason, at=args.at)
    print(f"{args.scanner} is back in service.")


def _withdraw(args: argparse.Namespace) -> None:
    from qadaemon.service.history.events import withdraw_event

    site = site_from(args)
    withdraw_event(site, args.event, actor=actor_of(args), reason=args.reason)
    print(f"Event {args.event} is withdrawn.")
    analyze_now(site)
