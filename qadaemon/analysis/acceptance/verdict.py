"""From both sides' readings to a verdict and the dose saved."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from qadaemon.analysis.acceptance.pairing import Study, paired_images, scan_pairs, study_of
from qadaemon.analysis.acceptance.readings import Reading
from qadaemon.analysis.acceptance.sides import require_comparable
from qadaemon.analysis.pictures import grey_picture
from qadaemon.errors import InputError
from qadaemon.metrics import noninferiority
from qadaemon.model.comparison import Arm, Bounded, Comparison, Difference, DoseReduction, RodRatio
from qadaemon.model.pixels import centre_and_spread
from qadaemon.model.results import Picture

_SAME_DOSE = 0.05
"""Modulation makes repeats differ by a few percent."""
_LEAST_Z = 4.0
_MOST_SCANS = 200
_THICKER = 1.5
_NO_RODS = (
    "There are no low-contrast rods, so only the Fourier d′ is given. It takes the object's contrast for granted and "
    "cannot show that a reconstruction loses it. Scan a phantom with rods for a verdict."
)
_Pairs = list[tuple[Reading, Reading]]


def judge(before: Sequence[Reading], after: Sequence[Reading], margin_percent: float) -> Comparison:
    """Compare the sides at the doses that they share, or else AFTER's next lower dose with BEFORE's highest."""
    require_comparable(before[0], after[0])
    unit = next((unit for unit in before[0].doses if all(unit in each.doses for each in (*before, *after))), "")
    old, new = _by_dose("BEFORE", before, unit), _by_dose("AFTER", after, unit)
    pairs = _judged_pairs(old, new, unit)
    comparison = Comparison(
        verdict="inconclusive",
        reason=_NO_RODS,
        margin_percent=margin_percent,
        paired=all(paired_images(*pair).size for pair in pairs),
        dose_unit=unit,
        before=tuple(reading.arm for reading in old),
        after=tuple(reading.arm for reading in new),
        judged=tuple((first.arm, second.arm) for first, second in pairs),
        differences=tuple(each for first, second in pairs for each in _differences(first.arm, second.arm)),
        pictures=tuple(_pictures(*pairs[-1])),
        notes=tuple(_notes(*pairs[-1], unit)),
    )
    if not before[0].rods:
        return comparison
    targets = [target for target in before[0].rods if all(target in each.rods for each in (*old, *new))]
    if not targets:
        raise InputError("The sides have no rod in view in common. Use the same field of view for both.")
    decided = _decided(comparison, study_of(old, new, targets), pairs, new)
    thickening = min(_thickening(*pair, targets[0]) for pair in pairs)
    if thickening < _THICKER or decided.verdict == "worse":
        return decided
    why = (
        f"AFTER averages along z: by the noise that neighbours share, its slices are {thickening:.1f} times as thick "
        "as BEFORE's. Long rods gain from that and small lesions do not. Compare at equal measured slice width."
    )
    return replace(decided, verdict="inconclusive", reason=why, dose_reduction=None, more_scans=None)


def _thickening(before: Reading, after: Reading, target: str) -> float:
    """How many times as far along z AFTER's noise reaches. It shows only if both sides' slices are spaced alike."""
    steps = [np.diff(np.unique(each.z_keys)) for each in (before, after)]
    if not all(map(len, steps)) or abs(steps[0].min() - steps[1].min()) > 1:
        return 1.0
    old, new = (each.rods[target].responses.size / each.rods[target].independent for each in (before, after))
    return new / old


def _decided(comparison: Comparison, study: Study, pairs: _Pairs, after: list[Reading]) -> Comparison:
    least, dprimes = 1 - comparison.margin_percent / 100, study.dprimes
    seen = {target: [pair for pair in pairs if _is_seen(study, pair, target)] for target in study.targets}
    picks = {
        target: tuple(study.pick(list(side), [target]) for side in zip(*found, strict=True))
        for target, found in seen.items()
        if found
    }
    if not picks:
        return replace(comparison, reason="No rod stands clear of the noise. Scan at a higher dose, or more often.")
    worse = noninferiority.holm(
        np.array([noninferiority.shortfall_p_value(dprimes, a, b, least) for a, b in picks.values()])
    )
    rods = tuple(
        RodRatio(target=target, ratio=noninferiority.geometric_ratio(dprimes, *picks[target]), worse=bool(flag))
        for target, flag in zip(picks, worse, strict=True)
    )
    ratio = noninferiority.geometric_ratio(dprimes, *np.any(list(picks.values()), axis=0))
    verdict = noninferiority.outcome(ratio, least, a_rod_is_worse=bool(worse.any()))
    more = _more_scans(ratio, least, min(each.arm.scans for pair in pairs for each in pair))
    anchor = [pair for pair in pairs if any(pair in found for found in seen.values())][-1]
    unseen = [target for target in seen if target not in picks]
    decided = replace(
        comparison,
        verdict=verdict,
        ratio=ratio,
        rods=rods,
        dose_reduction=_dose_reduction(study, anchor[0], after, [target for target in picks if anchor in seen[target]]),
        more_scans=more if verdict == "inconclusive" else None,
        scan_pairs=scan_pairs(*anchor, list(picks)),
        notes=comparison.notes + ((f"Too faint on both sides to be judged: {', '.join(unseen)}.",) if unseen else ()),
    )
    return replace(decided, reason=_reason(decided, ratio, least))


def _by_dose(name: str, readings: Sequence[Reading], unit: str) -> list[Reading]:
    dosed = [replace(each, arm=replace(each.arm, dose=each.doses.get(unit, 1.0))) for each in readings]
    dosed.sort(key=lambda reading: reading.arm.dose)
    for lower, higher in pairwise(dosed):
        if _same_dose(lower, higher):
            times = " and ".join(f"{each.arm.acquired_at:%Y-%m-%d %H:%M %Z}" for each in (lower, higher))
            raise InputError(f"{name} holds two sessions at one dose ({times}). Give one session for each dose.")
    return dosed


def _same_dose(first: Reading, second: Reading) -> bool:
    return math.isclose(first.arm.dose, second.arm.dose, rel_tol=_SAME_DOSE)


def _judged_pairs(before: list[Reading], after: list[Reading], unit: str) -> _Pairs:
    if pairs := [(old, new) for old in before for new in after if _same_dose(old, new)]:
        return pairs
    if lower := [new for new in after if new.arm.dose < before[-1].arm.dose]:
        return [(before[-1], lower[-1])]
    raise InputError(
        f"AFTER was scanned at a higher dose ({after[0].arm.dose:.3g} {unit}) than BEFORE "
        f"({before[-1].arm.dose:.3g} {unit}), which would flatter it. Scan it at the same dose or less."
    )


def _is_seen(study: Study, pair: tuple[Reading, Reading], target: str) -> bool:
    """By the sides' mean, which is independent of their difference; or by one side alone if the other lost the rod."""
    both = study.pick(list(pair), [target])
    z = study.dprimes.values[both] / np.sqrt(study.dprimes.covariance.diagonal()[both])
    return bool(z.mean() > _LEAST_Z or z.max() > 1.5 * _LEAST_Z)


def _more_scans(ratio: Bounded, least: float, scans: int) -> int | None:
    needed = noninferiority.scans_to_decide(noninferiority.variance_between(ratio) * scans, ratio.value, least)
    return max(math.ceil(needed) - scans, 1) if needed < _MOST_SCANS else None


def _dose_reduction(study: Study, before: Reading, after: list[Reading], targets: list[str]) -> DoseReduction:
    doses = np.array([reading.arm.dose for reading in after])
    levels = [study.pick([reading], targets) for reading in after]
    dose = noninferiority.matching_dose(study.dprimes, study.pick([before], targets), levels, doses)
    within = doses[0] <= dose.value <= doses[-1]
    return DoseReduction(
        percent=Bounded(*(100 * (1 - needed / before.arm.dose) for needed in (dose.value, dose.high, dose.low))),
        method="square-root" if len(after) == 1 else "interpolated" if within else "extrapolated",
        from_dose=before.arm.dose,
    )


def _reason(comparison: Comparison, ratio: Bounded, least: float) -> str:
    found = f"AFTER has {ratio.value:.1%} of BEFORE's d′ (one-sided 95% bounds {ratio.low:.1%} and {ratio.high:.1%})."
    if comparison.verdict == "worse":
        rods = ", ".join(rod.target for rod in comparison.rods if rod.worse)
        return f"{found} {'The upper bound' if ratio.high < least else f'That of {rods}'} is below {least:.0%}."
    if comparison.verdict != "inconclusive":
        bar = noninferiority.BETTER_RATIO if comparison.verdict == "better" else least
        return f"{found} The lower bound is above {bar:.0%}."
    advice = (
        f"About {comparison.more_scans} more scans for each side and dose would probably decide it."
        if comparison.more_scans
        else f"Even {_MOST_SCANS} scans would probably not decide it."
    )
    pairing = "" if comparison.paired else " Reconstructing the same raw scans both ways needs far fewer."
    return f"{found} The bounds straddle {least:.0%}. {advice}{pairing}"


def _notes(before: Reading, after: Reading, unit: str) -> Iterator[str]:
    old, new = before.arm, after.arm
    if not unit:
        yield "The headers give no dose; it is taken to be the same on both sides."
    if not _same_dose(before, after):
        yield f"The verdict is for AFTER at {new.dose:.3g} {unit} against BEFORE at {old.dose:.3g} {unit}."
    if old.scanner.key != new.scanner.key:
        yield f"The scanners differ: {old.scanner.key} and {new.scanner.key}."
    if np.array_equal(before.section.hu[1], after.section.hu[1]):
        yield "BEFORE and AFTER hold the same images."


def _differences(before: Arm, after: Arm) -> Iterator[Difference]:
    news = {(m.metric, m.target, m.method): m.value for m in after.measurements}
    for old in before.measurements:
        if (new := news.get((old.metric, old.target, old.method))) is not None:
            yield Difference(
                metric=old.metric,
                target=old.target,
                method=old.method,
                unit=old.unit,
                dose_before=before.dose,
                dose_after=after.dose,
                before=old.value,
                after=new,
                difference=new - old.value,
            )


def _pictures(before: Reading, after: Reading) -> Iterator[Picture]:
    """One slice of each side, then each side's mean; both sides in BEFORE's window."""
    for index, what in enumerate(("one slice", "mean of {} images")):
        level_hu, noise_hu = centre_and_spread(before.section.hu[index][before.section.usable])
        reach_hu = max(3 * noise_hu, 15)
        window_hu = float(round(level_hu - reach_hu)), float(round(level_hu + reach_hu))
        for name, reading in (("BEFORE", before), ("AFTER", after)):
            grid, title = reading.section.grid, f"{name}, {what.format(reading.arm.images)}"
            size_mm = grid.columns * grid.dx_mm, grid.rows * grid.dy_mm
            yield grey_picture("module", title, reading.section.hu[index], window_hu, size_mm)
