"""What is recognised in random small fields, cut from the real scans of ../shared/data."""

import argparse
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.real_phantoms import DATA, EXPECTED
from benchmarks.table import print_table
from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Phantom
from qadaemon.model.session import Session
from qadaemon.registration.recognition import recognise
from qadaemon.service.files.loading import load_sessions
from qadaemon.settings.phantoms import load_phantoms


def cropped(session: Session, centre_mm: Floats, fov_mm: float, slices: slice = slice(None)) -> Session:
    """The first scan's pixels in a round field. Its centre moves inwards as far as the image's sides require."""
    volume = session.scans[0]
    size = min(2 * round(fov_mm / 2 / volume.grid.dx_mm), *volume.in_field.shape)
    corner = np.rint(volume.grid.index_from_image(centre_mm) - (size - 1) / 2).astype(int)
    corner = corner.clip(0, np.array(volume.in_field.shape) - size)
    box = tuple(slice(first, first + size) for first in corner)
    grid = replace(volume.grid, rows=size, columns=size)
    in_field = volume.in_field[box] & grid.disc((0, 0), fov_mm / 2)
    x_mm, y_mm = volume.axis_or_centre_mm
    part = replace(
        volume,
        hu=np.where(in_field, volume.hu[slices, *box], np.float32(-1000)),
        z_mm=volume.z_mm[slices],
        grid=grid,
        in_field=in_field,
        axis_mm=(x_mm - volume.grid.x_mm[box[1]].mean(), y_mm - volume.grid.y_mm[box[0]].mean()),
    )
    return replace(session, scans=(part,))


def random_crop(sessions: list[Session], reach_mm: float, rng: np.random.Generator) -> Session:
    session = sessions[rng.integers(len(sessions))]
    offset = reach_mm * np.sqrt(rng.random()) * np.exp(2j * np.pi * rng.random())
    images = len(session.scans[0].z_mm)
    count = min(rng.choice([1, 3, 8, images]), images)
    first = rng.integers(images - count + 1)
    return cropped(session, np.array([offset.real, offset.imag]), rng.uniform(100, 180), slice(first, first + count))


def outcome(session: Session, expected: list[str], phantoms: Mapping[str, Phantom]) -> str:
    [found] = recognise(session, phantoms, (), None)
    answer = found.scene.phantom.id if found.scene else found.expected
    models = [phantoms[name] for name in expected if name in phantoms]
    if answer is None:
        return "None"
    if any(answer in (model.id, model.family) for model in models):
        return "Right"
    return "Water" if answer == "water" and models else "Wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--trials", type=int, default=300, help="for each set")
    parser.add_argument("--seed", type=int, default=0)
    args, phantoms = parser.parse_args(), load_phantoms()
    columns, rows, rng = ("Right", "Water", "None", "Wrong"), [], np.random.default_rng(args.seed)
    for name, expected in EXPECTED.items():
        sessions = list(load_sessions(args.data / f"{name}.zip"))
        # A phantom is set up near the middle. A field may be put anywhere in a patient.
        crops = (random_crop(sessions, 100 if expected == "None" else 20, rng) for _ in range(args.trials))
        counts = Counter(outcome(crop, expected.split(", "), phantoms) for crop in crops)
        rows.append((name, *(counts[column] for column in columns)))
    print_table(("Set", *columns), rows)


if __name__ == "__main__":
    main()
