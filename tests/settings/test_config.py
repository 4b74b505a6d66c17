import re
from pathlib import Path

import msgspec
import pytest

from qadaemon.errors import ConfigError
from qadaemon.service.site import init_site, open_site
from qadaemon.settings.config import Config, load_config

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "config" / "example.toml").read_text(encoding="utf-8")
UNCOMMENTED = re.sub(r"(?m)^# ", "", EXAMPLE)


def saved(tmp_path, text, **options):
    path = tmp_path / "qadaemon.toml"
    path.write_text(text, **{"encoding": "utf-8"} | options)
    return path


def test_init_writes_an_example_that_changes_nothing_and_never_overwrites(tmp_path):
    site = init_site(tmp_path / "data")
    assert (site.config, site.config_file.read_text(encoding="utf-8")) == (Config(), EXAMPLE)
    assert (site.data / "phantoms").is_dir()
    site.config_file.write_text("# mine")
    with pytest.raises(ConfigError, match="exists already"):
        init_site(tmp_path / "data")
    assert site.config_file.read_text() == "# mine"


def test_every_line_of_the_example_works_also_as_notepad_saves_it(tmp_path):
    clean = load_config(saved(tmp_path, UNCOMMENTED))
    assert (clean.scanner_name("SIEMENS SOMATOM Force 75512"), clean.limits[0].fail_above) == ("CT 1", 4)
    saved(tmp_path, UNCOMMENTED, encoding="utf-8-sig", newline="\r\n")
    assert open_site(tmp_path, create=True).config == clean


def test_an_identity_copied_from_a_web_page_still_matches(tmp_path):
    config = load_config(saved(tmp_path, '[[scanners]]\nidentity = "Acme\xa0One 7 "\nname = "CT 1"'))
    assert config.scanner_name("Acme One 7") == "CT 1"


def test_every_key_is_documented():
    _, tables = msgspec.json.schema_components([Config])
    keys = {key for table in tables.values() for key in table["properties"]}
    page = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    assert {key for key in keys if not re.search(rf"`\[*{key}\]*`", page)} == set()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[site]\ntimezone = 'UTC'", "timezone.*Choose from: name, time_zone"),
        ("```toml\n[site]\n```", "line 1.*Delete or retype"),
        ("[Site]", "Site.*Choose from: site, dashboard"),
        ("[[scanners]]\nidentity = 'a'\ncalendar = { days = ['Mon'] }", "Mon.*Choose from: mon, tue"),
        ("[site]\nname = “General”", "line 2.*straight quotes"),
        ('[[watch]]\nfolder = "C:\\Users"', "line 2.*single quotes"),
        ('[[watch]]\nfolder = "C:\\data"', "line 2.*single quotes"),
        ("[listener]\nsettle_s = 4,5", "line 2.*decimal point"),
        ("[listener]\nport = '104'", "listener.port.*Leave out the quotes"),
        ("[scanners]\nidentity = 'a'", "scanners.*double brackets"),
        ("[calendar]\ndays = 'mon'", "calendar.days.*a list"),
        ("[calendar]\ndue = 08:00:00", "calendar.due.*in quotes"),
        ("[site]\ntime_zone = 'Oslo'", '"Oslo" is unknown'),
        ("[calendar]\ndays = ['monday']", "calendar.days"),
        ("[calendar]\ndue = '9 am'", "calendar.due"),
        ("[[limits]]\nmetric = 'noise'\nfail_percent = 5", 'Did you mean "noise_sd"'),
        ("[[limits]]\nmetric = 'cnr'\nphantom = 'acr464'", 'Did you mean "acr-464"'),
        ("[[limits]]\nmetric = 'cnr'\nfail_below = 5\nfail_above = -5", "fail_below"),
        ("[[limits]]\nmetric = 'cnr'\nfail_above = nan", "fail_above"),
        ("[[limits]]\nmetric = 'cnr'\nkv = [130, 120]", "lower end first"),
        ("[[routes]]\nname = 'a'\nurl = 'x'\nscanners = ['CT1']", '"CT1", which no'),
        ("[[routes]]\nname = 'a'\nurl = 'x'\n" * 2, 'route name "a" is used 2 times'),
        ("[[scanners]]\nidentity = 'a'\nname = 'b'\n[[scanners]]\nidentity = 'b'\nname = 'c'", '"b" is used 2 times'),
    ],
)
def test_a_slip_is_named_and_no_database_is_made(tmp_path, text, words):
    saved(tmp_path, text)
    with pytest.raises(ConfigError, match=words):
        open_site(tmp_path, create=True)
    assert not (tmp_path / "qadaemon.db").exists()


@pytest.mark.parametrize("page", ["console.md", "security.md", "configuration.md"])
def test_the_manuals_examples_can_be_pasted_under_the_file_that_init_wrote(tmp_path, page):
    blocks = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.S)
    assert blocks
    for block in blocks:
        alone = load_config(saved(tmp_path, block))
        assert load_config(saved(tmp_path, EXAMPLE + block, newline="\r\n")) == alone != Config()


def test_a_table_filled_in_twice_says_what_to_do(tmp_path):
    (tmp_path / "qadaemon.toml").write_text('[site]\ntime_zone = "UTC"\n[site]\nname = "General"\n')
    with pytest.raises(ConfigError, match=r"site.*line 3.*Move these keys"):
        load_config(tmp_path / "qadaemon.toml")
