"""The pooled Hotelling observer on each rod of a scene."""

import math
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from qadaemon.analysis.rods.reference import dog_samples, served_signals
from qadaemon.analysis.rods.samples import RodSamples, Samples, sample_rods
from qadaemon.analysis.rods.survey import VISIBLE_Z, Survey, survey_rods
from qadaemon.errors import InputError, NotMeasurableError
from qadaemon.metrics.channels import ChannelSet, channel_kernels, roi_grid
from qadaemon.metrics.pooled_observers import Hotelling, Signal, hotelling
from qadaemon.metrics.roc import Estimate
from qadaemon.model.arrays import Floats, Ints
from qadaemon.model.disc import USUAL_TTF50_PER_MM, blurred_disc
from qadaemon.model.phantom import Rod
from qadaemon.model.scene import Scene

_PRECISE_LOG_TTF50 = 0.15
_POSE_PARAMETERS = 3


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RodObservation:
    """One kind of rod, as the pooled observer sees it."""

    samples: RodSamples
    signal: Signal
    """From the reference if ``signal.is_measured``, else the nominal rod under the measured blur."""
    figures: Hotelling
    """``pooled`` is d′. ``gain`` is the rod's amplitude over the signal's. ``predicted`` is d′ if that were one."""
    scan: Ints
    z_mm: Floats
    responses: Floats
    """The template's response to each rod ROI, in SDs of the background, with its ``scan`` and ``z_mm``."""
    background: Floats
    """Its responses to the background, shaped (image, window)."""

    @property
    def rod(self) -> Rod:
        return self.samples.rod


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Observation:
    """All the rods in view."""

    samples: Samples
    """In the paper's channels."""
    rods: tuple[RodObservation, ...]
    no_reference: str
    """Why no reference was used; empty if one was."""
    nominal: str
    """What blurred the nominal rods, wherever they stand in for the reference."""

    @property
    def unseen(self) -> list[str]:
        """The phantom's rods that have no known place, or no ROI in view."""
        return sorted(
            {rod.name for rod in self.samples.survey.section.module.rods} - {rod.rod.name for rod in self.rods}
        )


def observe_rods(
    scene: Scene, *, channels: ChannelSet = "dog", internal_noise: float = 0.0, edge_ttf50_per_mm: float | None = None
) -> Observation:
    """Measure each rod's d′ with a template from the scene's reference, or from the nominal rod if it has none.

    Parameters
    ----------
    channels
        ``dog`` (the paper's), ``laguerre-gauss`` or ``gabor``.
    internal_noise
        Independent noise added to each channel, as a fraction of that channel's variance.
    edge_ttf50_per_mm
        Blurs the nominal rods when they are too faint to show their own blur.
    """
    if channels not in get_args(ChannelSet) or not 0 <= internal_noise < math.inf:
        raise InputError(f"Channels are one of {', '.join(get_args(ChannelSet))}, and internal noise is zero or more.")
    survey = survey_rods(scene)
    dog, roi = dog_samples(scene, survey), roi_grid(survey.section.grid)
    try:
        served, no_reference = served_signals(scene, dog), ""
    except NotMeasurableError as error:
        served, no_reference = {}, str(error)
    ttf50_per_mm, nominal, blur_is_fitted = _nominal_blur(survey, edge_ttf50_per_mm)
    rods, samples = [], dog
    for number, rod in enumerate(each.rod for each in dog.rods):
        if channels == "laguerre-gauss" or (channels == "gabor" and samples is dog):
            samples = sample_rods(scene, survey, channel_kernels(roi, channels, rod.diameter_mm))
        if rod.name in served:
            measured, noise_ratio = served[rod.name]
            signal = Signal(outputs=samples.outputs_of(measured.patch_hu), noise_ratio=noise_ratio)
        else:
            disc = blurred_disc(roi.x_mm, roi.y_mm, rod.diameter_mm, ttf50_per_mm)
            signal = Signal(outputs=rod.contrast_hu * samples.outputs_of(disc))
        rods.append(_observed(samples, samples.rods[number], signal, internal_noise))
    fitted = _POSE_PARAMETERS * survey.pose_is_fitted + (blur_is_fitted and not served)
    return Observation(samples=dog, rods=_deflated(rods, fitted), no_reference=no_reference, nominal=nominal)


def _nominal_blur(survey: Survey, edge_ttf50_per_mm: float | None) -> tuple[float, str, bool]:
    """The rods' own blur comes first: nonlinear reconstruction keeps strong edges sharper than faint ones."""
    fit = survey.log_ttf50
    if isinstance(fit, Estimate) and (fit.error < _PRECISE_LOG_TTF50 or edge_ttf50_per_mm is None):
        return math.exp(fit.value), "the TTF measured on the rods", True
    if edge_ttf50_per_mm:
        return edge_ttf50_per_mm, "the TTF measured on an edge", False
    return USUAL_TTF50_PER_MM, f"an assumed TTF50 of {USUAL_TTF50_PER_MM} /mm, as none could be measured", False


def _observed(samples: Samples, rod: RodSamples, signal: Signal, internal_noise: float) -> RodObservation:
    figures = hotelling(signal, rod.present.mean(axis=0), rod.covariances, rod.independent, internal_noise)
    section = samples.survey.section
    return RodObservation(
        samples=rod,
        signal=signal,
        figures=figures,
        scan=np.tile(section.scan, len(rod.sites)),
        z_mm=np.tile(section.z_mm, len(rod.sites)),
        responses=rod.present @ figures.template,
        background=samples.background @ figures.template,
    )


def _deflated(rods: list[RodObservation], fitted: int) -> tuple[RodObservation, ...]:
    """Each parameter fitted to these images adds one, on average, to the sum of the rods' squared z scores."""
    z_squared = sum(rod.figures.pooled.value**2 * rod.samples.independent for rod in rods)
    factor = math.sqrt(1 - fitted / max(z_squared, VISIBLE_Z**2))

    def scaled(estimate: Estimate) -> Estimate:
        return Estimate(estimate.value * factor, estimate.error)

    return tuple(
        replace(rod, figures=replace(rod.figures, pooled=scaled(rod.figures.pooled), gain=scaled(rod.figures.gain)))
        for rod in rods
    )
