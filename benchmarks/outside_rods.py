"""The observers on MITA images that others simulated: the XCIST scans, and the FDA's from DIDSR/LCD_CT."""

import argparse
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from benchmarks.table import print_table
from qadaemon.analysis.acceptance.sides import Side
from qadaemon.analysis.acceptance.study import compare_sides
from qadaemon.analysis.rods.observation import observe_rods
from qadaemon.analysis.session import scenes_of
from qadaemon.cli.terminal import print_blocks
from qadaemon.metrics.roc import auc_from
from qadaemon.model.comparison import Comparison
from qadaemon.model.images import Images
from qadaemon.model.phantom import Phantom
from qadaemon.model.session import Session
from qadaemon.registration.rods.layouts import with_rods
from qadaemon.reporting.acceptance_report import summary_blocks
from qadaemon.service.files.analyze import analyze
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.scan import session_of
from qadaemon.simulation.setup import Console, Imaging

XCIST_AUCS = {"3mm_14HU": 0.950, "5mm_7HU": 0.959, "7mm_5HU": 0.975, "10mm_3HU": 0.969}
FDA_DOSES = (10, 55, 100)
FDA_ENCODINGS = {"fbp": ("<i2", -1000.0), "DL_denoised": (">i2", 31768.0)}
FDA_PHANTOM = "mita-cct183"
# Read from the FDA's plot, which is of Laguerre-Gauss channels and a far larger set.
FDA_AUCS = {"7mm_5HU": (0.78, 0.97, 0.985), "10mm_3HU": (0.70, 0.90, 0.95)}


def xcist_rows(folder: Path) -> Iterator[list[str]]:
    (result,) = analyze([folder / "mita-xcist-routine.zip"], reference=folder / "mita-xcist-reference.zip").results
    aucs = {(m.method, m.target): m.value for m in result.measurements if m.metric == "auc"}
    for rod, truth in XCIST_AUCS.items():
        yield [
            rod,
            f"{truth:.3f}",
            *(f"{aucs[method, rod]:.3f}" for method in ("pooled", "predicted", "hl-cho", "cho")),
        ]


def fda_session(folder: Path, dose: int, algorithm: str = "fbp") -> Session:
    """The ten images with rods at one dose, each a scan of one slice."""
    dtype, offset_hu = FDA_ENCODINGS[algorithm]
    with zipfile.ZipFile(folder / "mita-fda.zip") as archive:
        names = sorted(name for name in archive.namelist() if f"{algorithm}/dose_{dose:03}/signal_present" in name)
        images = [np.frombuffer(archive.read(name), dtype) + offset_hu for name in names if name.endswith(".raw")]
    imaging, console = Imaging(fov_mm=166, matrix=256, padded=False), Console(tube_current_ma=dose)
    return session_of((image.reshape(1, 256, 256) for image in images), imaging, np.zeros(1), console)


def fda_phantoms() -> dict[str, Phantom]:
    """The files give no pixel size. At 0.65 mm the rods have their nominal diameters, and lie 30 mm from the centre."""
    mita = load_phantoms()[FDA_PHANTOM]
    rods = tuple(structs.replace(rod, radius_mm=30) for rod in mita.modules[0].rods)
    return load_phantoms() | {FDA_PHANTOM: with_rods(mita, rods)}


def fda_comparison(folder: Path) -> Comparison:
    """The denoised set against filtered back-projection, at all three doses."""
    sides = (
        Side(name=name, sessions=[fda_session(folder, dose, name) for dose in FDA_DOSES]) for name in FDA_ENCODINGS
    )
    return compare_sides(*sides, fda_phantoms(), margin_percent=10, phantom_id=FDA_PHANTOM)


def fda_rows(folder: Path) -> Iterator[list[str]]:
    """The pose comes from the full dose, because ten images at a tenth of it hardly show the rods."""
    (clearest,) = scenes_of(fda_session(folder, 100), fda_phantoms(), phantom_id=FDA_PHANTOM)
    for number, dose in enumerate(FDA_DOSES):
        images = Images(volume.hu[0] for volume in fda_session(folder, dose).scans)
        scene = replace(clearest, sections=(replace(clearest.sections[0], hu=images),))
        observations = [observe_rods(scene, channels=channels).rods for channels in ("dog", "laguerre-gauss")]
        for rods in zip(*observations, strict=True):
            if (name := rods[0].rod.name) in FDA_AUCS:
                shown = (map(auc_from, (rod.figures.pooled.value, *rod.figures.pooled.interval)) for rod in rods)
                yield [
                    name,
                    f"{dose}%",
                    f"{FDA_AUCS[name][number]}",
                    *("{:.2f} ({:.2f} to {:.2f})".format(*s) for s in shown),
                ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="holds mita-xcist-routine.zip, mita-xcist-reference.zip and mita-fda.zip"
    )
    data = parser.parse_args().folder
    header = ["Rod", "AUC from 50 scans", "pooled (target ±0.025)", "predicted", "hl-cho (target ±0.05)", "cho"]
    print_table(header, xcist_rows(data))
    print_table(
        ["Rod", "Dose", "FDA's AUC", "pooled", "pooled, Laguerre-Gauss channels"],
        sorted(fda_rows(data), key=lambda row: row[0]),
    )
    print_blocks(summary_blocks(fda_comparison(data)))
