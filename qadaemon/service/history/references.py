"""High-dose references: which one serves a session, and what follows when that changes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo

from qadaemon.errors import InputError
from qadaemon.model.acquisition import Scanner
from qadaemon.model.history import Event, SessionSummary, StoredReference
from qadaemon.model.reference import PastGain, Reference
from qadaemon.service.history.scanners import key_of
from qadaemon.service.intake.reanalysis import queue_batches
from qadaemon.service.site import Site
from qadaemon.store import audit, events, marks, references, sessions, setups
from qadaemon.store.database import Database

_RECENT_GAINS = 10
# Without a reference, faint rods may have passed for water. Sessions this near to one get a second look.
_SECOND_LOOK = timedelta(days=2)


def references_for(site: Site, scanner: Scanner, at: datetime) -> tuple[Reference, ...]:
    """A scanner's references, best first for a session acquired at this time."""
    with site.read() as db:
        ranked = _ranked(_in_use(db, scanner.key), at, site.config.zone(scanner.key))
        return tuple(
            replace(reference, outdated=outdated, recent_gains=_recent_gains(db, session, at))
            for session, outdated in ranked
            if (reference := references.load(db, session.id))
        )


def list_references(site: Site, scanner: str | None = None) -> tuple[StoredReference, ...]:
    """The references of one scanner or of all, newest first, each with what has changed since."""
    found = []
    with site.read() as db:
        for session_id, retired in references.current(db, scanner and key_of(site, db, scanner)).items():
            session = sessions.summary(db, site.config.scanner_name, session_id)
            later = events.between(db, str, site.config.scanner_key(session.scanner), session.acquired_at, None)
            changes = _changes_for(db, session, later)
            outdated = _change_between(
                changes, session.acquired_at, datetime.now(UTC), site.config.zone(session.scanner)
            )
            found.append(StoredReference(session=session, outdated=outdated, retired=retired))
    return tuple(found)


def make_reference(site: Site, session_id: int, *, actor: str, reason: str = "") -> None:
    """Have a stored session analysed again as a reference, or bring a retired reference back."""
    with site.write() as db:
        session = sessions.require_current(db, session_id)
        if references.is_retired(db, session_id):
            with following_references(site, db, session.scanner):
                references.set_retired(db, session_id, False)
        elif session.role == "reference":
            raise InputError(f"Session {session_id} is a reference session already.")
        elif not _has_rods(site, session.phantom):
            raise InputError(f"Session {session_id} shows no phantom with low-contrast rods, so it is no reference.")
        else:
            queue_batches(db, [session.batch_id], role="reference")
        audit.append(db, actor, "made a reference", f"session {session_id}", reason, session.scanner)


def retire_reference(site: Site, session_id: int, *, actor: str, reason: str) -> None:
    """Stop using a reference. The sessions that it served are analysed again without it."""
    with site.write() as db:
        session = sessions.require_current(db, session_id)
        if references.current(db, session.scanner).get(session_id, True):
            raise InputError(f"Session {session_id} is not in use as a reference.")
        audit.append(
            db, actor, "retired as a reference", f"session {session_id}", audit.required(reason), session.scanner
        )
        with following_references(site, db, session.scanner):
            references.set_retired(db, session_id, True)


def spare_references(db: Database, scanner: str, event_id: int, shows_it: Callable[[SessionSummary], bool]) -> None:
    """Keep an event from outdating the references that were made after the change, but before it was recorded."""
    for session, _ in _in_use(db, scanner):
        if shows_it(session):
            marks.put(db, _spared(session, event_id), datetime.now(UTC))


@contextmanager
def following_references(site: Site, db: Database, scanner: str) -> Iterator[None]:
    """Queue for a new analysis each session whose reference, or its standing, is changed by what happens inside."""
    before = _served(site, db, scanner)
    yield
    after = _served(site, db, scanner)
    changed = {
        batch_id for (session_id, batch_id), now in after.items() if before.get((session_id, batch_id), now) != now
    }
    if changed:
        queue_batches(db, sorted(changed))


def _served(site: Site, db: Database, scanner: str) -> dict[tuple[int, int], tuple[int, str] | None]:
    """For each routine session and its batch, the reference that serves it and what has outdated that."""
    in_use, zone = _in_use(db, scanner), site.config.zone(scanner)

    def best(session: SessionSummary) -> tuple[int, str] | None:
        own = [each for each in in_use if _may_show(site, session, each[0])]
        ranked = _ranked(own, session.acquired_at, zone)
        ranked.sort(key=lambda each: not _alike(session, each[0]))
        return (ranked[0][0].id, ranked[0][1]) if ranked else None

    return {(each.id, each.batch_id): best(each) for each in sessions.current(db, str, scanner=scanner, role="routine")}


def _in_use(db: Database, scanner: str) -> list[tuple[SessionSummary, list[Event]]]:
    """Each reference that is not retired, with the recorded changes that can outdate it."""
    recorded, current = events.recorded(db, str, scanner), references.current(db, scanner)
    found = [sessions.summary(db, str, each) for each, retired in current.items() if not retired]
    return [(session, _changes_for(db, session, recorded)) for session in found]


def _changes_for(db: Database, reference: SessionSummary, happened: Sequence[Event]) -> list[Event]:
    changes = (event for event in happened if event.kind in ("tube", "detector", "software"))
    return [event for event in changes if not (event.id and marks.get(db, _spared(reference, event.id)))]


def _spared(reference: SessionSummary, event_id: int) -> str:
    return f"event {event_id} spares batch {reference.batch_id}"


def _ranked(
    in_use: Sequence[tuple[SessionSummary, Sequence[Event]]], at: datetime, zone: tzinfo
) -> list[tuple[SessionSummary, str]]:
    """Best first: not outdated; then the newest before the session; then the first after it, which completes it."""
    pairs = [(session, _change_between(changes, session.acquired_at, at, zone)) for session, changes in in_use]
    return sorted(pairs, key=lambda pair: (bool(pair[1]), pair[0].acquired_at > at, abs(pair[0].acquired_at - at)))


def _change_between(changes: Sequence[Event], one: datetime, other: datetime, zone: tzinfo) -> str:
    found = next((event for event in changes if min(one, other) < event.at <= max(one, other)), None)
    return f"{found.kind} change on {found.at.astimezone(zone):%Y-%m-%d}" if found else ""


def _alike(session: SessionSummary, reference: SessionSummary) -> bool:
    return session.protocol.without_dose() == reference.protocol.without_dose()


def _may_show(site: Site, session: SessionSummary, reference: SessionSummary) -> bool:
    if session.phantom in ("water", None):
        return _alike(session, reference) and abs(session.acquired_at - reference.acquired_at) <= _SECOND_LOOK
    model = site.phantoms.get(reference.phantom or "")
    return session.phantom in (reference.phantom, model and model.family)


def _has_rods(site: Site, phantom_id: str | None) -> bool:
    models = [each for each in site.phantoms.values() if phantom_id and phantom_id in (each.id, each.family)]
    return any(module.rods for phantom in models for module in phantom.modules)


def _recent_gains(db: Database, reference: SessionSummary, at: datetime) -> tuple[PastGain, ...]:
    served = [
        session
        for setup in setups.of_scanner(db, str, reference.scanner)
        if setup.phantom == reference.phantom and setup.protocol.without_dose() == reference.protocol.without_dose()
        for session in sessions.current(
            db, str, setup_id=setup.id, since=reference.acquired_at, until=at, excluded="", limit=_RECENT_GAINS
        )
        if session.trended
    ]
    return tuple(
        PastGain(target=each.target, value=each.value, low=each.low, high=each.high)
        for session in sorted(served, key=lambda session: session.acquired_at)[-_RECENT_GAINS:]
        for each in sessions.load(db, session).result.measurements
        if each.metric == "signal_gain" and each.low is not None and each.high is not None
    )
