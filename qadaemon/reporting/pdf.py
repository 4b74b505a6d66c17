"""Prints a `Report` as a PDF, and a figure as a PNG, with Typst."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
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
from qadaemon.reporting.records import file_stem
from qadaemon.reporting.style import LOOKS

_TEMPLATE = Path(__file__).with_name("report.typ")
_TEXT_WIDTH_MM = 178
_GUTTER_MM = 5


class _Drawn(msgspec.Struct, frozen=True):
    """A figure at its printed size."""

    title: str
    svg: str
    caption: str
    width_mm: float


def render_pdf(report: Report) -> bytes:
    """The report on A4 pages."""
    return _pdf(report, [_prepared(block) for block in report.blocks])


def render_png(picture: Picture) -> bytes:
    """One picture with its title."""
    return _png(_drawn(picture, columns=2))


def render_files(report: Report) -> dict[str, bytes]:
    """The report as a PDF and each of its figures as a PNG, by file name."""
    blocks = [_prepared(block) for block in report.blocks]
    figures = [item for block in blocks if isinstance(block, dict) for item in block["items"]]
    names = [f"{number:02}-{file_stem(each.title).lower()}.png" for number, each in enumerate(figures, start=1)]
    with ThreadPoolExecutor(4) as threads:  # Typst works outside Python's lock
        pngs = threads.map(_png, figures)
        return {"report.pdf": _pdf(report, blocks)} | dict(zip(names, pngs, strict=True))


def _pdf(report: Report, blocks: Sequence[object]) -> bytes:
    return _compile(msgspec.structs.asdict(report) | {"blocks": blocks}, "pdf")


def _png(figure: _Drawn) -> bytes:
    return _compile({"figure": figure}, "png")


def _compile(content: dict[str, Any], kind: Literal["pdf", "png"]) -> bytes:
    # Text reaches the template as data, never as source, so it cannot turn into markup.
    data = msgspec.json.encode(content | {"looks": LOOKS, "version": __version__}).decode()
    output = typst.compile(_TEMPLATE.read_bytes(), font_paths=_fonts(), format=kind, ppi=160, sys_inputs={"data": data})
    assert isinstance(output, bytes)
    return output


@cache
def _fonts() -> typst.Fonts:
    # matplotlib ships DejaVu Sans, so reports look alike everywhere. The system's fonts supply other scripts.
    return typst.Fonts(font_paths=[str(Path(matplotlib.get_data_path(), "fonts", "ttf"))])


def _prepared(block: Block) -> Block | dict[str, Any]:
    if not isinstance(block, Figures):
        return block
    return {"type": "Figures", "columns": block.columns, "items": [_drawn(item, block.columns) for item in block.items]}


def _drawn(figure: Plot | Picture, columns: int) -> _Drawn:
    width_mm = (_TEXT_WIDTH_MM + _GUTTER_MM) / columns - _GUTTER_MM
    if isinstance(figure, Picture):
        return _Drawn(figure.title, picture_svg(figure), picture_caption(figure), width_mm)
    return _Drawn(figure.title, plot_svg(figure, width_mm=width_mm, height_mm=48 if columns == 1 else 58), "", width_mm)
