"""The model observers on a phantom's low-contrast rods."""

import math
from dataclasses import replace

import numpy as np

from qadaemon.analysis.rods.observation import Observation, RodObservation, observe_rods
from qadaemon.analysis.rods.paper_observers import paper_findings
from qadaemon.analysis.rods.rows import ALL, HEADLINE_RODS, curve, detection_rows, estimation_row, row
from qadaemon.analysis.rods.signal_gain import signal_gains, why_withheld
from qadaemon.analysis.rods.survey import Survey, rod_section
from qadaemon.metrics.channels import ROI_MM
from qadaemon.metrics.pooled_observers import pooled_cslo
from qadaemon.metrics.roc import Z95, auc_from, dprime_from, roc_curve
from qadaemon.metrics.rod_ttf import gaussian_ttf
from qadaemon.model.results import SATURATED_AUC, Curve, Findings, Measurement, Roi, missing
from qadaemon.model.scene import Scene
from qadaemon.model.session import Session

_GUESSING_AUC, _SUITABLE_AUC = 0.6, 0.85


def measure_observers(scene: Scene, found: Findings) -> Findings:
    """AUC, d′ and EAUC by every method that the images and the reference allow, and the TTF of the rods."""
    if rod_section(scene) is None:
        covered = not any(module.rods for module in scene.phantom.modules)
        return Findings() if covered else missing("auc", "The scans do not cover the low-contrast rods.")
    return observed_findings(observe_rods(scene, edge_ttf50_per_mm=found.value("ttf50")), scene, found)


def observed_findings(observation: Observation, scene: Scene, found: Findings) -> Findings:
    """`measure_observers` for a caller that has observed the rods already."""
    findings = _pooled(scene, observation) + _pooled_eauc(observation) + _predicted(scene, observation)
    if scene.session.role == "routine":
        findings += paper_findings(scene, observation)
    return findings + _rod_ttf(observation.samples.survey, headline=found.value("ttf50") is None) + _rois(observation)


def _pooled(scene: Scene, observation: Observation) -> Findings:
    findings, routine = Findings(), scene.session.role == "routine"
    nominal = f"From the nominal rod blurred by {observation.nominal}."
    advice: dict[str, list[str]] = {}
    for number, rod in enumerate(observation.rods):
        headline = number < HEADLINE_RODS
        what, dose = _difficulty(scene.session, rod) if routine else ("", "")
        notes = ("" if rod.signal.is_measured else nominal, what and f"{what} {dose or rod.rod.name}.")
        rows = detection_rows(rod.rod.name, "pooled", rod.figures.pooled, headline=headline)
        findings += Findings(
            measurements=tuple(replace(each, note=" ".join(notes).strip()) for each in rows),
            curves=(curve(rod.rod.name, "pooled", roc_curve(rod.background, rod.responses)),) if headline else (),
        )
        if headline and what:
            advice.setdefault(what, []).append(f"{rod.rod.name}{dose and f' ({dose})'}")
    findings += Findings(notes=tuple(f"{what} {', '.join(rods)}." for what, rods in advice.items()))
    if routine and observation.no_reference:
        note = f"{observation.no_reference} Meanwhile pooled uses nominal rods blurred by {observation.nominal}."
        findings += Findings(notes=(note,))
    return findings


def _difficulty(session: Session, rod: RodObservation) -> tuple[str, str]:
    """Says so when the AUC can hardly move, and gives the dose that would suit: d′ grows as its square root."""
    pooled, expected = rod.figures.pooled, rod.figures.predicted.value
    if auc_from(pooled.value) > SATURATED_AUC:
        what, dprime = "The task is so easy that AUC saturates; judge it by d′.", pooled.value
    elif auc_from(min(pooled.value + pooled.error, expected)) > _GUESSING_AUC:
        return "", ""
    elif pooled.value + 3 * pooled.error < expected:
        return "The observer is close to guessing although this dose should suffice. Missing or faded:", ""
    else:
        # A d′ that is lost in its own error cannot be scaled, but the one that the signal should give can.
        what, dprime = "The task is so hard that the observer is close to guessing.", expected
    factor, current_ma = (dprime_from(_SUITABLE_AUC) / dprime) ** 2, session.protocol.tube_current_ma
    setting = f", or {_two_figures(factor * current_ma)} mA" if current_ma else ""
    return f"{what} For an AUC of {_SUITABLE_AUC}:", f"about {_two_figures(factor)} times this dose{setting}"


def _two_figures(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"


def _pooled_eauc(observation: Observation) -> Findings:
    rods = observation.rods
    if len(rods) < 2 or observation.unseen:
        return missing("eauc", "It needs two or more kinds of rod, and all of the phantom's in view.")
    # A trained observer would know today's contrast.
    gain = max(signal_gains(list(rods))[ALL].value, 0.1)
    result = pooled_cslo(
        gain * np.array([rod.signal.outputs for rod in rods]),
        np.array([rod.samples.present.mean(axis=0) for rod in rods]),
        np.mean([rod.samples.covariances[0] for rod in rods], axis=0),
        np.array([rod.samples.independent for rod in rods]),
        float(np.mean([rod.figures.noise_error for rod in rods])),
    )
    measurement = estimation_row("pooled", result, headline=len(rods) <= 2 * HEADLINE_RODS)
    return Findings(measurements=(measurement,), curves=(curve(ALL, "pooled", result.curve),))


def _predicted(scene: Scene, observation: Observation) -> Findings:
    rods = [rod for rod in observation.rods if rod.signal.is_measured]
    if scene.session.role == "reference":
        return Findings()
    if scene.reference is None or not rods:
        why = observation.no_reference or "The reference shows none of the rods that are in view."
        return missing("signal_gain", why) + missing("auc", f"predicted: {why}")
    gains = signal_gains(rods)
    rows = [replace(row("signal_gain", name, "pooled", gain), headline=name == ALL) for name, gain in gains.items()]
    if why := why_withheld(scene.session, scene.reference, rods):
        reason = f"predicted is withheld: {why}"
        return Findings(measurements=tuple(rows), notes=(reason,)) + missing("auc", reason)
    low, high = gains[ALL].interval
    note = f"Assumes the reference's signal; today's is {gains[ALL].value:.0%} of it ({low:.0%} to {high:.0%})."
    for number, rod in enumerate(rods):
        pair = detection_rows(rod.rod.name, "predicted", rod.figures.predicted, headline=number < HEADLINE_RODS)
        rows += [replace(each, note=note) for each in pair]
    return Findings(measurements=tuple(rows))


def _rod_ttf(survey: Survey, *, headline: bool) -> Findings:
    fit = survey.log_ttf50
    if isinstance(fit, str):
        return missing("ttf50", f"rod-fit: {fit}")
    # The fit's error grows as the square root of TTF50, so the interval is symmetric on that scale.
    value = math.exp(fit.value)
    low, high = (value * (1 + sign * Z95 * fit.error / 2) ** 2 for sign in (-1, 1))
    measurement = Measurement(
        metric="ttf50", target=ALL, method="rod-fit", value=value, unit="1/mm", low=low, high=high, headline=headline
    )
    x = np.linspace(0, 1 / survey.section.grid.dx_mm, 129)
    labels = {"x_label": "Spatial frequency (1/mm)", "y_label": "TTF"}
    ttf = Curve(kind="ttf", target=ALL, method="rod-fit", x=x, y=gaussian_ttf(x, value), **labels)
    return Findings(measurements=(measurement,), curves=(ttf,))


def _rois(observation: Observation) -> Findings:
    """Each rod's ROI; or its outline, where ROIs would hide each other. A rod with no ROI is listed with the reason."""
    survey = observation.samples.survey
    module, few = survey.section.module, len(survey.sites) <= HEADLINE_RODS
    rois = tuple(
        Roi(
            label=site.rod.name if site is rod.samples.sites[0] and number < 2 * HEADLINE_RODS else "",
            shape="square" if few else "circle",
            x=float(site.xy_mm[0]),
            y=float(site.xy_mm[1]),
            size=ROI_MM if few else site.rod.diameter_mm + 2,
        )
        for number, rod in enumerate(observation.rods)
        for site in rod.samples.sites
    )
    findings = Findings(rois=tuple((module.name, roi) for roi in rois))
    if observation.unseen:
        names = ", ".join(observation.unseen)
        findings += missing("auc", f"{names}: not found without a reference, or its ROI is not wholly in view.")
    return findings
