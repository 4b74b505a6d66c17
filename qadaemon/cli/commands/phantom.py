"""``qadaemon phantom``."""

import argparse
from pathlib import Path

from qadaemon.cli.listing import print_rows
from qadaemon.cli.options import Commands, add_action, add_actions, add_command


def register(commands: Commands) -> None:
    actions = add_actions(commands, "phantom", "list the phantoms that are recognised, or draft a new one")
    add_action(actions, "list", "list the phantoms, and check the site's own files", _list)
    learn = add_command(actions, "learn", "draft a phantom's file from a high-dose scan, with pictures of it", _learn)
    learn.add_argument("path", type=Path, metavar="PATH", help="a file, folder or zip")
    learn.add_argument("--id", default="site-phantom", help="its ID, which names its trends (default: site-phantom)")
    learn.add_argument("--output", type=Path, default=Path(), metavar="DIR", help="default: the current folder")


def _list(args: argparse.Namespace) -> None:
    from qadaemon.service.files.phantoms import list_phantoms

    rows = [
        (phantom.id, phantom.name, phantom.family or "", ", ".join(module.name for module in phantom.modules))
        for phantom in list_phantoms(args.data, config=args.config)
    ]
    print_rows(("ID", "Name", "Family", "Modules"), rows)


def _learn(args: argparse.Namespace) -> None:
    from qadaemon.service.files.phantoms import learn_phantom

    learned = learn_phantom(args.path, args.id, args.output)
    print(f"Wrote {learned.file}")
    for module, picture in zip(learned.phantom.modules, learned.pictures, strict=True):
        counts = [f"{kind}: {n}" for kind in ("inserts", "rods", "pins", "blocks") if (n := len(getattr(module, kind)))]
        print(f"  {module.name} ({', '.join(counts) or 'uniform'}): {picture}")
    if learned.recognised_as is None:
        print("Even with this file the scan is not recognised. Add the objects that the pictures show unmarked.")
    elif learned.recognised_as != args.id:
        print(f"The scan is recognised as {learned.recognised_as}, which needs no file of your own.")
        return
    print("Check it by the pictures and name its materials. Then move it to the data folder's phantoms/, and restart.")
