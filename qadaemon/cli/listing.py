"""What the commands that list and change records share."""

import argparse
import getpass
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from qadaemon.cli.options import Commands, add_site_options

if TYPE_CHECKING:
    from qadaemon.service.site import Site


def actor_of(args: argparse.Namespace) -> str:
    return str(args.by or getpass.getuser())


def date_argument(text: str) -> datetime:
    """An argument's date, or date and time."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f'"{text}" is no date: write 2026-03-02 or "2026-03-02 14:30"') from None


def print_rows(header: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> None:
    """Print a table, or a sentence if it has no rows."""
    from qadaemon.cli.terminal import print_blocks
    from qadaemon.reporting.blocks import Table, Text

    cells = [[str(cell) for cell in row] for row in rows]
    print_blocks([Table(header, cells) if cells else Text(empty)])


def analyze_now(site: "Site") -> None:
    """Analyse the sessions that a change has queued, so that it takes effect without a daemon too."""
    from qadaemon.cli.progress import progress_bars
    from qadaemon.service.intake.importing import analyze_queued

    with progress_bars() as progress:
        done = analyze_queued(site, progress=progress)
    if done.analysed or done.failures:
        print(*done.failures, f"Sessions analysed again: {done.analysed}.", sep="\n")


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
