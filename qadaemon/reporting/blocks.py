"""A report, described once. ``pdf`` prints these blocks, and ``ui.widgets.show`` puts them on a page.

All text is plain: no renderer reads markup in it.
"""

from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct

from qadaemon.model.results import Picture
from qadaemon.reporting.plot import Plot
from qadaemon.reporting.style import Tone


class _Part(Struct, frozen=True, tag=True):
    pass


class Badge(_Part, frozen=True):
    """A status in words, with its tone's symbol and colour."""

    tone: Tone
    text: str


class Link(_Part, frozen=True):
    """Text that opens a view of the dashboard. A PDF shows the text alone."""

    text: str
    url: str


Cell: TypeAlias = str | Badge | Link


class Heading(_Part, frozen=True):
    text: str


class Text(_Part, frozen=True):
    text: str
    muted: bool = False


class Banner(_Part, frozen=True):
    """The answer that a reader came for, with its reasons."""

    tone: Tone
    title: str
    lines: Sequence[str] = ()


class Facts(_Part, frozen=True):
    """Short named values, set in columns."""

    items: Sequence[tuple[str, Cell]]


class Table(_Part, frozen=True):
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numeric: Sequence[int] = ()
    """The columns to align right."""
    wide: int | None = 0
    """The column that takes the spare width; None to share it equally."""


class Figures(_Part, frozen=True):
    items: Sequence[Plot | Picture]
    columns: int = 2


class Signature(_Part, frozen=True):
    """Lines to fill in by hand. Printed only."""

    labels: Sequence[str] = ("Reviewed by", "Signature", "Date")


Block: TypeAlias = Heading | Text | Banner | Facts | Table | Figures | Signature


class Report(Struct, frozen=True, kw_only=True):
    """A whole document."""

    title: str
    subtitle: str = ""
    blocks: Sequence[Block]
    simulated: bool = False
    """Whether every page must say that its numbers come from simulated scans."""
