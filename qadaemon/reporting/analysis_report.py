"""What ``qadaemon analyze`` says of sessions that are not stored."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from qadaemon.model.judgement import Check, Judgement, TrendKey
from qadaemon.model.phantom import Phantom
from qadaemon.model.results import SATURATED_AUC, SessionResult, Skipped
from qadaemon.reporting import session_report
from qadaemon.reporting.blocks import Block, Heading, Report, Signature, Text
from qadaemon.reporting.words import count, moment


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Judged:
    """A session's result with its verdict by the fixed limits, and the site's names for things."""

    result: SessionResult
    judgement: Judgement
    scanner: str
    zone: tzinfo
    phantoms: Mapping[str, Phantom]

    @property
    def local_time(self) -> datetime:
        return self.result.acquired_at.astimezone(self.zone)


def summary_blocks(sessions: Sequence[Judged], skipped: Sequence[Skipped], *, everything: bool) -> Iterator[Block]:
    """Each session's verdict and headline figures, or all of its figures; then the files passed over."""
    for session in sessions:
        yield from _session_blocks(session, everything)
    if skipped:
        yield Heading("Skipped")
    yield from map(Text, skipped_lines(skipped, everything=everything))


def skipped_lines(skipped: Sequence[Skipped], *, everything: bool = False) -> Iterator[str]:
    """One line for each reason, or for each file."""
    sources = defaultdict(list)
    for entry in skipped:
        sources[entry.reason].append(entry.source)
    for reason, names in sources.items():
        shown = names if everything or len(names) == 1 else [f"{names[0]} and {len(names) - 1} more"]
        yield from (f"{name}: {reason}" for name in shown)


def analysis_report(session: Judged) -> Report:
    """The session in full, to print."""
    result, judgement = session.result, session.judgement
    blocks = [
        session_report.verdict_banner(result, judgement),
        session_report.session_facts(result, session.zone, session.phantoms),
        *session_report.session_blocks(result, judgement),
        Signature(),
    ]
    subtitle = f"{session.scanner} · {moment(result.acquired_at, session.zone)}"
    return Report(title="CT QC session", subtitle=subtitle, blocks=blocks)


def _session_blocks(session: Judged, everything: bool) -> Iterator[Block]:
    result = session.result
    phantom = session_report.phantom_name(result.phantom, session.phantoms)
    yield Heading(f"{session.scanner}, {session.local_time:%Y-%m-%d %H:%M}: {phantom}")
    yield Text(f"{result.protocol.label}; {count(result.images, 'image')} in {count(result.scans, 'scan')}")
    headline, others = session_report.split_checks(session.judgement)
    if everything:
        yield session_report.verdict_banner(result, session.judgement)
        yield from session_report.checks_blocks(headline + others) if headline or others else ()
        yield from [session_report.not_measured_table(result)] if result.not_measured else ()
        return
    # Advice goes under the table, or it would bury the reasons for the verdict.
    banner = session_report.verdict_banner(replace(result, notes=()), session.judgement)
    yield banner
    if headline:
        yield session_report.checks_table([_telling(check, others) for check in headline], brief=True)
    caveats = session_report.remarks([check for check in headline if not check.measurement.trended])
    yield from (Text(line, muted=True) for line in (*result.notes, *caveats) if line not in " ".join(banner.lines))
    if others or result.not_measured:
        yield Text(f"--all adds {count(len(others), 'result')}, remarks, and what could not be measured.", muted=True)


def _telling(check: Check, others: Sequence[Check]) -> Check:
    """An AUC that has saturated tells nothing, so its d′ takes its place, unless a limit applies to it."""
    auc = check.measurement
    if auc.metric != "auc" or auc.value <= SATURATED_AUC or check.status:
        return check
    key = TrendKey.of(auc)._replace(metric="dprime")
    return next((other for other in others if TrendKey.of(other.measurement) == key), check)
