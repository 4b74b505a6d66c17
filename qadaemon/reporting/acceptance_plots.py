"""The plots of an acceptance test."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from qadaemon.model.comparison import Arm, Comparison
from qadaemon.model.results import Measurement
from qadaemon.reporting.plot import Band, Layer, Line, Plot, Points
from qadaemon.reporting.style import LOOKS, SERIES

_BEFORE, _AFTER = ("Before", SERIES[0]), ("After", SERIES[1])


def acceptance_plots(comparison: Comparison) -> Iterator[Plot]:
    """Those that the comparison has data for."""
    plots = (
        _against_dose(comparison, "dprime", "pooled", "d′ against dose", "Geometric mean d′"),
        _bland_altman(comparison),
        _against_contrast(comparison, "signal_gain", "Signal kept, by contrast and dose", "Measured / nominal signal"),
        _against_contrast(comparison, "ttf50", "TTF50 by contrast and dose", "TTF50 (1/mm)"),
        _against_dose(comparison, "ttf50", "rod-fit", "TTF50 of the rods against dose", "TTF50 (1/mm)"),
        _curves(comparison, "nps", "Noise texture"),
        _curves(comparison, "ttf", "TTF"),
    )
    yield from (plot for plot in plots if plot)


def _sides(comparison: Comparison) -> Iterator[tuple[str, str, Sequence[Arm]]]:
    yield *_BEFORE, comparison.before
    yield *_AFTER, comparison.after


def _against_dose(comparison: Comparison, metric: str, method: str, title: str, y_label: str) -> Plot | None:
    """The geometric mean over the targets that every arm has."""
    arms = (*comparison.before, *comparison.after)
    values = {arm: {m.target: m.value for m in _rows(arm, metric) if m.method == method} for arm in arms}
    judged = ["all", *(rod.target for rod in comparison.rods)]
    targets = [target for target in judged if all(target in values[arm] for arm in arms)]
    if not targets or len(arms) == 2:
        return None
    layers: list[Layer] = []
    for label, colour, side in _sides(comparison):
        means = np.maximum([[values[arm][t] for t in targets] for arm in side], 0).prod(axis=1) ** (1 / len(targets))
        layers += [kind(x=[arm.dose for arm in side], y=means, label=label, colour=colour) for kind in (Line, Points)]
    return Plot(title=title, x_label=f"Dose ({comparison.dose_unit})", y_label=y_label, layers=layers)


def _against_contrast(comparison: Comparison, metric: str, title: str, y_label: str) -> Plot | None:
    """One line for each side and dose; all but the highest dose are dashed."""
    if len(_rows(comparison.before[-1], metric)) < 2:
        return None
    layers: list[Layer] = []
    for label, colour, arms in _sides(comparison):
        for arm in arms:
            # The fit to all rods together is placed at their mean contrast.
            rods_hu = [abs(arm.contrasts_hu[m.target]) for m in _rows(arm, "signal_gain")]
            placed = [(abs(arm.contrasts_hu.get(m.target) or fmean(rods_hu or [0])), m) for m in _rows(arm, metric)]
            placed.sort(key=lambda each: each[0])
            x, y = [hu for hu, _ in placed], [m.value for _, m in placed]
            low, high = (np.array([getattr(m, end) for _, m in placed], dtype=float) for end in ("low", "high"))
            name = label if arm is arms[-1] else f"{label}, lower doses"
            layers += [Line(x=x, y=y, label=name, colour=colour, dashed=arm is not arms[-1])] if placed else []
            if placed and arm is arms[-1]:
                layers.append(Points(x=x, y=y, low=low, high=high, label=name, colour=colour))
            elif placed:
                layers.append(Points(x=x, y=y, label=name, colour=colour, marker="ring"))
    return Plot(title=title, x_label="Nominal contrast (HU)", y_label=y_label, layers=layers)


def _bland_altman(comparison: Comparison) -> Plot | None:
    if len(comparison.scan_pairs) < 3:
        return None
    before, after = np.transpose([(pair.before, pair.after) for pair in comparison.scan_pairs])
    mean, change = (before + after) / 2, after - before
    span, bias, reach = (mean.min(), mean.max()), change.mean(), 1.96 * change.std(ddof=1)
    grey = LOOKS["muted"].ink
    layers: list[Layer] = [
        Band(x=span, low=[bias - reach] * 2, high=[bias + reach] * 2, label="Limits of agreement", colour=grey),
        Line(x=span, y=[bias] * 2, label="Mean change", colour=grey, dashed=True),
        Points(x=mean, y=change, label="One rod in one scan"),
    ]
    return Plot(title="Bland–Altman plot", x_label="Mean of both d′", y_label="After − before", layers=layers)


def _curves(comparison: Comparison, kind: str, title: str) -> Plot | None:
    before, after = ({(c.target, c.method): c for c in arm.curves if c.kind == kind} for arm in comparison.judged[-1])
    key = next((key for key in before if key in after), None)
    if key is None:
        return None
    layers = [
        Line(x=curve.x, y=curve.y, label=label, colour=colour)
        for (label, colour), curve in ((_BEFORE, before[key]), (_AFTER, after[key]))
    ]
    title += f" ({'rods' if key[0] == 'all' else key[0]})" if kind == "ttf" else ""
    return Plot(title=title, x_label=before[key].x_label, y_label=before[key].y_label, layers=layers)


def _rows(arm: Arm, metric: str) -> list[Measurement]:
    return [measurement for measurement in arm.measurements if measurement.metric == metric]
