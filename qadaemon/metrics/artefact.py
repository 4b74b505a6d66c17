"""What the searches for rings, streaks and a centre spot find.

Each uses a filter of the artefact's own shape less its flanks, so that cupping gives no response. A response is an
artefact when noise would not reach it anywhere in the scan, and it is large enough to matter.
"""

from dataclasses import dataclass

from scipy.special import stdtrit


@dataclass(frozen=True, slots=True)
class Artefact:
    """The clearest of its kind in one image."""

    image: int | None
    """None when only the mean of all images shows it."""
    kind: str
    amplitude_hu: float
    error_hu: float
    distance_mm: float
    """A ring's radius; a streak's distance from the image's centre."""

    @property
    def least_hu(self) -> float:
        """How strong it is beyond doubt."""
        return abs(self.amplitude_hu) - 3 * self.error_hu


def chance_bar(rate: float, tests: float, freedom: float) -> float:
    """The score that any of so many tests passes by chance at this rate (Bonferroni, Student)."""
    return float(-stdtrit(freedom, rate / 2 / tests))
