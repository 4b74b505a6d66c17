"""The command line: parse arguments, call the service, print."""

import argparse
import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence

from qadaemon import __version__
from qadaemon.cli import commands
from qadaemon.errors import QAError, UsageError


def build_parser() -> argparse.ArgumentParser:
    """The parser of every command."""
    parser = argparse.ArgumentParser(prog="qadaemon", description="CT quality assurance beside the scanner.")
    parser.add_argument("--version", action="version", version=f"qadaemon {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name).register(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Gives 0 when it did its job, whatever the QC verdict; 1 when it could not; 2 if misused."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a redirected Windows console has no ✓ or d′
    if argv is None:
        _tune_process()
    args = build_parser().parse_args(argv)
    try:
        args.run(args)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (QAError, OSError) as error:
        print(f"qadaemon: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def _tune_process() -> None:
    """Starting idle BLAS threads, and collecting garbage among the modules, take a fifth of a short command's time."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
