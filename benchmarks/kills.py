"""Kills the daemon at random moments of its work, and counts what was lost.

python -m benchmarks.kills [--trials 200]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.table import print_table
from tests.daemon.kills import IMAGES, kill_repeatedly


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="how many SIGKILLs")
    kills = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder:
        struck, losses = kill_repeatedly(Path(folder), kills, seed=0)
    print_table(("Killed while", "Times"), struck.items())
    header = (f"Of {kills * IMAGES} images and {kills} alerts", "Count", "Target")
    print_table(header, ((name, count, 0) for name, count in losses.items()))


if __name__ == "__main__":
    main()
