"""The two ways in for a test's images: `analyze`, and a real association with the listener."""

import dataclasses
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pydicom
import pytest
from msgspec.structs import replace
from pydicom import uid
from pynetdicom import AE, _config, evt

from qadaemon.daemon.listener import listening
from qadaemon.service.files.analyze import analyze
from qadaemon.service.history.results import get_session, list_sessions
from qadaemon.service.intake.importing import ThisProcess
from qadaemon.service.intake.pipeline import Pipeline, daemon_reception
from qadaemon.service.intake.status import daemon_status
from qadaemon.service.site import open_site

# Send each file's bytes as they are, damage and all.
_config.STORE_SEND_CHUNKED_DATASET = True


def both_ways(folder, *, reference=None):
    """The routine results of a folder, once `analyze` and the listener have been seen to give the same."""
    direct = analyze(folder, reference=reference).results
    with tempfile.TemporaryDirectory() as data:
        site = open_site(data, create=True)
        with receiver(site) as port:
            if reference:
                send(port, files_in(reference), called="QADAEMON_REF")
            assert set(send(port, files_in(folder))) == {0}
        assert_same([result for result in stored_results(site) if result.role == "routine"], direct)
    return direct


def assert_same(results, expected):
    """The same sessions, with the same numbers."""

    def facts(result):
        # Only the listener knows the calling AE title.
        scanner = dataclasses.replace(result.scanner, calling_ae="").key
        return result.acquired_at, scanner, result.protocol.label, result.phantom, result.scans, result.images

    def numbers(result):
        return {(each.metric, each.target, each.method): each.value for each in result.measurements}

    results, expected = (sorted(each, key=lambda result: facts(result)[:3]) for each in (results, expected))
    assert [facts(result) for result in results] == [facts(result) for result in expected]
    for result, other in zip(results, expected, strict=True):
        assert numbers(result) == pytest.approx(numbers(other), rel=1e-6, abs=1e-9)


@contextmanager
def receiver(site):
    """The listener's port. When the block ends, what it received is analysed in this process, which is quick."""
    with daemon_reception(site) as reception:
        with listening(reception, replace(site.config.listener, port=0)) as endpoint:
            yield endpoint.port
        pipeline = Pipeline(reception, [ThisProcess()], ThisProcess(), settle_s=0)
        for _ in range(1000):
            pipeline.step()
            if daemon_status(site).idle:
                return
        pytest.fail("The queue never emptied.")


def associate(port, paths, *, called="QADAEMON", calling="CONSOLE", tls=None):
    """Ask for an association that can carry these files, each in its own transfer syntax."""
    entity = AE(calling)
    metas = map(pydicom.filereader.read_file_meta_info, paths)
    for sop_class, syntax in {(meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID) for meta in metas}:
        entity.add_requested_context(sop_class, syntax)

    def close_when_done(event):
        # pynetdicom would leave it open if the other side hangs up.
        connection = event.assoc.dul.socket.socket
        event.assoc.bind(evt.EVT_CONN_CLOSE, lambda _: connection.close())

    options = {"tls_args": tls and (tls, "localhost"), "evt_handlers": [(evt.EVT_CONN_OPEN, close_when_done)]}
    return entity.associate("127.0.0.1", port, ae_title=called, **options)


def send(port, paths, **options):
    """Send files on one association. Returns their statuses, or None if it is refused."""
    association = associate(port, paths, **options)
    if not association.is_established:
        return None
    try:
        return [association.send_c_store(path).get("Status") for path in paths]
    finally:
        association.release()


def files_in(folder):
    """The files under a folder that a console could send."""
    paths = [path for path in sorted(Path(folder).rglob("*")) if path.is_file() and pydicom.misc.is_dicom(path)]
    metas = map(pydicom.filereader.read_file_meta_info, paths)
    return [
        path
        for path, meta in zip(paths, metas, strict=True)
        if meta.MediaStorageSOPClassUID != uid.MediaStorageDirectoryStorage
    ]


def stored_results(site):
    """A site's current results, in order of acquisition."""
    summaries = sorted(list_sessions(site), key=lambda summary: summary.acquired_at)
    return [get_session(site, summary.id).result for summary in summaries]
