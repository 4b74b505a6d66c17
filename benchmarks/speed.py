"""Every feature through every interface, on usual and large inputs, beside a process that only reads the same files.

It ends by running the other timing benchmarks: pylinac, the listener, the daemon and the dashboard.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.table import print_table
from qadaemon.dicom.write import write_session
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.paint import phantom_slices_mm
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Console, Imaging

PHANTOMS = load_phantoms()
READ = """import sys, pathlib, pydicom
for folder in sys.argv[1:]:
    for path in pathlib.Path(folder).iterdir():
        pydicom.dcmread(path).pixel_array"""
API = "import sys, qadaemon; assert qadaemon.analyze(sys.argv[1], reference=sys.argv[2]).results"
# A child starts with its parent's peak memory, so a small process starts the one that is measured.
MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""
CLI = ("-m", "qadaemon")
OTHERS = (("against_pylinac",), ("receiving", "--consoles", "0"), ("daemon", "--sessions", "0"), ("dashboard",))


def measured(*arguments: object) -> tuple[float, float]:
    """One Python process's seconds and peak MB."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    seconds, megabytes = map(float, subprocess.check_output(command, env=environment).split())
    return seconds, megabytes


def written(folder: Path, phantom: str, imaging: Imaging, z_mm: np.ndarray, scans: int = 1, **console: object) -> Path:
    rng = np.random.default_rng(list(folder.name.encode()))
    session = simulate_session(PHANTOMS[phantom], imaging, z_mm=z_mm, rng=rng, scans=scans, console=Console(**console))
    write_session(session, folder)
    return folder


def rods(folder: Path, scans: int, slices: int, matrix: int = 512, dose: float = 1, kernel: str = "STANDARD") -> Path:
    imaging = Imaging(fov_mm=180, matrix=matrix, thickness_mm=0.625, noise_sd_hu=20 / dose**0.5, noise_falloff=0.3)
    z_mm = slice_positions_mm(slices, 0.625)
    return written(folder, "mita-cct183", imaging, z_mm, scans, tube_current_ma=120 * dose, kernel=kernel)


def whole(folder: Path, phantom: str, thickness_mm: float) -> Path:
    imaging = Imaging(thickness_mm=thickness_mm, noise_sd_hu=12 / thickness_mm**0.5)
    return written(folder, phantom, imaging, phantom_slices_mm(PHANTOMS[phantom], thickness_mm))


def cases(scratch: Path) -> Iterator[tuple[str, list[Path], tuple[object, ...], str]]:
    """Each has a name, the folders that it reads, its arguments to Python, and a target."""
    usual, reference = rods(scratch / "usual", 10, 32), rods(scratch / "reference", 4, 10, dose=10)
    both, target = [usual, reference], "5 times, 600 MB"
    analyze = (*CLI, "analyze", "--json")
    yield "`analyze`, 10 × 32 rod images and a reference", both, (*analyze, usual, "--reference", reference), target
    yield "The same from Python", both, ("-c", API, usual, reference), target
    large = rods(scratch / "large", 100, 32)
    yield "Ten times the images", [large, reference], (*analyze, large, "--reference", reference), "as the pixels"
    fine = [rods(scratch / "fine", 10, 32, 1024), rods(scratch / "fine-reference", 4, 10, 1024, dose=10)]
    yield "A 1024 matrix", fine, (*analyze, fine[0], "--reference", fine[1]), "as the pixels"
    after = rods(scratch / "after", 10, 32, kernel="NEW")
    yield "`compare`, 10 × 32 images a side", [usual, after], (*CLI, "compare", usual, after), ""
    yield "The same with its PDF", [usual, after], (*CLI, "compare", usual, after, "--pdf", scratch / "a.pdf"), ""
    yield "`import`, 10 × 32 images", [usual], (*CLI, "import", usual, "--data", f"{scratch}/site{{trial}}"), ""
    water = written(scratch / "water", "water", Imaging(), slice_positions_mm(6, 5))
    yield "`analyze`, daily water", [water], (*analyze, water), ""
    for phantom, thickness_mm in (("catphan-604", 2.5), ("catphan-604", 0.25), ("acr-464", 5), ("acr-464", 0.5)):
        folder = whole(scratch / f"{phantom}-{thickness_mm}", phantom, thickness_mm)
        yield f"`analyze`, {phantom} at {thickness_mm} mm", [folder], (*analyze, folder), ""
    folder = scratch / "catphan-604-2.5"
    yield "Catphan with images, plots and PDF", [folder], (*analyze, folder, "--save", scratch / "saved"), ""


def rows(scratch: Path, trials: int) -> Iterator[tuple[object, ...]]:
    measured(*CLI, "--help")
    seconds, megabytes = map(median, zip(*(measured(*CLI, "--help") for _ in range(trials)), strict=True))
    yield "`--help`", "", f"{seconds:.2f}", "", f"{megabytes:.0f}", "0.15 s"
    for name, folders, arguments, target in cases(scratch):
        os.sync()
        turns = [
            (
                *measured(*(str(each).replace("{trial}", str(trial)) for each in arguments)),
                measured("-c", READ, *folders)[0],
            )
            for trial in range(trials)
        ]
        seconds, megabytes, reading_s = map(median, zip(*turns, strict=True))
        images = sum(len(list(folder.iterdir())) for folder in folders)
        yield name, images, f"{seconds:.2f}", f"{seconds / reading_s:.1f}", f"{megabytes:.0f}", target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--files-only", action="store_true", help="leave out the other timing benchmarks")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        header = ("Whole process", "Images", "Seconds", "Times reading", "Peak MB", "Target")
        print_table(header, rows(Path(scratch), args.trials))
    for name, *options in () if args.files_only else OTHERS:
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=True)


if __name__ == "__main__":
    main()
