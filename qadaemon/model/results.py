"""What the analysis of a session gives."""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from qadaemon.errors import NotMeasurableError
from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.arrays import Floats
from qadaemon.model.pose import Pose
from qadaemon.model.reference import Reference
from qadaemon.model.session import Role

SATURATED_AUC = 0.99
"""Above this an AUC can hardly move, and d′ is the figure to judge by."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Measurement:
    """One number. Its metric, target, method and version together name its trend."""

    metric: str
    target: str
    method: str
    value: float
    unit: str = ""
    low: float | None = None
    high: float | None = None
    """With ``low``, a 95% interval."""
    version: int = 1
    """Raised whenever the method's definition changes, so that a release never looks like drift."""
    headline: bool = True
    """Whether it belongs in the short output."""
    trended: bool = True
    """False when the images fall short of the method's protocol."""
    note: str = ""

    def __post_init__(self) -> None:
        if not math.isfinite(self.value + (self.low or 0) + (self.high or 0)):
            raise NotMeasurableError(f"These images give no finite value for {self.metric}.")

    def within(self, half_width: float | None) -> Self:
        """This measurement with a symmetric interval, if there is one."""
        return self if half_width is None else replace(self, low=self.value - half_width, high=self.value + half_width)


@dataclass(frozen=True, slots=True, kw_only=True)
class NotMeasured:
    """A metric that these images do not allow, and why."""

    metric: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Curve:
    """A stored curve, such as ``nps``, ``ttf``, ``roc`` or ``eroc``."""

    kind: str
    target: str
    method: str
    x: Floats
    y: Floats
    x_label: str
    y_label: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Roi:
    """A region to draw on a picture, in the picture's own coordinates."""

    label: str
    shape: Literal["circle", "square"]
    x: float
    y: float
    size: float
    """The diameter or the side."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Picture:
    """A small grey image for people to look at: a module with its ROIs, the 2-D NPS, a montage."""

    kind: Literal["module", "nps", "montage"]
    title: str
    levels: NDArray[np.uint8]
    window: tuple[float, float]
    """The values that levels 0 and 255 stand for."""
    size: tuple[float, float]
    """Width and height about the origin: mm for a module, 1/mm for a spectrum."""
    rois: tuple[Roi, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Findings:
    """What one or more measurements found. Findings add up with ``+``."""

    measurements: tuple[Measurement, ...] = ()
    not_measured: tuple[NotMeasured, ...] = ()
    curves: tuple[Curve, ...] = ()
    rois: tuple[tuple[str, Roi], ...] = ()
    """Each with the name of the module on whose picture it is drawn."""
    pictures: tuple[Picture, ...] = ()
    notes: tuple[str, ...] = ()
    rescan: tuple[str, ...] = ()
    """Reasons to scan again."""

    def value(self, metric: str, target: str | None = None) -> float | None:
        """The first such figure found so far, for any target unless one is given."""
        values = (m.value for m in self.measurements if m.metric == metric and target in (None, m.target))
        return next(values, None)

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: getattr(self, name) + getattr(other, name) for name in self.__slots__})


def missing(metric: str, reason: str) -> Findings:
    """The finding that a metric could not be measured."""
    return Findings(not_measured=(NotMeasured(metric=metric, reason=reason),))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class SessionResult:
    """The analysis of those scans of a session that show one phantom and agree with each other."""

    scanner: Scanner
    protocol: Protocol
    acquired_at: datetime
    role: Role
    software: str
    scan_indices: tuple[int, ...]
    """Which of ``Session.scans`` it came from."""
    images: int
    phantom: str | None
    """None when not recognised: then there are no measurements or pictures, and ``notes`` says why."""
    pose: Pose | None = None
    measurements: tuple[Measurement, ...] = ()
    not_measured: tuple[NotMeasured, ...] = ()
    curves: tuple[Curve, ...] = field(default=(), repr=False)
    pictures: tuple[Picture, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()
    rescan: tuple[str, ...] = ()
    untrended: str = ""
    """Why none of it joins a trend; empty when it may."""
    reference: Reference | None = field(default=None, repr=False)
    """Set when this is a usable reference session: what later sessions need of it."""

    @property
    def scans(self) -> int:
        return len(self.scan_indices)

    @property
    def joins_trends(self) -> bool:
        """Whether it can be compared with other sessions at all."""
        return self.role == "routine" and bool(self.measurements) and not (self.untrended or self.rescan)


@dataclass(frozen=True, slots=True, kw_only=True)
class Skipped:
    """A file that was passed over, and why."""

    source: str
    reason: str
