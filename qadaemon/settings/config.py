"""The one configuration file. Every key has a default, so no file is needed."""

from collections import Counter
from collections.abc import Iterable, Set
from datetime import datetime, tzinfo
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta
from msgspec.structs import force_setattr

from qadaemon.errors import ConfigError
from qadaemon.model.judgement import Severity
from qadaemon.model.phantom import Definition
from qadaemon.monitoring.calendar import Calendar
from qadaemon.monitoring.rules import Rule
from qadaemon.settings.dashboard import DashboardSettings
from qadaemon.settings.files import bundled_root, read_toml
from qadaemon.settings.intake import BackupSettings, ListenerSettings, StorageSettings, WatchedFolder, WorkerSettings

CONFIG_NAME = "qadaemon.toml"
_Name = Annotated[str, Meta(min_length=1)]


def _check_zone(name: str) -> None:
    try:
        if name:
            ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'`time_zone` "{name}" is unknown. Use a name such as "Europe/Oslo"') from None


def _check_unique(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f'The {what} "{name}" is used {count} times')


class SiteSettings(Definition, frozen=True, kw_only=True):
    """``[site]``."""

    name: str = ""
    time_zone: str = ""

    def __post_init__(self) -> None:
        _check_zone(self.time_zone)


class ScannerSettings(Definition, frozen=True, kw_only=True):
    """One ``[[scanners]]`` table. ``identity`` is the scanner's key."""

    identity: _Name
    name: str = ""
    time_zone: str = ""
    calendar: Calendar | None = None

    def __post_init__(self) -> None:
        # Copied from a web page, it may hold no-break spaces, and would then match no scanner.
        force_setattr(self, "identity", self.identity.replace("\N{NO-BREAK SPACE}", " ").strip())
        _check_zone(self.time_zone)


class Route(Definition, frozen=True, kw_only=True):
    """One ``[[routes]]`` table: who is told of what. Only its name is ever stored or logged."""

    name: _Name
    url: _Name
    scanners: tuple[str, ...] = ()
    severity: Severity = "warn"

    def __repr__(self) -> str:
        return f"Route(name={self.name!r})"


class Config(Definition, frozen=True, kw_only=True):
    """The whole file."""

    site: SiteSettings = SiteSettings()
    dashboard: DashboardSettings = DashboardSettings()
    listener: ListenerSettings = ListenerSettings()
    workers: WorkerSettings = WorkerSettings()
    watch: tuple[WatchedFolder, ...] = ()
    storage: StorageSettings = StorageSettings()
    backup: BackupSettings = BackupSettings()
    calendar: Calendar = Calendar()
    scanners: tuple[ScannerSettings, ...] = ()
    routes: tuple[Route, ...] = ()
    limits: tuple[Rule, ...] = ()

    def __post_init__(self) -> None:
        listed = [name for scanner in self.scanners for name in {scanner.identity, scanner.name} if name]
        _check_unique("scanner name or identity", listed)
        _check_unique("route name", (route.name for route in self.routes))
        # A slip in one of these names would silently cost a scanner its alerts or its limits.
        tables: list[Route | Rule] = [*self.routes, *self.limits]
        for name in (name for table in tables for name in table.scanners):
            if name not in listed:
                raise ValueError(f'`scanners` names "{name}", which no [[scanners]] table has as its name or identity')

    def scanner_name(self, key: str) -> str:
        """What the site calls the scanner with this key."""
        return self._scanner(key).name or key

    def scanner_key(self, name: str) -> str:
        """The inverse of `scanner_name`. A key stands for itself."""
        return next((scanner.identity for scanner in self.scanners if scanner.name == name), name)

    def zone(self, key: str = "") -> tzinfo:
        """The time zone of the scanner with this key or name, else the site's, else this computer's."""
        if name := self._scanner(self.scanner_key(key)).time_zone or self.site.time_zone:
            return ZoneInfo(name)
        from tzlocal import get_localzone

        return get_localzone()

    def localized(self, at: datetime, key: str) -> datetime:
        """Take a time without a zone to be in the scanner's."""
        return at if at.tzinfo else at.replace(tzinfo=self.zone(key))

    def routes_for(self, scanner: str | None, severity: Severity) -> list[Route]:
        """Who is told of an alert. One about no scanner in particular concerns them all."""
        return [
            route
            for route in self.routes
            if route.severity in ("warn", severity)
            and (
                not scanner or not route.scanners or self.scanner_key(scanner) in map(self.scanner_key, route.scanners)
            )
        ]

    def calendar_of(self, key: str) -> Calendar:
        """The scanner's own calendar, else the site's."""
        return self._scanner(key).calendar or self.calendar

    def _scanner(self, key: str) -> ScannerSettings:
        return next((scanner for scanner in self.scanners if scanner.identity == key), ScannerSettings(identity=key))


class _LimitsFile(Definition, frozen=True, kw_only=True):
    limits: tuple[Rule, ...]


def load_config(path: Path | None) -> Config:
    """Read and validate a configuration file; with None, give the defaults."""
    return Config() if path is None else read_toml(path, Config)


def load_rules(config: Config) -> tuple[Rule, ...]:
    """The bundled limits, followed by the site's own, which override them."""
    bundled = read_toml(bundled_root() / "config" / "limits.toml", _LimitsFile).limits
    check_spelling(config.limits, "metric", {name for rule in bundled for name in rule.names("metric")})
    return bundled + config.limits


def check_spelling(rules: Iterable[Rule], key: Literal["metric", "phantom"], known: Set[str]) -> None:
    """Refuse a near miss of a known name, with which a site's limit would silently apply to nothing."""
    for name in (name for rule in rules for name in rule.names(key) if name not in known):
        for meant in get_close_matches(name, sorted(known), n=1):
            raise ConfigError(f'[[limits]] names the {key} "{name}", which is unknown. Did you mean "{meant}"?')
