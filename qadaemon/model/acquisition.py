"""Which scanner made a scan, and under which settings."""

from dataclasses import dataclass, fields, replace
from typing import Self


@dataclass(frozen=True, slots=True, kw_only=True)
class Scanner:
    """A scanner as its images describe it. An empty string is a value that they lack."""

    maker: str = ""
    model: str = ""
    serial: str = ""
    station: str = ""
    calling_ae: str = ""

    @property
    def key(self) -> str:
        """What tells this scanner from all others, and its name unless the site gives it one.

        >>> Scanner(maker="Acme", model="One", serial="7", station="CT2").key
        'Acme One 7'
        """
        parts = (self.maker, self.model, self.serial or self.station or self.calling_ae)
        return " ".join(part for part in parts if part) or "Unknown scanner"


@dataclass(frozen=True, slots=True, kw_only=True)
class Protocol:
    """The settings that make scans comparable. None or an empty string is a value that the images lack."""

    kv: float | None = None
    tube_current_ma: float | None = None
    """None under modulation, where the current is an outcome and not a setting."""
    modulation: str = ""
    rotation_s: float | None = None
    collimation_mm: float | None = None
    pitch: float | None = None
    thickness_mm: float | None = None
    fov_mm: float
    matrix: int
    kernel: str = ""
    algorithm: str = ""
    """The reconstruction algorithm and its strength, as the maker spells them."""

    def without_dose(self) -> Self:
        """What a high-dose reference must share with the sessions that it serves."""
        return replace(self, tube_current_ma=None, modulation="", rotation_s=None)

    def differences(self, other: Self) -> tuple[str, ...]:
        """Each setting that differs, as "kernel B, not A", where ``other`` has A.

        >>> Protocol(kv=100, fov_mm=180, matrix=512).differences(Protocol(kv=120, fov_mm=180, matrix=512))
        ('tube voltage 100 kV, not 120 kV',)
        """
        return tuple(
            f"{_WORDS[field.name][0]} {self._shown(field.name)}, not {other._shown(field.name)}"
            for field in fields(self)
            if getattr(self, field.name) != getattr(other, field.name)
        )

    def settings(self) -> dict[str, str]:
        """The known settings, by their names in plain words."""
        return {word: self._shown(name) for name, (word, _) in _WORDS.items() if getattr(self, name) not in (None, "")}

    @property
    def label(self) -> str:
        """A short description for lists and titles.

        >>> Protocol(kv=120, tube_current_ma=200, thickness_mm=5, fov_mm=250, matrix=512, kernel="Br40").label
        '120 kV, 200 mA, 5 mm, Br40, 250 mm field'
        """
        names = ("kv", "tube_current_ma", "modulation", "thickness_mm", "kernel", "algorithm")
        shown = [self._shown(name) for name in names if getattr(self, name) not in (None, "")]
        return ", ".join([*shown, f"{self.fov_mm:g} mm field"])

    def _shown(self, name: str) -> str:
        value = getattr(self, name)
        if value in (None, ""):
            return "unstated"
        return value if isinstance(value, str) else f"{value:g} {_WORDS[name][1]}".strip()


_WORDS = {
    "kv": ("tube voltage", "kV"),
    "tube_current_ma": ("tube current", "mA"),
    "modulation": ("modulation", ""),
    "rotation_s": ("rotation time", "s"),
    "collimation_mm": ("collimation", "mm"),
    "pitch": ("pitch", ""),
    "thickness_mm": ("slice thickness", "mm"),
    "fov_mm": ("field of view", "mm"),
    "matrix": ("matrix", ""),
    "kernel": ("kernel", ""),
    "algorithm": ("algorithm", ""),
}
