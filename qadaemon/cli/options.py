"""Arguments that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from qadaemon.service.site import Site

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_site_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--data`` and ``--config``."""
    parser.add_argument("--data", type=Path, metavar="DIR", help="the data folder (default: ./qadaemon-data)")
    parser.add_argument("--config", type=Path, metavar="FILE", help="default: qadaemon.toml in the data folder, if any")


def site_from(args: argparse.Namespace, *, create: bool = False) -> "Site":
    """Open the site that ``--data`` and ``--config`` name."""
    from qadaemon.service.site import open_site

    return open_site(args.data, config=args.config, create=create)
