import numpy as np
import pytest
from scipy.special import ndtr

from benchmarks.rod_trials import CENTRED
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.channel_noise import channel_noise
from qadaemon.metrics.pooled_observers import Signal, hotelling, pooled_cslo
from qadaemon.metrics.shuffled_observers import draw_shuffles, shuffled_cho, shuffled_cslo

TRUTH = CENTRED.with_noise(CENTRED.noise_for(0.85))


def pairs(count, rng, gain=1):
    return TRUTH.draw(count, rng), TRUTH.draw(count, rng) + gain * TRUTH.signals[:, None]


def test_well_trained_observers_reach_the_analytic_figures():
    rng = np.random.default_rng(0)
    absent, present = pairs(3000, rng)
    shuffles = draw_shuffles(np.zeros(3000, dtype=int), 0, rng, training=1500)[:4]

    detection, estimation = shuffled_cho(absent[0], present[0], shuffles), shuffled_cslo(absent, present, shuffles)

    assert detection.dprime.value == pytest.approx(TRUTH.dprimes[0], abs=3.5 * detection.dprime.error)
    assert detection.area == pytest.approx(TRUTH.aucs[0], abs=0.02)
    assert estimation.area == pytest.approx(TRUTH.eauc(), abs=3.5 * estimation.error)


def test_with_no_rods_the_observers_guess_at_the_papers_levels():
    rng = np.random.default_rng(1)
    absent, present = pairs(1000, rng, gain=0)
    shuffles = draw_shuffles(np.zeros(1000, dtype=int), 0, rng)

    assert shuffled_cho(absent[0], present[0], shuffles, TRUTH.signals[0]).area == pytest.approx(0.5, abs=0.045)
    assert shuffled_cslo(absent, present, shuffles, TRUTH.signals).area == pytest.approx(0.125, abs=0.015)


def test_slices_that_share_noise_stay_on_one_side_of_a_split():
    series = np.repeat([0, 1], 32)

    for shuffle in draw_shuffles(series, 2, np.random.default_rng(0)):
        tested = np.flatnonzero(shuffle.testing)[:, None]
        assert len(shuffle.training) == 20
        assert (np.abs(tested - shuffle.training)[series[tested] == series[shuffle.training]] > 2).all()
    with pytest.raises(NotMeasurableError, match="overlap"):
        draw_shuffles(np.zeros(40, dtype=int), 20, np.random.default_rng(0))


@pytest.mark.parametrize("scans", [1, 4])
def test_the_covariance_allows_for_shared_noise_fixed_pattern_and_radius(scans):
    rng = np.random.default_rng(2)
    windows_mm = rng.uniform(-50, 50, (4000, 2))
    white = rng.standard_normal((scans, 11, 4000, 3))
    noise = ((white[:, 1:] + white[:, :-1]) / np.sqrt(2)).reshape(-1, 4000, 3)
    outputs = noise * np.exp(-((windows_mm / 70) ** 2).sum(axis=1))[:, None] + rng.normal(0, 0.5, (4000, 3))
    scan = np.repeat(np.arange(scans), 10)

    found = channel_noise(outputs, windows_mm, np.array([[40.0, 0]]), scan, np.ones(5 * scans, dtype=bool))

    # Nine of each ten slices have a neighbour with a correlation of one half.
    assert (found.inflation, found.reach) == (pytest.approx(1.9, abs=0.06), 1)
    assert found.covariances[0, 0] / np.exp(-2 * (40 / 70) ** 2) == pytest.approx(np.eye(3), abs=0.04)


def test_internal_noise_in_independent_channels_divides_dprime_by_its_root():
    covariances, signal = np.tile(np.diag([1.0, 4.0]), (13, 1, 1)), np.array([3.0, 8.0])

    plain, noisy = (hotelling(Signal(outputs=signal), signal, covariances, 100, alpha) for alpha in (0, 3))

    assert (plain.pooled.value, noisy.pooled.value) == pytest.approx((5, 2.5))


def test_noise_in_the_reference_does_not_lengthen_the_prediction():
    covariances, signal = np.tile(np.eye(10), (13, 1, 1)), np.eye(10)[0]
    noisy = signal + np.random.default_rng(3).normal(0, 0.1, (1000, 10))

    found = [hotelling(Signal(outputs=each, noise_ratio=0.01), signal, covariances, 100) for each in noisy]

    # Uncorrected, they would be 1.045 and 0.955. The allowance for a fitted place, absent here, is 1%.
    assert np.mean([each.predicted.value for each in found]) == pytest.approx(0.985, abs=0.012)
    assert np.mean([each.pooled.value for each in found]) == pytest.approx(1.015, abs=0.012)


def test_pooled_eauc_of_one_object_is_its_auc():
    signals = np.array([[1.5, 0.0]])

    found = pooled_cslo(signals, signals, np.eye(2), np.array([1e9]), 0)

    assert found.area == pytest.approx(ndtr(1.5 / np.sqrt(2)), abs=0.005)
