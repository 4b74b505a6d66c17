"""Receiving: the rate beside Orthanc's, and 20 consoles at once. Needs Debian's dcmtk and orthanc.

python -m benchmarks.receiving [--trials 3] [--consoles 20]

Orthanc listens on every address. To keep it on loopback, run this inside `unshare -rn`, after `ip link set lo up`.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil
from pydicom import uid

from benchmarks.table import print_table
from qadaemon.daemon.dashboard import free_port
from qadaemon.service.history.results import list_sessions
from qadaemon.service.intake.status import daemon_status
from qadaemon.service.site import open_site
from tests.daemon.process import served, wait_for
from tests.dicom.samples import dcmtk, save, water

SCANS, SLICES = 10, 32
IMAGES = SCANS * SLICES
# Without it DCMTK and Orthanc stall on every image, which would flatter us.
NO_DELAY = os.environ | {"TCP_NODELAY": "1"}


def session_files(folder: Path, serial: str) -> Path:
    """320 images of 512 × 512, with as many private elements as a real header has."""
    images = water(scans=SCANS, slices=SLICES, matrix=512)
    for image in images:
        image.DeviceSerialNumber, image.SOPInstanceUID = serial, uid.generate_uid()
        block = image.private_block(0x0019, "BENCHMARK", create=True)
        for offset in range(120):
            block.add_new(offset, "SH", str(offset))
    save(images, folder)
    return folder


def storescu(port: int, folder: Path, calling: str = "CONSOLE") -> subprocess.Popen[bytes]:
    command = [dcmtk("storescu"), "-R", "-aet", calling, "-aec", "QADAEMON", "+sd", "127.0.0.1", str(port), folder]
    return subprocess.Popen(command, env=NO_DELAY)


def rate(port: int, folder: Path) -> float:
    # Both receivers have finished starting, and the last run's writes are out of the way.
    os.sync()
    time.sleep(3)
    start = time.perf_counter()
    assert storescu(port, folder).wait() == 0
    return IMAGES / (time.perf_counter() - start)


@contextmanager
def orthanc(folder: Path) -> Iterator[int]:
    """Orthanc with its defaults, which also sync each file. It cannot bind to loopback, so it takes only our caller."""
    port = free_port("127.0.0.1", 0, "")
    settings = {"StorageDirectory": str(folder), "IndexDirectory": str(folder), "HttpServerEnabled": False}
    settings |= {"DicomPort": port, "DicomAlwaysAllowStore": False, "DicomAlwaysAllowEcho": False}
    settings |= {"DicomCheckModalityHost": True, "DicomModalities": {"console": ["CONSOLE", "127.0.0.1", port]}}
    folder.mkdir()
    (folder / "orthanc.json").write_text(json.dumps(settings))
    command = [shutil.which("Orthanc") or "/usr/sbin/Orthanc", folder / "orthanc.json"]
    with subprocess.Popen(command, env=NO_DELAY, stderr=subprocess.DEVNULL) as process:
        try:
            assert wait_for(lambda: is_listening(port))
            yield port
        finally:
            process.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def against_orthanc(scratch: Path, trials: int) -> None:
    folder, ours, theirs = session_files(scratch / "one", "1"), [], []
    for trial in range(trials):
        with served(scratch / f"data{trial}", "--no-dashboard", "--settle", "3600") as daemon:
            ours.append(rate(daemon.port, folder))
        with orthanc(scratch / f"orthanc{trial}") as port:
            theirs.append(rate(port, folder))
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    shown = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    row = (f"{median(ours):.0f}", f"{median(theirs):.0f}", shown, "0.67 or more")
    print_table(("qadaemon, images/s", "Orthanc, images/s", "Ratio", "Target"), [row])


def many_consoles(scratch: Path, consoles: int) -> None:
    folders = [session_files(scratch / f"console{number}", str(number)) for number in range(consoles)]
    site = open_site(scratch / "fleet", create=True)
    with served(site.data, "--no-dashboard", "--settle", "10") as daemon:
        start = time.perf_counter()
        senders = [storescu(daemon.port, folder, folder.name) for folder in folders]
        refused = sum(sender.wait() != 0 for sender in senders)
        seconds = time.perf_counter() - start
        megabytes = psutil.Process(daemon.process.pid).memory_info().rss / 1e6
        assert wait_for(lambda: daemon_status(site).idle, 3600, 1)
    lost = consoles * IMAGES - sum(session.images for session in list_sessions(site))
    header = ("Consoles", "Images", "Refused (target 0)", "In no result (target 0)", "Images/s", "Daemon, MB")
    row = (consoles, consoles * IMAGES, refused, lost, f"{consoles * IMAGES / seconds:.0f}", f"{megabytes:.0f}")
    print_table(header, [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3, help="rounds against Orthanc")
    parser.add_argument("--consoles", type=int, default=20, help="each needs 340 MB of scratch space")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.trials:
            against_orthanc(Path(scratch), args.trials)
        if args.consoles:
            many_consoles(Path(scratch), args.consoles)


if __name__ == "__main__":
    main()
