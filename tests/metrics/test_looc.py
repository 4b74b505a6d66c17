import numpy as np
import pytest
from scipy.stats import multivariate_normal

from benchmarks.rod_trials import CENTRED
from qadaemon.metrics.looc import leave_one_out_covariance, leave_one_out_likelihoods


def mixed(alpha, own, common):
    return alpha[0] * np.diag(np.diag(own)) + alpha[1] * own + alpha[2] * common + alpha[3] * np.diag(np.diag(common))


def likelihood_as_printed(samples, alpha, i):
    """Eqs. 23 to 28, one sample at a time."""
    others = sum(np.cov(each.T) for j, each in enumerate(samples) if j != i)
    total = 0
    for k, left_out in enumerate(samples[i]):
        rest = np.delete(samples[i], k, axis=0)
        covariance = mixed(alpha, np.cov(rest.T), (others + np.cov(rest.T)) / len(samples))
        total += multivariate_normal(rest.mean(axis=0), covariance).logpdf(left_out)
    return total / len(samples[i])


def test_the_fast_form_equals_the_papers_equations_on_ill_conditioned_channels():
    rng = np.random.default_rng(0)
    samples, mixtures = CENTRED.draw(20, rng)[:3] + CENTRED.signals[:3, None], rng.dirichlet(np.ones(4), 12)
    expected = np.array([[likelihood_as_printed(samples, alpha, i) for i in range(3)] for alpha in mixtures])
    covariances = [np.cov(each.T) for each in samples]
    best = mixtures[expected.argmax(axis=0)]
    chosen = [mixed(alpha, own, np.mean(covariances, axis=0)) for alpha, own in zip(best, covariances, strict=True)]

    likelihoods = leave_one_out_likelihoods(samples, mixtures)

    assert likelihoods - likelihoods[0, 0] == pytest.approx(expected - expected[0, 0], abs=1e-3)
    assert leave_one_out_covariance(samples, mixtures) == pytest.approx(np.mean(chosen, axis=0), rel=1e-9)
