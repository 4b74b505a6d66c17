"""Limits and drift floors as data: the ``[[limits]]`` tables, and which of them apply to a measurement."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from qadaemon.model.phantom import Definition

Sign: TypeAlias = Literal["noise", "texture", "artefact", "ct-number", "uniformity", "geometry", "detectability", ""]
Direction: TypeAlias = Literal["both", "up", "down", "off"]
_Size: TypeAlias = Annotated[float, Meta(ge=0)]
_Patterns: TypeAlias = str | tuple[str, ...]


class Rule(Definition, frozen=True, kw_only=True):
    """One ``[[limits]]`` table. Each value comes from the last rule that matches a measurement and sets it."""

    metric: _Patterns
    target: _Patterns = "*"
    method: _Patterns = "*"
    phantom: _Patterns = "*"
    scanner: _Patterns = "*"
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
    source: str = "Site configuration"

    drift: Direction | None = None
    floor: _Size | None = None
    floor_percent: _Size | None = None
    sign_of: Sign | None = None

    def __post_init__(self) -> None:
        for low, high in (("warn_below", "warn_above"), ("fail_below", "fail_above")):
            below, above = getattr(self, low), getattr(self, high)
            if not (-math.inf if below is None else below) < (math.inf if above is None else above):
                raise ValueError(f"`{low}` must be less than `{high}`")


@dataclass(frozen=True, slots=True, kw_only=True)
class Allowance:
    """A distance from the baseline: the larger of an amount, in the metric's unit, and a percentage."""

    amount: float = 0.0
    percent: float = 0.0

    def at(self, centre: float) -> float:
        return max(self.amount, abs(centre) * self.percent / 100) if math.isfinite(self.percent) else math.inf


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """How one trend is judged. An infinite value is no limit."""

    warn_below: float = -math.inf
    warn_above: float = math.inf
    fail_below: float = -math.inf
    fail_above: float = math.inf
    warn_change: Allowance = Allowance(amount=math.inf)
    fail_change: Allowance = Allowance(amount=math.inf)
    source: str = ""
    drift: Direction = "both"
    floor: Allowance = Allowance()
    sign_of: Sign = ""
