"""A whole acceptance study: how many scans it needs, and what its sessions say."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from qadaemon.analysis.acceptance.sides import FEWEST_IMAGES, FEWEST_SCANS, Side, read_side
from qadaemon.analysis.acceptance.verdict import judge
from qadaemon.errors import UsageError
from qadaemon.metrics.channel_noise import PATTERN_SHARE
from qadaemon.metrics.noninferiority import scans_to_decide
from qadaemon.metrics.roc import dprime_from
from qadaemon.model.comparison import Comparison
from qadaemon.model.phantom import Phantom

_PAIRED_CORRELATION = 0.9
_BACKGROUND_VARIANCE = 0.012
"""What estimating the channel covariance from one image adds to the variance of log d′, on a MITA phantom."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """Scans for each side and dose."""

    paired: int
    """When both sides reconstruct the same raw scans, with noise correlated at 0.9."""
    unpaired: int


def plan_study(*, margin_percent: float = 10.0, auc: float = 0.9, rods: int = 4, slices: int = 10) -> Plan:
    """The scans with which an unchanged reconstruction passes nine times in ten.

    ``auc`` is that of a typical rod at the dose planned; ``slices`` counts a scan's independent images of the rods.
    """
    require_margin(margin_percent)
    if not 0.5 < auc < 1 or min(rods, slices) < 1:
        raise UsageError("The AUC must lie between 0.5 and 1, and there must be at least one rod and one slice.")

    def scans(correlation: float) -> int:
        of_rods = (1 - correlation) * (1 + PATTERN_SHARE) / (rods * dprime_from(auc) ** 2)
        variance = 2 * (of_rods + (1 - correlation**2) * _BACKGROUND_VARIANCE) / slices
        needed = scans_to_decide(variance, 1, 1 - margin_percent / 100)
        return math.ceil(max(needed, FEWEST_SCANS, FEWEST_IMAGES / slices))

    return Plan(paired=scans(_PAIRED_CORRELATION), unpaired=scans(0))


def compare_sides(
    before: Side, after: Side, phantoms: Mapping[str, Phantom], *, margin_percent: float, phantom_id: str | None = None
) -> Comparison:
    """Measure each side with its own signal at its own dose, and judge AFTER against BEFORE."""
    require_margin(margin_percent)
    old = read_side(before, phantoms, phantom_id, after, ())
    comparison = judge(old, read_side(after, phantoms, phantom_id, before, old), margin_percent)
    return replace(comparison, notes=(*comparison.notes, *before.notes, *after.notes))


def require_margin(margin_percent: float) -> None:
    """A margin under 1 is nearly always a fraction given by mistake."""
    if not 1 <= margin_percent <= 50:
        raise UsageError(f"The margin is a percentage of d′ from 1 to 50, not {margin_percent:g}.")
