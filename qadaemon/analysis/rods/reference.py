"""Prepares a high-dose reference, and decides whether one may serve a session."""

import math

import numpy as np

from qadaemon.analysis.rods.samples import RodSamples, Samples, sample_rods
from qadaemon.analysis.rods.survey import Survey, survey_rods
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.channel_noise import PATTERN_SHARE
from qadaemon.metrics.channels import channel_kernels, roi_grid, shifted
from qadaemon.metrics.pooled_observers import Signal, hotelling
from qadaemon.model.reference import Reference, RodSignal
from qadaemon.model.scene import Scene

PROTOCOL_IMAGES = 40
_TYPICAL_SNR, _LEAST_SNR, _ADVISED_SNR = 12.0, 6.0, 25.0
"""d′ of a rod in the mean of the reference's images. Its inverse is the relative error of ``predicted``."""
_MOST_VARIANCE = 0.6
"""Of a reference image, over that of an image under test."""
_HOW = f"{PROTOCOL_IMAGES} or more images of the rods, under the routine protocol at about ten times its dose"


def prepare_reference(scene: Scene) -> Reference:
    """Keep the rods' places and mean ROIs. Raises `NotMeasurableError` if there are no rods or too much noise."""
    survey = survey_rods(scene)
    if hidden := [rod.name for rod in survey.section.module.rods if not rod.xy_mm]:
        raise NotMeasurableError(
            f"These images are too noisy to be a reference: they do not show where {', '.join(hidden)} is. Scan again "
            "with about four times the dose, or four times as many scans."
        )
    samples = dog_samples(scene, survey)
    signals = [_rod_signal(survey, rod) for rod in samples.rods]
    snrs = [_snr(samples, rod, signal) for rod, signal in zip(samples.rods, signals, strict=True)]
    # Phantoms with dozens of rods include some that no dose shows.
    typical = float(np.median(sorted(snrs)[-8:]))
    if typical < _TYPICAL_SNR:
        raise NotMeasurableError(
            f"These {len(survey.section.hu)} images are too noisy to be a reference: the rods stand {typical:.0f} "
            f"standard errors above the noise, and {_TYPICAL_SNR:.0f} are needed. Scan {_HOW}, so that dose times "
            f"images is about {math.ceil((_ADVISED_SNR / max(typical, 1)) ** 2)} times that of these."
        )
    session = scene.session
    return Reference(
        scanner=session.scanner,
        protocol=session.protocol,
        phantom=scene.phantom.id,
        acquired_at=session.acquired_at,
        software=session.software,
        images=len(survey.section.hu),
        rods=survey.section.module.rods,
        centred=survey.section.diameter_mm is not None,
        signals=tuple(signal for signal, snr in zip(signals, snrs, strict=True) if snr >= _LEAST_SNR),
    )


def dog_samples(scene: Scene, survey: Survey) -> Samples:
    """The samples in the paper's channels."""
    return sample_rods(scene, survey, channel_kernels(roi_grid(survey.section.grid), "dog", 0))


def served_signals(scene: Scene, samples: Samples) -> dict[str, tuple[RodSignal, float]]:
    """By target, the reference's signal and its variance over that of one of these images.

    ``samples`` are in the paper's channels. Raises `NotMeasurableError`, saying what to scan, if no reference serves.
    """
    reference, session = scene.reference, scene.session
    if reference is None:
        raise NotMeasurableError(f"There is no high-dose reference. Scan {_HOW}, and make them the reference.")
    if reference.scanner.key != session.scanner.key:
        raise NotMeasurableError(f"The reference is from {reference.scanner.key} and is not used. Scan {_HOW} here.")
    if not reference.serves(session.protocol):
        differences = "; ".join(reference.protocol.without_dose().differences(session.protocol.without_dose()))
        raise NotMeasurableError(
            f"The reference is from another protocol ({differences}) and is not used. Scan {_HOW}."
        )
    variances = {rod.rod.name: rod.covariances[0].diagonal() for rod in samples.rods}
    served = {
        signal.target: (signal, float(np.mean(signal.variance / variances[signal.target])))
        for signal in reference.signals
        if signal.target in variances and signal.patch_hu.shape == samples.kernels.shape[1:]
    }
    ratios = [ratio * signal.independent_rois / (1 + PATTERN_SHARE) for signal, ratio in served.values()]
    if ratios and np.median(ratios) > _MOST_VARIANCE:
        raise NotMeasurableError(
            f"The reference is too noisy and is not used: its images have {math.sqrt(np.median(ratios)):.0%} of the "
            f"noise of these. Scan {_HOW}."
        )
    return served


def _rod_signal(survey: Survey, rod: RodSamples) -> RodSignal:
    roi = roi_grid(survey.section.grid)
    patches = (survey.patch(site) for site in rod.sites)
    return RodSignal(
        target=rod.rod.name,
        patch_hu=np.mean([shifted(roi, patch.hu, -patch.offset_mm) for patch in patches], axis=0, dtype=np.float32),
        variance=rod.covariances[0].diagonal() * (1 + PATTERN_SHARE) / rod.independent,
        independent_rois=rod.independent,
    )


def _snr(samples: Samples, rod: RodSamples, signal: RodSignal) -> float:
    own = Signal(outputs=samples.outputs_of(signal.patch_hu), noise_ratio=(1 + PATTERN_SHARE) / rod.independent)
    return hotelling(own, own.outputs, rod.covariances, rod.independent).predicted.value / math.sqrt(own.noise_ratio)
