"""What the commands that list and change records share."""

import argparse
import getpass
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, tzinfo

from qadaemon.cli.options import Commands, add_site_options


def actor_of(args: argparse.Namespace) -> str:
    return str(args.by or getpass.getuser())


def moment(text: str) -> datetime:
    """An argument's date, or date and time."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f'"{text}" is no date: write 2026-03-02 or "2026-03-02 14:30"') from None


def when(at: datetime | None, zone: tzinfo) -> str:
    return f"{at.astimezone(zone):%Y-%m-%d %H:%M}" if at else ""


def print_rows(header: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> None:
    """Print a table, or a sentence if it has no rows. A cell is text, never markup or a terminal command."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(name, overflow="fold") for name in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("".join(each if each.isprintable() else " " for each in str(cell))) for cell in row))
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # A row is one line, for grep.
    console.print(table if table.row_count else empty)


def add_actions(commands: Commands, name: str, summary: str) -> Commands:
    """Add a command that has actions of its own, such as ``baseline start``."""
    return commands.add_parser(name, help=summary).add_subparsers(metavar="ACTION", required=True)


def add_action(
    actions: Commands, name: str, summary: str, run: Callable[[argparse.Namespace], None], *, reason: bool | None = None
) -> argparse.ArgumentParser:
    """Add one action. For one that writes, ``reason`` says whether ``--reason`` is required."""
    parser = actions.add_parser(name, help=summary, description=summary)
    add_site_options(parser)
    if reason is not None:
        parser.add_argument("--reason", required=reason, default="", metavar="TEXT", help="goes into the audit trail")
        parser.add_argument("--by", metavar="NAME", help="who goes into the audit trail (default: your login name)")
    parser.set_defaults(run=run)
    return parser
