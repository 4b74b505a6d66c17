import json
import subprocess
import sys
from dataclasses import replace
from datetime import UTC

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from qadaemon.cli import main
from qadaemon.dicom.write import write_session
from qadaemon.model.acquisition import Scanner
from qadaemon.model.results import Measurement
from qadaemon.monitoring.judging import judge
from qadaemon.reporting.analysis_report import Judged, summary_blocks
from qadaemon.reporting.blocks import Table
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Console, Imaging
from tests.monitoring.results import result


@pytest.fixture(scope="module")
def scans(phantoms, tmp_path_factory):
    """Water that reads 12 HU, from a scanner whose name holds markup, beside a stray file."""
    folder = tmp_path_factory.mktemp("scans")
    console = Console(scanner=Scanner(maker="[bold]Acme", model=":smile:", serial="1"))
    imaging, z_mm = Imaging(matrix=256, offset_hu=12), slice_positions_mm(2, 5.0)
    session = simulate_session(phantoms["water"], imaging, z_mm=z_mm, rng=np.random.default_rng(0), console=console)
    write_session(session, folder)
    (folder / "notes.txt").write_text("Not an image.")
    return folder


def test_the_table_is_short_and_a_failed_scan_is_still_a_job_done(scans, capsys):
    assert main(["analyze", str(scans)]) == 0
    short = capsys.readouterr().out
    assert main(["analyze", str(scans), "--all"]) == 0
    full = capsys.readouterr().out

    assert "[bold]Acme :smile: 1" in short
    assert "✕ FAIL" in short
    assert "notes.txt" in short
    assert len(short.splitlines()) < 22
    assert "NPS peak frequency" in full
    assert "NPS peak frequency" not in short


def test_json_stands_alone_while_files_are_saved(scans, tmp_path, capsys):
    assert main(["analyze", str(scans), "--json", "--save", str(tmp_path / "new")]) == 0

    (session,) = json.loads(capsys.readouterr().out)["sessions"]
    water = next(each["value"] for each in session["measurements"] if each["metric"] == "ct_number")
    assert (session["verdict"], water) == ("fail", pytest.approx(12, abs=1))
    (folder,) = (tmp_path / "new").iterdir()
    assert f"{water:.1f}" in PdfReader(folder / "report.pdf").pages[0].extract_text()
    with Image.open(next(folder.glob("*radial-nps.png"))) as image:
        assert image.width > 800


def test_no_images_is_a_failure_that_names_the_cause(scans, capsys):
    assert main(["analyze", str(scans / "notes.txt"), "--json"]) == 1

    printed = capsys.readouterr()
    assert json.loads(printed.out)["sessions"] == []
    assert "notes.txt" in printed.err


def test_printing_a_table_loads_no_plotting_library(scans):
    heavy = {"matplotlib", "plotly", "pandas", "streamlit", "typst"}
    code = f"import sys; from qadaemon.cli import main; main(sys.argv[1:]); sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code, "analyze", scans], capture_output=True).returncode == 0


def test_the_short_table_gives_d_prime_for_a_saturated_auc_and_its_advice_once(phantoms):
    base, advice = result(0), "AUC saturates."
    rows = [
        Measurement(metric=metric, target=rod, method="pooled", value=value, headline=metric == "auc", note=advice)
        for rod, values in {"easy": (0.9999, 5.26), "hard": (0.9, 1.81)}.items()
        for metric, value in zip(("auc", "dprime"), values, strict=True)
    ]
    found = replace(base, measurements=tuple(rows), notes=(advice,))
    judgement = judge(found, (), scanner_name="CT")
    session = Judged(result=found, judgement=judgement, scanner="CT", zone=UTC, phantoms=phantoms)

    blocks = list(summary_blocks([session], (), everything=False))

    (table,) = (block for block in blocks if isinstance(block, Table))
    assert table.rows == [("d′ (easy, pooled)", "5.26"), ("AUC (hard, pooled)", "0.900")]
    assert str(blocks).count(advice) == 1
