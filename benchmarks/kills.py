"""Kills the daemon at random moments of its work, and counts what was lost.

python -m benchmarks.kills [--trials 200]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.table import print_table
from tests.daemon.kills import IMAGES, PHASES, kill_repeatedly

KILLS_A_FOLDER = 40
LOSSES = (
    "images lost",
    "images counted twice",
    "alerts not raised",
    "alerts not delivered",
    "database faults",
    "processes left running",
)


def row(kills: int, seed: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        struck, losses = kill_repeatedly(Path(folder), kills, seed)
    phases = " / ".join(str(struck[phase]) for phase in (*PHASES, "idle"))
    return [kills, phases, kills * IMAGES, *(losses[name] for name in LOSSES)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="how many SIGKILLs")
    kills = parser.parse_args().trials
    header = ["Kills", " / ".join((*PHASES, "idle")), "Images", *(f"{name} (target 0)" for name in LOSSES)]
    print_table(header, (row(min(KILLS_A_FOLDER, kills - done), done) for done in range(0, kills, KILLS_A_FOLDER)))


if __name__ == "__main__":
    main()
