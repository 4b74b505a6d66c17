"""Draws a `Plot` with Plotly."""

from html import escape
from typing import Any

import numpy as np

from qadaemon.reporting.plot import Band, Event, Line, Plot, Points
from qadaemon.reporting.style import RULE, TEXT

_SYMBOLS = {"circle": "circle", "triangle": "triangle-up", "cross": "x", "diamond": "diamond", "ring": "circle-open"}
_CROWDED_POINTS = 200


def plotly_figure(plot: Plot) -> dict[str, Any]:
    """The figure as Plotly's plain dictionary. The title is left to the page."""
    traces, labelled = [], {""}
    for layer in plot.layers:
        if not isinstance(layer, Event):
            name = _text(layer.label)
            traces.append({"name": name, "legendgroup": name, "showlegend": name not in labelled, **_trace(layer)})
            labelled.add(name)
    events = [layer for layer in plot.layers if isinstance(layer, Event)]
    axis = {"gridcolor": "#eef1f4", "linecolor": RULE, "showline": True, "zeroline": False, "automargin": True}
    layout = {
        "template": {},
        "height": 310,
        "margin": {"l": 56, "r": 12, "t": 8, "b": 8},
        "font": {"family": "Source Sans, sans-serif", "size": 13, "color": TEXT},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hovermode": "closest",
        "showlegend": len(labelled) > 1,
        "legend": {"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom", "font": {"size": 12}},
        "xaxis": {**axis, "title": _title(plot.x_label)},
        "yaxis": {**axis, "title": _title(plot.y_label), "range": plot.y_range},
        "shapes": [_event_line(event, row) for row, event in enumerate(events)],
    }
    return {"data": traces, "layout": layout}


def _text(plain: str) -> str:
    return escape(plain, quote=False)  # Plotly reads a subset of HTML


def _title(label: str) -> dict[str, Any]:
    return {"text": _text(label), "font": {"size": 13}} if label else {}


def _trace(layer: Line | Points | Band) -> dict[str, Any]:
    x = np.asarray(layer.x)
    if isinstance(layer, Band):
        return {
            "x": np.concatenate([x, x[::-1]]),
            "y": np.concatenate([np.asarray(layer.low), np.asarray(layer.high)[::-1]]),
            "mode": "none",
            "fill": "toself",
            "fillcolor": _translucent(layer.colour, 0.12),
            "hoverinfo": "skip",
        }
    if isinstance(layer, Line):
        line = {
            "color": _translucent(layer.colour, 0.4 if layer.faint else 1),
            "width": 1 if layer.faint else 1.5 if layer.dashed else 2,
            "dash": "5px,4px" if layer.dashed else "solid",
        }
        hover = "x+y+name" if layer.label and x.dtype.kind == "f" else "skip"
        return {"x": x, "y": np.asarray(layer.y), "mode": "lines", "line": line, "hoverinfo": hover}
    return _points(layer)


def _points(points: Points) -> dict[str, Any]:
    y = np.asarray(points.y, dtype=float)
    size = 9 if points.marker != "circle" else 4 if len(y) > _CROWDED_POINTS else 7
    trace = {
        "x": np.asarray(points.x),
        "y": y,
        "mode": "markers",
        "marker": {"color": points.colour, "symbol": _SYMBOLS[points.marker], "size": size},
        "customdata": list(points.ids),
        "hovertemplate": "%{x}<br><b>%{y:.4~g}</b>" + ("<br>Click to open" if points.ids else "") + "<extra></extra>",
    }
    if points.low is not None and points.high is not None:
        trace["error_y"] = {
            "array": np.asarray(points.high, dtype=float) - y,
            "arrayminus": y - np.asarray(points.low, dtype=float),
            "color": _translucent(points.colour, 0.35),
            "thickness": 1,
            "width": 0,
        }
    return trace


def _event_line(event: Event, row: int) -> dict[str, Any]:
    # Neighbouring labels go to opposite ends of their lines, so that they do not overlap.
    position = "start" if row % 2 else "end"
    label = {"text": _text(event.label), "font": {"size": 11, "color": event.colour}, "textposition": position}
    return {
        "type": "line",
        "x0": event.x,
        "x1": event.x,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": event.colour, "width": 1, "dash": "dot"},
        "label": {**label, "textangle": 0, "xanchor": "right", "yanchor": "bottom" if row % 2 else "top"},
    }


def _translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
