"""Progress bars for long commands."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from qadaemon.service.progress import Progress


@contextmanager
def progress_bars() -> Iterator[Progress | None]:
    """A callback that draws one bar a stage on standard error, or None where that is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield report
