"""What is kept of a high-dose session, so that its images are analysed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Rod

REFERENCE_VERSION = 1


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RodSignal:
    """One kind of rod as the high-dose scans show it."""

    target: str
    patch_hu: Floats
    """The mean ROI, centred on the rod, with the background and all other rods taken out."""
    variance: Floats
    """The noise variance left in that mean, in each difference-of-Gaussian channel."""
    independent_rois: float


@dataclass(frozen=True, slots=True, kw_only=True)
class PastGain:
    """An earlier session's ``signal_gain`` measurement, with its 95% interval."""

    target: str
    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Reference:
    """A prepared high-dose reference."""

    scanner: Scanner
    protocol: Protocol
    phantom: str
    acquired_at: datetime
    software: str
    images: int = 0
    rods: tuple[Rod, ...] = ()
    """Every rod that was seen, each with its place in the phantom frame."""
    centred: bool = False
    """Whether the outline was in view, so that the places are known relative to it."""
    signals: tuple[RodSignal, ...] = field(default=(), repr=False)
    version: int = REFERENCE_VERSION
    outdated: str = ""
    """What has changed on the scanner since, such as its tube; empty when nothing has. Filled from history."""
    recent_gains: tuple[PastGain, ...] = ()
    """Those of the last few sessions that it served. Filled from history."""

    def serves(self, protocol: Protocol) -> bool:
        """Whether it was scanned under this protocol, apart from dose."""
        return self.protocol.without_dose() == protocol.without_dose()


def choose_reference(references: Sequence[Reference], phantom: str, protocol: Protocol) -> Reference | None:
    """The first reference of this phantom that serves the protocol, else its first of any protocol.

    One of another protocol still tells where the rods are. The observers take no signal from it, and say why.
    """
    own = [reference for reference in references if reference.phantom == phantom]
    return next((reference for reference in own if reference.serves(protocol)), own[0] if own else None)
