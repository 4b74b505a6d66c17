from dataclasses import replace

import pytest

from qadaemon.model.judgement import Level, TrendKey
from qadaemon.monitoring.baseline import Sample
from qadaemon.monitoring.judging import Past, judge
from qadaemon.monitoring.rules import Rule
from qadaemon.settings.config import Config, load_rules
from tests.monitoring.results import PROTOCOL, measured, on, result

RULES = load_rules(Config())


def past(measurement, centre, *, sd=0.0, recent=(), error=0.0):
    samples = [Sample(day, on(day - len(recent)).timestamp(), value, error) for day, value in enumerate(recent)]
    level = Level(centre=centre, sd=sd, sessions=30, typical_error=error)
    return {TrendKey.of(measurement): Past(level=level, recent=samples)}


def check(measurement, *, rules=RULES, pasts=None, **fields):
    return judge(result(measurements=(measurement,), **fields), rules, scanner_name="CT 1", pasts=pasts).checks[0]


@pytest.mark.parametrize(("water", "verdict"), [(0, "pass"), (5, "pass"), (-5, "pass"), (5.01, "fail"), (-6, "fail")])
def test_fixed_limits_apply_with_no_history(water, verdict):
    assert judge(result(water=water), RULES).verdict == verdict


def test_a_reason_gives_the_value_and_the_limit():
    assert judge(result(water=-6.5), RULES).reasons == ("CT number (water) is -6.5 HU: under the fail limit of -5 HU.",)


def test_the_reason_says_why_a_value_may_not_be_trusted():
    water = replace(measured("ct_number", -6.5, "water"), trended=False, note="Near a face.")

    assert judge(result(measurements=(water,)), RULES).reasons[0].endswith("of -5 HU. Near a face.")


@pytest.mark.parametrize(("noise", "status"), [(5.49, "pass"), (5.51, "warn"), (4.49, "warn"), (6.26, "fail")])
def test_relative_limits_count_from_the_baseline(noise, status):
    measurement = measured("noise_sd", noise)
    assert check(measurement, pasts=past(measurement, 5.0)).status == status
    assert check(measurement).status is None


def test_an_imprecise_value_does_not_fail_by_chance_but_a_real_loss_does():
    def ttf(value):
        return measured("ttf50", value, "acrylic").within(0.07)

    assert check(ttf(0.29), pasts=past(ttf(0.4), 0.4, error=0.035)).status == "pass"
    assert check(ttf(0.2), pasts=past(ttf(0.4), 0.4, error=0.035)).status == "fail"


def test_acr_ranges_hold_only_near_120_kv():
    bone = measured("ct_number", 1250, "bone")
    assert check(bone, phantom="acr-464").status == "fail"
    assert check(bone, phantom="acr-464", protocol=replace(PROTOCOL, kv=80)).status is None


def test_slice_width_is_judged_from_its_nominal_value():
    width = measured("slice_width", 6.6, "ramps")
    assert (check(width).status, check(width).limits.fail_high) == ("fail", 6.5)
    assert check(width, protocol=replace(PROTOCOL, thickness_mm=None)).status is None


def test_a_site_overrides_one_key_for_one_scanner():
    water = measured("ct_number", 4.0, "water")
    own = check(water, rules=(*RULES, Rule(metric="ct_number", scanners=("CT 1",), fail_above=3, source="Maker")))
    assert (own.status, own.limits.fail_low, own.limits.fail_high) == ("fail", -5, 3)
    assert "Maker" in own.limits.source
    assert check(water, rules=(*RULES, Rule(metric="ct_number", scanners=("CT 2",), fail_above=3))).status == "pass"


def test_a_site_percentage_does_not_inherit_the_default_amount():
    ttf = measured("ttf50", 0.37, "edge")
    assert check(ttf, rules=(*RULES, Rule(metric="ttf50", fail_percent=5)), pasts=past(ttf, 0.4)).status == "fail"


def test_every_default_limit_names_its_source():
    limiting = [
        rule
        for rule in RULES
        if any(
            getattr(rule, key) not in (None, float("inf"))
            for key in rule.__struct_fields__
            if key.startswith(("warn_", "fail_"))
        )
    ]
    assert limiting
    assert all(any(mark in rule.source for mark in ("second-hand", "unverified", "qadaemon")) for rule in limiting)


def test_an_unknown_metric_has_no_limit_but_can_drift():
    novel = measured("novel", 13.0)
    found = check(novel, pasts=past(novel, 10.0, sd=0.1, recent=[10] * 10 + [13] * 4))
    assert (found.status, found.drift.level, found.drift.since) == (None, 13.0, on(-4))


def test_a_saturated_auc_is_judged_on_its_dprime():
    auc, dprime = measured("auc", 0.9, "5mm_7HU"), measured("dprime", 1.8, "5mm_7HU")
    pasts = past(auc, 0.99, recent=[0.9] * 5) | past(dprime, 3.3, recent=[1.8] * 5)
    checks = judge(result(measurements=(auc, dprime)), RULES, pasts=pasts).checks
    assert [each.drift is not None for each in checks] == [False, True]
    assert check(auc, pasts=pasts).drift


@pytest.mark.parametrize("fields", [{"untrended": "Lossy compression."}, {"rescan": ("Off centre.",)}])
def test_a_session_off_the_trends_meets_only_fixed_limits(fields):
    noise = measured("noise_sd", 9.0)
    found = check(noise, pasts=past(noise, 5.0, recent=[9] * 5), **fields)
    assert (found.status, found.drift) == (None, None)


def test_a_value_short_of_its_protocol_is_not_judged_for_drift():
    short = measured("dprime", 1.0, trended=False)
    assert check(short, pasts=past(short, 2.0, recent=[1] * 9)).drift is None


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"phantom": None, "measurements": ()}, "unrecognised"),
        ({"role": "reference", "water": 30, "reference": object()}, "reference"),
        ({"role": "reference"}, "rescan"),
        ({"rescan": ("The rods were not found.",)}, "rescan"),
        ({"measurements": ()}, "rescan"),
    ],
)
def test_what_is_no_qc_result_is_never_a_pass(fields, verdict):
    assert judge(result(**fields), RULES).verdict == verdict
