"""``init``."""

import argparse

from qadaemon.cli.options import Commands, add_action


def register(commands: Commands) -> None:
    add_action(commands, "init", "make a data folder with a commented configuration file", _run)


def _run(args: argparse.Namespace) -> None:
    from qadaemon.service.site import init_site

    site = init_site(args.data, config=args.config)
    print(f"The data folder is {site.data}.\nEdit {site.config_file}, or leave it as it is, and run `qadaemon serve`.")
