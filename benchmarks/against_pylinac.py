"""A whole analysis by qadaemon and by pylinac, process against process, on the same folder; and their figures."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import venv
import zipfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median

from benchmarks.table import print_table
from qadaemon.service.files.analyze import analyze

_CATPHAN = Path(__file__).resolve().parents[2] / "shared" / "data" / "catphan504-cbct.zip"
_SCRIPT = "import sys, pylinac; scan = getattr(pylinac, sys.argv[1])(sys.argv[2]); scan.analyze(); scan.results_data()"
_BY_SLICE = """import json, sys, pylinac
scan = pylinac.CatPhan504(sys.argv[1])
scan.analyze()
slices = []
for origin in range(scan.origin_slice - 1, scan.origin_slice + 3):
    scan.analyze(origin_slice=origin, thickness_slice_straddle=0)
    found = scan.results_data().ctp404
    slices.append({name.lower(): roi.value for name, roi in found.hu_rois.items()})
    slices[-1].update(polystyrene=slices[-1].pop("poly"), ramps=found.measured_slice_thickness_mm)
print(json.dumps(slices))"""


def own_environment(folder: Path) -> Path:
    """pylinac pins an older pydicom than ours."""
    builder = venv.EnvBuilder(with_pip=True)
    builder.create(folder)
    python = Path(builder.ensure_directories(folder).env_exe)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "pylinac==3.49.*"], check=True)
    return python


def seconds(command: list[str | Path]) -> float:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=environment | {"MPLBACKEND": "agg"})
    return time.perf_counter() - start


def row(name: str, folder: Path, python: Path, trials: int) -> tuple[str, ...]:
    """The two take turns. The first turn, which compiles and fills the caches, does not count."""
    commands = [sys.executable, "-m", "qadaemon", "analyze", folder, "--json"], [python, "-c", _SCRIPT, name, folder]
    turns = [[seconds(command) for command in commands] for _ in range(trials + 1)][1:]
    ours, theirs = (median(times) for times in zip(*turns, strict=True))
    return name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}", "3"


def agreement_rows(folder: Path, python: Path) -> Iterator[tuple[str, ...]]:
    """pylinac reads one slice. Here it reads, one by one, the four of the public scan that qadaemon averages."""
    slices = json.loads(subprocess.run([python, "-c", _BY_SLICE, folder], check=True, capture_output=True).stdout)
    for ours in analyze(folder).results[0].measurements:
        if ours.metric in ("ct_number", "slice_width") and ours.target in slices[0]:
            theirs, digits = [each[ours.target] for each in slices], 2 if ours.unit == "mm" else 1
            mean, low, high, value = (f"{x:.{digits}f}" for x in (fmean(theirs), min(theirs), max(theirs), ours.value))
            yield f"{ours.target}, {ours.unit}", value, mean, f"{low} to {high}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--python", type=Path, help="one that has pylinac (default: install it in a temporary folder)")
    parser.add_argument("--catphan", type=Path, default=_CATPHAN, help="a zip of a Catphan 504 scan")
    parser.add_argument("--acr", type=Path, help="a folder with an ACR scan")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(args.catphan) as archive:
        archive.extractall(catphan := Path(scratch) / "catphan")
        python = args.python or own_environment(Path(scratch) / "pylinac")
        scans = [("CatPhan504", catphan), *([("ACRCT", args.acr)] if args.acr else [])]
        print_table(
            ("Phantom", "qadaemon", "pylinac", "Times faster", "Target"),
            (row(name, folder, python, args.trials) for name, folder in scans),
        )
        if args.catphan == _CATPHAN:
            header = ("Catphan 504", "qadaemon", "pylinac, mean of four slices", "pylinac, slice by slice")
            print_table(header, agreement_rows(catphan, python))


if __name__ == "__main__":
    main()
