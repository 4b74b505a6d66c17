"""``reference``."""

import argparse

from qadaemon.cli.listing import analyze_now, print_rows
from qadaemon.cli.options import Commands, actor_of, add_action, add_actions, natural, site_from
from qadaemon.errors import InputError


def register(commands: Commands) -> None:
    actions = add_actions(commands, "reference", "list, make or retire high-dose references")
    add_action(actions, "list", "list the references", _list).add_argument("--scanner", metavar="NAME")
    make = add_action(actions, "make", "make a stored session a reference", _make, reason=False)
    retire = add_action(actions, "retire", "stop using a reference", _retire, reason=True)
    for parser in (make, retire):
        parser.add_argument("session", type=natural, metavar="SESSION", help="its ID in `qadaemon sessions`")


def _list(args: argparse.Namespace) -> None:
    from qadaemon.reporting.words import moment
    from qadaemon.service.history.references import list_references

    site, rows = site_from(args), []
    for reference in list_references(site, args.scanner):
        each = reference.session
        state = (
            "retired" if reference.retired else f"outdated: {reference.outdated}" if reference.outdated else "in use"
        )
        acquired = moment(each.acquired_at, site.config.zone(each.scanner))
        rows.append((each.id, acquired, each.scanner, each.phantom, each.protocol.label, state))
    header = ("Session", "Acquired", "Scanner", "Phantom", "Protocol", "State")
    print_rows(header, rows, empty="There are no references.")


def _make(args: argparse.Namespace) -> None:
    from qadaemon.service.history.references import list_references, make_reference
    from qadaemon.service.history.results import revisions

    site = site_from(args)
    make_reference(site, args.session, actor=actor_of(args), reason=args.reason)
    analyze_now(site)
    newest = revisions(site, args.session)[0]
    if newest.id not in (each.session.id for each in list_references(site)):
        raise InputError(" ".join([f"Session {args.session} gave no usable reference.", *newest.reasons]))
    print(f"The reference is session {newest.id}.")


def _retire(args: argparse.Namespace) -> None:
    from qadaemon.service.history.references import retire_reference

    site = site_from(args)
    retire_reference(site, args.session, actor=actor_of(args), reason=args.reason)
    print(f"Session {args.session} is retired as a reference.")
    analyze_now(site)
