"""A scanner's monthly log as blocks, for the inspector."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import groupby

from qadaemon.model.history import StoredSession, Trend
from qadaemon.model.judgement import Check, TrendKey
from qadaemon.model.oversight import DayState, MonthlyLog
from qadaemon.model.phantom import Phantom
from qadaemon.monitoring.wording import trend_name
from qadaemon.reporting import listings, words
from qadaemon.reporting.blocks import Badge, Banner, Block, Cell, Facts, Figures, Heading, Signature, Table, Text
from qadaemon.reporting.control_chart import control_chart, main_trends
from qadaemon.reporting.session_report import needs_attention, phantom_name, split_checks

_DAYS: dict[DayState, Cell] = {
    "done": "",
    "missed": Badge("bad", "Missed"),
    "out-of-service": Badge("muted", "Out of service"),
    "not-due": "Not due",
}
_COLUMNS_A_TABLE = 8
_MOST_CHARTS = 4
_MOST_LIMIT_CHANGES = 3


def month_summary(log: MonthlyLog, zone: tzinfo) -> list[Block]:
    """Whether the month is signed, and its counts."""
    days = Counter(log.days.values())
    verdicts = Counter(words.VERDICTS[session.summary.verdict].text.lower() for session in log.sessions)
    facts = [
        ("Days with QC", str(days["done"])),
        ("Days missed", Badge("bad", str(days["missed"])) if days["missed"] else "0"),
        ("Sessions", ", ".join(f"{amount} {verdict}" for verdict, amount in verdicts.most_common()) or "None"),
        ("Alerts", str(len(log.alerts))),
        ("Scanner", log.identity),
        ("Time zone", str(zone)),
        ("Scanner software", _distinct([session.summary.software for session in log.sessions])),
        ("Analysed by qadaemon", _distinct([session.summary.qadaemon_version for session in log.sessions])),
    ]
    return [_signing(log, zone), Facts(facts)]


def days_table(log: MonthlyLog, zone: tzinfo, phantoms: Mapping[str, Phantom]) -> Table:
    """Every day so far, with its sessions or the reason that it has none."""
    by_day = defaultdict(list)
    for session in log.sessions:
        by_day[session.summary.acquired_at.astimezone(zone).date()].append(session.summary)
    rows: list[Sequence[Cell]] = []
    for day, state in log.days.items():
        if state != "upcoming" and (not by_day[day] or state == "missed"):
            rows.append((f"{day:%a %d}", "", _DAYS[state], "", "", ""))
        for each in by_day[day]:
            time = listings.link(f"{each.acquired_at.astimezone(zone):%H:%M}", "session", id=each.id)
            phantom, remark = phantom_name(each.phantom, phantoms), listings.remark(each)
            rows.append((f"{day:%a %d}", time, words.VERDICTS[each.verdict], phantom, remark, each.signed_by))
    return Table(("Day", "Time", "Result", "Phantom", "Remarks", "Signed by"), rows, wide=4)


def charted_trends(log: MonthlyLog) -> dict[int, list[TrendKey]]:
    """For each setup that was scanned more than once, the trends most worth a chart: those in trouble first."""
    charted = {}
    for setup_id, sessions in _by_setup(log).items():
        checks = [check for session in sessions for check in split_checks(session.judgement)[0]]
        if sessions[1:] and checks:
            troubled = {TrendKey.of(check.measurement) for check in checks if needs_attention(check)}
            charted[setup_id] = main_trends((TrendKey.of(each.measurement) for each in checks), troubled)[:_MOST_CHARTS]
    return charted


def monthly_blocks(
    log: MonthlyLog, trends: Mapping[int, Sequence[Trend]], zone: tzinfo, phantoms: Mapping[str, Phantom]
) -> list[Block]:
    """The whole log. ``trends`` holds the month's charts by setup."""
    blocks = [*month_summary(log, zone), Heading("Day by day"), days_table(log, zone, phantoms), Signature()]
    for setup_id, sessions in _by_setup(log).items():
        first = sessions[0].summary
        blocks += [Heading(f"{phantom_name(first.phantom, phantoms)}: {first.protocol.label}")]
        if charts := [control_chart(trend, log.events, zone) for trend in trends.get(setup_id, ())]:
            blocks.append(Figures(charts))
        blocks += [*_value_tables(sessions, zone), *_limits_blocks(sessions, zone)]
        if baselines := [baseline for baseline in log.baselines if baseline.setup_id == setup_id]:
            blocks += [Text("Baselines in force:"), listings.baselines_table(baselines, zone)]
    return [*blocks, *record_blocks(log, zone)]


def record_blocks(log: MonthlyLog, zone: tzinfo) -> Iterator[Block]:
    """What happened in the month, and what people said and did."""
    for title, table in (
        ("Alerts", listings.alerts_table(log.alerts, lambda _: zone)),
        ("Service events", listings.events_table(log.events, zone)),
        ("Comments and changes", listings.notes_table(log.notes, zone)),
        ("Sign-offs", listings.notes_table(log.sign_offs, zone)),
    ):
        yield from (Heading(title), table if table.rows else Text("None.", muted=True))


def _by_setup(log: MonthlyLog) -> dict[int, list[StoredSession]]:
    setups = defaultdict(list)
    for session in log.sessions:
        if session.judgement.checks and session.summary.role == "routine":
            setups[session.summary.setup_id].append(session)
    return setups


def _signing(log: MonthlyLog, zone: tzinfo) -> Banner:
    if not log.sign_offs:
        return Banner("muted", "Not signed off")
    last = log.sign_offs[-1]
    signed = f"Signed off by {last.actor} on {words.moment(last.at, zone)}"
    if log.changed_since_sign_off:
        return Banner("warn", "Changed since it was signed off", [f"{signed}. It needs signing again."])
    return Banner("good", signed, [last.reason] if last.reason else [])


def _distinct(values: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, values))) or "Unstated"


def _value_tables(sessions: Sequence[StoredSession], zone: tzinfo) -> Iterator[Table]:
    """A row a session, and a column for each trend that is a headline or gave trouble."""
    units = {
        TrendKey.of(check.measurement): check.measurement.unit
        for session in sessions
        for check in split_checks(session.judgement)[0]
    }
    checks = [{TrendKey.of(check.measurement): check for check in each.judgement.checks} for each in sessions]
    methods = Counter(key[:2] for key in units)
    for start in range(0, len(units), _COLUMNS_A_TABLE):
        keys = list(units)[start : start + _COLUMNS_A_TABLE]
        names = [trend_name(key.metric, key.target, key.method if methods[key[:2]] > 1 else "") for key in keys]
        header = [f"{name.replace('_', ' ')}\n{units[key]}".strip() for name, key in zip(names, keys, strict=True)]
        rows = [
            (f"{session.summary.acquired_at.astimezone(zone):%d, %H:%M}", *(_value(found.get(key)) for key in keys))
            for session, found in zip(sessions, checks, strict=True)
        ]
        yield Table(("Day, time", *header), rows, numeric=tuple(range(1, len(keys) + 1)), wide=None)


def _value(check: Check | None) -> Cell:
    if check is None:
        return ""
    shown, badge = words.number(check.measurement.value, check.measurement.unit), words.check_badge(check)
    return Badge(badge.tone, shown) if isinstance(badge, Badge) and badge.tone != "good" else shown


def _limits_blocks(sessions: Sequence[StoredSession], zone: tzinfo) -> Iterator[Block]:
    """The method version and the limits of each trend that is shown or has limits, with the days that they changed."""
    history = defaultdict(list)
    for session in sessions:
        for check in session.judgement.checks:
            if check.limits or check.drift or check.measurement.headline:
                history[TrendKey.of(check.measurement)].append((session.summary.acquired_at.astimezone(zone), check))
    rows, cited = [], dict[str, int]()
    for key, checks in history.items():
        runs = groupby(checks, lambda entry: words.limits_text(entry[1].limits, entry[1].measurement.unit) or "None")
        changes = [(text, next(run)[0]) for text, run in runs]
        lines = [(f"From {at:%d %b}: " if changes[1:] else "") + text.replace("\n", " ") for text, at in changes]
        if len(lines) > _MOST_LIMIT_CHANGES:
            lines[1:-1] = [f"{len(lines) - 2} changes between, as each session's report shows"]
        sources = {cited.setdefault(check.limits.source, len(cited) + 1) for _, check in checks if check.limits}
        numbers = ", ".join(map(str, sorted(sources)))
        rows.append((trend_name(key.metric, key.target), f"{key.method} v{key.version}", "\n".join(lines), numbers))
    yield Table(("Measurement", "Method", "Limits (warning)", "Source"), rows, wide=2)
    yield from (Text(f"{number}. {source}", muted=True) for source, number in cited.items())
