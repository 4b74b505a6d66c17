import pytest

from qadaemon.analysis.session import analyze_session
from qadaemon.cli import main
from qadaemon.dicom.write import write_session
from qadaemon.model.phantom import Block, Insert, Module, Phantom, Rod
from qadaemon.model.pose import Pose
from qadaemon.service.files.phantoms import learn_phantom
from qadaemon.settings.phantoms import load_phantoms
from tests.registration.scans import ct_numbers, measured, scan

INSERTS = tuple(
    Insert(material="?", hu=hu, diameter_mm=18, radius_mm=55, angle_deg=angle)
    for hu, angle in ((-1000, 20), (130, 100), (700, 230))
)
BLOCK = Block(hu=300, length_mm=30, width_mm=12, radius_mm=20, angle_deg=300, direction_deg=30)
RODS = (
    Rod(diameter_mm=10, contrast_hu=8, radius_mm=40, angle_deg=10),
    Rod(diameter_mm=6, contrast_hu=-12, radius_mm=45, angle_deg=130),
)
HOUSED = {"background_hu": 30, "core_mm": 150, "housing_hu": 110}
UNKNOWN = Phantom(
    id="unknown",
    name="Unknown",
    diameter_mm=184,
    modules=(
        Module(name="a", inserts=INSERTS, blocks=(BLOCK,), **HOUSED),
        Module(name="b", rods=RODS, **HOUSED),
        Module(name="c", **HOUSED),
    ),
)
Z_MM = range(-15, 100, 5)


def test_a_learned_phantom_is_recognised_and_measured_in_another_pose(tmp_path, phantoms, capsys):
    write_session(scan(UNKNOWN, Z_MM, pose=Pose(x_mm=2), noise_sd_hu=2, matrix=256), tmp_path / "scan")
    routine = scan(UNKNOWN, Z_MM[1::2], pose=Pose(y_mm=9, roll_deg=70, mirrored=True), noise_sd_hu=8, seed=1)
    assert analyze_session(routine, phantoms)[0].phantom is None

    assert (
        main(["phantom", "learn", str(tmp_path / "scan"), "--id", "ours", "--output", str(tmp_path / "phantoms")]) == 0
    )
    assert main(["phantom", "list", "--data", str(tmp_path)]) == 0

    assert "module 1, module 2, module 3" in capsys.readouterr().out
    assert (tmp_path / "phantoms" / "ours-1.png").read_bytes().startswith(b"\x89PNG")
    [result] = analyze_session(routine, site := load_phantoms(tmp_path / "phantoms"))
    assert (result.phantom, result.pose.roll_deg) == ("ours", pytest.approx(70, abs=0.3))
    assert list(ct_numbers(result).values()) == pytest.approx([-1000, 130, 700], abs=2)
    assert {rod.name for rod in site["ours"].modules[1].rods} == {"10mm_8HU", "6mm_-12HU"}
    assert measured(result, "noise_sd", method="roi").value == pytest.approx(8, rel=0.03)


def test_a_plain_plastic_cylinder_can_be_learned(tmp_path):
    body = Phantom(id="body", name="Body", diameter_mm=180, modules=(Module(name="a", background_hu=112),))
    write_session(scan(body, [0, 5], matrix=256), tmp_path / "scan")

    assert learn_phantom(tmp_path / "scan", "body", tmp_path).recognised_as == "body"


@pytest.mark.parametrize(
    ("name", "message", "status"),
    [("../ours", "is no ID", 2), ("water", "bundled", 1), ("kept", "exists", 1), ("ours", "outline", 1)],
)
def test_learning_says_what_is_wrong_and_overwrites_nothing(tmp_path, phantoms, capsys, name, message, status):
    write_session(scan(phantoms["water"], [0], fov_mm=150, matrix=128), tmp_path / "scan")
    (tmp_path / "kept.toml").write_text("edited")

    assert main(["phantom", "learn", str(tmp_path / "scan"), "--id", name, "--output", str(tmp_path)]) == status

    assert message in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.glob("*.toml")] == [("kept.toml", "edited")]
