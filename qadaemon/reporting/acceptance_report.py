"""An acceptance test as blocks and as JSON, for its PDF, its page and ``qadaemon compare``."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import tzinfo

from qadaemon import __version__
from qadaemon.model.comparison import Arm, Bounded, Comparison, Difference, Outcome
from qadaemon.monitoring.wording import trend_name
from qadaemon.reporting import words
from qadaemon.reporting.acceptance_plots import acceptance_plots
from qadaemon.reporting.blocks import Badge, Banner, Block, Cell, Figures, Heading, Report, Signature, Table, Text
from qadaemon.reporting.records import Record, iso

OUTCOMES: dict[Outcome, Badge] = {
    "better": Badge("good", "Better"),
    "non-inferior": Badge("good", "Non-inferior"),
    "worse": Badge("bad", "Worse"),
    "inconclusive": Badge("warn", "Inconclusive"),
}
_BASIS = {
    "square-root": "From one dose, by the square-root law, which a nonlinear reconstruction need not obey.",
    "interpolated": "Interpolated between AFTER's doses.",
    "extrapolated": "Extrapolated beyond AFTER's doses by the square-root law; scan at that dose to confirm it.",
}
_BESIDE = ("noise_sd", "nps_fav", "ct_number", "uniformity", "ttf50")
_METHOD = (
    "Each side's d′ is that of the channelised Hotelling observer with ten difference-of-Gaussian channels (method "
    "pooled), with the signal and the noise measured in that side's own images. The verdict rests on the geometric "
    "mean over rods of AFTER's d′ over BEFORE's, with one-sided 95% bounds. Worse: the upper bound is below "
    "{least:.0%}, overall or for one rod after Holm's correction. Else better: the lower bound is above 105%. Else "
    "non-inferior: it is above {least:.0%}. Else inconclusive. The observer detects a known disc on a uniform "
    "background; it does not judge anatomy or artefacts. Analysed by qadaemon {version}."
)


def comparison_record(comparison: Comparison) -> Record:
    """What ``compare --json`` prints."""
    reduction = comparison.dose_reduction
    saving = asdict(reduction.percent) if reduction else dict.fromkeys(("value", "low", "high"))
    return {
        "verdict": comparison.verdict,
        "reason": comparison.reason,
        "paired": comparison.paired,
        "margin_percent": comparison.margin_percent,
        "ratio": comparison.ratio and asdict(comparison.ratio),
        "rods": [{"target": rod.target, **asdict(rod.ratio), "worse": rod.worse} for rod in comparison.rods],
        "dose_reduction_percent": saving | {"method": reduction and reduction.method},
        "more_scans": comparison.more_scans,
        "dose_unit": comparison.dose_unit,
        "before": [_arm_record(arm) for arm in comparison.before],
        "after": [_arm_record(arm) for arm in comparison.after],
        "differences": [asdict(difference) for difference in comparison.differences],
        "notes": list(comparison.notes),
    }


def summary_blocks(comparison: Comparison) -> Iterator[Block]:
    """The verdict, each rod, and the conventional figures."""
    badge = OUTCOMES[comparison.verdict]
    pairing = "paired reconstructions of the same raw scans" if comparison.paired else "independent scans"
    design = f"Margin {comparison.margin_percent:g}% of d′; {pairing}."
    yield Banner(badge.tone, badge.text, [comparison.reason, *_saving(comparison), design, *comparison.notes])
    if comparison.rods:
        rows: list[tuple[Cell, ...]] = [
            (
                Badge("bad", f"{rod.target}, worse alone") if rod.worse else rod.target,
                f"{rod.ratio.value:.1%}",
                f"{rod.ratio.low:.1%} to {rod.ratio.high:.1%}",
            )
            for rod in comparison.rods
        ]
        yield Table(("Rod", "d′ ratio", "One-sided 95% bounds"), rows, numeric=(1, 2))
    before, after = comparison.judged[-1]
    yield Heading(f"At {_dose(comparison, before)}" + (f" and {_dose(comparison, after)}" * _differ(comparison)))
    shown = [d for d in comparison.differences if d.dose_before == before.dose and _is_shown(d, bool(comparison.rods))]
    yield Table(("Measurement", "Method", "Before", "After", "Change", "Unit"), [*map(_row, shown)], numeric=(2, 3, 4))


def evidence_blocks(comparison: Comparison, zone: tzinfo) -> Iterator[Block]:
    """The protocols, images, curves and method."""
    yield Heading("Scans")
    yield _protocols(comparison, zone)
    yield Heading("Images, both sides in one window")
    yield Figures(comparison.pictures)
    yield Heading("Curves")
    yield Figures(list(acceptance_plots(comparison)))
    yield Heading("Method")
    yield Text(_METHOD.format(least=1 - comparison.margin_percent / 100, version=__version__), muted=True)


def acceptance_report(comparison: Comparison, scanner: str, zone: tzinfo, *, simulated: bool) -> Report:
    """The whole test, to sign and file."""
    return Report(
        title="Acceptance test of a reconstruction",
        subtitle=f"{scanner} · {words.day(comparison.after[-1].acquired_at, zone)}",
        blocks=[*summary_blocks(comparison), *evidence_blocks(comparison, zone), Signature()],
        simulated=simulated,
    )


def _saving(comparison: Comparison) -> Iterator[str]:
    if reduction := comparison.dose_reduction:
        start = f", from {reduction.from_dose:.3g} {comparison.dose_unit}" if comparison.dose_unit else ""
        yield f"Dose reduction at equal detectability{start}: {_percent(reduction.percent)}. {_BASIS[reduction.method]}"


def _percent(percent: Bounded) -> str:
    text = f"{percent.value:z.0f}% (95% interval {percent.low:z.0f}% to {percent.high:z.0f}%)".replace("-", "−")
    return text + (", so AFTER needs more dose" if percent.high < 0 else "")


def _differ(comparison: Comparison) -> bool:
    before, after = comparison.judged[-1]
    return _dose(comparison, before) != _dose(comparison, after)


def _dose(comparison: Comparison, arm: Arm) -> str:
    return f"{arm.dose:.3g} {comparison.dose_unit}" if comparison.dose_unit else "an unstated dose"


def _is_shown(difference: Difference, with_rods: bool) -> bool:
    if difference.metric == "dprime":
        return difference.method == ("pooled" if with_rods else "npw")
    if difference.metric in ("auc", "eauc"):
        return difference.method in ("hl-cho", "hl-cslo") or (difference.target, difference.method) == ("all", "pooled")
    return difference.metric in _BESIDE


def _row(each: Difference) -> tuple[str, ...]:
    numbers = (words.number(value, each.unit, like=each.before) for value in (each.before, each.after, each.difference))
    return trend_name(each.metric, each.target), each.method, *numbers, each.unit


def _protocols(comparison: Comparison, zone: tzinfo) -> Table:
    def described(arms: tuple[Arm, ...]) -> dict[str, str]:
        last = arms[-1]
        return {
            "Scanner": last.scanner.key,
            "Software": last.software,
            "Acquired": words.moment(last.acquired_at, zone),
            "Phantom": last.phantom,
            **{name.capitalize(): value for name, value in last.protocol.without_dose().settings().items()},
            "Doses": ", ".join(_dose(comparison, arm) for arm in arms),
            "Scans × images": ", ".join(f"{arm.scans} × {arm.images / arm.scans:.3g}" for arm in arms),
        }

    before, after = described(comparison.before), described(comparison.after)
    rows = [(name, before.get(name, ""), after.get(name, "")) for name in before | after]
    return Table(("", "Before", "After"), rows, wide=None)


def _arm_record(arm: Arm) -> Record:
    names = ("phantom", "software", "dose", "scans", "images")
    described = {"scanner": arm.scanner.key, "acquired_at": iso(arm.acquired_at, None), "protocol": arm.protocol.label}
    return described | {name: getattr(arm, name) for name in names} | {"measurements": [*map(asdict, arm.measurements)]}
