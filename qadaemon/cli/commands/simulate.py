"""``qadaemon simulate``."""

import argparse
from pathlib import Path

from qadaemon.cli.options import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "simulate", "write simulated scans of a phantom as DICOM files", _run)
    parser.add_argument("phantom", metavar="PHANTOM", help="an ID from `qadaemon phantom list`")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--scans", type=int, default=1, metavar="N", help="default: 1")
    parser.add_argument("--dose", type=float, default=1.0, metavar="FACTOR", help="1 gives 10 HU of noise (default)")
    parser.add_argument(
        "--like", type=Path, metavar="PATH", help="a uniform scan whose geometry, noise and blur to copy"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="to get the same noise again")


def _run(args: argparse.Namespace) -> None:
    from qadaemon.service.files.simulate import simulate

    paths = simulate(args.phantom, args.folder, scans=args.scans, dose=args.dose, like=args.like, seed=args.seed)
    print(f"Wrote {len(paths)} simulated images to {args.folder}")
