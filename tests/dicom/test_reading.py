"""Makers' headers, real files, and damaged ones."""

import struct
import zipfile
import zlib

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame

from qadaemon.dicom.clean import clean_images
from qadaemon.dicom.header import header_of, slice_of
from qadaemon.dicom.parse import parse_dataset, parse_file
from qadaemon.dicom.stored import decode_stored, encode_header, encode_pixels
from qadaemon.errors import InputError
from qadaemon.service.files.analyze import analyze, load_sessions
from qadaemon.service.files.loading import SessionReader
from qadaemon.settings.config import Config
from tests.dicom.samples import START, changed, save, transcode, water


def header(image):
    return header_of(image, "routine", Config().zone, START)


def stored_again(image):
    return decode_stored(encode_header(image) + encode_pixels(image))


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize(
    ("private", "expected"),
    [
        ([(0x53, "GEHC_CT_ADVAPP_001", 0x40, "SH", "AR50")], {"algorithm": "AR50"}),
        ([(0x43, "GEMS_PARM_01", 0x27, "SH", "1.375:1")], {"pitch": 1.375}),
        (
            [(0x1F7, "ELSCINT1", 0x9B, "IS", 4), (0x1F1, "ELSCINT1", 0x4B, "SH", "64x0.625")],
            {"algorithm": "iDose 4", "collimation_mm": 40},
        ),
        ([(0x7005, "TOSHIBA_MEC_CT3", 0x0B, "UN", b"AIDR 3D STD ")], {"algorithm": "AIDR 3D STD"}),
    ],
)
def test_private_settings_are_found_by_their_creator_and_kept(private, expected, implicit, tmp_path):
    (dataset,) = water(scans=1, slices=1)
    for group, creator, offset, vr, value in private:
        dataset.private_block(group, "ANOTHER MAKER", create=True).add_new(offset, "LO", "99")
        dataset.private_block(group, creator, create=True).add_new(offset, vr, value)
    if implicit:
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian

    (image,) = clean_images(*parse_file(save([dataset], tmp_path)[0].read_bytes()))

    assert {name: getattr(header(image).common.protocol, name) for name in expected} == expected
    assert header(stored_again(image)) == header(image)


def test_names_in_other_character_sets_survive(tmp_path):
    paths = save(changed(water(scans=1, slices=1), SpecificCharacterSet="ISO_IR 144", StationName="КТ Юг"), tmp_path)

    (image,) = clean_images(*parse_file(paths[0].read_bytes()))

    assert header(stored_again(image)).common.scanner.station == "КТ Юг"
    (tmp_path / "stored").write_bytes(encode_header(image) + encode_pixels(image))
    assert np.array_equal(pydicom.dcmread(tmp_path / "stored").pixel_array, pydicom.dcmread(paths[0]).pixel_array)


@pytest.mark.parametrize(
    ("name", "slices", "label", "axis_mm", "skipped"),
    [
        ("water-ge", [[60]], "120 kV, 110 mA, 2.5 mm, STANDARD, DL-H DLIR_HIGH, 250 mm field", (0, 0), 4),
        ("catphan700-siemens", [[77]], "100 kV, XYZ_EC, 3 mm, Br40f, strength 3, 203 mm field", None, 1),
        ("catphan504-cbct", [[70]], "100 kV, 20 mA, 2.5 mm, Ram-Lak, 250 mm field", None, 1),
        ("mercury-siemens", [[31]], "ELLIP_ZEC, 2 mm, Br36f, VMI ME80KEV, 393.9 mm field", (3.293, 0), 0),
        ("ge-qa", [[1] * 4, [1] * 4, [4], [4]], "120 kV, 135 mA, 5 mm, STANDARD, 227 mm field", (0, 0), 0),
    ],
)
def test_real_sets_are_assembled(outside_data, name, slices, label, axis_mm, skipped):
    reader = SessionReader(outside_data / f"{name}.zip", Config())

    sessions = sorted(reader, key=lambda session: (-len(session.scans), session.protocol.label))

    assert [[len(scan.hu) for scan in session.scans] for session in sessions] == slices
    assert (sessions[0].protocol.label, sessions[0].scans[0].axis_mm, len(reader.skipped)) == (label, axis_mm, skipped)
    assert not any(session.untrended for session in sessions)


def test_real_lossless_files_decode_alike_and_are_stored_unchanged(outside_data):
    with zipfile.ZipFile(outside_data / "transfer-syntaxes.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(".dcm") and "JPEGProcess" not in name]
        names += [name for name in archive.namelist() if "JPEGProcess14" in name]
        images = [clean_images(*parse_file(archive.read(name)))[0] for name in names]
    lossless = [image for image in images if not header(image).common.untrended]

    assert len(lossless) == len(images) - 2 == 10
    assert len({slice_of(stored_again(image)).stored.astype(int).tobytes() for image in lossless}) == 1
    assert [header(stored_again(image)) for image in images] == [header(image) for image in images]


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"PixelData": bytes(1000)}, "hold 1,000 bytes, and the header describes 32,768"),
        ({"Rows": 64}, "hold 32,768 bytes, and the header describes 16,384"),
        ({"Rows": 60000, "Columns": 60000}, "outside the limits"),
        ({"NumberOfFrames": 100000}, "functional groups"),
        ({"PixelData": None}, "no pixel data"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_costs_no_other(tags, cause, tmp_path):
    (bad,) = save(changed(water(scans=1, slices=1, day=1), **tags), tmp_path)
    save(water(), tmp_path)

    found = analyze(tmp_path)

    assert [(each.source, cause in each.reason) for each in found.skipped] == [(str(bad), True)]
    assert [result.images for result in found.results] == [6]


@pytest.mark.parametrize("tool", ["dcmcjpeg", "dcmcjpls", "dcmcrle"])
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
def test_half_a_compressed_frame_is_never_taken_for_an_image(tool, ending, tmp_path):
    paths = save(water(scans=1), tmp_path)
    transcode(paths[:1], tool)
    image = pydicom.dcmread(paths[0])
    frame = get_frame(image.PixelData, 0, number_of_frames=1)
    image.PixelData = encapsulate([frame[: len(frame) // 4 * 2] + ending])
    image.save_as(paths[0])

    (session,) = reader = SessionReader(tmp_path, Config())

    assert [each.source for each in reader.skipped] == [str(paths[0])]
    assert list(session.scans[0].z_mm) == [0, 5]


@pytest.fixture(scope="module")
def one_file(tmp_path_factory):
    return save(water(scans=1, slices=1), tmp_path_factory.mktemp("one"))[0].read_bytes()


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(132, 1400), st.integers(0, 255)), max_size=4), st.integers(0, 1400) | st.none())
@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
def test_any_damage_to_a_header_gives_an_image_or_a_clear_error(one_file, damage, length):
    data = bytearray(one_file)
    for position, value in damage:
        data[position] = value

    try:
        (image,) = clean_images(*parse_file(bytes(data[:length])))
        assert header(stored_again(image)) == header(image)
        assert slice_of(image).stored.size == 128 * 128
    except InputError as error:
        assert str(error).endswith(".")


def test_bombs_are_refused_unopened(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("IM1", bytes(128) + b"DICM" + bytes(70 << 20))
    (tmp_path / "cut.zip").write_bytes((tmp_path / "bomb.zip").read_bytes()[:1000])
    empty_items = struct.pack("<HHL", 8, 0x1140, 0xFFFFFFFF) + struct.pack("<HHL", 0xFFFE, 0xE000, 0) * 100_000

    assert [each.reason for each in analyze(tmp_path).skipped] == [
        "The zip unpacks to far more than any set of CT images.",
        "The file cannot be read: a damaged zip.",
    ]
    with pytest.raises(InputError, match="unpacks to far more"):
        parse_dataset(zlib.compress(bytes(70 << 20), wbits=-15), uid.DeflatedExplicitVRLittleEndian)
    with pytest.raises(InputError, match="far more elements"):
        parse_dataset(empty_items, uid.ImplicitVRLittleEndian)


def test_a_path_that_does_not_exist_is_an_error(tmp_path):
    with pytest.raises(InputError, match="nowhere does not exist"):
        load_sessions(tmp_path / "nowhere")
