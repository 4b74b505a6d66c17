"""``qadaemon account``."""

import argparse
import getpass
import sys

from qadaemon.cli.options import Commands, add_site_options, site_from
from qadaemon.errors import InputError

_ROLES = ("viewer", "physicist")
_ACTIONS = {
    "add": "create an account; asks for its password",
    "password": "change an account's password",
    "role": "change an account's role",
    "remove": "remove an account",
    "list": "list the accounts",
}


def register(commands: Commands) -> None:
    summary = "manage the dashboard's local accounts"
    parser = commands.add_parser("account", help=summary, description=summary)
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, words in _ACTIONS.items():
        action = actions.add_parser(name, help=words, description=words)
        if name != "list":
            action.add_argument("name", metavar="NAME", help="as the audit trail and sign-offs will show it")
        if name == "add":
            action.add_argument("--role", choices=_ROLES, default="viewer", help="default: viewer")
        if name == "role":
            action.add_argument("role", choices=_ROLES)
        add_site_options(action)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from qadaemon.service import accounts

    site, actor = site_from(args), getpass.getuser()
    match args.action:
        case "add":
            accounts.add_account(site, args.name, _new_password(), role=args.role, actor=actor)
        case "password":
            accounts.set_password(site, args.name, _new_password(), actor=actor)
        case "role":
            accounts.set_role(site, args.name, args.role, actor=actor)
        case "remove":
            accounts.remove_account(site, args.name, actor=actor)
    for user in accounts.list_accounts(site):
        print(f"{user.name} ({user.role})")
    if site.config.dashboard.sign_in != "accounts":
        print('Accounts are used only with sign_in = "accounts" under [dashboard].', file=sys.stderr)


def _new_password() -> str:
    """Never an argument, which other users could read in the list of processes."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass.getpass("Password: ")
    if getpass.getpass("Again: ") != password:
        raise InputError("The two passwords differ.")
    return password
