"""Blocks as HTML. Streamlit reads Markdown in nearly every label, so all outside text goes through here."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

from qadaemon.model.results import Picture
from qadaemon.reporting.blocks import Badge, Banner, Cell, Facts, Heading, Link, Table, Text
from qadaemon.reporting.pictures import picture_caption, picture_svg
from qadaemon.reporting.style import LOOKS

TONES_CSS = "".join(f".qa-{tone}{{--ink:{look.ink};--paper:{look.paper}}}" for tone, look in LOOKS.items())


def block_html(block: Heading | Text | Banner | Facts | Table) -> str:
    match block:
        case Heading():
            return f'<h2 class="qa-heading">{escape(block.text)}</h2>'
        case Text():
            return f'<p class="qa-text{" qa-quiet" if block.muted else ""}">{escape(block.text)}</p>'
        case Banner():
            return banner_html(block)
        case Facts():
            items = (f"<div><dt>{escape(name)}</dt><dd>{cell_html(value)}</dd></div>" for name, value in block.items)
            return f'<dl class="qa-facts">{"".join(items)}</dl>'
        case Table():
            return _table_html(block)


def cell_html(cell: Cell) -> str:
    match cell:
        case Badge():
            return f'<span class="qa-badge qa-{cell.tone}">{LOOKS[cell.tone].symbol} {escape(cell.text)}</span>'
        case Link():
            return f'<a href="{escape(cell.url)}">{escape(cell.text)}</a>'
        case _:
            return escape(cell)


def banner_html(banner: Banner, *, large: bool = False) -> str:
    lines = "".join(f"<p>{escape(line)}</p>" for line in banner.lines)
    return (
        f'<div class="qa-banner qa-{banner.tone}{" qa-large" if large else ""}" role="status">'
        f"<strong>{LOOKS[banner.tone].symbol} {escape(banner.title)}</strong>{lines}</div>"
    )


def title_html(title: str, subtitle: str, links: Iterable[Link]) -> str:
    return (
        f'<div class="qa-title"><div><h1>{escape(title)}</h1><p>{escape(subtitle)}</p></div>'
        f"<nav>{''.join(map(cell_html, links))}</nav></div>"
    )


def tiles_html(tiles: Iterable[tuple[Badge, int]]) -> str:
    items = (
        f'<div class="qa-{badge.tone if amount else "muted"}"><b>{amount}</b>'
        f"{LOOKS[badge.tone].symbol} {escape(badge.text)}</div>"
        for badge, amount in tiles
    )
    return f'<div class="qa-tiles">{"".join(items)}</div>'


def picture_html(picture: Picture) -> str:
    title, svg = escape(picture.title), b64encode(picture_svg(picture).encode()).decode()
    return (
        f'<figure class="qa-picture"><h3>{title}</h3><img alt="{title}" src="data:image/svg+xml;base64,{svg}">'
        f"<figcaption>{escape(picture_caption(picture))}</figcaption></figure>"
    )


def _table_html(table: Table) -> str:
    classes = [
        "qa-number" if index in table.numeric else "qa-wide" if index == table.wide else ""
        for index in range(len(table.header))
    ]

    def row(cells: Sequence[Cell], tag: str) -> str:
        items = (f'<{tag} class="{name}">{cell_html(cell)}</{tag}>' for name, cell in zip(classes, cells, strict=True))
        return f"<tr>{''.join(items)}</tr>"

    body = "".join(row(cells, "td") for cells in table.rows)
    return f'<div class="qa-table"><table><thead>{row(table.header, "th")}</thead><tbody>{body}</tbody></table></div>'
