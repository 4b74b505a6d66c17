"""Loads phantom definitions."""

from pathlib import Path

from qadaemon.model.phantom import Phantom
from qadaemon.settings.files import bundled_root, read_toml


def load_phantoms(site_folder: Path | None = None) -> dict[str, Phantom]:
    """The bundled phantoms and a site's own, by ID. A site's file replaces a bundled one with the same ID."""
    folders = [bundled_root() / "config" / "phantoms", *([site_folder] if site_folder else [])]
    phantoms = (read_toml(path, Phantom) for folder in folders for path in sorted(folder.glob("*.toml")))
    return {phantom.id: phantom for phantom in phantoms}
