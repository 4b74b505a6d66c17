"""The scanners that a site knows."""

from qadaemon.errors import NotFoundError
from qadaemon.service.site import Site
from qadaemon.store import setups
from qadaemon.store.database import Database


def known_keys(site: Site, db: Database) -> list[str]:
    """Those that have sent images and those that the configuration lists, in the order of their names."""
    keys = {*setups.scanners(db), *(scanner.identity for scanner in site.config.scanners)}
    return sorted(keys, key=site.config.scanner_name)


def key_of(site: Site, db: Database, scanner: str) -> str:
    """The key of the scanner with this name or key."""
    key, known = site.config.scanner_key(scanner), known_keys(site, db)
    if key not in known:
        names = ", ".join(f'"{site.config.scanner_name(each)}"' for each in known) or "none yet"
        raise NotFoundError(f'There is no scanner "{scanner}". Known scanners: {names}.')
    return key
