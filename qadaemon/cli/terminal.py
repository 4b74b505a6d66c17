"""Prints the blocks of a report on the terminal."""

import re
import sys
from collections.abc import Iterable
from itertools import pairwise

from rich import box, table
from rich.console import Console
from rich.text import Text as Styled

from qadaemon.reporting.blocks import Badge, Banner, Block, Cell, Heading, Table, Text
from qadaemon.reporting.style import LOOKS, Tone

_COLOURS: dict[Tone, str] = {"good": "green", "warn": "yellow", "bad": "red", "info": "blue", "muted": "default"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_PIPED_WIDTH = 160


def print_blocks(blocks: Iterable[Block]) -> None:
    """Print headings, text, banners and tables. Other blocks have no form here."""
    console = Console() if sys.stdout.isatty() else Console(width=_PIPED_WIDTH, soft_wrap=True)
    for previous, block in pairwise([None, *blocks]):
        if previous and (isinstance(previous, Table) or not isinstance(block, Text)):
            console.print()
        match block:
            case Heading():
                console.print(_styled(block.text, "bold"))
            case Text():
                console.print(_styled(block.text, "dim" if block.muted else ""))
            case Banner():
                lines = (_styled(f"  {line}") for line in block.lines)
                console.print(_cell(Badge(block.tone, block.title.upper())), *lines, sep="\n")
            case Table():
                console.print(_table(block), soft_wrap=False)


def _table(block: Table) -> table.Table:
    grid = table.Table(box=box.SIMPLE, show_edge=False, padding=(0, 1), collapse_padding=True, pad_edge=False)
    for index, name in enumerate(block.header):
        # A number must never be cut short, however narrow the window.
        grid.add_column(name, justify="right" if index in block.numeric else "left", overflow="fold")
    for row in block.rows:
        grid.add_row(*map(_cell, row))
    return grid


def _cell(cell: Cell) -> Styled:
    if isinstance(cell, Badge):
        return _styled(f"{LOOKS[cell.tone].symbol} {cell.text}", f"bold {_COLOURS[cell.tone]}")
    return _styled(cell if isinstance(cell, str) else cell.text)


def _styled(text: str, style: str = "") -> Styled:
    # Text from a header must not steer the terminal, and a minus sign must survive any encoding.
    return Styled(_CONTROL.sub(" ", text).replace("−", "-"), style)
