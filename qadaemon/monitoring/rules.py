"""Limits and drift floors as data: the ``[[limits]]`` tables, and which of them apply to a measurement."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any, Literal, Self, TypeAlias

from msgspec import Meta
from msgspec.structs import asdict

from qadaemon.model.judgement import Limits, TrendKey
from qadaemon.model.phantom import Definition
from qadaemon.model.results import SessionResult

Sign: TypeAlias = Literal["noise", "texture", "artefact", "ct-number", "uniformity", "geometry", "detectability", ""]
Direction: TypeAlias = Literal["both", "up", "down", "off"]
_Size: TypeAlias = Annotated[float, Meta(ge=0)]
_Patterns: TypeAlias = str | tuple[str, ...]
_PAIRS = (("warn_change", "warn_percent"), ("fail_change", "fail_percent"), ("floor", "floor_percent"))


class Rule(Definition, frozen=True, kw_only=True, omit_defaults=True):
    """One ``[[limits]]`` table. Each value comes from the last rule that matches a measurement and sets it."""

    metric: _Patterns
    target: _Patterns = "*"
    method: _Patterns = "*"
    phantom: _Patterns = "*"
    scanners: tuple[str, ...] = ()
    kv: tuple[float, float] | None = None
    thickness_mm: tuple[float, float] | None = None

    warn_below: float | None = None
    warn_above: float | None = None
    fail_below: float | None = None
    fail_above: float | None = None
    warn_change: _Size | None = None
    warn_percent: _Size | None = None
    fail_change: _Size | None = None
    fail_percent: _Size | None = None
    from_thickness: bool | None = None
    source: str = "Site configuration"

    drift: Direction | None = None
    floor: _Size | None = None
    floor_percent: _Size | None = None
    evidence: Annotated[float, Meta(gt=0)] | None = None
    judged_on: str | None = None
    sign_of: Sign | None = None

    def __post_init__(self) -> None:
        for low, high in (("warn_below", "warn_above"), ("fail_below", "fail_above")):
            below, above = getattr(self, low), getattr(self, high)
            if not (-math.inf if below is None else below) < (math.inf if above is None else above):
                raise ValueError(f"`{low}` must be less than `{high}`")
        for key in ("kv", "thickness_mm"):
            if (ends := getattr(self, key)) and not ends[0] <= ends[1]:
                raise ValueError(f"`{key}` must be a range with its lower end first")

    def names(self, key: Literal["metric", "phantom"]) -> list[str]:
        """The plain names, not the patterns, that a key matches."""
        given = getattr(self, key)
        return [name.lower() for name in ([given] if isinstance(given, str) else given) if not set(name) & set("*?[")]


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """How one trend is judged: the values that its rules leave. An infinite limit is no limit."""

    warn_below: float = -math.inf
    warn_above: float = math.inf
    fail_below: float = -math.inf
    fail_above: float = math.inf
    warn_change: float | None = None
    warn_percent: float | None = None
    fail_change: float | None = None
    fail_percent: float | None = None
    from_thickness: bool = False
    source: str = ""
    drift: Direction = "both"
    floor: float | None = None
    floor_percent: float | None = None
    evidence: float = 8.0
    judged_on: str = ""
    sign_of: Sign = ""

    def floor_at(self, centre: float) -> float:
        """The smallest change from this baseline that matters."""
        return _larger(self.floor, self.floor_percent, centre) or 0.0

    def about(self, thickness_mm: float | None) -> Self:
        """With fixed limits that count from the nominal slice thickness made absolute, or dropped if it is unknown."""
        if not self.from_thickness:
            return self
        low, high = (-math.inf, math.inf) if thickness_mm is None else (thickness_mm, thickness_mm)
        return replace(
            self,
            fail_below=self.fail_below + low,
            fail_above=self.fail_above + high,
            warn_below=self.warn_below + low,
            warn_above=self.warn_above + high,
        )

    def limits(self, centre: float | None, *, at_least: float = 0.0) -> Limits | None:
        """The bounds in force about this baseline, ``at_least`` so far from it; with None, the fixed ones alone.

        >>> Policy(fail_above=5.0, fail_change=2.0, warn_percent=25.0).limits(4.0)
        Limits(warn_low=3.0, warn_high=5.0, fail_low=2.0, fail_high=5.0, source='')
        """
        warn = _bounds(self.warn_below, self.warn_above, self.warn_change, self.warn_percent, centre, at_least)
        fail = _bounds(self.fail_below, self.fail_above, self.fail_change, self.fail_percent, centre, at_least)
        if warn == fail == (None, None):
            return None
        # A warning bound beyond the failing one is never reached.
        low = None if warn[0] is None or (fail[0] is not None and warn[0] < fail[0]) else warn[0]
        high = None if warn[1] is None or (fail[1] is not None and warn[1] > fail[1]) else warn[1]
        return Limits(warn_low=low, warn_high=high, fail_low=fail[0], fail_high=fail[1], source=self.source)


def rules_for(rules: Iterable[Rule], result: SessionResult, scanner_name: str) -> list[Rule]:
    """Those rules that concern this scanner, phantom and protocol."""
    return [
        rule
        for rule in rules
        if _matches(result.phantom or "", rule.phantom)
        and (not rule.scanners or scanner_name in rule.scanners or result.scanner.key in rule.scanners)
        and _within(result.protocol.kv, rule.kv)
        and _within(result.protocol.thickness_mm, rule.thickness_mm)
    ]


def policy_of(rules: Sequence[Rule], key: TrendKey) -> Policy:
    """Combine those of a session's rules that concern one trend."""
    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for rule in rules:
        if (
            _matches(key.metric, rule.metric)
            and _matches(key.target, rule.target)
            and _matches(key.method, rule.method)
        ):
            given = {name: value for name, value in asdict(rule).items() if value is not None}
            given = {name: value for name, value in given.items() if name in Policy.__slots__}
            # An amount and its percentage are one setting: "5%" must not inherit "or 0.5 HU, if larger".
            for pair in _PAIRS:
                if given.keys() & pair:
                    given = dict.fromkeys(pair) | given
            values |= given
            sources |= {name: rule.source for name in given if name.startswith(("warn_", "fail_"))}
    values["source"] = "; ".join(dict.fromkeys(sources.values()))
    return Policy(**values)


@lru_cache(maxsize=1 << 14)
def _matches(text: str, patterns: _Patterns) -> bool:
    if isinstance(patterns, str):
        return fnmatchcase(text.lower(), patterns.lower())
    return any(_matches(text, pattern) for pattern in patterns)


def _within(value: float | None, bounds: tuple[float, float] | None) -> bool:
    return bounds is None or (value is not None and bounds[0] <= value <= bounds[1])


def _larger(amount: float | None, percent: float | None, centre: float) -> float | None:
    if amount is None and percent is None:
        return None
    return math.inf if percent == math.inf else max(amount or 0.0, abs(centre) * (percent or 0.0) / 100)


def _bounds(
    low: float, high: float, amount: float | None, percent: float | None, centre: float | None, at_least: float
) -> tuple[float | None, float | None]:
    if centre is not None and (reach := _larger(amount, percent, centre)) is not None:
        low, high = max(low, centre - max(reach, at_least)), min(high, centre + max(reach, at_least))
    return low if math.isfinite(low) else None, high if math.isfinite(high) else None
