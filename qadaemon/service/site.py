"""A site: one data folder, with its configuration and database."""

import stat
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from qadaemon.errors import ConfigError, StorageError
from qadaemon.model.phantom import Phantom
from qadaemon.monitoring.rules import Rule
from qadaemon.settings.config import CONFIG_NAME, Config, check_spelling, load_config, load_rules
from qadaemon.settings.files import bundled_root
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.spool.locks import require_owner
from qadaemon.store import database
from qadaemon.store.database import Database

DEFAULT_DATA = Path("qadaemon-data")
DATABASE_NAME = "qadaemon.db"
SIMULATED_NAME = "SIMULATED"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Site:
    """What the services need to reach a site's data. It holds no connection, so threads may share it."""

    data: Path
    config_file: Path | None
    config: Config = field(repr=False)
    phantoms: Mapping[str, Phantom] = field(repr=False)
    rules: tuple[Rule, ...] = field(repr=False)

    @property
    def database(self) -> Path:
        return self.data / DATABASE_NAME

    @property
    def simulated(self) -> bool:
        """Whether this is the demo's folder, all of whose numbers must be labelled as simulated."""
        return (self.data / SIMULATED_NAME).exists()

    def read(self) -> AbstractContextManager[Database]:
        """One consistent, read-only view of the database."""
        return database.reading(self.database)

    def write(self, connection: Database | None = None) -> AbstractContextManager[Database]:
        """One transaction, on a new connection or on one from `database.connect`. Never nest two."""
        return database.writing(self.database, connection)


def open_site(data: Path | str | None = None, *, config: Path | str | None = None, create: bool = False) -> Site:
    """Open a data folder (default ``./qadaemon-data``), and migrate its database if that is older.

    ``config`` defaults to ``qadaemon.toml`` in the folder, if there is one. ``create`` makes what is missing.
    """
    folder = Path(data or DEFAULT_DATA).absolute()
    config_file = Path(config).absolute() if config else folder / CONFIG_NAME
    _require_access(folder)
    found = config_file if config or config_file.exists() else None
    settings = load_config(found)
    site = Site(
        data=folder,
        config_file=found,
        config=settings,
        phantoms=load_phantoms(config_file.parent / "phantoms"),
        rules=load_rules(settings),
    )
    families = {phantom.family for phantom in site.phantoms.values() if phantom.family}
    check_spelling(settings.limits, "phantom", {name.lower() for name in (*site.phantoms, *families)})
    if create:
        _make_private(site)
    elif not site.database.is_file():
        raise StorageError(
            f"{folder} holds no qadaemon data. Name the data folder with --data, or start one with `qadaemon init`."
        )
    database.migrate(site.database)
    return site


def init_site(data: Path | str | None = None, *, config: Path | str | None = None) -> Site:
    """Make a data folder, and write the commented example as its configuration. No file is overwritten."""
    target = Path(config or Path(data or DEFAULT_DATA) / CONFIG_NAME)
    if target.exists():
        raise ConfigError(f"{target} exists already, and was left as it is.")
    open_site(data, create=True)
    target.touch(mode=0o600)  # Alert routes put passwords in it.
    target.write_bytes((bundled_root() / "config" / "example.toml").read_bytes())
    target.with_name("phantoms").mkdir(exist_ok=True)
    return open_site(data, config=target)


def _require_access(folder: Path) -> None:
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            (folder / DATABASE_NAME).stat()
    except PermissionError:
        raise StorageError(
            f"{folder} is closed to this user. Name the data folder with --data, and run this as its owner."
        ) from None


def _make_private(site: Site) -> None:
    site.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    if site.data.stat().st_mode & stat.S_ISVTX:
        raise StorageError(f"{site.data} is shared by all users. Give qadaemon a folder of its own inside it.")
    require_owner(site.data)
    site.data.chmod(0o700)
    # Closing any handle on an existing database would drop the locks that this process holds on it.
    if not site.database.exists():
        site.database.touch(mode=0o600)
