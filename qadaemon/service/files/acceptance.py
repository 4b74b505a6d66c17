"""Acceptance tests of a new reconstruction, from files or from stored sessions."""

from collections.abc import Iterator
from pathlib import Path

from qadaemon.analysis.acceptance.sides import Side
from qadaemon.analysis.acceptance.study import compare_sides, plan_study
from qadaemon.model.comparison import Comparison
from qadaemon.model.reference import Reference
from qadaemon.model.session import Session
from qadaemon.reporting.acceptance_report import acceptance_report
from qadaemon.service.files.analyze import file_settings, prepared_references
from qadaemon.service.files.loading import Paths, SessionReader
from qadaemon.service.progress import Progress
from qadaemon.service.threads import on_one_blas_thread
from qadaemon.settings.config import Config

__all__ = ["acceptance_pdf", "compare", "plan_study"]


@on_one_blas_thread()
def compare(  # noqa: PLR0913
    before: Paths,
    after: Paths,
    *,
    reference_before: Paths | None = None,
    reference_after: Paths | None = None,
    margin_percent: float = 10.0,
    phantom: str | None = None,
    config: Path | str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Judge AFTER against BEFORE. Each is files, folders or zips of one reconstruction, at one dose or several.

    A reference adds the paper's observers for its side, and has no part in the verdict.
    """
    settings, phantoms = file_settings(config, phantom)

    def side(name: str, paths: Paths, reference: Paths | None) -> Side:
        notes: list[str] = []
        references: list[Reference] = []
        if reference is not None:
            references, problems = prepared_references(
                SessionReader(reference, settings, "reference"), phantoms, phantom
            )
            notes += [f"{name}: {problem}" for problem in problems]
        sessions = _noting_skipped(name, SessionReader(paths, settings, progress=progress), notes)
        return Side(name=name, sessions=sessions, references=references, notes=notes)

    sides = side("BEFORE", before, reference_before), side("AFTER", after, reference_after)
    return compare_sides(*sides, phantoms, margin_percent=margin_percent, phantom_id=phantom)


def acceptance_pdf(comparison: Comparison, config: Config | None = None, *, simulated: bool = False) -> bytes:
    """The report to sign and file. ``config`` gives the scanner's name and time zone."""
    from qadaemon.reporting.pdf import render_pdf  # matplotlib takes longer to load than a comparison

    config, key = config or Config(), comparison.after[-1].scanner.key
    return render_pdf(acceptance_report(comparison, config.scanner_name(key), config.zone(key), simulated=simulated))


def _noting_skipped(name: str, reader: SessionReader, notes: list[str]) -> Iterator[Session]:
    yield from reader
    if skipped := reader.skipped:
        notes.append(f"{name}: skipped {len(skipped)} of the files, such as {skipped[0].source}: {skipped[0].reason}")
