import numpy as np
import pytest
from scipy import stats

from qadaemon.metrics.noninferiority import Dprimes, geometric_ratio, matching_dose, outcome, shortfall_p_value
from qadaemon.model.comparison import Bounded


def independent(values, relative_error):
    values = np.array(values, dtype=float)
    return Dprimes(values=values, covariance=np.diag((values * relative_error) ** 2), degrees=1e6)


def one_of(size, index):
    return np.arange(size) == index


def test_the_ratio_is_a_geometric_mean_with_one_sided_bounds():
    before = np.array([True, True, False, False])

    ratio = geometric_ratio(independent([1, 2, 2, 16], 0.05), before, ~before)

    assert ratio.value == pytest.approx(4)
    assert (ratio.low, ratio.high) == pytest.approx(4 * np.exp(np.array([-1, 1]) * 1.64485 * 0.05), rel=1e-4)


def test_a_vanished_rod_is_tested_without_its_logarithm():
    dprimes = Dprimes(values=np.array([2.0, -0.05]), covariance=np.eye(2) * 0.25, degrees=20)

    p_value = shortfall_p_value(dprimes, one_of(2, 0), one_of(2, 1), 0.9)

    assert p_value == pytest.approx(stats.t.cdf(-1.85 / (0.5 * np.sqrt(1.81)), 20))


@pytest.mark.parametrize(
    ("low", "high", "a_rod_is_worse", "verdict"),
    [
        (0.80, 0.89, False, "worse"),
        (1.10, 1.20, True, "worse"),
        (1.06, 1.20, False, "better"),
        (1.04, 1.20, False, "non-inferior"),
        (0.91, 0.99, False, "non-inferior"),
        (0.85, 1.30, False, "inconclusive"),
    ],
)
def test_the_verdict_follows_the_bounds(low, high, a_rod_is_worse, verdict):
    assert outcome(Bounded((low + high) / 2, low, high), 0.9, a_rod_is_worse=a_rod_is_worse) == verdict


def test_one_dose_follows_the_square_root_law():
    dose = matching_dose(independent([2, 2.5], 0.02), one_of(2, 0), [one_of(2, 1)], np.array([10.0]))

    reach = np.exp(2 * 1.96 * 0.02 * np.sqrt(2))
    assert dose.value == pytest.approx(10 / 1.25**2)
    assert (dose.low, dose.high) == pytest.approx((6.4 / reach, 6.4 * reach), rel=0.01)


def test_several_doses_follow_their_own_curve():
    doses = np.array([2.0, 4.0, 16.0])
    dprimes = independent([6**0.3, *doses**0.3], 0.001)

    dose = matching_dose(dprimes, one_of(4, 0), [one_of(4, index) for index in (1, 2, 3)], doses)

    assert dose.value == pytest.approx(6)
