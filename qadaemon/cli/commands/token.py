"""``qadaemon token``."""

import argparse
import getpass

from qadaemon.cli.options import Commands, add_site_options, site_from

_ACTIONS = {"add": "create a token and print it, once", "remove": "revoke a token", "list": "list the tokens' names"}


def register(commands: Commands) -> None:
    summary = "manage the tokens that read the JSON API"
    parser = commands.add_parser("token", help=summary, description=summary)
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, words in _ACTIONS.items():
        action = actions.add_parser(name, help=words, description=words)
        if name != "list":
            action.add_argument("name", metavar="NAME", help="who or what uses it")
        add_site_options(action)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from qadaemon.service import accounts

    site, actor = site_from(args), getpass.getuser()
    match args.action:
        case "add":
            print(accounts.add_token(site, args.name, actor=actor))
        case "remove":
            accounts.remove_token(site, args.name, actor=actor)
        case "list":
            for name in accounts.list_tokens(site):
                print(name)
