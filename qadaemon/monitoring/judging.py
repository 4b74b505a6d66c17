"""From one session's measurements, and what came before them, to its verdict."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from qadaemon.model.judgement import Check, Judgement, Level, Limits, Status, TrendKey, Verdict
from qadaemon.model.results import Measurement, SessionResult
from qadaemon.monitoring.baseline import FORMED, Sample, standard_error
from qadaemon.monitoring.drift import WINDOW, Chart, find_drift
from qadaemon.monitoring.rules import Policy, Rule, Sign, policy_of, rules_for
from qadaemon.monitoring.wording import describe

_CHANCE_SD = 3.5
_NO_REFERENCE = "These scans show no low-contrast rods, so they are no reference. For QC, send them as routine scans."


@dataclass(frozen=True, slots=True, kw_only=True)
class Past:
    """A trend before the session in question."""

    level: Level
    recent: Sequence[Sample]
    """The newest samples of the baseline's period, oldest first."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Concern:
    """A check that breaches a limit or is drifting."""

    check: Check
    text: str
    sign_of: Sign

    @property
    def lingering(self) -> bool:
        """Whether it is only a drift flag that has not yet fallen, the value being over half way back."""
        check = self.check
        if check.drift is None or check.baseline is None or check.status in ("warn", "fail"):
            return False
        return abs(check.measurement.value - check.baseline) < abs(check.drift.level - check.baseline) / 2


def judge(
    result: SessionResult,
    rules: Iterable[Rule],
    *,
    scanner_name: str = "",
    pasts: Mapping[TrendKey, Past] | None = None,
    wrong_protocol: str = "",
) -> Judgement:
    """Judge a session. Without ``pasts``, only the fixed limits apply."""
    unjudged = tuple(Check(measurement=measurement) for measurement in result.measurements)
    if result.phantom is None:
        return Judgement(verdict="unrecognised", reasons=result.notes or ("No known phantom is in these images.",))
    if result.role == "reference":
        reasons = result.rescan or (() if result.reference else (_NO_REFERENCE,))
        return Judgement(verdict="rescan" if reasons else "reference", reasons=reasons, checks=unjudged)
    rules = rules_for(rules, result, scanner_name)
    checks = _checks(result, rules, (pasts or {}) if result.joins_trends else {})
    rescan = result.rescan or (() if checks else ("Nothing could be measured in these images.",))
    statuses = {check.status for check in checks}
    holds: dict[Verdict, object] = {
        "rescan": rescan,
        "fail": "fail" in statuses,
        "protocol": wrong_protocol,
        "warn": "warn" in statuses,
        "drift": any(check.drift for check in checks),
        "pass": True,
    }
    verdict = next(verdict for verdict, found in holds.items() if found)
    texts = [concern.text for concern in concerns(checks, rules)]
    return Judgement(verdict=verdict, reasons=(*rescan, *filter(None, [wrong_protocol]), *texts), checks=checks)


def concerns(checks: Sequence[Check], rules: Sequence[Rule]) -> list[Concern]:
    """What is wrong, worst first, and causes (such as noise) before their effects (such as detectability)."""
    methods = Counter((check.measurement.metric, check.measurement.target) for check in checks)
    found = []
    for check in checks:
        if check.drift or check.status in ("warn", "fail"):
            key = TrendKey.of(check.measurement)
            policy = policy_of(rules, key)
            text = describe(check, as_percent=bool(policy.floor_percent), with_method=methods[key[:2]] > 1)
            if policy.sign_of == "artefact" or not check.measurement.trended:
                text = f"{text} {check.measurement.note}".strip()
            # A new kernel breaches the noise limit sessions before its texture is confirmed as drift.
            retextured = policy.sign_of == "noise" and any(_texture_moved(other, rules) for other in checks)
            found.append(Concern(check=check, text=text, sign_of="texture" if retextured else policy.sign_of))
    return sorted(found, key=lambda concern: (concern.check.status != "fail", get_args(Sign).index(concern.sign_of)))


def _texture_moved(check: Check, rules: Sequence[Rule]) -> bool:
    measured = check.measurement
    if check.baseline is None or not measured.headline:
        return False
    policy = policy_of(rules, TrendKey.of(measured))
    chance = _CHANCE_SD * standard_error(measured.low, measured.high)
    return policy.sign_of == "texture" and abs(measured.value - check.baseline) > max(
        chance, policy.floor_at(check.baseline)
    )


def _checks(result: SessionResult, rules: Sequence[Rule], pasts: Mapping[TrendKey, Past]) -> tuple[Check, ...]:
    checks: list[Check] = []
    charts: dict[int, Chart] = {}
    siblings = Counter(measurement.metric for measurement in result.measurements)
    keys = [TrendKey.of(measurement) for measurement in result.measurements]
    names = {key[:3] for key, measurement in zip(keys, result.measurements, strict=True) if measurement.trended}
    for key, measurement in zip(keys, result.measurements, strict=True):
        policy = policy_of(rules, key).about(result.protocol.thickness_mm)
        past = pasts.get(key) if measurement.trended else None
        delegated = (policy.judged_on, key.target, key.method) in names
        if past and past.level.sessions >= FORMED and policy.drift != "off" and not delegated:
            error = standard_error(measurement.low, measurement.high)
            today = Sample(0, result.acquired_at.timestamp(), measurement.value, error)
            charts[len(checks)] = Chart(
                samples=[*past.recent, today][-WINDOW:],
                level=past.level,
                policy=policy,
                siblings=siblings[key.metric],
            )
        checks.append(_check(measurement, policy, past.level if past else None))
    for index, drift in zip(charts, find_drift(list(charts.values())), strict=True):
        if drift:
            checks[index] = replace(checks[index], drift=drift)
    return tuple(checks)


def _check(measurement: Measurement, policy: Policy, level: Level | None) -> Check:
    centre = level.centre if level else None
    limits = policy.limits(centre)
    if level and limits and _status(measurement.value, limits) != "pass":
        # A faint insert's TTF can stray 15% from its baseline by chance. That must fail no scanner.
        error = standard_error(measurement.low, measurement.high)
        chance = _CHANCE_SD * math.hypot(error, level.typical_error / math.sqrt(level.sessions))
        if abs(measurement.value - level.centre) < chance:
            limits = policy.limits(centre, at_least=chance)
    status = _status(measurement.value, limits) if limits else None
    return Check(measurement=measurement, status=status, limits=limits, baseline=centre)


def _status(value: float, limits: Limits) -> Status:
    def outside(low: float | None, high: float | None) -> bool:
        return (low is not None and value < low) or (high is not None and value > high)

    if outside(limits.fail_low, limits.fail_high):
        return "fail"
    return "warn" if outside(limits.warn_low, limits.warn_high) else "pass"
