"""The colours and symbols that pages, plots, PDFs and the terminal share."""

from typing import Literal, NamedTuple, TypeAlias

Tone: TypeAlias = Literal["good", "warn", "bad", "info", "muted"]


class Look(NamedTuple):
    """How a tone is shown. The symbol says the same as the colours, for those who cannot tell them apart."""

    symbol: str
    ink: str
    paper: str


LOOKS: dict[Tone, Look] = {
    "good": Look("✓", "#17693a", "#e4f4ea"),
    "warn": Look("▲", "#9a5700", "#fff2d9"),
    "bad": Look("✕", "#b3261e", "#fde8e6"),
    "info": Look("●", "#1b5fa8", "#e6f0fa"),
    "muted": Look("○", "#5d6877", "#eef1f4"),
}
SERIES = ("#1b5fa8", "#d55e00", "#009e73", "#a8508f", "#b58900", "#3aa0d8", "#333333", "#7a5230")
"""Line colours that stay apart under the common kinds of colour blindness."""
TEXT = "#1d2733"
RULE = "#dde2e8"
