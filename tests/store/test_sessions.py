from dataclasses import asdict, fields, replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.pose import Pose
from qadaemon.model.results import Curve, Measurement, NotMeasured, Picture, Roi, SessionResult
from qadaemon.store.codec import encode_pictures, encode_protocol
from tests.monitoring.results import PROTOCOL, Clinic, on


def complete():
    """A result with no field at its default, apart from the reference."""
    x, roi = np.linspace(0, 1, 5), Roi(label="water", shape="circle", x=1.0, y=-2.0, size=22.5)
    return SessionResult(
        scanner=Scanner(maker="Acme", model="One", serial="7", station="Łódź", calling_ae="CT1"),
        protocol=replace(PROTOCOL, modulation="Z", rotation_s=0.5, collimation_mm=40, pitch=0.984, algorithm="IR 3"),
        acquired_at=on(0).replace(microsecond=123456),
        role="routine",
        software="1.0",
        scan_indices=(0, 2),
        images=4,
        phantom="water",
        pose=Pose(x_mm=1.5, y_mm=-2.5, roll_deg=3.0, mirrored=True),
        measurements=(
            Measurement(
                metric="noise_sd",
                target="background",
                method="roi",
                value=5.123456789,
                unit="HU",
                low=5.0,
                high=5.25,
                version=2,
                headline=False,
                trended=False,
                note="A bubble was left out.",
            ),
        ),
        not_measured=(NotMeasured(metric="slice_width", reason="No ramps."),),
        curves=(Curve(kind="nps", target="background", method="fourier", x=x, y=x**2, x_label="f", y_label="NPS"),),
        pictures=(
            Picture(
                kind="module",
                title="Water",
                levels=np.arange(6, dtype=np.uint8).reshape(2, 3).T,
                window=(-20.0, 20.0),
                size=(250.0, 200.0),
                rois=(roi,),
            ),
        ),
        notes=("Tilted.",),
        rescan=("Off centre.",),
        untrended="Lossy.",
    )


def test_the_example_sets_every_field_so_that_a_new_one_cannot_go_unstored():
    whole = complete()
    parts = (whole, whole.scanner, whole.protocol, whole.pose, whole.measurements[0], whole.curves[0], *whole.pictures)
    unset = [field.name for part in parts for field in fields(part) if getattr(part, field.name) is field.default]
    assert unset == ["reference"]


def test_a_result_comes_back_as_it_went_in(tmp_path):
    np.testing.assert_equal(asdict(Clinic(tmp_path).record(complete()).result), asdict(complete()))


def test_a_large_picture_is_stored_small_and_keeps_its_noise_and_a_faint_ring(tmp_path):
    ring = np.abs(np.hypot(*np.mgrid[-256:256, -256:256]) - 100) < 1
    noise = gaussian_filter(np.random.default_rng(0).standard_normal(ring.shape), 1)
    levels = (128 + 30 * noise / noise.std() + 12 * ring).clip(0, 255).astype(np.uint8)
    pictures = (replace(complete().pictures[0], levels=levels),)
    [stored] = Clinic(tmp_path).record(replace(complete(), pictures=pictures)).result.pictures
    assert len(encode_pictures(pictures)) < levels.size / 3
    assert stored.levels.std() == pytest.approx(levels.std(), rel=0.01)
    assert stored.levels[ring].mean() == pytest.approx(levels[ring].mean(), abs=1)


def test_equal_protocols_are_one_setup_however_their_numbers_are_typed():
    typed = Protocol(kv=np.float64(120), fov_mm=250.0, matrix=np.int64(512))
    assert encode_protocol(typed) == encode_protocol(Protocol(kv=120, fov_mm=250, matrix=512))
