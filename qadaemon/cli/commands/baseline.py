"""``baseline``."""

import argparse

from qadaemon.cli.listing import print_rows
from qadaemon.cli.options import Commands, actor_of, add_action, add_actions, date_argument, natural, site_from


def register(commands: Commands) -> None:
    actions = add_actions(commands, "baseline", "list, start or approve baselines, and exclude outliers")
    add_action(actions, "list", "list the baselines", _list).add_argument("--scanner", metavar="NAME")
    start = add_action(actions, "start", "start new baselines for a scanner", _start, reason=True)
    start.add_argument("scanner", metavar="SCANNER")
    start.add_argument("--at", type=date_argument, metavar="DATE", help="from when (default: now)")
    start.add_argument("--setup", type=natural, metavar="ID", help="for this phantom and protocol only")
    approve = add_action(actions, "approve", "fix a baseline on its sessions, or on others", _approve, reason=False)
    approve.add_argument("baseline", type=natural, metavar="BASELINE")
    approve.add_argument("--sessions", type=natural, nargs="+", metavar="ID", help="use these sessions instead")
    for parser in (
        add_action(actions, "exclude", "leave a session out of its baseline and of drift", _exclude, reason=True),
        add_action(actions, "include", "take an excluded session back in", _include, reason=True),
    ):
        parser.add_argument("session", type=natural, metavar="SESSION")
    accept = add_action(actions, "accept", "declare a new protocol intended", _accept, reason=False)
    accept.add_argument("setup", type=natural, metavar="SETUP", help="its ID in `qadaemon baseline list`")


def _list(args: argparse.Namespace) -> None:
    from qadaemon.reporting.words import moment
    from qadaemon.service.history.baselines import baselines
    from qadaemon.service.history.fleet import scanners
    from qadaemon.service.history.trends import setups

    site, rows = site_from(args), []
    for setup in (each for name in ([args.scanner] if args.scanner else scanners(site)) for each in setups(site, name)):
        zone, what = site.config.zone(setup.scanner), (setup.id, setup.scanner, setup.phantom, setup.protocol.label)
        rows += [
            (
                each.id,
                *what,
                moment(each.starts_at, zone),
                moment(each.ends_at, zone),
                each.state,
                len(each.session_ids),
            )
            for each in baselines(site, setup.id)
        ]
    header = ("ID", "Setup", "Scanner", "Phantom", "Protocol", "From", "Until", "State", "Sessions")
    print_rows(header, rows, empty="There are no baselines yet.")


def _start(args: argparse.Namespace) -> None:
    from qadaemon.service.history.baselines import start_baseline

    site, actor = site_from(args), actor_of(args)
    started = start_baseline(site, args.scanner, actor=actor, reason=args.reason, at=args.at, setup_id=args.setup)
    print(f"Started baseline {', '.join(map(str, started))}.")


def _approve(args: argparse.Namespace) -> None:
    from qadaemon.service.history.baselines import approve_baseline

    approve_baseline(
        site_from(args), args.baseline, actor=actor_of(args), reason=args.reason, session_ids=args.sessions
    )
    print(f"Baseline {args.baseline} is approved.")


def _exclude(args: argparse.Namespace) -> None:
    from qadaemon.service.history.baselines import exclude_session

    exclude_session(site_from(args), args.session, actor=actor_of(args), reason=args.reason)
    print(f"Session {args.session} is excluded.")


def _include(args: argparse.Namespace) -> None:
    from qadaemon.service.history.baselines import include_session

    include_session(site_from(args), args.session, actor=actor_of(args), reason=args.reason)
    print(f"Session {args.session} is included.")


def _accept(args: argparse.Namespace) -> None:
    from qadaemon.service.history.baselines import accept_protocol

    accept_protocol(site_from(args), args.setup, actor=actor_of(args), reason=args.reason)
    print(f"The protocol of setup {args.setup} is accepted.")
