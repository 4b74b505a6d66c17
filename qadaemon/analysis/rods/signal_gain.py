"""Checks that the rods still look as they did in the reference, on which ``predicted`` rests."""

import math

import numpy as np
from scipy.special import ndtri

from qadaemon.analysis.rods.observation import RodObservation
from qadaemon.analysis.rods.rows import ALL
from qadaemon.metrics.roc import Z95, Estimate
from qadaemon.model.reference import Reference
from qadaemon.model.session import Session

_LIMIT = 3.0


def signal_gains(rods: list[RodObservation]) -> dict[str, Estimate]:
    """Each rod's gain, and that of all, in which a rod counts by how detectable it should be."""
    weights = np.array([rod.figures.predicted.value**2 * rod.samples.independent for rod in rods])
    gains = {rod.rod.name: rod.figures.gain for rod in rods}
    values, errors = np.transpose([(gain.value, gain.error) for gain in gains.values()]) * weights / weights.sum()
    return {ALL: Estimate(float(values.sum()), math.hypot(*errors)), **gains}


def why_withheld(session: Session, reference: Reference, rods: list[RodObservation]) -> str:
    """Why the reference's signal cannot be taken for today's; empty if it can."""
    if reference.outdated:
        return f"the reference is out of date ({reference.outdated.rstrip('.')}). Scan a new one."
    if reference.software != session.software:
        return f"the software has changed from {reference.software} to {session.software}. Scan a new reference."
    gains = signal_gains(rods)
    # The reference's own noise is the same every day, so no number of sessions averages it away.
    floors = {rod.rod.name: math.sqrt(rod.signal.noise_ratio) / rod.figures.predicted.value for rod in rods}
    floors[ALL] = sum(floor**-2 for floor in floors.values()) ** -0.5
    # Beyond four rods the limit rises, so that chance withholds no more often.
    limit = max(_LIMIT, -float(ndtri(0.0054 / len(rods))))
    for target, today in gains.items():
        past = [Estimate(p.value, (p.high - p.low) / 2 / Z95) for p in reference.recent_gains if p.target == target]
        together = _together([today, *past], floors[target])
        for gain, when in ((today, "today"), (together, f"over the last {len(past) + 1} sessions")):
            if abs(gain.value - 1) > (_LIMIT if target == ALL else limit) * gain.error:
                return (
                    f"the signal of {'the rods' if target == ALL else target} {when} is {gain.value:.0%} of the "
                    f"reference's (95% interval {gain.interval[0]:.0%} to {gain.interval[1]:.0%}), so contrast or "
                    "sharpness has changed, or the reconstruction is not linear. Rely on pooled."
                )
    return ""


def _together(gains: list[Estimate], floor: float) -> Estimate:
    """The weighted mean of gains whose errors all include one shared relative error."""
    weights = np.array([1 / max(gain.error**2 - (floor * gain.value) ** 2, gain.error**2 / 10) for gain in gains])
    value = float(weights @ [gain.value for gain in gains] / weights.sum())
    return Estimate(value, math.sqrt(1 / weights.sum() + (floor * value) ** 2))
