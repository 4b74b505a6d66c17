"""Turns the observers' figures into measurements and curves."""

import math

from scipy.special import expit, logit

from qadaemon.metrics.roc import FALSE_POSITIVE_FRACTIONS, Z95, Estimate, auc_from, dprime_from
from qadaemon.metrics.shuffled_observers import Estimation
from qadaemon.model.arrays import Floats
from qadaemon.model.results import Curve, Measurement

ALL = "all"
HEADLINE_RODS = 4
"""The short output holds the first rods of the phantom's definition."""


def row(metric: str, target: str, method: str, estimate: Estimate) -> Measurement:
    """A measurement with a symmetric interval, outside the short output."""
    measurement = Measurement(metric=metric, target=target, method=method, value=estimate.value, headline=False)
    return measurement.within(Z95 * estimate.error)


def detection_rows(
    target: str, method: str, dprime: Estimate, *, headline: bool, auc: float | None = None
) -> tuple[Measurement, Measurement]:
    """AUC and d′. The AUC's interval is as wide as that of d′ on the scale of d′, where errors are near Gaussian."""
    auc = auc_from(dprime.value) if auc is None else auc
    # Where hardly a pair is out of order, the count says little more than "high".
    centre = dprime_from(auc) if 0.001 < auc < 0.999 else dprime.value
    low, high = (auc_from(limit) for limit in Estimate(centre, dprime.error).interval)
    area = Measurement(
        metric="auc", target=target, method=method, value=auc, low=min(low, auc), high=max(high, auc), headline=headline
    )
    return area, row("dprime", target, method, dprime)


def estimation_row(method: str, estimation: Estimation, *, headline: bool) -> Measurement:
    """EAUC, with its interval on the logit scale."""
    area = min(max(estimation.area, 1e-4), 1 - 1e-4)
    half_width = min(Z95 * estimation.error / (area * (1 - area)), math.log(1e4))
    low, high = (float(expit(logit(area) + sign * half_width)) for sign in (-1, 1))
    value = estimation.area
    return Measurement(
        metric="eauc",
        target=ALL,
        method=method,
        value=value,
        low=min(low, value),
        high=max(high, value),
        headline=headline,
    )


def curve(target: str, method: str, heights: Floats) -> Curve:
    """The ROC curve of a rod, or the EROC curve of all."""
    kind, y_label = (
        ("eroc", "Fraction detected and rightly named") if target == ALL else ("roc", "True-positive fraction")
    )
    x, x_label = FALSE_POSITIVE_FRACTIONS, "False-positive fraction"
    return Curve(kind=kind, target=target, method=method, x=x, y=heights, x_label=x_label, y_label=y_label)
