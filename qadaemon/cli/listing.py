"""What the commands that list and change records print."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qadaemon.service.site import Site


def print_rows(header: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str = "") -> None:
    """Print a table, or a sentence if it has no rows."""
    from qadaemon.cli.terminal import print_blocks
    from qadaemon.reporting.blocks import Table, Text

    cells = [[str(cell) for cell in row] for row in rows]
    print_blocks([Table(header, cells) if cells else Text(empty)])


def analyze_now(site: "Site") -> None:
    """Analyse the sessions that a change has queued, so that it takes effect without a daemon too."""
    from qadaemon.cli.progress import progress_bars
    from qadaemon.service.intake.importing import analyze_queued

    with progress_bars() as progress:
        done = analyze_queued(site, progress=progress)
    if done.analysed or done.failures:
        print(*done.failures, f"Sessions analysed again: {done.analysed}.", sep="\n")
