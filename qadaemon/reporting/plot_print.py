"""Draws a `Plot` as SVG with matplotlib, which needs no browser."""

import io
import threading
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, MultipleLocator

from qadaemon.reporting.plot import Band, Event, Line, Plot, Points
from qadaemon.reporting.style import RULE, TEXT

_MARKERS = {"circle": "o", "triangle": "^", "cross": "X", "diamond": "D", "ring": "o"}
_STYLE: dict[Any, Any] = {
    "axes.edgecolor": RULE,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 7,
    "grid.color": "#eef1f4",
    "legend.fontsize": 6.2,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "svg.fonttype": "none",
    "text.color": TEXT,
    "text.parse_math": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_STYLE_LOCK = threading.Lock()  # matplotlib's settings are global, and the dashboard has threads
_MM_PER_INCH = 25.4


def plot_svg(plot: Plot, *, width_mm: float, height_mm: float) -> str:
    """The plot at its printed size. The title is left to the document."""
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width_mm / _MM_PER_INCH, height_mm / _MM_PER_INCH))
        axes = figure.add_subplot(xlabel=plot.x_label, ylabel=plot.y_label)
        handles = {}
        for row, layer in enumerate(plot.layers):
            if isinstance(layer, Event):
                _draw_event(axes, layer, at_top=row % 2 == 0)
            else:
                handles[layer.label] = _draw(axes, layer)
        handles.pop("", None)
        if plot.y_range:
            axes.set_ylim(plot.y_range)
        if isinstance(axes.xaxis.get_major_locator(), MaxNLocator):
            axes.locator_params("x", nbins=6)
        else:
            days = 1 + int(np.ptp(axes.get_xlim())) // 6
            axes.xaxis.set_major_locator(MultipleLocator(days))  # matplotlib counts time in days
            axes.xaxis.set_major_formatter(DateFormatter("%d %b"))  # type: ignore[no-untyped-call]
        # Fixed margins: an automatic layout draws everything twice.
        per_row = max(1, int((width_mm - 14) / (7.5 + 1.15 * max(map(len, handles), default=0))))
        legend_mm = 2 + 3.4 * -(-len(handles) // per_row)
        figure.subplots_adjust(14 / width_mm, 10 / height_mm, 1 - 3 / width_mm, 1 - legend_mm / height_mm)
        if handles:
            spacing = {"borderpad": 0, "borderaxespad": 0.3, "labelspacing": 0.3, "columnspacing": 1.0}
            axes.legend(handles.values(), handles, ncols=per_row, loc=(0, 1.02), frameon=False, **spacing)
        svg = io.StringIO()
        figure.savefig(svg, format="svg")
    return svg.getvalue()


def _draw(axes: Axes, layer: Line | Points | Band) -> Any:
    x, colour = np.asarray(layer.x), layer.colour
    if isinstance(layer, Band):
        return axes.fill_between(x, np.asarray(layer.low), np.asarray(layer.high), color=colour, alpha=0.12, lw=0)
    y = np.asarray(layer.y)
    if isinstance(layer, Line):
        width, alpha = (0.6, 0.4) if layer.faint else (0.8 if layer.dashed else 1.2, 1)
        return axes.plot(x, y, color=colour, lw=width, alpha=alpha, ls="--" if layer.dashed else "-")[0]
    if layer.low is not None and layer.high is not None:
        axes.vlines(x, np.asarray(layer.low), np.asarray(layer.high), color=colour, alpha=0.35, lw=0.7)
    size, face = 3 if layer.marker == "circle" else 4.5, "none" if layer.marker == "ring" else colour
    return axes.plot(x, y, ls="", marker=_MARKERS[layer.marker], color=colour, mfc=face, mew=0.6, ms=size)[0]


def _draw_event(axes: Axes, event: Event, *, at_top: bool) -> None:
    x: Any = event.x
    axes.axvline(x, color=event.colour, lw=0.7, ls=":")
    y, side = (0.98, "top") if at_top else (0.02, "bottom")
    axes.text(
        x, y, f"{event.label} ", transform=axes.get_xaxis_transform(), ha="right", va=side, c=event.colour, size=6
    )
