"""A plot, described once. ``plot_web`` draws it with Plotly, and ``plot_print`` with matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

from qadaemon.reporting.style import LOOKS, SERIES

Values: TypeAlias = Sequence[float] | Sequence[datetime] | NDArray[Any]
"""Numbers, or times on the site's wall clock."""
Marker: TypeAlias = Literal["circle", "triangle", "cross", "diamond", "ring"]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Line:
    """Joined values. Layers that share a label share one entry of the legend, and an empty label has none."""

    x: Values
    y: Values
    label: str = ""
    colour: str = SERIES[0]
    dashed: bool = False
    faint: bool = False


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Points:
    """Marked values, with intervals if ``low`` and ``high`` are given. NaN there means no interval."""

    x: Values
    y: Values
    label: str = ""
    colour: str = SERIES[0]
    marker: Marker = "circle"
    low: Values | None = None
    high: Values | None = None
    ids: Sequence[int] = ()
    """What a click on each point selects."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Band:
    """The area between two curves."""

    x: Values
    low: Values
    high: Values
    label: str = ""
    colour: str = LOOKS["good"].ink


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A labelled vertical line."""

    x: float | datetime
    label: str
    colour: str = LOOKS["muted"].ink


Layer: TypeAlias = Line | Points | Band | Event


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Plot:
    """Layers on one pair of axes, drawn in order. All text is plain."""

    title: str
    x_label: str
    y_label: str
    layers: Sequence[Layer]
    y_range: tuple[float, float] | None = None
