"""``alerts``."""

import argparse
import json
from typing import TYPE_CHECKING

from qadaemon.cli.listing import print_rows
from qadaemon.cli.options import Commands, actor_of, add_action, natural, site_from
from qadaemon.errors import ConfigError

if TYPE_CHECKING:
    from qadaemon.service.site import Site


def register(commands: Commands) -> None:
    parser = add_action(commands, "alerts", "list, acknowledge or close alerts, or test routes", _run, reason=False)
    parser.add_argument("--scanner", metavar="NAME", help="list only this scanner's")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--json", action="store_true", help="print JSON")
    action.add_argument("--test", action="store_true", help="send a test message on every route")
    action.add_argument("--acknowledge", type=natural, metavar="ID", help="mark an alert as seen")
    action.add_argument("--close", type=natural, metavar="ID", help="mark an alert as dealt with; needs --reason")


def _run(args: argparse.Namespace) -> None:
    from qadaemon.service.judge import alerting

    site = site_from(args, create=args.test)
    if args.test:
        _test(site)
    elif args.acknowledge is not None:
        alerting.acknowledge_alert(site, args.acknowledge, actor=actor_of(args), comment=args.reason)
        print(f"Alert {args.acknowledge} is acknowledged.")
    elif args.close is not None:
        alerting.close_alert(site, args.close, actor=actor_of(args), reason=args.reason)
        print(f"Alert {args.close} is closed.")
    else:
        _list(site, args)


def _list(site: "Site", args: argparse.Namespace) -> None:
    from qadaemon.reporting.records import alert_record
    from qadaemon.reporting.words import moment
    from qadaemon.service.judge.alerting import list_alerts

    alerts = [(alert, site.config.zone(alert.scanner or "")) for alert in list_alerts(site, scanner=args.scanner)]
    if args.json:
        print(json.dumps({"alerts": [alert_record(alert, zone=zone) for alert, zone in alerts]}, indent=1))
        return
    rows = (
        (a.id, a.state, a.severity, a.kind, a.scanner or "", moment(a.first_session_at or a.raised_at, zone), a.message)
        for a, zone in alerts
    )
    print_rows(("ID", "State", "Level", "Kind", "Scanner", "When", "Message"), rows, empty="There are no alerts.")


def _test(site: "Site") -> None:
    from qadaemon.service.judge.notifications import try_routes

    problems = try_routes(site)
    for name, problem in problems.items():
        print(f"{name}: {f'NOT sent, as {problem}' if problem else 'sent'}.")
    if failed := sum(map(bool, problems.values())):
        raise ConfigError(f"{failed} of {len(problems)} routes did not work. Check their `url` in {site.config_file}.")
