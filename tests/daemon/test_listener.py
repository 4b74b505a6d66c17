import errno
import os
import shutil
import socket
import ssl
import struct
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest
import trustme
from pydicom import uid
from pynetdicom import AE
from pynetdicom.sop_class import StorageCommitmentPushModel, Verification

from qadaemon.daemon import wire
from qadaemon.daemon.listener import SIEMENS_NON_IMAGE, listening
from qadaemon.daemon.run import serve
from qadaemon.errors import ConfigError
from qadaemon.service.history.results import list_sessions
from qadaemon.service.intake.inbox import dismiss_skipped, list_skipped
from qadaemon.service.intake.pipeline import daemon_reception
from qadaemon.service.intake.status import daemon_status
from qadaemon.service.judge.alerting import list_alerts
from tests.daemon.process import wait_for
from tests.daemon.ways import associate, receiver, send
from tests.dicom.samples import changed, other_object, save, water

SENDERS = '[[listener.senders]]\naddress = "{}"\nae_title = "CT1"'


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return save(water(scans=1, slices=2), tmp_path_factory.mktemp("in"))


def refusals(site):
    return [(each.address, each.calling_ae, each.called_ae, each.reason) for each in daemon_status(site).refused]


def is_closed(connection):
    connection.settimeout(30)
    with suppress(ConnectionError):
        while connection.recv(1000):
            pass
    return True


def test_it_echoes_prefers_explicit_lossless_and_offers_no_commitment(site):
    entity = AE("CT1")
    entity.add_requested_context(Verification)
    entity.add_requested_context(StorageCommitmentPushModel)
    offered = [uid.JPEGBaseline8Bit, uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian]
    entity.add_requested_context(uid.CTImageStorage, offered)

    with receiver(site) as port:
        association = entity.associate("127.0.0.1", port)
        status = association.send_c_echo().Status
        association.release()

    accepted = {each.abstract_syntax: each.transfer_syntax[0] for each in association.accepted_contexts}
    assert status == 0
    assert accepted == dict.fromkeys([Verification, uid.CTImageStorage], uid.ExplicitVRLittleEndian)


def test_other_objects_are_acknowledged_and_counted_but_not_stored(site, tmp_path):
    classes = [uid.EncapsulatedPDFStorage, uid.EncapsulatedPDFStorage, uid.MRImageStorage, SIEMENS_NON_IMAGE]

    with receiver(site) as port:
        assert send(port, save([other_object(each) for each in classes], tmp_path / "in")) == [0] * 4

    assert sorted((each.count, each.in_inbox) for each in list_skipped(site)) == [(1, False), (1, False), (2, False)]
    assert not list(site.data.glob("i*/*")) and not list_alerts(site)


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_a_damaged_image_is_refused_and_the_next_is_taken_whatever_its_uid(site, tmp_path):
    images = changed(water(scans=1, slices=2), SOPInstanceUID=lambda index: f"../../escape{index}")
    images[0].PixelData = images[0].PixelData[:1000]

    with receiver(site) as port:
        assert send(port, save(images, tmp_path / "in")) == [0xC000, 0]

    assert [session.images for session in list_sessions(site)] == [1]
    assert not list(tmp_path.parent.rglob("escape*"))
    assert "pixel data hold 1,000 bytes" in list_alerts(site, live=True)[0].message
    dismiss_skipped(site, list_skipped(site)[0].id, actor="physicist")
    assert not list_alerts(site, live=True)


def test_off_loopback_it_does_not_start_without_listed_senders(site_with):
    site = site_with('[listener]\nhost = "0.0.0.0"')

    with pytest.raises(ConfigError, match="only listed senders"), serve(site, dashboard=False):
        pass


def test_only_listed_senders_get_in_and_the_others_are_shown(site_with, paths):
    site = site_with(SENDERS.format("127.0.0.1"))
    with receiver(site) as port:
        assert send(port, paths, calling="CT2") is None
        assert send(port, paths, calling="CT1", called="PACS") is None
        assert send(port, paths, calling="CT1") == [0, 0]
    with receiver(site_with(SENDERS.format("127.0.0.2"))) as port:
        assert send(port, paths, calling="CT1") is None

    assert refusals(site) == [
        ("127.0.0.1", "CT1", "QADAEMON", "Its address is not among [[listener.senders]]."),
        ("127.0.0.1", "CT1", "PACS", "It must call QADAEMON, or QADAEMON_REF for a reference."),
        ("127.0.0.1", "CT2", "QADAEMON", "Its AE title is not the one listed for its address."),
    ]


def test_a_misspelt_reference_title_is_not_taken_for_routine(site, paths):
    with receiver(site) as port:
        assert send(port, paths, called="QADAEMON-REF") is None


def test_tls_needs_a_signed_certificate_and_a_silent_caller_blocks_nobody(site_with, paths, tmp_path):
    authority = trustme.CA()
    site = site_with('[listener]\ncertificate = "qa.pem"\nprivate_key = "qa.pem"\nsender_authority = "ca.pem"')
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(site.data / "qa.pem")
    with pytest.raises(FileNotFoundError, match=r"ca\.pem"), receiver(site):
        pass
    authority.cert_pem.write_to_path(site.data / "ca.pem")
    console = ssl.create_default_context(cafile=site.data / "ca.pem")

    with receiver(site) as port, socket.create_connection(("127.0.0.1", port)) as silent:
        silent.sendall(b"\x16")
        assert send(port, paths) is None
        assert wait_for(lambda: refusals(site))[0][3] == "It must use TLS."
        assert send(port, paths, tls=console) is None
        assert wait_for(lambda: "handshake failed" in refusals(site)[0][3])
        authority.issue_cert("ct1").configure_cert(console)
        assert send(port, paths, tls=console) == [0, 0]


def test_bare_stalled_and_oversized_callers_are_dropped_and_lock_nobody_out(site_with, paths, monkeypatch):
    monkeypatch.setattr(wire, "GREETING_S", 2.0)
    greetings = [b""] * (wire.MAX_ASSOCIATIONS + 1) + [b"GET / HTTP/1.0\r\n\r\n"]
    greetings += [struct.pack(">BBL", 1, 0, 200) + b"half", struct.pack(">BBL", 1, 0, 0xFFFFFFFF) + bytes(1000)]

    with receiver(site_with()) as port, ExitStack() as stack:
        callers = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in greetings]
        for caller, greeting in zip(callers, greetings, strict=True):
            caller.sendall(greeting)

        assert send(port, paths) == [0, 0]
        assert all(map(is_closed, callers))


@pytest.mark.parametrize("length", [5000, wire.MAX_PDU_BYTES + 1], ids=["stalled", "oversized"])
def test_an_association_that_breaks_off_inside_a_pdu_is_dropped(site_with, paths, length):
    with receiver(site_with(f"[listener]\ntimeout_s = {1 if length == 5000 else 600}")) as port:
        association = associate(port, paths)
        association.dul.socket.socket.sendall(struct.pack(">BBL", 4, 0, length) + b"half")

        assert wait_for(lambda: not association.is_established, 30)


@pytest.mark.parametrize(
    ("sop_class", "megabytes", "status"),
    [(uid.CTImageStorage, 4, None), (uid.RawDataStorage, 4, 0), (uid.RawDataStorage, 8, None)],
)
def test_an_object_over_its_memory_limit_is_cut_off(site, paths, tmp_path, monkeypatch, sop_class, megabytes, status):
    monkeypatch.setattr(wire, "MAX_IMAGE_BYTES", 2 << 20)
    monkeypatch.setattr(wire, "_MAX_UNANSWERED_BYTES", 6 << 20)
    large = changed(water(scans=1, slices=1), SOPClassUID=sop_class, PixelData=bytes(megabytes << 20))

    with receiver(site) as port:
        assert send(port, save(large, tmp_path / "in")) == [status]
        assert send(port, paths) == [0, 0]


def test_a_full_disk_is_foreseen_then_refused_and_recovers(site_with, paths, monkeypatch):
    site, usage = site_with("[listener]\nport = 0"), SimpleNamespace(total=1e12, free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)

    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def outcome(free_mb):
        usage.free = free_mb * 1e6
        statuses = send(endpoint.port, paths)
        reception.check_disk()
        return statuses, sorted(alert.severity for alert in list_alerts(site, live=True))

    with daemon_reception(site) as reception, listening(reception, site.config.listener) as endpoint:
        assert outcome(400) == ([0xA700] * 2, ["fail", "warn"])
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", no_space)
            assert outcome(9000) == ([0xA700] * 2, ["fail"])
        assert not list(site.data.glob("incoming/*"))
        assert outcome(4000) == ([0, 0], ["warn"])
        assert outcome(9000) == ([0, 0], [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SENDERS.format("0.0.0.0/0"), "is every address"),
        (SENDERS.format("ct1.example.org"), "does not appear to be an IPv4 or IPv6 network"),
        (SENDERS.format("192.0.2.1").replace("CT1", "CT1 "), "no backslash or outer space"),
        ('[listener]\ncertificate = "qa.pem"', "TLS needs both"),
    ],
)
def test_wrong_listener_settings_are_named(site_with, text, cause):
    with pytest.raises(ConfigError, match=cause):
        site_with(text)
