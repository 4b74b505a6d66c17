"""A patient will be sent by mistake."""

import logging
import os
import zipfile
import zlib
from contextlib import closing
from datetime import UTC, datetime
from sqlite3 import connect

import pydicom
import pytest
from pydicom import Dataset, uid
from pydicom.datadict import DicomDictionary
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate, get_frame
from pydicom.tag import Tag

from qadaemon.dicom.tags import KEPT, PRIVATE
from qadaemon.service.files.analyze import analyze, load_sessions
from qadaemon.service.intake.importing import import_paths
from qadaemon.service.intake.inbox import list_inbox, list_skipped
from qadaemon.service.intake.receiving import Reception
from qadaemon.service.intake.watching import Watcher
from qadaemon.service.site import open_site
from qadaemon.service.upkeep import daily_upkeep
from qadaemon.settings.intake import WatchedFolder
from tests.daemon.ways import receiver, send
from tests.dicom.samples import changed, other_object, patient, save, transcode, water

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

NAME, RECORD, BORN, STRANGER = "Zebedee^Quuxley", "73920184", "19470823", "Xanthippe"
SECRETS = ("zebedee", "quuxley", RECORD, BORN, STRANGER.lower())
TEXT = ("LO", "SH", "CS", "PN", "ST", "LT", "UT", "UC", "AE", "UR", "AS", "DA", "DT", "TM", "DS", "IS", "OB", "UN")
# What makes it an image at all.
STRUCTURE = {"SpecificCharacterSet", "PixelSpacing", "RescaleIntercept", "RescaleSlope", "RescaleType"}


def plant(dataset, tag, vr, text):
    data = text.encode() + b" " * (len(text) % 2)
    dataset[tag] = RawDataElement(Tag(tag), vr, len(data), data, 0, False, True)


def identified(image):
    """The image with an identifier in every text, date, number and UID tag of the standard, and in private ones."""
    for tag, (vr, _, _, _, keyword) in DicomDictionary.items():
        if not 0x00080000 < tag < 0x7FE00000 or keyword in STRUCTURE:
            continue
        if vr in TEXT:
            # Text that we keep is known to be the patient's by the patient's own tags. All other text may be anyone's.
            plant(image, tag, vr, f"CT {NAME[:7]}{RECORD}" if keyword in KEPT else STRANGER)
        elif vr == "UI" and keyword != "SOPClassUID":
            plant(image, tag, vr, f"1.2.{RECORD}.{BORN}.{tag}.{id(image)}")
    for tag, vr, text in [(0x00100010, "PN", NAME), (0x00100020, "LO", RECORD), (0x00100030, "DA", BORN)]:
        plant(image, tag, vr, text)
    for tag, vr, text in [
        (0x00200012, "IS", RECORD),
        (0x00200013, "IS", BORN),
        (0x00081010, "SH", "QUUXLEY"),
        (0x00080022, "DA", BORN),
    ]:
        plant(image, tag, vr, text)
    for creator, tag, vr in [*PRIVATE.values(), ("ACME", 0x00091001, "LO")]:
        plant(image, tag & 0xFFFF0000 | 0x10, "LO", creator)
        plant(image, tag, vr.replace("SS", "UN"), f"{RECORD} quuxley")
        plant(image, tag & 0xFFFF0000 | 0x10FF, "UN", STRANGER)
    item = Dataset()
    item.update({"CodeValue": "113691", "CodeMeaning": STRANGER, "PatientName": STRANGER})
    image.CTDIPhantomTypeCodeSequence = image.RequestAttributesSequence = [item]
    image.add_new(0x60003000, "OW", STRANGER.encode() * 2)
    image.add_new(0xFFFCFFFC, "OB", STRANGER.encode() * 2)
    image.preamble = STRANGER.encode().ljust(128)
    image.file_meta.update({"SourceApplicationEntityTitle": STRANGER, "SendingApplicationEntityTitle": STRANGER})
    # Or pydicom would parse each planted value as it writes.
    image.set_original_encoding(False, True, ["UTF8"])
    return image


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in") / f"{STRANGER} {RECORD}"
    named = {"PatientName": NAME, "PatientID": RECORD}
    images = [identified(image) for image in (*patient(scans=1, slices=1), *water(scans=1, slices=1, seed=1))]
    screen = other_object(uid.SecondaryCaptureImageStorage, **named)
    localizer, burned, short = changed(water(scans=1, day=1), **named)
    localizer.ImageType, burned.BurnedInAnnotation = ["ORIGINAL", "PRIMARY", "LOCALIZER"], "YES"
    for image in (screen, localizer, burned, short):
        image.add_new("PixelData", "OW", STRANGER.encode().ljust(100 if image is short else 2 * 128 * 128))
    save([*images, screen, localizer, burned, short], folder, f"{STRANGER}{{index}}.dcm")
    return folder


def traces(site, caplog):
    """The identifiers to be found in the data folder's names and bytes, its compressed records, or our log."""
    daily_upkeep(site, datetime.now(UTC))
    paths = list(site.data.rglob("*"))
    texts = [os.fsencode(path) for path in paths] + [path.read_bytes() for path in paths if path.is_file()]
    with closing(connect(site.database)) as db:
        texts += [zlib.decompress(blob) for row in db.execute("SELECT * FROM session_details") for blob in row[1:]]
    texts += [record.getMessage().encode() for record in caplog.records if record.name.startswith("qadaemon")]
    return [secret for secret in SECRETS for text in texts if secret.encode() in text.lower()]


@pytest.mark.parametrize("way", ["sent", "imported", "zipped", "watched"])
def test_no_identifier_reaches_the_data_folder_or_the_log(way, folder, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "qadaemon")
    site = open_site(tmp_path / "data", create=True)
    assert all(any(secret.encode() in path.read_bytes().lower() for path in folder.iterdir()) for secret in SECRETS)

    with receiver(site) as port:
        if way == "sent":
            assert send(port, sorted(folder.iterdir())) == [0, 0, 0, 0, 0, 0xC000]
        elif way == "imported":
            import_paths(site, folder)
        elif way == "zipped":
            with zipfile.ZipFile(tmp_path / f"{STRANGER}.zip", "w") as archive:
                for path in folder.iterdir():
                    archive.write(path)
            import_paths(site, archive.filename)
        else:
            watcher = Watcher(Reception(site, "incoming"), WatchedFolder(folder=str(folder.parent)), lambda: False)
            watcher.poll(), watcher.poll()

    assert len(list(site.data.glob("images/*/*"))) == 2
    assert list_inbox(site)
    assert traces(site, caplog) == []
    assert way not in ("sent", "watched") or any("burned-in" in each.reason for each in list_skipped(site))


def test_analyze_reports_no_identifier(folder):
    results = analyze(folder).results

    assert results
    assert not [secret for secret in SECRETS if secret in repr(results).lower()]


def test_a_comment_inside_compressed_pixels_is_dropped(tmp_path, caplog):
    transcode(paths := save(water(scans=1, slices=1), tmp_path / "in"), "dcmcjpeg")
    image = pydicom.dcmread(paths[0])
    frame = get_frame(image.PixelData, 0, number_of_frames=1)
    image.PixelData = encapsulate([frame[:2] + b"\xff\xfe\x00\x0c" + STRANGER.encode().ljust(10) + frame[2:]])
    image.save_as(paths[0])
    site = open_site(tmp_path / "data", create=True)

    assert import_paths(site, paths).analysed == 1
    assert traces(site, caplog) == []


@pytest.mark.parametrize(
    "typed",
    [
        {"PatientName": "ROOM7A^Daily QA"},
        {"PatientName": "Revolution^Standard", "PatientID": "0042"},
        {"PatientID": "QC_ROOM7A_20260302"},
        {"ReferringPhysicianName": "Stand^Evolu", "PatientBirthDate": "20260302"},
    ],
)
def test_a_phantom_named_after_its_scanner_leaves_the_scanners_identity_alone(typed, tmp_path):
    equipment = {"ManufacturerModelName": "Revolution CT", "DeviceSerialNumber": "0042", "StationName": "ROOM7A"}
    save(changed(water(scans=1, slices=1), **equipment, **typed), tmp_path)

    (session,) = load_sessions(tmp_path)

    assert (session.scanner.key, session.scanner.station) == ("Acme Revolution CT 0042", "ROOM7A")
    assert session.protocol.kernel == "STANDARD"
    assert not session.untrended


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes.")
def test_the_data_folder_is_private(tmp_path):
    site = open_site(tmp_path / "data", create=True)

    import_paths(site, save(water(), tmp_path / "in"))
    daily_upkeep(site, datetime.now(UTC))

    assert [path for path in (site.data, *site.data.rglob("*")) if path.stat().st_mode & 0o077] == []
