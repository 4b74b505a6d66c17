"""What is normal for a trend, from the first sessions of its baseline."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from qadaemon.model.arrays import Floats
from qadaemon.model.judgement import Level

FORMED = 10
"""From this many sessions a baseline is firm enough to judge drift by."""
FROZEN = 30
"""No later session joins a baseline, so slow drift cannot be absorbed."""
_PROBATION = 3
SAMPLES_NEEDED = FROZEN + _PROBATION
"""How many of a period's first samples `automatic_level` can use."""
_OUTLIER_SD = 5.0
_SD_PER_MAD = 1.4826


class Sample(NamedTuple):
    """One session's value on a trend."""

    session_id: int
    at_s: float
    value: float
    error: float
    """The standard error that its interval implies; 0 where it has none."""
    flagged: bool = False
    """Whether it was found failing or drifting under the baseline of its own period."""


def state_after(sessions: int) -> Literal["forming", "firming", "frozen"]:
    """The state of a baseline that forms by itself, once its period has this many sessions."""
    return "forming" if sessions < FORMED else "firming" if sessions < FROZEN else "frozen"


def standard_error(low: float | None, high: float | None) -> float:
    """Of a normal estimate with this 95% interval; 0 without one."""
    return 0.0 if low is None or high is None else (high - low) / 3.92


def automatic_level(first: Sequence[Sample]) -> Level | None:
    """The level of a baseline that forms by itself, given its period's samples, oldest first.

    Among the first ten, flagged samples are left out unless they are the most: then the first one was the odd one.
    Beyond those, a sample joins only when neither it nor the next three were flagged: a change takes a few sessions
    to confirm, and until then must not widen the very baseline that is to reveal it.
    """
    later = [
        sample
        for index, sample in enumerate(first[: max(0, len(first) - _PROBATION)][:FROZEN])
        if index >= FORMED and not any(other.flagged for other in first[index : index + _PROBATION + 1])
    ]
    sound = [sample for sample in first[:FORMED] if not sample.flagged]
    members = [*(sound if 2 * len(sound) >= len(first[:FORMED]) else first[:FORMED]), *later]
    return _level(members, members) if members else None


def chosen_level(chosen: Sequence[Sample], later: Sequence[Sample]) -> Level:
    """The level of sessions that a person chose. If they are under ten, later ones help to measure the scatter."""
    return _level(chosen, [*chosen, *later[: max(0, FORMED - len(chosen))]])


def _level(for_centre: Sequence[Sample], for_scatter: Sequence[Sample]) -> Level:
    central, scattered = _without_outliers(for_centre), _without_outliers(for_scatter)
    return Level(
        centre=float(central.mean()),
        sd=float(scattered.std(ddof=1)) if len(scattered) > 1 else 0.0,
        sessions=len(for_scatter),
        typical_error=float(np.sqrt(np.mean([sample.error**2 for sample in for_scatter]))),
    )


def _without_outliers(samples: Sequence[Sample]) -> Floats:
    values = np.array([sample.value for sample in samples])
    distances = np.abs(values - np.median(values))
    # A value that moves in steps may have a median distance of zero, and its other steps are no outliers.
    return np.compress(distances <= (_OUTLIER_SD * _SD_PER_MAD * np.median(distances) or np.inf), values)
