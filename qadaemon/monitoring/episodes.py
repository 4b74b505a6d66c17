"""Gathers what is wrong with a scanner into episodes, so that one fault gives one alert."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from typing import Literal, TypeAlias, get_args

from qadaemon.model.history import Event
from qadaemon.model.judgement import Severity
from qadaemon.monitoring.causes import likely_causes
from qadaemon.monitoring.judging import Concern
from qadaemon.monitoring.rules import Sign

TOGETHER = timedelta(days=7)
"""Troubles that begin, or come back, within this time of each other are one episode."""
_LISTED = 4

Name: TypeAlias = tuple[str, str, str]
"""Metric, target and method. The version is left out, so that a new release can clear an old signal."""
RESCAN: Name = ("", "", "")


@dataclass(frozen=True, slots=True, kw_only=True)
class Signal:
    """One trend's part in an episode. Its text is that of its worst session."""

    setup_id: int
    name: Name
    session_id: int
    text: str
    size: float
    rising: bool
    sign_of: Sign
    severity: Severity | None
    """As of the newest session; None once it has recovered."""
    failed: bool
    """Whether it has breached a fail limit at any time in the episode."""
    relative: bool
    """Whether only a comparison with the baseline can clear it."""
    since: datetime
    seen_at: datetime
    drift_level: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """What the newest session of a setup shows."""

    setup_id: int
    at: datetime
    measured: Mapping[Name, bool]
    """For each trend in it, whether it could be compared with its baseline."""
    signals: Sequence[Signal]
    lingering: Set[Name] = frozenset()
    """Signals whose drift flag is still up though this value is back to normal. They start nothing."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Episode:
    """The signals behind one drift or limit alert."""

    alert_id: int | None
    kind: Literal["drift", "limit"]
    began_at: datetime
    signals: tuple[Signal, ...] = ()

    @property
    def severity(self) -> Severity | None:
        """None once every trend has recovered."""
        severities = {signal.severity for signal in self.signals}
        return "fail" if "fail" in severities else "warn" if "warn" in severities else None

    @property
    def drifting(self) -> bool:
        return any(signal.severity and signal.drift_level is not None for signal in self.signals)

    @property
    def ranked(self) -> list[Signal]:
        """Worst first, and causes before their effects."""
        severities, signs = ("fail", "warn", None), get_args(Sign)
        return sorted(self.signals, key=lambda each: (severities.index(each.severity), signs.index(each.sign_of)))

    @property
    def causes(self) -> list[str]:
        return likely_causes({(signal.sign_of, signal.rising) for signal in self.signals})


def signal_of(concern: Concern, *, setup_id: int, session_id: int, at: datetime) -> Signal:
    """A session's concern as part of an episode."""
    check, measured = concern.check, concern.check.measurement
    value = check.drift.level if check.drift and check.status in (None, "pass") else measured.value
    change = value - (check.baseline or 0.0)
    return Signal(
        setup_id=setup_id,
        name=(measured.metric, measured.target, measured.method),
        session_id=session_id,
        text=concern.text,
        size=abs(change),
        rising=change > 0,
        sign_of=concern.sign_of,
        severity="fail" if check.status == "fail" else "warn",
        failed=check.status == "fail",
        relative=check.baseline is not None,
        since=check.drift.since if check.drift else at,
        seen_at=at,
        drift_level=check.drift.level if check.drift else None,
    )


def rescan_signal(reasons: Sequence[str], *, setup_id: int, session_id: int, at: datetime) -> Signal:
    """A rescan that did not help: the fault may be the scanner's, and must not stay with the technologist."""
    return Signal(
        setup_id=setup_id,
        name=RESCAN,
        session_id=session_id,
        text=" ".join(["Two sessions in a row could not be used.", *reasons[:_LISTED]]),
        size=0.0,
        rising=True,
        sign_of="",
        severity="fail",
        failed=True,
        relative=False,
        since=at,
        seen_at=at,
        drift_level=None,
    )


def advance(episodes: Sequence[Episode], seen: Observation) -> list[Episode]:
    """A scanner's live and lately ended episodes, oldest first, after one more session. A new one comes last."""
    fresh = {signal.name: signal for signal in seen.signals}
    updated = []
    for episode in episodes:
        signals = []
        for old in episode.signals:
            current = old.severity is not None or seen.at - old.seen_at <= TOGETHER
            if old.setup_id == seen.setup_id and old.name in fresh and current:
                signals.append(_merged(old, fresh.pop(old.name)))
            elif old.setup_id == seen.setup_id and old.name in seen.measured:
                recovered = seen.measured[old.name] or not old.relative
                signals += [replace(old, severity=None) if recovered else old] if current else []
            else:
                signals.append(old)
        updated.append(replace(episode, signals=tuple(signals)))
    if new := [signal for signal in fresh.values() if signal.name not in seen.lingering]:
        onset = min(signal.since for signal in new)
        related = [index for index, episode in enumerate(updated) if _takes(episode, onset, seen.at)]
        if not related:
            updated.append(Episode(alert_id=None, kind="limit", began_at=seen.at))
        home = related[-1] if related else -1
        updated[home] = replace(updated[home], signals=(*updated[home].signals, *new))
    return [_with_kind(episode) for episode in updated]


def is_news(before: Episode, after: Episode, at: datetime) -> bool:
    """Whether people who know of an episode must be told again: it now fails, or a new kind of fault has joined."""
    escalated = after.severity == "fail" and before.severity != "fail"
    return escalated or (at - after.began_at > TOGETHER and not set(after.causes) <= set(before.causes))


def explain(episode: Episode, setups: Mapping[int, str], events: Iterable[Event], zone: tzinfo) -> str:
    """What changed, by how much, since when, and the likely cause. ``setups`` holds a label for each."""
    ranked = episode.ranked
    since = ranked[0].since
    lines = []
    for setup_id in dict.fromkeys(signal.setup_id for signal in ranked):
        texts = [signal.text for signal in ranked if signal.setup_id == setup_id]
        more = [f"{len(texts) - _LISTED} more moved too."] if len(texts) > _LISTED else []
        lines.append(" ".join([*texts[:_LISTED], *more, f"Phantom: {setups[setup_id]}."]))
    about = "about " if ranked[0].drift_level is not None else ""
    lines.append(f"Since {about}{since.astimezone(zone):%Y-%m-%d}.")
    if episode.causes:
        lines.append(f"Likely cause, as a suggestion: {'; also '.join(episode.causes)}.")
    lines += [
        f"Around then ({event.at.astimezone(zone):%Y-%m-%d}, {event.kind}): {event.text}"
        for event in events
        if since - TOGETHER <= event.at <= max(since, episode.began_at)
    ]
    return "\n".join(lines)


def _merged(old: Signal, new: Signal) -> Signal:
    # A session that fails must be the one that the message quotes, even if an earlier one lay further out.
    worse = new.size >= old.size or new.rising != old.rising or (new.severity == "fail" and old.severity != "fail")
    return replace(
        new if worse or new.seen_at == old.seen_at else old,
        severity=new.severity,
        failed=old.failed or new.failed,
        since=min(old.since, new.since),
        seen_at=new.seen_at,
        drift_level=new.drift_level,
    )


def _takes(episode: Episode, onset: datetime, at: datetime) -> bool:
    """A drift gathers metrics as it grows. A standing breach of a limit must not swallow what starts long after."""
    if episode.severity is None or at < episode.began_at - TOGETHER:
        return False
    return episode.drifting or onset <= episode.began_at + TOGETHER


def _with_kind(episode: Episode) -> Episode:
    """A warning that proves to be sustained is drift. Drift stays drift, however bad it gets."""
    failed = any(signal.failed for signal in episode.signals)
    return replace(episode, kind="drift") if episode.drifting and not failed else episode
