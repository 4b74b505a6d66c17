"""Prints a `Report` as a PDF, and a figure as a PNG, with Typst."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

import matplotlib
import msgspec
import typst

from qadaemon import __version__
from qadaemon.model.results import Picture
from qadaemon.reporting.blocks import Block, Figures, Report
from qadaemon.reporting.pictures import picture_caption, picture_svg
from qadaemon.reporting.plot import Plot
from qadaemon.reporting.plot_print import plot_svg
from qadaemon.reporting.style import LOOKS

_TEMPLATE = Path(__file__).with_name("report.typ")
_TEXT_WIDTH_MM = 178
_GUTTER_MM = 5


def render_pdf(report: Report) -> bytes:
    """The report on A4 pages."""
    return _compile(msgspec.structs.asdict(report) | {"blocks": [_prepared(block) for block in report.blocks]}, "pdf")


def render_png(figure: Plot | Picture) -> bytes:
    """One figure with its title."""
    return _compile({"figure": _figure(figure, width_mm=120, height_mm=80)}, "png")


def _compile(content: dict[str, Any], kind: Literal["pdf", "png"]) -> bytes:
    # Text reaches the template as data, never as source, so it cannot turn into markup.
    data = msgspec.json.encode(content | {"looks": LOOKS, "version": __version__}).decode()
    output = typst.compile(_TEMPLATE.read_bytes(), font_paths=_fonts(), format=kind, ppi=200, sys_inputs={"data": data})
    assert isinstance(output, bytes)
    return output


@cache
def _fonts() -> typst.Fonts:
    # matplotlib ships DejaVu Sans, so reports look alike everywhere. The system's fonts supply other scripts.
    return typst.Fonts(font_paths=[str(Path(matplotlib.get_data_path(), "fonts", "ttf"))])


def _prepared(block: Block) -> object:
    if not isinstance(block, Figures):
        return block
    width_mm = (_TEXT_WIDTH_MM + _GUTTER_MM) / block.columns - _GUTTER_MM
    items = [_figure(item, width_mm=width_mm, height_mm=48 if block.columns == 1 else 58) for item in block.items]
    return {"type": "Figures", "columns": block.columns, "items": items}


def _figure(figure: Plot | Picture, *, width_mm: float, height_mm: float) -> dict[str, str]:
    if isinstance(figure, Picture):
        return {"title": figure.title, "svg": picture_svg(figure), "caption": picture_caption(figure)}
    return {"title": figure.title, "svg": plot_svg(figure, width_mm=width_mm, height_mm=height_mm), "caption": ""}
