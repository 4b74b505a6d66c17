"""One CT image: what its header says, and its pixels."""

from dataclasses import dataclass
from datetime import datetime

from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.arrays import Ints
from qadaemon.model.session import Grid, Role


@dataclass(frozen=True, slots=True, kw_only=True)
class Common:
    """What all images of a session have in common."""

    scanner: Scanner
    protocol: Protocol
    """Without the tube current: only a whole scan shows whether that was a setting."""
    grid: Grid
    software: str = ""
    untrended: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class ImageHeader:
    """All that is needed to place an image in its scan and session."""

    id: str
    """The same for an image sent twice, even if one copy has lost some tags."""
    common: Common
    role: Role
    acquired_at: datetime
    series_uid: str
    acquisition: str
    """The irradiation event and acquisition number, as far as the header gives them."""
    instance: int
    z_mm: float
    current_ma: float | None
    digest: str
    """Of the pixel data as encoded."""
    encoding: str
    detail: int = 0
    """How many tags it has. Of two copies, the fuller one is used."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Slice:
    """An image's stored values, shaped (row, column), and what they mean."""

    stored: Ints
    slope: float
    intercept_hu: float
    padding: tuple[int, int] | None = None
    """The lowest and highest stored value that the header declares to be padding."""
    axis_mm: tuple[float, float] | None = None
    ctdi_vol_mgy: float | None = None
    ctdi_phantom_mm: int | None = None
    exposure_mas: float | None = None
