"""``qadaemon token``."""

import argparse

from qadaemon.cli.listing import print_rows
from qadaemon.cli.options import Commands, actor_of, add_action, add_actions, site_from


def register(commands: Commands) -> None:
    actions = add_actions(commands, "token", "manage the tokens that read the JSON API")
    add_action(actions, "list", "list the tokens' names", _list)
    add = add_action(actions, "add", "create a token and print it, once", _add, reason=False)
    remove = add_action(actions, "remove", "revoke a token", _remove, reason=False)
    for parser in (add, remove):
        parser.add_argument("name", metavar="NAME", help="who or what uses it")


def _list(args: argparse.Namespace) -> None:
    from qadaemon.service.accounts import list_tokens

    print_rows(("Name",), [(name,) for name in list_tokens(site_from(args))], empty="There are no tokens.")


def _add(args: argparse.Namespace) -> None:
    from qadaemon.service.accounts import add_token

    print(add_token(site_from(args), args.name, actor=actor_of(args), reason=args.reason))


def _remove(args: argparse.Namespace) -> None:
    from qadaemon.service.accounts import remove_token

    remove_token(site_from(args), args.name, actor=actor_of(args), reason=args.reason)
    print(f"Revoked the token {args.name}.")
