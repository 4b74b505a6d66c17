"""The manual, held to the code."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import qadaemon
from qadaemon.cli import build_parser

ROOT = Path(__file__).resolve().parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
PYTHON = PAGES[ROOT / "docs" / "python.md"]


def test_every_command_is_documented():
    commands = re.findall(r"^    (\w+)", build_parser().format_help(), re.M)

    assert "serve" in commands
    assert [name for name in commands if not any(f"qadaemon {name}" in text for text in PAGES.values())] == []


def test_every_public_name_is_documented_and_can_be_loaded():
    assert [name for name in qadaemon.__all__ if not re.search(rf"[`.]{name}`", PYTHON)] == []
    assert all(callable(getattr(qadaemon, name)) for name in qadaemon.__all__)


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    exec("".join(re.findall(r"```python\n(.*?)```", PYTHON, re.S)), {})

    assert "5mm_7HU predicted" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_help_loads_no_heavy_library():
    script = "import sys; from qadaemon.cli import build_parser; build_parser().format_help(); print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()

    assert not {"numpy", "pydicom", "sqlite_utils", "rich"} & set(loaded)
