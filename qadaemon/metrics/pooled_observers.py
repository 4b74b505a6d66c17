"""The fully trained CHO and CSLO, from a covariance pooled over the background and a signal known beforehand."""

import math
from dataclasses import dataclass

import numpy as np

from qadaemon.metrics.channel_noise import PATTERN_SHARE
from qadaemon.metrics.roc import Estimate, placements, roc_curve
from qadaemon.metrics.shuffled_observers import Estimation, scanning_scores
from qadaemon.model.arrays import Floats

_DRAWS = 16384


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Signal:
    """A rod's expected channel outputs."""

    outputs: Floats
    noise_ratio: float = 0.0
    """Their variance over that of one image under test; zero for a computed signal."""

    @property
    def is_measured(self) -> bool:
        return self.noise_ratio > 0


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Hotelling:
    """One rod's detectability."""

    template: Floats
    """Scaled so that its response to the background has unit SD."""
    pooled: Estimate
    predicted: Estimate
    gain: Estimate
    noise_error: float
    """The relative standard error that the covariance gives to either d′."""


def hotelling(
    signal: Signal, mean: Floats, covariances: Floats, independent: float, internal_noise: float = 0.0
) -> Hotelling:
    """Apply w = K⁻¹s to today's mean rod outputs (``pooled``) and to the signal itself (``predicted``).

    Noise in s lengthens it by tr(K⁻¹ cov s) in d′², and by two noise variances more because its place was fitted;
    both are taken off. The bias and error from noise in K come from the jackknife.

    Parameters
    ----------
    covariances
        (1 + block, channel, channel): K from all of the background, then with each block left out.
    independent
        The effective number of ROIs in ``mean``.
    internal_noise
        Independent noise in each channel, as a fraction of that channel's variance.
    """
    inverses = np.linalg.inv(covariances * (1 + internal_noise * np.eye(len(mean))))
    templates = inverses @ signal.outputs
    excess = signal.noise_ratio * np.einsum("bij,bji->b", inverses, covariances) * (1 + 2 / len(mean))
    energies = templates @ signal.outputs
    expected = np.sqrt(np.maximum(energies - excess, energies / 4))
    predicted, pooled = _jackknifed(expected), _jackknifed(templates @ mean / expected)
    # The variance of one image's response, in the units of d′. Internal noise does not move the measured mean.
    spread = float(templates[0] @ covariances[0] @ templates[0] / expected[0] ** 2)
    of_mean, of_signal = spread * (1 + PATTERN_SHARE) / independent, spread * signal.noise_ratio
    gain = pooled.value / predicted.value
    return Hotelling(
        template=templates[0] / math.sqrt(energies[0]),
        pooled=Estimate(pooled.value, math.sqrt(of_mean + pooled.error**2)),
        predicted=Estimate(predicted.value, math.sqrt(of_signal + predicted.error**2)),
        gain=Estimate(gain, math.sqrt(of_mean + of_signal * gain**2) / predicted.value),
        noise_error=predicted.error / predicted.value,
    )


def pooled_cslo(
    signals: Floats, means: Floats, covariance: Floats, independent: Floats, noise_error: float
) -> Estimation:
    """The EAUC of Eq. 32's observer on Gaussian outputs about today's means, shaped (object, channel).

    It is integrated over fixed antithetic draws. The means carry 1/N of an image's noise already, so the draws about
    them carry the rest, and the area is unbiased. Its error follows from its gradient in each mean.
    """
    objects, channels = signals.shape
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    signals, means = signals @ whitening.T, means @ whitening.T
    draws = np.random.default_rng(0).standard_normal((objects, _DRAWS // objects // 2, channels))
    draws = np.concatenate([draws, -draws], axis=1)
    rest = np.sqrt(np.maximum(1 - 1 / independent, 0.5))[:, None]
    scores = scanning_scores(draws, means[:, None] + draws * rest[..., None], signals, np.eye(channels))
    placed = placements(*scores)
    gradients = np.einsum("od,odc->oc", placed.present.reshape(objects, -1), draws) / rest / len(placed.present)
    of_means = (1 + PATTERN_SHARE) * np.sum(gradients**2 / independent[:, None])
    error = math.sqrt(of_means + (np.sum(gradients * means) * noise_error) ** 2)
    return Estimation(area=placed.area, curve=roc_curve(*scores), error=error)


def _jackknifed(values: Floats) -> Estimate:
    whole, parts = values[0], values[1:]
    return Estimate(float(whole - (len(parts) - 1) * (parts.mean() - whole)), math.sqrt((len(parts) - 1) * parts.var()))
