"""What pages show: titles, blocks and figures. Unlike Streamlit's own elements, these read no markup in text."""

from collections.abc import Iterable, Sequence
from html import escape

import streamlit as st

from qadaemon.model.results import Picture
from qadaemon.reporting.blocks import Block, Figures, Link, Signature, Table, Text
from qadaemon.reporting.plot import Plot, Points
from qadaemon.reporting.plot_web import plotly_figure
from qadaemon.ui import markup

REFRESH_S = 10
_CHART = {"displaylogo": False, "modeBarButtons": [["resetScale2d", "toImage"]]}


def title(text: str, subtitle: str = "", links: Iterable[Link] = ()) -> None:
    """The page's title, with links to related views and downloads."""
    st.html(markup.title_html(text, subtitle, links))


def show(*blocks: Block) -> None:
    """Put the blocks of a report on the page."""
    for block in blocks:
        if isinstance(block, Figures):
            figures(block.items, block.columns)
        elif not isinstance(block, Signature):
            st.html(markup.block_html(block))


def listing(table: Table, if_empty: str) -> None:
    """A table, or a sentence where it has no rows."""
    show(table if table.rows else Text(if_empty, muted=True))


def figures(items: Sequence[Plot | Picture], columns: int) -> None:
    """Figures in rows. A click on a point that has an ID opens that session."""
    for start in range(0, len(items), columns):
        for column, item in zip(st.columns(columns), items[start : start + columns], strict=False):
            with column:
                if isinstance(item, Picture):
                    st.html(markup.picture_html(item))
                else:
                    _plot(item)


def _plot(plot: Plot) -> None:
    # Streamlit refuses two charts that look alike unless their keys differ.
    st.session_state["charts"] = st.session_state.get("charts", 0) + 1
    key = f"chart-{st.session_state['charts']}"
    with st.container(border=True, gap=None):
        st.html(f'<h3 class="qa-chart-title">{escape(plot.title)}</h3>')
        figure = plotly_figure(plot)
        if not any(isinstance(layer, Points) and layer.ids for layer in plot.layers):
            st.plotly_chart(figure, theme=None, key=key, config=_CHART, alt=plot.title)
            return
        state = st.plotly_chart(
            figure, theme=None, key=key, config=_CHART, alt=plot.title, on_select="rerun", selection_mode="points"
        )
    for point in state["selection"]["points"]:
        if "customdata" in point:
            st.switch_page("views/session.py", query_params={"id": str(point["customdata"])})


def start_page() -> None:
    """Reset what is counted for each run of a page."""
    st.session_state["charts"] = 0
