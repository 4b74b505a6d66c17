"""Draws a `Picture` with its ROIs as SVG, for pages and PDFs alike."""

import io
from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape

from PIL import Image, ImageOps

from qadaemon.model.results import Picture, Roi

_WIDTH = 500
_FONT = 11
_COLOURS = {"circle": "#ffd84d", "square": "#5fe0ff"}


def picture_svg(picture: Picture) -> str:
    """The picture, scaled to its physical proportions."""
    image = Image.fromarray(picture.levels)
    if picture.kind == "nps":
        image = ImageOps.colorize(image, black="#0b1030", mid="#2a8c9c", white="#fdf3b0")
    png = io.BytesIO()
    image.save(png, "png", compress_level=1)
    scale = _WIDTH / picture.size[0]
    height = picture.size[1] * scale
    marks = [*(_outline(roi, scale) for roi in picture.rois), *_labels(picture.rois, scale, height)]
    box = f'x="{-_WIDTH / 2}" y="{-height / 2:.1f}" width="{_WIDTH}" height="{height:.1f}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{-_WIDTH / 2} {-height / 2:.1f} {_WIDTH} {height:.1f}" '
        f'font-family="DejaVu Sans, sans-serif" font-size="{_FONT}" text-anchor="middle">'
        f'<image {box} preserveAspectRatio="none" href="data:image/png;base64,{b64encode(png.getvalue()).decode()}"/>'
        f"{''.join(marks)}</svg>"
    )


def picture_caption(picture: Picture) -> str:
    """The picture's scale and window in words."""
    low, high = picture.window
    if picture.kind == "nps":
        return f"Power {low:.3g} (dark) to {high:.3g}; ±{picture.size[0] / 2:.2f}/mm across"
    window = f"Window {low:.0f} to {high:.0f} HU".replace("-", "−")
    return f"{window}; {picture.size[0]:.0f} mm wide" if picture.kind == "module" else window


def _outline(roi: Roi, scale: float) -> str:
    x, y, half = roi.x * scale, roi.y * scale, roi.size * scale / 2
    return (
        f'<rect x="{x - half:.1f}" y="{y - half:.1f}" width="{2 * half:.1f}" height="{2 * half:.1f}" '
        f'rx="{half if roi.shape == "circle" else 0:.1f}" fill="none" stroke="{_COLOURS[roi.shape]}" '
        'stroke-width="1.2"/>'
    )


def _labels(rois: Sequence[Roi], scale: float, height: float) -> Iterator[str]:
    """Each label goes at its ROI's top, else at its foot. One that would cover another is left out."""
    taken: list[tuple[float, float, float]] = []
    for roi in (each for each in rois if each.label):
        label = roi.label.replace("_", " ")
        half = 0.33 * _FONT * len(label) + 2
        x, radius = min(max(roi.x * scale, half - _WIDTH / 2), _WIDTH / 2 - half), roi.size * scale / 2
        reach = radius + _FONT * (-0.75 if roi.shape == "square" and radius > half else 0.75)
        for y in (roi.y * scale - reach, roi.y * scale + reach):
            clear = all(abs(x - x2) > half + half2 or abs(y - y2) > 1.2 * _FONT for x2, y2, half2 in taken)
            if clear and abs(y) < (height - _FONT) / 2:
                taken.append((x, y, half))
                yield (
                    f'<rect x="{x - half:.1f}" y="{y - 0.6 * _FONT:.1f}" width="{2 * half:.1f}" height="{1.2 * _FONT}" '
                    f'rx="3" opacity="0.7"/><text x="{x:.1f}" y="{y + 0.33 * _FONT:.1f}" '
                    f'fill="{_COLOURS[roi.shape]}">{escape(label)}</text>'
                )
                break
