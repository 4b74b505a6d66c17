"""Acceptance tests on a site's stored sessions, and the record that one was accepted."""

import re
from collections.abc import Sequence
from datetime import datetime

from qadaemon.analysis.acceptance.sides import Side
from qadaemon.analysis.acceptance.study import compare_sides
from qadaemon.errors import InputError, UsageError
from qadaemon.model.comparison import Comparison
from qadaemon.service.history.baselines import accept_protocol
from qadaemon.service.history.events import record_event
from qadaemon.service.history.references import references_for
from qadaemon.service.history.results import get_session
from qadaemon.service.history.trends import setups
from qadaemon.service.intake.inbox import stored_scans
from qadaemon.service.site import Site

_MOST_DOSES = 12


def compare_stored(
    site: Site, before: Sequence[int], after: Sequence[int], *, margin_percent: float = 10.0
) -> Comparison:
    """`compare` for stored sessions, by their numbers. Each side has the site's references of its own software."""
    sides = _side(site, "BEFORE", before), _side(site, "AFTER", after)
    return compare_sides(*sides, site.phantoms, margin_percent=margin_percent)


def accept_upgrade(
    site: Site, comparison: Comparison, *, actor: str, reason: str = "", at: datetime | None = None
) -> int:
    """Record the software change with its verdict, and give the event's number.

    The scanner's baselines start anew from ``at`` (default: now), and AFTER's protocols count as intended.
    """
    new = comparison.after[-1]
    text = f"Accepted {new.protocol.label}. Acceptance test: {comparison.verdict}. {comparison.reason} {reason}".strip()
    event_id = record_event(site, new.scanner.key, "software", actor=actor, text=text, at=at, new_baselines=True)
    for setup in setups(site, new.scanner.key):
        if not setup.accepted and any(setup.protocol == arm.protocol for arm in comparison.after):
            accept_protocol(site, setup.id, actor=actor, reason=f"With event {event_id}.")
    return event_id


def session_numbers(text: str) -> list[int]:
    """Read a list such as ``12,13``."""
    if not re.fullmatch(r"\s*[0-9]{1,18}\s*(,\s*[0-9]{1,18}\s*)*", text):
        raise UsageError(f'"{text}" is not a list of stored sessions\' numbers, such as 12,13.')
    return [int(number) for number in text.split(",")]


def _side(site: Site, name: str, session_ids: Sequence[int]) -> Side:
    if not 0 < len(session_ids) <= _MOST_DOSES:
        raise InputError(f"Choose from 1 to {_MOST_DOSES} sessions for {name}, one for each dose.")
    stored = [get_session(site, session_id) for session_id in dict.fromkeys(session_ids)]
    for each in stored:
        if each.summary.superseded:
            raise InputError(f"Session {each.summary.id} has been analysed again. Choose its current revision.")
    first = stored[0].result
    return Side(
        name=name,
        sessions=(stored_scans(site, each.summary.batch_id, each.result.scan_indices) for each in stored),
        references=[
            reference
            for reference in references_for(site, first.scanner, first.acquired_at)
            if reference.software == first.software
        ],
    )
