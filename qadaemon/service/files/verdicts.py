"""Verdicts and files for what `analyze` found. Nothing is stored in a data folder."""

from pathlib import Path

from qadaemon.monitoring.judging import judge
from qadaemon.reporting.analysis_report import Judged, analysis_report
from qadaemon.service.files.analyze import Analysis
from qadaemon.settings.config import load_rules


def judged_sessions(analysis: Analysis) -> list[Judged]:
    """Each result with its verdict by the fixed limits. There is no baseline to drift from."""
    config, rules = analysis.config, load_rules(analysis.config)
    sessions = []
    for result in analysis.results:
        name, zone = config.scanner_name(result.scanner.key), config.zone(result.scanner.key)
        judgement = judge(result, rules, scanner_name=name)
        sessions.append(Judged(result=result, judgement=judgement, scanner=name, zone=zone, phantoms=analysis.phantoms))
    return sessions


def save_report(session: Judged, folder: Path | str) -> None:
    """Write ``report.pdf``, and each annotated image and plot as a PNG, into a folder."""
    from qadaemon.reporting.pdf import render_files  # matplotlib takes longer to load than an analysis

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in render_files(analysis_report(session)).items():
        (folder / name).write_bytes(content)
