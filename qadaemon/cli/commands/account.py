"""``qadaemon account``."""

import argparse
import getpass
import sys

from qadaemon.cli.listing import print_rows
from qadaemon.cli.options import Commands, actor_of, add_action, add_actions, site_from
from qadaemon.errors import InputError

_ROLES = ("viewer", "physicist")


def register(commands: Commands) -> None:
    actions = add_actions(commands, "account", "manage the dashboard's local accounts")
    add_action(actions, "list", "list the accounts", _list)
    add = add_action(actions, "add", "create an account; asks for its password", _add, reason=False)
    password = add_action(actions, "password", "change an account's password", _password, reason=False)
    role = add_action(actions, "role", "change an account's role", _role, reason=False)
    remove = add_action(actions, "remove", "remove an account", _remove, reason=False)
    for parser in (add, password, role, remove):
        parser.add_argument("name", metavar="NAME", help="as the audit trail and sign-offs show it")
    add.add_argument("--role", choices=_ROLES, default="viewer", help="default: viewer")
    role.add_argument("role", choices=_ROLES)


def _list(args: argparse.Namespace) -> None:
    from qadaemon.service.accounts import list_accounts

    rows = [(user.name, user.role) for user in list_accounts(site_from(args))]
    print_rows(("Name", "Role"), rows, empty="There are no accounts.")


def _add(args: argparse.Namespace) -> None:
    from qadaemon.service.accounts import add_account

    site = site_from(args)
    add_account(site, args.name, _new_password(), role=args.role, actor=actor_of(args), reason=args.reason)
    unused = "" if site.config.dashboard.sign_in == "accounts" else ' It needs sign_in = "accounts" under [dashboard].'
    print(f"Added the {args.role} {args.name}.{unused}")


def _password(args: argparse.Namespace) -> None:
    from qadaemon.service.accounts import set_password

    set_password(site_from(args), args.name, _new_password(), actor=actor_of(args), reason=args.reason)
    print(f"Changed the password of {args.name}.")


def _role(args: argparse.Namespace) -> None:
    from qadaemon.service.accounts import set_role

    set_role(site_from(args), args.name, args.role, actor=actor_of(args), reason=args.reason)
    print(f"{args.name} is now a {args.role}.")


def _remove(args: argparse.Namespace) -> None:
    from qadaemon.service.accounts import remove_account

    remove_account(site_from(args), args.name, actor=actor_of(args), reason=args.reason)
    print(f"Removed {args.name}.")


def _new_password() -> str:
    """Never an argument, which other users could read in the list of processes."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass.getpass("Password: ")
    if getpass.getpass("Again: ") != password:
        raise InputError("The two passwords differ.")
    return password
