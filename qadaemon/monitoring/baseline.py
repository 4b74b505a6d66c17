"""What is normal for a trend, from the first sessions of its baseline."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean, median
from typing import Literal, NamedTuple, TypeVar

from qadaemon.model.judgement import Level
from qadaemon.model.pixels import SD_PER_MAD

FORMED = 10
"""From this many sessions a baseline is firm enough to judge drift by."""
FROZEN = 30
"""No later session joins a baseline, so slow drift cannot be absorbed."""
_PROBATION = 3
SAMPLES_NEEDED = FROZEN + _PROBATION
"""How many of a period's first samples `automatic_level` can use."""
_OUTLIER_SD = 5.0
T = TypeVar("T")


class Sample(NamedTuple):
    """One session's value on a trend."""

    session_id: int
    at_s: float
    value: float
    error: float
    """The standard error that its interval implies; 0 where it has none."""
    flagged: bool = False
    """Whether it was found failing or drifting under the baseline of its own period."""
    artefact: bool = False
    """Whether its session had a ring or streak beyond a limit."""


def state_after(sessions: int) -> Literal["forming", "firming", "frozen"]:
    """The state of a baseline that forms by itself, once its period has this many sessions."""
    return "forming" if sessions < FORMED else "firming" if sessions < FROZEN else "frozen"


def standard_error(low: float | None, high: float | None) -> float:
    """Of a normal estimate with this 95% interval; 0 without one."""
    return 0.0 if low is None or high is None else (high - low) / 3.92


def automatic_level(first: Sequence[Sample]) -> Level | None:
    """The level of a baseline that forms by itself, given its period's samples, oldest first.

    Beyond its `founders`, a sample joins only when neither it nor the next three were flagged: a change takes a few
    sessions to confirm, and until then must not widen the very baseline that is to reveal it.
    """
    later = [
        sample
        for index, sample in enumerate(first[: max(0, len(first) - _PROBATION)][:FROZEN])
        if index >= FORMED and not any(other.flagged for other in first[index : index + _PROBATION + 1])
    ]
    members = [*founders(first, lambda sample: sample.flagged), *later]
    members = without_artefacts(members, lambda sample: sample.artefact)
    return _level(members, members) if members else None


def founders(first: Sequence[T], flagged: Callable[[T], bool]) -> list[T]:
    """The first ten, less the flagged ones unless they are the most: then the first one was the odd one."""
    sound = [each for each in first[:FORMED] if not flagged(each)]
    return sound if 2 * len(sound) >= len(first[:FORMED]) else list(first[:FORMED])


def without_artefacts(members: Sequence[T], has_artefact: Callable[[T], bool]) -> list[T]:
    """A ring or streak can move every figure of its session, so such a session is no part of what is normal.

    A scanner that mostly has one must still get a baseline, or its drift would never be judged.
    """
    clean = [each for each in members if not has_artefact(each)]
    return clean if len(clean) >= min(FORMED, len(members) / 2) else list(members)


def chosen_level(chosen: Sequence[Sample], later: Sequence[Sample]) -> Level:
    """The level of sessions that a person chose. If they are under ten, later ones help to measure the scatter."""
    return _level(chosen, [*chosen, *later[: max(0, FORMED - len(chosen))]])


def _level(for_centre: Sequence[Sample], for_scatter: Sequence[Sample]) -> Level:
    # So few values are quicker without NumPy, and a session may have 150 trends.
    scattered = _without_outliers(for_scatter)
    mean = fmean(scattered)
    return Level(
        centre=fmean(_without_outliers(for_centre)),
        sd=math.hypot(*(value - mean for value in scattered)) / math.sqrt(max(1, len(scattered) - 1)),
        sessions=len(for_scatter),
        typical_error=math.hypot(*(sample.error for sample in for_scatter)) / math.sqrt(len(for_scatter)),
    )


def _without_outliers(samples: Sequence[Sample]) -> list[float]:
    values = [sample.value for sample in samples]
    middle = median(values)
    # A value that moves in steps may have a median distance of zero, and its other steps are no outliers.
    reach = _OUTLIER_SD * SD_PER_MAD * median([abs(value - middle) for value in values]) or math.inf
    return [value for value in values if abs(value - middle) <= reach]
