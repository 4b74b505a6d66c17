"""The commands' parsers, and the arguments that several of them share."""

import argparse
import getpass
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

if TYPE_CHECKING:
    from qadaemon.service.site import Site

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Run: TypeAlias = Callable[[argparse.Namespace], None]
Number = TypeVar("Number", int, float)


def add_command(commands: Commands, name: str, summary: str, run: Run) -> argparse.ArgumentParser:
    """Add a command, or one action of a command."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def add_actions(commands: Commands, name: str, summary: str) -> Commands:
    """Add a command that has actions of its own, such as ``baseline start``."""
    return commands.add_parser(name, help=summary, description=summary).add_subparsers(required=True)


def add_action(
    commands: Commands, name: str, summary: str, run: Run, *, reason: bool | None = None
) -> argparse.ArgumentParser:
    """Add one that acts on a data folder. If it is audited, ``reason`` says whether ``--reason`` is required."""
    parser = add_command(commands, name, summary, run)
    parser.add_argument("--data", type=Path, metavar="DIR", help="the data folder (default: ./qadaemon-data)")
    parser.add_argument("--config", type=Path, metavar="FILE", help="default: qadaemon.toml in the data folder, if any")
    if reason is not None:
        add_audit_options(parser, reason_required=reason)
    return parser


def add_audit_options(parser: argparse.ArgumentParser, *, reason_required: bool) -> None:
    parser.add_argument(
        "--reason", required=reason_required, default="", metavar="TEXT", help="goes into the audit trail"
    )
    parser.add_argument("--by", metavar="NAME", help="who goes into the audit trail (default: your login name)")


def site_from(args: argparse.Namespace, *, create: bool = False) -> "Site":
    """Open the site that ``--data`` and ``--config`` name."""
    from qadaemon.service.site import open_site

    return open_site(args.data, config=args.config, create=create)


def actor_of(args: argparse.Namespace) -> str:
    return str(args.by or getpass.getuser())


def date_argument(text: str) -> datetime:
    """An argument's date, or date and time."""
    with suppress(ValueError):
        if 1900 <= (at := datetime.fromisoformat(text)).year < 3000:
            return at
    raise argparse.ArgumentTypeError(f'"{text}" is no date: write 2026-03-02 or "2026-03-02 14:30"')


def between(low: Number, high: Number) -> Callable[[str], Number]:
    """The type of an argument that is a number in this range, and whole if ``low`` is."""

    def parse(text: str) -> Number:
        with suppress(ValueError):
            if low <= (value := type(low)(text)) <= high:
                return value
        kind = "whole number" if isinstance(low, int) else "number"
        raise argparse.ArgumentTypeError(f'"{text}" is no {kind} from {low:.0f} to {high:.0f}')

    return parse


natural = between(1, 10**12)
"""A count, or the ID of a record."""
port_number = between(0, 65535)
