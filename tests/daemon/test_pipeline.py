"""From stored files to results: settling, revisions, the queue, workers and watched folders."""

import os
import random
import tempfile
import time
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset, dcmread, uid

from qadaemon.daemon import workers
from qadaemon.dicom.sources import Sources
from qadaemon.dicom.write import write_session
from qadaemon.errors import StorageError
from qadaemon.service.files.analyze import analyze
from qadaemon.service.history.fleet import health
from qadaemon.service.history.results import list_sessions, revisions
from qadaemon.service.intake import dispatch, ordering, watching
from qadaemon.service.intake.batching import form_batches
from qadaemon.service.intake.dispatch import Dispatcher
from qadaemon.service.intake.importing import ThisProcess, analyze_queued, import_paths
from qadaemon.service.intake.inbox import assign_phantom, list_inbox, list_skipped
from qadaemon.service.intake.jobs import run_job
from qadaemon.service.intake.pipeline import Pipeline, daemon_reception
from qadaemon.service.intake.receiving import Reception
from qadaemon.service.intake.status import daemon_status
from qadaemon.service.intake.watching import Watcher
from qadaemon.service.judge.alerting import list_alerts
from qadaemon.service.site import open_site
from qadaemon.settings.intake import WatchedFolder
from qadaemon.simulation.scan import simulate_session, slice_positions_mm
from qadaemon.simulation.setup import Imaging
from tests.daemon.faults import run_or_fail
from tests.daemon.process import wait_for
from tests.daemon.ways import assert_same, receiver, send, stored_results
from tests.dicom.samples import changed, save, water

ROUTE = '[[routes]]\nname = "pager"\nurl = "json://127.0.0.1:9"'


def arrive(site, paths, *, live=True, role="routine", settle=True):
    reception = Reception(site, "incoming")
    with Sources(paths) as sources:
        for source in sources.files:
            reception.keep(*source.images(), role, live=live)
    reception.index()
    if settle:
        form_batches(site, received_before=datetime.now(UTC) + timedelta(seconds=1), live=True, quiet=True)


def dated(days_ago, *, seed, **tags):
    at = datetime.now(UTC) - timedelta(days=days_ago)
    return changed(water(scans=1, slices=1, seed=seed), AcquisitionDateTime=f"{at:%Y%m%d%H%M}+0000", **tags)


def work_off(site):
    dispatcher = Dispatcher(site, [ThisProcess()], express=ThisProcess())
    while dispatcher.step(live=True, quiet=True):
        pass


class HeldWorker:
    """Finishes its job when told to."""

    job = None

    def submit(self, job):
        self.job, self.future = job, Future()
        return self.future

    def finish(self):
        self.future.set_result(run_job(self.job))


def serial_of(worker):
    return worker.job and worker.job.headers[0].common.scanner.serial


@pytest.fixture(scope="module")
def day_of_scans(tmp_path_factory):
    """Two sessions, of which one is whole only through its middle scan, and one has copies under new UIDs."""
    folder = tmp_path_factory.mktemp("day")
    chained = changed(water(scans=3, slices=2), AcquisitionTime=lambda index: f"07{25 * (index // 2):02}00")
    other = water(scans=1, slices=2, tube_current_ma=400, seed=1)
    copies = changed(other, SOPInstanceUID=lambda _: uid.generate_uid(), SeriesInstanceUID="1.2.3")
    return save([*chained, *other, *copies], folder), analyze(folder).results


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(1, 4))
def test_any_order_duplication_and_split_gives_the_same_result(day_of_scans, seed, parts):
    (paths, expected), rng = day_of_scans, random.Random(seed)
    sent = rng.sample(paths, len(paths)) + rng.choices(paths, k=3)
    with tempfile.TemporaryDirectory() as data:
        site = open_site(data, create=True)

        for part in range(parts):
            import_paths(site, sent[part::parts])

        assert_same(stored_results(site), expected)
        assert len(list(site.data.glob("images/*/*"))) == len(paths)
    assert [result.scans for result in expected] in ([3, 1], [1, 3])


def test_a_session_waits_for_its_own_settle_time_alone(site, tmp_path):
    arrive(site, save(water(day=0), tmp_path / "a"), settle=False)
    time.sleep(0.05)
    between = datetime.now(UTC)
    time.sleep(0.05)
    arrive(site, save(water(day=1), tmp_path / "b"), settle=False)

    still_arriving_at = form_batches(site, received_before=between, live=True, quiet=True)

    assert still_arriving_at > between
    assert (daemon_status(site).waiting, daemon_status(site).receiving) == (1, 1)


def test_a_late_image_gives_a_revision_and_a_repeated_one_does_not(site, tmp_path):
    paths = save(water(), tmp_path / "in")

    for part in (paths[:-1], paths[-1:], paths):
        with receiver(site) as port:
            send(port, part)

    (current,) = list_sessions(site)
    assert [(each.images, each.superseded) for each in revisions(site, current.id)] == [(6, False), (5, True)]


def test_a_result_that_an_image_overtook_is_never_recorded(site, tmp_path):
    paths, worker = save(water(), tmp_path / "in"), HeldWorker()
    dispatcher = Dispatcher(site, [worker])
    arrive(site, paths[:-1])
    dispatcher.step(live=True, quiet=True)
    arrive(site, paths[-1:])

    for _ in range(2):
        worker.finish()
        dispatcher.step(live=True, quiet=True)

    assert [each.images for each in revisions(site, list_sessions(site)[0].id)] == [6]


@pytest.mark.parametrize(("phantom", "verdict"), [("mita-cct183", "reference"), ("water", "pass")])
def test_the_routine_title_takes_back_only_what_gave_no_reference(site, tmp_path, phantom, verdict):
    imaging = Imaging(fov_mm=240, matrix=256, noise_sd_hu=2)
    z_mm, rng = slice_positions_mm(3, 5), np.random.default_rng(0)
    paths = write_session(simulate_session(site.phantoms[phantom], imaging, z_mm=z_mm, rng=rng, scans=2), tmp_path)

    for called in ("QADAEMON", "QADAEMON_REF", "QADAEMON"):
        with receiver(site) as port:
            send(port, paths, called=called)

    (current,) = list_sessions(site)
    assert (current.verdict, current.images) == (verdict, 6)
    assert "reference" in [each.role for each in revisions(site, current.id)]


def test_a_directory_file_sent_as_an_image_does_not_stop_the_sender(site, tmp_path):
    # DCMTK's storescu does so with the DIRFILE beside each series of a Philips export.
    directory, (image, *_) = Dataset(), save(water(), tmp_path / "in")
    directory.DirectoryRecordSequence, directory.file_meta = [Dataset()], dcmread(image).file_meta
    directory.save_as(tmp_path / "DIRFILE", enforce_file_format=True)

    with receiver(site) as port:
        assert send(port, [tmp_path / "DIRFILE"]) == [0]

    assert ([each.in_inbox for each in list_skipped(site)], list_alerts(site)) == ([False], ())


def test_a_loop_that_keeps_failing_is_an_alert_until_it_recovers(site, monkeypatch):
    def broken(*_, **__):
        raise StorageError("The index is damaged.")

    with daemon_reception(site) as reception:
        pipeline = Pipeline(reception, [ThisProcess()], ThisProcess(), settle_s=0)
        with monkeypatch.context() as patched:
            patched.setattr(reception, "index", broken)
            for _ in range(3):
                assert health(site).system_alerts == ()
                with pytest.raises(StorageError):
                    pipeline.step()
        assert [(each.severity, "The index is damaged." in each.message) for each in list_alerts(site)] == [
            ("fail", True)
        ]
        pipeline.step()

    assert health(site).system_alerts == ()


def test_a_fuller_copy_replaces_one_that_lost_tags(site, tmp_path):
    images = water()

    import_paths(site, save(changed(images, ManufacturerModelName=None), tmp_path / "a"))
    import_paths(site, save(images, tmp_path / "b"))

    assert [(each.scanner, each.images) for each in list_sessions(site)] == [("Acme One 1", 6)]
    assert len(list(site.data.glob("images/*/*"))) == 6


def test_daily_qc_passes_a_backlog_and_bulk_work_is_recorded_in_order(site, tmp_path, monkeypatch):
    monkeypatch.setattr(ordering, "SMALL_PIXELS", 6 * 128 * 128)
    express, first, second = HeldWorker(), HeldWorker(), HeldWorker()
    dispatcher = Dispatcher(site, [first, second], express=express)
    for day in (2, 0, 1):
        arrive(site, save(water(day=day, serial=f"old{day}"), tmp_path / f"old{day}"), live=False)
    dispatcher.step(live=True, quiet=True)
    arrive(site, save(water(slices=4, serial="large"), tmp_path / "large"))
    arrive(site, save(water(day=3, slices=1, serial="daily"), tmp_path / "daily"))

    dispatcher.step(live=True, quiet=True)
    assert [serial_of(each) for each in (express, first, second)] == ["daily", "old0", "old1"]
    express.finish(), second.finish()
    dispatcher.step(live=True, quiet=True)
    assert [each.scanner for each in list_sessions(site)] == ["Acme One daily"]
    first.finish()
    dispatcher.step(live=True, quiet=True)

    assert [each.scanner[-4:] for each in sorted(list_sessions(site), key=lambda s: s.id)] == ["aily", "old0", "old1"]
    assert [serial_of(each) for each in (first, second)] == ["large", "old2"]


@pytest.mark.parametrize("slowly", [False, True])
def test_todays_scan_is_judged_again_once_after_the_long_backlog_that_came_with_it(
    site_with, tmp_path, monkeypatch, slowly
):
    monkeypatch.setattr(ordering, "SMALL_PIXELS", 128 * 128)
    site, noisy = site_with(ROUTE), {"RescaleSlope": 1.5, "RescaleIntercept": -1536}
    today, *backlog = save([*dated(0, seed=0, **noisy), *dated(3, seed=1), *dated(2, seed=2)], tmp_path / "in")

    arrive(site, [today] if slowly else [today, *backlog])
    for path in backlog if slowly else ():
        settled_at = datetime.now(UTC)
        time.sleep(0.02)
        arrive(site, [path], settle=False)
        form_batches(site, received_before=settled_at, live=True, quiet=True)
        work_off(site)
    arrive(site, [])
    work_off(site)

    assert [each.verdict for each in revisions(site, list_sessions(site)[0].id)] == ["fail", "pass"]
    assert ([each.metric for each in list_alerts(site)], health(site).unsent_messages) == (["noise_sd"], 1)


@pytest.mark.parametrize(
    ("years_ago", "live", "trended"),
    [([25], True, False), ([25], False, True), ([0.1], True, True), ([8, 4], True, True)],
)
def test_a_reset_clock_is_told_from_old_scans_sent_late(site, tmp_path, years_ago, live, trended):
    arrive(site, save(dated(0, seed=0), tmp_path / "today"))
    time.sleep(0.02)
    old = [image for years in years_ago for image in dated(365 * years, seed=1 + int(years))]
    arrive(site, save(old, tmp_path / "old"), live=live)
    work_off(site)

    assert [each.trended for each in list_sessions(site)] == [True, *[trended] * len(old)]
    assert any("console's clock" in each.message for each in list_alerts(site)) != trended


@pytest.mark.parametrize(("imported", "messages"), [(True, 0), (False, 1)])
def test_only_scans_from_a_console_notify(site_with, tmp_path, imported, messages):
    site, paths = site_with(ROUTE), save(changed(water(), RescaleIntercept=-1004), tmp_path / "in")

    with receiver(site) as port:
        import_paths(site, paths) if imported else send(port, paths)

    assert [alert.kind for alert in list_alerts(site)] == ["limit"]
    assert health(site).unsent_messages == messages


def test_sessions_that_crash_hang_or_fail_their_worker_block_no_other(site, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "run_job", run_or_fail)
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(dispatch, "time", clock)
    for day, serial in enumerate(["hang", "crash", "raise", "good"]):
        arrive(site, save(water(day=day, serial=serial), tmp_path / serial))

    with workers.local_workers(1, bulk=False) as (worker,):
        (hung,), dispatcher = worker.processes, Dispatcher(site, [worker])
        dispatcher.step(live=True, quiet=True)
        clock.monotonic = lambda: 901
        assert wait_for(lambda: not dispatcher.step(live=True, quiet=True))

    assert not hung.is_alive()
    assert [each.scanner for each in list_sessions(site)] == ["Acme One good"]
    assert {item.scanner[9:]: (item.images, item.reason) for item in list_inbox(site)} == {
        "hang": (6, "Its analysis took over 900 s."),
        "crash": (6, "Its analysis crashed the worker twice."),
        "raise": (6, "qadaemon failed on it (ZeroDivisionError). The log has the details."),
    }
    assert [alert.kind for alert in list_alerts(site, live=True)] == ["system"] * 3

    for item in list_inbox(site):
        assign_phantom(site, item.batch_id, None, actor="physicist")
    analyze_queued(site)
    assert (len(list_sessions(site)), list_inbox(site), list_alerts(site, live=True)) == (4, [], ())


def test_a_result_waits_while_the_database_cannot_be_written(site, tmp_path, monkeypatch):
    arrive(site, save(water(), tmp_path / "in"))
    dispatcher = Dispatcher(site, [ThisProcess()])
    dispatcher.step(live=True, quiet=True)

    def full(*_, **__):
        raise StorageError("database or disk is full")

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(dispatch, "record_results", full)
        dispatcher.step(live=True, quiet=True)
    dispatcher.step(live=True, quiet=True)

    assert (len(list_sessions(site)), list_inbox(site)) == (1, [])


def test_an_image_damaged_on_disk_is_left_out_with_an_alert(site, tmp_path):
    arrive(site, save(water(), tmp_path / "in"), live=False)
    path = next(site.data.glob("images/*/*"))
    path.write_bytes(path.read_bytes()[:-10] + b"0123456789")

    analyze_queued(site)

    assert (list_sessions(site)[0].images, list_inbox(site)[0].images) == (5, 1)
    assert "damaged on disk" in list_alerts(site)[0].message


def test_the_daemon_finishes_an_import_that_was_cut_short(site, tmp_path):
    with Sources(save(water(), tmp_path / "in")) as sources:
        for source in sources.files:
            Reception(site, "importing").keep(*source.images(), "routine", live=False)
    (site.data / "importing" / "cut.part").write_bytes(b"half")

    with receiver(site):
        pass

    assert [each.images for each in list_sessions(site)] == [6]
    assert not list(site.data.glob("importing/*"))


def test_a_watched_folder_is_read_once_and_left_alone(site_with, tmp_path):
    folder = tmp_path / "export"
    site = site_with(f"[[watch]]\nfolder = '{folder}'\n{ROUTE}")

    def poll(times):
        with daemon_reception(site) as reception:
            watcher = Watcher(reception, site.config.watch[0], lambda: False)
            for _ in range(times):
                watcher.poll()
            arrived = len(list(site.data.glob("incoming/*")))
            pipeline = Pipeline(reception, [ThisProcess()], ThisProcess(), settle_s=0)
            wait_for(lambda: pipeline.step() and daemon_status(site).idle)
        return arrived

    assert poll(1) == 0
    assert "cannot be read" in list_alerts(site, live=True)[0].message
    paths = save(changed(water(), RescaleIntercept=-1004), folder / "old")
    for path in paths:
        os.utime(path, (0, 0))
    unsent = health(site).unsent_messages

    assert [poll(1), poll(2), poll(2)] == [0, 6, 0]
    assert [alert.kind for alert in list_alerts(site, live=True)] == ["limit"]
    assert health(site).unsent_messages <= unsent
    assert all(map(Path.exists, paths))


def test_a_half_written_file_is_reported_only_if_it_stays_so(site, tmp_path, monkeypatch):
    slow, broken = save(water(scans=1, slices=2), tmp_path / "export")
    whole = slow.read_bytes()
    for path in (slow, broken):
        path.write_bytes(path.read_bytes()[:5000])
    clock = SimpleNamespace(time=time.time)
    monkeypatch.setattr(watching, "time", clock)
    watcher = Watcher(Reception(site, "incoming"), WatchedFolder(folder=str(tmp_path / "export")), lambda: False)

    def poll_at(*seconds):
        for second in seconds:
            clock.monotonic = lambda second=second: second
            watcher.poll()
        return len(list(site.data.glob("incoming/*"))), sum(each.count for each in list_skipped(site))

    assert poll_at(0, 2, 4) == (0, 0)
    slow.write_bytes(whole)
    assert poll_at(6, 8) == (1, 0)
    assert poll_at(70, 140) == (1, 1)


def test_the_express_worker_takes_todays_scan_first_and_then_the_smallest(site, tmp_path):
    today = changed(water(serial="today"), AcquisitionDateTime=f"{datetime.now(UTC):%Y%m%d%H%M}")
    arrive(site, save([*water(serial="old"), *water(day=1, slices=1, serial="small"), *today], tmp_path / "in"))
    express, order = HeldWorker(), []
    dispatcher = Dispatcher(site, [], express=express)

    while dispatcher.step(live=True, quiet=True):
        order.append(serial_of(express))
        express.finish()

    assert order == ["today", "small", "old"]
