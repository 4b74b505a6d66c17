"""Acceptance tests on a site's stored sessions, and the record that one was accepted."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from qadaemon.analysis.acceptance.sides import Side
from qadaemon.analysis.acceptance.study import compare_sides
from qadaemon.errors import InputError, UsageError
from qadaemon.model.comparison import Arm, Comparison
from qadaemon.model.history import Event, SessionSummary
from qadaemon.service.history.baselines import accept_protocol, past_moment
from qadaemon.service.history.events import add_event, list_events
from qadaemon.service.history.references import following_references, references_for, spare_references
from qadaemon.service.history.results import get_session
from qadaemon.service.history.scanners import key_of
from qadaemon.service.history.trends import setups
from qadaemon.service.intake.inbox import stored_scans
from qadaemon.service.judge.alerting import Desk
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
    References that already show the new reconstruction stay in use.
    """
    if earlier := acceptance_of(site, comparison):
        raise InputError(f"This test has been accepted already, as event {earlier.id}.")
    new, text = comparison.after[-1], f"{_record_of(comparison)} {reason}".strip()
    with site.write() as db:
        desk, key = Desk(site=site, db=db, now=datetime.now(UTC)), key_of(site, db, new.scanner.key)
        event = Event(scanner=key, kind="software", at=past_moment(desk, key, at), text=text, actor=actor)
        with following_references(site, db, key):
            event_id = add_event(desk, key, event, new_baselines=True)
            spare_references(db, key, event_id, partial(_shows_upgrade, comparison))
    for setup in setups(site, key):
        if not setup.accepted and any(setup.protocol == arm.protocol for arm in comparison.after):
            accept_protocol(site, setup.id, actor=actor, reason=f"With event {event_id}.")
    return event_id


def acceptance_of(site: Site, comparison: Comparison) -> Event | None:
    """The event by which this test was accepted, unless it has been withdrawn."""
    happened = list_events(site, comparison.after[-1].scanner.key)
    return next((event for event in happened if event.text.startswith(_record_of(comparison))), None)


def _record_of(comparison: Comparison) -> str:
    new = comparison.after[-1]
    what = f"{new.protocol.label}, as scanned on {new.acquired_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return f"Accepted {what}. Acceptance test: {comparison.verdict}. {comparison.reason}"


def _shows_upgrade(comparison: Comparison, reference: SessionSummary) -> bool:
    """By its headers or, where the upgrade left those as they were, by its date."""

    def like(arms: Sequence[Arm]) -> bool:
        own = (reference.software, reference.protocol.without_dose())
        return any((arm.software, arm.protocol.without_dose()) == own for arm in arms)

    tested_at = min(arm.acquired_at for arm in comparison.after)
    return like(comparison.after) and (not like(comparison.before) or reference.acquired_at >= tested_at)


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
