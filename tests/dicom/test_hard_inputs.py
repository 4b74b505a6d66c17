"""Files, headers, order and encodings as they really come. Each must give the result of the clean images."""

import random
import zipfile
from datetime import UTC, datetime, timedelta
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import Dataset, uid

from qadaemon.service.files.analyze import analyze, load_sessions
from qadaemon.service.history.results import list_sessions
from qadaemon.service.intake.importing import import_paths
from qadaemon.service.intake.inbox import list_skipped
from qadaemon.service.judge.alerting import list_alerts
from qadaemon.service.site import open_site
from tests.daemon.ways import assert_same, both_ways, receiver, send, stored_results
from tests.dicom.samples import changed, other_object, save, transcode, water


@pytest.fixture(scope="module", params=["simulated", "real"])
def clean(request, tmp_path_factory):
    """Repeat scans of water, a series each, and their one result."""
    if request.param == "simulated":
        images = water(scans=2, slices=3)
    else:
        with zipfile.ZipFile(request.getfixturevalue("outside_data") / "ge-qa.zip") as archive:
            names = [name for name in sorted(archive.namelist()) if "GE/serie3/" in name and name[-1] != "/"]
            images = [pydicom.dcmread(BytesIO(archive.read(name))) for name in names[:2]]
        images = changed(images, SeriesInstanceUID=lambda _: uid.generate_uid(), StationName="CT1")
    folder = tmp_path_factory.mktemp("clean")
    save(images, folder)
    (result,) = analyze(folder).results
    assert (result.phantom, result.scans) == ("water", 2)
    return SimpleNamespace(images=images, result=result)


def new_uid(_):
    return uid.generate_uid()


def restored(images, *, signed, intercept, slope=1.0, padding=None, declared=True):
    """The same CT numbers in other stored values. ``padding`` gives each image's."""
    images = changed(images, PixelPaddingValue=None)
    for index, image in enumerate(images):
        outside = image.pixel_array == -2000
        stored = (image.pixel_array + image.RescaleIntercept - intercept) / slope
        stored = np.where(outside, padding(index), np.rint(stored)).astype("<i2" if signed else "<u2")
        image.update({"RescaleIntercept": intercept, "RescaleSlope": slope, "PixelRepresentation": int(signed)})
        image.PixelData = stored.tobytes()
        if declared:
            image.add_new("PixelPaddingValue", "SS" if signed else "US", padding(index))
    return images


def enhanced(images):
    """One Enhanced CT object, with another rescale in every frame."""

    def group(**tags):
        item = Dataset()
        item.update({keyword: value for keyword, value in tags.items() if value is not None})
        return [item]

    moved = ("PixelSpacing", "SliceThickness", "ImagePositionPatient", "ImageOrientationPatient", "KVP", "Exposure")
    moved += ("XRayTubeCurrent", "ConvolutionKernel", "RescaleIntercept", "RescaleSlope", "AcquisitionTime")
    first, (whole,) = images[0], changed(images[:1], **dict.fromkeys(moved), SOPClassUID=uid.EnhancedCTImageStorage)
    whole.SharedFunctionalGroupsSequence = group(
        PixelMeasuresSequence=group(PixelSpacing=first.PixelSpacing, SliceThickness=first.SliceThickness),
        PlaneOrientationSequence=group(ImageOrientationPatient=first.ImageOrientationPatient),
        CTXRayDetailsSequence=group(KVP=first.KVP),
        CTExposureSequence=group(XRayTubeCurrentInmA=float(first.XRayTubeCurrent), ExposureInmAs=float(first.Exposure)),
        CTReconstructionSequence=group(ConvolutionKernel=first.ConvolutionKernel),
    )
    whole.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence=group(ImagePositionPatient=image.ImagePositionPatient),
            FrameContentSequence=group(FrameAcquisitionDateTime=image.AcquisitionDate + image.AcquisitionTime),
            PixelValueTransformationSequence=group(RescaleIntercept=-1024 - 7 * index, RescaleSlope=1),
        )[0]
        for index, image in enumerate(images)
    ]
    frames = [np.where(each.pixel_array == -2000, -2000, each.pixel_array + 7 * i) for i, each in enumerate(images)]
    whole.NumberOfFrames, whole.PixelData = len(images), np.array(frames, "<i2").tobytes()
    return [whole]


def with_clutter(images):
    coronal = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1], "SOPInstanceUID": new_uid}
    return [
        *changed(images[:1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], SOPInstanceUID=new_uid),
        *images,
        *changed(images[:1], ImageType=["DERIVED", "SECONDARY"], SeriesInstanceUID=new_uid, **coronal),
        *changed(images[:1], ImageType=["DERIVED", "SECONDARY", "REFORMATTED"], SOPInstanceUID=new_uid),
        other_object(uid.SecondaryCaptureImageStorage),
        other_object(uid.XRayRadiationDoseSRStorage),
    ]


def copied(images):
    series = {image.SeriesInstanceUID: uid.generate_uid() for image in images}
    return changed(images, SOPInstanceUID=new_uid, SeriesInstanceUID=lambda i: series[images[i].SeriesInstanceUID])


UNMARKED = {"AcquisitionNumber": 1, "IrradiationEventUID": None}
SAME = {
    "one series with repeated positions": lambda images: changed(
        images, SeriesInstanceUID="1.2.3", InstanceNumber=lambda index: index + 1, **UNMARKED
    ),
    "every series with acquisition number 1": lambda images: changed(images, **UNMARKED),
    "one slice a series": lambda images: changed(images, SeriesInstanceUID=new_uid, **UNMARKED),
    "shuffled": lambda images: random.Random(1).sample(images, len(images))[::-1],
    "sent twice": lambda images: [*images, *images],
    "copied under new UIDs": lambda images: [*images, *copied(images)],
    "a copy that lost tags": lambda images: [*changed(images, ManufacturerModelName=None, KVP=None), *images],
    "among localizers, reformats and reports": with_clutter,
    "Enhanced CT": enhanced,
    "unsigned from -8192": lambda images: restored(images, signed=False, intercept=-8192, padding=lambda _: 0),
    "intercept 0, padding undeclared": lambda images: restored(
        images, signed=True, intercept=0, padding=lambda _: -2048, declared=False
    ),
    "slope 0.25": lambda images: restored(images, signed=True, intercept=0, slope=0.25, padding=lambda _: -30000),
    "padding like air, changing by slice": lambda images: restored(
        images, signed=True, intercept=-1024, padding=lambda index: 20 + index
    ),
    "padding like water": lambda images: restored(images, signed=True, intercept=0, padding=lambda _: 2),
    "no slice location or study date": lambda images: changed(images, SliceLocation=None, StudyDate=None),
    "slice location alone": lambda images: changed(images, ImagePositionPatient=None),
}


@pytest.mark.parametrize("change", SAME)
def test_changed_headers_give_the_same_result(clean, change, tmp_path):
    save(SAME[change](clean.images), tmp_path)

    assert_same(both_ways(tmp_path), [clean.result])


@pytest.mark.parametrize(("name", "count"), [("mercury-siemens", 18), ("mita-xcist-reference", 20)])
def test_outside_stacks_are_rebuilt_however_their_series_are_cut(outside_data, name, count, tmp_path):
    with zipfile.ZipFile(outside_data / f"{name}.zip") as archive:
        names = [name for name in sorted(archive.namelist()) if name[-1] != "/"]
        images = [pydicom.dcmread(BytesIO(archive.read(name))) for name in names[:count]]
    (expected,) = load_sessions(save(images, tmp_path / "clean"))

    for change in ("one series with repeated positions", "one slice a series"):
        (session,) = load_sessions(save(SAME[change](images), tmp_path / change))

        assert session.protocol == expected.protocol
        assert np.array_equal([scan.hu for scan in session.scans], [scan.hu for scan in expected.scans])


@pytest.mark.parametrize(
    "command",
    ["dcmconv +ti", "dcmconv +tb", "dcmconv +td", "dcmcrle", "dcmcjpeg +e1", "dcmcjpeg +el", "dcmcjpls", "JPEG 2000"],
)
def test_lossless_encodings_give_the_same_result(clean, command, tmp_path):
    if command == "JPEG 2000":
        save([jpeg_2000(image) for image in changed(clean.images)], tmp_path)
    else:
        transcode(save(clean.images, tmp_path), *command.split())

    assert_same(both_ways(tmp_path), [clean.result])


def jpeg_2000(image):
    # Pillow writes only unsigned samples.
    (image,) = restored([image], signed=False, intercept=-4096, padding=lambda _: 0)
    Image.fromarray(image.pixel_array).save(stream := BytesIO(), "JPEG2000", no_jp2=True, comment="A comment")
    image.add_new("PixelData", "OB", pydicom.encaps.encapsulate([stream.getvalue()]))
    image.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    return image


def test_an_image_sent_both_compressed_and_not_counts_once(clean, tmp_path):
    transcode(save(clean.images, tmp_path), "dcmcjpls")
    save(clean.images, tmp_path)

    assert_same(both_ways(tmp_path), [clean.result])


def test_a_slope_of_ten_gives_the_ct_numbers_that_it_can_hold(clean, tmp_path):
    coarse = restored(clean.images, signed=False, intercept=-10240, slope=10, padding=lambda _: 0)
    save(coarse, tmp_path / "coarse")
    for image in coarse:
        image.PixelData = (image.pixel_array * 10).tobytes()
    save(changed(coarse, RescaleSlope=1), tmp_path / "fine")

    assert_same(both_ways(tmp_path / "coarse"), analyze(tmp_path / "fine").results)


def test_names_zips_and_stray_files_make_no_difference(clean, tmp_path):
    folder = tmp_path / "QC Müller é"
    save(clean.images[:1], folder, "IM{index}")
    save(clean.images[1:-1], folder / "SUB DIR", "CT.{index}.IMA")
    (bare,) = changed(clean.images[-1:])
    del bare.file_meta
    bare.preamble = None
    bare.save_as(folder / "no meta header", implicit_vr=True, little_endian=True)
    save([other_object(uid.MediaStorageDirectoryStorage)], folder, "DICOMDIR")
    (folder / "Thumbs.db").write_bytes(b"\xd0\xcf" * 200)
    (folder / "empty.dcm").touch()
    with zipfile.ZipFile(tmp_path / "QC.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(tmp_path))
    site = open_site(tmp_path / "data", create=True)

    found = analyze(folder)
    import_paths(site, tmp_path / "QC.ZIP")

    assert_same(found.results, [clean.result])
    assert_same(stored_results(site), [clean.result])
    assert {each.source.rsplit("/")[-1]: each.reason for each in found.skipped} == {
        "DICOMDIR": "Not a CT image: Media Storage Directory Storage.",
        "Thumbs.db": "Not a DICOM file.",
        "empty.dcm": "Not a DICOM file.",
    }


def test_two_scanners_and_two_days_interleaved_with_one_association_an_image(clean, tmp_path):
    other_scanner = changed(clean.images, DeviceSerialNumber="2", SOPInstanceUID=new_uid)
    next_day = changed(clean.images, AcquisitionDate="20260303", SOPInstanceUID=new_uid)
    mixed = [image for trio in zip(clean.images, other_scanner, next_day, strict=True) for image in trio]
    site = open_site(tmp_path / "data", create=True)

    with receiver(site) as port:
        for path in save(mixed, tmp_path / "in"):
            assert send(port, [path]) == [0]

    results = stored_results(site)
    assert_same(results, analyze(tmp_path / "in").results)
    assert len({(result.scanner.key, result.acquired_at) for result in results}) == 3
    assert [result.measurements for result in results] == [clean.result.measurements] * 3


def test_missing_settings_cost_only_what_needs_them(clean, tmp_path):
    save(changed(clean.images, KVP=None, CTDIvol=None, SliceThickness=None), tmp_path)

    (result,) = both_ways(tmp_path)

    def basics(result):
        return {each.metric: each.value for each in result.measurements if each.metric in wanted}

    wanted = {"ct_number", "noise_sd", "uniformity", "nps_fav"}
    assert basics(result) == pytest.approx(basics(clean.result))
    assert basics(result).keys() == wanted
    assert (result.protocol.kv, result.protocol.thickness_mm) == (None, None)


@pytest.mark.parametrize("keyword", ["PixelSpacing", "RescaleIntercept", "RescaleSlope"])
def test_no_scale_is_invented(clean, keyword, tmp_path):
    paths = save(changed(clean.images, **{keyword: None}), tmp_path / "in")
    site = open_site(tmp_path / "data", create=True)

    found = analyze(tmp_path / "in")
    with receiver(site) as port:
        assert set(send(port, paths)) == {0}

    (count,), (alert,) = list_skipped(site), list_alerts(site)
    assert not found.results and not list_sessions(site)
    assert all(keyword in text for text in (found.skipped[0].reason, count.reason, alert.message))
    assert (count.in_inbox, count.count) == (True, len(paths))


def test_lossy_images_are_measured_but_not_trended(clean, tmp_path):
    unsigned = restored(clean.images, signed=False, intercept=-4096, padding=lambda _: 0)
    transcode(save(unsigned, tmp_path), "dcmcjpls", "+en")

    (result,) = both_ways(tmp_path)

    assert result.measurements
    assert "lossy compression, which changes the noise" in result.untrended


@pytest.mark.parametrize("tag", ["XYZ_EC", "GE's flag", None])
def test_a_modulated_current_is_one_protocol_on_one_trend(tag, tmp_path):
    for day in range(2):
        # With a tag, the current may be steady within each scan.
        images = changed(
            water(day=day),
            XRayTubeCurrent=lambda index, day=day: 100 + 50 * day + 10 * (index // 3 if tag else index),
            ExposureModulationType=tag if tag == "XYZ_EC" else None,
        )
        for image in images if tag == "GE's flag" else ():
            image.private_block(0x0027, "GEMS_IMAG_01", create=True).add_new(0x20, "SS", 2)
        save(images, tmp_path)

    first, second = both_ways(tmp_path)

    assert (first.protocol, first.protocol.tube_current_ma, first.scans) == (second.protocol, None, 2)


@pytest.mark.parametrize(
    ("tags", "utc"),
    [
        ({"AcquisitionDate": "20260302", "AcquisitionTime": "003000"}, "2026-03-01 23:30"),
        ({"AcquisitionDate": "20260329", "AcquisitionTime": "0730"}, "2026-03-29 05:30"),
        ({"AcquisitionDate": "20251026", "AcquisitionTime": "073000.5"}, "2025-10-26 06:30"),
        ({"AcquisitionDate": "2026.03.02", "AcquisitionTime": "07:10:00"}, "2026-03-02 06:10"),
        ({"AcquisitionDateTime": "20260302071000.25-0500"}, "2026-03-02 12:10"),
        ({"AcquisitionTime": "071000", "TimezoneOffsetFromUTC": "+0900"}, "2026-03-01 22:10"),
        (
            {"AcquisitionDate": None, "AcquisitionTime": None, "SeriesDate": "20260305", "SeriesTime": "09"},
            "2026-03-05 08:00",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_console_times_are_in_the_sites_zone_unless_they_say_otherwise(tags, utc, tmp_path):
    paths = save(changed(water(scans=1, slices=1), **{"TimezoneOffsetFromUTC": None} | tags), tmp_path / "in")
    (config := tmp_path / "site.toml").write_text('[site]\ntime_zone = "Europe/Oslo"')
    site = open_site(tmp_path / "data", config=config, create=True)

    with receiver(site) as port:
        send(port, paths)

    for (result,) in (analyze(paths, config=config).results, stored_results(site)):
        assert (f"{result.acquired_at.astimezone(UTC):%Y-%m-%d %H:%M}", result.untrended) == (utc, "")


@pytest.mark.parametrize("day", ["19800101", f"{datetime.now(UTC) + timedelta(days=3):%Y%m%d}"], ids=["past", "future"])
def test_an_impossible_date_is_flagged(day, tmp_path):
    save(changed(water(), AcquisitionDate=day), tmp_path)

    (result,) = both_ways(tmp_path)

    assert result.measurements
    assert "console's clock" in result.untrended


def test_undated_images_form_one_session_off_the_trends(tmp_path):
    paths = save(changed(water(), AcquisitionDate=None, StudyDate=None), tmp_path / "in")
    site = open_site(tmp_path / "data", create=True)

    with receiver(site) as port:
        send(port, paths)

    for (result,) in (analyze(paths).results, stored_results(site)):
        assert (result.scans, result.images) == (2, 6)
        assert "no date" in result.untrended


def test_a_second_reconstruction_is_no_repeat_even_under_the_same_settings(tmp_path):
    first = water(scans=1)
    second = copied(first)
    for image in second:
        stored = image.pixel_array.astype(float)
        image.PixelData = np.where(stored > 900, 1024 + 0.7 * (stored - 1024), stored).round().astype("<i2").tobytes()
    save([*first, *second], tmp_path / "paired")
    save([*first, *water(scans=1, seed=1)], tmp_path / "repeats stamped alike")

    paired = sorted(load_sessions(tmp_path / "paired"), key=lambda session: session.untrended)
    (repeats,) = load_sessions(tmp_path / "repeats stamped alike")

    assert [(len(each.scans), "another reconstruction" in each.untrended) for each in paired] == [(1, False), (1, True)]
    assert len(repeats.scans) == 2
