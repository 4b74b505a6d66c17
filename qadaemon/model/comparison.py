"""What an acceptance test of a new reconstruction gives. Ratios are AFTER over BEFORE."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.results import Curve, Measurement, Picture

Outcome: TypeAlias = Literal["better", "non-inferior", "worse", "inconclusive"]


@dataclass(frozen=True, slots=True)
class Bounded:
    """A value between two bounds."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Arm:
    """One side's scans at one dose."""

    scanner: Scanner
    protocol: Protocol
    software: str
    acquired_at: datetime
    phantom: str
    scans: int
    images: int
    dose: float
    """In the comparison's ``dose_unit``."""
    measurements: tuple[Measurement, ...] = field(repr=False)
    """Here ``signal_gain`` is each rod's amplitude over its nominal contrast."""
    contrasts_hu: dict[str, float] = field(repr=False)
    """The nominal contrast of each target."""
    curves: tuple[Curve, ...] = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    """One figure on both sides, at one pair of doses."""

    metric: str
    target: str
    method: str
    unit: str
    dose_before: float
    dose_after: float
    before: float
    after: float
    difference: float


@dataclass(frozen=True, slots=True, kw_only=True)
class RodRatio:
    """One rod's d′ ratio, with one-sided 95% bounds."""

    target: str
    ratio: Bounded
    worse: bool
    """Whether it alone is beyond the margin, after Holm's correction."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DoseReduction:
    """The dose that AFTER saves at BEFORE's detectability, with a 95% interval. Negative means that it needs more."""

    percent: Bounded
    method: Literal["square-root", "interpolated", "extrapolated"]
    from_dose: float


@dataclass(frozen=True, slots=True, kw_only=True)
class ScanPair:
    """One rod's d′ in two reconstructions of one raw scan."""

    target: str
    before: float
    after: float


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Comparison:
    """The verdict and its evidence."""

    verdict: Outcome
    reason: str
    margin_percent: float
    paired: bool
    dose_unit: str
    before: tuple[Arm, ...]
    after: tuple[Arm, ...]
    """Each in order of dose."""
    judged: tuple[tuple[Arm, Arm], ...] = field(repr=False)
    """The (BEFORE, AFTER) arms behind the verdict."""
    differences: tuple[Difference, ...] = field(repr=False)
    pictures: tuple[Picture, ...] = field(repr=False)
    notes: tuple[str, ...] = ()
    ratio: Bounded | None = None
    """The geometric mean of the rods' d′ ratios, with one-sided 95% bounds. None without rods."""
    rods: tuple[RodRatio, ...] = ()
    dose_reduction: DoseReduction | None = None
    more_scans: int | None = None
    """When inconclusive: the further scans, for each side and dose, that would probably decide it."""
    scan_pairs: tuple[ScanPair, ...] = field(default=(), repr=False)
