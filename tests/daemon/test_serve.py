"""The whole daemon, as a process."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.request
import zipfile

import pytest

from qadaemon.cli import main
from qadaemon.daemon.run import serve
from qadaemon.service.files.analyze import analyze
from qadaemon.service.history.results import list_sessions
from qadaemon.service.intake.importing import import_paths
from qadaemon.service.intake.status import daemon_status
from tests.daemon.kills import kill_repeatedly
from tests.daemon.process import served, wait_for
from tests.daemon.ways import assert_same, stored_results
from tests.dicom.samples import dcmtk, save, water

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="These use POSIX signals.")

# The fully trained observer's, from the noise-free image and the noise of 50 scans.
XCIST_AUC = {"3mm_14HU": 0.950, "5mm_7HU": 0.959, "7mm_5HU": 0.975, "10mm_3HU": 0.969}


def test_scans_from_dcmtk_are_completed_by_a_reference_that_comes_after_them(site, outside_data, tmp_path, capsys):
    with served(site.data, "--no-dashboard", "--settle", "2") as daemon:
        for name, title in (("routine", "QADAEMON"), ("reference", "QADAEMON_REF")):
            with zipfile.ZipFile(outside_data / f"mita-xcist-{name}.zip") as archive:
                archive.extractall(tmp_path / name)
            command = [dcmtk("storescu"), "-aec", title, "+sd", "+r", "127.0.0.1", str(daemon.port), tmp_path / name]
            subprocess.run(command, check=True)
            assert wait_for(lambda: daemon_status(site).idle, 300, 0.2)
        assert main(["export", "--data", str(site.data), "--json"]) == 0

    (routine,) = (each for each in json.loads(capsys.readouterr().out)["sessions"] if each["role"] == "routine")
    found = {(each["metric"], each["method"], each["target"]): each["value"] for each in routine["measurements"]}
    assert (routine["scans"], routine["images"]) == (10, 100)
    assert {rod: found["auc", "hl-cho", rod] for rod in XCIST_AUC} == pytest.approx(XCIST_AUC, abs=0.05)
    assert {"nps_fav", "ttf50"} <= {metric for metric, _, _ in found}
    assert ("eauc", "hl-cslo", "all") in found
    direct = analyze(tmp_path / "routine", reference=tmp_path / "reference").results
    assert_same([result for result in stored_results(site) if result.role == "routine"], direct)


def test_one_daemon_serves_pages_watches_and_shares_its_folder_with_import(site_with, tmp_path, capsys):
    site = site_with(f"[[watch]]\nfolder = '{tmp_path / 'export'}'")
    save(water(), tmp_path / "export")

    with (
        (tmp_path / "log").open("w") as log,
        served(site.data, "--dashboard-port", "0", "--settle", "0.2", log=log) as daemon,
    ):
        address = re.search(r"Dashboard: (\S+)", daemon.output)[1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
            assert page.status == 200
        assert daemon_status(site).endpoint.port == daemon.port
        assert main(["serve", "--data", str(site.data), "--port", "0", "--no-dashboard"]) == 1
        assert import_paths(site, save(water(serial="2"), tmp_path / "old")).analysed == 1
        assert wait_for(lambda: [each.images for each in list_sessions(site)] == [6, 6])

        # As a terminal sends Ctrl-C.
        os.killpg(daemon.process.pid, signal.SIGINT)
        assert daemon.process.wait(60) == 0

    assert "Another qadaemon is already running" in capsys.readouterr().err
    assert (daemon.orphans(), daemon_status(site).running) == ([], False)
    assert "Traceback" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (9, -9)], ids=["SIGTERM", "SIGKILL"])
def test_no_child_outlives_the_daemon(site, number, status):
    with served(site.data, "--dashboard-port", "0") as daemon:
        daemon.process.send_signal(number)

        assert daemon.process.wait(60) == status
    assert len(daemon.children) >= 3
    assert daemon.orphans() == []


def test_a_route_that_could_reach_nobody_stops_the_start(site_with, capsys):
    site = site_with('[[routes]]\nname = "physics"\nurl = "mailtoo://user:secret@example.org"')

    assert main(["serve", "--data", str(site.data), "--port", "0", "--no-dashboard"]) == 1

    message = capsys.readouterr().err
    assert 'the route "physics"' in message and "secret" not in message


def test_alerts_link_to_the_port_that_was_asked_for(site):
    with serve(site, port=0, dashboard=False, dashboard_port=8600) as daemon:
        assert daemon.site.config.dashboard.address == "http://127.0.0.1:8600"


def test_nothing_is_lost_when_it_is_killed_at_work(tmp_path):
    struck, losses = kill_repeatedly(tmp_path, kills=4, seed=1)

    assert struck.total() == 4 and struck["receiving"] == 1
    assert losses == dict.fromkeys(losses, 0)
