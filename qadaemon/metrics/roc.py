"""ROC and EROC curves, the areas under them, and estimates with their errors."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from qadaemon.model.arrays import Floats

Z95 = 1.959964
FALSE_POSITIVE_FRACTIONS = np.linspace(0, 1, 41) ** 2
"""Where curves are given: closest together where they are steepest."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value and its standard error."""

    value: float
    error: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - Z95 * self.error, self.value + Z95 * self.error


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Placements:
    """Each case's share in the area under an EROC curve (Wunderlich and Goossens 2014). The area is their mean."""

    absent: Floats
    present: Floats

    @property
    def area(self) -> float:
        return float(self.present.mean())

    @property
    def variance(self) -> float:
        """Of the area, over independent cases. With unit utility it is DeLong's."""
        return float(self.absent.var(ddof=1) / len(self.absent) + self.present.var(ddof=1) / len(self.present))


def placements(absent: Floats, present: Floats, utility: Floats | None = None) -> Placements:
    """Compare every signal-present score with every signal-absent one; a win earns the case's utility, a tie half."""
    utility = np.ones(len(present)) if utility is None else utility
    ranked, order = np.sort(absent), np.argsort(present)
    beaten = (np.searchsorted(ranked, present, "left") + np.searchsorted(ranked, present, "right")) / 2
    above = np.append(np.cumsum(utility[order][::-1])[::-1], 0)
    ascending = present[order]
    lost = (above[np.searchsorted(ascending, absent, "left")] + above[np.searchsorted(ascending, absent, "right")]) / 2
    return Placements(absent=lost / len(present), present=utility * beaten / len(absent))


def roc_curve(absent: Floats, present: Floats, utility: Floats | None = None) -> Floats:
    """The true-positive fraction, or with utilities its expected utility, at `FALSE_POSITIVE_FRACTIONS`."""
    descending = np.append(np.sort(absent, axis=None)[::-1], -np.inf)
    thresholds = descending[(FALSE_POSITIVE_FRACTIONS * absent.size).astype(int)]
    earned = (present > thresholds[:, None]) @ (np.ones(len(present)) if utility is None else utility)
    return np.asarray(earned / len(present))


def auc_from(dprime: float) -> float:
    """The AUC of Gaussian scores.

    >>> round(auc_from(1.5), 3)
    0.856
    """
    return float(ndtr(dprime / math.sqrt(2)))


def dprime_from(auc: float) -> float:
    """The inverse of `auc_from`."""
    return float(math.sqrt(2) * ndtri(auc))
