"""One session as blocks, for its page, its PDF and ``qadaemon analyze``."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import tzinfo

from qadaemon.model.history import SessionSummary
from qadaemon.model.judgement import Check, Judgement
from qadaemon.model.phantom import Phantom
from qadaemon.model.results import Curve, Picture, SessionResult
from qadaemon.monitoring.wording import trend_name
from qadaemon.reporting import words
from qadaemon.reporting.blocks import Badge, Banner, Block, Cell, Facts, Figures, Heading, Table, Text
from qadaemon.reporting.plot import Layer, Line, Plot
from qadaemon.reporting.style import LOOKS, SERIES

_CURVE_TITLES = {
    "nps": "Radial NPS",
    "roc": "ROC",
    "eroc": "EROC",
    "ttf": "TTF",
    "mtf": "MTF",
    "slice-profile": "Slice profile",
    "nps_z": "NPS along z",
    "ring-limit": "Sensitivity to rings",
}
"""In the order in which they are shown. Any other kind follows, in capitals."""
_MOST_CURVES = len(SERIES)
_OBSERVED = ("auc", "eauc", "dprime")


def phantom_name(phantom: str | None, phantoms: Mapping[str, Phantom]) -> str:
    """A phantom's or a family's name in words. One whose file is gone keeps its ID."""
    if phantom is None:
        return "Not recognised"
    families = (f"{each.name.split()[0]}, model unknown" for each in phantoms.values() if each.family == phantom)
    return phantoms[phantom].name if phantom in phantoms else next(families, phantom)


def session_blocks(result: SessionResult, judgement: Judgement, baseline: Sequence[Curve] = ()) -> list[Block]:
    """Everything that follows the facts in a printed report."""
    headline, others = split_checks(judgement)
    blocks = [Heading("Main results"), *checks_blocks(headline)] if headline else []
    blocks += figure_blocks(result, baseline)
    if others:
        blocks += [Heading("Further results"), *checks_blocks(others)]
    if result.not_measured:
        blocks += [Heading("Not measured"), not_measured_table(result)]
    return blocks


def verdict_banner(result: SessionResult, judgement: Judgement) -> Banner:
    """The verdict with its reasons, and whatever else the analysis has to say."""
    badge = words.VERDICTS[judgement.verdict]
    lines = list(judgement.reasons)
    if judgement.verdict == "pass":
        if limited := sum(check.status is not None for check in judgement.checks):
            lines.append(f"{words.count(limited, 'result')} within limits.")
        elif all(check.baseline is None for check in judgement.checks):
            badge = Badge("info", "Measured")
            lines.append("No limit or baseline applies to these results.")
    lines += [
        line for line in (*result.rescan, *result.notes, result.untrended) if line and line not in " ".join(lines)
    ]
    return Banner(badge.tone, badge.text, lines)


def session_facts(result: SessionResult, zone: tzinfo, phantoms: Mapping[str, Phantom]) -> Facts:
    """What was scanned, when and how."""
    items: list[tuple[str, Cell]] = [
        ("Acquired", f"{words.moment(result.acquired_at, zone)} {result.acquired_at.astimezone(zone):%Z}"),
        ("Phantom", phantom_name(result.phantom, phantoms)),
        ("Images", f"{result.images} in {words.count(result.scans, 'scan')}"),
        ("Scanner", result.scanner.key),
        ("Scanner software", result.software or "Unstated"),
        *((name.capitalize(), value) for name, value in result.protocol.settings().items()),
    ]
    if pose := result.pose:
        place = f"x {pose.x_mm:z.1f}, y {pose.y_mm:z.1f} mm, roll {pose.roll_deg:z.1f}°".replace("-", "−")
        items.append(("Phantom position", place + (", end for end" if pose.mirrored else "")))
    return Facts(items)


def record_facts(summary: SessionSummary) -> list[tuple[str, Cell]]:
    """What a stored session has beside its images."""
    return [
        ("Analysed by", f"qadaemon {summary.qadaemon_version}"),
        ("Signed off by", summary.signed_by or "Nobody yet"),
    ]


def caveats(summary: SessionSummary) -> list[Banner]:
    """Why a stored session no longer counts, if it does not."""
    if summary.superseded:
        return [Banner("muted", "Superseded", ["This analysis is kept for the record, but no longer counts."])]
    if summary.excluded:
        return [Banner("muted", "Excluded from the baseline and the drift check", [summary.excluded])]
    return []


def split_checks(judgement: Judgement) -> tuple[list[Check], list[Check]]:
    """The checks to show first, and the rest. Whatever warns, fails or drifts is among the first."""
    first: list[Check] = []
    rest: list[Check] = []
    for check in judgement.checks:
        (first if check.measurement.headline or needs_attention(check) else rest).append(check)
    return first, rest


def needs_attention(check: Check) -> bool:
    """Whether a measurement warns, fails or drifts."""
    return bool(check.drift) or check.status in ("warn", "fail")


def checks_table(checks: Sequence[Check], *, brief: bool = False) -> Table:
    """One row a measurement, with no empty column. A brief table names a method only if it is an observer."""
    measurements = [check.measurement for check in checks]
    columns: dict[str, Sequence[Cell]] = {
        "Measurement": [
            trend_name(each.metric, each.target, each.method if brief and each.metric in _OBSERVED else "")
            for each in measurements
        ],
        "Method": [] if brief else [f"{each.method} v{each.version}".strip() for each in measurements],
        "Value": [words.number(each.value, each.unit) for each in measurements],
        "Unit": [each.unit for each in measurements],
        "95% interval": [words.interval(each) for each in measurements],
        "Baseline": [
            "" if check.baseline is None else words.number(check.baseline, check.measurement.unit) for check in checks
        ],
        "Limits (warning)": [words.limits_text(check.limits, check.measurement.unit) for check in checks],
        "Result": [words.check_badge(check) for check in checks],
    }
    header = [name for name, cells in columns.items() if any(cells)]
    numeric = [index for index, name in enumerate(header) if name not in ("Measurement", "Method", "Unit", "Result")]
    return Table(header, list(zip(*(columns[name] for name in header), strict=True)), numeric)


def remarks(checks: Sequence[Check]) -> list[str]:
    """The measurements' own notes, each said once."""
    about = defaultdict(list)
    for each in (check.measurement for check in checks):
        if note := each.note or ("" if each.trended else "Short of its method's protocol, so not judged for drift."):
            about[note].append(trend_name(each.metric, each.target, each.method))
    return [f"{names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {note}" for note, names in about.items()]


def checks_blocks(checks: Sequence[Check]) -> list[Block]:
    """The table, then its notes and the sources of its limits."""
    sources = dict.fromkeys(check.limits.source for check in checks if check.limits and check.limits.source)
    lines = remarks(checks) + ([f"Sources of limits: {'; '.join(sources)}"] if sources else [])
    return [checks_table(checks), *(Text(line, muted=True) for line in lines)]


def not_measured_table(result: SessionResult) -> Table:
    """What these images do not allow, one row a reason."""
    metrics = defaultdict(list)
    for entry in result.not_measured:
        metrics[entry.reason].append(trend_name(entry.metric, ""))
    return Table(
        ("Measurement", "Why"), [(", ".join(dict.fromkeys(names)), why) for why, names in metrics.items()], wide=1
    )


def figure_blocks(result: SessionResult, baseline: Sequence[Curve] = ()) -> list[Block]:
    """The pictures, then the curves over their baseline."""
    images = [picture for picture in result.pictures if picture.kind != "nps"]
    spectra: list[Plot | Picture] = [picture for picture in result.pictures if picture.kind == "nps"]
    spectra[:0] = curve_plots([curve for curve in result.curves if curve.kind == "nps"], baseline)
    others = curve_plots([curve for curve in result.curves if curve.kind != "nps"], baseline)
    sections = {
        "Images": Figures(sorted(images, key=lambda picture: picture.kind)),
        "Noise power spectrum": Figures(spectra, columns=3 if spectra[1:] else 2),
        "Curves": Figures(others),
    }
    return [block for title, figures in sections.items() if figures.items for block in (Heading(title), figures)]


def curve_plots(curves: Sequence[Curve], baseline: Sequence[Curve] = ()) -> list[Plot]:
    """A plot for each kind of curve, or for each method where they share targets, with the baseline dashed."""
    methods = Counter((curve.kind, curve.target) for curve in curves if curve.target != "all")
    split, places = {kind for (kind, _), amount in methods.items() if amount > 1}, list(_CURVE_TITLES)
    groups = defaultdict(list)
    for curve in sorted(curves, key=lambda curve: [*places, curve.kind].index(curve.kind)):
        groups[curve.kind, curve.method if curve.kind in split else ""].append(curve)
    usual = {(curve.kind, curve.target, curve.method): curve for curve in baseline}
    plots = []
    for (kind, method), group in groups.items():
        title = _CURVE_TITLES.get(kind, kind.upper()) + (f" · {method}" if method else "")
        for start in range(0, len(group), _MOST_CURVES):
            layers = _curve_layers(group[start : start + _MOST_CURVES], usual)
            plots.append(Plot(title=title, x_label=group[0].x_label, y_label=group[0].y_label, layers=layers))
    return plots


def _curve_layers(curves: Sequence[Curve], usual: Mapping[tuple[str, str, str], Curve]) -> list[Layer]:
    layers: list[Layer] = []
    if curves[0].kind == "roc":
        layers.append(Line(x=(0.0, 1.0), y=(0.0, 1.0), colour=LOOKS["muted"].ink, faint=True))
    for curve, colour in zip(curves, SERIES, strict=False):
        labels = {"all": curve.method, "background": "This session" if usual else ""}
        label = labels.get(curve.target, curve.target.replace("_", " "))
        layers.append(Line(x=curve.x, y=curve.y, label=label, colour=colour))
    for curve, colour in zip(curves, SERIES, strict=False):
        if mean := usual.get((curve.kind, curve.target, curve.method)):
            colour = colour if curves[1:] else LOOKS["muted"].ink
            layers.append(Line(x=mean.x, y=mean.y, label="Baseline", colour=colour, dashed=True))
    return layers
