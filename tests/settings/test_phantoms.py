import re

import pytest

from qadaemon.errors import ConfigError
from qadaemon.settings.phantoms import load_phantoms, phantom_toml

HEAD = 'id = "ours"\nname = "Our phantom"\ndiameter_mm = 200\n[[modules]]\nname = "a"\n'
INSERT = '{ material = "bone", hu = 900, diameter_mm = 20, radius_mm = 50, angle_deg = 0 }'


def test_a_module_can_be_another_phantoms_turned(tmp_path):
    (tmp_path / "ours.toml").write_text(HEAD + 'like = "acr-464/line pairs"\nturn_deg = 90\nz_mm = 5\n')

    [module] = load_phantoms(tmp_path)["ours"].modules

    assert (module.z_mm, module.length_mm, module.bars[0].angle_deg, module.bars[0].direction_deg) == (5, 40, 315, 225)


def test_a_written_definition_reads_back_as_notepad_saves_it(tmp_path, phantoms):
    for name in ("acr-464", "catphan-700", "ge-qa"):
        (tmp_path / f"{name}.TOML").write_text(phantom_toml(phantoms[name]), encoding="utf-8-sig", newline="\r\n")

    assert load_phantoms(tmp_path) == phantoms


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "backround_hu = 5", "backround_hu"),
        (HEAD.replace("200", "-200"), "diameter_mm"),
        (HEAD.replace("200", "nan"), "diameter_mm"),
        (HEAD.replace("ours", "Our Phantom"), "$.id"),
        (HEAD + '[[modules]]\nname = "a"', "two modules are named 'a'"),
        (HEAD + f"inserts = [{INSERT}, {INSERT}]", "two inserts of 'bone'"),
        (HEAD + f"inserts = [{INSERT.replace('50', '150')}]", "outside the phantom"),
        (HEAD + "rods = [{ diameter_mm = 5, contrast_hu = 5, radius_mm = 40 }]", "only one of radius_mm and angle_deg"),
        (HEAD + "z_mm = 10", "needs length_mm"),
        (HEAD + 'like = "acr-464/nothing"', "no such module"),
        (HEAD + 'like = "acr-464/uniformity"\nbackground_hu = 5', "takes only z_mm"),
    ],
)
def test_a_wrong_file_is_refused_with_its_name_and_the_cause(tmp_path, text, message):
    (tmp_path / "ours.toml").write_text(text)

    with pytest.raises(ConfigError, match=f"ours.toml.*{re.escape(message)}"):
        load_phantoms(tmp_path)


def test_two_files_cannot_share_an_id(tmp_path):
    for name in ("ours.toml", "ours - Copy.toml"):
        (tmp_path / name).write_text(HEAD)

    with pytest.raises(ConfigError, match="already that of"):
        load_phantoms(tmp_path)
