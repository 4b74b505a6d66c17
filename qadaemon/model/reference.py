"""What is kept of a high-dose session, so that its images are analysed once."""

from dataclasses import dataclass
from datetime import datetime

from qadaemon.model.acquisition import Protocol, Scanner


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Reference:
    """A prepared high-dose reference."""

    scanner: Scanner
    protocol: Protocol
    phantom: str
    acquired_at: datetime
    software: str
    outdated: str = ""
    """What has changed on the scanner since, such as its tube; empty when nothing has."""
