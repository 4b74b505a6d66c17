"""Small simulated scans as DICOM data sets, and the means to change and save them."""

import copy
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from qadaemon.dicom.write import datasets_of
from qadaemon.model.acquisition import Scanner
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Console, Imaging

START = datetime(2026, 3, 2, 7, 0, tzinfo=UTC)


def water(*, scans=2, slices=3, day=0, serial="1", seed=0, matrix=128, **console):
    """A water session's images, by scan and then by slice. The same arguments give the same pixels, under new UIDs."""
    return list(datasets_of(_water(scans, slices, day, serial, seed, matrix, **console)))


def patient(**arguments):
    """Like `water`, with a square body that is no phantom."""
    images = water(**arguments)
    for image in images:
        stored = np.full_like(image.pixel_array, 24)
        stored[50:80, 10:118] = image.pixel_array[50:80, 50:77].repeat(4, axis=1)
        image.PixelData = stored.tobytes()
    return images


def changed(images, **tags):
    """Copies with these tags set, or removed for None. A function gets the image's index."""
    images = copy.deepcopy(images)
    for index, image in enumerate(images):
        for keyword, value in tags.items():
            image.pop(keyword, None)
            if (value := value(index) if callable(value) else value) is not None:
                setattr(image, keyword, value)
    return images


def save(images, folder, name="{index:04}.dcm"):
    """Write files beside any that are there already, and return their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    start = len(list(folder.iterdir()))
    paths = [folder / name.format(index=start + index) for index in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.file_meta.MediaStorageSOPClassUID = image.SOPClassUID
        image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
        image.save_as(path, enforce_file_format=True)
    return paths


def other_object(sop_class, **tags):
    """An object that is not a CT image."""
    dataset = Dataset()
    dataset.update({"SOPClassUID": sop_class, "SOPInstanceUID": uid.generate_uid(), **tags})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def dcmtk(tool):
    """The path of a DCMTK program. pynetdicom installs a `storescu` of its own, so it is found by `dcmdump`."""
    if not (dcmdump := shutil.which("dcmdump")):
        pytest.skip("DCMTK is not installed.")
    return str(Path(dcmdump).with_name(tool))


def transcode(paths, tool, *options):
    """Rewrite files in place with DCMTK."""
    for path in paths:
        subprocess.run([dcmtk(tool), *options, path, f"{path}.new"], check=True)
        Path(f"{path}.new").replace(path)


@cache
def _water(scans, slices, day, serial, seed, matrix, **console):
    scanner = Scanner(maker="Acme", model="One", serial=serial)
    return simulate_session(
        load_phantoms()["water"],
        Imaging(matrix=matrix, nps_peak_per_mm=0.1, blur_ttf50_per_mm=0.15),
        z_mm=slice_positions_mm(slices, 5.0),
        rng=np.random.default_rng([seed, day]),
        scans=scans,
        console=Console(scanner=scanner, acquired_at=START + timedelta(days=day), **console),
    )
