"""The conformance statement, the set-up guide and deploy/ are held to the code."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pynetdicom import AE

from qadaemon.daemon import listener, wire
from qadaemon.dicom import limits
from qadaemon.dicom.tags import KEPT, PRIVATE
from qadaemon.sessions.volumes import MAX_SESSION_IMAGES
from qadaemon.settings.intake import ListenerSettings
from tests.daemon.ways import receiver

ROOT = Path(__file__).resolve().parents[2]


def section(title):
    return (ROOT / "docs" / "conformance.md").read_text(encoding="utf-8").split(f"## {title}\n")[1].split("\n## ")[0]


def rows(title):
    lines = [line for line in section(title).splitlines() if line.startswith("|")]
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines[2:]]


def test_the_listener_negotiates_what_the_statement_says(site):
    classes, syntaxes = [row[1] for row in rows("SOP classes")], [row[1] for row in rows("Transfer syntaxes")]
    entity = AE()
    for sop_class in classes:
        for first in range(len(syntaxes)):
            entity.add_requested_context(sop_class, syntaxes[first:][::-1])

    with receiver(site) as port:
        association = entity.associate("127.0.0.1", port)
        association.release()

    defaults, acceptor = ListenerSettings(), association.acceptor
    assert [context.transfer_syntax[0] for context in association.accepted_contexts] == syntaxes * len(classes)
    assert (tuple(classes), tuple(syntaxes)) == (limits.CT_CLASSES, limits.SYNTAXES)
    assert tuple(row[1] for row in rows("Transfer syntaxes") if row[2] == "no") == limits.LOSSY_SYNTAXES
    stated = [defaults.ae_title, defaults.reference_ae_title, str(defaults.port), acceptor.implementation_class_uid]
    assert [row[1] for row in rows("Associations")] == stated
    assert acceptor.maximum_length == wire.MAX_PDU_BYTES


def test_the_statement_gives_the_statuses_and_limits():
    assert [int(row[0], 16) for row in rows("Statuses")] == [
        listener.SUCCESS,
        listener.OUT_OF_RESOURCES,
        listener.CANNOT_UNDERSTAND,
    ]
    assert [int(row[1].replace(",", "")) for row in rows("Limits")] == [
        wire.MAX_ASSOCIATIONS,
        wire.GREETING_S,
        ListenerSettings().timeout_s,
        wire.MAX_PDU_BYTES,
        wire.MAX_IMAGE_BYTES >> 20,
        limits.MAX_OBJECT_BYTES >> 20,
        limits.MAX_MATRIX,
        limits.MAX_FRAMES,
        MAX_SESSION_IMAGES,
        limits.MAX_EXPANSION,
        limits.FREE_EXPANSION_BYTES >> 20,
    ]


def test_the_statement_lists_every_attribute_that_is_kept():
    assert set(re.findall(r"`([A-Z]\w+)`", section("Attributes kept"))) == KEPT.keys()
    assert [row[:2] for row in rows("Attributes kept")] == [
        [creator, f"{tag >> 16:04X},xx{tag & 0xFF:02X}"] for creator, tag, _ in PRIVATE.values()
    ]


def test_the_set_up_guides_configuration_is_valid_and_safe(site_with):
    guide = (ROOT / "docs" / "console.md").read_text(encoding="utf-8")

    config = site_with("\n".join(re.findall(r"```toml\n(.*?)```", guide, re.S))).config

    config.listener.require_safe()
    assert (len(config.listener.senders), len(config.watch)) == (1, 1)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed.")
def test_the_systemd_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "qadaemon.service"
    # systemd also checks that the program exists.
    unit.write_text((ROOT / "deploy" / unit.name).read_text().replace("/opt/qadaemon", sys.prefix))

    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    exposure = subprocess.run(
        ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], capture_output=True, text=True
    )

    assert (verified.returncode, unit.name in verified.stderr) == (0, False), verified.stderr
    assert exposure.returncode == 0, exposure.stdout
