"""Tests a ratio of detectabilities against a margin, sizes the study, and turns the ratio into dose."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from qadaemon.model.arrays import Floats, Mask
from qadaemon.model.comparison import Bounded, Outcome

BETTER_RATIO = 1.05
_ALPHA = 0.05
_POWER = 0.9
_DRAWS = 4000


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Dprimes:
    """Estimates of d′ with their joint covariance."""

    values: Floats
    covariance: Floats
    degrees: float
    """Of freedom, behind each one's variance."""

    @property
    def floored(self) -> Floats:
        """A d′ that is lost in its own error has no logarithm, so it counts as that error."""
        return np.asarray(np.maximum(self.values, np.sqrt(self.covariance.diagonal())))

    def log_covariance(self, weights: Floats) -> Floats:
        """The covariance of ``weights @ log d′``, for weights shaped (sum, estimate)."""
        gradients = weights / self.floored
        return np.asarray(gradients @ self.covariance @ gradients.T)


def geometric_ratio(dprimes: Dprimes, before: Mask, after: Mask) -> Bounded:
    """The geometric mean of one set of d′ over that of another, with one-sided 95% bounds."""
    weights = after / after.sum() - before / before.sum()
    centre = float(weights @ np.log(dprimes.floored))
    error = math.sqrt(max(dprimes.log_covariance(weights[None])[0, 0], 0))
    reach = float(stdtrit(dprimes.degrees * before.sum(), 1 - _ALPHA)) * error
    return Bounded(math.exp(centre), math.exp(centre - reach), math.exp(centre + reach))


def shortfall_p_value(dprimes: Dprimes, before: Mask, after: Mask, least_ratio: float) -> float:
    """For the hypothesis that one rod keeps at least this ratio.

    The test is on AFTER − ratio · BEFORE, which stays Gaussian when the rod has vanished and its logarithm does not.
    """
    weights = after - least_ratio * before
    t = weights @ dprimes.values / math.sqrt(weights @ dprimes.covariance @ weights)
    return float(stdtr(dprimes.degrees * before.sum(), t))


def holm(p_values: Floats) -> Mask:
    """Which hypotheses fall at a family-wise 5%.

    >>> holm(np.array([0.03, 0.01, 0.04]))
    array([False,  True, False])
    """
    order = np.argsort(p_values)
    rejected = np.empty(len(order), dtype=bool)
    rejected[order] = np.logical_and.accumulate(p_values[order] <= _ALPHA / np.arange(len(order), 0, -1))
    return rejected


def outcome(ratio: Bounded, least_ratio: float, *, a_rod_is_worse: bool) -> Outcome:
    """The verdict. A pass must be shown: failing to find a difference is only inconclusive."""
    if a_rod_is_worse or ratio.high < least_ratio:
        return "worse"
    if ratio.low > BETTER_RATIO:
        return "better"
    return "non-inferior" if ratio.low > least_ratio else "inconclusive"


def scans_to_decide(one_scan_log_variance: float, ratio: float, least_ratio: float) -> float:
    """How many scans put a bound on the right side of the margin nine times in ten, if this is the true ratio."""
    distance = abs(math.log(ratio / least_ratio)) / float(ndtri(1 - _ALPHA) + ndtri(_POWER))
    return one_scan_log_variance / distance**2 if distance else math.inf


def variance_between(ratio: Bounded) -> float:
    """The variance of a log ratio that its one-sided bounds imply."""
    return float((math.log(ratio.high / ratio.low) / 2 / ndtri(1 - _ALPHA)) ** 2)


def matching_dose(dprimes: Dprimes, target: Mask, levels: list[Mask], doses: Floats) -> Bounded:
    """The dose at which d′ reaches that of ``target``, with a 95% interval.

    ``levels`` picks the estimates at each of the rising ``doses``. Between them log d′ is straight in log dose; beyond
    them, and so always for one dose, it follows the square-root law. The interval comes from fixed Gaussian draws.
    """
    weights = np.array([chosen / chosen.sum() for chosen in (target, *levels)])
    centre = weights @ np.log(dprimes.floored)
    widening = stdtrit(dprimes.degrees * target.sum(), 0.975) / ndtri(0.975)
    covariance = dprimes.log_covariance(weights) * widening**2
    draws = np.random.default_rng(0).multivariate_normal(0 * centre, covariance, _DRAWS // 2, check_valid="ignore")
    log_doses = _crossings(centre + np.concatenate([0 * draws[:1], draws, -draws]), np.log(doses))
    low, high = np.exp(np.quantile(log_doses[1:], [0.025, 0.975]))
    return Bounded(math.exp(log_doses[0]), float(low), float(high))


def _crossings(log_dprimes: Floats, log_doses: Floats) -> Floats:
    """For each row of (target, level…), the log dose above which the curve never falls below the target."""
    targets = log_dprimes[:, 0]
    curves = np.minimum.accumulate(log_dprimes[:, :0:-1], axis=1)[:, ::-1]
    beyond = 2 * (targets - np.clip(targets, curves[:, 0], curves[:, -1]))
    return np.asarray(
        beyond + [np.interp(target, curve, log_doses) for target, curve in zip(targets, curves, strict=True)]
    )
