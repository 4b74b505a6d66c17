"""The PDFs of stored sessions."""

import re
from dataclasses import replace
from datetime import date

from qadaemon.errors import UsageError
from qadaemon.model.history import Trend
from qadaemon.model.oversight import MonthlyLog
from qadaemon.reporting import words
from qadaemon.reporting.blocks import Block, Facts, Heading, Report, Signature
from qadaemon.reporting.listings import notes_table
from qadaemon.reporting.monthly_report import charted_trends, monthly_blocks
from qadaemon.reporting.pdf import render_pdf
from qadaemon.reporting.session_report import caveats, record_facts, session_blocks, session_facts, verdict_banner
from qadaemon.service.history.results import get_session
from qadaemon.service.history.review import monthly_log, notes_on
from qadaemon.service.history.trends import baseline_curves, trends
from qadaemon.service.site import Site


def session_pdf(site: Site, session_id: int) -> bytes:
    """A session's verdict, images, curves and results, with its comments and a place to sign."""
    session = get_session(site, session_id)
    summary, zone = session.summary, site.config.zone(session.summary.scanner)
    blocks: list[Block] = [
        *caveats(summary),
        verdict_banner(session.result, session.judgement),
        Facts([*session_facts(session.result, zone, site.phantoms).items, *record_facts(summary)]),
        *session_blocks(session.result, session.judgement, baseline_curves(site, session_id)),
    ]
    if notes := notes_on(site, "session", session_id):
        blocks += [Heading("Comments and sign-off"), notes_table(notes, zone)]
    subtitle = _subtitle(site, summary.scanner, words.moment(summary.acquired_at, zone))
    report = Report(title="CT QC session", subtitle=subtitle, blocks=[*blocks, Signature()], simulated=site.simulated)
    return render_pdf(report)


def monthly_pdf(site: Site, scanner: str, year: int, month: int) -> bytes:
    """A scanner's month: every day with its gaps, the results and limits, comments, reviewer and versions."""
    log = monthly_log(site, scanner, year, month)
    blocks = monthly_blocks(log, _month_trends(site, log), site.config.zone(scanner), site.phantoms)
    subtitle = _subtitle(site, log.scanner, f"{date(year, month, 1):%B %Y}")
    return render_pdf(Report(title="Monthly CT QC log", subtitle=subtitle, blocks=blocks, simulated=site.simulated))


def parse_month(text: str) -> tuple[int, int]:
    """The year and month of ``YYYY-MM``.

    >>> parse_month("2026-03")
    (2026, 3)
    """
    if match := re.fullmatch(r"([12]\d{3})-(0?[1-9]|1[0-2])", text.strip()):
        return int(match[1]), int(match[2])
    raise UsageError(f'"{text}" is not a month. Write it as 2026-03.')


def _subtitle(site: Site, *parts: str) -> str:
    return " · ".join(filter(None, (*parts, site.config.site.name)))


def _month_trends(site: Site, log: MonthlyLog) -> dict[int, list[Trend]]:
    ids = {session.summary.id for session in log.sessions}
    return {
        setup_id: [
            replace(trend, points=points)
            for trend in trends(site, setup_id, keys, since=log.sessions[0].summary.acquired_at)
            if (points := tuple(point for point in trend.points if point.session_id in ids))
        ]
        for setup_id, keys in charted_trends(log).items()
    }
