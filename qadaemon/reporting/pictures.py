"""Draws a `Picture` with its ROIs as SVG, for pages and PDFs alike."""

import io
from base64 import b64encode
from html import escape

from PIL import Image, ImageOps

from qadaemon.model.results import Picture, Roi

_WIDTH = 500
_ROI_COLOUR = "#ffd84d"


def picture_svg(picture: Picture) -> str:
    """The picture, scaled to its physical proportions."""
    image = Image.fromarray(picture.levels)
    if picture.kind == "nps":
        image = ImageOps.colorize(image, black="#0b1030", mid="#2a8c9c", white="#fdf3b0")
    png = io.BytesIO()
    image.save(png, "png", compress_level=1)
    scale = _WIDTH / picture.size[0]
    height = picture.size[1] * scale
    box = f'x="{-_WIDTH / 2}" y="{-height / 2:.1f}" width="{_WIDTH}" height="{height:.1f}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{-_WIDTH / 2} {-height / 2:.1f} {_WIDTH} {height:.1f}" '
        f'font-family="DejaVu Sans, sans-serif" font-size="14" text-anchor="middle">'
        f'<image {box} preserveAspectRatio="none" href="data:image/png;base64,{b64encode(png.getvalue()).decode()}"/>'
        f"{''.join(_roi_svg(roi, scale, height) for roi in picture.rois)}</svg>"
    )


def picture_caption(picture: Picture) -> str:
    """The picture's scale and window in words."""
    low, high = picture.window
    if picture.kind == "nps":
        return f"Power {low:.3g} (dark) to {high:.3g}; ±{picture.size[0] / 2:.2f}/mm across"
    window = f"Window {low:.0f} to {high:.0f} HU".replace("-", "−")
    return f"{window}; {picture.size[0]:.0f} mm wide" if picture.kind == "module" else window


def _roi_svg(roi: Roi, scale: float, height: float) -> str:
    x, y, half = roi.x * scale, roi.y * scale, roi.size * scale / 2
    corner = half if roi.shape == "circle" else 0
    text_y = y - half - 4 if y - half - 16 > -height / 2 else y + half + 13
    text = f'x="{x:.1f}" y="{text_y:.1f}">{escape(roi.label.replace("_", " "))}</text>'
    return (
        f'<rect x="{x - half:.1f}" y="{y - half:.1f}" width="{2 * half:.1f}" height="{2 * half:.1f}" '
        f'rx="{corner:.1f}" fill="none" stroke="{_ROI_COLOUR}" stroke-width="1.3"/>'
        f'<text stroke="black" stroke-width="3" stroke-linejoin="round" {text}<text fill="{_ROI_COLOUR}" {text}'
    )
