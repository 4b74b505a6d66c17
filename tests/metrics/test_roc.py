import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri

from qadaemon.metrics.roc import FALSE_POSITIVE_FRACTIONS, placements, roc_curve


def test_eauc_and_its_variance_match_a_worked_example():
    placed = placements(np.array([0.1, 0.4, 0.6]), np.array([0.5, 0.6, 0.9, 0.3]), np.array([1.0, 1, 0, 1]))

    assert placed.area == pytest.approx(0.458333, abs=1e-6)
    assert placed.variance == pytest.approx(0.0671296, abs=1e-7)


@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=12),
    st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=12),
)
def test_sorting_gives_what_comparing_every_pair_gives(absent, cases):
    absent, (present, utility) = np.array(absent, dtype=float), np.array(cases, dtype=float).T
    wins = utility * (np.sign(present - absent[:, None]) + 1) / 2

    placed = placements(absent, present, utility)

    assert placed.absent == pytest.approx(wins.mean(axis=1))
    assert placed.present == pytest.approx(wins.mean(axis=0))


def test_gaussian_scores_give_the_binormal_curve():
    absent, present = np.random.default_rng(0).normal([[0], [1.5]], size=(2, 200_000))

    curve = roc_curve(absent, present)

    assert curve == pytest.approx(ndtr(1.5 + ndtri(FALSE_POSITIVE_FRACTIONS)), abs=0.015)
