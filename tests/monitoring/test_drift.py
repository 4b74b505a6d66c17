import numpy as np
import pytest

from qadaemon.model.judgement import Level
from qadaemon.monitoring.baseline import Sample, automatic_level, chosen_level
from qadaemon.monitoring.causes import likely_causes
from qadaemon.monitoring.drift import ALLOWANCE, Chart, change_point, find_drift
from qadaemon.monitoring.rules import Policy
from tests.monitoring.results import on

# So many sessions that the chart's SD is the baseline's.
UNIT = Level(centre=0.0, sd=1.0, sessions=10**12)


def samples(values, error=0.0):
    return [Sample(day, on(day).timestamp(), value, error) for day, value in enumerate(values)]


def drift(values, *, error=0.0, siblings=1, **policy):
    return find_drift([Chart(samples=samples(values, error), level=UNIT, policy=Policy(**policy), siblings=siblings)])[
        0
    ]


@pytest.mark.parametrize("shift", [2.5, 3.0, -4.0])
def test_a_step_is_flagged_when_the_sum_of_its_excess_reaches_the_evidence(shift):
    needed = int(np.ceil(8 / (abs(shift) - ALLOWANCE)))
    assert drift([0] * 9 + [shift] * (needed - 1)) is None
    found = drift([0] * 9 + [shift] * needed)
    assert (found.since, found.level) == (on(9), shift)


def test_one_wild_value_is_never_drift():
    assert drift([0, 0, 1000], evidence=4.3) is None
    assert drift([0, 1000, 1000], evidence=4.3)


def test_a_change_under_the_floor_is_not_drift_however_long_it_lasts():
    assert drift([2.5] * 60, floor=2.9) is None
    assert drift([2.5] * 60, floor=2.4)


def test_the_flag_falls_soon_after_a_long_fault_is_mended():
    assert drift([50] * 40 + [0]) is not None
    assert drift([50] * 40 + [0] * 3) is None


def test_wide_intervals_and_many_siblings_need_more_sessions():
    assert drift([4] * 4)
    assert drift([4] * 4, error=2.0) is None
    assert drift([4] * 4, siblings=20) is None


def test_only_the_direction_that_matters_is_flagged():
    assert drift([-4] * 9, drift="up") is None
    assert drift([4] * 9, drift="up")


def test_the_start_of_a_ramp_is_found_in_noise():
    rng, day = np.random.default_rng(0), np.arange(60)
    starts = [change_point(0.1 * (day - 24).clip(0) + rng.standard_normal(60)) for _ in range(200)]
    # Where the sum last left zero would be some 15 days late.
    assert np.median(starts) == pytest.approx(25, abs=4)


def test_a_baseline_is_the_mean_and_sd_of_its_first_thirty_sessions():
    values = np.random.default_rng(1).normal(5, 0.05, 30)
    level = automatic_level(samples([*values, 9, 9, 9]))
    assert (level.centre, level.sd, level.sessions) == pytest.approx((values.mean(), values.std(ddof=1), 30))


def test_a_wild_value_does_not_shape_the_baseline():
    values = np.random.default_rng(1).normal(5, 0.05, 9)
    assert automatic_level(samples([50, *values])).centre == pytest.approx(values.mean())


def test_a_change_that_is_still_being_confirmed_does_not_join_the_baseline():
    found = samples([0.0] * 12 + [1.0] * 9)
    found[14:] = [sample._replace(flagged=True) for sample in found[14:]]
    assert automatic_level(found).centre == 0


def test_chosen_sessions_alone_set_the_centre():
    level = chosen_level(samples([4.0, 6.0]), samples([7.0, 8.0] * 9))
    assert (level.centre, level.sessions) == (5.0, 10)


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ({("noise", True), ("detectability", False)}, ["lower tube output"]),
        ({("noise", False)}, ["higher tube output"]),
        ({("noise", True), ("texture", True)}, ["kernel or reconstruction software"]),
        ({("artefact", True), ("uniformity", True)}, ["detector"]),
        ({("ct-number", True), ("noise", True)}, ["tube output", "calibration"]),
        ({("", True)}, []),
    ],
)
def test_the_pattern_suggests_the_cause(pattern, words):
    assert all(word in cause for word, cause in zip(words, likely_causes(pattern), strict=True))
