"""Checks an installation without changing it, and without sending anything."""

import shutil
import stat
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from qadaemon.daemon.dashboard import free_port
from qadaemon.daemon.listener import tls_context
from qadaemon.errors import ConfigError, QAError, StorageError
from qadaemon.service.history.fleet import health
from qadaemon.service.intake.receiving import is_disk_low
from qadaemon.service.intake.status import daemon_status
from qadaemon.service.intake.watching import folder_problem
from qadaemon.service.judge.notifications import unusable_routes
from qadaemon.service.site import Site
from qadaemon.service.upkeep import database_damage, latest_backup

_CLOCK_SLACK = timedelta(minutes=5)


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    """One finding."""

    name: str
    passed: bool
    detail: str


def examine(site: Site) -> list[Check]:
    """Check the configuration, database, disk, clock, ports, watched folders and alert routes."""
    checks = {
        "Configuration": _configuration,
        "Database": _database,
        "Disk": _disk,
        "Clock": _clock,
        "Listener": _listener,
        "Dashboard": _dashboard,
        "Watched folders": _watched,
        "Alert routes": _routes,
    }
    return [_attempt(name, partial(check, site)) for name, check in checks.items()]


def _attempt(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name=name, passed=True, detail=check())
    except (QAError, OSError) as error:
        return Check(name=name, passed=False, detail=str(error))


def _configuration(site: Site) -> str:
    return f"{site.config_file or 'No file, so the defaults apply'}; {len(site.phantoms)} phantoms."


def _database(site: Site) -> str:
    if fault := database_damage(site):
        raise StorageError(f"It is damaged ({fault}). Restore a backup.")
    latest = latest_backup(site)
    return f"Sound. {f'The latest daily copy is {latest}' if latest else 'There is no daily copy yet'}."


def _disk(site: Site) -> str:
    free = f"{shutil.disk_usage(site.data).free / 1e9:,.1f} GB are free"
    if is_disk_low(site):
        raise StorageError(f"Only {free}.")
    if sys.platform != "win32" and site.data.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise StorageError(f"Other users can open {site.data}. Run: chmod 700 {site.data}")
    return f"{free}."


def _clock(site: Site) -> str:
    now, zone, heartbeat = datetime.now(UTC), site.config.zone(), health(site).last_heartbeat
    if heartbeat and heartbeat > now + _CLOCK_SLACK:
        raise ConfigError(f"It has gone back: the daemon last ran at {heartbeat.astimezone(zone):%Y-%m-%d %H:%M}.")
    return f"It is {now.astimezone(zone):%Y-%m-%d %H:%M} in {zone}. The consoles should show the same."


def _listener(site: Site) -> str:
    settings, status = site.config.listener, daemon_status(site)
    settings.require_safe()
    tls_context(settings, site.data)
    refused = "".join(f" Refused {each.calling_ae} at {each.address}: {each.reason}" for each in status.refused[:3])
    if status.running:
        return f"The daemon is listening on {status.endpoint.host} port {status.endpoint.port}.{refused}"
    free_port(settings.host, settings.port, "`port` under [listener]")
    return f"The daemon is not running. Port {settings.port} on {settings.host} is free.{refused}"


def _dashboard(site: Site) -> str:
    settings = site.config.dashboard
    settings.require_safe()
    for name in filter(None, (settings.certificate, settings.private_key)):
        (site.data / name).open("rb").close()
    if not daemon_status(site).running:
        free_port(settings.host, settings.port, "`port` under [dashboard]")
    return f"Configured for {settings.address}."


def _watched(site: Site) -> str:
    if problems := [problem for folder in site.config.watch if (problem := folder_problem(site, folder))]:
        raise ConfigError(" ".join(problems))
    return f"{len(site.config.watch)} can be read." if site.config.watch else "There are none."


def _routes(site: Site) -> str:
    if unusable := unusable_routes(site):
        raise ConfigError(f"The `url` of these is not understood: {', '.join(unusable)}.")
    if not site.config.routes:
        return "There are none, so alerts show on the dashboard alone."
    return f"{len(site.config.routes)} are understood. `qadaemon alerts --test` sends a message on each."
