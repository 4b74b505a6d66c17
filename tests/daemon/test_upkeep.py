"""The inbox, re-analysis, retention, backups and `doctor`."""

import os
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from qadaemon.cli import main
from qadaemon.daemon.doctor import examine
from qadaemon.daemon.workers import bulk_workers
from qadaemon.errors import InputError, NotFoundError, StorageError
from qadaemon.service.backup import backup, restore
from qadaemon.service.files.analyze import load_sessions
from qadaemon.service.history.results import list_sessions, revisions
from qadaemon.service.history.review import audit_trail
from qadaemon.service.intake.importing import analyze_queued, import_paths
from qadaemon.service.intake.inbox import assign_phantom, delete_images, list_inbox, preview, stored_scans
from qadaemon.service.intake.pipeline import daemon_reception
from qadaemon.service.intake.reanalysis import queue_reanalysis
from qadaemon.service.judge.alerting import list_alerts
from qadaemon.service.upkeep import daily_upkeep, latest_backup
from tests.daemon.ways import assert_same, stored_results
from tests.dicom.samples import changed, patient, save, transcode, water

NOW = datetime.now(UTC)


def file_count(folder):
    return len(list(folder.glob("images/*/*")))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Two water scans, and a patient scanned minutes later under the same protocol."""
    images = [*water(), *changed(patient(scans=1, seed=1), AcquisitionTime="070500")]
    return save(images, tmp_path_factory.mktemp("mixed"))


def test_a_patient_is_shown_on_request_and_deleted_without_the_phantom(site, mixed):
    import_paths(site, mixed)
    (item,) = list_inbox(site)

    levels = preview(site, item.batch_id, actor="physicist")
    with pytest.raises(InputError, match='no phantom "wter"'):
        assign_phantom(site, item.batch_id, "wter", actor="physicist")
    delete_images(site, item.batch_id, actor="physicist", reason="A patient.")
    analyze_queued(site)

    assert (item.images, levels.shape, levels[0, 64], levels[64, 64] > 100) == (3, (128, 128), 0, True)
    assert [(each.phantom, each.images) for each in list_sessions(site)] == [("water", 6)]
    assert (list_inbox(site), file_count(site.data)) == ([], 6)
    assert [each.action for each in audit_trail(site)] == ["deleted images", "viewed unrecognised images"]
    with pytest.raises(NotFoundError, match="not in the inbox"):
        delete_images(site, item.batch_id, actor="physicist")


def test_a_results_own_scans_can_be_read_back(site, mixed):
    import_paths(site, mixed)
    summary, result = list_sessions(site)[-1], stored_results(site)[0]

    session = stored_scans(site, summary.batch_id, result.scan_indices)

    assert np.array_equal([scan.hu for scan in session.scans], [scan.hu for scan in load_sessions(mixed[:6])[0].scans])


def test_reanalysis_adds_revisions_of_the_chosen_sessions(site, tmp_path):
    import_paths(site, save([*water(), *water(day=1), *water(day=1, serial="2")], tmp_path / "in"))
    before = stored_results(site)

    assert queue_reanalysis(site, actor="physicist", scanner="Acme One 1", since=datetime(2026, 3, 3, tzinfo=UTC)) == 1
    analyze_queued(site)

    assert_same(stored_results(site), before)
    assert sorted(len(revisions(site, each.id)) for each in list_sessions(site)) == [1, 1, 2]


def test_a_dask_cluster_gives_the_same_results(site_with, tmp_path):
    distributed = pytest.importorskip("distributed")
    paths = save([*water(), *water(day=1)], tmp_path / "in")
    import_paths(site := site_with(), paths)
    before = stored_results(site)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path / "dask"}

    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=True, **options) as cluster:
        site = site_with(f'[workers]\ndask_scheduler = "{cluster.scheduler_address}"')
        queue_reanalysis(site, actor="physicist")
        with bulk_workers(site.config.workers) as workers:
            done = analyze_queued(site, workers=workers)
        assert "run_job" in cluster.scheduler.task_prefixes

    assert (done.analysed, done.failures) == (2, ())
    assert_same(stored_results(site), before)


def test_retention_spares_results_references_and_baselines(site_with, tmp_path):
    site = site_with("[storage]\nkeep_images_days = 30")
    import_paths(site, save(water(day=1), tmp_path / "reference"), as_reference=True)
    import_paths(site, save(water(), tmp_path / "baseline"))
    # Lossy images join no baseline.
    transcode(lossy := save(changed(water(day=2), PixelRepresentation=0), tmp_path / "lossy"), "dcmcjpls", "+en")
    import_paths(site, lossy)
    before = stored_results(site)

    daily_upkeep(site, NOW + timedelta(days=29))
    assert file_count(site.data) == 18
    daily_upkeep(site, NOW + timedelta(days=31))
    assert (file_count(site.data), queue_reanalysis(site, actor="physicist")) == (12, 2)
    analyze_queued(site)
    assert_same(stored_results(site), before)

    with site.write() as db:
        db.execute("UPDATE batches SET received_at = received_at - 31 * 86400")
    import_paths(site, lossy[:2])
    import_paths(site, lossy[2:])
    daily_upkeep(site, NOW)
    assert_same(stored_results(site), before)
    assert (file_count(site.data), queue_reanalysis(site, actor="physicist")) == (18, 3)


def test_nothing_is_deleted_by_default_and_a_week_of_daily_copies_is_kept(site, mixed):
    import_paths(site, mixed)

    for day in (*range(9), 8, 9000):
        daily_upkeep(site, NOW + timedelta(days=day))

    assert (file_count(site.data), len(list(site.data.glob("backups/*")))) == (9, 7)


def test_a_backup_leaves_the_patient_out_and_restores_the_rest(site_with, mixed, tmp_path):
    import_paths(site := site_with('[site]\nname = "North"'), mixed)

    with daemon_reception(site):
        assert backup(site, tmp_path / "backup") == file_count(tmp_path / "backup") == 6
        with pytest.raises(StorageError, match="Stop it before restoring"):
            restore(tmp_path / "backup", site.data, actor="it", replace=True)
    with pytest.raises(InputError, match="already holds data"):
        restore(tmp_path / "backup", site.data, actor="it")
    with pytest.raises(InputError, match="not empty"):
        backup(site, tmp_path / "backup")
    restored = restore(tmp_path / "backup", tmp_path / "new", actor="it").site

    assert_same(stored_results(restored), stored_results(site)[:1])
    assert (restored.config.site.name, list_inbox(restored), list_alerts(restored, live=True)) == ("North", [], ())
    assert queue_reanalysis(restored, actor="it") == analyze_queued(restored).analysed == 1
    assert_same(stored_results(restored), stored_results(site)[:1])


def test_a_daily_copy_mends_a_ruined_database_and_newer_images_are_analysed_again(site, tmp_path):
    import_paths(site, save(water(), tmp_path / "a"))
    daily_upkeep(site, NOW)
    import_paths(site, save(water(day=1), tmp_path / "b"))
    before = stored_results(site)
    site.database.write_bytes(b"ruined" * 1000)

    done = restore(latest_backup(site), site.data, actor="it", replace=True)
    analyze_queued(done.site)

    assert (done.newer_images, done.replaced.read_bytes()[:6]) == (6, b"ruined")
    assert_same(stored_results(done.site), before)


def test_results_restored_without_images_stand(site, mixed, tmp_path):
    import_paths(site, [*mixed, *save(patient(scans=1, day=1), tmp_path / "alone")])
    backup(site, tmp_path / "backup", with_images=False)

    restored = restore(tmp_path / "backup", tmp_path / "new", actor="it").site

    assert queue_reanalysis(restored, actor="it") == 0
    assert_same(stored_results(restored), stored_results(site)[:1])
    assert [len(list_alerts(each, live=True)) for each in (site, restored)] == [1, 0]


def test_a_backup_of_a_newer_format_replaces_nothing(site, tmp_path):
    backup(site, tmp_path / "backup")
    with closing(sqlite3.connect(tmp_path / "backup" / "qadaemon.db")) as db:
        db.execute("PRAGMA user_version = 99")

    with pytest.raises(StorageError, match="format 99"):
        restore(tmp_path / "backup", site.data, actor="it", replace=True)

    assert [path.name for path in site.data.glob("*.db")] == ["qadaemon.db"]


def test_what_is_no_backup_is_refused_before_anything_is_made(site, tmp_path):
    (tmp_path / "notes.db").write_text("Scan on Mondays.")

    with pytest.raises(StorageError, match="not a database"):
        restore(tmp_path / "notes.db", tmp_path / "new", actor="it")
    with pytest.raises(InputError, match="no backup"):
        restore(site.data, site.data, actor="it", replace=True)

    assert not (tmp_path / "new").exists()


def test_root_leaves_no_files_in_another_users_data_folder(site_with, monkeypatch):
    site = site_with("")
    if os.geteuid() == 0:
        os.chown(site.data, 12345, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    before = set(site.data.iterdir())

    with pytest.raises(StorageError, match="sudo -u"):
        analyze_queued(site)
    assert set(site.data.iterdir()) == before


def test_workers_start_elsewhere_when_the_working_folder_is_closed(site_with, tmp_path, monkeypatch):
    settings = site_with("").config.workers
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path)  # nothing is closed to root

    with bulk_workers(settings):
        assert Path.cwd() == Path("/")


def test_doctor_names_each_problem(site_with):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        site = site_with(
            f'[listener]\nport = {port}\n[dashboard]\nhost = "0.0.0.0"\n[[watch]]\nfolder = "absent"\n'
            '[[routes]]\nname = "typo"\nurl = "nonsense"'
        )
        problems = {check.name: check.detail for check in examine(site) if not check.passed}

        assert main(["doctor", "--data", str(site.data)]) == 1
    assert problems.keys() - {"Disk"} == {"Listener", "Dashboard", "Watched folders", "Alert routes"}
    assert f"port {port}" in problems["Listener"]


@pytest.mark.parametrize(("name", "cause"), [("absent", "does not exist"), ("notes.txt", "Not a DICOM file")])
def test_an_import_of_nothing_says_why_and_makes_no_data_folder(tmp_path, capsys, name, cause):
    (tmp_path / "notes.txt").write_text("Scan on Mondays.")

    assert main(["import", str(tmp_path / name), "--data", str(tmp_path / "data")]) == 1

    assert cause in capsys.readouterr().err
    assert not (tmp_path / "data").exists()


def test_the_commands(tmp_path, mixed, capsys):
    data, new = ["--data", str(tmp_path / "data")], ["--data", str(tmp_path / "new")]

    assert main(["import", str(mixed[0].parent), *data]) == 0
    assert main(["inbox", "list", *data]) == main(["inbox", "delete", "1", *data]) == 0
    assert main(["backup", str(tmp_path / "backup"), *data]) == main(["restore", str(tmp_path / "backup"), *new]) == 0
    assert main(["reanalyze", *new]) == 0

    printed = capsys.readouterr().out
    assert "Images: 9 (9 new). Sessions analysed: 1." in printed
    assert all(text in printed for text in ("Not recognised", "the database and 6 images", "analysed again: 1."))
