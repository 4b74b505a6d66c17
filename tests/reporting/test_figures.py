import io
from base64 import b64decode
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from qadaemon.model.history import Point, Trend, TrendInfo
from qadaemon.model.judgement import Limits, TrendKey
from qadaemon.model.results import Picture, Roi
from qadaemon.reporting.blocks import Badge, Banner, Facts, Figures, Heading, Link, Report, Table, Text
from qadaemon.reporting.control_chart import control_chart
from qadaemon.reporting.pdf import render_pdf
from qadaemon.reporting.pictures import picture_svg
from qadaemon.reporting.plot import Event, Line, Plot, Points
from qadaemon.reporting.plot_web import plotly_figure

MARKUP = "#emph[a] *b* $c^$ <a href=x> Łódź Ж"
START = datetime(2026, 3, 1, 23, 30, tzinfo=UTC)


def picture(label):
    levels = np.zeros((50, 100), np.uint8)
    levels[10, 80] = 255
    roi = Roi(label=label, shape="circle", x=(80 - 49.5) * 2, y=(10 - 24.5) * 2, size=10)
    return Picture(kind="module", title=label, levels=levels, window=(-50, 50), size=(200, 100), rois=(roi,))


def plot(text):
    layers = [Line(x=(0.0, 1.0), y=(0.0, 1.0), label=text), Event(x=0.9, label=text)]
    return Plot(title=text, x_label=text, y_label="y", layers=layers)


def test_an_roi_is_drawn_on_its_own_pixel():
    image, outline, _ = ElementTree.fromstring(picture_svg(picture("rod")))[:3]
    x, y, width, height = (float(image.get(name)) for name in ("x", "y", "width", "height"))
    levels = np.asarray(Image.open(io.BytesIO(b64decode(image.get("href").partition(",")[2]))))
    row, column = np.argwhere(levels)[0]

    half = float(outline.get("width")) / 2
    assert float(outline.get("x")) + half == pytest.approx(x + (column + 0.5) / 100 * width)
    assert float(outline.get("y")) + half == pytest.approx(y + (row + 0.5) / 50 * height)
    assert (2 * half / width, height / width) == (10 / 200, 0.5)


def test_markup_stays_text_in_a_pdf_and_every_page_says_simulated():
    blocks = [
        Heading(MARKUP),
        Text(MARKUP),
        Banner("bad", MARKUP, [MARKUP]),
        Table(["a"], [[MARKUP], [Badge("good", MARKUP)], [Link(MARKUP, "/")], *[["row"]] * 60]),
        Facts([("name", MARKUP)]),
        Figures([plot(MARKUP), picture(MARKUP)], columns=1),
    ]
    pdf = render_pdf(Report(title="Title", blocks=blocks, simulated=True))

    pages = ["".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(pdf)).pages]
    assert "".join(pages).count(MARKUP.replace(" ", "")) >= 14
    assert len(pages) > 1
    assert all("Simulateddata" in page for page in pages)


def test_a_long_comment_is_printed_whole_beside_long_names():
    comment = " ".join(f"w{number}" for number in range(400))
    table = Table(["a", "b", "c", "d"], [[*["a long name " * 6] * 3, comment]], wide=3)

    pages = PdfReader(io.BytesIO(render_pdf(Report(title="Title", blocks=[table])))).pages

    assert len(pages) == 1
    assert comment in " ".join(pages[0].extract_text().split())


def test_markup_stays_text_in_plotly():
    assert "<a" not in str(plotly_figure(plot(MARKUP)))


def test_a_control_chart_shows_each_session_on_the_local_clock_with_the_limit_then_in_force():
    states = [("pass", 5, False, True), ("pass", 5, True, True), ("fail", 4, False, True), ("fail", 4, False, False)]
    points = tuple(
        Point(10 + day, START + timedelta(day), 4.5, None, None, status, Limits(fail_high=limit), drifting, counted)
        for day, (status, limit, drifting, counted) in enumerate(states)
    )
    info = TrendInfo(key=TrendKey("noise_sd", "background", "roi", 1), unit="HU", headline=True, drift=None)

    layers = control_chart(Trend(info=info, points=points, periods=()), [], ZoneInfo("Europe/Oslo")).layers

    marks = {layer.ids[0]: layer for layer in layers if isinstance(layer, Points)}
    assert [marks[number].label for number in (10, 11, 12, 13)] == ["", "Drifting", "Fail", "Not counted"]
    assert len({layer.marker for layer in marks.values()}) == 4
    assert marks[10].x[0].isoformat() == "2026-03-02T00:30:00"
    (limit,) = (layer for layer in layers if layer.label == "Fail limit")
    assert list(limit.y) == [5, 5, 4, 4]
    assert marks[11].x[0] < limit.x[1] < marks[12].x[0]
